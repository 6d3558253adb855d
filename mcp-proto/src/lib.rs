//! The Model Context Protocol as state machines with no IO, clock, thread or randomness of their own.
//!
//! Most programs want `mcp-transport-tokio` or `mcp-transport-blocking`, which drive these machines and
//! re-export what they need. Use this crate for a transport of your own, or where there is no `std`:
//!
//! - [`client::Client`] calls any server, over a byte stream, a process or HTTP.
//! - [`server::Connection`] serves one client over a byte stream, and needs no router.
//! - `server::service::Service` runs a `server::Router` over HTTP, byte streams and whole messages.
//! - [`codec`] reads and writes JSON-RPC, lines and server-sent events by themselves.
//! - [`model`] has the types that all use, the same for all five revisions.
//!
//! Commands and `handle_*` go in, `poll_*` comes out, and the time is an argument.

#![no_std]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod base;
pub mod client;
pub mod codec;
#[cfg(feature = "config")]
pub mod config;
mod forwarded;
pub mod model;
pub mod server;

#[cfg(feature = "http")]
pub mod tool_session;
#[cfg(all(feature = "tracing", target_has_atomic = "ptr"))]
pub mod watch;

pub use base::{Delivery, Error, ErrorCode, ErrorKind, Instant, Json, Object, Remedy, RpcError};
pub use bytes::Bytes;
pub use serde_json::json;
