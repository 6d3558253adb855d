//! Repairs and checks a peer's JSON before serde_json sees it.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use bytes::{Buf, Bytes};
use memchr::{memchr, memchr2, memmem};

use super::{Error, ErrorKind};

/// Drops a byte-order mark and turns lone surrogate escapes into U+FFFD.
///
/// JavaScript cuts strings inside a pair and sends the half, which no Rust string can hold.
pub(crate) fn repair_escapes(mut text: Bytes) -> Bytes {
    if text.starts_with(b"\xEF\xBB\xBF") {
        text.advance(3);
    }
    if memchr(b'\\', &text).is_none() {
        return text;
    }
    let (mut repaired, mut pair_end) = (None::<Vec<u8>>, 0);
    for at in memmem::find_iter(&text, b"\\u") {
        let is_escaped = || text[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
        match surrogate_at(&text, at) {
            None => {}
            Some(_) if at < pair_end || is_escaped() => {}
            Some(Half::High) if surrogate_at(&text, at + 6) == Some(Half::Low) => pair_end = at + 12,
            Some(_) => repaired.get_or_insert_with(|| text.to_vec())[at + 2..at + 6].copy_from_slice(b"fffd"),
        }
    }
    repaired.map_or(text, Bytes::from)
}

/// Turns bytes that are not UTF-8 into U+FFFD.
pub(crate) fn repair_encoding(text: &[u8]) -> Bytes {
    String::from_utf8_lossy(text).into_owned().into_boxed_str().into_boxed_bytes().into()
}

#[derive(PartialEq)]
enum Half {
    High,
    Low,
}

fn surrogate_at(text: &[u8], at: usize) -> Option<Half> {
    let [b'\\', b'u', b'd' | b'D', half, a, b] = text.get(at..at + 6)? else { return None };
    match half.to_ascii_lowercase() {
        _ if !a.is_ascii_hexdigit() || !b.is_ascii_hexdigit() => None,
        b'8' | b'9' | b'a' | b'b' => Some(Half::High),
        b'c'..=b'f' => Some(Half::Low),
        _ => None,
    }
}

/// Refuses nesting past `limit`, which serde_json does not check in values that stay unparsed.
///
/// Gives an upper bound on the number of objects and arrays.
pub(crate) fn check_depth(text: &[u8], limit: usize) -> Result<usize, Error> {
    // Most messages have too few brackets to be too deep.
    if memchr::memchr2_iter(b'[', b'{', text).nth(limit).is_none() {
        return Ok(limit.min(text.len()));
    }
    let (mut depth, mut brackets, mut at) = (0_usize, 0, 0);
    while let Some(byte) = text.get(at) {
        at += 1;
        match byte {
            b'"' => at = end_of_string(text, at),
            b'[' | b'{' if depth == limit => {
                let message = format!("the message is nested deeper than the limit of {limit} levels");
                return Err(Error::new(ErrorKind::Limit, message));
            }
            b'[' | b'{' => (depth, brackets) = (depth + 1, brackets + 1),
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(brackets)
}

/// Refuses more than `limit` members and array items. Each takes many times its text once it is read.
pub(crate) fn check_items(text: &[u8], limit: usize) -> Result<(), Error> {
    let (mut items, mut at) = (0, 0);
    while text.len() > limit
        && let Some(byte) = text.get(at)
    {
        at += 1;
        match byte {
            b'"' => at = end_of_string(text, at),
            b'[' | b'{' if matches!(text[at..].trim_ascii_start(), [b']' | b'}', ..]) => {}
            b'[' | b'{' | b',' if items == limit => {
                let message = format!("the message is past the limit of {limit} members and array items");
                return Err(Error::new(ErrorKind::Limit, message));
            }
            b'[' | b'{' | b',' => items += 1,
            _ => {}
        }
    }
    Ok(())
}

/// Gives the position after the closing quote. `at` is the one after the opening quote.
pub(crate) fn end_of_string(text: &[u8], mut at: usize) -> usize {
    while let Some(offset) = text.get(at..).and_then(|rest| memchr2(b'"', b'\\', rest)) {
        if text[at + offset] == b'"' {
            return at + offset + 1;
        }
        at += offset + 2;
    }
    text.len()
}
