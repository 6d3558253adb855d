//! Writes out the references of a repaired schema.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::keyword::validates;
use super::walk::map_subschemas;
use super::{Result, Work, pointer};
use crate::report::ChangeKind::{Dropped, Loosened, Repaired};
use crate::value::{Members, Value, object, set, take};

/// A copy of `schema`, which is at `path` in `root`, without references and definitions.
pub(crate) fn inline(root: &Value, schema: &Value, path: &str, work: &mut Work) -> Result<Value> {
    Inliner { root, work, open: Vec::new() }.schema(schema, path)
}

struct Inliner<'a, 'w> {
    root: &'a Value,
    work: &'w mut Work,
    /// The subschemas that are being copied. A reference to one of them is recursive, and cannot be written out.
    open: Vec<&'a Value>,
}

impl<'a> Inliner<'a, '_> {
    fn schema(&mut self, schema: &'a Value, path: &str) -> Result<Value> {
        if !schema.is_object() {
            return self.work.copy(schema);
        }
        self.work.enter()?;
        self.open.push(schema);
        let mut members = Members::new();
        for (keyword, value) in schema.members().iter().filter(|(keyword, _)| keyword != "$ref") {
            self.work.spend(path.len() + keyword.len() + value.size())?;
            if matches!(keyword.as_str(), "$defs" | "definitions") {
                self.work.report(Dropped, path, format!("`{keyword}` was left out"))?;
                continue;
            }
            let mut value = map_subschemas(keyword, value, path, |schema, path| self.schema(schema, path))?;
            // A reference to a boolean must not leave one in `items`.
            if keyword == "items" && !value.is_object() {
                value = object! {};
            }
            members.push((keyword.clone(), value));
        }
        let result = match pointer::target(self.root, schema) {
            Some(target) if self.open.iter().any(|open| core::ptr::eq(*open, target.schema)) => {
                self.work.report(Loosened, path, "the schema recurs here, so any value is allowed")?;
                Value::from_members(members)
            }
            Some(target) => {
                self.work.report(Repaired, path, "`$ref` was written out")?;
                merge(members, self.schema(target.schema, &target.path)?)
            }
            None => Value::from_members(members),
        };
        self.open.pop();
        self.work.leave();
        Ok(result)
    }
}

/// Puts the keywords beside a `$ref` together with its target.
fn merge(mut siblings: Members, target: Value) -> Value {
    let clashes = |(keyword, value): &(String, Value)| {
        validates(keyword) && target.get(keyword).is_some_and(|other| other != value)
    };
    if siblings.is_empty() {
        return target;
    }
    if target.is_object() && !siblings.iter().any(clashes) {
        let descriptions =
            siblings.iter_mut().find(|(keyword, _)| keyword == "description").zip(target.str("description"));
        if let Some(((_, Value::String(own)), more)) =
            descriptions.filter(|((_, own), more)| own.as_str() != Some(more))
        {
            own.extend(["\n", more]);
        }
        return Value::Object(target.into_members().into_iter().chain(siblings).collect());
    }
    let mut all = if let Some(Value::Array(all)) = take(&mut siblings, "allOf") { all } else { Vec::new() };
    all.push(target);
    set(&mut siblings, "allOf", all);
    Value::from_members(siblings)
}
