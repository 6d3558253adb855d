//! `Json` takes its text apart as serde_json would.

#![allow(clippy::unwrap_used)]

use mcp_proto::Json;
use mcp_proto::model::Content;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::Value;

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
    fn a_block_of_text_is_what_serde_json_reads(text in documents()) {
        let json = Json::parse(text).unwrap();
        let value = json.decode::<Value>().unwrap();
        let expected = if value["type"] == "text" { value["text"].as_str() } else { value.as_str() };
        let block = json.decode::<Content>().ok();
        prop_assert_eq!(block.as_ref().and_then(Content::as_text), expected);
    }
}
