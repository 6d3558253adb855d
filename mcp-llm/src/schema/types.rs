//! Sets of JSON types.

use alloc::vec::Vec;
use core::ops::{BitAnd, BitOr};

use crate::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Types(u8);

impl Types {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const NULL: Self = Self(1);
    pub(crate) const BOOLEAN: Self = Self(2);
    pub(crate) const INTEGER: Self = Self(4);
    const FRACTION: Self = Self(8);
    pub(crate) const NUMBER: Self = Self(4 | 8);
    pub(crate) const STRING: Self = Self(16);
    pub(crate) const ARRAY: Self = Self(32);
    pub(crate) const OBJECT: Self = Self(64);
    pub(crate) const ANY: Self = Self(127);

    /// Reads a type's name, also as other languages spell it.
    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(match name.trim().to_ascii_lowercase().as_str() {
            "null" | "none" => Self::NULL,
            "boolean" | "bool" => Self::BOOLEAN,
            "integer" | "int" | "int32" | "int64" | "long" => Self::INTEGER,
            "number" | "float" | "double" => Self::NUMBER,
            "string" | "str" | "text" => Self::STRING,
            "array" | "list" => Self::ARRAY,
            "object" | "dict" | "map" => Self::OBJECT,
            _ => return None,
        })
    }

    /// Reads the value of a `type` keyword.
    pub(crate) fn declared(value: &Value) -> Option<Self> {
        match value {
            Value::String(name) => Self::named(name),
            Value::Array(names) if !names.is_empty() => names.iter().try_fold(Self::NONE, |types, name| {
                Some(types | if *name == Value::Null { Self::NULL } else { Self::declared(name)? })
            }),
            _ => None,
        }
    }

    /// What a schema's `type` and OpenAPI's `nullable` allow.
    pub(crate) fn of_schema(schema: &Value) -> Option<Self> {
        let nullable = schema.get("nullable") == Some(&Value::Bool(true));
        Some(Self::declared(schema.get("type")?)? | if nullable { Self::NULL } else { Self::NONE })
    }

    pub(crate) fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Number(_) if value.is_integer() => Self::INTEGER,
            Value::Number(_) => Self::FRACTION,
            Value::String(_) => Self::STRING,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
        }
    }

    pub(crate) fn of_all(values: &[Value]) -> Self {
        values.iter().fold(Self::NONE, |types, value| types | Self::of(value))
    }

    pub(crate) fn intersects(self, other: Self) -> bool {
        self & other != Self::NONE
    }

    pub(crate) fn admits(self, value: &Value) -> bool {
        self.intersects(Self::of(value))
    }

    /// The single types in the set, with null last.
    pub(crate) fn each(self) -> impl Iterator<Item = Self> {
        let all = [Self::STRING, Self::NUMBER, Self::BOOLEAN, Self::ARRAY, Self::OBJECT, Self::NULL];
        all.into_iter().map(move |one| one & self).filter(|&one| one != Self::NONE)
    }

    /// The name of a single type.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::NULL => "null",
            Self::BOOLEAN => "boolean",
            Self::INTEGER => "integer",
            Self::STRING => "string",
            Self::ARRAY => "array",
            Self::OBJECT => "object",
            _ => "number",
        }
    }

    /// The value of a `type` keyword.
    pub(crate) fn to_value(self) -> Value {
        match self.each().map(Self::name).collect::<Vec<_>>() {
            names if names.len() == 1 => names[0].into(),
            names => names.into(),
        }
    }
}

impl BitOr for Types {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Types {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}
