use alloc::boxed::Box;
use alloc::format;
use alloc::vec::Vec;
use core::mem;

use bytes::Bytes;

use super::jsonrpc::partial_envelope::{PartialEnvelope, Scanner};
use crate::{Error, ErrorKind};

/// One message's bytes, or what is known of a message that was too large to keep.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::exhaustive_enums, reason = "a reader must deal with every case")]
pub enum Frame {
    /// A message within the limit.
    Whole(Bytes),
    /// The message has just passed the limit. The rest is discarded as it arrives.
    TooLarge(PartialEnvelope),
    /// The message that was too large has ended. Its id may have come only now.
    Skipped(PartialEnvelope),
}

pub(crate) fn too_large(limit: usize) -> Error {
    Error::new(ErrorKind::Limit, format!("the message is larger than the size limit of {limit} bytes"))
}

/// Collects the pieces of one message, up to a limit. A message in one piece is not copied.
#[derive(Debug)]
pub(crate) struct BoundedBuffer {
    limit: usize,
    expected: usize,
    state: State,
}

#[derive(Debug)]
enum State {
    One(Bytes),
    Many(Vec<u8>),
    Skipping(Box<Scanner>),
}

impl BoundedBuffer {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, expected: 0, state: State::One(Bytes::new()) }
    }

    /// Sizes the buffer for an announced length.
    #[cfg(feature = "http")]
    pub(crate) fn expect(&mut self, length: usize) {
        self.expected = length;
    }

    /// Adds a piece. Gives [`Frame::TooLarge`] once, when the limit is passed.
    pub(crate) fn push(&mut self, piece: Bytes) -> Option<Frame> {
        let held: &[u8] = match &mut self.state {
            State::One(held) => held,
            State::Many(held) => held,
            State::Skipping(scanner) => {
                scanner.scan(&piece);
                return None;
            }
        };
        if let Some((within, beyond)) = piece.split_at_checked(self.limit - held.len())
            && !beyond.is_empty()
        {
            // Looking at exactly `limit` bytes makes the envelope the same however the input was cut.
            let mut scanner = Box::<Scanner>::default();
            scanner.scan(held);
            scanner.scan(within);
            let envelope = scanner.envelope();
            scanner.scan(beyond);
            self.state = State::Skipping(scanner);
            return Some(Frame::TooLarge(envelope));
        }
        let length = held.len() + piece.len();
        let capacity = length.saturating_mul(2).min(self.limit);
        match &mut self.state {
            State::One(held) if held.is_empty() => *held = piece,
            State::One(held) if !piece.is_empty() => {
                let announced = (length..=self.limit).contains(&self.expected);
                let mut all = Vec::with_capacity(if announced { self.expected } else { capacity });
                all.extend_from_slice(held);
                all.extend_from_slice(&piece);
                self.state = State::Many(all);
            }
            State::Many(held) => {
                if length > held.capacity() {
                    held.reserve_exact(capacity - held.len());
                }
                held.extend_from_slice(&piece);
            }
            State::One(_) | State::Skipping(_) => {}
        }
        None
    }

    /// The bytes kept of the message so far.
    pub(crate) fn held(&self) -> &[u8] {
        match &self.state {
            State::One(held) => held,
            State::Many(held) => held,
            State::Skipping(_) => &[],
        }
    }

    /// Gives the message up as if it had passed the limit.
    #[cfg(feature = "router-alloc")]
    pub(crate) fn skip(&mut self) {
        if !matches!(self.state, State::Skipping(_)) {
            let mut scanner = Box::<Scanner>::default();
            scanner.scan(self.held());
            self.state = State::Skipping(scanner);
        }
    }

    /// Ends the message and makes ready for the next.
    pub(crate) fn finish(&mut self) -> Frame {
        match mem::replace(&mut self.state, State::One(Bytes::new())) {
            State::One(message) => Frame::Whole(message),
            State::Many(message) => Frame::Whole(message.into()),
            State::Skipping(scanner) => Frame::Skipped(scanner.envelope()),
        }
    }
}
