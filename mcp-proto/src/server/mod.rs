//! The server, in three layers:
//!
//! 1. [`Connection`] is the protocol for one byte stream. It hands requests to you as events, and is all
//!    that the smallest firmware needs.
//! 2. `Router` is a registry of tools, resources and prompts. It needs the feature `router`.
//! 3. `service` runs a router for many clients, over HTTP and streams, on any runtime. The drivers' `Server`
//!    is built on it.

#[cfg(feature = "router-alloc")]
mod any_reply;
#[cfg(feature = "router-alloc")]
mod http_response;
mod limits;
mod machine;
#[cfg(feature = "router-alloc")]
mod outcome;
#[cfg(feature = "router-alloc")]
mod principal;
#[cfg(feature = "router-alloc")]
pub mod service;
#[cfg(feature = "router-alloc")]
mod sync;

pub use limits::Limits;
pub use machine::{CallId, Connection, Event, Failure, Identity, Reply, Request};

#[doc(inline)]
pub use crate::codec::jsonrpc::Invocation;

#[cfg(all(feature = "router-alloc", feature = "tracing"))]
pub use self::machine::Counters;
#[cfg(all(feature = "router-alloc", feature = "dpop"))]
pub use self::service::oauth::Dpop;
#[cfg(feature = "replicas")]
pub use self::service::replica::{Inbox, MessageBus, RecordStore};
#[cfg(all(feature = "router-alloc", feature = "skills"))]
pub use self::service::router::Skills;
#[cfg(feature = "schemars-alloc")]
pub use self::service::router::{DescribedOutput, FormAnswer, schema_for};
#[cfg(all(feature = "router-alloc", feature = "tasks"))]
pub use self::service::tasks::{MemoryTaskStore, StoredTask, TaskStore, Tasks};
#[cfg(feature = "router-alloc")]
pub use {
    self::any_reply::AnyReply,
    self::http_response::HttpResponse,
    self::outcome::Outcome,
    self::principal::Principal,
    self::service::notifier::Notifier,
    self::service::oauth::{ProtectedResource, Rejection},
    self::service::options::{Replies, ServerOptions},
    self::service::router::{Context, LiveRouter, Middleware, Next, NotificationContext, RateLimit, Timeout},
    self::service::router::{PromptOutput, ResourceOutput, Router, Structured, ToolOutput},
    self::service::session::SessionHandle,
    crate::codec::http1::RequestHead,
};

/// What an application needs to write a router and its options. Each driver's `server` module exports it whole.
#[cfg(feature = "router-alloc")]
pub mod prelude {
    #[cfg(feature = "tracing")]
    pub use super::Counters;
    #[cfg(feature = "dpop")]
    pub use super::Dpop;
    #[cfg(feature = "skills")]
    pub use super::Skills;
    pub use super::{
        AnyReply, CallId, Context, Failure, HttpResponse, Invocation, Limits, LiveRouter, Middleware, Next,
        NotificationContext, Notifier, Outcome, Principal, PromptOutput, ProtectedResource, RateLimit,
        Rejection, Replies, Reply, Request, RequestHead, ResourceOutput, Router, ServerOptions,
        SessionHandle, Structured, Timeout, ToolOutput,
    };
    #[cfg(feature = "schemars-alloc")]
    pub use super::{DescribedOutput, FormAnswer, schema_for};
    #[cfg(feature = "replicas")]
    pub use super::{Inbox, MessageBus, RecordStore};
    #[cfg(feature = "tasks")]
    pub use super::{MemoryTaskStore, StoredTask, TaskStore, Tasks};
}
