use alloc::borrow::Cow;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use super::record;
use crate::Json;
use crate::base::{FromJson, ToJson};

/// A revision of the protocol. Revisions are dates, so they sort by age.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(Cow<'static, str>);

/// Something that only some revisions have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Feature {
    /// `initialize`, `ping`, `logging/setLevel`, `resources/subscribe` and requests from the server.
    Sessions,
    /// `server/discover`, `_meta` on every request, input rounds, `subscriptions/listen`, cache hints.
    Stateless,
    /// JSON-RPC batches.
    Batches,
    /// Audio blocks.
    Audio,
    /// Hints on tools.
    ToolAnnotations,
    /// The `completions` capability.
    Completions,
    /// A `message` in progress notifications.
    ProgressMessages,
    /// `lastModified` in annotations.
    LastModified,
    /// Forms for the user.
    Elicitation,
    /// `resource_link` blocks.
    ResourceLinks,
    /// `structuredContent` and `outputSchema`, as objects.
    StructuredContent,
    /// `title` beside `name`.
    Titles,
    /// Icons.
    Icons,
    /// An event with an id and no data at the start of a stream, so that it can be resumed.
    PrimingEvents,
    /// Tools, and several blocks a message, in sampling.
    SamplingTools,
    /// Form fields with several choices, and choices with titles in `oneOf`.
    RichChoices,
    /// Sending the user to a URL.
    UrlElicitation,
    /// `structuredContent` and `outputSchema` of any JSON type.
    AnyStructuredContent,
}

impl Version {
    /// The first revision, with the HTTP+SSE transport.
    pub const V2024_11_05: Self = Self(Cow::Borrowed("2024-11-05"));
    /// Adds Streamable HTTP.
    pub const V2025_03_26: Self = Self(Cow::Borrowed("2025-03-26"));
    /// Adds elicitation and structured content.
    pub const V2025_06_18: Self = Self(Cow::Borrowed("2025-06-18"));
    /// The last revision with sessions.
    pub const V2025_11_25: Self = Self(Cow::Borrowed("2025-11-25"));
    /// The first stateless revision.
    pub const V2026_07_28: Self = Self(Cow::Borrowed("2026-07-28"));

    /// The revisions that this library speaks, newest first.
    pub const KNOWN: &[Self] =
        &[Self::V2026_07_28, Self::V2025_11_25, Self::V2025_06_18, Self::V2025_03_26, Self::V2024_11_05];

    /// The date, as on the wire.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether this library speaks it.
    pub fn is_known(&self) -> bool {
        Self::KNOWN.contains(self)
    }

    /// Whether this revision has the feature. The machines go by this table, so only code that writes messages
    /// itself needs to ask.
    pub fn has(&self, feature: Feature) -> bool {
        use Feature::*;
        match feature {
            Sessions => *self < Self::V2026_07_28,
            Batches => *self == Self::V2025_03_26,
            Audio | ToolAnnotations | Completions | ProgressMessages => *self >= Self::V2025_03_26,
            Elicitation | ResourceLinks | StructuredContent | Titles | LastModified => {
                *self >= Self::V2025_06_18
            }
            Icons | PrimingEvents | SamplingTools | RichChoices | UrlElicitation => {
                *self >= Self::V2025_11_25
            }
            Stateless | AnyStructuredContent => *self >= Self::V2026_07_28,
        }
    }

    #[cfg(feature = "http")]
    pub(crate) fn to_cow(&self) -> Cow<'static, str> {
        self.0.clone()
    }
}

impl From<&str> for Version {
    fn from(text: &str) -> Self {
        let known = Self::KNOWN.iter().find(|version| version.0 == text);
        known.cloned().unwrap_or_else(|| Self(String::from(text).into()))
    }
}

impl FromJson for Version {
    fn from_json(json: &Json) -> Option<Self> {
        json.to_str().map(|text| Self::from(&*text))
    }
}

impl ToJson for Version {
    fn write(&self, out: &mut Vec<u8>) {
        self.as_str().write(out);
    }
}

record!(@serde Version);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Debug for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
