use bytes::{Buf, Bytes};

use super::{BoundedBuffer, Frame};

/// Splits a byte stream into lines, as stdio frames its messages (2026-07-28 basic/transports/stdio).
///
/// Blank lines are skipped. A line comes without its line feed, and keeps a carriage return before that, which
/// JSON reads as white space. One that arrives in a single piece is not copied. One past the limit gives
/// [`Frame::TooLarge`] at once and [`Frame::Skipped`] at its end, and later lines are read as usual.
///
/// ```
/// use mcp_proto::Bytes;
/// use mcp_proto::codec::{Frame, Lines};
///
/// let mut lines = Lines::new(1024);
/// let mut input = Bytes::from("{}\n\n{\"cut\":");
/// assert_eq!(lines.next(&mut input), Some(Frame::Whole("{}".into())));
/// assert_eq!(lines.next(&mut input), None);
/// assert_eq!(lines.next(&mut Bytes::from("1}\n")), Some(Frame::Whole("{\"cut\":1}".into())));
/// assert_eq!(lines.finish(), None);
/// ```
#[derive(Debug)]
pub struct Lines(BoundedBuffer);

impl Lines {
    /// A decoder for lines of at most `limit` bytes before the line feed.
    pub fn new(limit: usize) -> Self {
        Self(BoundedBuffer::new(limit))
    }

    /// Consumes `input` up to the end of the next line that is not blank. `None` means that all of it
    /// is consumed.
    pub fn next(&mut self, input: &mut Bytes) -> Option<Frame> {
        while !input.is_empty() {
            let end = memchr::memchr(b'\n', input);
            if let Some(too_large) = self.0.push(input.split_to(end.unwrap_or(input.len()))) {
                return Some(too_large);
            }
            if end.is_some() {
                input.advance(1);
                if let Some(line) = self.finish() {
                    return Some(line);
                }
            }
        }
        None
    }

    /// The bytes kept of an unfinished line.
    pub(crate) fn held(&self) -> &[u8] {
        self.0.held()
    }

    /// Gives up the unfinished line, which then ends as [`Frame::Skipped`].
    #[cfg(feature = "router-alloc")]
    pub(crate) fn skip(&mut self) {
        self.0.skip();
    }

    /// At the end of the stream, gives a last line that had no line feed.
    pub fn finish(&mut self) -> Option<Frame> {
        match self.0.finish() {
            Frame::Whole(line) if line.trim_ascii().is_empty() => None,
            frame => Some(frame),
        }
    }
}
