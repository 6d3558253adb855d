//! However a stream is cut, its events are those that a plain reading of the WHATWG rules gives.

#![no_main]

use mcp_proto::Bytes;
use mcp_proto::codec::{Frame, sse};

const LIMIT: usize = 48;

/// A name, and the data unless it is past the limit.
type Event = (String, Option<Vec<u8>>);

fn by_the_rules(stream: &[u8]) -> (Vec<Event>, Option<String>) {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let mut rest = stream.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(stream);
    let (mut events, mut name, mut data) = (Vec::new(), String::new(), Vec::new());
    let (mut id, mut last_id) = (None, None);
    while let Some(end) = rest.iter().position(|byte| b"\r\n".contains(byte)) {
        let line = &rest[..end];
        rest = rest[end..].strip_prefix(b"\r\n").unwrap_or(&rest[end + 1..]);
        let mut halves = line.splitn(2, |&byte| byte == b':');
        let (field, value) = (halves.next().unwrap_or_default(), halves.next().unwrap_or_default());
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match field {
            _ if line.is_empty() => {
                let (name, mut data) = (std::mem::take(&mut name), std::mem::take(&mut data));
                last_id.clone_from(&id);
                if data.pop().is_some() {
                    let name = if name.is_empty() { "message".into() } else { name };
                    events.push((name, (data.len() <= LIMIT).then_some(data)));
                }
            }
            b"event" => name = text(value),
            b"data" => data.extend([value, b"\n"].concat()),
            b"id" if !value.contains(&0) => id = Some(text(value)),
            _ => {}
        }
    }
    (events, last_id)
}

fn parse(pieces: Vec<Bytes>) -> (Vec<Event>, Option<String>) {
    let (mut parser, mut events) = (sse::Parser::new(LIMIT), Vec::new());
    for mut piece in pieces {
        while let Some(event) = parser.next(&mut piece) {
            match (event.name().into(), event.into_data()) {
                (name, Frame::Whole(data)) => events.push((name, Some(data.to_vec()))),
                (name, Frame::Skipped(_)) => events.push((name, None)),
                (_, Frame::TooLarge(_)) => {}
            }
        }
    }
    (events, parser.last_event_id().map(String::from))
}

libfuzzer_sys::fuzz_target!(|stream: &[u8]| {
    let expected = by_the_rules(stream);
    assert_eq!(parse(vec![Bytes::copy_from_slice(stream)]), expected);
    assert_eq!(parse(mcp_fuzz::cut(stream)), expected);

    // No text that we write can start another event.
    let (mut written, text) = (Vec::new(), String::from_utf8_lossy(stream));
    sse::write_comment(&mut written, &text);
    sse::write_event(&mut written, Some(&text), Some(&text), stream);
    assert_eq!(by_the_rules(&written).0.len(), 1);
});
