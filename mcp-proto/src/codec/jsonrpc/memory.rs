//! Bounds the memory that a message takes once it is read, before any of it is allocated.
//!
//! Size alone bounds little: the two bytes of `{}` become a record of 280 in the model, and `{"":0}` becomes
//! a node of 632 in a `serde_json::Value`. A count of items would have to be too low for honest lists of
//! numbers. So each part of the text is charged the most that either of those readers allocates for it.

use alloc::format;
use alloc::vec::Vec;

use crate::base::strings;
use crate::{Error, ErrorKind};

/// A message may take this many times its text, and the allowance besides.
const MULTIPLE: usize = 20;

/// The frame, the parts that are sliced or copied from it, and its decoded strings.
const TEXT_COPIES: usize = 4;
/// A node of a `BTreeMap`, or a record of the model with its unknown members.
const OBJECT: usize = 640;
const ARRAY: usize = 128;
/// The entries that fit in the first allocation of an object or an array.
const FIRST_ENTRIES: usize = 4;
/// Three times their size, as a vector holds its old and its doubled buffer while it grows.
const MEMBER: usize = 3 * 64;
const ITEM: usize = 3 * 32;
/// The first allocation of a `Vec<Content>`.
const BLOCK_LIST: usize = 1152;

/// What is done with the `structuredContent` of a result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Structured {
    /// A client hands it on as text, so a large table costs it nothing more.
    KeptAsText,
    /// A server decodes whatever its handlers ask for.
    Decoded,
}

/// How many object members and array items fit in any shape, in `length` bytes that arrived as `size`.
pub(super) fn items_that_always_fit(length: usize, size: usize, allowance: usize) -> usize {
    if cfg!(target_os = "none") {
        return usize::MAX;
    }
    // Each may be an entry of the most costly kind, and a container besides, as the message itself is.
    room(length, size, allowance).saturating_sub(BLOCK_LIST) / (OBJECT + BLOCK_LIST)
}

/// Refuses `text` if reading it could take more than is allowed for a message that arrived as `size` bytes.
pub(super) fn check(text: &[u8], size: usize, allowance: usize, structured: Structured) -> Result<(), Error> {
    let room = room(text.len(), size, allowance);
    if text.len().saturating_mul(BLOCK_LIST) <= room || fits(text, room, structured).is_some() {
        return Ok(());
    }
    let message = format!(
        "the message has so many small values that reading it could pass the memory limit of {MULTIPLE} \
         times its size plus {allowance} bytes"
    );
    Err(Error::new(ErrorKind::Limit, message))
}

/// Like [`check`], for text that the decoder has not counted: pages that were joined, or a value that it
/// expected to stay text.
pub(crate) fn check_value(text: &[u8], allowance: usize) -> Result<(), Error> {
    if cfg!(target_os = "none") {
        return Ok(());
    }
    check(text, text.len(), allowance, Structured::Decoded)
}

/// The bytes that objects and arrays may take.
fn room(length: usize, size: usize, allowance: usize) -> usize {
    let limit = size.saturating_mul(MULTIPLE).saturating_add(allowance);
    limit.saturating_sub(length.saturating_mul(TEXT_COPIES))
}

/// An object or an array that has begun and not yet ended.
struct Container {
    kind: Kind,
    entries: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Object,
    /// The object under `result`.
    Result,
    Array,
    /// An array under `content`, where even a number becomes a block.
    Blocks,
}

impl Kind {
    /// `name` is the last string before the bracket, with its quotes.
    fn of(bracket: u8, name: &[u8]) -> Self {
        match bracket {
            b'{' if name == br#""result""# => Self::Result,
            b'{' => Self::Object,
            // A name with an escape could spell `content` too.
            _ if name == br#""content""# || memchr::memmem::find(name, b"\\u00").is_some() => Self::Blocks,
            _ => Self::Array,
        }
    }

    fn cost(self) -> usize {
        match self {
            Self::Object | Self::Result => OBJECT,
            Self::Array => ARRAY,
            Self::Blocks => BLOCK_LIST,
        }
    }
}

impl Container {
    /// Counts one more entry, whose text begins `rest`, and gives its cost.
    fn add_entry(&mut self, rest: &[u8]) -> usize {
        self.entries += 1;
        match self.kind {
            _ if self.entries <= FIRST_ENTRIES => 0,
            Kind::Object | Kind::Result => MEMBER,
            Kind::Blocks if !rest.trim_ascii_start().starts_with(b"{") => OBJECT,
            Kind::Array | Kind::Blocks => ITEM,
        }
    }
}

/// Gives what is left of `room` after all the objects and arrays of `text`, as far as it can be read.
fn fits(mut text: &[u8], mut room: usize, structured: Structured) -> Option<usize> {
    let (mut open, mut name) = (Vec::<Container>::new(), &text[..0]);
    // The containers that are open in a value that stays text.
    let mut unread = 0_usize;
    while let [byte, rest @ ..] = text {
        let start = core::mem::replace(&mut text, rest);
        match byte {
            b'"' => {
                text = strings::skip(rest).unwrap_or_default();
                name = &start[..start.len() - text.len()];
            }
            b'[' | b'{' => {
                let name = core::mem::take(&mut name);
                let stays_text = structured == Structured::KeptAsText
                    && name == br#""structuredContent""#
                    && open.last().is_some_and(|parent| parent.kind == Kind::Result);
                if unread > 0 || stays_text {
                    unread += 1;
                    continue;
                }
                let kind = Kind::of(*byte, name);
                room = room.checked_sub(kind.cost())?;
                open.push(Container { kind, entries: 1 });
            }
            b']' | b'}' if unread > 0 => unread -= 1,
            b']' | b'}' => drop(open.pop()),
            b',' if unread == 0 => {
                name = &[];
                room = room.checked_sub(open.last_mut().map_or(0, |parent| parent.add_entry(rest)))?;
            }
            _ => {}
        }
    }
    Some(room)
}
