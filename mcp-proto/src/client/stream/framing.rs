//! Cuts what a server writes into messages.
//!
//! Each message belongs on a line of its own (2026-07-28 basic/transports/stdio). Shells add a terminal's escape
//! sequences to that, and some servers frame their replies as the Language Server Protocol does.

use bytes::Bytes;

use crate::Json;
use crate::codec::{Frame, Lines};

const ESCAPE: u8 = 0x1B;
const BELL: u8 = 0x07;

pub(super) struct Framing {
    lines: Lines,
    /// The `Content-Length` before the next message, which may then have no line end.
    announced: Option<usize>,
    has_seen_open_brace: bool,
}

impl Framing {
    pub(super) fn new(message_size: usize) -> Self {
        Self { lines: Lines::new(message_size), announced: None, has_seen_open_brace: false }
    }

    /// `None` means that all of `input` is consumed.
    pub(super) fn next(&mut self, input: &mut Bytes) -> Option<Frame> {
        loop {
            let frame = match self.take_announced(input) {
                Some(message) => message,
                None => without_escapes(self.lines.next(input)?),
            };
            let line = if let Frame::Whole(line) = &frame { &line[..] } else { &[] };
            if let Some(length) = field(line, "content-length:").and_then(|digits| digits.parse().ok()) {
                self.announced = Some(length);
            } else if self.announced.is_none() || field(line, "content-type:").is_none() {
                self.announced = None;
                self.has_seen_open_brace |= line.trim_ascii() == b"{";
                return Some(frame);
            }
        }
    }

    pub(super) fn finish(&mut self) -> Option<Frame> {
        self.lines.finish().map(without_escapes)
    }

    /// What is wrong with the server's output, if it looks like a message that is not framed as a line.
    pub(super) fn fault(&self) -> Option<&'static str> {
        let unfinished = self.lines.held();
        // Only its start is read, as this runs for each piece of a long line.
        let start = after_controls(&unfinished[..unfinished.len().min(1024)]);
        if start.starts_with(b"{") && unfinished.ends_with(b"}") {
            Some("the server wrote a message with no line end; each must end with a line feed")
        } else if self.has_seen_open_brace {
            Some("the server spreads its JSON over several lines; each message must be one line")
        } else {
            None
        }
    }

    /// Ends the line after the announced bytes, if they are JSON. If they are not, the length was wrong or
    /// only noise, and the line ends as any other.
    fn take_announced(&mut self, input: &mut Bytes) -> Option<Frame> {
        let length = self.announced?;
        if self.lines.held().trim_ascii().is_empty() {
            // This drops the blank line that ends the head.
            *input = input.slice_ref(input.trim_ascii_start());
            if let Some(skipped) = self.lines.finish() {
                return Some(skipped);
            }
        }
        let rest = input.get(..length.checked_sub(self.lines.held().len())?)?;
        if !rest.ends_with(b"}") || rest.contains(&b'\n') {
            return None;
        }
        let message = Bytes::from([self.lines.held(), rest].concat());
        Json::parse(message).ok()?;
        self.lines.next(&mut input.split_to(rest.len())).or_else(|| self.lines.finish())
    }
}

fn field<'a>(line: &'a [u8], name: &str) -> Option<&'a str> {
    let (start, value) = line.split_at_checked(name.len())?;
    start.eq_ignore_ascii_case(name.as_bytes()).then(|| str::from_utf8(value.trim_ascii()).ok())?
}

/// JSON has no raw control characters, so those around a message are not part of it.
fn without_escapes(frame: Frame) -> Frame {
    let Frame::Whole(line) = frame else { return frame };
    let mut text = after_controls(&line);
    // A message that ends as it should is not searched.
    if text.starts_with(b"{") && !text.trim_ascii_end().ends_with(b"}") {
        text = &text[..memchr::memchr(ESCAPE, text).unwrap_or(text.len())];
    }
    Frame::Whole(line.slice_ref(text))
}

/// Skips a terminal's escape sequences (ECMA-48 sections 5.3 to 5.6), and controls such as the NUL of a UTF-16 line end.
fn after_controls(mut line: &[u8]) -> &[u8] {
    fn after(text: &[u8], is_last: impl Fn(u8) -> bool) -> &[u8] {
        text.iter().position(|&byte| is_last(byte)).map_or(&[], |last| &text[last + 1..])
    }
    loop {
        line = match line {
            [ESCAPE, b'[', rest @ ..] => after(rest, |byte| byte >= 0x40),
            // A string, such as a window's title, ends with a bell or with the next sequence. `k` is screen's title.
            [ESCAPE, b']' | b'P' | b'X' | b'^' | b'_' | b'k', rest @ ..] => {
                &rest[rest.iter().position(|&byte| byte == BELL || byte == ESCAPE).unwrap_or(rest.len())..]
            }
            [ESCAPE, rest @ ..] if !rest.starts_with(b"{") => after(rest, |byte| byte >= 0x30),
            [0..=b' ', rest @ ..] => rest,
            _ => return line,
        };
    }
}
