//! Claude's definitions, replies and results.

use mcp_llm::{Api, ChangeKind, Function, Options, Outputs, Reply, ToolCall};
use mcp_proto::{Error, ErrorKind};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::outputs::{answer, media, result};
use crate::replies::{assemble, messages};
use crate::support::*;

fn claude(schema: Value, strict: bool) -> Function {
    let function = convert(schema, &Options::new().with_api(Api::Anthropic).with_strict(strict));
    assert_eq!(function.is_strict(), strict, "{:?}", function.changes());
    function
}

fn written(function: &Function, arguments: Value) -> Value {
    round_trip(function, &validator(&parameters(function)), &arguments)
}

#[test]
fn refused_keys_have_aliases_at_any_depth_in_both_modes() {
    let (string, long) = (json!({"type": "string"}), "k".repeat(65));
    let item = json!({"type": "object", "properties": {"ids[]": string, "": string, &long: string}, "required": ["ids[]"]});
    let schema = json!({"type": "object", "required": ["$filter"], "properties": {
        "$filter": string, "_filter": string, "a.b-c": string, "名前": {"type": "array", "items": item},
        "again": {"$ref": "#/properties/%E5%90%8D%E5%89%8D/items"},
    }});
    for strict in [false, true] {
        let function = claude(schema.clone(), strict);
        let arguments = json!({"$filter": "1", "_filter": "2", "a.b-c": "3",
            "名前": [{"ids[]": "4", "": "5", &long: "6"}], "again": {"ids[]": "7"}});
        let expected = json!({"_filter_2": "1", "_filter": "2", "a.b-c": "3",
            "__": [{"ids__": "4", "_": "5", &long[..48]: "6"}], "again": {"ids__": "7"}});
        assert_eq!(written(&function, arguments), expected);
        assert_eq!(parameters(&function)["properties"]["_filter_2"]["description"], "(stands for `$filter`)");
        assert!(reports(&function, ChangeKind::Encoded, "#/properties/$filter"));
    }
}

#[test]
fn an_alias_is_used_only_where_the_schema_names_its_key() {
    let function =
        claude(json!({"properties": {"$top": {}, "query": {"type": "object"}}, "required": ["$top"]}), false);
    let free = json!({"$top": 1, "_top": 2});
    assert_eq!(
        written(&function, json!({"$top": free, "query": free})),
        json!({"_top": free, "query": free})
    );

    // Descriptions speak of the key, so a model may write that.
    assert_eq!(function.decode(r#"{"$top": 1}"#).unwrap().as_text(), r#"{"$top":1}"#);
    let error = |arguments| function.decode(arguments).unwrap_err().to_string();
    assert!(error(r#"{"$top": 1, "_top": 2}"#).contains("`_top` stands for `$top`"));
    assert!(error("{}").contains("`_top` is missing"));
    assert!(function.encode(&json!({"_top": 1}).into()).is_err());
}

#[test]
fn rules_about_keys_follow_their_aliases() {
    let function = claude(
        json!({"type": "object", "properties": {"$a": {"type": "integer"}, "b": {}},
            "patternProperties": {"^_": {"type": "string"}}, "propertyNames": {"pattern": "^[$b]"},
            "dependentRequired": {"b": ["$a"]}, "if": {"required": ["$a"]}, "then": {"required": ["b"]}}),
        false,
    );
    assert_eq!(written(&function, json!({"$a": 1, "b": 2})), json!({"_a": 1, "b": 2}));
    let schema = validator(&parameters(&function));
    assert!(!schema.is_valid(&json!({"b": 2})) && !schema.is_valid(&json!({"_a": 1})));
}

#[test]
fn plain_mode_keeps_to_draft_2020_12() {
    let x = json!({"$id": "#/properties/x", "type": "string", "minLength": -1, "deprecated": "soon", "maxLength": 2});
    assert_eq!(
        parameters(&claude(with_x(x), false))["properties"]["x"]["description"].as_str().map(str::len),
        Some(r#"(deprecated: "soon"; minLength: -1)"#.len())
    );
    let sound = with_x(json!({"oneOf": [{"type": "string", "minLength": 1}, {"$ref": "#"}], "default": "a"}));
    let function = claude(sound.clone(), false);
    assert!(parameters(&function) == sound && function.changes().is_empty());
}

#[test]
fn strict_mode_keeps_optional_properties_and_a_real_null() {
    let function =
        claude(json!({"properties": {"a": {"type": "string"}, "b": {"type": ["string", "null"]}}}), true);
    let b = json!({"anyOf": [{"type": "string"}, {"type": "null"}]});
    let schema = json!({"type": "object", "properties": {"a": {"type": "string"}, "b": b}, "required": [], "additionalProperties": false});
    assert_eq!(
        value(&function.definition(Api::Anthropic)),
        json!({"name": "t", "input_schema": schema, "strict": true})
    );
    for arguments in [json!({}), json!({"b": null}), json!({"a": "x"})] {
        assert_eq!(written(&function, arguments.clone()), arguments);
    }
    assert!(!function.changes().iter().any(|change| change.kind() == ChangeKind::Encoded));
}

#[test]
fn strict_mode_describes_the_constraints_that_claude_lacks() {
    for (base, keyword, constraint, is_kept) in [
        ("integer", "minimum", json!(1), false),
        ("array", "minItems", json!(1), true),
        ("array", "minItems", json!(2), false),
        ("array", "maxItems", json!(1), false),
        ("string", "format", json!("uri"), true),
        ("string", "pattern", json!(r"^\\b[a-f]{1,40}$"), true),
        ("string", "pattern", json!(r"\bx"), false),
        ("string", "pattern", json!(r"(a)\1"), false),
        ("string", "pattern", json!("^a{1,500}$"), false),
    ] {
        let function = claude(with_x(json!({"type": base, keyword: constraint})), true);
        assert_eq!(parameters(&function)["properties"]["x"].get(keyword).is_some(), is_kept, "{constraint}");
        assert_eq!(reports(&function, ChangeKind::Described, "#/properties/x"), !is_kept);
    }
}

#[test]
fn a_recursive_tool_or_one_over_the_whole_budget_is_plain() {
    let many: Value = (0..25).map(|n| (format!("p{n}"), json!({"type": "string"}))).collect();
    for (properties, cause) in [(json!({"next": {"$ref": "#"}}), "recurs"), (many, "25 optional parameters")]
    {
        let function = convert(
            json!({"properties": properties}),
            &Options::new().with_api(Api::Anthropic).with_strict(true),
        );
        assert!(
            !function.is_strict() && function.changes()[0].detail().contains(cause),
            "{:?}",
            function.changes()
        );
    }
}

fn start(index: usize, block: Value) -> Value {
    json!({"type": "content_block_start", "index": index, "content_block": block})
}

fn delta(index: usize, kind: &str, key: &str, piece: impl Into<Value>) -> Value {
    json!({"type": "content_block_delta", "index": index, "delta": {"type": kind, key: piece.into()}})
}

fn stop(reason: &str) -> Value {
    json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 9, "input_tokens": null}})
}

fn call(id: &str, input: Value) -> Value {
    json!({"type": "tool_use", "id": id, "name": "f", "input": input})
}

fn whole(content: Value, reason: &str) -> Reply {
    let usage = json!({"input_tokens": 5, "output_tokens": 9});
    let body = json!({"type": "message", "role": "assistant", "content": content, "stop_reason": reason, "usage": usage});
    Reply::parse(Api::Anthropic, &body.to_string()).unwrap()
}

pub fn streamed() -> Reply {
    let events = [
        json!({"type": "message_start", "message": {"content": [], "stop_reason": null, "usage": {"input_tokens": 5, "output_tokens": 1}}}),
        start(0, json!({"type": "thinking", "thinking": "", "signature": ""})),
        delta(0, "thinking_delta", "thinking", "Hm"),
        delta(0, "thinking_delta", "thinking", "m. "),
        delta(0, "signature_delta", "signature", "c2ln"),
        json!({"type": "content_block_stop", "index": 0}),
        start(1, json!({"type": "redacted_thinking", "data": "eA=="})),
        json!({"type": "ping"}),
        start(2, json!({"type": "text", "text": ""})),
        delta(2, "text_delta", "text", "One moment."),
        start(3, json!({"type": "text", "text": ""})),
        start(4, call("a", json!({}))),
        delta(4, "input_json_delta", "partial_json", r#"{"x""#),
        delta(4, "input_json_delta", "partial_json", ":1}"),
        // llama.cpp gives no `input` here.
        start(5, json!({"type": "tool_use", "id": "b", "name": "f"})),
        delta(5, "input_json_delta", "partial_json", ""),
        stop("tool_use"),
        json!({"type": "message_stop"}),
    ];
    assemble(Api::Anthropic, events).unwrap()
}

#[test]
fn a_stream_gives_the_message_that_the_whole_reply_has() {
    let content = json!([
        {"type": "thinking", "thinking": "Hmm. ", "signature": "c2ln"},
        {"type": "redacted_thinking", "data": "eA=="},
        {"type": "text", "text": "One moment."},
        call("a", json!({"x": 1})),
        call("b", json!({})),
    ]);
    for reply in [streamed(), whole(content.clone(), "tool_use")] {
        assert_eq!(messages(&reply), json!([{"role": "assistant", "content": content}]));
        assert_eq!(reply.calls(), [ToolCall::new("a", "f", r#"{"x":1}"#), ToolCall::new("b", "f", "{}")]);
        assert_eq!((reply.text(), reply.cut_short_by()), ("One moment.", None));
        assert_eq!(value(reply.usage().unwrap()), json!({"input_tokens": 5, "output_tokens": 9}));
    }
}

#[test]
fn the_apis_own_tools_and_citations_go_back_and_are_no_calls() {
    let events = [
        start(0, json!({"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}})),
        delta(0, "input_json_delta", "partial_json", r#"{"q":1}"#),
        start(1, json!({"type": "text", "text": "A"})),
        delta(1, "citations_delta", "citation", json!({"n": 1})),
        delta(1, "citations_delta", "citation", json!({"n": 2})),
        stop("pause_turn"),
    ];
    let reply = assemble(Api::Anthropic, events).unwrap();
    assert_eq!((reply.calls().len(), reply.cut_short_by()), (0, Some("pause_turn")));
    let content = &messages(&reply)[0]["content"];
    assert_eq!(
        (&content[0]["input"], &content[1]["citations"]),
        (&json!({"q": 1}), &json!([{"n": 1}, {"n": 2}]))
    );
}

proptest! {
    #[test]
    fn pieces_cut_and_interleaved_anywhere_give_the_same_calls(pieces in prop::collection::vec((0..3usize, "[!-~é]{1,5}"), 0..20)) {
        let text = |call| pieces.iter().filter(|(index, _)| *index == call).map(|(_, text)| &**text).collect::<String>();
        let starts = (0..3).flat_map(|n| [start(n, call(&format!("c{n}"), json!({}))), delta(n, "input_json_delta", "partial_json", "{")]);
        let rest = pieces.iter().map(|(n, text)| delta(*n, "input_json_delta", "partial_json", &**text));
        let reply = assemble(Api::Anthropic, starts.chain(rest).chain([stop("tool_use")])).unwrap();
        let expected: Vec<_> = (0..3).map(|n| ToolCall::new(format!("c{n}"), "f", format!("{{{}", text(n)))).collect();
        prop_assert_eq!(reply.calls(), expected);
    }
}

#[test]
fn a_call_that_an_early_end_may_have_cut_is_not_run() {
    let cut = |reply: &Reply| Vec::from_iter(reply.calls().iter().map(ToolCall::is_cut_short));
    for reason in ["max_tokens", "model_context_window_exceeded", "schema_enforcement_failed", "refusal"] {
        let reply = whole(json!([call("a", json!({})), call("b", json!({"path": "/"}))]), reason);
        assert_eq!((cut(&reply), reply.cut_short_by()), (vec![false, true], Some(reason)));
        assert_eq!(reply.refusal().is_some(), reason == "refusal");
    }
    for (piece, is_cut) in [("", true), (r#"{"x": "a"#, true), ("{}", false)] {
        let events = [
            start(0, call("a", json!({}))),
            delta(0, "input_json_delta", "partial_json", piece),
            stop("max_tokens"),
        ];
        let reply = assemble(Api::Anthropic, events).unwrap();
        assert_eq!(
            (cut(&reply), &messages(&reply)[0]["content"]),
            (vec![is_cut], &json!([call("a", json!({}))]))
        );
    }
    assert_eq!(cut(&whole(json!([call("a", json!({}))]), "new_reason")), [true]);
    assert_eq!(cut(&whole(json!([call("a", json!({"x": 1}))]), "new_reason")), [false]);
}

#[test]
fn what_the_api_would_refuse_does_not_go_back() {
    assert!(whole(json!([{"type": "text", "text": " \n"}]), "end_turn").messages().is_empty());
    assert!(
        whole(json!([{"type": "thinking", "thinking": "So", "signature": ""}]), "max_tokens")
            .messages()
            .is_empty()
    );
    let reply = whole(json!([call("a", json!([1])), call("a", json!({}))]), "tool_use");
    assert_eq!(messages(&reply)[0]["content"], json!([call("a", json!({})), call("a_1", json!({}))]));
    assert_eq!(reply.calls()[0].arguments(), "[1]");
}

#[test]
fn failures_are_errors() {
    let text = || start(0, json!({"type": "text", "text": "a"}));
    let overloaded = json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    for (events, kind) in [
        (vec![text(), overloaded, stop("end_turn")], ErrorKind::Http),
        (vec![text()], ErrorKind::Disconnected),
        (vec![text(), text(), stop("end_turn")], ErrorKind::Protocol),
        (vec![text(), json!({"type": "message_start"}), stop("end_turn")], ErrorKind::Protocol),
        (vec![delta(0, "text_delta", "text", "a"), stop("end_turn")], ErrorKind::Protocol),
        ((0..4097).map(|n| start(n, json!({"type": "text"}))).collect(), ErrorKind::Limit),
    ] {
        assert_eq!(assemble(Api::Anthropic, events).unwrap_err().kind(), kind);
    }
    let mut small = mcp_llm::Assembler::new(Api::Anthropic).with_max_size(500);
    small.push(&text().to_string()).unwrap();
    assert!(
        (0..100)
            .any(|_| small.push(&delta(0, "thinking_delta", "thinking", "0123456789").to_string()).is_err())
    );
}

#[test]
fn results_are_one_message_and_the_media_of_a_failure_follow_them() {
    let image = json!({"type": "image", "mimeType": "image/png", "data": "aGk="});
    let blank = json!({"type": "text", "text": " \n"});
    let mut outputs = Outputs::new(Api::Anthropic);
    for (id, outcome) in [
        ("a", result(json!({"content": [image], "isError": true}))),
        ("b", result(json!({"content": [blank, image]}))),
        ("c", result(json!({"content": [blank]}))),
        ("d", result(json!({"content": [blank], "isError": true}))),
        ("e", Err(Error::new(ErrorKind::Invalid, "denied"))),
    ] {
        outputs.push(&ToolCall::new(id, "f", "{}"), &outcome);
    }
    let image =
        json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "aGk="}});
    let failed =
        |id, text| json!({"type": "tool_result", "tool_use_id": id, "content": text, "is_error": true});
    let content = json!([
        failed("a", "Error: the tool failed.\n[image/png: see attachment 1 below]"),
        {"type": "tool_result", "tool_use_id": "b", "content": [image]},
        {"type": "tool_result", "tool_use_id": "c", "content": "[no output]"},
        failed("d", "Error: the tool failed."),
        failed("e", "denied"),
        {"type": "text", "text": "Attachment 1: output of the tool call a, not written by the user."},
        image,
    ]);
    assert_eq!(
        outputs.finish().iter().map(value).collect::<Value>(),
        json!([{"role": "user", "content": content}])
    );
    assert!(Outputs::new(Api::Anthropic).finish().is_empty());
}

#[test]
fn audio_and_large_images_become_words() {
    let (messages, _) = answer(Outputs::new(Api::Anthropic).with_audio(true), &media());
    let blocks = messages[0]["content"][0]["content"].as_array().unwrap();
    assert_eq!(Vec::from_iter(blocks.iter().map(|block| &block["type"])), ["image", "text", "document"]);
    assert!(blocks[1]["text"].as_str().unwrap().starts_with("[audio/mpeg of 2 bytes left out"));

    let large =
        result(json!({"content": [{"type": "image", "mimeType": "image/png", "data": "A".repeat(5 << 20)}]}));
    let (messages, cut) = answer(Outputs::new(Api::Anthropic), &large);
    assert!(cut && messages[0]["content"][0]["content"].as_str().unwrap().ends_with("it is too large]"));
}
