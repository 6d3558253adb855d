//! The HTTP transports: stateless, with sessions, and the legacy HTTP+SSE.
//!
//! A request is admitted by its head (`admission`), read (`exchange`), handed to a link (`dispatch`), and
//! answered whole (`response`) or as a stream (`events`).

mod admission;
mod dispatch;
mod events;
mod exchange;
mod protection;
mod response;

pub use admission::Placement;
pub(crate) use dispatch::{check_parameter, mismatch};
pub use events::EventStream;
pub use exchange::{Duty, Exchange};
pub use protection::{ProtectedResource, Rejection};
pub use response::HttpResponse;

const JSON: &str = "application/json";
const EVENT_STREAM: &str = "text/event-stream";
