//! Wire formats: lines, server-sent events, JSON-RPC envelopes and what HTTP carries.
//!
//! The machines use these for you. Use them yourself for a proxy, a recorder or a test double: [`Lines`] and
//! [`sse::Parser`] cut a stream into [`Frame`]s, and [`jsonrpc::Decoder`] reads the message in each. The first two
//! take their input cut anywhere and hold at most one message of bounded size. All work in linear time.

#[cfg(feature = "auth")]
pub(crate) mod dpop;
mod frame;
#[cfg(feature = "gzip")]
pub(crate) mod gzip;
#[cfg(feature = "http")]
mod headers;
#[cfg(feature = "http1")]
pub mod http1;
pub mod jsonrpc;
mod lines;
#[cfg(feature = "http")]
pub(crate) mod mcp_headers;
pub mod sse;
#[cfg(feature = "http")]
mod url;

pub use frame::Frame;
pub(crate) use frame::{BoundedBuffer, too_large};
#[cfg(feature = "http")]
pub use headers::Headers;
#[cfg(feature = "http")]
pub(crate) use headers::{basic_authorization, is_media_type, is_token, media_type, name as header};
/// The first release's name for [`PartialEnvelope`].
pub use jsonrpc::partial_envelope::PartialEnvelope as Glimpse;
pub use jsonrpc::partial_envelope::PartialEnvelope;
pub use lines::Lines;
#[cfg(feature = "http")]
pub use url::Url;
#[cfg(feature = "http")]
pub(crate) use url::{is_loopback, percent_decode, percent_encode};
