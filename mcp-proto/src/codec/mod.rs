//! Wire formats: lines, server-sent events, JSON-RPC envelopes and what HTTP carries.
//!
//! The machines use these for you. Every decoder takes its input cut anywhere, works in linear time,
//! and holds at most one message of bounded size.

mod frame;
mod glimpse;
#[cfg(feature = "gzip")]
pub(crate) mod gzip;
#[cfg(feature = "http")]
mod headers;
#[cfg(feature = "http1")]
pub mod http1;
#[doc(hidden)]
pub mod jsonrpc;
mod lines;
#[cfg(feature = "http")]
pub(crate) mod mirror;
pub mod sse;
#[cfg(feature = "http")]
mod url;

pub use frame::Frame;
pub(crate) use frame::{Gather, too_large};
pub use glimpse::Glimpse;
#[cfg(feature = "http")]
pub use headers::Headers;
#[cfg(feature = "http")]
pub(crate) use headers::{is_media_type, is_token, name as header};
#[doc(hidden)]
pub use lines::Lines;
#[cfg(feature = "http")]
pub use url::Url;
#[cfg(feature = "http")]
pub(crate) use url::{is_loopback, percent_decode, percent_encode};
