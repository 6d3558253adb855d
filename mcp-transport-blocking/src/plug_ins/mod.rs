//! What this crate plugs into `mcp-driver`'s client, to mix with plug-ins of your own.
//!
//! For another HTTP stack, [`ClientBuilder::http_client`](crate::ClientBuilder::http_client) is enough. For
//! another transport or launcher, make a client with `mcp_driver::Client::builder()` and these parts, and
//! convert it `into` this crate's [`Client`](crate::Client).

mod dial;
mod exchange_end;
mod http;
#[cfg(all(feature = "process", target_os = "linux"))]
mod pipes;
#[cfg(feature = "process")]
mod process;
mod proxy;
mod race;
mod resolver;
mod runtime;
mod socket;
pub(crate) mod stream;
#[cfg(any(feature = "ring", feature = "aws-lc-rs"))]
mod tls;

pub use http::UreqClient;
pub use mcp_driver::errors;
pub use mcp_driver::http::{ExchangeEnd, HttpClient, HttpRequest, Network, NetworkSetting, ResponseSink};
#[cfg(feature = "process")]
pub use process::ThreadLauncher;
pub use runtime::ThreadRuntime;

pub use crate::park::block_on;
