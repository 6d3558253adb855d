//! The gzip container (RFC 1952) around miniz_oxide, which needs no std.

use alloc::boxed::Box;
use alloc::vec;
use alloc::vec::Vec;

use bytes::{Buf, Bytes};
use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZError, MZFlush, MZStatus};

use crate::{Error, ErrorKind};

const PIECE_SIZE: usize = 32 * 1024;
const HEADER_LIMIT: usize = 4096;
const TRAILER_SIZE: usize = 8;

/// Decodes a body piece by piece, so that the size limit stops a bomb early.
///
/// The checksum is not verified: TCP and TLS guard the bytes, and events are used before it arrives.
pub(crate) enum Gunzip {
    Header(Vec<u8>),
    Body(Box<InflateState>),
    Trailer(usize),
}

impl Gunzip {
    pub(crate) fn new() -> Self {
        Self::Header(Vec::new())
    }

    /// The next piece of output. `None` means that all of `input` is consumed.
    pub(crate) fn next(&mut self, input: &mut Bytes) -> Result<Option<Bytes>, Error> {
        loop {
            match self {
                Self::Body(state) => {
                    let mut piece = vec![0; PIECE_SIZE];
                    let step = inflate(state, input, &mut piece, MZFlush::None);
                    input.advance(step.bytes_consumed);
                    piece.truncate(step.bytes_written);
                    match step.status {
                        Ok(MZStatus::StreamEnd) => *self = Self::Trailer(TRAILER_SIZE),
                        Ok(_) | Err(MZError::Buf) if piece.is_empty() && step.bytes_consumed == 0 => {
                            return Ok(None);
                        }
                        Ok(_) | Err(MZError::Buf) => {}
                        Err(_) => return Err(damaged()),
                    }
                    if !piece.is_empty() {
                        piece.shrink_to_fit();
                        return Ok(Some(piece.into()));
                    }
                }
                _ if input.is_empty() => return Ok(None),
                Self::Header(header) => {
                    header.push(input.get_u8());
                    if !header.iter().zip(b"\x1F\x8B\x08").all(|(a, b)| a == b) || header.len() > HEADER_LIMIT
                    {
                        return Err(damaged());
                    }
                    if after_header(header).is_some() {
                        *self = Self::Body(InflateState::new_boxed(DataFormat::Raw));
                    }
                }
                // Another member may follow.
                Self::Trailer(0) => *self = Self::new(),
                Self::Trailer(left) => {
                    input.advance(1);
                    *left -= 1;
                }
            }
        }
    }
}

fn after_header(header: &[u8]) -> Option<&[u8]> {
    const CHECKSUM: u8 = 2;
    const EXTRA: u8 = 4;
    const NAME: u8 = 8;
    const COMMENT: u8 = 16;

    let (flags, mut rest) = (*header.get(3)?, header.get(10..)?);
    if flags & EXTRA != 0 {
        rest = rest.get(2 + usize::from(u16::from_le_bytes(*rest.first_chunk()?))..)?;
    }
    for text in [NAME, COMMENT] {
        if flags & text != 0 {
            rest = &rest[memchr::memchr(0, rest)? + 1..];
        }
    }
    rest.get(if flags & CHECKSUM != 0 { 2 } else { 0 }..)
}

fn damaged() -> Error {
    Error::new(ErrorKind::Protocol, "the gzip body is damaged")
}
