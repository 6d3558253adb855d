//! What an HTTP driver is told, and what it reports.

use core::fmt;

use bytes::Bytes;

use crate::Error;
use crate::client::CallId;
use crate::codec::{Headers, Url};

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

/// A request to send. The driver adds `Host` and `Content-Length`.
#[derive(Clone)]
pub struct HttpRequest {
    pub(crate) method: &'static str,
    pub(crate) url: Url,
    pub(crate) headers: Headers,
    pub(crate) body: Bytes,
    pub(crate) call: Option<CallId>,
    pub(crate) is_for_oauth: bool,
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

impl HttpRequest {
    /// The method, in capitals.
    pub fn method(&self) -> &'static str {
        self.method
    }

    /// Where it goes.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// The headers.
    pub fn headers(&self) -> &Headers {
        &self.headers
    }

    /// The body, which may be empty.
    pub fn body(&self) -> &Bytes {
        &self.body
    }

    /// The call that it carries, if any. Aborting the exchange then goes with ending that call.
    pub fn call(&self) -> Option<CallId> {
        self.call
    }

    /// Whether it is a step of OAuth, and so must carry none of the application's headers.
    pub fn is_for_oauth(&self) -> bool {
        self.is_for_oauth
    }

    /// The headers and the body, without a copy.
    pub fn into_parts(self) -> (Headers, Bytes) {
        (self.headers, self.body)
    }
}

impl fmt::Debug for HttpRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?} {:?} ({} bytes)", self.method, self.url, self.headers, self.body.len())
    }
}
