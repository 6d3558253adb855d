//! The keys of properties that an API with [restricted keys](crate::rules::Rules::restricts_keys) refuses.

use crate::value::Value;

const MAX_KEY: usize = 64;

pub(crate) fn is_refused(key: &str) -> bool {
    key.is_empty()
        || key.len() > MAX_KEY
        || !key.bytes().all(|it| it.is_ascii_alphanumeric() || b"_.-".contains(&it))
}

/// Whether a schema, which need not be well formed, may have a property with a refused key.
pub(super) fn may_have_refused(schema: &Value) -> bool {
    match schema {
        Value::Array(items) => items.iter().any(may_have_refused),
        _ => {
            schema.entries("properties").iter().any(|(key, _)| is_refused(key))
                || schema.members().iter().any(|(_, inner)| may_have_refused(inner))
        }
    }
}
