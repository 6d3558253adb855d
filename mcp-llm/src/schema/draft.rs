//! The forms that the meta-schema of draft 2020-12 demands, beyond those of [`holds`](super::keyword::holds).

use crate::lists::distinct;
use crate::value::Value;

pub(super) fn is_valid(keyword: &str, value: &Value) -> bool {
    let is_flag = |value: &Value| matches!(value, Value::Bool(_));
    let each_member = |test: &dyn Fn(&Value) -> bool| {
        value.is_object() && value.members().iter().all(|(_, member)| test(member))
    };
    match keyword {
        // Earlier drafts allowed a fragment, and generators write `#/properties/name`.
        "$id" => value.as_str().is_some_and(|id| id.split_once('#').is_none_or(|(_, rest)| rest.is_empty())),
        "$anchor" | "$dynamicAnchor" | "$recursiveAnchor" => value.as_str().is_some_and(is_anchor),
        "$schema" | "$comment" | "$dynamicRef" | "$recursiveRef" | "contentEncoding" | "contentMediaType" => {
            value.as_str().is_some()
        }
        "uniqueItems" | "deprecated" | "readOnly" | "writeOnly" => is_flag(value),
        "minItems" | "maxItems" | "minLength" | "maxLength" | "minProperties" | "maxProperties"
        | "minContains" | "maxContains" => value.is_integer() && value.as_f64() >= Some(0.0),
        "multipleOf" => value.as_f64() > Some(0.0),
        "$vocabulary" => each_member(&is_flag),
        "dependentRequired" => each_member(&is_list_of_names),
        "dependencies" => each_member(&|rule| rule.is_object() || is_flag(rule) || is_list_of_names(rule)),
        // It validates nothing and is not repaired, so it serves as well in the description.
        "contentSchema" => false,
        _ => true,
    }
}

fn is_anchor(name: &str) -> bool {
    name.starts_with(|c: char| c == '_' || c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
}

fn is_list_of_names(value: &Value) -> bool {
    matches!(value, Value::Array(names) if distinct(names.iter().filter_map(Value::as_str)).len() == names.len())
}
