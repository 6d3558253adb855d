//! `Json` checks, takes apart and writes text as serde_json would.

#![allow(clippy::unwrap_used)]

use mcp_proto::codec::jsonrpc::Decoder;
use mcp_proto::model::Content;
use mcp_proto::{ErrorCode, Json};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::Value;
use serde_json::value::RawValue;

fn strings() -> impl Strategy<Value = String> {
    let pieces = &[
        "text",
        "a",
        " ",
        "é",
        "😀",
        "[",
        "]",
        "{",
        "}",
        ",",
        ":",
        "u",
        r#"\""#,
        r"\\",
        r"\/",
        r"\b",
        r"\f",
        r"\n",
        r"\r",
        r"\t",
        r"\u0000",
        r"\u00E9",
        r"\u20ac",
        r"\ud83d\ude00",
        r"\ud83d",
        r"\ude00",
    ][..];
    prop::collection::vec(select(pieces), 0..6).prop_map(|pieces| format!("\"{}\"", pieces.concat()))
}

fn documents() -> impl Strategy<Value = String> {
    let scalars = select(&["null", "true", "0", "-1.5e+3", r#""text""#][..]).prop_map(String::from);
    prop_oneof![scalars, strings()].prop_recursive(4, 40, 5, |inner| {
        let names = prop_oneof![select(&[r#""type""#, r#""text""#][..]).prop_map(String::from), strings()];
        let spaces = || select(&["", "", " ", "\r\n\t"][..]);
        let items =
            (spaces(), inner, spaces()).prop_map(|(before, value, after)| [before, &value, after].concat());
        let members = (spaces(), names, spaces(), items.clone())
            .prop_map(|(before, name, after, value)| format!("{before}{name}{after}:{value}"));
        prop_oneof![
            prop::collection::vec(items, 0..5).prop_map(|items| format!("[{}]", items.join(","))),
            prop::collection::vec(members, 0..5).prop_map(|members| format!("{{{}}}", members.join(","))),
        ]
    })
}

/// A document with one byte replaced, put in or taken out.
fn damaged_documents() -> impl Strategy<Value = Vec<u8>> {
    let bytes = prop::option::of(select(&b"\"\\{}[],:-+.0e1ut \n\x00\x1f\xc3"[..]));
    (documents(), any::<Index>(), 0..2_usize, bytes).prop_map(|(text, place, removed, byte)| {
        let (mut text, at) = (text.clone().into_bytes(), place.index(text.len()));
        text.splice(at..at + removed, byte);
        text
    })
}

/// Runs of every length up to a few blocks, between characters on both sides of those that need an escape.
fn texts() -> impl Strategy<Value = String> {
    let ends = select(&['"', '\\', '\n', '\0', '\x1f', ' ', '!', '#', '[', ']', '\x7f', '¢', 'ܐ'][..]);
    let runs = (0..300_usize, ends).prop_map(|(length, end)| format!("{}{end}", "a".repeat(length)));
    prop::collection::vec(runs, 0..4).prop_map(|runs| runs.concat())
}

/// Prose that spans several blocks, in which a few pieces are rare, broken or end the string.
fn long_strings() -> impl Strategy<Value = String> {
    let usual = select(&["a", "n", "some words ", "é", r#"\""#, r"\n", r"\t"][..]);
    let rare = select(&[r"\\", r"\/", r"\u00e9", r"\u00", r"\x", "\\", "\"", "\n", "\",\""][..]);
    let pieces = prop::collection::vec(prop_oneof![100 => usual, 1 => rare], 0..200);
    pieces.prop_map(|pieces| format!("[\"{}\"]", pieces.concat()))
}

fn taken_apart(json: &Json) -> Value {
    assert_eq!(json.as_text(), json.as_text().trim());
    match (json.to_object(), json.to_array(), json.to_str()) {
        (Some(members), None, None) => {
            members.iter().map(|(name, value)| (name, taken_apart(value))).collect()
        }
        (None, Some(items), None) => items.iter().map(taken_apart).collect(),
        (None, None, Some(text)) => text.into(),
        (None, None, None) => json
            .decode::<Value>()
            .ok()
            .filter(|it| it.is_null() || it.is_boolean() || it.is_number())
            .unwrap(),
        several => panic!("{json} is {several:?}"),
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(3000))]

    #[test]
    fn every_part_is_what_serde_json_reads(text in documents()) {
        let json = Json::parse(text).unwrap();
        prop_assert_eq!(taken_apart(&json), json.decode::<Value>().unwrap());
    }

    #[test]
    fn what_is_valid_is_what_serde_json_accepts(text in damaged_documents()) {
        let is_valid = serde_json::from_slice::<&RawValue>(&text).is_ok();
        prop_assert_eq!(Json::parse(text.clone()).is_ok(), is_valid);
        let message = [br#"{"jsonrpc":"2.0","method":"m","params":"#, &text[..], b"}"].concat();
        let is_valid = serde_json::from_slice::<&RawValue>(&message).is_ok();
        let code = Decoder::new().strict().decode(message.into()).err().map(|malformed| malformed.code());
        prop_assert_eq!(code != Some(ErrorCode::PARSE_ERROR), is_valid);
    }

    #[test]
    fn a_long_string_ends_where_serde_json_ends_it(text in long_strings()) {
        let ours = Json::parse(text.clone()).ok().map(|json| taken_apart(&json));
        prop_assert_eq!(ours, serde_json::from_str::<Value>(&text).ok());
    }

    #[test]
    fn a_string_is_written_as_serde_json_writes_it_and_read_back(text in texts()) {
        let written = Json::from(&*text);
        prop_assert_eq!(written.as_text(), serde_json::to_string(&text).unwrap());
        let read = Json::parse(written.as_bytes().to_vec()).unwrap();
        prop_assert_eq!(read.to_str().unwrap(), text);
    }

    #[test]
    fn objects_and_arrays_are_told_apart_at_any_depth(
        are_objects in prop::collection::vec(any::<bool>(), 1..300),
        wrong in any::<Index>(),
    ) {
        let starts: String = are_objects.iter().map(|&is_object| if is_object { r#"{"":"# } else { "[" }).collect();
        let mut ends: Vec<_> = are_objects.iter().rev().map(|&is_object| if is_object { "}" } else { "]" }).collect();
        prop_assert!(Json::parse([&starts, "0", &ends.concat()].concat()).is_ok());
        let end = wrong.get_mut(&mut ends);
        *end = if *end == "]" { "}" } else { "]" };
        prop_assert!(Json::parse([&starts, "0", &ends.concat()].concat()).is_err());
    }

    #[test]
    fn a_block_of_text_is_what_serde_json_reads(text in documents()) {
        let json = Json::parse(text).unwrap();
        let value = json.decode::<Value>().unwrap();
        let expected = if value["type"] == "text" { value["text"].as_str() } else { value.as_str() };
        let block = json.decode::<Content>().ok();
        prop_assert_eq!(block.as_ref().and_then(Content::as_text), expected);
    }
}
