//! What a JSON Schema says about the named values that a person types: a tool's arguments, or a form's fields.

use std::collections::BTreeSet;
use std::rc::Rc;

use mcp_transport_blocking::{Json, Object};
use serde_json::Value;

/// How many references and branches of one schema are followed, as they may form cycles.
const MAX_PARTS: usize = 64;
/// How many of an enum's values are read.
const MAX_CHOICES: usize = 1000;
const KINDS: [&str; 7] = ["string", "integer", "number", "boolean", "array", "object", "null"];

/// A schema, with the document that its references point into.
#[derive(Clone, Default)]
pub struct Schema {
    /// It keeps the order of members and the digits of numbers.
    json: Json,
    value: Rc<Value>,
    root: Rc<Value>,
}

pub struct Field {
    pub name: String,
    pub schema: Schema,
    pub is_required: bool,
}

impl Schema {
    pub fn new(json: &Json) -> Self {
        let value = Rc::new(json.decode::<Value>().unwrap_or_default());
        Self { json: json.clone(), root: value.clone(), value }
    }

    /// The properties in the server's order, and then those of its references and branches.
    pub fn fields(&self) -> Vec<Field> {
        let own = self.json.to_object().unwrap_or_default();
        let others = self.parts().into_iter().skip(1).filter_map(|part| Object::encode(part).ok());
        let is_union = self.value.get("anyOf").or(self.value.get("oneOf")).is_some();
        let (mut fields, mut seen, mut required) = (Vec::new(), BTreeSet::new(), BTreeSet::<String>::new());
        for (index, part) in [own].into_iter().chain(others).enumerate() {
            // What one of several branches requires can be left out.
            if index == 0 || !is_union || self.kinds().contains(&"null") {
                let names = part.get("required").and_then(|names| names.decode::<Vec<String>>().ok());
                required.extend(names.unwrap_or_default());
            }
            for (name, schema) in part.get("properties").and_then(Json::to_object).unwrap_or_default().iter()
            {
                if seen.insert(name.to_owned()) {
                    fields.push((name.to_owned(), self.inner(schema.clone())));
                }
            }
        }
        let field = |(name, schema)| Field { is_required: required.contains(&name), name, schema };
        fields.into_iter().map(field).collect()
    }

    /// The schema of an array's items.
    pub fn items(&self) -> Self {
        self.inner(self.keyword("items").cloned().map(Json::from).unwrap_or_default())
    }

    /// The schema of the members that `properties` does not name, or `None` if there may be none.
    pub fn other_members(&self) -> Option<Self> {
        match self.value.get("additionalProperties") {
            Some(Value::Bool(false)) if self.value.get("patternProperties").is_none() => None,
            others => Some(self.inner(others.cloned().map(Json::from).unwrap_or_default())),
        }
    }

    /// The JSON types that it allows. It is empty if the schema does not say.
    pub fn kinds(&self) -> Vec<&'static str> {
        let mut named: BTreeSet<&str> = self.choices().into_iter().map(|(value, _)| kind_of(value)).collect();
        for part in self.parts() {
            let types = list(&part["type"]).iter().take(KINDS.len()).chain([&part["type"]]);
            named.extend(types.filter_map(Value::as_str));
            named.extend((part["nullable"] == true).then_some("null"));
        }
        KINDS.into_iter().filter(|kind| named.contains(kind)).collect()
    }

    /// The values of `enum` and `const`, each with its title.
    pub fn choices(&self) -> Vec<(&Value, Option<&str>)> {
        let choices = self.parts().into_iter().flat_map(|part| {
            let listed = list(&part["enum"]).iter().enumerate();
            let listed = listed.map(|(index, value)| (value, part["enumNames"][index].as_str()));
            listed.chain(part.get("const").map(|value| (value, part["title"].as_str())))
        });
        choices.take(MAX_CHOICES).collect()
    }

    /// Whether [`choices`](Self::choices) holds every value that it allows.
    pub fn has_only_choices(&self) -> bool {
        let is_leaf =
            |part: &Value| ["$ref", "anyOf", "oneOf", "allOf"].iter().all(|it| part.get(it).is_none());
        let lists = |part: &Value| part.get("enum").or(part.get("const")).is_some();
        let parts = self.parts();
        parts.len() < MAX_PARTS
            && (1..MAX_CHOICES).contains(&self.choices().len())
            && parts.into_iter().all(|part| lists(part) || !is_leaf(part))
    }

    /// A keyword of the schema, or else of a reference or a branch.
    pub fn keyword(&self, name: &str) -> Option<&Value> {
        self.parts().into_iter().find_map(|part| part.get(name))
    }

    pub fn default_value(&self) -> Option<Json> {
        self.json.to_object()?.remove("default").filter(|value| !value.is_null())
    }

    pub fn description(&self) -> &str {
        self.keyword("description").or(self.value.get("title")).and_then(Value::as_str).unwrap_or_default()
    }

    /// The type in words, such as `array of string` or `"asc" | "desc"`.
    pub fn type_in_words(&self) -> String {
        let plain = |schema: &Self| match schema.kinds() {
            _ if schema.has_only_choices() => {
                schema.choices().iter().map(|(value, _)| value.to_string()).collect()
            }
            kinds if kinds.is_empty() => vec!["any".into()],
            kinds => kinds.into_iter().map(String::from).collect::<Vec<_>>(),
        };
        let with_items = |word: String| match &plain(&self.items())[..] {
            _ if word != "array" => word,
            [item] => format!("array of {item}"),
            items => format!("array of ({})", items.join(" | ")),
        };
        let words = plain(self);
        if self.has_only_choices() { words } else { words.into_iter().map(with_items).collect() }.join(" | ")
    }

    fn inner(&self, json: Json) -> Self {
        Self { value: Rc::new(json.decode().unwrap_or_default()), json, root: self.root.clone() }
    }

    /// The schema itself, and then what its references and branches lead to.
    fn parts(&self) -> Vec<&Value> {
        let mut parts = vec![&*self.value];
        let mut next = 0;
        while let Some(&part) = parts.get(next) {
            let target = part["$ref"].as_str().and_then(|to| self.root.pointer(to.strip_prefix('#')?));
            let branches = ["allOf", "anyOf", "oneOf"].into_iter().flat_map(|keyword| list(&part[keyword]));
            let room = MAX_PARTS - parts.len();
            parts.extend(target.into_iter().chain(branches).take(room));
            next += 1;
        }
        parts
    }
}

pub fn kind_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.as_f64().is_some_and(|number| number.fract() == 0.0) => "integer",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// The items of an array, and none for any other value.
pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
