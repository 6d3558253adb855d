use alloc::vec::Vec;

use super::RequestId;
use crate::Json;

/// The top-level members that could be made out in a message that is malformed or too large.
///
/// They tell which call to fail, or which request to answer with an error. Nothing in it is validated: a line of
/// a JSON log may have a `method` and an `id` too.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PartialEnvelope {
    id: Option<RequestId>,
    has_method: bool,
    has_outcome: bool,
    /// Whether it has an `id` of any kind.
    has_id: bool,
    is_method_text: bool,
}

impl PartialEnvelope {
    pub(crate) fn of(text: &[u8]) -> Self {
        let mut scanner = Scanner::default();
        scanner.scan(text);
        scanner.envelope()
    }

    /// The message's id, if it was seen whole and is a string or a number of under 128 bytes.
    pub fn id(&self) -> Option<&RequestId> {
        self.id.as_ref()
    }

    /// Whether it has a `method`, as requests and notifications do.
    pub fn has_method(&self) -> bool {
        self.has_method
    }

    /// Whether it has a `result` or an `error`, as responses do.
    pub fn has_outcome(&self) -> bool {
        self.has_outcome
    }

    /// Whether it names a method and has no id.
    pub(crate) fn is_notification(&self) -> bool {
        self.is_method_text && !self.has_id
    }
}

/// Follows strings and brackets in constant memory, and notes the top-level members.
#[derive(Debug, Default)]
pub(in crate::codec) struct Scanner {
    found: PartialEnvelope,
    depth: usize,
    in_string: bool,
    escaped: bool,
    ended: bool,
    after_id: bool,
    after_method: bool,
    /// The current top-level name or value, cut at `TOKEN_LIMIT`.
    token: Vec<u8>,
}

const TOKEN_LIMIT: usize = 128;

impl Scanner {
    pub(in crate::codec) fn scan(&mut self, mut text: &[u8]) {
        while !self.ended {
            if self.in_string && !self.escaped && (self.depth > 1 || self.token.len() == TOKEN_LIMIT) {
                text = &text[memchr::memchr2(b'"', b'\\', text).unwrap_or(text.len())..];
            }
            let [byte, rest @ ..] = text else { return };
            self.step(*byte);
            text = rest;
        }
    }

    pub(in crate::codec) fn envelope(&self) -> PartialEnvelope {
        self.found.clone()
    }

    fn step(&mut self, byte: u8) {
        if self.in_string {
            self.in_string = self.escaped || byte != b'"';
            self.escaped = !self.escaped && byte == b'\\';
            return self.note(byte);
        }
        match (byte, self.depth) {
            (b' ' | b'\t' | b'\r' | b'\n', _) | (0xEF | 0xBB | 0xBF, 0) => {}
            (b'{', _) | (b'[', 1..) => self.depth += 1,
            (_, 0) => self.ended = true,
            (b':', 1) => self.end_name(),
            (b',' | b'}', 1) => {
                self.end_value();
                self.ended = byte == b'}';
            }
            (b'}' | b']', 2..) => self.depth -= 1,
            _ => {
                self.in_string = byte == b'"';
                self.note(byte);
            }
        }
    }

    fn note(&mut self, byte: u8) {
        if self.depth == 1 && self.token.len() < TOKEN_LIMIT {
            self.token.push(byte);
        }
    }

    fn end_name(&mut self) {
        self.after_id = self.token == br#""id""#;
        self.after_method = self.token == br#""method""#;
        self.found.has_id |= self.after_id;
        self.found.has_method |= self.after_method;
        self.found.has_outcome |= self.token == br#""result""# || self.token == br#""error""#;
        self.token.clear();
    }

    fn end_value(&mut self) {
        self.found.is_method_text |= self.after_method && self.token.first() == Some(&b'"');
        if core::mem::take(&mut self.after_id) && self.token.len() < TOKEN_LIMIT {
            self.found.id = Json::parse(self.token.clone()).ok().and_then(RequestId::new);
        }
        self.token.clear();
    }
}
