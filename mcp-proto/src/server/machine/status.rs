//! The HTTP statuses that go with JSON-RPC responses.

pub(crate) const OK: u16 = 200;
pub(crate) const BAD_REQUEST: u16 = 400;
pub(crate) const NOT_FOUND: u16 = 404;
pub(crate) const TOO_MANY_REQUESTS: u16 = 429;
pub(crate) const UNAVAILABLE: u16 = 503;
