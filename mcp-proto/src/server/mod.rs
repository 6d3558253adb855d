//! The server, in layers that each use those before them:
//!
//! 1. [`Connection`] is the protocol for one byte stream. It hands requests to you as events, and is all
//!    that firmware needs.
//! 2. `Router` is a registry of tools, resources and prompts.
//! 3. `Service` runs a router for any number of clients. A driver feeds it a `Pipe` for each byte stream
//!    and an `Exchange` for each HTTP request, and runs the `Job`s that come out.
//!
//! The last two need the feature `router`. The drivers wrap them in a `Server`.

mod limits;
mod machine;

pub use limits::Limits;
pub use machine::{CallId, Connection, Event, Failure, Identity, Reply, Request};

#[cfg(feature = "router")]
mod http;
#[cfg(feature = "router")]
mod options;
#[cfg(feature = "router")]
mod router;
#[cfg(feature = "router")]
mod service;

#[cfg(feature = "schemars")]
pub use router::{DescribedOutput, schema_for};
#[cfg(feature = "router")]
pub use {
    http::{Duty, EventStream, Exchange, Placement, HttpResponse},
    options::{Replies, ServerOptions},
    router::{Outcome, PromptOutput, ResourceOutput, Router, Structured, ToolOutput},
    service::{Context, Housekeeper, Job, Notifier, Pipe, PipeDuty, PipeOutput, Principal, Service},
};
