//! The server, in three layers:
//!
//! 1. [`Connection`] is the protocol for one byte stream. It hands requests to you as events, and is all
//!    that the smallest firmware needs.
//! 2. `Router` is a registry of tools, resources and prompts. It needs the feature `router`.
//! 3. `service` runs a router for many clients, over HTTP and streams, on any runtime. The drivers' `Server`
//!    is built on it.

mod limits;
mod machine;

pub use limits::Limits;
pub use machine::{CallId, Connection, Event, Failure, Identity, Reply, Request};

#[doc(inline)]
pub use crate::codec::jsonrpc::Invocation;

#[cfg(feature = "router")]
mod http;
#[cfg(feature = "router")]
mod options;
#[cfg(feature = "router")]
mod router;
#[cfg(feature = "router")]
pub mod service;
#[cfg(feature = "router")]
mod sync;

#[cfg(feature = "schemars")]
pub use self::router::{DescribedOutput, schema_for};
#[cfg(all(feature = "router", feature = "tasks"))]
pub use self::service::tasks::{MemoryTaskStore, StoredTask, TaskStore, Tasks};
#[cfg(feature = "router")]
pub use {
    self::http::{HttpResponse, ProtectedResource, Rejection},
    self::options::{Replies, ServerOptions},
    self::router::{Outcome, PromptOutput, ResourceOutput, Router, Structured, ToolOutput},
    self::service::context::{Context, NotificationContext, Principal},
    self::service::notifier::Notifier,
    crate::codec::http1::RequestHead,
};

/// What an application needs to write a router and its options. Each driver's `server` module exports it whole.
#[cfg(feature = "router")]
pub mod prelude {
    pub use super::{
        CallId, Context, Failure, HttpResponse, Invocation, Limits, NotificationContext, Notifier, Outcome,
        Principal, PromptOutput, ProtectedResource, Rejection, Replies, Reply, Request, RequestHead,
        ResourceOutput, Router, ServerOptions, Structured, ToolOutput,
    };
    #[cfg(feature = "schemars")]
    pub use super::{DescribedOutput, schema_for};
    #[cfg(feature = "tasks")]
    pub use super::{MemoryTaskStore, StoredTask, TaskStore, Tasks};
}
