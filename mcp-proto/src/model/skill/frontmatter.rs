//! The YAML at the start of a `SKILL.md`, as JSON.
//!
//! A skill loads only if its server and its host read this alike. So values get their types by YAML 1.2's core schema
//! and nothing more, and what JSON has no counterpart for is refused: aliases, tags, repeated keys and infinities.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use granit_parser::{Event, Parser, ScalarStyle, ScanError, Span};
use serde_json::{Map, Number, Value};

use crate::base::excerpt;
use crate::{Json, Object};

const MAX_BYTES: usize = 64 << 10;
const MAX_DEPTH: usize = 32;

pub(crate) fn parse(file: &[u8]) -> Result<Object, String> {
    let text = str::from_utf8(file).map_err(|_| "it is not UTF-8")?;
    let mut reader = Reader { events: Parser::new_from_str(block(text)?), line: 1 };
    let fields =
        reader.document().map_err(|why| format!("line {} of its front matter: {why}", reader.line))?;
    Ok(Json::from(fields).to_object().unwrap_or_default())
}

/// The name of a field that the two do not have alike.
pub(super) fn difference(one: &Object, other: &Object) -> Option<String> {
    let [Ok(one), Ok(other)] = [one, other].map(Object::decode::<Map<String, Value>>) else {
        return Some("a value that cannot be read".into());
    };
    one.keys().chain(other.keys()).find(|&name| !is_in_both(name, &one, &other)).cloned()
}

fn is_in_both(name: &str, one: &Map<String, Value>, other: &Map<String, Value>) -> bool {
    one.get(name).zip(other.get(name)).is_some_and(|(one, other)| is_same(one, other))
}

fn is_same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        // JavaScript writes `1.0` as `1`.
        (Value::Number(one), Value::Number(other)) => match one.as_i64().zip(other.as_i64()) {
            Some((one, other)) => one == other,
            None => one.as_f64() == other.as_f64(),
        },
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| is_same(one, other))
        }
        (Value::Object(one), Value::Object(other)) => {
            one.len() == other.len() && one.keys().all(|name| is_in_both(name, one, other))
        }
        _ => one == other,
    }
}

/// The text up to the second `---`. The first stays, so that the lines keep their numbers.
fn block(text: &str) -> Result<&str, String> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let is_fence = |line: &str| line.trim_end_matches([' ', '\t', '\r', '\n']) == "---";
    let mut lines = text.split_inclusive(['\r', '\n']);
    let first = lines.next().filter(|line| is_fence(line));
    let mut length = first.ok_or("its first line must be ---, which begins the front matter")?.len();
    for line in lines {
        if length > MAX_BYTES {
            return Err(format!("its front matter is past the limit of {MAX_BYTES} bytes"));
        }
        if is_fence(line) {
            return Ok(&text[..length]);
        }
        length += line.len();
    }
    Err("no line of --- ends its front matter".into())
}

struct Reader<I> {
    events: I,
    /// Where the last event or error was.
    line: usize,
}

impl<'a, I: Iterator<Item = Result<(Event<'a>, Span), ScanError>>> Reader<I> {
    fn document(&mut self) -> Result<Value, String> {
        let fields = self.value(0)?.filter(Value::is_object).ok_or("it must be fields such as `name: …`")?;
        match self.next()? {
            Event::StreamEnd { .. } => Ok(fields),
            _ => Err("it holds a second document".into()),
        }
    }

    /// `None` is the end of a list.
    fn value(&mut self, depth: usize) -> Result<Option<Value>, String> {
        if depth > MAX_DEPTH {
            return Err(format!("it is past the limit of {MAX_DEPTH} levels"));
        }
        Ok(Some(match self.next()? {
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. } => unquoted(&value)?,
            Event::Scalar { value, .. } => value.into_owned().into(),
            Event::SequenceStart { .. } => {
                let items = core::iter::from_fn(|| self.value(depth + 1).transpose());
                items.collect::<Result<Vec<_>, _>>()?.into()
            }
            Event::MappingStart { .. } => self.members(depth + 1)?.into(),
            _ => return Ok(None),
        }))
    }

    fn members(&mut self, depth: usize) -> Result<Map<String, Value>, String> {
        let mut members = Map::new();
        loop {
            let name = match self.next()? {
                Event::MappingEnd { .. } => return Ok(members),
                Event::Scalar { value, .. } => value.into_owned(),
                _ => return Err("a key must be text; put a value that begins with { or [ in quotes".into()),
            };
            if members.contains_key(&name) {
                return Err(format!("it has the key {:?} twice", excerpt(name.as_bytes())));
            }
            members.insert(name, self.value(depth)?.unwrap_or_default());
        }
    }

    /// The next event that is about a value, or the end.
    fn next(&mut self) -> Result<Event<'a>, String> {
        loop {
            let (event, span) = self.events.next().ok_or("it ends early")?.map_err(|error| {
                self.line = error.marker().line();
                format!(
                    "{}; text with `: ` or other punctuation needs quotes",
                    excerpt(error.info().as_bytes())
                )
            })?;
            self.line = span.start.line();
            match event {
                Event::Alias { .. }
                | Event::Scalar { tag: Some(_), .. }
                | Event::SequenceStart { tag: Some(_), .. }
                | Event::MappingStart { tag: Some(_), .. } => {
                    return Err(
                        "aliases and tags are not allowed; put text that begins with * or ! in quotes".into(),
                    );
                }
                Event::Scalar { .. }
                | Event::SequenceStart { .. }
                | Event::SequenceEnd { .. }
                | Event::MappingStart { .. }
                | Event::MappingEnd { .. }
                | Event::StreamEnd { .. } => return Ok(event),
                _ => {}
            }
        }
    }
}

/// YAML 1.2.2, section 10.3.2. So `yes` and `2026-01-01` are text.
fn unquoted(text: &str) -> Result<Value, String> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let digits_after = |prefix, radix| {
        text.strip_prefix(prefix).filter(|it| !it.is_empty() && it.chars().all(|c| c.is_digit(radix)))
    };
    let is_decimal = unsigned.starts_with(|c: char| c == '.' || c.is_ascii_digit());
    let number = match text {
        "" | "~" | "null" | "Null" | "NULL" => return Ok(Value::Null),
        "true" | "True" | "TRUE" => return Ok(true.into()),
        "false" | "False" | "FALSE" => return Ok(false.into()),
        ".nan" | ".NaN" | ".NAN" => None,
        _ if matches!(unsigned, ".inf" | ".Inf" | ".INF") => None,
        _ => match (digits_after("0x", 16), digits_after("0o", 8), text.parse::<f64>()) {
            (Some(digits), ..) => u64::from_str_radix(digits, 16).ok().map(Number::from),
            (_, Some(digits), _) => u64::from_str_radix(digits, 8).ok().map(Number::from),
            (.., Ok(real)) if is_decimal => {
                text.parse::<i64>().ok().map(Number::from).or(Number::from_f64(real))
            }
            _ => return Ok(text.into()),
        },
    };
    number
        .map(Value::from)
        .ok_or_else(|| format!("JSON has no number {}; put it in quotes", excerpt(text.as_bytes())))
}
