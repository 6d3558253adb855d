use mcp_llm::{ChangeKind, Function, Options};
use mcp_proto::Json;
use mcp_proto::model::Tool;
use serde_json::{Value, json};

pub fn tool(schema: impl ToString) -> Tool {
    Tool::new("t").with_input_schema(Json::parse(schema.to_string()).unwrap())
}

pub fn convert(schema: impl ToString, options: &Options) -> Function {
    Function::new(&tool(schema), options).unwrap()
}

pub fn plain(schema: impl ToString) -> Function {
    convert(schema, &Options::new())
}

pub fn strict(schema: impl ToString) -> Function {
    let function = convert(schema, &Options::new().with_strict(true));
    assert!(function.is_strict(), "{:?}", function.changes());
    assert_strict_subset(&parameters(&function));
    function
}

/// A tool with the one required parameter `x`.
pub fn with_x(schema: Value) -> Value {
    json!({"type": "object", "properties": {"x": schema}, "required": ["x"]})
}

pub fn value(json: &Json) -> Value {
    json.decode().unwrap()
}

pub fn parameters(function: &Function) -> Value {
    value(function.parameters())
}

pub fn reports(function: &Function, kind: ChangeKind, path: &str) -> bool {
    function.changes().iter().any(|change| change.kind() == kind && change.path() == path)
}

pub fn validator(schema: &Value) -> jsonschema::Validator {
    jsonschema::options()
        .should_validate_formats(true)
        .build(schema)
        .unwrap_or_else(|e| panic!("{e}: {schema}"))
}

/// Encodes `arguments`, has the strict schema's validator judge the result, and decodes it again.
pub fn round_trip(function: &Function, strict: &jsonschema::Validator, arguments: &Value) -> Value {
    let schema = function.parameters();
    let written =
        function.encode(&arguments.clone().into()).unwrap_or_else(|e| panic!("{e}: {arguments} in {schema}"));
    let parsed: Value = serde_json::from_str(&written).unwrap();
    assert!(strict.is_valid(&parsed), "{arguments} became {written}, which does not fit {schema}");
    let decoded = function.decode(&written).unwrap_or_else(|e| panic!("{e}: {written} in {schema}"));
    assert_eq!(value(&decoded), *arguments, "through {written} in {schema}");
    parsed
}

/// The structural rules of strict mode. `tests/formats/run` applies a full checker as well.
pub fn assert_strict_subset(schema: &Value) {
    let known = "type title description enum const anyOf $ref $defs properties required additionalProperties \
        items pattern format minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems";
    let members = schema.as_object().unwrap();
    assert!(members.keys().all(|key| known.split(' ').any(|known| known == key)), "{schema}");
    assert!(["type", "anyOf", "$ref"].iter().any(|key| members.contains_key(*key)), "{schema}");
    assert!(members.len() == 1 || !members.contains_key("$ref"), "{schema}");
    if schema["type"] == "object" {
        let (properties, required) =
            (schema["properties"].as_object().unwrap(), schema["required"].as_array().unwrap());
        assert!(
            properties.len() == required.len() && properties.keys().all(|key| required.contains(&json!(key)))
        );
        assert_eq!(schema["additionalProperties"], false);
    }
    let maps = ["properties", "$defs"]
        .into_iter()
        .filter_map(|key| schema[key].as_object())
        .flat_map(|map| map.values());
    maps.chain(schema["anyOf"].as_array().into_iter().flatten())
        .chain(schema.get("items"))
        .for_each(assert_strict_subset);
}
