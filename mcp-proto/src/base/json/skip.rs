//! Finds the end of a JSON value, and checks it on the way (RFC 8259).
//!
//! serde_json takes several times as long for a value that stays unparsed, and counts neither levels nor items
//! there. The fuzz target `json` holds the two to the same verdicts.

use alloc::vec::Vec;

use super::strings;

/// Why a text cannot be read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    Syntax,
    TooDeep,
    TooManyItems,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Container {
    Object,
    Array,
}

/// How much deeper a document may nest, and how many more items it may have.
#[derive(Clone, Copy)]
pub(super) struct RemainingLimits {
    pub(super) levels: usize,
    /// Object members and array items, at all levels together.
    pub(super) items: usize,
}

impl RemainingLimits {
    /// Gives what follows the value at the start of `text`. It does not recurse, as the peer chooses the depth.
    pub(super) fn skip_value<'a>(&mut self, mut text: &'a [u8]) -> Result<&'a [u8], Fault> {
        let mut open = OpenContainers::default();
        loop {
            text = trim(text);
            let is_entered = match Container::opened_by(text) {
                Some(_) if open.length == self.levels => return Err(Fault::TooDeep),
                Some(container) => {
                    open.push(container);
                    text = trim(&text[1..]);
                    text.first() != Some(&container.end())
                }
                None => {
                    text = skip_scalar(text).ok_or(Fault::Syntax)?;
                    false
                }
            };
            if !is_entered {
                text = open.close(text)?;
            }
            let Some(container) = open.last() else { return Ok(text) };
            self.count_item()?;
            if container == Container::Object {
                text = skip_name(text).ok_or(Fault::Syntax)?;
            }
        }
    }

    pub(super) fn count_item(&mut self) -> Result<(), Fault> {
        self.items = self.items.checked_sub(1).ok_or(Fault::TooManyItems)?;
        Ok(())
    }
}

impl Container {
    pub(super) fn opened_by(text: &[u8]) -> Option<Self> {
        match text {
            [b'{', ..] => Some(Self::Object),
            [b'[', ..] => Some(Self::Array),
            _ => None,
        }
    }

    pub(super) fn end(self) -> u8 {
        match self {
            Self::Object => b'}',
            Self::Array => b']',
        }
    }
}

/// Drops the white space at the start.
#[inline]
pub(super) fn trim(mut text: &[u8]) -> &[u8] {
    while let [b' ' | b'\t' | b'\n' | b'\r', rest @ ..] = text {
        text = rest;
    }
    text
}

/// Passes a member's name and the colon after it.
fn skip_name(text: &[u8]) -> Option<&[u8]> {
    trim(strings::skip(trim(text).strip_prefix(b"\"")?)?).strip_prefix(b":")
}

fn skip_scalar(text: &[u8]) -> Option<&[u8]> {
    match text {
        [b'"', rest @ ..] => strings::skip(rest),
        [b't', rest @ ..] => rest.strip_prefix(b"rue"),
        [b'f', rest @ ..] => rest.strip_prefix(b"alse"),
        [b'n', rest @ ..] => rest.strip_prefix(b"ull"),
        [b'-', rest @ ..] | rest => skip_number(rest),
    }
}

/// The number has no sign (RFC 8259, 6).
fn skip_number(text: &[u8]) -> Option<&[u8]> {
    let mut rest = text.strip_prefix(b"0").or_else(|| skip_digits(text))?;
    if let [b'.', fraction @ ..] = rest {
        rest = skip_digits(fraction)?;
    }
    if let [b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..] = rest {
        rest = skip_digits(exponent)?;
    }
    Some(rest)
}

/// Fails unless there is at least one digit.
fn skip_digits(text: &[u8]) -> Option<&[u8]> {
    let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    text.get(count..).filter(|_| count > 0)
}

/// A stack that has a bit for each container, and allocates only for very deep values.
#[derive(Default)]
struct OpenContainers {
    length: usize,
    innermost: usize,
    outer: Vec<usize>,
}

impl OpenContainers {
    const BITS: usize = usize::BITS as usize;

    fn push(&mut self, container: Container) {
        if self.is_word_full() {
            self.outer.push(self.innermost);
        }
        self.innermost = self.innermost << 1 | usize::from(container == Container::Object);
        self.length += 1;
    }

    /// Leaves the containers that end at the start of `text`, and passes the comma after them if one stays open.
    fn close<'a>(&mut self, mut text: &'a [u8]) -> Result<&'a [u8], Fault> {
        while let Some(container) = self.last() {
            text = match trim(text) {
                [b',', rest @ ..] => return Ok(rest),
                [bracket, rest @ ..] if *bracket == container.end() => rest,
                _ => return Err(Fault::Syntax),
            };
            self.length -= 1;
            self.innermost =
                if self.is_word_full() { self.outer.pop().unwrap_or(0) } else { self.innermost >> 1 };
        }
        Ok(text)
    }

    fn last(&self) -> Option<Container> {
        let container = if self.innermost & 1 == 1 { Container::Object } else { Container::Array };
        (self.length > 0).then_some(container)
    }

    fn is_word_full(&self) -> bool {
        self.length > 0 && self.length.is_multiple_of(Self::BITS)
    }
}
