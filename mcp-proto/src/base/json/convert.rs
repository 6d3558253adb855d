//! Between Rust values and JSON text, for the model and the envelope.
//!
//! Reading gives no errors: a value of the wrong type is `None`, and the values beside it are still read.
//! Writing appends to one buffer, so text that is JSON already is copied and not parsed again.

use alloc::borrow::Cow;
use alloc::string::String;
use alloc::vec::Vec;

use serde::Serialize;

use super::{Json, Object, strings};

pub(crate) trait FromJson: Sized {
    fn from_json(json: &Json) -> Option<Self>;

    /// Reads a list. A bad item is left out, and a lone item is a list of one.
    fn list_from_json(json: &Json) -> Option<Vec<Self>> {
        let Some(items) = json.to_array() else { return Self::from_json(json).map(|item| Vec::from([item])) };
        // The decoder's memory limit counts on no spare room, and on only objects becoming large items.
        let is_small = size_of::<Self>() <= size_of::<Json>();
        let may_be_kept = |item: &&Json| is_small || item.as_bytes().starts_with(b"{");
        let mut list = Vec::with_capacity(items.iter().filter(may_be_kept).count());
        list.extend(items.iter().filter_map(Self::from_json));
        Some(list)
    }
}

pub(crate) trait ToJson {
    fn write(&self, out: &mut Vec<u8>);

    /// Whether a member with this value is left out.
    fn is_absent(&self) -> bool {
        false
    }
}

impl Object {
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
}

impl FromJson for Json {
    fn from_json(json: &Json) -> Option<Self> {
        Some(json.clone())
    }
}

impl FromJson for Object {
    fn from_json(json: &Json) -> Option<Self> {
        json.to_object()
    }
}

impl FromJson for String {
    fn from_json(json: &Json) -> Option<Self> {
        json.to_str().map(Cow::into_owned)
    }
}

impl FromJson for bool {
    fn from_json(json: &Json) -> Option<Self> {
        json.as_text().parse().ok()
    }
}

impl FromJson for f64 {
    fn from_json(json: &Json) -> Option<Self> {
        // The error for a string would quote all of it, at up to six times its size.
        if json.as_bytes().starts_with(b"\"") { None } else { serde_json::from_slice(json.as_bytes()).ok() }
    }
}

impl FromJson for i64 {
    /// Takes `7.0` too: some languages have no other kind of number.
    fn from_json(json: &Json) -> Option<Self> {
        json.as_text().parse().ok().or_else(|| whole(f64::from_json(json)?))
    }
}

impl FromJson for u64 {
    fn from_json(json: &Json) -> Option<Self> {
        json.as_text().parse().ok().or_else(|| i64::from_json(json)?.try_into().ok())
    }
}

impl<T: FromJson> FromJson for Option<T> {
    fn from_json(json: &Json) -> Option<Self> {
        T::from_json(json).map(Some)
    }
}

impl<T: FromJson> FromJson for Vec<T> {
    fn from_json(json: &Json) -> Option<Self> {
        if json.is_null() { None } else { T::list_from_json(json) }
    }
}

fn whole(number: f64) -> Option<i64> {
    const EXACT: f64 = (1_u64 << 53) as f64;
    ((-EXACT..=EXACT).contains(&number) && number as i64 as f64 == number).then_some(number as i64)
}

/// Only for types whose serialization cannot fail.
fn write_with_serde(value: &(impl Serialize + ?Sized), out: &mut Vec<u8>) {
    #[cfg(feature = "std")]
    let _infallible = serde_json::to_writer(out, value);
    #[cfg(not(feature = "std"))]
    out.extend(serde_json::to_vec(value).unwrap_or_default());
}

macro_rules! written_by_serde {
    ($($type:ty),*) => {$(
        impl ToJson for $type {
            fn write(&self, out: &mut Vec<u8>) {
                write_with_serde(self, out);
            }
        }
    )*};
}

written_by_serde!(bool, i32, i64, u32, u64, serde_json::Value);

impl ToJson for str {
    fn write(&self, out: &mut Vec<u8>) {
        strings::write(self, out);
    }
}

impl ToJson for String {
    fn write(&self, out: &mut Vec<u8>) {
        self.as_str().write(out);
    }
}

impl ToJson for f64 {
    /// Writes `50`, not `50.0`, which peers that expect an integer refuse.
    fn write(&self, out: &mut Vec<u8>) {
        match whole(*self) {
            Some(integer) => integer.write(out),
            None => write_with_serde(self, out),
        }
    }
}

impl ToJson for Json {
    fn write(&self, out: &mut Vec<u8>) {
        // With room for the members that follow, a large value is not copied again as the buffer grows.
        out.reserve(self.as_bytes().len() + self.as_bytes().len() / 64);
        out.extend_from_slice(self.as_bytes());
    }
}

impl ToJson for Object {
    fn write(&self, out: &mut Vec<u8>) {
        ObjectWriter::write(out, |object| object.extend(self, |_| true));
    }
}

impl<T: ToJson> ToJson for [T] {
    fn write(&self, out: &mut Vec<u8>) {
        out.push(b'[');
        for (index, item) in self.iter().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            item.write(out);
        }
        out.push(b']');
    }
}

impl<T: ToJson> ToJson for Vec<T> {
    fn write(&self, out: &mut Vec<u8>) {
        self.as_slice().write(out);
    }
}

impl<T: ToJson> ToJson for Option<T> {
    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Some(value) => value.write(out),
            None => Json::NULL.write(out),
        }
    }

    fn is_absent(&self) -> bool {
        self.is_none()
    }
}

impl<T: ToJson + ?Sized> ToJson for &T {
    fn write(&self, out: &mut Vec<u8>) {
        T::write(self, out);
    }

    fn is_absent(&self) -> bool {
        T::is_absent(self)
    }
}

/// Writes the members of one object.
pub(crate) struct ObjectWriter<'a> {
    out: &'a mut Vec<u8>,
    is_empty: bool,
}

impl ObjectWriter<'_> {
    pub(crate) fn write(out: &mut Vec<u8>, members: impl FnOnce(&mut ObjectWriter<'_>)) {
        out.push(b'{');
        members(&mut ObjectWriter { out, is_empty: true });
        out.push(b'}');
    }

    /// Writes a member, unless its value is absent. `name` is one of ours and needs no escapes.
    #[inline]
    pub(crate) fn member(&mut self, name: &'static str, value: &(impl ToJson + ?Sized)) {
        if !value.is_absent() {
            value.write(self.start(name));
        }
    }

    /// Writes a member that is an object.
    pub(crate) fn object(&mut self, name: &'static str, members: impl FnOnce(&mut ObjectWriter<'_>)) {
        Self::write(self.start(name), members);
    }

    /// Writes the members of `object` whose names pass `keep`.
    pub(crate) fn extend(&mut self, object: &Object, keep: impl Fn(&str) -> bool) {
        for (name, value) in object.iter().filter(|(name, _)| keep(name)) {
            self.separate();
            name.write(self.out);
            self.out.push(b':');
            value.write(self.out);
        }
    }

    #[inline]
    fn start(&mut self, name: &'static str) -> &mut Vec<u8> {
        self.separate();
        self.out.push(b'"');
        self.out.extend_from_slice(name.as_bytes());
        self.out.extend_from_slice(b"\":");
        self.out
    }

    fn separate(&mut self) {
        if !core::mem::take(&mut self.is_empty) {
            self.out.push(b',');
        }
    }
}
