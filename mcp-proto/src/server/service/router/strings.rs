//! Reads a template's variables and a prompt's arguments. The protocol has them as strings, whatever type the
//! handler wants.

use alloc::string::String;
use core::str::FromStr;

use serde::de::value::MapDeserializer;
use serde::de::{DeserializeOwned, Deserializer, Error as _, IntoDeserializer, Unexpected, Visitor};
use serde::forward_to_deserialize_any;
use serde_json::Error;

use crate::server::machine::{decode_arguments, describe_at};
use crate::{Json, Object};

/// Decodes an object. A string is read as a number or a boolean only where the field's type asks for one, so
/// `"007"` stays as it is in a `String`.
pub(super) fn decode<T: DeserializeOwned>(object: &Json) -> Result<T, String> {
    // Types that take raw JSON, such as `Object`, can be read by serde_json alone.
    decode_arguments(object).or_else(|_| {
        let members = object.to_object().unwrap_or_default();
        serde_path_to_error::deserialize(Members(&members)).map_err(describe_at)
    })
}

struct Members<'de>(&'de Object);

impl<'de> Deserializer<'de> for Members<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        MapDeserializer::new(self.0.iter().map(|(name, value)| (name, Member(value))))
            .deserialize_any(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct
        seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

struct Member<'de>(&'de Json);

impl<'de> Member<'de> {
    fn as_json(&self) -> serde_json::Deserializer<serde_json::de::SliceRead<'de>> {
        serde_json::Deserializer::from_slice(self.0.as_bytes())
    }
}

impl<'de> IntoDeserializer<'de, Error> for Member<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Each method parses a string, and leaves any other value to serde_json.
macro_rules! parse_strings {
    ($($method:ident: $visit:ident $(if $is_valid:path)?;)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            let Some(text) = self.0.to_str() else { return self.as_json().$method(visitor) };
            match FromStr::from_str(&text) {
                Ok(value) $(if $is_valid(value))? => visitor.$visit(value),
                _ => Err(Error::invalid_value(Unexpected::Str(&text), &visitor)),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for Member<'de> {
    type Error = Error;

    parse_strings! {
        deserialize_bool: visit_bool;
        deserialize_i8: visit_i8;
        deserialize_i16: visit_i16;
        deserialize_i32: visit_i32;
        deserialize_i64: visit_i64;
        deserialize_i128: visit_i128;
        deserialize_u8: visit_u8;
        deserialize_u16: visit_u16;
        deserialize_u32: visit_u32;
        deserialize_u64: visit_u64;
        deserialize_u128: visit_u128;
        deserialize_f32: visit_f32 if f32::is_finite;
        deserialize_f64: visit_f64 if f64::is_finite;
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.as_json().deserialize_any(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        // serde_json asks for raw text by a name that no Rust type can have.
        if name.starts_with('$') {
            return self.as_json().deserialize_newtype_struct(name, visitor);
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.as_json().deserialize_enum(name, variants, visitor)
    }

    forward_to_deserialize_any! {
        char str string bytes byte_buf unit unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}
