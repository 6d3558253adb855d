use alloc::string::{String, ToString};

use super::Failure;
use crate::codec::http1::ResponseHead;
use crate::codec::jsonrpc::RequestId;
use crate::codec::{Headers, header};
use crate::server::machine::{FailureKind, Response};
use crate::{Bytes, Error, ErrorCode, Json, RpcError};

pub(crate) const JSON: &str = "application/json";

/// A whole HTTP response, as an authentication hook, an extra route or the service gives it.
#[derive(Clone, Debug)]
pub struct HttpResponse {
    pub(crate) head: ResponseHead,
    pub(crate) body: Bytes,
}

impl HttpResponse {
    /// A response without a body. A status that is not from 200 to 599 becomes 500.
    pub fn new(status: u16) -> Self {
        let status = if (200..600).contains(&status) { status } else { 500 };
        Self { head: ResponseHead::new(status, Headers::new()), body: Bytes::new() }
    }

    /// A response with a JSON body.
    pub fn json(status: u16, body: impl Into<Json>) -> Self {
        Self::new(status).with_body(JSON, body.into().bytes().clone())
    }

    /// A response with a body of plain text.
    pub fn text(status: u16, body: impl Into<String>) -> Self {
        Self::new(status).with_body("text/plain; charset=utf-8", body.into())
    }

    /// Sets the body and its `Content-Type`.
    #[must_use]
    pub fn with_body(mut self, content_type: &'static str, body: impl Into<Bytes>) -> Self {
        self.head.headers.remove(header::CONTENT_TYPE);
        self.head.headers.push(header::CONTENT_TYPE, content_type);
        Self { body: body.into(), ..self }
    }

    /// Adds a header. One that HTTP cannot carry turns the response into a 500 that says why.
    #[must_use]
    pub fn with_header(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        // The driver frames the body.
        if ["content-length", "transfer-encoding"].iter().any(|framing| framing.eq_ignore_ascii_case(name)) {
            return self;
        }
        match self.head.headers.append(name, value) {
            Ok(()) => self,
            Err(error) => Self::refusal(500, error.to_string()),
        }
    }

    /// The head and the body, for a driver to send. The head has no `Content-Length`: framing is the driver's.
    pub fn into_parts(self) -> (ResponseHead, Bytes) {
        let has_body = !matches!(self.head.status, 204 | 304);
        (self.head, if has_body { self.body } else { Bytes::new() })
    }

    /// Refuses a request with a JSON-RPC error, which is what clients know how to show.
    pub(crate) fn refusal(status: u16, why: impl Into<String>) -> Self {
        let code = if status < 500 { ErrorCode::INVALID_REQUEST } else { ErrorCode::INTERNAL_ERROR };
        Self::of(Response::error(None, &RpcError::new(code, why), status))
    }

    /// For a failure that turns a request away before it reaches a session.
    pub(crate) fn refusal_of(id: Option<&RequestId>, failure: Failure) -> Self {
        match *failure.0 {
            FailureKind::Refusal(error, status) => Self::of(Response::error(id, &error, status)),
            _ => Self::refusal(500, "the request was refused"),
        }
    }

    /// Adds the id of its request to a refusal.
    pub(crate) fn with_request_id(mut self, id: Option<&RequestId>) -> Self {
        if let Some(id) = id
            && let Some(members) = Json::parse(self.body.clone()).ok().and_then(|json| json.to_object())
        {
            self.body = Json::from(members.with("id", id.as_json().clone())).bytes().clone();
        }
        self
    }

    pub(crate) fn of(Response { text, status, .. }: Response) -> Self {
        let mut response = Self { body: text.into(), ..Self::new(status) };
        response.head.headers.push_constant(header::CONTENT_TYPE, JSON);
        if matches!(status, 429 | 503) {
            response.head.headers.push("retry-after", "1");
        }
        response
    }
}

/// The answer to a request that a driver turns away itself: with the error's status, or else with 503.
impl From<Error> for HttpResponse {
    fn from(error: Error) -> Self {
        Self::refusal(error.status().unwrap_or(503), error.to_string())
    }
}
