//! JSON that stays text, and is taken apart only as far as it is read.
//!
//! From the bottom up: `strings` and `skip` find the end of a value, `cursor` takes a document apart with them, and
//! `convert` turns the parts into Rust values and back.

mod convert;
mod cursor;
mod object;
pub(crate) mod sanitize;
mod skip;
pub(crate) mod strings;
mod text;

use alloc::borrow::Cow;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use bytes::Bytes;
pub(crate) use convert::{FromJson, ObjectWriter, ToJson};
pub(crate) use cursor::Cursor;
pub use object::Object;
pub(crate) use skip::Fault;
pub(crate) use text::Text;

/// Any JSON value, kept as its text.
///
/// Member order and the digits of big numbers survive, and a clone shares the bytes. Two values are
/// equal when their texts are.
///
/// Like [`RawValue`](serde_json::value::RawValue), it goes through serde_json only, and cannot be deserialized inside an untagged,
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
        Cursor::new(self).string()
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
        let tree = |json: &Self| serde_json::from_slice::<serde_json::Value>(&json.0).ok();
        self == other || tree(self).is_some_and(|own| Some(own) == tree(other))
    }

    pub(crate) const fn literal(text: &'static str) -> Self {
        Self(Bytes::from_static(text.as_bytes()))
    }

    /// The caller has checked or written `text`: it is one JSON value, in UTF-8.
    pub(super) fn from_valid(text: Bytes) -> Self {
        Self(text)
    }

    /// A value that was found in `document`.
    fn within(document: &Bytes, value: &[u8]) -> Self {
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
fn part_of(document: &Bytes, part: &[u8]) -> Bytes {
    if document.len() > 64 * 1024 && part.len() < document.len() / 4 {
        Bytes::copy_from_slice(part)
    } else {
        document.slice_ref(part)
    }
}

impl Default for Json {
    fn default() -> Self {
        Self::NULL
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
