//! Any schema converts to one that the API takes, and arguments survive the way there and back.
//!
//! The input is a schema on the first line, and arguments on each of the others.

#![no_main]

use mcp_llm::{Api, Function, Options};
use mcp_proto::Json;
use mcp_proto::model::Tool;
use serde_json::Value;

fn assert_strict(schema: &Value, root: &Value, api: Api) {
    if let Some(reference) = schema["$ref"].as_str() {
        assert!(root.pointer(&reference[1..]).is_some(), "{reference} leads nowhere in {root}");
    }
    assert!(["type", "anyOf", "$ref"].iter().any(|key| schema.get(key).is_some()), "{schema}");
    if schema["type"] == "object" {
        let (properties, required) =
            (schema["properties"].as_object().unwrap(), schema["required"].as_array().unwrap());
        assert!(required.iter().all(|name| properties.contains_key(name.as_str().unwrap())), "{schema}");
        assert!(schema["additionalProperties"] == false, "{schema}");
        if api == Api::Anthropic {
            let is_valid = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
            assert!(
                properties.keys().all(|key| (1..=64).contains(&key.len()) && key.bytes().all(is_valid)),
                "{schema}"
            );
        } else {
            assert!(properties.keys().all(|key| required.iter().any(|name| name == key)), "{schema}");
            assert!(properties.len() == required.len(), "{schema}");
        }
    }
    let named = ["properties", "$defs"].into_iter().filter_map(|key| schema[key].as_object()).flatten();
    let branches = schema["anyOf"].as_array().into_iter().flatten().chain(schema.get("items"));
    named.map(|(_, inner)| inner).chain(branches).for_each(|inner| assert_strict(inner, root, api));
}

fn check_round_trip(function: &Function, arguments: &Json) {
    let (Ok(written), Ok(expected)) = (function.encode(arguments), arguments.decode::<Value>()) else {
        return;
    };
    let decoded =
        function.decode(&written).unwrap_or_else(|error| panic!("{arguments} became {written}: {error}"));
    assert_eq!(
        decoded.decode::<Value>().unwrap(),
        expected,
        "through {written} in {}",
        function.parameters()
    );
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let input = String::from_utf8_lossy(input);
    let mut lines = input.lines();
    let Some(Ok(schema)) = lines.next().map(str::parse::<Json>) else { return };
    let tool = Tool::new("t").with_input_schema(schema);

    let (claude, gemini) = (Options::new().with_api(Api::Anthropic), Options::new().with_api(Api::Gemini));
    let strict = [Options::new().with_strict(true), claude.clone().with_strict(true)];
    for options in [Options::new(), Options::gemini(), claude, gemini].into_iter().chain(strict) {
        let Ok(function) = Function::new(&tool, &options) else { continue };
        // serde_json cannot hold a number such as 1e999.
        let Ok(parameters) = function.parameters().decode::<Value>() else { continue };
        assert!(parameters["type"] == "object" && parameters["properties"].is_object(), "{parameters}");
        if !function.is_strict() {
            // Plain mode encodes any arguments, so only those that it has decoded are sure to come back.
            lines
                .clone()
                .flat_map(|line| function.decode(line))
                .for_each(|it| check_round_trip(&function, &it));
            continue;
        }
        assert_strict(&parameters, &parameters, options.api());
        for line in lines.clone() {
            // Once as the tool's arguments, and once as what a model wrote.
            line.parse()
                .into_iter()
                .chain(function.decode(line))
                .for_each(|it| check_round_trip(&function, &it));
        }
    }
});
