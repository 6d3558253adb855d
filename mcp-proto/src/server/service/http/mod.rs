//! The HTTP transports: stateless, with sessions, and the legacy HTTP+SSE.
//!
//! An `exchange` takes a request through these stages: it is admitted by its head (`admission`), read (`upload`),
//! handed to a session (`dispatch`), and answered whole or as a stream (`events`). `one_shot` drives an exchange for
//! hosts that cannot.

mod admission;
mod dispatch;
mod events;
mod exchange;
mod one_shot;
mod upload;

pub use events::EventStream;
pub use exchange::{HttpExchange, HttpStep};

const EVENT_STREAM: &str = "text/event-stream";

/// What the driver is able to do.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    /// It streams, keeps deadlines and runs jobs.
    Full,
    /// It cannot stream, wait for a deadline, or run anything after the response.
    OneShot,
}
