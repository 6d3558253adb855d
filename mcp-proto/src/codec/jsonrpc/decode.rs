use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use bytes::Bytes;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::memory::{self, Structured};
use super::{Invocation, Message, RequestId};
use crate::base::{FromJson, Members, MembersSeed, Text, TextSeed, sanitize};
use crate::codec::PartialEnvelope;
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
        let text = match core::str::from_utf8(&frame) {
            Ok(text) => text,
            Err(_) if self.strict => return Err(unreadable(protocol_error("the message is not UTF-8"))),
            Err(_) => return self.decode_sized(sanitize::repair_encoding(&frame), size),
        };
        let brackets = sanitize::check_depth(&frame, self.depth).map_err(unreadable)?;
        sanitize::check_items(&frame, self.items).map_err(unreadable)?;
        if !cfg!(target_os = "none") {
            let structured = if self.strict { Structured::Decoded } else { Structured::KeptAsText };
            memory::check(&frame, size, brackets, self.memory_allowance, structured).map_err(unreadable)?;
        }
        if !text.trim_ascii_start().starts_with('[') {
            return self.message(&frame, text).map(Packet::Single);
        }
        let refused = |error| Err(Malformed::new(ErrorCode::INVALID_REQUEST, error, text.as_bytes()));
        match read(text, BatchSeed(self.batch))? {
            None => refused(Error::new(
                ErrorKind::Limit,
                format!("a batch is past the limit of {} messages", self.batch),
            )),
            Some(items) if items.is_empty() => refused(protocol_error("a batch is empty")),
            Some(items) => {
                Ok(Packet::Batch(items.iter().map(|item| self.message(&frame, item.get())).collect()))
            }
        }
    }

    fn message(&self, document: &Bytes, text: &str) -> Result<Message, Malformed> {
        read(text, EnvelopeSeed(document))?
            .into_message(self.strict)
            .map_err(|why| Malformed::new(ErrorCode::INVALID_REQUEST, protocol_error(why), text.as_bytes()))
    }
}

fn read<'de, S: DeserializeSeed<'de>>(text: &'de str, seed: S) -> Result<S::Value, Malformed> {
    let mut json = serde_json::Deserializer::from_str(text);
    seed.deserialize(&mut json).and_then(|value| json.end().map(|()| value)).map_err(|cause| {
        let (code, what) = match serde_json::from_str::<IgnoredAny>(text) {
            Ok(_) => (ErrorCode::INVALID_REQUEST, "the message is not JSON-RPC"),
            Err(_) => (ErrorCode::PARSE_ERROR, "the message is not valid JSON"),
        };
        Malformed::new(code, protocol_error(format!("{what}: {cause}")), text.as_bytes())
    })
}

fn protocol_error(why: impl Into<String>) -> Error {
    Error::new(ErrorKind::Protocol, why)
}

#[derive(Default)]
struct Envelope {
    has_version: bool,
    id: Option<Json>,
    method: Option<Json>,
    params: Option<Members>,
    result: Option<Members>,
    error: Option<RpcError>,
}

impl Envelope {
    fn into_message(self, strict: bool) -> Result<Message, &'static str> {
        let has_outcome = self.result.is_some() || self.error.is_some();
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
        let method = self.method.filter(|method| !method.is_null());
        let method = match (method, self.result) {
            // Serializers that write every field give a request a null result.
            (Some(method), None | Some(Members::Null)) => method,
            (_, Some(result)) => {
                return Ok(Message::Response(id, Ok(object(result).ok_or("the result is no object")?)));
            }
            (None, None) => return Err("the message has no method, result or error"),
        };
        let invocation = Invocation {
            method: Text::within(method.bytes(), method.to_str().ok_or("the method is no string")?),
            params: object(self.params.unwrap_or(Members::Null)).ok_or("the params are no object")?,
        };
        Ok(match id {
            Some(id) => Message::Request(id, invocation),
            None => Message::Notification(invocation),
        })
    }
}

fn object(members: Members) -> Option<Object> {
    match members {
        Members::Object(object) => Some(object),
        Members::Null => Some(Object::new()),
        Members::Other => None,
    }
}

struct EnvelopeSeed<'a>(&'a Bytes);

impl<'de> DeserializeSeed<'de> for EnvelopeSeed<'de> {
    type Value = Envelope;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Envelope, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for EnvelopeSeed<'de> {
    type Value = Envelope;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    /// serde would quote all of the string, at up to six times its size.
    fn visit_str<E: de::Error>(self, _: &str) -> Result<Envelope, E> {
        Err(E::invalid_type(de::Unexpected::Other("string"), &self))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Envelope, A::Error> {
        let mut envelope = Envelope::default();
        while let Some::<Text>(name) = map.next_key_seed(TextSeed(self.0))? {
            match name.as_bytes() {
                b"params" => envelope.params = Some(map.next_value_seed(MembersSeed(self.0))?),
                b"result" => envelope.result = Some(map.next_value_seed(MembersSeed(self.0))?),
                name => {
                    let value = map.next_value::<&RawValue>()?.get();
                    match name {
                        b"jsonrpc" => envelope.has_version = value == r#""2.0""#,
                        b"id" => envelope.id = Some(Json::within(self.0, value)),
                        b"method" => envelope.method = Some(Json::within(self.0, value)),
                        b"error" => envelope.error = RpcError::from_json(&Json::within(self.0, value)),
                        _ => {}
                    }
                }
            }
        }
        Ok(envelope)
    }
}

/// Gives `None` for more items than the limit, without keeping them.
struct BatchSeed(usize);

impl<'de> DeserializeSeed<'de> for BatchSeed {
    type Value = Option<Vec<&'de RawValue>>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for BatchSeed {
    type Value = Option<Vec<&'de RawValue>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a batch")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut kept = Vec::new();
        while let Some(item) = items.next_element()? {
            if kept.len() == self.0 {
                return de::IgnoredAny.visit_seq(items).map(|_| None);
            }
            kept.push(item);
        }
        Ok(Some(kept))
    }
}
