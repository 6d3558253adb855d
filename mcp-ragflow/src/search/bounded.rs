//! Arguments with bounds. The type of a number holds its default and its bounds, for the schema and the check alike.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Number;

/// The longest list in any argument. Elasticsearch takes as many terms in one query.
pub const MAX_ITEMS: usize = 65_536;

/// A whole number from 1 to `MAX`.
#[derive(Clone, Copy, Serialize)]
pub struct Count<const DEFAULT: u64, const MAX: u64>(pub u64);

pub type PageNumber = Count<1, { u64::MAX }>;

/// A number from 0 to 1.
#[derive(Clone, Copy, Serialize)]
pub struct Fraction<const DEFAULT_PERCENT: u8>(pub f64);

impl<const DEFAULT: u64, const MAX: u64> Default for Count<DEFAULT, MAX> {
    fn default() -> Self {
        Self(DEFAULT)
    }
}

impl<const DEFAULT_PERCENT: u8> Default for Fraction<DEFAULT_PERCENT> {
    fn default() -> Self {
        Self(f64::from(DEFAULT_PERCENT) / 100.0)
    }
}

impl<'de, const DEFAULT: u64, const MAX: u64> Deserialize<'de> for Count<DEFAULT, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // To JSON Schema, 10.0 is an integer.
        match within(deserializer, 1.0, MAX as f64)? {
            number if number.fract() == 0.0 => Ok(Self(number as u64)),
            number => Err(D::Error::custom(format!("{number} is not an integer"))),
        }
    }
}

impl<'de, const DEFAULT_PERCENT: u8> Deserialize<'de> for Fraction<DEFAULT_PERCENT> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        within(deserializer, 0.0, 1.0).map(Self)
    }
}

fn within<'de, D: Deserializer<'de>>(deserializer: D, min: f64, max: f64) -> Result<f64, D::Error> {
    let number = Number::deserialize(deserializer)?;
    match number.as_f64().unwrap_or(f64::INFINITY) {
        value if value < min => Err(D::Error::custom(format!("{number} is less than the minimum of {min}"))),
        value if value > max => {
            Err(D::Error::custom(format!("{number} is greater than the maximum of {max}")))
        }
        value => Ok(value),
    }
}

impl<const DEFAULT: u64, const MAX: u64> JsonSchema for Count<DEFAULT, MAX> {
    fn schema_name() -> Cow<'static, str> {
        format!("CountTo{MAX}").into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        match MAX {
            u64::MAX => json_schema!({ "type": "integer", "minimum": 1 }),
            _ => json_schema!({ "type": "integer", "minimum": 1, "maximum": MAX }),
        }
    }
}

impl<const DEFAULT_PERCENT: u8> JsonSchema for Fraction<DEFAULT_PERCENT> {
    fn schema_name() -> Cow<'static, str> {
        "Fraction".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "number", "minimum": 0, "maximum": 1 })
    }
}

/// Reads a list, and stops at the first item past [`MAX_ITEMS`].
pub fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    struct List<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for List<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a sequence")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Vec<T>, A::Error> {
            let mut items = Vec::new();
            while let Some(item) = sequence.next_element()? {
                if items.len() == MAX_ITEMS {
                    return Err(A::Error::custom(too_many()));
                }
                items.push(item);
            }
            Ok(items)
        }
    }

    deserializer.deserialize_seq(List(PhantomData))
}

pub fn too_many() -> String {
    format!("the list has more than the maximum of {MAX_ITEMS} items")
}
