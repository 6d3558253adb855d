//! Gemini's declarations, replies and results.

use mcp_llm::{Api, ChangeKind, Function, Options, Outputs, Reply, ToolCall};
use mcp_proto::ErrorKind;
use mcp_proto::model::Tool;
use serde_json::{Value, json};

use crate::outputs::{answer, media, result};
use crate::replies::{assemble, messages};
use crate::support::*;

fn gemini(schema: Value) -> Function {
    convert(schema, &Options::new().with_api(Api::Gemini))
}

#[test]
fn other_keywords_are_rewritten_or_described_and_reported() {
    let base = json!({"type": "object", "properties": {"a": {"type": "number"}}, "required": ["a"]});
    for (x, expected, kind) in [
        (json!({"const": "a"}), json!({"enum": ["a"]}), ChangeKind::Repaired),
        (
            json!({"const": true}),
            json!({"type": "boolean", "description": "(const: true)"}),
            ChangeKind::Described,
        ),
        (
            json!({"type": "string", "nullable": true}),
            json!({"type": ["string", "null"]}),
            ChangeKind::Repaired,
        ),
        (
            json!({"description": "D", "pattern": "^a"}),
            json!({"description": "D (pattern: \"^a\")"}),
            ChangeKind::Described,
        ),
        (json!({"$schema": "s", "x-order": 1}), json!({}), ChangeKind::Dropped),
        (
            json!({"oneOf": [{"minimum": 1}, true]}),
            json!({"anyOf": [{"minimum": 1}, {}]}),
            ChangeKind::Loosened,
        ),
        (
            json!({"allOf": [base, {"properties": {"a": {"type": "integer"}, "b": {}}, "required": ["b"]}]}),
            json!({"type": "object", "properties": {"a": {"type": "integer"}, "b": {}}, "required": ["a", "b"]}),
            ChangeKind::Repaired,
        ),
    ] {
        let function = gemini(with_x(x));
        assert_eq!(parameters(&function), with_x(expected));
        assert!(reports(&function, kind, "#/properties/x"), "{:?}", function.changes());
    }
    let sound = with_x(json!({"type": "array", "items": {"enum": [1, 2.5]}, "maxItems": 2, "title": "X"}));
    assert!(parameters(&gemini(sound.clone())) == sound && gemini(sound).changes().is_empty());
}

#[test]
fn references_stand_alone_and_a_cycle_passes_an_optional_property() {
    let (node, list) = (json!({"$ref": "#/definitions/Node"}), json!({"$ref": "#/definitions/List"}));
    let function = gemini(json!({
        "properties": {"x": {"$ref": "#/definitions/Node", "description": "D"}, "y": list},
        "definitions": {
            "Node": {"properties": {"id": {}, "children": {"items": node}}, "required": ["id", "children"]},
            "List": {"items": list},
        },
    }));
    let node = json!({"$ref": "#/$defs/Node"});
    let expected = json!({
        "type": "object",
        "properties": {"x": {"description": "D", "anyOf": [node]}, "y": {"$ref": "#/$defs/List"}},
        "$defs": {
            "Node": {"properties": {"id": {}, "children": {"items": node}}, "required": ["id"], "description": "(required: [\"children\"])"},
            "List": {"items": {}},
        },
    });
    assert_eq!(parameters(&function), expected);
}

#[test]
fn merging_ends_where_it_recurs_or_explodes() {
    let extended = |name: String| json!({"allOf": [{"$ref": format!("#/$defs/{name}")}, {"type": "object"}]});
    let with = |definitions: Value| json!({"properties": {"x": {"$ref": "#/$defs/0"}}, "$defs": definitions});
    let function = gemini(with(json!({"0": {"properties": {"next": extended("0".into())}}})));
    assert_eq!(parameters(&function)["$defs"]["0"]["properties"]["next"]["properties"], json!({"next": {}}));

    let next = |n: usize| extended((n + 1).to_string());
    let doubling = (0..60).map(|n| (n.to_string(), json!({"properties": {"a": next(n), "b": next(n)}})));
    let error =
        Function::new(&tool(with(doubling.collect())), &Options::new().with_api(Api::Gemini)).unwrap_err();
    assert!(error.kind() == ErrorKind::Limit && error.to_string().contains("too large"), "{error}");
}

#[test]
fn a_name_starts_with_a_letter_and_nothing_is_strict() {
    let function =
        Function::new(&Tool::new("3d"), &Options::new().with_api(Api::Gemini).with_strict(true)).unwrap();
    assert!(function.name().starts_with("_3d_") && !function.is_strict());
    assert_eq!(function.changes()[1].detail(), "not strict, because Gemini has no strict mode");
}

fn chunk(parts: Value, reason: Option<&str>) -> Value {
    json!({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": reason}], "usageMetadata": {"totalTokenCount": 3}})
}

fn parts() -> Value {
    json!([
        {"text": "Hmm.", "thought": true},
        {"text": "One moment."},
        {"functionCall": {"name": "f", "args": {"x": 1}}, "thoughtSignature": "c2ln"},
        {"functionCall": {"id": "b", "name": "g"}},
        {"text": "", "thoughtSignature": "ZW5k"},
    ])
}

pub fn streamed() -> Reply {
    let pieces = [
        json!([{"text": "Hm", "thought": true}]),
        json!([{"text": "m.", "thought": true}, {"text": "One "}]),
        json!([{"text": "moment."}, parts()[2]]),
        json!([{"text": ""}, parts()[3]]),
    ];
    let end = chunk(json!([parts()[4]]), Some("STOP"));
    assemble(Api::Gemini, pieces.map(|parts| chunk(parts, None)).into_iter().chain([end])).unwrap()
}

#[test]
fn a_stream_gives_the_turn_that_the_whole_reply_has() {
    let whole = chunk(parts(), Some("STOP"));
    let parse = |body: Value| Reply::parse(Api::Gemini, &body.to_string()).unwrap();
    for reply in [streamed(), parse(json!([whole])), parse(whole)] {
        assert_eq!(messages(&reply), json!([{"role": "model", "parts": parts()}]));
        let calls =
            Vec::from_iter(reply.calls().iter().map(|call| [call.id(), call.name(), call.arguments()]));
        assert_eq!(calls, [["call_0", "f", r#"{"x":1}"#], ["b", "g", "{}"]]);
        assert_eq!((reply.text(), reply.cut_short_by()), ("One moment.", None));
        assert_eq!(value(reply.usage().unwrap()), json!({"totalTokenCount": 3}));
    }
}

#[test]
fn any_end_but_stop_is_early() {
    for reason in [
        "MAX_TOKENS",
        "MALFORMED_FUNCTION_CALL",
        "TOO_MANY_TOOL_CALLS",
        "MISSING_THOUGHT_SIGNATURE",
        "SAFETY",
    ] {
        let reply = assemble(Api::Gemini, [json!({"candidates": [{"finishReason": reason}]})]).unwrap();
        assert_eq!((reply.cut_short_by(), reply.refusal().is_some()), (Some(reason), reason == "SAFETY"));
        assert!(reply.messages().is_empty());
    }
    let blocked = assemble(Api::Gemini, [json!({"promptFeedback": {"blockReason": "OTHER"}})]).unwrap();
    assert_eq!(blocked.refusal(), Some("The API withheld the answer: OTHER."));
}

#[test]
fn failures_are_errors() {
    let (call, error) =
        (chunk(json!([parts()[2]]), None), json!({"error": {"code": 429, "message": "Quota"}}));
    for (events, kind) in [
        (vec![call.clone()], ErrorKind::Disconnected),
        (vec![call.clone(), error.clone()], ErrorKind::Http),
        (vec![json!([chunk(json!([]), Some("STOP")), error])], ErrorKind::Http),
        (
            vec![chunk(json!([{"functionCall": {"name": "f", "willContinue": true}}]), Some("STOP"))],
            ErrorKind::Protocol,
        ),
        (vec![call; 4097], ErrorKind::Limit),
    ] {
        assert_eq!(assemble(Api::Gemini, events).unwrap_err().kind(), kind);
    }
}

#[test]
fn results_are_one_turn_of_texts_that_quote_only_the_apis_ids() {
    let (reply, mut outputs) = (streamed(), Outputs::new(Api::Gemini));
    outputs.push(&reply.calls()[0], &result(json!({"content": [], "structuredContent": {"$ref": "#"}})));
    outputs.push(
        &reply.calls()[1],
        &result(json!({"content": [{"type": "text", "text": "no"}], "isError": true})),
    );
    outputs.push(&ToolCall::new("", "h", "{}"), &result(json!({"content": []})));
    let parts = json!([
        {"functionResponse": {"name": "f", "response": {"output": r##"{"$ref":"#"}"##}}},
        {"functionResponse": {"id": "b", "name": "g", "response": {"error": "no"}}},
        {"functionResponse": {"name": "h", "response": {"output": "[no output]"}}},
    ]);
    assert_eq!(
        outputs.finish().iter().map(value).collect::<Value>(),
        json!([{"role": "user", "parts": parts}])
    );
}

#[test]
fn media_are_parts_of_their_result() {
    let response = |outputs| answer(outputs, &media()).0[0]["parts"][0]["functionResponse"].clone();
    let inline = |media_type| json!({"inlineData": {"mimeType": media_type, "data": "aGk="}});
    let with_media = response(Outputs::new(Api::Gemini));
    assert_eq!(with_media["parts"], json!([inline("image/jpeg"), inline("application/pdf")]));
    let text = with_media["response"]["output"].as_str().unwrap();
    assert!(
        text.starts_with("[image/jpeg: see attachment 1 of this result]\n[audio/mpeg of 2 bytes left out"),
        "{text}"
    );
    assert!(response(Outputs::new(Api::Gemini).with_images(false).with_files(false)).get("parts").is_none());
}
