//! OAuth for clients: discovery, registration, login, refresh and step-up.
//!
//! Give an [`Endpoint`](super::Endpoint) an [`OAuth`], and the client gets and renews tokens as its calls
//! need them. Its requests to the authorization server are exchanges like any other. What only the
//! application can do, it asks for with an [`AuthAction`].
//!
//! One flow runs at a time (2026-07-28 basic/authorization, "Authorization Flow Steps"). In brackets is what
//! each state waits for: an action, or an HTTP request.
//!
//! ```text
//!     the first request, a token that is due, a 401, or a 403 for more scopes
//!                                  │
//!                                  ▼
//!                   Reading the store [Read, Lock] ── it has a good token ───────────────┐
//!                                  │                                                     │
//!                                  ▼                                                     │
//!                Resource metadata, then issuer metadata [GET]                           │
//!              ┌───────────────────┼───────────────────────────┐                         │
//!     client credentials     a refresh token        neither, and a call waits            │
//!              │                   ▼                           ▼                         │
//!              │        Testing the store [Save]    Registering, if needed [POST] ◀─┐    │
//!              │                   │                           ▼                    │    │
//!              │                   │                In the browser [LogIn]          │    │
//!              │                   │                           ▼                    │    │
//!              │                   │                Locking again [Lock]            │    │
//!              └───────────────────┼───────────────────────────┘                    │    │
//!                                  ▼                                                │    │
//!                  Asking for a token [Sign if needed, POST] ── refresh refused ────┘    │
//!                                  │                                                     │
//!                                  ▼                                                     ▼
//!                           Saving [Save] ──────────────────────────────────────▶ Done [Release]
//! ```
//!
//! A failure in any state ends the flow and releases the store, which is also unlocked while a person is in the
//! browser. If saving failed, the next flow writes that grant before anything else.
//!
//! The device flow takes the place of the browser: it asks for a code \[POST\], has it shown \[ShowCode\], and polls for the
//! token \[POST\] before it locks the store again. A logout removes the grant \[Lock, Save\], and then fetches the
//! issuer's metadata \[GET\] and revokes each token \[POST\].
//!
//! A workload's or an employee's identity takes the place of client credentials: the application gives its token
//! \[Identify\]. For an employee, the identity provider's metadata comes before that \[GET\] and an exchange there after it
//! \[POST\].

mod action;
mod challenge;
mod credentials;
mod dpop;
mod flow;
mod issuer;
mod settings;
mod wire;

pub(super) use action::Answer;
pub use action::{AuthAction, AuthAnswer, AuthStep, DeviceCode, IdentityRequest, LoginRequest};
pub(super) use challenge::Challenge;
pub use credentials::Credentials;
pub(super) use dpop::Prover;
pub use flow::Logout;
pub(super) use flow::{Flow, Need, Next, Source, Token, Unsaved};
pub use settings::{IdentityProvider, OAuth};
pub(super) use wire::OAuthResponse;

use crate::{Error, ErrorKind};

fn failure(message: impl Into<alloc::string::String>) -> Error {
    Error::new(ErrorKind::Unauthorized, message)
}
