//! Cuts what a server writes into messages.
//!
//! Each message belongs on a line of its own (2026-07-28 basic/transports/stdio). Shells add a terminal's escape
//! sequences to that, and some servers frame their replies as the Language Server Protocol does.

use alloc::vec::Vec;

use bytes::Bytes;

use crate::codec::{BoundedBuffer, Frame, Lines};

const ESCAPE: u8 = 0x1B;
const BELL: u8 = 0x07;

pub(super) struct Framing {
    lines: Lines,
    /// The `Content-Length` before the next message, which may then have no line end.
    announced: Option<usize>,
    /// That message, once it has begun.
    object: Option<ObjectEnd>,
    object_bytes: BoundedBuffer,
    has_seen_broken_reply: bool,
}

/// Finds the brace that closes a message. The announced length would not do, as servers count characters too.
#[derive(Default)]
struct ObjectEnd {
    /// Past this many more characters, a line end also ends the message, so that stray text cannot swallow later lines.
    remaining: usize,
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
    is_closed: bool,
}

impl Framing {
    pub(super) fn new(message_size: usize) -> Self {
        Self {
            lines: Lines::new(message_size),
            announced: None,
            object: None,
            object_bytes: BoundedBuffer::new(message_size),
            has_seen_broken_reply: false,
        }
    }

    /// `None` means that all of `input` is consumed.
    pub(super) fn next(&mut self, input: &mut Bytes) -> Option<Frame> {
        loop {
            if let Some(remaining) = self.announced.filter(|_| self.lines.held().is_empty()) {
                *input = input.slice_ref(input.trim_ascii_start());
                if input.starts_with(b"{") {
                    (self.announced, self.object) =
                        (None, Some(ObjectEnd { remaining, ..ObjectEnd::default() }));
                }
            }
            if self.object.is_some() {
                return self.next_of_object(input);
            }
            let frame = without_escapes(self.lines.next(input)?);
            let line = if let Frame::Whole(line) = &frame { &line[..] } else { &[] };
            if let Some(length) = field(line, "content-length:").and_then(|digits| digits.parse().ok()) {
                self.announced = Some(length);
            } else if frame != Frame::Whole(Bytes::new()) && field(line, "content-type:").is_none() {
                // Another field of the head gives a warning, and the message still follows.
                self.announced = self.announced.filter(|_| line.contains(&b':') && !line.contains(&b'{'));
                return Some(frame);
            }
        }
    }

    pub(super) fn finish(&mut self) -> Option<Frame> {
        match self.object.take() {
            Some(_) => Some(self.object_bytes.finish()),
            None => self.lines.finish().map(without_escapes),
        }
    }

    /// Takes a line that turned out to be no message.
    pub(super) fn note_noise(&mut self, line: &[u8]) {
        self.has_seen_broken_reply |= line.trim_ascii() == b"{" || looks_like_reply(line);
    }

    /// What is wrong with the server's output, if it seems to have replied in a way that cannot be read.
    pub(super) fn fault(&self) -> Option<&'static str> {
        if self.has_seen_broken_reply {
            Some("the server wrote a reply that is not JSON in UTF-8, alone on one line")
        } else if looks_like_reply(self.lines.held()) {
            Some("the server wrote a reply with no line end; each must end with a line feed")
        } else {
            None
        }
    }

    fn next_of_object(&mut self, input: &mut Bytes) -> Option<Frame> {
        let object = self.object.as_mut()?;
        if !object.is_closed {
            let length =
                input.iter().position(|&byte| object.ends_with(byte)).map_or(input.len(), |last| last + 1);
            if let Some(too_large) = self.object_bytes.push(input.split_to(length)) {
                return Some(too_large);
            }
        }
        self.object.take_if(|object| object.is_closed).map(|_| self.object_bytes.finish())
    }
}

impl ObjectEnd {
    fn ends_with(&mut self, byte: u8) -> bool {
        self.remaining = self.remaining.saturating_sub(usize::from(!matches!(byte, 0x80..0xC0)));
        match byte {
            b'\n' if self.is_in_string || self.remaining == 0 => self.depth = 0,
            _ if core::mem::take(&mut self.is_escaped) => {}
            b'\\' if self.is_in_string => self.is_escaped = true,
            b'"' => self.is_in_string = !self.is_in_string,
            b'{' if !self.is_in_string => self.depth += 1,
            b'}' if !self.is_in_string => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        self.is_closed = self.depth == 0;
        self.is_closed
    }
}

/// Only the start is read, as this runs for each piece of a long line. Without its NULs, UTF-16 reads as ASCII.
fn looks_like_reply(text: &[u8]) -> bool {
    let start: Vec<u8> = text.iter().take(1024).copied().filter(|&byte| byte != 0).collect();
    let has = |word: &str| memchr::memmem::find(&start, word.as_bytes()).is_some();
    has("jsonrpc") && (has("result") || has("error"))
}

fn field<'a>(line: &'a [u8], name: &str) -> Option<&'a str> {
    let (start, value) = line.split_at_checked(name.len())?;
    start.eq_ignore_ascii_case(name.as_bytes()).then(|| str::from_utf8(value.trim_ascii()).ok())?
}

/// JSON has no raw control characters, so those around a message are not part of it.
fn without_escapes(frame: Frame) -> Frame {
    let Frame::Whole(line) = frame else { return frame };
    let mut text = after_controls(&line);
    // A progress bar goes back to the start of its line, where the message then stands.
    if !text.starts_with(b"{")
        && let Some(start) = text.trim_ascii_end().iter().rposition(|&byte| byte == b'\r')
        && after_controls(&text[start..]).starts_with(b"{")
    {
        text = after_controls(&text[start..]);
    }
    // A message that ends as it should is not searched.
    if text.starts_with(b"{") && !text.trim_ascii_end().ends_with(b"}") {
        text = &text[..memchr::memchr(ESCAPE, text).unwrap_or(text.len())];
    }
    Frame::Whole(line.slice_ref(text))
}

/// Skips a terminal's escape sequences (ECMA-48 sections 5.3 to 5.6), a byte-order mark, and controls such as
/// the NUL of a UTF-16 line end.
fn after_controls(mut line: &[u8]) -> &[u8] {
    fn after(text: &[u8], is_last: impl Fn(u8) -> bool) -> &[u8] {
        text.iter().position(|&byte| is_last(byte)).map_or(&[], |last| &text[last + 1..])
    }
    loop {
        line = match line {
            [ESCAPE, b'[', rest @ ..] => after(rest, |byte| byte >= 0x40),
            // A string, such as a window's title, ends with a bell, the next sequence or else the message.
            // `k` is screen's title.
            [ESCAPE, b']' | b'P' | b'X' | b'^' | b'_' | b'k', rest @ ..] => {
                let end = memchr::memchr2(BELL, ESCAPE, rest).or_else(|| memchr::memchr(b'{', rest));
                &rest[end.unwrap_or(rest.len())..]
            }
            [ESCAPE, rest @ ..] if !rest.starts_with(b"{") => after(rest, |byte| byte >= 0x30),
            [0..=b' ', rest @ ..] | [0xEF, 0xBB, 0xBF, rest @ ..] => rest,
            _ => return line,
        };
    }
}
