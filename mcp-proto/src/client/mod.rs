//! The client: one machine for every revision and transport.
//!
//! Most programs use it through `mcp-transport-tokio` or `mcp-transport-blocking`, and need only
//! [`Request`], [`Config`] and [`Target`] from here. [`Client`] is for writing a transport.

#[cfg(feature = "auth")]
pub mod auth;
mod backoff;
mod config;
mod engine;
mod event;
#[cfg(feature = "http")]
pub(crate) mod http;
mod machine;
mod request;
pub(crate) mod secrets;
mod stream;
mod target;
mod tasks;

pub use config::{Config, Limits};
pub use event::{CallId, Event, InputId};
#[cfg(feature = "http")]
pub use http::{Endpoint, ExchangeEnd, ExchangeId, HttpAction, HttpRequest, Transport};
pub use machine::Client;
pub use request::Request;
pub use stream::{Command, ProcessAction};
pub use target::Target;

/// Logs a line of the wire exchange. The arguments are evaluated only if someone listens.
macro_rules! trace_wire {
    ($($argument:tt)+) => {{
        #[cfg(all(feature = "tracing", target_has_atomic = "ptr"))]
        tracing::trace!(target: "mcp::wire", $($argument)+);
        #[cfg(not(all(feature = "tracing", target_has_atomic = "ptr")))]
        let _unused = || drop(alloc::format!($($argument)+));
    }};
}
use trace_wire;
