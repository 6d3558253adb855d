//! The protocol as one client sees it. It needs no std, atomics or router.

mod builtin;
mod connection;
mod downgrade;
mod failure;
mod few;
mod identity;
mod notices;
mod reply;
mod request;
mod rounds;
mod session;
mod subscriptions;

pub use connection::{Connection, Event};
pub use failure::Failure;
pub(crate) use failure::Kind as FailureKind;
pub(crate) use few::Few;
pub use identity::Identity;
pub use reply::Reply;
#[cfg(feature = "router-alloc")]
pub(crate) use reply::members_of;
pub(crate) use reply::{Ending, Response, status};
pub use request::{CallId, Request};
#[cfg(feature = "router-alloc")]
pub(crate) use request::{decode_arguments, describe_at, is_session_version};
pub(crate) use session::{Lane, Output, Session};
