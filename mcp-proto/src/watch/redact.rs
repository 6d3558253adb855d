//! Makes text fit for a log: without secrets, on one line, and short.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use crate::base::secrets::{MASK, Secrets, is_secret_name};
use crate::{Json, Object};

// In characters.
const NAME_LIMIT: usize = 128;
const TEXT_LIMIT: usize = 512;
const PAYLOAD_LIMIT: usize = 4096;
/// Each level is read again, so this bounds the work as well as the stack.
const PAYLOAD_DEPTH: usize = 12;

/// A method, a tool's name or an id.
pub(crate) fn name(name: &str, secrets: &Secrets) -> String {
    one_line(&secrets.mask(name), NAME_LIMIT)
}

/// A reason, or an error's message. Masking comes before cutting, or a secret could be cut in two and no longer
/// be found.
pub(crate) fn text(text: &str, secrets: &Secrets) -> String {
    one_line(&mask_urls(&secrets.mask(text)), TEXT_LIMIT)
}

/// A resource's URI, which need not have an authority. `data:` holds the resource itself.
pub(crate) fn uri(uri: &str, secrets: &Secrets) -> String {
    let is_data = uri.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("data:"));
    text(&mask_from(uri, if is_data { &[','] } else { &['?', '#'] }), secrets)
}

/// A tool's arguments or result.
pub(crate) fn payload(json: &Json, secrets: &Secrets) -> String {
    one_line(&secrets.mask(mask_members(json, PAYLOAD_DEPTH).as_text()), PAYLOAD_LIMIT)
}

/// Stands for a session's id, with which a reader of the log could act as the session's client. Both sides
/// arrive at the same one.
#[cfg(feature = "http")]
#[expect(deprecated, reason = "its successor is not in core, and may change between releases")]
pub(crate) fn session_id(id: &[u8]) -> String {
    use core::hash::{Hasher, SipHasher};
    let mut hasher = SipHasher::new();
    hasher.write(id);
    format!("{:016x}", hasher.finish())
}

/// A line break would forge a line of the log, and the marks of direction would reorder one.
fn one_line(text: &str, limit: usize) -> String {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut characters = text.chars().map(|c| if is_unsafe(c) { ' ' } else { c });
    let mut line: String = characters.by_ref().take(limit).collect();
    if characters.next().is_some() {
        line.push('…');
    }
    line
}

/// Masks the user, the query and the fragment of each URL, as any of them may be a key.
fn mask_urls(text: &str) -> String {
    let mut parts = text.split_inclusive("://");
    let mut masked = String::from_iter(parts.next());
    for part in parts {
        let end = part.find(|c: char| c.is_whitespace() || c == '"').unwrap_or(part.len());
        let (mut url, rest) = part.split_at(end);
        if let Some(at) = url.split(['/', '?', '#']).next().and_then(|authority| authority.rfind('@')) {
            masked += MASK;
            url = &url[at..];
        }
        masked.extend([&mask_from(url, &['?', '#']), rest]);
    }
    masked
}

fn mask_from(text: &str, marks: &[char]) -> String {
    text.find(marks).map_or_else(|| text.into(), |at| format!("{}{MASK}", &text[..=at]))
}

/// Masks the members whose names say that they are secret, and URLs. A string may hold JSON, as a tool's text does.
fn mask_members(json: &Json, depth: usize) -> Json {
    let Some(depth) = depth.checked_sub(1) else { return "…".into() };
    if let Some(object) = json.to_object() {
        let members = object.iter().map(|(name, value)| {
            (String::from(name), if is_secret_name(name) { MASK.into() } else { mask_members(value, depth) })
        });
        members.take(PAYLOAD_LIMIT).collect::<Object>().into()
    } else if let Some(items) = json.to_array() {
        Json::of(&items.iter().take(PAYLOAD_LIMIT).map(|item| mask_members(item, depth)).collect::<Vec<_>>())
    } else if let Some(text) = json.to_str() {
        match text.starts_with(['{', '[']).then(|| text.parse::<Json>()) {
            Some(Ok(inner)) => mask_members(&inner, depth).as_text().into(),
            _ => mask_urls(&text).into(),
        }
    } else {
        json.clone()
    }
}
