//! The server, in two layers:
//!
//! 1. [`Connection`] is the protocol for one byte stream. It hands requests to you as events, and is all
//!    that firmware needs.
//! 2. `Router` is a registry of tools, resources and prompts. It needs the feature `router`, and the
//!    drivers offer it to clients through their `Server`.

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
mod service;
#[cfg(feature = "router")]
#[allow(dead_code, unused_imports)]
mod sync;

#[cfg(feature = "router")]
pub use api::*;
// What the drivers run a router with. Not public API: it changes in any release, and they pin this crate's
// exact version. They feed a `Service` a `Pipe` for each byte stream and an `Exchange` for each HTTP request,
// and run the `Job`s that come out.
#[cfg(feature = "router")]
#[doc(hidden)]
pub use {
    http::{Duty, EventStream, Exchange, Placement},
    service::{Housekeeper, Job, Pipe, PipeDuty, PipeOutput, Service},
};

/// What an application needs, as opposed to a driver. Both drivers export it whole.
#[cfg(feature = "router")]
#[doc(hidden)]
pub mod api {
    pub use super::http::{HttpResponse, ProtectedResource, Rejection};
    pub use super::limits::Limits;
    pub use super::machine::{CallId, Failure, Reply, Request};
    pub use super::options::{Replies, ServerOptions};
    #[cfg(feature = "schemars")]
    pub use super::router::{DescribedOutput, schema_for};
    pub use super::router::{Outcome, PromptOutput, ResourceOutput, Router, Structured, ToolOutput};
    #[cfg(feature = "tasks")]
    pub use super::service::tasks::{MemoryTaskStore, StoredTask, TaskStore, Tasks};
    pub use super::service::{Context, NotificationContext, Notifier, Principal};
    pub use crate::codec::http1::RequestHead;
    #[doc(inline)]
    pub use crate::codec::jsonrpc::Invocation;
}
