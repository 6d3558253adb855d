//! Going from a schema to those inside it, and to those that must hold together with it.

use alloc::collections::BTreeSet;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use super::keyword::{Holds, holds};
use super::pointer::{self, Located};
use super::{Result, Work};
use crate::value::Value;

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

/// `first` and every schema that must hold with it through `$ref` and `allOf`, each once.
pub(crate) fn parts<'a>(root: &'a Value, first: Located<'a>, work: &mut Work) -> Result<Vec<Located<'a>>> {
    let (mut parts, mut seen, mut pending) = (Vec::new(), BTreeSet::new(), Vec::from([first]));
    while let Some(part) = pending.pop() {
        if seen.insert(part.identity()) {
            work.spend(
                (part.path.len() + 32) * (1 + part.schema.list("allOf").len()) + part.schema.members().len(),
            )?;
            pending.extend(part.children("allOf").rev());
            pending.extend(pointer::target(root, part.schema));
            parts.push(part);
        }
    }
    Ok(parts)
}
