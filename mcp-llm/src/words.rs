//! Pieces of the messages that go to a model.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

const MAX_LISTED: usize = 40;

/// A list of bounded length for a message.
pub(crate) fn listed(mut items: impl Iterator<Item = String>) -> String {
    let mut shown: Vec<String> = items.by_ref().take(MAX_LISTED).map(|item| shortened(&item)).collect();
    shown.extend(items.next().map(|_| "…".into()));
    shown.join(", ")
}

/// Text of bounded length for a message.
pub(crate) fn shortened(text: &str) -> String {
    text.char_indices().nth(100).map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}

/// Whether it is only white space. To Python that includes U+001C to U+001F, and to JavaScript the byte order mark.
pub(crate) fn is_blank(text: &str) -> bool {
    text.chars().all(|c| c.is_whitespace() || matches!(c, '\u{1c}'..='\u{1f}' | '\u{feff}'))
}

/// Names in backticks, as a list of bounded length.
pub(crate) fn quoted_list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    listed(names.into_iter().map(|name| format!("`{name}`")))
}
