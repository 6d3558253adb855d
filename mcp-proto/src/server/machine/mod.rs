//! The protocol as one client sees it. It needs no std, atomics or router.

mod builtin;
mod connection;
mod downgrade;
mod failure;
mod identity;
mod notices;
#[cfg(feature = "router-alloc")]
mod outside_calls;
#[cfg(feature = "replicas")]
mod record;
mod reply;
mod request;
mod rounds;
mod session;
mod small_queue;
mod subscriptions;
#[cfg(all(feature = "router-alloc", feature = "tasks"))]
mod task_listeners;

pub use connection::{Connection, Event};
pub use failure::Failure;
pub(crate) use failure::Kind as FailureKind;
pub use identity::Identity;
pub use reply::Reply;
#[cfg(feature = "router-alloc")]
pub(crate) use reply::members_of;
pub(crate) use reply::{HandlerResult, Parts, Response, status};
pub use request::{CallId, Request};
#[cfg(feature = "router-alloc")]
pub(crate) use request::{MEMO, decode_arguments, describe_at, is_session_version};
pub(crate) use session::{Output, Session, StreamId};
pub(crate) use small_queue::SmallQueue;
