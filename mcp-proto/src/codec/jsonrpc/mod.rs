//! JSON-RPC 2.0 messages, as MCP uses them (2026-07-28 basic, "Messages").
//!
//! A [`Decoder`] reads one frame, and [`Message::encode`] writes one. Parameters and results are split into
//! their members and otherwise stay text, so member order and big numbers survive. Both must be objects, as
//! everywhere in MCP. Members of the envelope that JSON-RPC does not define are dropped.
//!
//! ```
//! use mcp_proto::Object;
//! use mcp_proto::codec::jsonrpc::{Decoder, Message, Packet};
//!
//! let packet = Decoder::new().strict().decode(r#"{"jsonrpc":"2.0","id":"a","method":"ping"}"#.into())?;
//! let Packet::Single(Message::Request(id, request)) = packet else { panic!("not a request") };
//! assert_eq!(request.method(), "ping");
//!
//! let response = Message::Response(Some(id), Ok(Object::new()));
//! assert_eq!(response.encode(), r#"{"jsonrpc":"2.0","id":"a","result":{}}"#);
//! # Ok::<(), mcp_proto::Error>(())
//! ```

mod decode;
pub(crate) mod encode;
pub(crate) mod memory;
pub(super) mod partial_envelope;

use alloc::borrow::Cow;
use alloc::string::String;
use alloc::vec::Vec;
use core::cmp::Ordering;
use core::fmt;
use core::hash::{Hash, Hasher};

use bytes::Bytes;
pub use decode::{Decoder, Malformed, Packet};

use crate::base::{FromJson, Text, ToJson};
use crate::{Error, ErrorKind, Json, Object, RpcError};

/// A request's id, or a progress token: a string or a number, exactly as the peer wrote it.
///
/// Ids compare and sort by their JSON text, so `7`, `7.0` and `"7"` all differ. To match a response to a
/// request that you numbered, use [`to_u64`](Self::to_u64).
#[derive(Clone, PartialEq, Eq)]
pub struct RequestId(Json);

impl RequestId {
    pub(crate) fn new(json: Json) -> Option<Self> {
        matches!(json.as_bytes(), [b'"' | b'-' | b'0'..=b'9', ..]).then_some(Self(json))
    }

    /// The id as a number. Some peers give the id `7` back as `"7"` or `7.0`, and those count too.
    pub fn to_u64(&self) -> Option<u64> {
        match self.0.to_str() {
            Some(text) => text.parse().ok(),
            None => u64::from_json(&self.0),
        }
    }

    /// The id as it is written.
    pub fn as_json(&self) -> &Json {
        &self.0
    }
}

impl From<u64> for RequestId {
    fn from(number: u64) -> Self {
        Self(number.into())
    }
}

impl From<String> for RequestId {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl From<&str> for RequestId {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl TryFrom<Json> for RequestId {
    type Error = Error;

    /// Takes a string or a number, such as the `requestId` of a cancellation.
    fn try_from(json: Json) -> Result<Self, Error> {
        Self::new(json).ok_or_else(|| Error::new(ErrorKind::Invalid, "an id must be a string or a number"))
    }
}

impl From<RequestId> for Json {
    fn from(id: RequestId) -> Self {
        id.0
    }
}

impl Hash for RequestId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.as_bytes().hash(state);
    }
}

impl Ord for RequestId {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.as_bytes().cmp(other.0.as_bytes())
    }
}

impl PartialOrd for RequestId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl FromJson for RequestId {
    fn from_json(json: &Json) -> Option<Self> {
        Self::new(json.clone())
    }
}

impl ToJson for RequestId {
    fn write(&self, out: &mut Vec<u8>) {
        self.0.write(out);
    }
}

impl fmt::Debug for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

/// One JSON-RPC message.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::exhaustive_enums, reason = "JSON-RPC has no other kinds")]
pub enum Message {
    /// Asks for a response with this id.
    Request(RequestId, Invocation),
    /// Asks for no response.
    Notification(Invocation),
    /// A result or an error. The id is missing when the peer could not read the request's. It is
    /// then left out rather than written as `null`, as MCP's schema has it since 2025-11-25.
    Response(Option<RequestId>, Result<Object, RpcError>),
}

/// A method and its parameters.
#[derive(Clone, Debug, PartialEq)]
pub struct Invocation {
    pub(crate) method: Text,
    pub(crate) params: Object,
    /// The members of `_meta` in `params`.
    pub(crate) meta: Object,
}

impl Invocation {
    /// A call of `method`. Empty parameters are left out on the wire.
    pub fn new(method: impl Into<Cow<'static, str>>, params: Object) -> Self {
        Self { method: method.into().into(), meta: params.read("_meta").unwrap_or_default(), params }
    }

    /// The method's name.
    pub fn method(&self) -> &str {
        self.method.as_str()
    }

    /// The parameters. Missing ones and `null` read as empty.
    pub fn params(&self) -> &Object {
        &self.params
    }

    /// The parameters alone, which convert `into` a type of the [`model`](crate::model).
    pub fn into_params(self) -> Object {
        self.params
    }
}

impl Message {
    /// The message as one line of JSON, without a line end. Line breaks between its values become spaces.
    pub fn encode(&self) -> Bytes {
        encode::message(0, |message| match self {
            Self::Request(id, invocation) => {
                message.member("id", id);
                encode::invocation(message, invocation.method(), &invocation.params);
            }
            Self::Notification(invocation) => {
                encode::invocation(message, invocation.method(), &invocation.params)
            }
            Self::Response(id, outcome) => {
                message.member("id", id);
                message.member("result", &outcome.as_ref().ok());
                message.member("error", &outcome.as_ref().err());
            }
        })
        .into()
    }
}
