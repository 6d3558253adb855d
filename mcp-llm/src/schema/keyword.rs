//! What each keyword of JSON Schema holds and what it does.

use alloc::string::{String, ToString};
use alloc::vec::Vec;

use super::pointer::Located;
use super::types::Types;
use super::{Result, pointer};
use crate::value::Value;

/// The form of a keyword's value.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Holds {
    Schema,
    SchemaList,
    SchemaMap,
    List,
    Number,
    Integer,
    Text,
    Anything,
}

pub(crate) fn holds(keyword: &str) -> Holds {
    match keyword {
        "items"
        | "additionalProperties"
        | "propertyNames"
        | "contains"
        | "not"
        | "if"
        | "then"
        | "else"
        | "unevaluatedItems"
        | "unevaluatedProperties" => Holds::Schema,
        "anyOf" | "oneOf" | "allOf" | "prefixItems" => Holds::SchemaList,
        "$defs" | "definitions" | "properties" | "patternProperties" | "dependentSchemas" => Holds::SchemaMap,
        "enum" | "examples" => Holds::List,
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => Holds::Number,
        "minItems" | "maxItems" | "minLength" | "maxLength" | "minProperties" | "maxProperties" => {
            Holds::Integer
        }
        "$ref" | "title" | "description" | "pattern" | "format" => Holds::Text,
        _ => Holds::Anything,
    }
}

/// What a keyword does.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// Says which form values have.
    Structure,
    /// Narrows the values of some types.
    Constraint(Types),
    /// `title` and `description`.
    Prose,
    /// Constrains nothing, but helps a model.
    Hint,
    /// Means nothing to a model.
    Bookkeeping,
}

pub(crate) fn role(keyword: &str) -> Role {
    match keyword {
        "type"
        | "nullable"
        | "enum"
        | "const"
        | "$ref"
        | "allOf"
        | "anyOf"
        | "oneOf"
        | "properties"
        | "required"
        | "additionalProperties"
        | "unevaluatedProperties"
        | "items"
        | "prefixItems" => Role::Structure,
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => {
            Role::Constraint(Types::NUMBER)
        }
        "pattern" | "minLength" | "maxLength" | "contentEncoding" | "contentMediaType" | "contentSchema" => {
            Role::Constraint(Types::STRING)
        }
        "format" => Role::Constraint(Types::STRING | Types::NUMBER),
        "minItems" | "maxItems" | "uniqueItems" | "contains" | "minContains" | "maxContains"
        | "unevaluatedItems" => Role::Constraint(Types::ARRAY),
        "minProperties" | "maxProperties" | "propertyNames" | "patternProperties" | "dependencies"
        | "dependentRequired" | "dependentSchemas" => Role::Constraint(Types::OBJECT),
        "not" | "if" | "then" | "else" => Role::Constraint(Types::ANY),
        "title" | "description" => Role::Prose,
        "default" | "examples" | "example" | "deprecated" | "readOnly" | "writeOnly" | "enumNames"
        | "enumDescriptions" => Role::Hint,
        _ => Role::Bookkeeping,
    }
}

/// Whether a keyword has a say in which values are valid.
pub(crate) fn validates(keyword: &str) -> bool {
    matches!(role(keyword), Role::Structure | Role::Constraint(_))
}

/// The schemas directly inside a repaired one.
pub(crate) fn subschemas<'a>(at: &Located<'a>) -> impl Iterator<Item = Located<'a>> {
    at.schema.members().iter().flat_map(|(keyword, _)| match holds(keyword) {
        Holds::Schema => Vec::from_iter(at.child(keyword)),
        Holds::SchemaList | Holds::SchemaMap => at.children(keyword).collect(),
        _ if keyword == "dependencies" => at.children(keyword).collect(),
        _ => Vec::new(),
    })
}

/// Rebuilds a keyword's value with `convert` applied to each subschema in it and to that one's path.
pub(crate) fn map_subschemas<'a>(
    keyword: &str,
    value: &'a Value,
    parent: &str,
    mut convert: impl FnMut(&'a Value, &str) -> Result<Value>,
) -> Result<Value> {
    let path = || pointer::join(parent, keyword);
    match (holds(keyword), value) {
        (Holds::Schema, _) => convert(value, &path()),
        (Holds::SchemaList, Value::Array(items)) => {
            let item = |(index, item): (usize, _)| convert(item, &pointer::join(&path(), &index.to_string()));
            items.iter().enumerate().map(item).collect::<Result<Vec<_>>>().map(Value::Array)
        }
        (Holds::SchemaMap, Value::Object(_)) => {
            let member = |(name, schema): &'a (String, Value)| {
                Ok((name.clone(), convert(schema, &pointer::join(&path(), name))?))
            };
            value.members().iter().map(member).collect::<Result<_>>().map(Value::Object)
        }
        _ => Ok(value.clone()),
    }
}
