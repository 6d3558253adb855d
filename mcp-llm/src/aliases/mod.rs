//! Other keys for properties whose own the API refuses, such as `$filter`. It is the last step of both modes.

mod rewrite;
mod translate;

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use crate::report::ChangeKind::Encoded;
use crate::schema::pointer::{self, Located};
use crate::schema::walk::subschemas;
use crate::schema::{Names, Result, Work, property_key};
use crate::value::Value;
use crate::words::shortened;

/// A key has one alias in the whole tool. It is used only in objects whose schema names the key, so the keys of
/// maps and of free-form values pass as they are.
#[derive(Clone, Debug)]
pub(crate) struct Aliases {
    by_key: BTreeMap<String, String>,
    by_alias: BTreeMap<String, String>,
    /// The schema with the aliases, which says where they are used.
    schema: Value,
}

impl Aliases {
    /// Gives aliases to the refused keys of a converted schema, if it has any.
    pub(crate) fn new(schema: &Value, work: &mut Work) -> Result<Option<Self>> {
        let (mut refused, mut named) = (Vec::new(), BTreeSet::new());
        let mut pending = Vec::from([Located::root(schema)]);
        while let Some(at) = pending.pop() {
            work.spend(at.path.len())?;
            named.extend(named_keys(at.schema));
            let keys = at.schema.entries("properties").iter().map(|(key, _)| key.as_str());
            refused
                .extend(keys.filter(|key| property_key::is_refused(key)).map(|key| (key, at.path.clone())));
            pending.extend(subschemas(&at));
        }
        if refused.is_empty() {
            return Ok(None);
        }
        refused.sort_unstable();
        let (mut names, mut by_key) = (Names::avoiding(named), BTreeMap::<String, String>::new());
        for (key, path) in refused {
            let alias = by_key.entry(key.into()).or_insert_with(|| names.fresh(key));
            let detail = format!("the key {:?} is written as {alias:?}", shortened(key));
            work.report(Encoded, &pointer::join(&pointer::join(&path, "properties"), key), detail)?;
        }
        let schema = rewrite::schema(schema, &by_key, work)?;
        let by_alias = by_key.iter().map(|(key, alias)| (alias.clone(), key.clone())).collect();
        Ok(Some(Self { by_key, by_alias, schema }))
    }

    /// The schema that the model sees.
    pub(crate) fn schema(&self) -> &Value {
        &self.schema
    }

    /// What the model writes for a key that the schema names.
    pub(crate) fn written<'a>(&'a self, key: &'a str) -> &'a str {
        self.by_key.get(key).map_or(key, String::as_str)
    }
}

/// The keys of an object that its schema names.
fn named_keys(schema: &Value) -> impl Iterator<Item = &str> {
    let maps = ["properties", "dependentSchemas", "dependentRequired", "dependencies"];
    let entries = maps.into_iter().flat_map(|keyword| schema.entries(keyword));
    let keys = entries.flat_map(|(key, rule)| {
        let listed = if let Value::Array(names) = rule { names.as_slice() } else { &[] };
        listed.iter().filter_map(Value::as_str).chain([key.as_str()])
    });
    keys.chain(schema.strings("required"))
}
