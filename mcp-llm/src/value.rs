//! A JSON tree that keeps the order of members and the digits of numbers, which `serde_json::Value` loses.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt;

use mcp_proto::{Error, ErrorKind, Json, Object};

/// The deepest nesting that is read.
pub(crate) const MAX_NESTING: usize = 128;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Null,
    Bool(bool),
    /// The number as it was written.
    Number(String),
    String(String),
    Array(Vec<Value>),
    Object(Map),
}

/// The members of an object that is being written.
pub(crate) type Members = Vec<(String, Value)>;

/// Builds a [`Value::Object`] from `"key": value` pairs.
macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {
        $crate::value::Value::from_members(alloc::vec![$(($key.into(), $value.into())),*])
    };
}
pub(crate) use object;

impl Value {
    pub(crate) fn parse(text: &str) -> Result<Self, Error> {
        Self::read(&text.parse()?)
    }

    pub(crate) fn read(json: &Json) -> Result<Self, Error> {
        Self::read_at(json, 0)
    }

    fn read_at(json: &Json, depth: usize) -> Result<Self, Error> {
        let child = |json: &Json| Self::read_at(json, depth + 1);
        Ok(match json.as_bytes().first() {
            Some(b'[' | b'{') if depth == MAX_NESTING => {
                return Err(Error::new(
                    ErrorKind::Limit,
                    format!("more than {MAX_NESTING} levels of nesting"),
                ));
            }
            Some(b'[') => Self::Array(json.to_array().iter().flatten().map(child).collect::<Result<_, _>>()?),
            Some(b'{') => {
                let object = Object::try_from(json.clone())?;
                let members = object.iter().map(|(key, json)| Ok((key.into(), child(json)?)));
                Self::Object(members.collect::<Result<_, Error>>()?)
            }
            Some(b'"') => Self::String(json.decode()?),
            Some(b'n') => Self::Null,
            Some(b't') => Self::Bool(true),
            Some(b'f') => Self::Bool(false),
            _ => Self::Number(json.as_text().into()),
        })
    }

    pub(crate) fn to_json(&self) -> Json {
        // What `Display` writes always parses.
        Json::parse(self.to_string()).unwrap_or_default()
    }

    pub(crate) fn from_members(members: Members) -> Self {
        Self::Object(members.into_iter().collect())
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Value> {
        match self {
            Self::Object(map) => map.get(key),
            _ => None,
        }
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub(crate) fn str(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    /// The items of the array under `key`; none if there is no such array.
    pub(crate) fn list(&self, key: &str) -> &[Value] {
        match self.get(key) {
            Some(Self::Array(items)) => items,
            _ => &[],
        }
    }

    /// The strings in the array under `key`.
    pub(crate) fn strings(&self, key: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.list(key).iter().filter_map(Value::as_str)
    }

    /// The members of an object; none for any other value.
    pub(crate) fn members(&self) -> &[(String, Value)] {
        match self {
            Self::Object(map) => &map.members,
            _ => &[],
        }
    }

    /// The members of the object under `key`; none if there is no such object.
    pub(crate) fn entries(&self, key: &str) -> &[(String, Value)] {
        self.get(key).map_or(&[], Value::members)
    }

    pub(crate) fn into_members(self) -> Members {
        match self {
            Self::Object(map) => map.members,
            _ => Vec::new(),
        }
    }

    pub(crate) fn is_object(&self) -> bool {
        matches!(self, Self::Object(_))
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Number(digits) => digits.parse().ok(),
            _ => None,
        }
    }

    pub(crate) fn is_integer(&self) -> bool {
        self.as_f64().is_some_and(|number| number.is_infinite() || number % 1.0 == 0.0)
    }

    /// Equality as JSON Schema has it: `1.0` is `1`, and the order of members does not count.
    pub(crate) fn same(&self, other: &Value) -> bool {
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => match (a.parse::<i128>(), b.parse::<i128>()) {
                (Ok(a), Ok(b)) => a == b,
                _ => self.as_f64() == other.as_f64(),
            },
            (Self::Array(a), Self::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.same(b)),
            (Self::Object(a), Self::Object(b)) => {
                a.members.len() == b.members.len()
                    && a.members.iter().all(|(key, a)| b.get(key).is_some_and(|b| a.same(b)))
            }
            _ => self == other,
        }
    }

    /// Roughly the bytes that a copy takes.
    pub(crate) fn size(&self) -> usize {
        8 + match self {
            Self::Null | Self::Bool(_) => 0,
            Self::Number(text) | Self::String(text) => text.len(),
            Self::Array(items) => items.iter().map(Value::size).sum(),
            Self::Object(map) => map.members.iter().map(|(key, value)| key.len() + value.size()).sum(),
        }
    }
}

/// Replaces the member named `key` in place, or adds it at the end.
pub(crate) fn set(members: &mut Members, key: &str, value: impl Into<Value>) {
    match members.iter_mut().find(|(name, _)| name == key) {
        Some((_, slot)) => *slot = value.into(),
        None => members.push((key.into(), value.into())),
    }
}

/// Removes the member named `key`.
pub(crate) fn take(members: &mut Members, key: &str) -> Option<Value> {
    let index = members.iter().position(|(name, _)| name == key)?;
    Some(members.remove(index).1)
}

/// Members in their written order, with a sorted index so that a huge object is still quick to search.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Map {
    members: Members,
    sorted: Vec<usize>,
}

impl Map {
    fn get(&self, key: &str) -> Option<&Value> {
        let found = self.sorted.binary_search_by_key(&key, |&index| &self.members[index].0).ok()?;
        Some(&self.members[self.sorted[found]].1)
    }
}

impl FromIterator<(String, Value)> for Map {
    /// Of members with the same name the last one counts, as in most JSON parsers.
    fn from_iter<I: IntoIterator<Item = (String, Value)>>(members: I) -> Self {
        let members: Members = members.into_iter().collect();
        let mut sorted: Vec<usize> = (0..members.len()).rev().collect();
        sorted.sort_by_key(|&index| &members[index].0);
        sorted.dedup_by_key(|index| &members[*index].0);
        if sorted.len() == members.len() {
            return Self { members, sorted };
        }
        sorted.sort_unstable();
        let kept = members.into_iter().enumerate().filter(|(index, _)| sorted.binary_search(index).is_ok());
        kept.map(|(_, member)| member).collect::<Members>().into_iter().collect()
    }
}

/// Compact JSON.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text: &str| serde_json::to_string(text).map_err(|_| fmt::Error);
        let comma = |index: usize| if index == 0 { "" } else { "," };
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(flag) => write!(f, "{flag}"),
            Self::Number(digits) => f.write_str(digits),
            Self::String(text) => f.write_str(&quoted(text)?),
            Self::Array(items) => {
                f.write_str("[")?;
                items.iter().enumerate().try_for_each(|(index, item)| write!(f, "{}{item}", comma(index)))?;
                f.write_str("]")
            }
            Self::Object(map) => {
                f.write_str("{")?;
                for (index, (key, value)) in map.members.iter().enumerate() {
                    write!(f, "{}{}:{value}", comma(index), quoted(key)?)?;
                }
                f.write_str("}")
            }
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text)
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<usize> for Value {
    fn from(number: usize) -> Self {
        Self::Number(number.to_string())
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self::Array(items.into_iter().map(Into::into).collect())
    }
}
