//! Server-sent events, by the WHATWG rules (HTML section 9.2.6, "Interpreting an event stream").

use alloc::string::String;
use alloc::vec::Vec;
use core::mem;
use core::time::Duration;

use bytes::{Buf, Bytes};
use memchr::memchr2;

use super::{BoundedBuffer, Frame};

const BOM: &[u8] = b"\xEF\xBB\xBF";
const DATA: &[u8] = b"data: ";
/// Of an `id`, `event` or `retry`. An id has to fit in a header.
const VALUE_LIMIT: usize = 4096;

/// One event.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    name: Option<String>,
    data: Frame,
}

impl Event {
    /// The event's type, `message` unless it was named.
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("message")
    }

    /// The data lines, joined by line feeds. They are not checked to be UTF-8.
    pub fn into_data(self) -> Frame {
        self.data
    }
}

/// An incremental parser for one stream.
#[derive(Debug)]
pub struct Parser {
    state: State,
    /// The field name or value being read, unless it is data.
    scratch: Vec<u8>,
    data: BoundedBuffer,
    limit: usize,
    has_data: bool,
    name: Option<String>,
    /// An id counts only once its event is complete.
    pending_id: Option<String>,
    last_id: Option<String>,
    retry: Option<Duration>,
}

#[derive(Clone, Copy, Debug)]
enum State {
    /// This many bytes of a byte-order mark were seen.
    Start(usize),
    AfterCarriageReturn,
    Name,
    AfterColon(Field),
    Value(Field),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Field {
    Data,
    Event,
    Id,
    Retry,
    Ignored,
}

impl Parser {
    /// A parser for events with at most `limit` bytes of data.
    pub fn new(limit: usize) -> Self {
        Self {
            state: State::Start(0),
            scratch: Vec::new(),
            data: BoundedBuffer::new(limit),
            limit,
            has_data: false,
            name: None,
            pending_id: None,
            last_id: None,
            retry: None,
        }
    }

    /// The last id that a complete event set. An empty one means that the server withdrew it.
    pub fn last_event_id(&self) -> Option<&str> {
        self.last_id.as_deref()
    }

    /// How long the server asked us to wait before reconnecting.
    pub fn retry(&self) -> Option<Duration> {
        self.retry
    }

    /// Consumes `input` up to the end of the next event. `None` means that all of it is consumed.
    pub fn next(&mut self, input: &mut Bytes) -> Option<Event> {
        while let Some(&byte) = input.first() {
            let data = match self.state {
                State::Start(seen) => {
                    self.skip_byte_order_mark(seen, byte, input);
                    None
                }
                State::AfterCarriageReturn => {
                    input.advance(usize::from(byte == b'\n'));
                    self.state = State::Name;
                    None
                }
                State::Name => self.read_whole_event(input).or_else(|| self.read_name(input)),
                State::AfterColon(field) => {
                    input.advance(usize::from(byte == b' '));
                    self.state = State::Value(field);
                    None
                }
                State::Value(field) => self.read_value(field, input),
            };
            if let Some(data) = data {
                let name = if self.has_data { self.name.clone() } else { self.name.take() };
                return Some(Event { name, data });
            }
        }
        None
    }

    fn skip_byte_order_mark(&mut self, seen: usize, byte: u8, input: &mut Bytes) {
        self.state = match seen {
            _ if BOM.get(seen) == Some(&byte) => {
                input.advance(1);
                State::Start(seen + 1)
            }
            0 | 3 => State::Name,
            _ => State::Value(Field::Ignored),
        };
    }

    /// The short way for nearly every event: a single line of data, whose end has arrived too.
    fn read_whole_event(&mut self, input: &mut Bytes) -> Option<Frame> {
        let value = input.strip_prefix(DATA).filter(|_| self.scratch.is_empty() && !self.has_data)?;
        let length = memchr2(b'\r', b'\n', value).filter(|&length| length <= self.limit)?;
        if !value[length..].starts_with(b"\n\n") {
            return None;
        }
        let data = input.slice(DATA.len()..DATA.len() + length);
        input.advance(DATA.len() + length + 2);
        self.settle_id();
        Some(Frame::Whole(data))
    }

    fn read_name(&mut self, input: &mut Bytes) -> Option<Frame> {
        let end = input.iter().position(|byte| matches!(byte, b':' | b'\r' | b'\n'));
        self.keep(input, end.unwrap_or(input.len()));
        let has_colon = *input.first()? == b':';
        if self.scratch.is_empty() && !has_colon {
            self.end_line(input);
            return self.end_event();
        }
        let field = match &*self.scratch {
            b"data" => Field::Data,
            b"event" => Field::Event,
            b"id" => Field::Id,
            b"retry" => Field::Retry,
            _ => Field::Ignored,
        };
        self.scratch.clear();
        input.advance(usize::from(has_colon));
        self.state = State::AfterColon(field);
        if field == Field::Data && mem::replace(&mut self.has_data, true) {
            return self.data.push(Bytes::from_static(b"\n"));
        }
        None
    }

    fn read_value(&mut self, field: Field, input: &mut Bytes) -> Option<Frame> {
        let length = memchr2(b'\r', b'\n', input).unwrap_or(input.len());
        let mut too_large = None;
        match field {
            Field::Data => too_large = self.data.push(input.split_to(length)),
            Field::Ignored => input.advance(length),
            _ => self.keep(input, length),
        }
        if !input.is_empty() {
            self.end_field(field);
            self.end_line(input);
        }
        too_large
    }

    fn keep(&mut self, input: &mut Bytes, length: usize) {
        let room = VALUE_LIMIT + 1 - self.scratch.len();
        self.scratch.extend_from_slice(&input[..length.min(room)]);
        input.advance(length);
    }

    fn end_field(&mut self, field: Field) {
        let value = &*self.scratch;
        let text = || String::from_utf8_lossy(value).into_owned();
        match field {
            Field::Event => self.name = (!value.is_empty() && value != b"message").then(text),
            // Resuming from an earlier id would repeat events, so an id that cannot be kept clears the earlier one.
            Field::Id if value.len() > VALUE_LIMIT => self.pending_id = Some(String::new()),
            Field::Id if !value.contains(&0) => self.pending_id = Some(text()),
            Field::Retry if !value.is_empty() && value.iter().all(u8::is_ascii_digit) => {
                self.retry = Some(Duration::from_millis(text().parse().unwrap_or(u64::MAX)));
            }
            _ => {}
        }
        self.scratch.clear();
    }

    fn end_line(&mut self, input: &mut Bytes) {
        self.state = if input.get_u8() == b'\r' { State::AfterCarriageReturn } else { State::Name };
    }

    fn settle_id(&mut self) {
        if self.pending_id.is_some() {
            self.last_id = self.pending_id.take();
        }
    }

    fn end_event(&mut self) -> Option<Frame> {
        self.settle_id();
        if mem::take(&mut self.has_data) {
            return Some(self.data.finish());
        }
        self.name = None;
        None
    }
}

/// Appends an event. Line breaks in `data` start new data lines; in `name` and `id` they are dropped.
pub fn write_event(out: &mut Vec<u8>, name: Option<&str>, id: Option<&str>, mut data: &[u8]) {
    out.reserve(data.len() + 32);
    for (field, value) in [("event: ", name), ("id: ", id)] {
        if let Some(value) = value {
            write_field(out, field, value);
        }
    }
    loop {
        let end = memchr2(b'\r', b'\n', data);
        out.extend_from_slice(b"data: ");
        out.extend_from_slice(&data[..end.unwrap_or(data.len())]);
        out.push(b'\n');
        let Some(end) = end else { return out.push(b'\n') };
        data = &data[end + if data[end..].starts_with(b"\r\n") { 2 } else { 1 }..];
    }
}

/// Appends a reconnection time. It belongs to the event that is written next.
pub fn write_retry(out: &mut Vec<u8>, wait: Duration) {
    write_field(out, "retry: ", &alloc::format!("{}", wait.as_millis()));
}

/// Appends a comment, which keeps a quiet stream open through proxies.
pub fn write_comment(out: &mut Vec<u8>, text: &str) {
    write_field(out, ": ", text);
    out.push(b'\n');
}

fn write_field(out: &mut Vec<u8>, field: &str, value: &str) {
    out.extend_from_slice(field.as_bytes());
    out.extend(value.bytes().filter(|byte| !matches!(byte, b'\r' | b'\n')));
    out.push(b'\n');
}
