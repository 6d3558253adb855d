//! Model Context Protocol clients and servers on plain threads, with no async runtime.
//!
//! ```no_run
//! use mcp_transport_blocking::{Client, json};
//!
//! let client = Client::connect("http://127.0.0.1:9382/mcp")?;
//! for tool in client.list_tools()? {
//!     println!("{}", tool.name());
//! }
//! println!("{}", client.call_tool("add", json!({ "a": 1, "b": 2 }))?.text());
//! # Ok::<(), mcp_transport_blocking::Error>(())
//! ```

#[cfg(feature = "agent")]
pub mod agent;
#[cfg(feature = "auth")]
pub mod auth;
mod client;
mod park;
pub mod plug_ins;
mod retry;
#[cfg(feature = "server")]
pub mod server;
#[cfg(feature = "config")]
pub mod servers;
mod sync;

#[cfg(feature = "config")]
pub use client::Connections;
pub use client::{Call, Client, ClientBuilder, Notifications, ToolCallSession};
pub use mcp_driver::{Canceller, Cause, InputContext};
pub use mcp_proto::client::{Command, Config, Endpoint, InputCall, Limits, Request, Target, Transport};
pub use mcp_proto::codec::{Headers, Url};
#[cfg(feature = "config")]
pub use mcp_proto::config;
pub use mcp_proto::tool_session::SessionConfig;
pub use mcp_proto::watch;
pub use mcp_proto::{
    Bytes, Delivery, Error, ErrorCode, ErrorKind, Json, Object, Remedy, RpcError, json, model,
};
