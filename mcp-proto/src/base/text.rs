use alloc::borrow::Cow;
use alloc::string::String;
use core::fmt;

use bytes::Bytes;
use serde::de::{self, DeserializeSeed, Deserializer, Visitor};

/// A short string that is cheap to clone, and is often a slice of the message that it came in.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Text(Bytes);

impl Text {
    /// A string that was read from `document`, and is a part of it unless it held an escape.
    pub(crate) fn within(document: &Bytes, text: Cow<'_, str>) -> Self {
        match text {
            Cow::Borrowed(part) => Self(super::json::part_of(document, part.as_bytes())),
            Cow::Owned(text) => text.into(),
        }
    }

    pub(crate) fn as_str(&self) -> &str {
        // Every constructor starts from a `str`.
        core::str::from_utf8(&self.0).unwrap_or_default()
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl From<&'static str> for Text {
    fn from(text: &'static str) -> Self {
        Self(Bytes::from_static(text.as_bytes()))
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl From<Cow<'static, str>> for Text {
    fn from(text: Cow<'static, str>) -> Self {
        match text {
            Cow::Borrowed(text) => text.into(),
            Cow::Owned(text) => text.into(),
        }
    }
}

impl PartialEq<str> for Text {
    fn eq(&self, other: &str) -> bool {
        self.0 == other.as_bytes()
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

/// Reads a string of the given document, without a copy unless it holds an escape.
pub(crate) struct TextSeed<'a>(pub(crate) &'a Bytes);

impl<'de> DeserializeSeed<'de> for TextSeed<'de> {
    type Value = Text;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Text, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl<'de> Visitor<'de> for TextSeed<'de> {
    type Value = Text;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<Text, E> {
        Ok(Text::within(self.0, text.into()))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Text, E> {
        Ok(String::from(text).into())
    }
}

/// The start of a peer's bytes as one printable line, for an error message.
pub(crate) fn excerpt(bytes: &[u8]) -> String {
    const LENGTH: usize = 300;
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(LENGTH)]);
    let mut line = String::new();
    for word in start.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty()) {
        line.extend([if line.is_empty() { "" } else { " " }, word]);
    }
    if bytes.len() > LENGTH {
        line.push('…');
    }
    line
}

/// The first two kibibytes of what `value` displays. serde's errors quote a string whole, at up to six times
/// its size, and a full copy of that would pass the decoder's memory limit.
pub(crate) fn start_of(value: impl fmt::Display) -> String {
    struct Start(String);

    impl fmt::Write for Start {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            let room = 2048_usize.saturating_sub(self.0.len());
            let end = (0..=room.min(text.len())).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0);
            self.0.push_str(&text[..end]);
            if end == text.len() { Ok(()) } else { Err(fmt::Error) }
        }
    }

    // Such targets do without that limit, and flash is scarce on them.
    if cfg!(target_os = "none") {
        return alloc::format!("{value}");
    }
    let mut start = Start(String::new());
    if fmt::write(&mut start, format_args!("{value}")).is_err() {
        start.0.push('…');
    }
    start.0
}
