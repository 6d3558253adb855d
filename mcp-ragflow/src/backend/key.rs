//! RAGFlow's API keys.

use std::sync::Arc;

/// A key that a header can carry. It has no `Debug` or `Display`, so it cannot be logged by mistake.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key(Arc<str>);

impl Key {
    pub fn new(text: &str) -> Option<Self> {
        let text = text.trim();
        (!text.is_empty() && !text.contains(char::is_control)).then(|| Self(text.into()))
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }

    /// Makes the backend's words fit for a log or a reply: one short line, without this key.
    pub fn mask(&self, text: &str) -> String {
        let text = text.replace(self.reveal(), "[key]").replace(char::is_control, " ");
        super::shorten(text.trim(), 500).into()
    }
}
