//! Random schemas, and random values for a schema. A validator decides which of the values are valid.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Map, Value, json};

/// Few names, so that branches collide, and among them those that the encodings use.
const NAMES: [&str; 8] = ["a", "b", "c", "key", "value", "item_0", "set_to_null", "additional_properties"];
const STRINGS: [&str; 10] = ["", "a", "b", "ab", "null", "{}", "[]", "1", "say \"hi\"\n", "é✓"];

fn leaf() -> impl Strategy<Value = Value> {
    select(vec![
        json!({"type": "string"}),
        json!({"type": "string", "pattern": "^a"}),
        json!({"type": "string", "pattern": "^b", "minLength": 1, "default": "b"}),
        json!({"type": "string", "format": "uuid"}),
        json!({"type": "integer", "minimum": 0}),
        json!({"type": "integer", "maximum": -1}),
        json!({"type": "number", "description": "A number"}),
        json!({"type": "boolean"}),
        json!({"type": "null"}),
        json!({"type": ["string", "null"], "default": null}),
        json!({"type": ["integer", "object", "array"]}),
        json!({"type": "object"}),
        json!({"type": "array"}),
        json!({"const": "a"}),
        json!({"const": "b"}),
        json!({"enum": ["a", 1, null]}),
        json!({"enum": ["say \"hi\"\n", [1], {"a": null}]}),
        json!({"not": {"type": "integer"}}),
        json!({}),
        json!(true),
        json!(false),
        json!({"$ref": "#"}),
        json!({"$ref": "#/$defs/Node"}),
        json!({"$ref": "#/$defs/Node", "description": "A node"}),
        json!({"$ref": "#/$defs/Choice"}),
    ])
}

fn object(inner: BoxedStrategy<Value>) -> impl Strategy<Value = Value> {
    let others = prop_oneof![
        4 => Just(json!({})),
        2 => Just(json!({"additionalProperties": false})),
        1 => Just(json!({"additionalProperties": true})),
        1 => inner.clone().prop_map(|schema| json!({"additionalProperties": schema})),
        1 => inner.clone().prop_map(|schema| json!({"patternProperties": {"^x": schema}, "additionalProperties": false})),
    ];
    let name = prop_oneof![2 => select(&NAMES[..2]), 1 => select(&NAMES[..])];
    (prop::collection::btree_map(name, (inner, any::<bool>()), 1..4), others).prop_map(
        |(fields, mut schema)| {
            schema["type"] = json!("object");
            schema["required"] =
                fields.iter().filter(|(_, (_, required))| *required).map(|(name, _)| *name).collect();
            schema["properties"] = fields.into_iter().map(|(name, (schema, _))| (name, schema)).collect();
            schema
        },
    )
}

/// Objects that are combined from parts.
fn combined(inner: BoxedStrategy<Value>) -> impl Strategy<Value = Value> {
    let part = |name: &str, schema: &Value| json!({"properties": {name: schema}, "required": [name]});
    (inner.clone(), inner.clone(), inner, 0..6).prop_map(move |(a, b, c, kind)| match kind {
        0 => json!({"type": "object", "allOf": [part("a", &a), {"properties": {"b": b}}]}),
        1 => json!({"type": "object", "properties": {"a": a}, "oneOf": [part("b", &b), part("c", &c)]}),
        2 => json!({"type": "object", "properties": {"a": a, "b": b}, "anyOf": [{"required": ["a"]}, {"required": ["b"]}]}),
        4 => json!({"type": "object", "properties": {"a": a}, "anyOf": [part("b", &b), part("c", &c)]}),
        3 => json!({"type": "object", "allOf": [{"$ref": "#/$defs/Mixin"}, part("b", &b)]}),
        _ => json!({"type": "object", "properties": {"a": {"type": "boolean"}},
            "if": part("a", &json!({"const": true})), "then": part("b", &b), "else": {"properties": {"c": c}}}),
    })
}

fn subschema() -> BoxedStrategy<Value> {
    let nested = leaf().prop_recursive(3, 16, 3, |inner| {
        let several = || prop::collection::vec(inner.clone(), 1..4);
        prop_oneof![
            4 => object(inner.clone()),
            1 => combined(inner.clone()),
            2 => inner.clone().prop_map(|items| json!({"type": "array", "items": items})),
            1 => inner.clone().prop_map(|values| json!({"type": "object", "additionalProperties": values})),
            1 => (several(), inner.clone(), 0..3).prop_map(
                |(prefix, rest, least)| json!({"type": "array", "prefixItems": prefix, "items": rest, "minItems": least})),
            3 => several().prop_map(|branches| json!({"anyOf": branches})),
            2 => prop::collection::vec(object(inner.clone()), 2..4).prop_map(|branches| json!({"anyOf": branches})),
            1 => several().prop_map(|branches| json!({"oneOf": branches, "description": "One"})),
        ]
    });
    nested.boxed()
}

/// Well-formed input schemas that use every construct.
pub fn schema() -> impl Strategy<Value = Value> {
    let root = prop_oneof![
        6 => object(subschema()),
        1 => combined(subschema()),
        1 => prop::collection::vec(object(subschema()), 1..3).prop_map(|all| json!({"type": "object", "anyOf": all})),
    ];
    (root, object(subschema()), object(subschema())).prop_map(|(mut root, node, branch)| {
        root["$defs"] = json!({
            "Node": node,
            "Choice": {"anyOf": [{"type": "string"}, {"type": "null"}, branch, {"type": "object"}]},
            "Mixin": {"properties": {"c": {"type": "integer"}}},
        });
        root
    })
}

/// The schema with keys that Claude refuses, and one that is the first choice for an alias.
pub fn with_odd_keys(schema: Value) -> Value {
    let keys = [("a", "a:b"), ("b", "$b"), ("c", "_b"), ("key", "ids[]")];
    let replace = |text: String, (key, odd)| text.replace(&format!("\"{key}\""), &format!("\"{odd}\""));
    let text =
        keys.into_iter().fold(schema.to_string(), replace).replace("/properties/a\"", "/properties/a:b\"");
    serde_json::from_str(&text).unwrap()
}

/// Keywords with values of any form, as careless servers write them.
pub fn malformed_schema() -> impl Strategy<Value = Value> {
    let keywords = "type type type properties properties items items required $ref $ref anyOf oneOf allOf not enum \
        const $defs definitions prefixItems additionalItems additionalProperties patternProperties if then pattern \
        format minimum exclusiveMinimum maxItems minLength description title default examples nullable $id $anchor \
        dependencies $dynamicRef a b";
    let words = "object object array string integer null int a b # #a #/$defs/a #/properties/a #/items #/anyOf/0 \
        #/items/0 #/definitions/b https://example.com/s (?=a) uuid 5 \"";
    let scalar = prop_oneof![
        4 => select(words.split(' ').collect::<Vec<_>>()).prop_map(Value::from),
        1 => select(vec![json!(null), json!(true), json!(false), json!(0), json!(2), json!(1.5), json!({}), json!([])]),
    ];
    let members = move |inner| {
        let keyword = select(keywords.split(' ').collect::<Vec<_>>());
        prop::collection::btree_map(keyword, inner, 1..5)
            .prop_map(|members| members.into_iter().collect::<Value>())
    };
    let any = scalar.prop_recursive(4, 40, 4, move |inner| {
        prop_oneof![3 => members(inner.clone()), 1 => prop::collection::vec(inner, 1..3).prop_map(Value::from)]
    });
    (members(any.clone().boxed()), any.clone(), any, 0..3).prop_map(|(mut root, a, b, kind)| {
        if kind > 0 {
            root["properties"] = json!({"a": a, "b": b});
        }
        root
    })
}

pub fn sample<T>(strategy: &impl Strategy<Value = T>, runner: &mut TestRunner) -> T {
    strategy.new_tree(runner).unwrap().current()
}

/// The schema with undeclared keys forbidden wherever it says nothing about them.
pub fn closed(schema: &Value) -> Value {
    /// A copy whose references lead to the schema as it was.
    fn open(schema: &Value) -> Value {
        serde_json::from_str(&schema.to_string().replace(r##""$ref":"#"##, r##""$ref":"#/$defs/Open"##))
            .unwrap()
    }
    fn close(schema: &mut Value, is_part: bool) {
        let Some(members) = schema.as_object_mut() else { return };
        let exclusive = members.get("oneOf").map(open);
        let declares = members.get("properties").is_some_and(|properties| *properties != json!({}));
        if !is_part
            && (declares || members.contains_key("allOf"))
            && !members.contains_key("additionalProperties")
        {
            members.insert("unevaluatedProperties".into(), json!(false));
        }
        for (keyword, value) in &mut *members {
            match (keyword.as_str(), value) {
                ("properties" | "patternProperties" | "$defs", Value::Object(map)) => {
                    map.iter_mut().for_each(|(name, schema)| close(schema, name == "Mixin"));
                }
                ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(list)) => {
                    list.iter_mut().for_each(|schema| close(schema, declares || keyword == "allOf"));
                }
                ("items" | "additionalProperties", schema) => close(schema, false),
                ("then" | "else", schema) => close(schema, true),
                _ => {}
            }
        }
        // A value that fits two open branches may fit only one closed one, and must not become valid by that.
        // Inside `not`, no key counts as evaluated.
        if let Some(branches) = exclusive {
            let all = members.entry("allOf").or_insert(json!([]));
            all.as_array_mut().unwrap().push(json!({"not": {"not": {"oneOf": branches}}}));
        }
    }
    let mut closed = schema.clone();
    close(&mut closed, false);
    closed["$defs"]["Open"] = open(schema);
    closed
}

#[test]
fn closing_a_schema_makes_nothing_valid() {
    let schema = json!({
        "oneOf": [{"$ref": "#/$defs/A"}, {"type": ["object", "null"]}],
        "$defs": {"A": {"type": "object", "properties": {"a": {"type": "string"}}}},
    });
    let closed = crate::support::validator(&closed(&schema));
    assert!(!closed.is_valid(&json!({"b": 1})));
    assert!(closed.is_valid(&json!({"a": 1})) && closed.is_valid(&json!(null)));
}

/// Makes values that are likely to be valid.
pub struct Values<'a> {
    pub root: &'a Value,
    pub runner: &'a mut TestRunner,
}

impl Values<'_> {
    pub fn next(&mut self) -> Value {
        self.value(self.root, 0)
    }

    fn below(&mut self, end: usize) -> usize {
        sample(&(0..end), self.runner)
    }

    fn pick<'v, T>(&mut self, items: &'v [T]) -> &'v T {
        &items[self.below(items.len())]
    }

    fn value(&mut self, schema: &Value, depth: usize) -> Value {
        if depth > 24 {
            return Value::Null;
        }
        if let Some(reference) = schema["$ref"].as_str() {
            return self.value(self.root.pointer(&reference[1..]).unwrap(), depth + 2);
        }
        if let Some(literal) = schema.get("const") {
            return literal.clone();
        }
        if let Some(literals) = schema["enum"].as_array() {
            return self.pick(literals).clone();
        }
        let mut parts: Vec<&Value> = schema["allOf"].as_array().into_iter().flatten().collect();
        parts.extend(["anyOf", "oneOf"].iter().filter_map(|key| Some(self.pick(schema[key].as_array()?))));
        parts.extend(schema.get(self.pick(&["then", "else"])));
        if schema.get("properties").is_some() {
            parts.extend(schema["anyOf"].as_array().map(|groups| self.pick(groups)));
        }
        let own = (parts.is_empty() || schema.get("properties").is_some()).then(|| self.typed(schema, depth));
        let values = own.into_iter().chain(parts.into_iter().map(|part| self.value(part, depth + 1)));
        values.reduce(merge).unwrap()
    }

    fn typed(&mut self, schema: &Value, depth: usize) -> Value {
        let any = ["string", "integer", "number", "boolean", "null", "array", "object"];
        let name = match &schema["type"] {
            Value::String(name) => name,
            Value::Array(names) => self.pick(names).as_str().unwrap(),
            _ if schema.get("properties").or(schema.get("required")).is_some() => "object",
            _ => self.pick(&any[..if depth > 6 { 5 } else { 7 }]),
        };
        let bound = |keyword: &str| schema[keyword].as_f64().map(|bound| bound.clamp(-1e9, 1e9) as i64);
        match name {
            "string" => self.string(schema).into(),
            "integer" | "number" => {
                let least = bound("minimum").or(bound("exclusiveMinimum").map(|bound| bound + 1));
                let least = least.unwrap_or(bound("maximum").unwrap_or(5).min(5) - 7);
                let number = (least + self.below(8) as i64).min(bound("maximum").unwrap_or(i64::MAX));
                let fraction = name == "number" && Some(number) != bound("maximum") && self.below(2) == 0;
                if fraction { json!(number as f64 + 0.5) } else { json!(number) }
            }
            "boolean" => (self.below(2) == 0).into(),
            "array" => {
                let extra = if depth > 6 { 0 } else { self.below(4) as i64 };
                let length =
                    (bound("minItems").unwrap_or(0) + extra).min(bound("maxItems").unwrap_or(i64::MAX));
                let item = |index| schema["prefixItems"].get(index).unwrap_or(&schema["items"]);
                (0..length as usize)
                    .filter(|&index| *item(index) != false)
                    .map(|i| self.value(item(i), depth + 1))
                    .collect()
            }
            "object" => self.object(schema, depth),
            _ => Value::Null,
        }
    }

    fn string(&mut self, schema: &Value) -> String {
        if let Some(pattern) = schema["pattern"].as_str() {
            let pattern = pattern.replace(['^', '$'], "").replace("\\d", "[0-9]");
            return sample(&proptest::string::string_regex(&pattern).unwrap(), self.runner);
        }
        match schema["format"].as_str() {
            Some("uuid") => "123e4567-e89b-12d3-a456-426614174000".into(),
            Some("uri") => "https://example.com/a".into(),
            _ => {
                let padded = self.pick(&STRINGS).chars().chain(std::iter::repeat('x'));
                let length = schema["minLength"].as_u64().map(|least| least as usize);
                length.map_or_else(|| self.pick(&STRINGS).to_string(), |length| padded.take(length).collect())
            }
        }
    }

    fn object(&mut self, schema: &Value, depth: usize) -> Value {
        let mut object = Map::new();
        let required = schema["required"].as_array().cloned().unwrap_or_default();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            if required.contains(&json!(name)) || (depth < 8 && *property != false && self.below(2) == 0) {
                object.insert(name.clone(), self.value(property, depth + 1));
            }
        }
        let free_form = depth > 0 && schema.get("properties").or(schema.get("required")).is_none();
        let (others, names) = match schema["patternProperties"].get("^x") {
            Some(values) => (Some(values), &["x", "x/y"][..]),
            None => (schema.get("additionalProperties").or(free_form.then_some(&Value::Null)), &NAMES[..]),
        };
        if let Some(others) = others.filter(|others| **others != false && depth < 8) {
            for _ in 0..self.below(3) {
                let name = *self.pick(names);
                if schema["properties"].get(name).is_none() {
                    object.insert(name.into(), self.value(others, depth + 1));
                }
            }
        }
        object.into()
    }
}

fn merge(a: Value, b: Value) -> Value {
    match (a, b) {
        (Value::Object(a), Value::Object(b)) => a.into_iter().chain(b).collect(),
        (_, b) => b,
    }
}
