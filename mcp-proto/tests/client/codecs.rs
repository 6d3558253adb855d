//! Cutting the input anywhere changes no result.

use std::time::Duration;

use mcp_proto::client::{Config, ExchangeEnd};
use mcp_proto::codec::jsonrpc::{Decoder, Invocation, Message, Packet};
use mcp_proto::codec::{Frame, Lines, sse};
use mcp_proto::{Bytes, Object};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::scene::*;

fn cut(input: &[u8], at: &[Index]) -> Vec<Bytes> {
    let mut ends: Vec<usize> =
        at.iter().map(|at| at.index(input.len() + 1)).chain([0, input.len()]).collect();
    ends.sort_unstable();
    ends.windows(2).map(|pair| Bytes::copy_from_slice(&input[pair[0]..pair[1]])).collect()
}

fn cuts() -> impl Strategy<Value = Vec<Index>> {
    prop::collection::vec(any::<Index>(), 0..40)
}

/// Bytes that are dense in what the decoders look for.
fn soup(words: &'static [&'static str]) -> impl Strategy<Value = Vec<u8>> {
    let word = prop_oneof![9 => select(words).prop_map(|word| word.as_bytes().to_vec()), 1 => any::<u8>().prop_map(|byte| vec![byte])];
    prop::collection::vec(word, 0..60).prop_map(|words| words.concat())
}

const SSE_WORDS: &[&str] = &[
    "data", "data:", "data: ", "id:", "event:", "retry:", ":", " ", "\n", "\n", "\n\n", "\r", "\r\n",
    "\u{feff}", "12", "é", "\0",
];
const LINE_WORDS: &[&str] =
    &["{", "}", "[", "]", "\"", "\\", "\"id\":", "\"result\":", "\"method\":", "7", ",", " ", "\n", "\r\n"];

type Parsed = (Vec<(String, Frame)>, Option<String>, Option<Duration>);

fn parse_events(pieces: Vec<Bytes>, limit: usize) -> Parsed {
    let (mut parser, mut events) = (sse::Parser::new(limit), Vec::new());
    for mut piece in pieces {
        events.extend(
            std::iter::from_fn(|| parser.next(&mut piece))
                .map(|event| (event.name().into(), event.into_data())),
        );
    }
    (events, parser.last_event_id().map(String::from), parser.retry())
}

fn parse_lines(pieces: Vec<Bytes>, limit: usize) -> Vec<Frame> {
    let (mut decoder, mut lines) = (Lines::new(limit), Vec::new());
    for mut piece in pieces {
        lines.extend(std::iter::from_fn(|| decoder.next(&mut piece)));
    }
    lines.into_iter().chain(decoder.finish()).collect()
}

/// The standard's algorithm as it is written: on the whole stream, line by line.
fn events_by_the_book(stream: &[u8]) -> Parsed {
    let stream = String::from_utf8_lossy(stream);
    let stream = stream.strip_prefix('\u{feff}').unwrap_or(&stream).replace("\r\n", "\n").replace('\r', "\n");
    let (mut events, mut last_id, mut retry) = Parsed::default();
    let (mut name, mut data, mut id) = ("", String::new(), None);
    for line in stream.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')) {
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        match (field, value.strip_prefix(' ').unwrap_or(value)) {
            _ if line.is_empty() => {
                last_id.clone_from(&id);
                if data.pop().is_some() {
                    events.push((
                        if name.is_empty() { "message" } else { name }.into(),
                        Frame::Whole(data.into()),
                    ));
                }
                (name, data) = ("", String::new());
            }
            ("event", value) => name = value,
            ("data", value) => data.extend([value, "\n"]),
            ("id", value) if !value.contains('\0') => id = Some(value.into()),
            ("retry", value) if !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit()) => {
                retry = Some(ms(value.parse().unwrap_or(u64::MAX)));
            }
            _ => {}
        }
    }
    (events, last_id, retry)
}

#[test]
fn a_string_in_place_of_a_message_is_not_quoted() {
    let line = format!("\"{}\"", "\x7f".repeat(1000));
    let malformed = Decoder::new().decode(line.into()).unwrap_err();
    let words = malformed.error().to_string();
    assert!(words.contains("string, expected an object") && words.len() < 100, "{words}");
}

proptest! {
    #[test]
    fn events_are_the_same_however_they_are_cut(stream in soup(SSE_WORDS), at in cuts(), limit in 0..40_usize) {
        prop_assert_eq!(parse_events(cut(&stream, &at), limit), parse_events(cut(&stream, &[]), limit));
    }

    #[test]
    fn events_follow_the_standard(stream in soup(SSE_WORDS), at in cuts()) {
        let stream = String::from_utf8_lossy(&stream).into_owned().into_bytes();
        prop_assert_eq!(parse_events(cut(&stream, &at), usize::MAX), events_by_the_book(&stream));
    }

    #[test]
    fn written_events_read_back(name in "[a-z: ]{1,8}", id in "[a-z: ]{0,8}", data in "[a-z: \r\n]{0,20}", at in cuts()) {
        let mut stream = Vec::new();
        sse::write_comment(&mut stream, &data);
        sse::write_retry(&mut stream, ms(7));
        sse::write_event(&mut stream, Some(&name), Some(&id), data.as_bytes());
        let data = Frame::Whole(data.replace("\r\n", "\n").replace('\r', "\n").into());
        prop_assert_eq!(parse_events(cut(&stream, &at), 100), (vec![(name, data)], Some(id), Some(ms(7))));
    }

    #[test]
    fn lines_are_the_same_however_they_are_cut(stream in soup(LINE_WORDS), at in cuts(), limit in 0..60_usize) {
        prop_assert_eq!(parse_lines(cut(&stream, &at), limit), parse_lines(cut(&stream, &[]), limit));
        let lines = stream.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
        let lines: Vec<_> = lines.map(|line| Frame::Whole(line.to_vec().into())).collect();
        prop_assert_eq!(parse_lines(cut(&stream, &at), usize::MAX), lines);
    }

    #[test]
    fn messages_survive_framing_and_cuts(id: u64, method: String, name: String, value: String, at in cuts()) {
        let params = Object::new().with(name, &*value);
        let messages = [
            Message::Request(id.into(), Invocation::new(method.clone(), params.clone())),
            Message::Notification(Invocation::new(method, Object::new())),
            Message::Response(Some(value.into()), Ok(params)),
        ];
        let stream: Vec<u8> = messages.iter().flat_map(|message| [&message.encode()[..], b"\n"].concat()).collect();
        let decoded = parse_lines(cut(&stream, &at), usize::MAX).into_iter().map(|frame| {
            let Frame::Whole(line) = frame else { panic!("{frame:?}") };
            let Ok(Packet::Single(message)) = Decoder::new().strict().decode(line) else { panic!() };
            message
        });
        prop_assert_eq!(decoded.collect::<Vec<_>>(), messages);
    }

    #[test]
    fn a_reply_is_the_same_however_its_body_is_cut(words: String, is_framed: bool, is_packed: bool, at in cuts()) {
        let mut scene = Scene::http(Config::new()).stateless();
        let (call, request) = scene.call_tool();
        let reply = request.result(text(&words));
        let body = if is_framed { event(&reply).replace('\n', "\r\n") } else { reply.to_string() }.into_bytes();
        let (body, encoding) = if is_packed { (crate::http::gzip(&body), "gzip") } else { (body, "identity") };
        scene.head(&request, 200, &[if is_framed { SSE } else { JSON }, ("Content-Encoding", encoding)]);
        cut(&body, &at).iter().for_each(|piece| scene.body(&request, piece));
        scene.end(&request, ExchangeEnd::Complete);
        prop_assert_eq!(scene.text(call), words);
    }
}

#[test]
fn ids_are_keys_by_their_text_and_numbers_by_their_value() {
    use mcp_proto::codec::jsonrpc::RequestId;

    let id = |text: &str| RequestId::try_from(text.parse::<mcp_proto::Json>().unwrap());
    let sevens = ["7", "7.0", r#""7""#].map(|text| id(text).unwrap());
    assert!(sevens.iter().all(|seven| seven.to_u64() == Some(7)));
    assert_eq!(std::collections::HashSet::from(sevens.clone()).len(), 3);
    assert_eq!((&sevens[0], &sevens[2]), (&RequestId::from(7), &RequestId::from("7")));
    assert!(["null", "{}", "true"].iter().all(|text| id(text).is_err()));
}

#[test]
fn a_malformed_request_shows_its_id_and_the_code_to_answer_with() {
    use mcp_proto::ErrorCode;

    for (text, code) in [
        (r#"{"jsonrpc":"2.0","id":3,"method":"m","params":[1]}"#, ErrorCode::INVALID_REQUEST),
        (r#"{"jsonrpc":"2.0","id":3,"method":"m","params":{"#, ErrorCode::PARSE_ERROR),
    ] {
        let malformed = Decoder::new().strict().decode(text.into()).unwrap_err();
        assert_eq!((malformed.code(), malformed.envelope().id()), (code, Some(&3.into())));
    }
}

#[test]
fn an_invocations_parameters_become_a_type_of_the_model() {
    let params = mcp_proto::Object::new().with("maxTokens", 7_u64);
    let invocation = mcp_proto::codec::jsonrpc::Invocation::new("sampling/createMessage", params);
    assert_eq!(mcp_proto::model::SamplingRequest::from(invocation.into_params()).max_tokens(), Some(7));
}
