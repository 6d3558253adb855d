//! [`Json`] and [`Object`] from unchecked text, and to and from serde's types.
//!
//! These conversions fail with an [`Error`], which may itself hold JSON. So they stand above both.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use core::str::FromStr;

use bytes::Bytes;
use serde::de::value::{BorrowedStrDeserializer, MapAccessDeserializer};
use serde::de::{self, DeserializeSeed, MapAccess};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::{Cursor, Error, ErrorKind, Json, Object, sanitize, start_of};

impl Json {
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
        Ok(Self::from_valid(text.into()))
    }

    /// Deserializes straight from the text.
    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Error> {
        serde_json::from_slice(self.as_bytes()).map_err(|cause| invalid("unexpected JSON", cause))
    }
}

impl Object {
    /// Serializes a value that must come out as an object. `null` and `()` give an empty one.
    pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Self, Error> {
        Json::encode(value)?.try_into()
    }

    /// Deserializes straight from the members' texts.
    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Error> {
        T::deserialize(MapAccessDeserializer::new(Access { members: self.iter(), value: b"null" }))
            .map_err(|cause| invalid("unexpected JSON", cause))
    }
}

impl FromStr for Json {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(String::from(text))
    }
}

impl TryFrom<Json> for Object {
    type Error = Error;

    /// `null` gives an empty object.
    fn try_from(json: Json) -> Result<Self, Error> {
        let object = if json.is_null() { Some(Self::new()) } else { json.to_object() };
        object.ok_or_else(|| Error::new(ErrorKind::Invalid, "expected a JSON object"))
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let raw: &RawValue = serde_json::from_slice(self.as_bytes()).map_err(serde::ser::Error::custom)?;
        raw.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text: Box<str> = Box::<RawValue>::deserialize(deserializer)?.into();
        Ok(Self::from_valid(sanitize::repair_escapes(text.into_boxed_bytes().into())))
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Json::deserialize(deserializer)?
            .to_object()
            .ok_or_else(|| de::Error::custom("expected a JSON object"))
    }
}

/// Hands an object's members to serde one by one, so that the object need not be written out first.
struct Access<'a, I> {
    members: I,
    /// The value of the name that was handed out last.
    value: &'a [u8],
}

impl<'a, I: Iterator<Item = (&'a str, &'a Json)>> MapAccess<'a> for Access<'a, I> {
    type Error = serde_json::Error;

    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Result<Option<K::Value>, Self::Error> {
        let Some((name, value)) = self.members.next() else { return Ok(None) };
        self.value = value.as_bytes();
        seed.deserialize(BorrowedStrDeserializer::new(name)).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value, Self::Error> {
        seed.deserialize(&mut serde_json::Deserializer::from_slice(self.value))
    }
}

/// What serde_json says of text that is not JSON: the fault, with its line and column.
pub(crate) fn syntax_error(text: &[u8]) -> serde_json::Error {
    serde_json::from_slice::<&RawValue>(text).err().unwrap_or_else(|| de::Error::custom("syntax error"))
}

fn invalid(what: &str, cause: serde_json::Error) -> Error {
    Error::new(ErrorKind::Invalid, format!("{what}: {}", start_of(&cause))).keeping_source(cause.into())
}
