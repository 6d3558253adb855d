//! From the bytes of a file to strict JSON in which everything is still at its line and column.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt;

use serde_json::value::RawValue;

use super::invalid;
use crate::Error;

/// A place in a file. Both numbers count from 1, and columns count characters.
#[derive(Clone, Copy, Debug)]
pub(super) struct Position {
    pub(super) line: usize,
    pub(super) column: usize,
}

impl Position {
    pub(super) const START: Self = Self { line: 1, column: 1 };

    /// Where `text` ends, if it starts here.
    pub(super) fn after(self, text: &str) -> Self {
        match text.rsplit_once('\n') {
            Some((_, last)) => {
                Self { line: self.line + text.matches('\n').count(), column: last.chars().count() + 1 }
            }
            None => Self { column: self.column + text.chars().count(), ..self },
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}", self.line, self.column)
    }
}

/// Decodes the file and puts spaces in place of what JSON does not allow.
pub(super) fn strict_json(bytes: &[u8]) -> Result<String, Error> {
    let text = decode(bytes)?;
    blank_extras(&text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// A config starts with a byte-order mark or an ASCII character, so its first zero bytes tell the encoding.
fn decode(bytes: &[u8]) -> Result<String, Error> {
    let units = |width, big_endian| {
        bytes.chunks(width).map(move |unit: &[u8]| {
            let shift_in = |code: u32, byte: &u8| code << 8 | u32::from(*byte);
            let code =
                if big_endian { unit.iter().fold(0, shift_in) } else { unit.iter().rfold(0, shift_in) };
            (unit.len() == width).then_some(code)
        })
    };
    let utf32 = |big_endian| collect("UTF-32", units(4, big_endian).map(|code| char::from_u32(code?)));
    let utf16 = |big_endian| {
        // Half a unit at the end becomes half a pair, which is refused as well.
        let units = units(2, big_endian).map(|code| code.map_or(0xD800, |code| code as u16));
        collect("UTF-16", char::decode_utf16(units).map(Result::ok))
    };
    match bytes {
        [0, 0, ..] => utf32(true),
        [_, _, 0, 0, ..] => utf32(false),
        [0xFE, 0xFF, ..] | [0, _, ..] => utf16(true),
        [0xFF, 0xFE, ..] | [_, 0, ..] => utf16(false),
        _ => {
            let chunks = bytes.utf8_chunks().map(|chunk| (chunk.valid(), chunk.invalid().first()));
            collect("UTF-8", chunks.flat_map(|(valid, bad)| valid.chars().map(Some).chain(bad.map(|_| None))))
        }
    }
}

fn collect(encoding: &str, characters: impl Iterator<Item = Option<char>>) -> Result<String, Error> {
    let mut text = String::new();
    for character in characters {
        let Some(character) = character else {
            let at = Position::START.after(text.trim_start_matches('\u{feff}'));
            return Err(invalid(format!("{at}: the text is not valid {encoding}; save the file as UTF-8")));
        };
        text.push(character);
    }
    Ok(text)
}

/// Blanks comments, trailing commas and the invisible characters that come with pasted text.
fn blank_extras(text: &str) -> Result<String, Error> {
    let (mut json, mut rest) = (String::with_capacity(text.len()), text);
    let mut last_comma = None;
    while let Some(first) = rest.chars().next() {
        let (length, blank) = match first {
            '"' => (string_length(rest), false),
            '/' if rest.starts_with("//") => (rest.find('\n').unwrap_or(rest.len()), true),
            '/' if rest.starts_with("/*") => {
                let unclosed =
                    || invalid(format!("{}: this comment is never closed", Position::START.after(&json)));
                (rest[2..].find("*/").ok_or_else(unclosed)? + 4, true)
            }
            '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' | '\u{1a}' => (first.len_utf8(), true),
            _ => (first.len_utf8(), first.is_whitespace()),
        };
        let (token, after) = rest.split_at(length);
        rest = after;
        if blank {
            json.extend(token.chars().map(|c| if c == '\n' { c } else { ' ' }));
            continue;
        }
        if let (']' | '}', Some(comma)) = (first, last_comma) {
            json.replace_range(comma..=comma, " ");
        }
        last_comma = (first == ',').then_some(json.len());
        json += token;
    }
    Ok(json)
}

/// A string that is not closed ends with its line, where the parser will complain.
fn string_length(text: &str) -> usize {
    let mut escaped = false;
    let ends = |&(_, byte): &(usize, u8)| {
        let ends = byte == b'\n' || (byte == b'"' && !escaped);
        escaped = byte == b'\\' && !escaped;
        ends
    };
    text.bytes().enumerate().skip(1).find(ends).map_or(text.len(), |(at, _)| at + 1)
}

/// The one value in `json`, or an error that says what people usually did wrong there.
pub(super) fn parse(json: &str) -> Result<&RawValue, Error> {
    if json.trim().is_empty() {
        return Err(invalid("the file is empty, or holds only comments"));
    }
    serde_json::from_str(json).map_err(|error| {
        let lines = json.split_inclusive('\n').take(error.line().saturating_sub(1));
        let offset = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
        let offset = (0..=offset.min(json.len())).rfind(|&at| json.is_char_boundary(at)).unwrap_or(0);
        let (before, rest) = json.split_at(offset);
        let words = error.to_string();
        let words = words.rsplit_once(" at line ").map_or(&*words, |(words, _)| words);
        let message =
            [Some(words), hint(json, words, rest)].into_iter().flatten().collect::<Vec<_>>().join("; ");
        invalid(format!("{}: {message}", Position::START.after(before)))
    })
}

fn hint(json: &str, words: &str, rest: &str) -> Option<&'static str> {
    let start = json.trim_start();
    Some(match rest.chars().next() {
        _ if json.lines().any(|line| line.trim_start().starts_with("[mcp_servers")) => {
            "this is TOML, and only JSON is read"
        }
        _ if words.starts_with("EOF") => "the file ends before all quotes and brackets are closed",
        _ if words.starts_with("invalid escape") => "write each backslash of a Windows path twice",
        _ if words.starts_with("control character") => {
            "a closing quote is missing, or a tab is inside quotes"
        }
        Some('“' | '”' | '„' | '‘' | '’' | '\'') => "JSON takes only straight double quotes",
        Some('，' | '：') => "this is a full-width punctuation mark",
        Some('#') => "comments start with //",
        Some('`') => "remove the Markdown fence",
        Some(':') if start.starts_with('"') => "put { and } around the whole text",
        Some('"' | '{') if words.starts_with("expected `,`") => "a comma is missing before this",
        _ if !start.starts_with(['{', '[']) => "only JSON is read, and it starts with {",
        Some(letter) if letter.is_alphabetic() => "this is no JSON value; put text in double quotes",
        _ => return None,
    })
}
