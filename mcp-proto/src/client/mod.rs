//! The client: one machine for every revision and transport.
//!
//! Most programs use it through `mcp-transport-tokio` or `mcp-transport-blocking`, and need only
//! [`Request`], [`Config`] and [`Target`] from here. [`Client`] is for writing a transport.

// Comments cite the specification as revision, page and heading. These words are our own:
//
// - The *engine* decides all that does not depend on the transport, and a *binding* (`stream`, `http`) the rest.
// - An *exchange* is one HTTP request with its response.
// - A *listen* is an open `subscriptions/listen` request.
// - A *notice* is a message that gets no reply: a notification, or our response to a server's request.
// - A *wire id* is the JSON-RPC id of one attempt at a call. A call that is sent again gets a new one.

mod action;
#[cfg(feature = "auth")]
pub mod auth;
mod backoff;
#[cfg(feature = "config")]
pub mod catalogue;
mod config;
mod engine;
mod event;
#[cfg(feature = "http")]
pub(crate) mod http;
#[cfg(feature = "http")]
mod http_request;
mod machine;
#[cfg(all(feature = "tracing", target_has_atomic = "ptr"))]
mod report;
mod request;
#[cfg(feature = "config")]
pub(crate) mod server_config;
mod stream;
mod target;
#[cfg(all(feature = "tracing", target_has_atomic = "ptr"))]
mod tracer;
mod wire_log;

pub use config::{Config, Limits};
pub use engine::{InputCall, Link};
pub use event::{CallId, Event, InputId};
#[cfg(feature = "http")]
pub use http::{Endpoint, ExchangeEnd, ExchangeId, HttpAction, Transport};
#[cfg(all(feature = "http", feature = "std"))]
pub use http::{Network, NetworkSetting, Pem, Proxy, ProxyProtocol};
#[cfg(feature = "http")]
pub use http_request::HttpRequest;
pub use machine::Client;
#[cfg(all(feature = "tracing", target_has_atomic = "ptr"))]
pub use report::Report;
pub use request::Request;
pub use stream::{Command, ProcessAction};
pub use target::Target;
#[cfg(all(feature = "tracing", target_has_atomic = "ptr"))]
pub use tracer::Tracer;
use wire_log::trace_wire;
