//! Repairs a peer's JSON before it is read.

use alloc::string::String;
use alloc::vec::Vec;

use bytes::{Buf, Bytes};
use memchr::{memchr, memmem};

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
