//! The client: one machine for every revision and transport.
//!
//! Most programs use it through `mcp-transport-tokio` or `mcp-transport-blocking`, and need only
//! [`Request`], [`Config`] and [`Target`] from here. [`Client`] is for writing a transport.

// Comments cite the specification as revision, page and heading. Two words are our own:
//
// - A *notice* is a message that gets no reply: a notification, or our response to a server's request.
// - A *wire id* is the JSON-RPC id of one attempt at a call. A call that is sent again gets a new one.

#[cfg(feature = "auth")]
pub mod auth;
mod backoff;
#[cfg(feature = "config")]
pub mod catalogue;
mod config;
mod engine;
mod event;
mod forwarded;
#[cfg(feature = "http")]
pub(crate) mod http;
mod machine;
mod request;
#[cfg(feature = "config")]
pub(crate) mod server_config;
#[cfg(feature = "skills")]
mod skills;
mod stream;
mod target;
mod tasks;
#[cfg(all(feature = "tracing", target_has_atomic = "ptr"))]
mod watch;
mod wire_log;

pub use config::{Config, Limits};
pub use engine::{InputCall, Link};
pub use event::{CallId, Event, InputId};
#[cfg(feature = "http")]
pub use http::{Endpoint, ExchangeEnd, ExchangeId, HttpAction, HttpRequest, Transport};
#[cfg(all(feature = "http", feature = "std"))]
pub use http::{Network, NetworkSetting, Pem, Proxy, ProxyProtocol};
pub use machine::Client;
pub use request::Request;
pub use stream::{Command, ProcessAction};
pub use target::Target;
#[cfg(all(feature = "tracing", target_has_atomic = "ptr"))]
pub use watch::{Report, Tracer};
use wire_log::trace_wire;

#[cfg(all(feature = "router-alloc", feature = "tracing"))]
pub(crate) use crate::base::secrets;
