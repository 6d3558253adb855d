use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use super::{FromJson, Json, ObjectWriter, ToJson, excerpt};

/// The number in a JSON-RPC error. Any number is allowed; the constants name the defined ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ErrorCode(i64);

impl ErrorCode {
    /// The message is not JSON.
    pub const PARSE_ERROR: Self = Self(-32700);
    /// The message is not a JSON-RPC request.
    pub const INVALID_REQUEST: Self = Self(-32600);
    /// The peer does not have this method.
    pub const METHOD_NOT_FOUND: Self = Self(-32601);
    /// The parameters are wrong, or name something that does not exist.
    pub const INVALID_PARAMS: Self = Self(-32602);
    /// The peer failed.
    pub const INTERNAL_ERROR: Self = Self(-32603);
    /// No such resource, before revision 2026-07-28.
    pub const RESOURCE_NOT_FOUND: Self = Self(-32002);
    /// The HTTP headers do not match the body.
    pub const HEADER_MISMATCH: Self = Self(-32020);
    /// The request needs a capability that the client did not declare.
    pub const MISSING_CAPABILITY: Self = Self(-32021);
    /// The server does not speak the revision that was asked for.
    pub const UNSUPPORTED_VERSION: Self = Self(-32022);

    /// Any code.
    pub const fn new(code: i64) -> Self {
        Self(code)
    }

    /// The number.
    pub const fn get(self) -> i64 {
        self.0
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The `error` of a JSON-RPC response.
#[derive(Clone, Debug, PartialEq)]
pub struct RpcError {
    code: ErrorCode,
    message: String,
    data: Option<Json>,
}

impl RpcError {
    /// An error with no data.
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
    }

    /// Adds details for programs.
    #[must_use]
    pub fn with_data(self, data: impl Into<Json>) -> Self {
        Self { data: Some(data.into()), ..self }
    }

    /// What kind of error it is.
    pub fn code(&self) -> ErrorCode {
        self.code
    }

    /// What went wrong, for people.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Details for programs.
    pub fn data(&self) -> Option<&Json> {
        self.data.as_ref()
    }
}

impl FromJson for RpcError {
    /// Whatever a peer puts in `error` is an error, so that its words reach the caller.
    fn from_json(json: &Json) -> Option<Self> {
        if json.is_null() {
            return None;
        }
        let members = json.to_object().unwrap_or_default();
        let code = members.read("code").or_else(|| members.read::<String>("code")?.parse().ok());
        let message = members.read("message").or_else(|| String::from_json(json));
        Some(Self {
            code: code.map_or(ErrorCode::INTERNAL_ERROR, ErrorCode),
            message: message.unwrap_or_else(|| excerpt(json.as_bytes())),
            data: members.get("data").filter(|data| !data.is_null()).cloned(),
        })
    }
}

impl ToJson for RpcError {
    fn write(&self, out: &mut Vec<u8>) {
        ObjectWriter::write(out, |error| {
            error.member("code", &self.code.0);
            error.member("message", &self.message);
            error.member("data", &self.data);
        });
    }
}

impl fmt::Display for RpcError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (JSON-RPC error {})", self.message, self.code)
    }
}

impl core::error::Error for RpcError {}
