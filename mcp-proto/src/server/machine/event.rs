use super::{CallId, Request};
use crate::codec::jsonrpc::Invocation;

/// What a [`Connection`](super::Connection) needs from the application.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// Answer this with [`Connection::respond`](super::Connection::respond), now or later.
    Request(Request),
    /// Nobody waits for this call any more. A response to it is ignored.
    Cancelled(CallId),
    /// A notification that the protocol does not act on itself.
    Notification(Invocation),
}
