use alloc::format;
use alloc::vec::Vec;
use core::marker::PhantomData;
use core::mem;

use bytes::Bytes;

use super::{Framing, Head, refusal};
use crate::{Error, ErrorKind};

/// A piece of a message.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::exhaustive_enums, reason = "a reader must deal with every case")]
pub enum Part<H> {
    /// The start of a message.
    Head(H),
    /// Some of its body, without chunk framing.
    Data(Bytes),
    /// Its end. The next message may follow.
    End,
}

/// Reads the requests or the responses of one connection.
///
/// Interim responses and trailers are skipped. Responses to `HEAD` are not supported. After an error the
/// connection is of no more use; a server answers with the error's [`status`](Error::status) and closes.
#[derive(Debug)]
pub struct Decoder<H> {
    state: State,
    limit: usize,
    /// The start of a head, a chunk's line or the trailers.
    held: Vec<u8>,
    /// The bytes of the unfinished line at the end of `held`.
    line_length: usize,
    head: PhantomData<fn() -> H>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Head,
    Body(u64),
    UntilClose,
    ChunkSize,
    Chunk(u64),
    ChunkEnd,
    Trailers,
    Failed,
}

impl<H: Head> Decoder<H> {
    /// A decoder for heads of at most `limit` bytes. Bodies pass through, so it does not limit them.
    pub fn new(limit: usize) -> Self {
        Self { state: State::Head, limit, held: Vec::new(), line_length: 0, head: PhantomData }
    }

    /// Consumes `input` up to the end of the next part. `None` means that all of it is consumed.
    pub fn next(&mut self, input: &mut Bytes) -> Result<Option<Part<H>>, Error> {
        self.advance(input).inspect_err(|_| self.state = State::Failed)
    }

    /// At the end of the connection, ends a body that was framed by it. Fails if a message was cut short.
    pub fn finish(&mut self) -> Result<Option<Part<H>>, Error> {
        match mem::replace(&mut self.state, State::Failed) {
            State::Head if self.held.is_empty() => Ok(None),
            State::UntilClose | State::Body(0) => Ok(Some(Part::End)),
            _ => Err(Error::new(ErrorKind::Disconnected, "the connection ended inside an HTTP message")),
        }
    }

    fn advance(&mut self, input: &mut Bytes) -> Result<Option<Part<H>>, Error> {
        loop {
            self.state = match self.state {
                State::Failed => return Err(refusal(400, "the connection has failed")),
                State::Body(0) => return Ok(Some(self.end())),
                State::Chunk(0) => State::ChunkEnd,
                _ if input.is_empty() => return Ok(None),
                State::UntilClose => return Ok(Some(Part::Data(mem::take(input)))),
                State::Body(left) => return Ok(Some(self.data(input, left, State::Body))),
                State::Chunk(left) => return Ok(Some(self.data(input, left, State::Chunk))),
                State::Head => {
                    let Some(text) = self.lines(input, true)?.filter(|text| text != "\r\n") else { continue };
                    let Some((head, framing)) = H::parse(&text)? else { continue };
                    self.state = match framing {
                        Framing::Length(length) => State::Body(length),
                        Framing::Chunked => State::ChunkSize,
                        Framing::UntilClose => State::UntilClose,
                    };
                    return Ok(Some(Part::Head(head)));
                }
                State::ChunkSize => match self.lines(input, false)? {
                    Some(line) => chunk_size(&line)
                        .map(|size| if size == 0 { State::Trailers } else { State::Chunk(size) })?,
                    None => continue,
                },
                State::ChunkEnd => match self.lines(input, false)? {
                    Some(line) if line == "\r\n" => State::ChunkSize,
                    Some(_) => return Err(refusal(400, "a chunk is longer than its size says")),
                    None => continue,
                },
                State::Trailers => match self.lines(input, true)? {
                    Some(_) => return Ok(Some(self.end())),
                    None => continue,
                },
            };
        }
    }

    fn end(&mut self) -> Part<H> {
        self.state = State::Head;
        Part::End
    }

    fn data(&mut self, input: &mut Bytes, left: u64, state: fn(u64) -> State) -> Part<H> {
        let data = input.split_to(input.len().min(left.try_into().unwrap_or(usize::MAX)));
        self.state = state(left - data.len() as u64);
        Part::Data(data)
    }

    /// Gathers one line, or all lines up to a blank one.
    fn lines(&mut self, input: &mut Bytes, until_blank: bool) -> Result<Option<Bytes>, Error> {
        let room = &input[..input.len().min(self.limit - self.held.len())];
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', room) {
            if room[..end].last().or(self.held.last()) != Some(&b'\r') {
                return Err(refusal(400, "a line ends without a carriage return"));
            }
            let is_blank = mem::take(&mut self.line_length) + end - start == 1;
            start = end + 1;
            if is_blank || !until_blank {
                let last = input.split_to(start);
                if self.held.is_empty() {
                    return Ok(Some(last));
                }
                self.held.extend_from_slice(&last);
                return Ok(Some(mem::take(&mut self.held).into()));
            }
        }
        if room.len() < input.len() {
            let is_first_line =
                self.state == State::Head && start == 0 && self.line_length == self.held.len();
            let why = format!("the HTTP head is past the limit of {} bytes", self.limit);
            return Err(refusal(if is_first_line { 414 } else { 431 }, why));
        }
        self.line_length += input.len() - start;
        self.held.extend_from_slice(&mem::take(input));
        Ok(None)
    }
}

fn chunk_size(line: &[u8]) -> Result<u64, Error> {
    match httparse::parse_chunk_size(line) {
        // httparse reads a line without digits as zero.
        Ok(httparse::Status::Complete((_, size))) if line.first().is_some_and(u8::is_ascii_hexdigit) => {
            Ok(size)
        }
        _ => Err(refusal(400, "a chunk's size is no hexadecimal number")),
    }
}
