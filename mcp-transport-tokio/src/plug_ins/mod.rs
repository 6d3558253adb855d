//! What this crate plugs into `mcp-driver`'s client, to mix with plug-ins of your own.
//!
//! For another HTTP stack, [`ClientBuilder::http_client`](crate::ClientBuilder::http_client) is enough. For
//! another transport or launcher, make a client with `mcp_driver::Client::builder()` and these parts, and
//! convert it `into` this crate's [`Client`](crate::Client).

mod dial;
mod http;
#[cfg(feature = "process")]
mod process;
mod proxy;
#[cfg(feature = "reqwest")]
mod reqwest;
mod runtime;
mod socket;
pub(crate) mod stream;
mod task_sink;
#[cfg(any(feature = "ring", feature = "aws-lc-rs"))]
mod tls;

pub use mcp_driver::errors;
pub use mcp_driver::http::{ExchangeEnd, HttpClient, HttpRequest, Network, NetworkSetting, ResponseSink};
#[cfg(feature = "process")]
pub use process::TokioLauncher;
pub use runtime::TokioRuntime;

pub use self::http::HyperClient;
#[cfg(feature = "reqwest")]
pub use self::reqwest::ReqwestClient;
