//! Printing. A server's text reaches a pipe unchanged, and a terminal with its control characters escaped.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use mcp_transport_blocking::Json;

use crate::failure::Failure;

/// Longer cells push the rest of their own row along, instead of widening the whole table.
const COLUMN_WIDTH: usize = 60;
const DESCRIPTION_LENGTH: usize = 100;
const PIECE_BYTES: usize = 64 << 10;

static IS_STDOUT_CLOSED: AtomicBool = AtomicBool::new(false);

/// Prints a line on stdout. A pipe that was closed, as by `head`, changes neither the command nor its exit status.
pub fn text(text: &str) -> Result<(), Failure> {
    match write_line(&mut io::stdout().lock(), text) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
            IS_STDOUT_CLOSED.store(true, Ordering::Relaxed)
        }
        written => written?,
    }
    Ok(())
}

/// For a command that would otherwise print for ever.
pub fn is_stdout_closed() -> bool {
    IS_STDOUT_CLOSED.load(Ordering::Relaxed)
}

/// Prints a question on the terminal, and stays on its line.
pub fn prompt(question: &str) {
    let _cannot_be_reported = write!(io::stderr(), "{}", escape(question));
}

/// Prints a message on stderr. Its further lines are indented, so that a server's text cannot pass for ours.
pub fn note(text: &str) {
    let text = text.trim_end_matches(['\r', '\n']).replace('\n', "\n  | ");
    let _cannot_be_reported = write_line(&mut io::stderr().lock(), &text);
}

fn write_line(stream: &mut (impl Write + IsTerminal), text: &str) -> io::Result<()> {
    let text = if stream.is_terminal() { escape(text) } else { text.into() };
    write!(stream, "{text}{}", if text.ends_with('\n') { "" } else { "\n" })
}

/// Writes escapes as JSON does, so that printed JSON stays valid.
fn escape(text: &str) -> Cow<'_, str> {
    let reorders = |c| matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    let breaks_line = |c| matches!(c, '\u{2028}' | '\u{2029}');
    let is_unsafe = |c: char| (c.is_control() && c != '\n' && c != '\t') || reorders(c) || breaks_line(c);
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let shown = |c| if is_unsafe(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    text.replace("\r\n", "\n").chars().map(shown).collect()
}

/// Prints indented JSON, with the order of members and the digits of numbers as they came.
pub fn json(value: impl Into<Json>) -> Result<(), Failure> {
    indent(value.into().as_text(), text)
}

/// Works on the text and prints it in pieces of whole lines, so that no shape of JSON takes much memory.
fn indent(json: &str, mut print: impl FnMut(&str) -> Result<(), Failure>) -> Result<(), Failure> {
    let (mut out, mut depth, mut previous) = (String::new(), 0_usize, ' ');
    let (mut is_in_string, mut is_escaped) = (false, false);
    for letter in json.chars() {
        if is_in_string {
            (is_in_string, is_escaped) = (is_escaped || letter != '"', !is_escaped && letter == '\\');
            out.push(letter);
            continue;
        }
        if letter.is_ascii_whitespace() {
            continue;
        }
        let (has_opened, closes) = (matches!(previous, '{' | '['), matches!(letter, '}' | ']'));
        depth = (depth + usize::from(has_opened)).saturating_sub(usize::from(closes));
        // An empty object or list stays on its line.
        if previous == ',' || has_opened != closes {
            if out.len() >= PIECE_BYTES {
                print(&std::mem::take(&mut out))?;
            } else {
                out.push('\n');
            }
            out.extend(std::iter::repeat_n("  ", depth));
        }
        out.push(letter);
        if letter == ':' {
            out.push(' ');
        }
        (previous, is_in_string) = (letter, letter == '"');
    }
    print(&out)
}

/// Prints rows under a heading. The last column is a description, and is cut to one line.
pub fn list<const N: usize>(
    heading: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
    what: &str,
) -> Result<(), Failure> {
    let mut rows: Vec<_> = rows.collect();
    if rows.is_empty() {
        note(&format!("the server has no {what}"));
        return Ok(());
    }
    for last in rows.iter_mut().filter_map(|row| row.last_mut()) {
        *last = shorten(last, DESCRIPTION_LENGTH);
    }
    table([heading].into_iter().chain(rows.iter().map(|row| row.each_ref().map(String::as_str))))
}

pub fn table<'a, const N: usize>(rows: impl IntoIterator<Item = [&'a str; N]>) -> Result<(), Failure> {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| shorten(cell, usize::MAX))).collect();
    let width = |column: usize| {
        rows.iter().map(|row| row[column].chars().count()).filter(|&width| width <= COLUMN_WIDTH).max()
    };
    let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or(0));
    rows.iter().try_for_each(|row| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        text(cells.collect::<String>().trim_end())
    })
}

/// One line of at most `length` characters.
pub fn shorten(text: &str, length: usize) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(length) {
        Some(_) => line.chars().take(length - 1).chain(['…']).collect(),
        None => line,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_cannot_steer_a_terminal() {
        assert_eq!(escape("a\u{1b}[2J\rb\u{9b}\u{202e}"), r"a\u001b[2J\u000db\u009b\u202e");
        assert_eq!(escape("lines\r\nand\ttabs 世界\n"), "lines\nand\ttabs 世界\n");
    }

    fn pieces(json: &str) -> Vec<String> {
        let mut pieces = Vec::new();
        let print = |piece: &str| {
            pieces.push(piece.to_owned());
            Ok(())
        };
        assert!(indent(json, print).is_ok());
        pieces
    }

    #[test]
    fn indenting_keeps_order_and_digits() {
        let out = pieces(r#"{"b":[1.50,{ }],"a":12345678901234567890123}"#);
        assert_eq!(out, ["{\n  \"b\": [\n    1.50,\n    {}\n  ],\n  \"a\": 12345678901234567890123\n}"]);
    }

    #[test]
    fn large_json_is_printed_in_pieces() {
        let value = serde_json::json!(vec![serde_json::json!({ "a\\": ["\", [: {", [], [[null]]] }); 5000]);
        let pieces = pieces(&value.to_string());
        assert!(pieces.iter().all(|piece| piece.len() < 2 * PIECE_BYTES));
        assert!(pieces.join("\n") == format!("{value:#}"));
    }
}
