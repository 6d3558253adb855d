//! What a strict schema uses of a request's budget.

use crate::rules::Cost;
use crate::value::Value;

/// The cost of a strict schema that has no references.
pub(super) fn of(schema: &Value) -> Cost {
    let mut cost = Cost { tools: 1, ..Cost::default() };
    add(schema, &mut cost);
    cost
}

fn add(schema: &Value, cost: &mut Cost) {
    let properties = schema.entries("properties");
    cost.unions += usize::from(schema.has("anyOf"));
    cost.optional += properties.len().saturating_sub(schema.list("required").len());
    let properties = properties.iter().map(|(_, property)| property);
    for inner in properties.chain(schema.list("anyOf")).chain(schema.get("items")) {
        add(inner, cost);
    }
}
