//! OAuth for clients: discovery, registration, login, refresh and step-up.
//!
//! Give an [`Endpoint`](super::Endpoint) an [`OAuth`], and the client gets and renews tokens as its calls
//! need them. Its requests to the authorization server are exchanges like any other. What only the
//! application can do, it asks for with an [`AuthAction`].

mod action;
mod challenge;
mod credentials;
mod discovery;
mod flow;
mod login;
mod registration;
mod settings;
mod token;
mod wire;

pub(super) use action::Answer;
pub use action::{AuthAction, AuthAnswer, AuthStep, LoginRequest};
pub(super) use challenge::Challenge;
pub use credentials::Credentials;
pub(super) use flow::{Flow, Need, Next, Source, Token, Unsaved};
pub use settings::OAuth;
pub(super) use wire::Reply;

use crate::{Error, ErrorKind};

fn failure(message: impl Into<alloc::string::String>) -> Error {
    Error::new(ErrorKind::Unauthorized, message)
}
