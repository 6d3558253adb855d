//! What a conversion changed.

use alloc::string::String;
use core::fmt;

/// One difference between a tool and the function made from it.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Change {
    kind: ChangeKind,
    path: String,
    detail: String,
}

/// What a [`Change`] means for the tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeKind {
    /// The function has another name than the one asked for.
    Renamed,
    /// Something malformed, or in a spelling that the API refuses, was rewritten.
    Repaired,
    /// Something that constrains no argument was left out.
    Dropped,
    /// A keyword moved into a description: the model reads it, but only the server enforces it.
    Described,
    /// The model writes a value in another form, which decoding undoes.
    Encoded,
    /// The function accepts less than the tool, such as no keys beyond the declared ones.
    Narrowed,
    /// The function accepts more than the tool; the server still checks.
    Loosened,
    /// The tool cannot be strict, so it is offered in plain mode.
    NotStrict,
}

impl Change {
    pub(crate) fn new(kind: ChangeKind, path: &str, detail: impl Into<String>) -> Self {
        Self { kind, path: path.into(), detail: detail.into() }
    }

    /// What the change means for the tool.
    pub fn kind(&self) -> ChangeKind {
        self.kind
    }

    /// Where it is: `name`, `description`, or a pointer into the input schema such as `#/properties/url`.
    /// Inside a part that was moved or written out, the pointer names its new place.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// What was done, in words.
    pub fn detail(&self) -> &str {
        &self.detail
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path, self.detail)
    }
}
