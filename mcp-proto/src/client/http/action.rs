//! What an HTTP driver is told, and what it reports.

use crate::Error;
use crate::client::HttpRequest;

/// Names one request and its response.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ExchangeId(pub(super) u64);

/// What an HTTP driver must do. Exchanges run side by side.
#[derive(Debug)]
#[expect(clippy::exhaustive_enums, reason = "a driver must not ignore an action")]
pub enum HttpAction {
    /// Send this request once, and report its head, body and end. Follow no redirect, decode no
    /// `Content-Encoding`, and set no deadline.
    Start(ExchangeId, HttpRequest),
    /// Hang up on this exchange. It needs no further report.
    Abort(ExchangeId),
}

/// How an exchange ended.
#[derive(Debug)]
#[expect(clippy::exhaustive_enums, reason = "these are all that a driver can know")]
pub enum ExchangeEnd {
    /// The whole response was reported.
    Complete,
    /// No byte of the request was written.
    NotSent(Error),
    /// It failed, and the server may have seen the request.
    Broken(Error),
}
