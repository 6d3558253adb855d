//! The high-level Model Context Protocol client, for any runtime, HTTP stack or transport.
//!
//! Most programs want `mcp-transport-tokio` or `mcp-transport-blocking`, which are this crate with the
//! plug-ins filled in. Use it directly when you own one of the four things that a client needs:
//!
//! | You own | Implement or use | Give it to |
//! |---|---|---|
//! | An executor and a clock | [`Runtime`] | Each method that makes a [`Client`] |
//! | An HTTP stack | [`HttpClient`] | [`ClientBuilder::http_client`] |
//! | A stream of bytes or messages | [`Channel`] | [`ClientBuilder::build_channel`], [`ClientBuilder::build_dialer`] |
//! | A way to start programs | [`Launcher`] | [`ClientBuilder::launcher`] |
//!
//! A plug-in only moves bytes: every decision of the protocol is made in `mcp-proto`. No code of yours
//! runs while a lock of ours is held, so plug-ins, handlers and wakers may call back into the client.
//!
//! ```no_run
//! use mcp_driver::{Client, Error, HttpClient, Runtime, json};
//!
//! async fn add(runtime: impl Runtime, http: impl HttpClient + Clone) -> Result<(), Error> {
//!     let client = Client::builder().http_client(http).connect(runtime, "http://127.0.0.1:9382/mcp").await?;
//!     println!("{}", client.call_tool("add", json!({ "a": 1, "b": 2 })).await?.text());
//!     client.close().await;
//!     Ok(())
//! }
//! ```

#[cfg(feature = "agent")]
pub mod agent;
#[cfg(feature = "auth")]
pub mod auth;
mod channel;
mod client;
pub mod errors;
pub mod http;
pub mod process;
mod runtime;
#[cfg(feature = "server")]
pub mod server;
mod shared;
mod sync;
#[cfg(feature = "test-kit")]
pub mod test_kit;

pub use channel::Channel;
pub use client::{Call, Canceller, Client, ClientBuilder, Notifications, ToolCallSession};
#[cfg(feature = "config")]
pub use client::{Connections, servers};
#[doc(no_inline)]
pub use http::{HttpClient, ResponseSink};
pub use mcp_proto::client::{Command, Config, Endpoint, InputCall, Limits, Request, Target, Transport};
pub use mcp_proto::codec::{Headers, Url};
#[cfg(feature = "config")]
pub use mcp_proto::config;
pub use mcp_proto::tool_session::SessionConfig;
pub use mcp_proto::watch;
pub use mcp_proto::{
    Bytes, Delivery, Error, ErrorCode, ErrorKind, Instant, Json, Object, Remedy, RpcError, json, model,
};
#[doc(no_inline)]
pub use process::Launcher;
pub use runtime::{BoxFuture, Runtime};
pub use shared::InputContext;

/// Why the application's own code, or a library under a plug-in, failed.
pub type Cause = Box<dyn std::error::Error + Send + Sync>;
