use alloc::borrow::Cow;
use alloc::format;
use alloc::string::String;
use core::fmt;

use bytes::BytesMut;

use super::refusal;
use crate::Error;
use crate::base::names::method;
use crate::codec::{Headers, header, media_type};

const MAX_HEADERS: usize = 100;

/// How a message's body ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_enums, reason = "HTTP/1.1 has no other ways")]
pub enum Framing {
    /// After this many bytes.
    Length(u64),
    /// With an empty chunk.
    Chunked,
    /// With the connection. Only a response can.
    UntilClose,
}

/// A [`RequestHead`] or a [`ResponseHead`].
#[expect(private_bounds, reason = "seals the trait")]
pub trait Head: Parse {}

pub(super) trait Parse: Sized {
    /// Reads a whole head. An interim response gives `None`.
    fn parse(text: &[u8]) -> Result<Option<(Self, Framing)>, Error>;
}

/// A request without its body.
///
/// `Debug` shows neither the query nor the headers' values, as they hold secrets.
#[derive(Clone, PartialEq)]
pub struct RequestHead {
    method: Cow<'static, str>,
    target: String,
    pub(crate) headers: Headers,
    pub(crate) is_http_1_0: bool,
}

/// A response without its body.
#[derive(Clone, Debug, PartialEq)]
pub struct ResponseHead {
    pub(crate) status: u16,
    pub(crate) headers: Headers,
    is_http_1_0: bool,
}

impl RequestHead {
    /// A head that an HTTP library has read. `target` is the path with its query, or a whole URL, whose
    /// authority then replaces the value of `Host`.
    pub fn new<'a>(
        method: &str,
        target: &str,
        headers: impl IntoIterator<Item = (&'a str, &'a [u8])>,
    ) -> Self {
        let authority = after_scheme(target).and_then(|rest| rest.split(['/', '?']).next());
        let headers = headers.into_iter().map(|(name, value)| match authority {
            Some(authority) if name.eq_ignore_ascii_case("host") => (name, authority.as_bytes()),
            _ => (name, value),
        });
        let method = if method == "POST" { Cow::Borrowed("POST") } else { Cow::Owned(method.into()) };
        Self { method, target: target.into(), headers: copy_headers(headers), is_http_1_0: false }
    }

    /// Says whether the request came as HTTP/1.0, which may leave out `Host` and has no chunked bodies.
    #[must_use]
    pub fn with_http_1_0(self, is_http_1_0: bool) -> Self {
        Self { is_http_1_0, ..self }
    }

    /// The method, such as `POST`.
    pub fn method(&self) -> &str {
        &self.method
    }

    /// The path, with its escapes as they came.
    pub fn path(&self) -> &str {
        let path = self.split_target().0;
        after_scheme(path).map_or(path, |rest| rest.find('/').map_or("/", |start| &rest[start..]))
    }

    /// What follows the `?`, with its escapes as they came.
    pub fn query(&self) -> Option<&str> {
        self.split_target().1.strip_prefix('?')
    }

    /// The headers.
    pub fn headers(&self) -> &Headers {
        &self.headers
    }

    /// The token of an `Authorization: Bearer` header. `None` if there are several of that name.
    pub fn bearer_token(&self) -> Option<&str> {
        let (scheme, token) = self.headers.get(header::AUTHORIZATION)?.split_once(' ')?;
        (scheme.eq_ignore_ascii_case("bearer") && !self.repeats_authorization()).then_some(token.trim())
    }

    /// A proxy may have acted on another of them than we would.
    pub(crate) fn repeats_authorization(&self) -> bool {
        self.headers.iter().filter(|(name, _)| *name == header::AUTHORIZATION).count() > 1
    }

    /// Whether another request may follow on this connection.
    pub fn keeps_alive(&self) -> bool {
        keeps_alive(&self.headers, self.is_http_1_0)
    }

    /// Whether the client waits for `100 Continue` before it sends the body.
    pub fn expects_continue(&self) -> bool {
        !self.is_http_1_0
            && list(&self.headers, "expect").any(|item| item.eq_ignore_ascii_case(b"100-continue"))
    }

    /// How to frame a response of unknown length for this client.
    pub fn stream_framing(&self) -> Framing {
        if self.is_http_1_0 { Framing::UntilClose } else { Framing::Chunked }
    }

    /// Splits it before the `?`.
    fn split_target(&self) -> (&str, &str) {
        self.target.split_at(self.target.bytes().position(|byte| byte == b'?').unwrap_or(self.target.len()))
    }
}

impl ResponseHead {
    /// A head to send.
    pub fn new(status: u16, headers: Headers) -> Self {
        Self { status, headers, is_http_1_0: false }
    }

    /// The status.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// The headers.
    pub fn headers(&self) -> &Headers {
        &self.headers
    }

    /// The headers alone.
    pub fn into_headers(self) -> Headers {
        self.headers
    }

    /// Whether another request may follow on this connection, unless the body ends by closing it.
    pub fn keeps_alive(&self) -> bool {
        keeps_alive(&self.headers, self.is_http_1_0)
    }
}

impl Head for RequestHead {}

impl Parse for RequestHead {
    fn parse(text: &[u8]) -> Result<Option<(Self, Framing)>, Error> {
        let mut fields = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut parsed = httparse::Request::new(&mut fields);
        check(parsed.parse(text))?;
        let (method, target) = (parsed.method.unwrap_or_default(), parsed.path.unwrap_or_default());
        let head = Self::new(method, target, parsed.headers.iter().map(|field| (field.name, field.value)))
            .with_http_1_0(parsed.version == Some(0));
        let framing = framing(&head.headers, head.is_http_1_0)?.unwrap_or(Framing::Length(0));
        Ok(Some((head, framing)))
    }
}

impl Head for ResponseHead {}

impl Parse for ResponseHead {
    fn parse(text: &[u8]) -> Result<Option<(Self, Framing)>, Error> {
        let mut fields = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut parsed = httparse::Response::new(&mut fields);
        check(parsed.parse(text))?;
        let headers = copy_headers(parsed.headers.iter().map(|field| (field.name, field.value)));
        let head =
            Self { status: parsed.code.unwrap_or_default(), headers, is_http_1_0: parsed.version == Some(0) };
        let framing = match head.status {
            101 => return Err(refusal(400, "the server switched to another protocol")),
            100..200 => return Ok(None),
            204 | 304 => Framing::Length(0),
            _ => framing(&head.headers, head.is_http_1_0)?.unwrap_or(Framing::UntilClose),
        };
        Ok(Some((head, framing)))
    }
}

impl fmt::Debug for RequestHead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {:?}", self.method(), self.path(), self.headers)
    }
}

/// A proxy may name the whole URL.
fn after_scheme(target: &str) -> Option<&str> {
    if target.starts_with('/') { None } else { Some(target.split_once("://")?.1) }
}

fn check(parsed: httparse::Result<usize>) -> Result<(), Error> {
    match parsed {
        Ok(httparse::Status::Complete(_)) => Ok(()),
        Ok(httparse::Status::Partial) => Err(refusal(400, "the HTTP head is incomplete")),
        Err(httparse::Error::TooManyHeaders) => {
            Err(refusal(431, format!("the head is past the limit of {MAX_HEADERS} headers")))
        }
        Err(cause) => Err(refusal(400, format!("the HTTP head is malformed: {cause}"))),
    }
}

/// What the headers say of the body, if anything.
fn framing(headers: &Headers, is_http_1_0: bool) -> Result<Option<Framing>, Error> {
    let (mut codings, mut lengths) = (list(headers, "transfer-encoding"), list(headers, "content-length"));
    let is_chunked = |coding: &[u8]| coding.eq_ignore_ascii_case(b"chunked");
    match (codings.next(), lengths.next()) {
        (None, None) => Ok(None),
        (Some(_), Some(_)) => {
            Err(refusal(400, "the message has both a Content-Length and a Transfer-Encoding"))
        }
        (Some(_), None) if is_http_1_0 => Err(refusal(400, "HTTP/1.0 has no Transfer-Encoding")),
        (Some(coding), None) if is_chunked(coding) && codings.next().is_none() => Ok(Some(Framing::Chunked)),
        (Some(_), None) if !list(headers, "transfer-encoding").last().is_some_and(is_chunked) => {
            Err(refusal(400, "the last Transfer-Encoding is not chunked"))
        }
        (Some(_), None) => Err(refusal(501, "chunked is the only Transfer-Encoding that is understood")),
        (None, Some(length)) => Some(length)
            .filter(|digits| digits.iter().all(u8::is_ascii_digit) && lengths.all(|other| other == *digits))
            .and_then(|digits| core::str::from_utf8(digits).ok()?.parse().ok())
            .map(|length| Some(Framing::Length(length)))
            .ok_or_else(|| refusal(400, "the Content-Length is not one number")),
    }
}

fn keeps_alive(headers: &Headers, is_http_1_0: bool) -> bool {
    !is_http_1_0 && !list(headers, "connection").any(|item| item.eq_ignore_ascii_case(b"close"))
}

/// The comma-separated items of every header of this name.
pub(crate) fn list<'a>(headers: &'a Headers, name: &'a str) -> impl Iterator<Item = &'a [u8]> {
    headers.values(name).flat_map(|value| value.split(|&byte| byte == b',')).map(<[u8]>::trim_ascii)
}

/// The names that most requests have, each with the value that most clients give it, if there is one.
const USUAL_HEADERS: &[(&str, &str)] = &[
    (header::ACCEPT, media_type::JSON_OR_EVENT_STREAM),
    (header::AUTHORIZATION, ""),
    (header::CONTENT_TYPE, media_type::JSON),
    (header::METHOD, method::CALL_TOOL),
    (header::NAME, ""),
    (header::SESSION_ID, ""),
    (header::VERSION, "2026-07-28"),
    ("accept-encoding", ""),
    ("connection", "keep-alive"),
    ("content-length", ""),
    ("host", ""),
    ("user-agent", ""),
];

/// What is usual needs no copy and no check. The other values share one buffer.
fn copy_headers<'a>(fields: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Headers {
    let (mut headers, mut buffer) = (Headers::with_capacity(12), BytesMut::with_capacity(256));
    for (name, value) in fields {
        let value = value.trim_ascii();
        let usual = USUAL_HEADERS.iter().find(|usual| usual.0 == name);
        let name =
            match usual.or_else(|| USUAL_HEADERS.iter().find(|usual| usual.0.eq_ignore_ascii_case(name))) {
                Some(&(name, usual)) if usual.as_bytes() == value => {
                    headers.push_constant(name, usual);
                    continue;
                }
                Some(&(name, _)) => Cow::Borrowed(name),
                None if crate::codec::is_token(name) => Cow::Owned(name.to_ascii_lowercase()),
                None => continue,
            };
        buffer.extend_from_slice(value);
        headers.push(name, buffer.split().freeze());
    }
    headers
}
