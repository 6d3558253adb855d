use alloc::borrow::Cow;
use alloc::string::String;
use core::fmt;

use bytes::Bytes;

use crate::base::names::{meta, method};

/// What nearly every call or result holds. As constants, these need no reference count and no check for UTF-8.
const USUAL: &[&str] = &[
    method::CALL_TOOL,
    "name",
    "arguments",
    "_meta",
    meta::VERSION,
    meta::CLIENT_INFO,
    meta::CLIENT_CAPABILITIES,
    "resultType",
    "content",
    "type",
    "description",
    "inputSchema",
];

/// A short string that is cheap to clone, and is often a slice of the message that it came in.
#[derive(Clone)]
pub(crate) enum Text {
    Constant(&'static str),
    /// Always UTF-8.
    Shared(Bytes),
}

impl Text {
    /// A string that was read from `document`, and is a part of it unless it held an escape.
    pub(super) fn within(document: &Bytes, text: Cow<'_, [u8]>) -> Self {
        match (USUAL.iter().find(|usual| usual.as_bytes() == &*text), text) {
            (Some(usual), _) => Self::Constant(usual),
            (None, Cow::Borrowed(part)) => Self::Shared(super::part_of(document, part)),
            (None, Cow::Owned(text)) => Self::Shared(text.into()),
        }
    }

    #[inline]
    pub(crate) fn as_str(&self) -> &str {
        match self {
            Self::Constant(text) => text,
            Self::Shared(bytes) => core::str::from_utf8(bytes).unwrap_or_default(),
        }
    }

    #[inline]
    pub(crate) fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Constant(text) => text.as_bytes(),
            Self::Shared(bytes) => bytes,
        }
    }
}

impl From<&'static str> for Text {
    fn from(text: &'static str) -> Self {
        Self::Constant(text)
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self::Shared(text.into())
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

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl Eq for Text {}

impl PartialEq<str> for Text {
    #[inline]
    fn eq(&self, other: &str) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}
