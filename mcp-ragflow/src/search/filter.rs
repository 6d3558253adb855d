//! The conditions on documents' metadata. Doc comments on what a caller sends are written for models.
//!
//! RAGFlow checks conditions in its search index, where a number is a number, or else in memory, where every stored
//! value is text. One `≠` or `not in` is enough for the second, so each value is sent in a form that both read rightly.

use mcp_transport_tokio::Json;
use schemars::JsonSchema;
use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::bounded::{self, MAX_ITEMS};

#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct MetadataFilter {
    /// Whether all the conditions must hold, or one.
    #[serde(default)]
    logic: Logic,
    #[serde(deserialize_with = "bounded::list")]
    conditions: Vec<Condition>,
}

impl MetadataFilter {
    pub fn is_empty(&self) -> bool {
        self.conditions.is_empty()
    }
}

#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Logic {
    #[default]
    And,
    Or,
}

#[derive(Clone, Deserialize, JsonSchema)]
struct Condition {
    /// The name of a member of meta_fields.
    name: String,
    comparison_operator: Operator,
    /// What to compare with. "empty" and "not empty" need none.
    #[serde(default = "no_value", deserialize_with = "checked_value")]
    #[schemars(with = "serde_json::Value", extend("anyOf" = [
        { "type": "string" },
        { "type": "number" },
        { "type": "array", "items": { "anyOf": [{ "type": "string" }, { "type": "number" }] } }
    ]))]
    value: Json,
}

fn no_value() -> Json {
    "".into()
}

/// The value stays text, as a parsed tree can take a hundred times the memory.
fn checked_value<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Json, D::Error> {
    let value = Json::deserialize(deserializer)?;
    // Counting items of no size allocates nothing.
    if value.decode::<Vec<IgnoredAny>>().is_ok_and(|items| items.len() > MAX_ITEMS) {
        return Err(D::Error::custom(bounded::too_many()));
    }
    if items(&value).iter().any(|item| item.as_text().starts_with(['[', '{'])) {
        return Err(D::Error::custom("expected a string, a number or a list of those"));
    }
    Ok(value)
}

impl Serialize for Condition {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Sent<'a> {
            name: &'a str,
            comparison_operator: &'a Operator,
            value: Json,
        }
        Sent { name: &self.name, comparison_operator: &self.comparison_operator, value: self.sent_value() }
            .serialize(serializer)
    }
}

impl Condition {
    /// RAGFlow turns the text of a single value back into a number, but takes the items of a list as they are.
    /// So a list has each number twice: as it is for the index, and as text for the check in memory.
    fn sent_value(&self) -> Json {
        let is_membership = matches!(self.comparison_operator, Operator::In | Operator::NotIn);
        if !is_membership {
            return as_text(&self.value).unwrap_or_else(|| self.value.clone());
        }
        let mut members = items(&self.value);
        let texts: Vec<Json> = members.iter().filter_map(as_text).collect();
        if texts.is_empty() {
            return self.value.clone();
        }
        members.extend(texts);
        members.into()
    }
}

/// The items of a list, or else the value alone.
fn items(value: &Json) -> Vec<Json> {
    value.to_array().unwrap_or_else(|| vec![value.clone()])
}

/// A number or a boolean as Python writes it.
fn as_text(value: &Json) -> Option<Json> {
    match value.as_text() {
        "true" => Some("True".into()),
        "false" => Some("False".into()),
        digits if digits.starts_with(|first: char| first == '-' || first.is_ascii_digit()) => {
            Some(digits.into())
        }
        _ => None,
    }
}

// A closed set, so that a misspelt operator is an error and not an empty result.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
enum Operator {
    #[serde(rename = "=", alias = "is")]
    Equal,
    #[serde(rename = "≠", alias = "not is", alias = "!=")]
    Unequal,
    #[serde(rename = ">")]
    Above,
    #[serde(rename = "<")]
    Below,
    #[serde(rename = "≥", alias = ">=")]
    AtLeast,
    #[serde(rename = "≤", alias = "<=")]
    AtMost,
    #[serde(rename = "contains")]
    Contains,
    #[serde(rename = "not contains")]
    NotContains,
    #[serde(rename = "in")]
    In,
    #[serde(rename = "not in")]
    NotIn,
    #[serde(rename = "start with")]
    StartsWith,
    #[serde(rename = "end with")]
    EndsWith,
    #[serde(rename = "empty")]
    Empty,
    #[serde(rename = "not empty")]
    NotEmpty,
}
