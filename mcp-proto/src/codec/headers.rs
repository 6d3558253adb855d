use alloc::borrow::Cow;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;

use crate::{Error, ErrorKind};

/// The names that the protocol uses.
pub(crate) mod name {
    pub(crate) const ACCEPT: &str = "accept";
    pub(crate) const AUTHORIZATION: &str = "authorization";
    pub(crate) const CONTENT_TYPE: &str = "content-type";
    pub(crate) const LAST_EVENT_ID: &str = "last-event-id";
    pub(crate) const METHOD: &str = "mcp-method";
    pub(crate) const NAME: &str = "mcp-name";
    pub(crate) const PARAM_PREFIX: &str = "mcp-param-";
    pub(crate) const SESSION_ID: &str = "mcp-session-id";
    pub(crate) const VERSION: &str = "mcp-protocol-version";
}

/// The values of `Accept` and `Content-Type` that the protocol uses.
pub(crate) mod media_type {
    pub(crate) const EVENT_STREAM: &str = "text/event-stream";
    pub(crate) const JSON: &str = "application/json";
    /// What a client's `POST` must accept (2026-07-28, Streamable HTTP, "Sending Messages").
    pub(crate) const JSON_OR_EVENT_STREAM: &str = "application/json, text/event-stream";
}

/// HTTP headers. Names are in lower case, and no value can start another line.
///
/// `Debug` shows the names only, as values hold secrets.
#[derive(Clone, Default, PartialEq)]
pub struct Headers(Vec<(Cow<'static, str>, Bytes)>);

impl Headers {
    /// No headers.
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// Adds a header beside any others of its name. Spaces around the name and the value are dropped.
    pub fn append(&mut self, name: &str, value: impl AsRef<[u8]>) -> Result<(), Error> {
        let (name, value) = (name.trim(), value.as_ref().trim_ascii());
        if !is_token(name) {
            // The text is not quoted: people paste a whole line, secret included, where the name belongs.
            let at = name.bytes().position(|byte| !is_token_byte(byte)).unwrap_or(0);
            let message = format!(
                "the header name that starts {:?} is empty or holds a forbidden character",
                &name[..at]
            );
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        if !is_value(value) {
            let message = format!("the value of the header {name} holds a line break or a control character");
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        self.0.push((name.to_ascii_lowercase().into(), Bytes::copy_from_slice(value)));
        Ok(())
    }

    /// Removes every header of this name.
    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(key, _)| !key.eq_ignore_ascii_case(name));
    }

    /// The first value of this name, if it is UTF-8.
    pub fn get(&self, name: &str) -> Option<&str> {
        let (_, value) = self.0.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        core::str::from_utf8(value).ok()
    }

    /// Every name and value, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }

    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self(Vec::with_capacity(capacity))
    }

    /// Adds a header whose lower-case name is ours. A value that would break the line is left out.
    pub(crate) fn push(&mut self, name: impl Into<Cow<'static, str>>, value: impl Into<Bytes>) {
        let value = value.into();
        if is_value(&value) {
            self.0.push((name.into(), value));
        }
    }

    /// The same for a value that is ours too, and so needs no check.
    #[cfg(feature = "http1")]
    pub(crate) fn push_constant(&mut self, name: &'static str, value: &'static str) {
        self.0.push((name.into(), value.into()));
    }

    /// Every value of this lower-case name.
    #[inline]
    #[cfg(feature = "http1")]
    pub(crate) fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a [u8]> {
        self.0.iter().filter(move |(other, _)| other == name).map(|(_, value)| &**value)
    }

    pub(crate) fn extend(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
    }

    /// Adds the others in place of those of the same names.
    pub(crate) fn replace_with(&mut self, other: &Self) {
        self.0.retain(|(name, _)| other.0.iter().all(|(new, _)| new != name));
        self.extend(other);
    }
}

/// Gives the parts away, so that a driver needs no copies.
impl IntoIterator for Headers {
    type Item = (Cow<'static, str>, Bytes);
    type IntoIter = alloc::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl fmt::Debug for Headers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|(name, _)| name)).finish()
    }
}

pub(crate) fn is_token(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(is_token_byte)
}

fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric()
        || matches!(byte, b'!' | b'#'..=b'\'' | b'*' | b'+' | b'-' | b'.' | b'^'..=b'`' | b'|' | b'~')
}

fn is_value(value: &[u8]) -> bool {
    // With no early exit, the compiler tests many bytes at once.
    value.iter().fold(true, |is_valid, &byte| is_valid & (byte == b'\t' || !byte.is_ascii_control()))
}

/// Compares a `Content-Type` without case or parameters.
pub(crate) fn is_media_type(value: &[u8], media_type: &str) -> bool {
    let essence = value.split(|&byte| byte == b';').next().unwrap_or_default();
    essence.trim_ascii().eq_ignore_ascii_case(media_type.as_bytes())
}

/// The value of `Authorization` or `Proxy-Authorization` for the Basic scheme.
pub(crate) fn basic_authorization(user: &str, password: &str) -> String {
    format!("Basic {}", STANDARD.encode(format!("{user}:{password}")))
}
