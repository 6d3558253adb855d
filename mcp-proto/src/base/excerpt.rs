//! Short forms of a peer's text, for error messages.

use alloc::string::String;
use core::fmt;

/// The start of a peer's bytes as one printable line, for an error message.
pub(crate) fn excerpt(bytes: &[u8]) -> String {
    const LENGTH: usize = 300;
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(LENGTH)]);
    let mut line = String::new();
    for word in start.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty()) {
        line.extend([if line.is_empty() { "" } else { " " }, word]);
    }
    if bytes.len() > LENGTH {
        line.push('…');
    }
    line
}

/// The first two kibibytes of what `value` displays. serde's errors quote a string whole, at up to six times
/// its size, and a full copy of that would pass the decoder's memory limit.
pub(crate) fn start_of(value: impl fmt::Display) -> String {
    struct Start(String);

    impl fmt::Write for Start {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            let room = 2048_usize.saturating_sub(self.0.len());
            let end = (0..=room.min(text.len())).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0);
            self.0.push_str(&text[..end]);
            if end == text.len() { Ok(()) } else { Err(fmt::Error) }
        }
    }

    // Such targets do without that limit, and flash is scarce on them.
    if cfg!(target_os = "none") {
        return alloc::format!("{value}");
    }
    let mut start = Start(String::new());
    if fmt::write(&mut start, format_args!("{value}")).is_err() {
        start.0.push('…');
    }
    start.0
}
