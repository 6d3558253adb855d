//! What each keyword of JSON Schema holds and what it does.

use super::types::Types;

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

/// Whether a keyword affects which values are valid.
pub(crate) fn validates(keyword: &str) -> bool {
    matches!(role(keyword), Role::Structure | Role::Constraint(_))
}
