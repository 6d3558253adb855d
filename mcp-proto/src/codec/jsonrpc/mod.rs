//! The JSON-RPC envelope. Parameters and results are split into members and otherwise left unparsed.

mod decode;
pub(crate) mod encode;
pub(crate) mod memory;

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use bytes::Bytes;
pub use decode::{Decoder, Malformed, Packet};

use crate::base::{FromJson, Text, ToJson};
use crate::{Json, Object, RpcError};

/// A request's id, or a progress token: a string or a number, exactly as the peer wrote it.
#[derive(Clone, PartialEq, Eq)]
pub struct RequestId(Json);

impl RequestId {
    pub(crate) fn new(json: Json) -> Option<Self> {
        matches!(json.as_bytes(), [b'"' | b'-' | b'0'..=b'9', ..]).then_some(Self(json))
    }

    /// The number that we sent, which some peers give back as `"7"` or `7.0`.
    pub(crate) fn as_number(&self) -> Option<u64> {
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
        self.0.fmt(f)
    }
}

/// One JSON-RPC message.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::exhaustive_enums, reason = "JSON-RPC has no other kinds")]
pub enum Message {
    /// Asks for a response with this id.
    Request(RequestId, Invocation),
    /// Asks for none.
    Notification(Invocation),
    /// A result or an error. The id is missing when the peer could not read the request's.
    Response(Option<RequestId>, Result<Object, RpcError>),
}

/// A method and its parameters.
#[derive(Clone, Debug, PartialEq)]
pub struct Invocation {
    pub(crate) method: Text,
    pub(crate) params: Object,
}

impl Invocation {
    /// Empty parameters are left out on the wire.
    pub fn new(method: impl Into<alloc::borrow::Cow<'static, str>>, params: Object) -> Self {
        Self { method: method.into().into(), params }
    }

    /// The method's name.
    pub fn method(&self) -> &str {
        self.method.as_str()
    }

    /// The parameters. Missing ones and `null` read as empty.
    pub fn params(&self) -> &Object {
        &self.params
    }
}

impl Message {
    /// The message as one line of JSON, without a line end.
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
