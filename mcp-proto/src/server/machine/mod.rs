//! The protocol as one client sees it. It needs no std, atomics or router.
//!
//! A `session` turns a client's messages into a `request` for the application, and what the application gives back, a
//! `reply` or a `failure`, into a `response`. `connection` is the public wrapper around one session.

mod arguments;
mod client;
mod connection;
mod downgrade;
mod event;
mod failure;
mod identity;
mod reply;
mod request;
mod response;
mod session;
mod small_queue;
pub(crate) mod status;
#[cfg_attr(not(all(feature = "router-alloc", feature = "tracing")), path = "unwatched.rs")]
mod watch;

#[cfg(feature = "router-alloc")]
pub(crate) use arguments::{decode_arguments, describe_at};
pub use connection::Connection;
pub use event::Event;
pub use failure::Failure;
pub(crate) use failure::FailureKind;
pub use identity::Identity;
pub use reply::Reply;
pub(crate) use reply::ReplyParts;
#[cfg(feature = "router-alloc")]
pub(crate) use reply::members_of;
pub use request::{CallId, Request};
#[cfg(feature = "router-alloc")]
pub(crate) use request::{MEMO, is_session_version};
pub(crate) use response::{HandlerResult, Response};
#[cfg(feature = "router-alloc")]
pub(crate) use session::StreamId;
#[cfg(all(feature = "router-alloc", feature = "tracing"))]
pub(crate) use session::{Note, Notes};
pub(crate) use session::{Output, Session};
pub(crate) use small_queue::SmallQueue;
#[cfg(all(feature = "router-alloc", feature = "tracing"))]
pub use watch::Counters;
#[cfg(all(feature = "router-alloc", not(feature = "tracing")))]
pub(crate) use watch::Notes;
pub(crate) use watch::Watch;
#[cfg(all(feature = "router-alloc", feature = "tracing"))]
pub(crate) use watch::{CallsInFlight, Counter};
