//! Plain mode: a repaired schema whose root is an object with properties and nothing else.

use alloc::string::String;
use alloc::vec::Vec;

use super::flatten::{flatten, needs_flattening};
use super::inline::inline;
use super::repair::repair;
use super::{Result, Work, subset};
use crate::Options;
use crate::lists::distinct;
use crate::report::ChangeKind::Repaired;
use crate::value::{Value, object, set};

/// What can be checked of plain arguments without validating them, which is the server's job.
#[derive(Clone, Debug)]
pub(crate) struct Keys {
    pub(crate) required: Vec<String>,
    /// All that may appear, unless the schema leaves that open.
    pub(crate) known: Option<Vec<String>>,
}

pub(crate) fn convert(schema: &Value, options: &Options, work: &mut Work) -> Result<(Value, Keys)> {
    let mut schema = repair(schema, options, work)?;
    let says_more =
        ["$ref", "allOf", "anyOf", "oneOf", "if", "dependencies", "dependentSchemas", "dependentRequired"];
    let has_other_keys = says_more.iter().any(|keyword| schema.has(keyword));
    if options.inline_refs {
        schema = inline(&schema, &schema, "#", work)?;
    }
    if needs_flattening(&schema) {
        schema = flatten(&schema, work)?;
    }
    let mut members = schema.into_members();
    if !members.iter().any(|(keyword, _)| keyword == "properties") {
        set(&mut members, "properties", object! {});
        work.report(Repaired, "#", "the root needs `properties`, so it was given an empty map")?;
    }
    let schema = Value::from_members(members);
    let keys = keys(&schema, has_other_keys);
    match options.rules().keywords {
        Some(keywords) => Ok((subset::convert(&schema, keywords, work)?, keys)),
        None => Ok((schema, keys)),
    }
}

fn keys(schema: &Value, has_other_keys: bool) -> Keys {
    let declared = schema.entries("properties").iter().map(|(name, _)| name.as_str());
    let closed = match schema.get("additionalProperties").or(schema.get("unevaluatedProperties")) {
        Some(others) => {
            *others == Value::Bool(false) && (schema.has("additionalProperties") || !has_other_keys)
        }
        None => !has_other_keys && declared.len() > 0,
    };
    let known = distinct(declared.chain(schema.strings("required"))).into_iter().map(String::from).collect();
    Keys {
        required: schema.strings("required").map(String::from).collect(),
        known: (closed && !schema.has("patternProperties")).then_some(known),
    }
}
