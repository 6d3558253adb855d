//! The HTTP transports: stateless, with sessions, and the legacy HTTP+SSE.
//!
//! An `exchange` takes a request through these stages: it is admitted by its head (`admission`,
//! `protection`), read (`upload`), handed to a session (`dispatch`, `mcp_headers`), and answered whole
//! (`response`) or as a stream (`events`). `one_shot` drives an exchange for hosts that cannot.

mod admission;
mod dispatch;
#[cfg(feature = "dpop")]
mod dpop;
mod events;
mod exchange;
mod mcp_headers;
mod one_shot;
mod protection;
mod response;
mod upload;

#[cfg(feature = "dpop")]
pub use dpop::Dpop;
pub use events::EventStream;
pub use exchange::{HttpExchange, HttpStep};
pub(crate) use mcp_headers::{check_parameter, mismatch};
pub use protection::{ProtectedResource, Rejection};
pub use response::HttpResponse;

const JSON: &str = "application/json";
const EVENT_STREAM: &str = "text/event-stream";
