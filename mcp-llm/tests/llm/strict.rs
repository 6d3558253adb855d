//! The encodings of strict mode, one by one.

use mcp_llm::{ChangeKind, Options};
use serde_json::{Map, Value, json};

use crate::plain::doubling;
use crate::support::*;

/// Checks that the model writes each first value for the server to get the second.
fn assert_written_as(schema: Value, cases: &[(Value, Value)]) {
    let function = strict(schema);
    let validator = validator(&parameters(&function));
    for (written, arguments) in cases {
        assert_eq!(round_trip(&function, &validator, arguments), *written);
    }
}

fn assert_x_written_as(schema: Value, cases: &[(Value, Value)]) {
    let cases: Vec<_> = cases.iter().map(|(written, x)| (json!({"x": written}), json!({"x": x}))).collect();
    assert_written_as(with_x(schema), &cases);
}

fn why_not_strict(schema: Value, options: Options) -> String {
    let function = convert(&schema, &options.clone().with_strict(true));
    assert!(!function.is_strict() && function.changes()[0].kind() == ChangeKind::NotStrict);
    assert_eq!(function.parameters(), convert(&schema, &options).parameters());
    function.changes()[0].detail().into()
}

#[test]
fn order_and_constraints_are_kept_and_the_rest_is_described() {
    let function = strict(
        r#"{"$schema": "s", "type": "object", "required": ["a"], "properties": {
            "z": {"type": "string", "description": "Link", "format": "uri", "default": "x", "pattern": "^h"},
            "a": {"type": "integer", "maximum": 18446744073709551617}}}"#,
    );
    assert_eq!(
        function.parameters().as_text(),
        concat!(
            r#"{"type":"object","properties":{"z":{"description":"Link (default: \"x\"; format: \"uri\")","#,
            r#""type":["string","null"],"pattern":"^h"},"a":{"type":"integer","maximum":18446744073709551617}},"#,
            r#""required":["z","a"],"additionalProperties":false}"#
        )
    );
    let report: Vec<_> = function.changes().iter().map(ToString::to_string).collect();
    assert_eq!(
        report,
        [
            "#: `$schema` was left out",
            "#/properties/z: `default` moved into the description",
            "#/properties/z: `format` moved into the description",
            "#/properties/z: optional, so null stands for leaving it out",
            "#: the object was closed to undeclared keys",
        ]
    );
    let big = r#"{"a":18446744073709551616}"#;
    assert_eq!(function.decode(r#"{"z":null,"a":18446744073709551616}"#).unwrap().as_text(), big);
}

#[test]
fn omitted_and_null_are_kept_apart() {
    assert_written_as(
        json!({"properties": {"x": {"type": ["string", "null"]}}}),
        &[
            (json!({"x": null}), json!({})),
            (json!({"x": {"set_to_null": null}}), json!({"x": null})),
            (json!({"x": "a"}), json!({"x": "a"})),
        ],
    );
    assert_x_written_as(json!({"type": "string", "nullable": true}), &[(json!(null), json!(null))]);
}

#[test]
fn free_form_values_are_json_text_and_maps_are_pairs() {
    assert_x_written_as(json!({}), &[(json!("\"a\""), json!("a")), (json!("null"), json!(null))]);
    assert_x_written_as(
        json!({"type": "object", "properties": {}}),
        &[(json!(r#"{"a":1}"#), json!({"a": 1}))],
    );
    assert_x_written_as(json!({"type": "array"}), &[(json!(["1", "[]"]), json!([1, []]))]);
    let map = json!({"type": "object", "additionalProperties": {"type": "integer"}});
    assert_x_written_as(map, &[(json!([{"key": "a", "value": 1}]), json!({"a": 1}))]);
    assert_written_as(
        json!({"properties": {"a": {"type": "integer"}}, "additionalProperties": true}),
        &[(
            json!({"a": 1, "additional_properties": [{"key": "b", "value": "true"}]}),
            json!({"a": 1, "b": true}),
        )],
    );
}

#[test]
fn tuples_are_objects_in_both_spellings() {
    let (number, string) = (json!({"type": "number"}), json!({"type": "string"}));
    let pair = json!({"type": "array", "items": [number, string], "additionalItems": false, "minItems": 1});
    assert_x_written_as(
        pair,
        &[
            (json!({"item_0": 1, "item_1": "a"}), json!([1, "a"])),
            (json!({"item_0": 1, "item_1": null}), json!([1])),
        ],
    );
    let open = json!({"type": "array", "prefixItems": [number], "items": string});
    assert_x_written_as(open, &[(json!({"item_0": 1, "more_items": ["a"]}), json!([1, "a"]))]);
}

#[test]
fn only_branches_that_could_be_confused_are_tagged() {
    assert_x_written_as(
        json!({"type": ["string", "object"]}),
        &[(json!("{}"), json!("{}")), (json!({"as_json": "{}"}), json!({}))],
    );
    let variant = |kind: &str| json!({"properties": {"kind": {"const": kind}, "n": {"type": "integer"}}, "required": ["kind"]});
    assert_x_written_as(
        json!({"oneOf": [variant("a"), variant("b")]}),
        &[(json!({"kind": "b", "n": null}), json!({"kind": "b"}))],
    );
}

#[test]
fn root_combinators_keep_their_meaning() {
    let part = |name: &str| json!({"properties": {name: {"type": "integer"}}, "required": [name]});
    assert_written_as(
        json!({"allOf": [part("a"), part("b")]}),
        &[(json!({"a": 1, "b": 2}), json!({"a": 1, "b": 2}))],
    );
    assert_written_as(
        json!({"oneOf": [part("a"), part("b")]}),
        &[(json!({"arguments": {"b": 2}}), json!({"b": 2}))],
    );
    assert_written_as(
        json!({"$ref": "#/definitions/A", "definitions": {"A": part("a")}}),
        &[(json!({"a": 1}), json!({"a": 1}))],
    );

    let either = json!({"properties": {"a": {"type": "integer"}, "b": {"type": "integer"}},
        "anyOf": [{"required": ["a"]}, {"required": ["b"]}]});
    assert_eq!(
        parameters(&strict(&either))["description"],
        r#"(anyOf: [{"required":["a"]},{"required":["b"]}])"#
    );
    assert_written_as(either, &[(json!({"a": null, "b": 2}), json!({"b": 2}))]);
}

#[test]
fn groups_of_keys_in_any_of_can_be_given_together() {
    let group = |name: &str| json!({"properties": {name: {"type": "integer"}}, "required": [name]});
    let cases =
        [(json!({"a": 1, "b": 2}), json!({"a": 1, "b": 2})), (json!({"a": null, "b": 2}), json!({"b": 2}))];
    for beside in ["deprecated", "unevaluatedProperties"] {
        let schema = json!({"type": "object", "anyOf": [group("a"), group("b")], beside: false});
        assert!(parameters(&strict(&schema))["description"].as_str().unwrap().contains("anyOf: [{"));
        assert_written_as(schema.clone(), &cases);
        assert_x_written_as(schema, &cases);
    }
}

#[test]
fn the_idioms_of_zod_mean_what_zod_means() {
    let optional = json!({"anyOf": [{"not": {}}, {"type": "string"}]});
    assert_eq!(parameters(&strict(with_x(optional)))["properties"]["x"], json!({"type": "string"}));
    let closed = |name: &str| json!({"type": "object", "properties": {name: {"type": "integer"}}, "additionalProperties": false});
    let both = json!({"a": 1, "b": 2});
    assert_x_written_as(json!({"allOf": [closed("a"), closed("b")]}), &[(both.clone(), both)]);
}

#[test]
fn recursion_stays_a_reference_and_unused_definitions_go() {
    let tree = json!({"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#"}}},
        "$defs": {"Unused": {"type": "string"}}});
    assert!(parameters(&strict(&tree)).get("$defs").is_none());
    assert_written_as(
        tree.clone(),
        &[(json!({"children": [{"children": null}]}), json!({"children": [{}]}))],
    );
    assert!(why_not_strict(tree, Options::new().with_inline_refs(true)).contains("recurs"));
}

#[test]
fn literals_that_the_api_refuses_are_described_and_still_checked() {
    let many: Vec<String> = (0..1001).map(|n| format!("v{n}")).collect();
    for values in [json!(["a\"b", "c"]), json!(many)] {
        let function = strict(with_x(json!({"enum": values})));
        let described = json!({"type": "string", "description": format!("(enum: {values})")});
        assert_eq!(parameters(&function)["properties"]["x"], described);
        assert!(function.decode(&json!({"x": values[0]}).to_string()).is_ok());
        assert!(function.decode(r#"{"x": "other"}"#).unwrap_err().to_string().contains("`x` must be one of"));
    }
}

#[test]
fn objects_below_the_deepest_level_become_definitions() {
    let schema = (0..12).fold(json!({"type": "integer"}), |inner, _| with_x(inner));
    let tenth = "/properties/x".repeat(10);
    assert_eq!(parameters(&strict(&schema)).pointer(&tenth).unwrap(), &json!({"$ref": "#/$defs/x"}));
    let arguments = (0..12).fold(json!(1), |inner, _| json!({"x": inner}));
    assert_written_as(schema, &[(arguments.clone(), arguments)]);
}

#[test]
fn a_tool_that_cannot_be_strict_is_plain_and_says_why() {
    let wide: Map<_, _> = (0..101).map(|n| (format!("p{n}"), json!({"type": "string"}))).collect();
    assert!(
        why_not_strict(json!({"properties": wide}), Options::azure())
            .contains("101 properties, and the limit is 100")
    );
    assert!(why_not_strict(with_x(json!(false)), Options::new()).contains("no arguments can satisfy"));
    assert!(why_not_strict(with_x(json!({"$ref": "#/properties/x"})), Options::new()).contains("128 levels"));
    let circular = with_x(json!({"anyOf": [{"$ref": "#/properties/x"}, {"type": "null"}]}));
    assert!(why_not_strict(circular, Options::new()).contains("its own branches"));

    let choice =
        |n| json!({"oneOf": [{"properties": {format!("a{n}"): {}}}, {"properties": {format!("b{n}"): {}}}]});
    let product = with_x(json!({"allOf": (0..40).map(choice).collect::<Value>()}));
    assert!(why_not_strict(product, Options::new()).contains("too large"));
}

#[test]
fn arguments_that_would_take_forever_to_match_are_refused() {
    let branch = |next: &Value, last: &str| json!({"type": "object", "properties": {"a": next, "z": {"type": last}}, "required": ["a", "z"]});
    let function =
        strict(doubling(30, |next| json!({"anyOf": [branch(&next, "integer"), branch(&next, "boolean")]})));
    let arguments = (0..30).fold(json!("end"), |inner, _| json!({"a": inner, "z": "neither"}));
    assert!(
        function
            .decode(&json!({"x": arguments}).to_string())
            .unwrap_err()
            .to_string()
            .contains("too intricate")
    );
}

#[test]
fn bad_arguments_get_a_message_that_names_the_place() {
    let variant = |kind: &str| json!({"properties": {"kind": {"const": kind}, kind: {"type": "integer"}}, "required": ["kind", kind]});
    let function = strict(json!({"required": ["id"], "properties": {
        "body": {"type": "object"},
        "id": {"type": "integer"},
        "steps": {"type": "array", "items": {"oneOf": [variant("x"), variant("y")]}},
        "map": {"type": "object", "additionalProperties": {"type": "integer"}},
        "pair": {"type": "array", "prefixItems": [{"type": "integer"}, {"type": "integer"}], "items": false},
    }}));
    for (arguments, words) in [
        ("", "`id` is missing"),
        (r#"{"id": 1.5}"#, "`id` must be an integer"),
        (r#"{"id": 1, "di": 1}"#, "`di` is unknown: expected an object with `body`, `id`"),
        (r#"{"id": 1, "body": "{"}"#, "`body` must hold JSON text"),
        (r#"{"id": 1, "body": "[]"}"#, "`body` must hold a JSON object"),
        (r#"{"id": 1, "steps": [{"kind": "y", "y": "1"}]}"#, "`steps[0].y` must be an integer"),
        (
            r#"{"id": 1, "steps": [{"kind": "c"}]}"#,
            r#"`steps[0]` must be an object with `kind`: "x", `x`, or an object with `kind`: "y", `y`"#,
        ),
        (
            r#"{"id": 1, "map": [{"key": "k", "value": 1}, {"key": "k", "value": 2}]}"#,
            "`map[1]` repeats the key `k`",
        ),
        (r#"{"id": 1, "pair": {"item_0": null, "item_1": 1}}"#, "`pair.item_0` must be given"),
    ] {
        let message = function.decode(arguments).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    // As from an endpoint that does not enforce the schema.
    assert_eq!(
        function.decode(r#"{"id": 1, "body": {"a": 1}}"#).unwrap().as_text(),
        r#"{"body":{"a":1},"id":1}"#
    );
}

#[test]
fn bad_text_in_the_exact_form_of_one_branch_is_not_read_as_another() {
    let name = json!({"type": "string", "pattern": "^a"});
    let function = strict(with_x(json!({"anyOf": [
        {"type": "object", "properties": {"b": name, "c": {"type": "integer"}}, "required": ["b"]},
        {"type": "object", "properties": {"b": {"type": "object"}}, "required": ["b"]},
    ]})));
    let error = function.decode(r#"{"x": {"b": "{"}}"#).unwrap_err().to_string();
    assert!(error.contains("`x.b` must hold JSON text"), "{error}");

    // With a key missing, no branch has the exact form, and the one that can do without the key is taken.
    let function = strict(with_x(json!({"anyOf": [
        {"type": "object", "properties": {"b": {"type": "object"}, "d": name}, "required": ["b", "d"]},
        {"type": "object", "properties": {"b": name, "c": {"type": "integer"}}, "required": ["b"]},
    ]})));
    assert_eq!(function.decode(r#"{"x": {"b": "a"}}"#).unwrap().as_text(), r#"{"x":{"b":"a"}}"#);
}

#[test]
fn the_limits_on_names_and_enum_values_can_be_lowered() {
    let options = Options::new().with_strict(true).with_max_name(20).with_max_enum_values(2);
    let tool = tool(with_x(json!({"type": "string", "enum": ["a", "b", "c"]}))).with_name("n".repeat(30));
    let function = mcp_llm::Function::new(&tool, &options).unwrap();
    let x = &parameters(&function)["properties"]["x"];
    assert!(function.name().len() == 20 && function.is_strict(), "{function:?}");
    assert!(x["enum"].is_null() && x["description"].as_str().unwrap().contains('c'), "{x}");
}
