//! The text of a call's arguments.

use alloc::string::String;

use mcp_proto::Json;

use crate::value::{Value, object};

/// What goes back into the conversation. Servers parse the arguments of every earlier call to fill a chat template,
/// so anything but a JSON object would fail each later turn.
pub(super) fn for_history(arguments: &str) -> &str {
    let is_object = arguments.trim_start().starts_with('{') && is_json(arguments);
    if is_object { arguments } else { "{}" }
}

/// The same for an API whose calls hold the object itself.
pub(super) fn as_object(arguments: &str) -> Value {
    Value::parse(arguments).ok().filter(Value::is_object).unwrap_or(object! {})
}

pub(super) fn is_json(arguments: &str) -> bool {
    arguments.parse::<Json>().is_ok()
}

/// Arguments that come in pieces. It follows their braces, as parsing after each piece would take quadratic time.
#[derive(Debug, Default)]
pub(super) struct Streamed {
    pub(super) text: String,
    depth: usize,
    has_begun: bool,
    is_in_string: bool,
    is_escaped: bool,
}

impl Streamed {
    pub(super) fn push(&mut self, piece: &str) {
        self.text += piece;
        for byte in piece.bytes() {
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'"' => self.is_in_string = !self.is_in_string,
                _ if self.is_in_string => self.is_escaped = byte == b'\\',
                b'{' => (self.depth, self.has_begun) = (self.depth + 1, true),
                b'}' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
        }
    }

    /// Whether the object has begun and not ended.
    pub(super) fn is_open(&self) -> bool {
        self.depth > 0
    }

    pub(super) fn has_ended(&self) -> bool {
        self.has_begun && !self.is_open()
    }
}
