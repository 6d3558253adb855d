//! Takes apart JSON text that serde_json has already found valid.
//!
//! Going through serde_json again would check every byte a second time, and copy a string with escapes
//! twice.

use alloc::borrow::Cow;
use alloc::string::String;
use alloc::vec::Vec;

use bytes::Bytes;
use memchr::memchr2;

use super::sanitize::end_of_string;
use super::{Json, Object, Text};

/// The length from which a string is assumed to fill the rest of its document.
const LONG: usize = 64 * 1024;

/// A place in a [`Json`], before a value or a closing bracket.
pub(crate) struct Cursor<'a> {
    document: &'a Bytes,
    at: usize,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(json: &'a Json) -> Self {
        Self { document: json.bytes(), at: 0 }
    }

    /// Reads the array that is here, each item with `read`.
    pub(crate) fn array<T>(&mut self, mut read: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        self.enter(b'[')?;
        let mut items = Vec::new();
        while self.has_next() {
            // The decoder's memory limit counts on a long list of large items having no spare room.
            if size_of::<T>() > size_of::<Json>() && items.len() == 4 && items.capacity() == 4 {
                items.reserve_exact(self.count_rest());
            }
            items.extend(read(self));
        }
        Some(items)
    }

    /// Reads the object that is here. A member is left out if `take` reads its value, and says so.
    pub(crate) fn object(&mut self, mut take: impl FnMut(&Text, &mut Self) -> bool) -> Option<Object> {
        self.enter(b'{')?;
        let mut members = Vec::new();
        while self.has_next() {
            let name = Text::within(self.document, self.string()?);
            if !take(&name, self) {
                members.push((name, self.value()));
            }
        }
        Some(Object::of(members))
    }

    /// Reads the string that is here.
    pub(crate) fn string(&mut self) -> Option<Cow<'a, str>> {
        self.enter(b'"')?;
        let mut rest = self.document.get(self.at..)?;
        let mut text = Vec::new();
        loop {
            let (plain, special) = rest.split_at(memchr2(b'"', b'\\', rest)?);
            if let [b'"', after @ ..] = special {
                self.at = self.document.len() - after.len();
                if text.is_empty() {
                    return core::str::from_utf8(plain).ok().map(Cow::Borrowed);
                }
                text.extend_from_slice(plain);
                text.shrink_to_fit();
                return String::from_utf8(text).ok().map(Cow::Owned);
            }
            // A long text is most of its document. Growing in steps would copy it and fragment the heap.
            if text.len() > LONG {
                text.reserve(rest.len());
            }
            text.extend_from_slice(plain);
            rest = unescape(special, &mut text)?;
        }
    }

    /// Reads whatever is here, and leaves it unparsed.
    pub(crate) fn value(&mut self) -> Json {
        Json::within(self.document, self.skip_value())
    }

    /// The number of items from here to the end of the array.
    fn count_rest(&self) -> usize {
        let mut ahead = Self { ..*self };
        core::iter::from_fn(|| ahead.has_next().then(|| ahead.skip_value())).count()
    }

    fn skip_value(&mut self) -> &'a [u8] {
        self.peek();
        let (text, start, mut depth) = (&**self.document, self.at, 0_usize);
        while let Some(byte) = text.get(self.at) {
            self.at += 1;
            match byte {
                b'"' => self.at = end_of_string(text, self.at),
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth == 0 && text.get(self.at).is_none_or(|next| is_separator(next) || b"]}".contains(next)) {
                break;
            }
        }
        &text[start..self.at]
    }

    fn enter(&mut self, opening: u8) -> Option<()> {
        (self.peek()? == opening).then(|| self.at += 1)
    }

    /// Leaves the array or object if it has no more.
    fn has_next(&mut self) -> bool {
        self.enter(b']').or_else(|| self.enter(b'}')).is_none() && self.peek().is_some()
    }

    fn peek(&mut self) -> Option<u8> {
        while self.document.get(self.at).is_some_and(is_separator) {
            self.at += 1;
        }
        self.document.get(self.at).copied()
    }
}

/// Separators and white space. The text is known to be valid, so they can be skipped unchecked.
fn is_separator(byte: &u8) -> bool {
    matches!(byte, b',' | b':' | b' ' | b'\t' | b'\n' | b'\r')
}

/// Appends what the escape at the start of `text` stands for, and gives the rest.
fn unescape<'a>(text: &'a [u8], out: &mut Vec<u8>) -> Option<&'a [u8]> {
    let [_, letter, rest @ ..] = text else { return None };
    out.push(match letter {
        b'b' => 0x08,
        b'f' => 0x0C,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'u' => {
            let units = [0, 6].into_iter().map_while(|at| code_unit(text.get(at..)?));
            let character = char::decode_utf16(units).next()?.unwrap_or(char::REPLACEMENT_CHARACTER);
            out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            return text.get(6 * character.len_utf16()..);
        }
        itself => *itself,
    });
    Some(rest)
}

fn code_unit(escape: &[u8]) -> Option<u16> {
    let digits = escape.strip_prefix(b"\\u")?.get(..4)?;
    digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}
