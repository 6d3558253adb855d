//! Plain mode changes only what the API would refuse.

use mcp_llm::{Api, ChangeKind, Function, Options};
use mcp_proto::ErrorKind;
use mcp_proto::model::Tool;
use serde_json::{Map, Value, json};

use crate::support::*;

/// Definitions that each use the next one twice.
pub fn doubling(levels: usize, twice: impl Fn(Value) -> Value) -> Value {
    let level = |n: usize| (format!("d{n}"), twice(json!({"$ref": format!("#/$defs/d{}", n + 1)})));
    let mut definitions: Map<_, _> = (0..levels).map(level).collect();
    definitions.insert(format!("d{levels}"), json!({"type": "string"}));
    json!({"type": "object", "properties": {"x": {"$ref": "#/$defs/d0"}}, "$defs": definitions})
}

#[test]
fn a_sound_schema_is_unchanged_down_to_its_order_and_digits() {
    let schema = r##"{"$schema":"s","type":"object","properties":{"z":{"type":["integer","null"],"maximum":18446744073709551617,"default":1.0},"a":{"oneOf":[{"$ref":"#/$defs/a%20b"},true],"x-y":1}},"$defs":{"a b":{"pattern":"[(?=]\\(?!"}}}"##;
    let function = plain(schema);
    assert_eq!(function.parameters().as_text(), schema);
    assert_eq!(function.changes(), []);
}

#[test]
fn both_shapes_state_strict() {
    let function = Function::new(&Tool::new("t").with_title("Title"), &Options::new()).unwrap();
    let mut body = json!({"name": "t", "description": "Title", "parameters": {"type": "object", "properties": {}}, "strict": false});
    assert_eq!(value(&function.definition(Api::Chat)), json!({"type": "function", "function": body}));
    body["type"] = json!("function");
    assert_eq!(serde_json::to_value(function.definition(Api::Responses)).unwrap(), body);
}

#[test]
fn another_name_is_used_and_made_valid() {
    let named = |name: &str| Function::named(&Tool::new("search"), name, &Options::new()).unwrap();
    assert_eq!((named("search_0").name(), named("search_0").changes()), ("search_0", &[][..]));
    assert!(named("web.search").name().starts_with("web_search_"));
    assert!(reports(&named("web.search"), ChangeKind::Renamed, "name"));
    assert_eq!(named(&"n".repeat(200)).name().len(), 64);
}

#[test]
fn any_root_becomes_an_object_with_properties() {
    let twice = json!(r#"{"type": "object"}"#);
    for root in [
        json!({}),
        json!(true),
        json!([]),
        twice,
        json!({"type": ["object", "null"], "properties": null}),
        json!({"properties": []}),
    ] {
        let function = plain(&root);
        assert_eq!(parameters(&function), json!({"type": "object", "properties": {}}), "{root}");
        assert!(!function.changes().is_empty());
    }
}

#[test]
fn what_the_api_refuses_is_repaired_and_reported() {
    let string = json!({"type": "string"});
    for (written, repaired) in [
        (json!({"type": ["array", "null"]}), json!({"type": ["array", "null"], "items": {}})),
        (json!({"type": "array", "items": true}), json!({"type": "array", "items": {}})),
        (
            json!({"items": [string], "additionalItems": false}),
            json!({"prefixItems": [string], "items": {}, "maxItems": 1}),
        ),
        (
            json!({"items": [string], "additionalItems": string}),
            json!({"prefixItems": [string], "items": string}),
        ),
        (json!("string"), string.clone()),
        (json!({"type": "Int", "minimum": "1"}), json!({"type": "integer", "minimum": 1})),
        (json!({"type": ["string", null, "string"]}), json!({"type": ["string", "null"]})),
        (json!({"type": "date"}), json!({"description": "(type: \"date\")"})),
        (json!({"minimum": 0, "exclusiveMinimum": true}), json!({"minimum": 0, "exclusiveMinimum": 0})),
        (json!({"required": ["a", "a", 1], "anyOf": [], "title": null}), json!({"required": ["a"]})),
        (
            json!({"properties": {"a": {"required": true}}}),
            json!({"properties": {"a": {}}, "required": ["a"]}),
        ),
        (
            json!({"pattern": "^(?!-)", "description": "Id"}),
            json!({"description": "Id (pattern: \"^(?!-)\")"}),
        ),
        (json!({"$ref": "http://127.0.0.1:1/s"}), json!({"description": "($ref: \"http://127.0.0.1:1/s\")"})),
        (json!({"$ref": "#/$defs/gone"}), json!({"description": "($ref: \"#/$defs/gone\")"})),
    ] {
        let function = plain(with_x(written.clone()));
        assert_eq!(parameters(&function), with_x(repaired), "{written}");
        assert!(function.changes().iter().any(|change| change.path() == "#/properties/x"), "{written}");
    }
}

#[test]
fn references_of_every_spelling_still_lead_to_their_target() {
    let target = json!({"type": "integer"});
    for (x, beside) in [
        (json!({"$ref": "#/components/schemas/N"}), json!({"components": {"schemas": {"N": target}}})),
        (json!({"$ref": "#/definitions/N"}), json!({"$defs": {"N": target}})),
        (json!({"$ref": "#n"}), json!({"$defs": {"N": {"$anchor": "n", "type": "integer"}}})),
        (
            json!({"$ref": "n.json"}),
            json!({"$defs": {"N": {"$id": "https://a.example/n.json", "type": "integer"}}}),
        ),
        (json!({"$ref": "#/$defs/T/items/0"}), json!({"$defs": {"T": {"items": [target]}}})),
        (json!({"$ref": "#/$defs/N", "$defs": {"N": target}}), json!({})),
        (
            json!({"$id": "urn:x", "$ref": "#/$defs/N", "$defs": {"N": target}}),
            json!({"$defs": {"N": false}}),
        ),
    ] {
        let mut schema = with_x(x);
        schema.as_object_mut().unwrap().extend(beside.as_object().unwrap().clone());
        for function in [plain(&schema), strict(&schema)] {
            let validator = validator(&parameters(&function));
            assert!(
                validator.is_valid(&json!({"x": 1})) && !validator.is_valid(&json!({"x": "1"})),
                "{schema}"
            );
        }
    }
}

#[test]
fn root_combinators_are_flattened() {
    let function = plain(json!({
        "allOf": [{"$ref": "#/$defs/Base"}],
        "oneOf": [
            {"properties": {"kind": {"const": "a"}, "a": {"type": "string"}}, "required": ["kind", "a"]},
            {"properties": {"kind": {"const": "b"}}, "required": ["kind"]},
        ],
        "$defs": {"Base": {"properties": {"id": {"type": "integer"}}, "required": ["id"], "description": "Base"}},
    }));
    let schema = parameters(&function);
    let kind = json!({"anyOf": [{"const": "a"}, {"const": "b"}]});
    assert_eq!(
        schema["properties"],
        json!({"id": {"type": "integer"}, "kind": kind, "a": {"type": "string"}})
    );
    assert_eq!(schema["required"], json!(["kind", "id"]));
    assert!(schema["description"].as_str().unwrap().starts_with("Base (oneOf: [{"));
    assert!(schema.get("allOf").or(schema.get("oneOf")).is_none());
    assert!(reports(&function, ChangeKind::Described, "#"));
}

#[test]
fn a_key_of_one_branch_at_the_root_keeps_its_schema_beside_another_branch() {
    let branch = |name: &str| json!({"properties": {name: {"type": "string"}}, "required": [name]});
    let flat = validator(&parameters(&plain(json!({"anyOf": [branch("a"), branch("b")]}))));
    assert!(flat.is_valid(&json!({"a": "", "b": ""})));
    assert!(!flat.is_valid(&json!({"a": "", "b": 1})));
}

#[test]
fn options_cover_tighter_endpoints() {
    let schema = json!({"$schema": "s", "type": "object", "$defs": {"N": {"enum": [1, 2]}}, "properties": {
        "n": {"$ref": "#/$defs/N", "description": "Count"}, "next": {"$ref": "#"}}});
    let function = Function::new(&tool(schema).with_name("2fa"), &Options::gemini()).unwrap();
    let n = json!({"type": "integer", "description": "Count\n(enum: [1,2])"});
    assert_eq!(parameters(&function), json!({"type": "object", "properties": {"n": n, "next": {}}}));
    assert!(function.name().starts_with("_2fa"));

    let long = tool(with_x(json!({"type": "integer", "minimum": 1}))).with_description("é".repeat(2000));
    let function = Function::new(&long, &Options::azure().with_strict(true)).unwrap();
    assert_eq!(function.description().unwrap(), "é".repeat(1023) + "…");
    assert_eq!(
        parameters(&function)["properties"]["x"],
        json!({"type": "integer", "description": "(minimum: 1)"})
    );

    let function = convert(with_x(json!({"format": "date"})), &Options::new().with_formats(["uuid"]));
    assert_eq!(parameters(&function), with_x(json!({"description": "(format: \"date\")"})));
}

#[test]
fn a_schema_that_explodes_or_nests_without_end_is_an_error() {
    let bomb = tool(doubling(40, |next| json!({"type": "object", "properties": {"a": next, "b": next}})));
    for strict in [false, true] {
        // Nothing is expanded unless it has to be.
        assert_eq!(Function::new(&bomb, &Options::new().with_strict(strict)).unwrap().is_strict(), strict);
        let error =
            Function::new(&bomb, &Options::new().with_strict(strict).with_inline_refs(true)).unwrap_err();
        assert!(error.kind() == ErrorKind::Limit && error.to_string().contains("too large"), "{error}");
    }
    let mut at_root = doubling(40, |next| json!({"anyOf": [next, next]}));
    at_root["anyOf"] = json!([{"$ref": "#/$defs/d0"}]);
    assert!(Function::new(&tool(at_root), &Options::new()).unwrap_err().to_string().contains("too large"));

    let deep = tool(r#"{"items":"#.repeat(5000) + "{}" + &"}".repeat(5000));
    assert!(Function::new(&deep, &Options::new()).unwrap_err().to_string().contains("128 levels"));
}

#[test]
fn bad_arguments_get_a_message_for_the_model() {
    let function = plain(with_x(json!({"type": "number"})));
    assert_eq!(
        function.decode(r#" {"x": 1.000000000000000000001} "#).unwrap().as_text(),
        r#"{"x":1.000000000000000000001}"#
    );
    for (arguments, words) in [
        ("", "`x` is missing"),
        (r#"{"x": 1"#, "invalid JSON: EOF while parsing an object at line 1 column 7"),
        (r#"{"x": 1}{"x": 2}"#, "trailing characters"),
        ("[1]", "must be one JSON object"),
        (r#"{"x": 1, "y": 2}"#, "`y` is unknown: the parameters are `x`"),
        (&"[".repeat(100_000), "invalid JSON"),
    ] {
        let message = function.decode(arguments).unwrap_err().to_string();
        assert!(message.starts_with("invalid arguments for `t`: ") && message.contains(words), "{message}");
    }
    assert_eq!(plain(json!({})).decode("").unwrap().as_text(), "{}");
    let open = plain(json!({"properties": {"x": {}}, "additionalProperties": true}));
    assert_eq!(open.decode(r#"{"y":2}"#).unwrap().as_text(), r#"{"y":2}"#);
}

#[test]
fn a_pattern_with_a_unicode_class_moves_into_the_description() {
    for (pattern, is_sent) in
        [(r"^[\p{L} ]+$", false), (r"\P{Lu}", false), (r"\pL", false), (r"\\p{2}", true)]
    {
        let schema = with_x(json!({"type": "string", "pattern": pattern}));
        for function in [plain(schema.clone()), strict(schema)] {
            let x = &parameters(&function)["properties"]["x"];
            assert_eq!((x["pattern"] == pattern, x["description"].is_string()), (is_sent, !is_sent), "{x}");
        }
    }
}

#[test]
fn keys_of_a_refused_pattern_stay_allowed() {
    let rules = json!({r"^\p{L}+$": {"type": "string"}, "^_": {"type": "number"}});
    let function = plain(
        json!({"type": "object", "properties": {"a": {}}, "patternProperties": rules, "additionalProperties": false}),
    );
    let (sent, arguments) = (parameters(&function), json!({"é": "x", "_n": 1}));
    assert_eq!(sent["patternProperties"], json!({"^_": {"type": "number"}}));
    assert!(sent["description"].as_str().unwrap().contains("p{L}"));
    assert!(validator(&sent).is_valid(&arguments) && function.decode(&arguments.to_string()).is_ok());
}

#[test]
fn llama_cpp_gets_nothing_that_costs_it_its_grammar() {
    let list = json!({"type": "array", "items": {"type": "string", "pattern": "^\\d$"}, "maxItems": 5000});
    let schema = json!({"type": "object", "properties": {"any": true, "list": list, "next": {"$ref": "#"}}});
    for (api, strict) in
        [(Api::Chat, false), (Api::Responses, true), (Api::Anthropic, false), (Api::Gemini, false)]
    {
        let function = convert(&schema, &Options::llama_cpp().with_api(api).with_strict(strict));
        let text = function.parameters().as_text();
        assert!(
            [r#""pattern":"#, r#""maxItems":"#, ":true", r##""#""##].iter().all(|it| !text.contains(it)),
            "{text}"
        );
        let arguments = json!({"next": {"any": 1, "next": {"list": ["1"]}}});
        round_trip(&function, &validator(&parameters(&function)), &arguments);
        assert_eq!(function.is_strict(), strict);
    }
}
