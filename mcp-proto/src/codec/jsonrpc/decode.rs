use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use bytes::Bytes;

use super::memory::{self, Structured};
use super::partial_envelope::PartialEnvelope;
use super::{Invocation, Message, RequestId};
use crate::base::{Cursor, Fault, FromJson, Text, sanitize, syntax_error};
use crate::{Error, ErrorCode, ErrorKind, Json, Object, RpcError};

/// Reads frames as messages, within limits. It keeps no state between frames.
///
/// It does not limit a frame's size: [`Lines`](crate::codec::Lines) and the other framers do.
#[derive(Clone, Debug)]
pub struct Decoder {
    depth: usize,
    batch: usize,
    items: usize,
    memory_allowance: usize,
    strict: bool,
}

/// What one frame held.
#[derive(Clone, Debug)]
#[expect(clippy::exhaustive_enums, reason = "JSON-RPC has no other kinds")]
pub enum Packet {
    /// A message.
    Single(Message),
    /// A batch, which only revision 2025-03-26 allows. It is never empty, and each member is read by itself.
    Batch(Vec<Result<Message, Malformed>>),
}

/// Why a frame, or a member of a batch, is not a message.
#[derive(Clone, Debug)]
pub struct Malformed {
    pub(crate) code: ErrorCode,
    pub(crate) error: Error,
    pub(crate) envelope: PartialEnvelope,
}

impl Malformed {
    fn new(code: ErrorCode, error: Error, text: &[u8]) -> Self {
        Self { code, error, envelope: PartialEnvelope::of(text) }
    }

    /// The code to answer with: `PARSE_ERROR` or `INVALID_REQUEST` (JSON-RPC 2.0 section 5.1).
    pub fn code(&self) -> ErrorCode {
        self.code
    }

    /// What is wrong. Its kind is `Limit` if the message passed one of the decoder's, and else `Protocol`.
    pub fn error(&self) -> &Error {
        &self.error
    }

    /// The id and the kind of the message, as far as they could be made out.
    pub fn envelope(&self) -> &PartialEnvelope {
        &self.envelope
    }
}

impl fmt::Display for Malformed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.error, f)
    }
}

impl core::error::Error for Malformed {}

impl From<Malformed> for Error {
    fn from(malformed: Malformed) -> Self {
        malformed.error
    }
}

impl Default for Decoder {
    fn default() -> Self {
        Self { depth: 128, batch: 256, items: usize::MAX, memory_allowance: 64 << 20, strict: false }
    }
}

impl Decoder {
    /// A decoder with a client's default limits, which accepts what real servers send: bytes that are not UTF-8
    /// become U+FFFD, a response may lack `"jsonrpc": "2.0"`, and a call whose id is `null` is a notification.
    pub fn new() -> Self {
        Self::default()
    }

    /// Refuses those three, as a server should: it must not act on a guess.
    #[must_use]
    pub fn strict(self) -> Self {
        Self { strict: true, ..self }
    }

    /// Refuses a frame with more levels of nesting than this. The default is 128.
    #[must_use]
    pub fn with_depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }

    /// Refuses a batch of more messages than this. The default is 256, and 0 refuses every batch.
    #[must_use]
    pub fn with_batch(self, batch: usize) -> Self {
        Self { batch, ..self }
    }

    /// Refuses a frame with more object members and array items than this, at all levels together. By
    /// default there is no such limit.
    #[must_use]
    pub fn with_items(self, items: usize) -> Self {
        Self { items, ..self }
    }

    /// Refuses a frame that could take more memory than 20 times its size plus this many bytes, once it is
    /// read as the types of [`model`](crate::model) or as a `serde_json::Value`. The default is 64 MiB.
    ///
    /// The `structuredContent` of a result counts as its text alone, unless the decoder is strict. Targets
    /// without an operating system leave this check out, and bound their heap [`with_items`](Self::with_items).
    #[must_use]
    pub fn with_memory_allowance(self, memory_allowance: usize) -> Self {
        Self { memory_allowance, ..self }
    }

    /// Reads one frame. A byte-order mark is dropped, and a lone surrogate becomes U+FFFD.
    pub fn decode(&self, frame: Bytes) -> Result<Packet, Malformed> {
        let size = frame.len();
        self.decode_sized(sanitize::repair_escapes(frame), size)
    }

    /// `size` is the length that the frame arrived with. Repairing its encoding may triple it.
    fn decode_sized(&self, frame: Bytes, size: usize) -> Result<Packet, Malformed> {
        let unreadable = |error| Malformed::new(ErrorCode::PARSE_ERROR, error, &frame);
        match core::str::from_utf8(&frame) {
            Ok(_) => {}
            Err(_) if self.strict => return Err(unreadable(protocol_error("the message is not UTF-8"))),
            Err(_) => return self.decode_sized(sanitize::repair_encoding(&frame), size),
        }
        // Most messages have too few items to pass the memory limit in any shape, and need no closer look.
        let always_fit = memory::items_that_always_fit(frame.len(), size, self.memory_allowance);
        let mut read = self.read(&frame, self.items.min(always_fit));
        if !cfg!(target_os = "none") && always_fit < self.items && matches!(read, Err(Fault::TooManyItems)) {
            let structured = if self.strict { Structured::Decoded } else { Structured::KeptAsText };
            memory::check(&frame, size, self.memory_allowance, structured).map_err(unreadable)?;
            read = self.read(&frame, self.items);
        }
        read.map_err(|fault| unreadable(self.explain(fault, &frame)))?
    }

    fn read(&self, frame: &Bytes, items: usize) -> Result<Result<Packet, Malformed>, Fault> {
        let mut cursor = Cursor::with_limits(frame, self.depth, items);
        let (mut batch, mut count) = (Vec::new(), 0);
        let array = cursor.items(|member| {
            let member = member.value();
            count += 1;
            if count <= self.batch {
                batch.push(member);
            }
        });
        if array.is_none() {
            let message = self.message(&mut cursor);
            cursor.finish()?;
            return Ok(message
                .map(Packet::Single)
                .map_err(|why| invalid_request(protocol_error(why), frame)));
        }
        cursor.finish()?;
        if count > self.batch {
            let why = format!("a batch is past the limit of {} messages", self.batch);
            return Ok(Err(invalid_request(Error::new(ErrorKind::Limit, why), frame)));
        }
        if batch.is_empty() {
            return Ok(Err(invalid_request(protocol_error("a batch is empty"), frame)));
        }
        let read_member = |member: &Json| {
            let message = self.message(&mut Cursor::new(member));
            message.map_err(|why| invalid_request(protocol_error(why), member.as_bytes()))
        };
        Ok(Ok(Packet::Batch(batch.iter().map(read_member).collect())))
    }

    fn message(&self, cursor: &mut Cursor<'_>) -> Result<Message, &'static str> {
        let mut envelope = Envelope::default();
        if cursor.members(|name, value| envelope.read_member(&name, value)).is_none() {
            return Err(match cursor.skip() {
                [b'"', ..] => "the message is not JSON-RPC: found a string, expected an object",
                _ => "the message is not JSON-RPC: expected an object",
            });
        }
        envelope.into_message(self.strict)
    }

    fn explain(&self, fault: Fault, frame: &[u8]) -> Error {
        let limit = |why| Error::new(ErrorKind::Limit, why);
        match fault {
            Fault::Syntax => {
                protocol_error(format!("the message is not valid JSON: {}", syntax_error(frame)))
            }
            Fault::TooDeep => {
                limit(format!("the message is nested deeper than the limit of {} levels", self.depth))
            }
            Fault::TooManyItems => {
                limit(format!("the message is past the limit of {} members and array items", self.items))
            }
        }
    }
}

fn invalid_request(error: Error, text: &[u8]) -> Malformed {
    Malformed::new(ErrorCode::INVALID_REQUEST, error, text)
}

fn protocol_error(why: impl Into<String>) -> Error {
    Error::new(ErrorKind::Protocol, why)
}

#[derive(Default)]
struct Envelope {
    has_version: bool,
    id: Option<Json>,
    method: Member<Text>,
    params: Member<Object>,
    meta: Option<Object>,
    result: Member<Object>,
    error: Option<RpcError>,
}

/// A member of the envelope that should be a `T`.
#[derive(Default)]
enum Member<T> {
    #[default]
    Missing,
    Null,
    Right(T),
    Wrong,
}

impl Envelope {
    fn read_member(&mut self, name: &[u8], value: &mut Cursor<'_>) {
        match name {
            b"jsonrpc" => self.has_version = value.skip() == br#""2.0""#,
            b"id" => self.id = Some(value.value()),
            b"method" => self.method = Member::read(value.text(), value),
            b"params" => self.params = Member::read(self.read_params(value), value),
            b"result" => self.result = Member::read(value.object(), value),
            b"error" => self.error = RpcError::from_json(&value.value()),
            _ => _ = value.skip(),
        }
    }

    /// `_meta` is most of a small stateless request, so it is taken apart in the pass that finds its end.
    fn read_params(&mut self, params: &mut Cursor<'_>) -> Option<Object> {
        self.meta = None;
        params.object_with(|name, value| {
            if name != b"_meta" {
                return Some(value.value());
            }
            let (json, members) = value.value_and_members();
            self.meta = members;
            Some(json)
        })
    }

    fn into_message(self, strict: bool) -> Result<Message, &'static str> {
        let has_outcome = !matches!(self.result, Member::Missing) || self.error.is_some();
        let id = match self.id {
            Some(id) if !id.is_null() => Some(RequestId::new(id).ok_or("the id is no string or number")?),
            Some(_) if strict && !has_outcome => return Err("a request's id is null"),
            _ => None,
        };
        // Without this, a JSON log line with a `method` or an `error` would pass for a message.
        if !self.has_version && (strict || !has_outcome || id.is_none()) {
            return Err(r#"the message lacks "jsonrpc": "2.0""#);
        }
        if let Some(error) = self.error {
            return Ok(Message::Response(id, Err(error)));
        }
        let method = match (self.method, self.result) {
            // Serializers that write every field give a request a null result.
            (Member::Right(method), Member::Missing | Member::Null) => method,
            (Member::Wrong, Member::Missing | Member::Null) => return Err("the method is no string"),
            (_, Member::Missing) => return Err("the message has no method, result or error"),
            (_, result) => {
                return Ok(Message::Response(id, Ok(result.or_empty().ok_or("the result is no object")?)));
            }
        };
        let params = self.params.or_empty().ok_or("the params are no object")?;
        let invocation = Invocation { method, params, meta: self.meta.unwrap_or_default() };
        Ok(match id {
            Some(id) => Message::Request(id, invocation),
            None => Message::Notification(invocation),
        })
    }
}

impl<T> Member<T> {
    /// If no `T` was `found`, the cursor is still before the value.
    fn read(found: Option<T>, cursor: &mut Cursor<'_>) -> Self {
        match found {
            Some(value) => Self::Right(value),
            None if cursor.skip() == b"null" => Self::Null,
            None => Self::Wrong,
        }
    }
}

impl Member<Object> {
    fn or_empty(self) -> Option<Object> {
        match self {
            Self::Right(object) => Some(object),
            Self::Missing | Self::Null => Some(Object::new()),
            Self::Wrong => None,
        }
    }
}
