use alloc::borrow::Cow;
use alloc::vec::Vec;
use core::fmt;

use serde::de::value::{BorrowedStrDeserializer, MapAccessDeserializer};
use serde::de::{self, DeserializeSeed, MapAccess};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Error, ErrorKind, FromJson, Json, Text};

/// A JSON object whose members keep their order and stay unparsed.
///
/// Lookup is linear, which suits the few members of a message. Of two members with one name, the
/// later counts.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Object(Vec<(Text, Json)>);

impl Object {
    /// An object with no members.
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// Serializes a value that must come out as an object. `null` and `()` give an empty one.
    pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Self, Error> {
        Json::encode(value)?.try_into()
    }

    /// Deserializes straight from the members' texts.
    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Error> {
        T::deserialize(MapAccessDeserializer::new(Access { members: self.0.iter(), value: b"null" }))
            .map_err(|cause| super::json::invalid("unexpected JSON", cause))
    }

    /// The member with this name.
    pub fn get(&self, name: &str) -> Option<&Json> {
        self.0.iter().rev().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    /// Sets a member, in its place if it is there already.
    pub fn insert(&mut self, name: impl Into<Cow<'static, str>>, value: impl Into<Json>) {
        let name = Text::from(name.into());
        match self.0.iter_mut().rev().find(|(key, _)| *key == name) {
            Some((_, old)) => *old = value.into(),
            None => self.0.push((name, value.into())),
        }
    }

    /// Like [`insert`](Self::insert), for chaining.
    #[must_use]
    pub fn with(mut self, name: impl Into<Cow<'static, str>>, value: impl Into<Json>) -> Self {
        self.insert(name, value);
        self
    }

    /// Takes a member out.
    pub fn remove(&mut self, name: &str) -> Option<Json> {
        let mut removed = None;
        self.0.retain_mut(|(key, value)| {
            if key == name {
                removed = Some(core::mem::take(value));
            }
            key != name
        });
        removed
    }

    /// The members, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Json)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value))
    }

    /// The number of members.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no members.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn of(members: Vec<(Text, Json)>) -> Self {
        Self(members)
    }

    /// A member as a `T`. One of another type counts as absent.
    pub(crate) fn read<T: FromJson>(&self, name: &str) -> Option<T> {
        T::from_json(self.get(name)?)
    }

    /// Like [`read`](Self::read), but removes what it read, and `null`. Anything else stays.
    pub(crate) fn take<T: FromJson>(&mut self, name: &str) -> Option<T> {
        let json = self.get(name)?;
        let value = T::from_json(json);
        if value.is_some() || json.is_null() {
            self.remove(name);
        }
        value
    }

    /// Whether the member is there and not `null`.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| !value.is_null())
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

/// Members are taken as they come, without a search for repeated names.
impl<K: Into<Cow<'static, str>>, V: Into<Json>> FromIterator<(K, V)> for Object {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(members: I) -> Self {
        Self(members.into_iter().map(|(name, value)| (name.into().into(), value.into())).collect())
    }
}

/// For requests whose result says nothing.
impl From<Object> for () {
    fn from(_: Object) {}
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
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

struct Access<'a> {
    members: core::slice::Iter<'a, (Text, Json)>,
    value: &'a [u8],
}

impl<'a> MapAccess<'a> for Access<'a> {
    type Error = serde_json::Error;

    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Result<Option<K::Value>, Self::Error> {
        let Some((name, value)) = self.members.next() else { return Ok(None) };
        self.value = value.as_bytes();
        seed.deserialize(BorrowedStrDeserializer::new(name.as_str())).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value, Self::Error> {
        seed.deserialize(&mut serde_json::Deserializer::from_slice(self.value))
    }
}
