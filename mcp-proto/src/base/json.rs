use alloc::borrow::Cow;
use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::str::FromStr;

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::{Cursor, Error, ErrorKind, Object, ToJson, sanitize, start_of};

/// Any JSON value, kept as its text.
///
/// Member order and the digits of big numbers survive, and a clone shares the bytes. Two values are
/// equal when their texts are.
///
/// Like [`RawValue`], it goes through serde_json only, and cannot be deserialized inside an untagged,
/// internally tagged or flattened type. The same holds for every type that contains one.
///
/// ```
/// # use mcp_proto::Json;
/// let json: Json = r#"{"b": 1, "a": 123456789012345678901234567890}"#.parse()?;
/// let members = json.to_object().unwrap();
/// assert_eq!(members.get("a").unwrap().as_text(), "123456789012345678901234567890");
/// assert_eq!(members.get("b").unwrap().decode::<u8>()?, 1);
/// # Ok::<(), mcp_proto::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Json(Bytes);

impl Json {
    /// `null`.
    pub const NULL: Self = Self::literal("null");

    /// Checks that `text` is JSON. A lone surrogate escape becomes U+FFFD.
    pub fn parse(text: impl Into<Bytes>) -> Result<Self, Error> {
        let text = sanitize::repair_escapes(text.into());
        let mut cursor = Cursor::with_limits(&text, usize::MAX, usize::MAX);
        let value = cursor.value();
        if cursor.finish().is_err() || core::str::from_utf8(&text).is_err() {
            return Err(invalid("invalid JSON", syntax_error(&text)));
        }
        Ok(value)
    }

    /// Serializes any value.
    pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Self, Error> {
        let text =
            serde_json::to_vec(value).map_err(|cause| invalid("cannot write the value as JSON", cause))?;
        Ok(Self(text.into()))
    }

    /// Deserializes straight from the text.
    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Error> {
        serde_json::from_slice(&self.0).map_err(|cause| invalid("unexpected JSON", cause))
    }

    /// The JSON text.
    pub fn as_text(&self) -> &str {
        // Every constructor checks or produces UTF-8.
        core::str::from_utf8(&self.0).unwrap_or("null")
    }

    /// The JSON text, as bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Whether this is `null`.
    pub fn is_null(&self) -> bool {
        self.0 == "null"
    }

    /// The string, if this is one.
    pub fn to_str(&self) -> Option<Cow<'_, str>> {
        match self.as_bytes() {
            // It is known to be valid, so only an escape needs a closer look.
            [b'"', text @ .., _] if memchr::memchr(b'\\', text).is_none() => {
                core::str::from_utf8(text).ok().map(Cow::Borrowed)
            }
            _ => Cursor::new(self).string(),
        }
    }

    /// The members, if this is an object. Their values stay unparsed.
    pub fn to_object(&self) -> Option<Object> {
        Cursor::new(self).object()
    }

    /// The items, if this is an array. They stay unparsed.
    pub fn to_array(&self) -> Option<Vec<Json>> {
        Cursor::new(self).array(|item| Some(item.value()))
    }

    /// The objects in this array, or else this object alone.
    pub(crate) fn to_objects(&self) -> Vec<Object> {
        Cursor::new(self).array(Cursor::object_or_skip).unwrap_or_else(|| Vec::from_iter(self.to_object()))
    }

    /// Whether the two differ at most in white space, escapes and the order of members.
    #[cfg(feature = "config")]
    pub(crate) fn means_the_same(&self, other: &Self) -> bool {
        let tree = |json: &Self| json.decode::<serde_json::Value>().ok();
        self == other || tree(self).is_some_and(|own| Some(own) == tree(other))
    }

    pub(crate) const fn literal(text: &'static str) -> Self {
        Self(Bytes::from_static(text.as_bytes()))
    }

    /// A value that was found in `document`.
    pub(super) fn within(document: &Bytes, value: &[u8]) -> Self {
        Self(part_of(document, value))
    }

    pub(crate) fn of(value: &(impl ToJson + ?Sized)) -> Self {
        let mut text = Vec::new();
        value.write(&mut text);
        Self(text.into())
    }

    pub(crate) fn bytes(&self) -> &Bytes {
        &self.0
    }
}

/// Shares `document`'s bytes, unless a small part would keep a large document alive.
pub(super) fn part_of(document: &Bytes, part: &[u8]) -> Bytes {
    if document.len() > 64 * 1024 && part.len() < document.len() / 4 {
        Bytes::copy_from_slice(part)
    } else {
        document.slice_ref(part)
    }
}

/// What serde_json says of text that is not JSON: the fault, with its line and column.
pub(crate) fn syntax_error(text: &[u8]) -> serde_json::Error {
    serde_json::from_slice::<&RawValue>(text)
        .err()
        .unwrap_or_else(|| serde::de::Error::custom("syntax error"))
}

pub(super) fn invalid(what: &str, cause: serde_json::Error) -> Error {
    Error::new(ErrorKind::Invalid, format!("{what}: {}", start_of(&cause))).keeping_source(cause.into())
}

impl Default for Json {
    fn default() -> Self {
        Self::NULL
    }
}

impl FromStr for Json {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(String::from(text))
    }
}

macro_rules! json_from {
    ($($type:ty),*) => {$(
        impl From<$type> for Json {
            fn from(value: $type) -> Self {
                Self::of(&value)
            }
        }
    )*};
}

json_from!(&str, String, bool, i32, i64, u32, u64, f64, Object, Vec<Json>, serde_json::Value);

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_text())
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let raw: &RawValue = serde_json::from_slice(&self.0).map_err(serde::ser::Error::custom)?;
        raw.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text: Box<str> = Box::<RawValue>::deserialize(deserializer)?.into();
        Ok(Self(sanitize::repair_escapes(text.into_boxed_bytes().into())))
    }
}
