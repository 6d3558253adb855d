//! Makes every cycle of references pass through a property that is not required, as Gemini demands.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::vec::Vec;

use super::walk::map_subschemas;
use super::{Result, Work, describe, pointer};
use crate::report::ChangeKind::Loosened;
use crate::value::{Members, Value, object, set};

/// Gives the `$defs` back with the last required property of each cycle optional. A cycle without one is cut.
pub(super) fn break_required(definitions: &Value, work: &mut Work) -> Result<Value> {
    let mut search = Search { definitions, work, visited: BTreeMap::new() };
    for (name, _) in definitions.members() {
        search.definition(name)?;
    }
    let done =
        |(name, _): &(String, Value)| Some((name.clone(), search.visited.remove(name.as_str()).flatten()?));
    Ok(Value::Object(definitions.members().iter().filter_map(done).collect()))
}

/// A depth-first search along the references that are not inside an optional property.
struct Search<'a, 'w> {
    definitions: &'a Value,
    work: &'w mut Work,
    /// What each definition became; nothing while the search is inside it.
    visited: BTreeMap<String, Option<Value>>,
}

impl Search<'_, '_> {
    /// Returns whether the search is already inside the definition.
    fn definition(&mut self, name: &str) -> Result<bool> {
        if let Some(outcome) = self.visited.get(name) {
            return Ok(outcome.is_none());
        }
        let Some(schema) = self.definitions.get(name) else { return Ok(false) };
        self.visited.insert(name.into(), None);
        let schema = self.schema(schema, &pointer::join("#/$defs", name), None)?;
        self.visited.insert(name.into(), Some(schema));
        Ok(false)
    }

    /// `recurs` belongs to the nearest required property around `schema`.
    fn schema(&mut self, schema: &Value, path: &str, mut recurs: Option<&mut bool>) -> Result<Value> {
        if !schema.is_object() {
            return Ok(schema.clone());
        }
        self.work.enter()?;
        let target = schema.str("$ref").map(|it| pointer::unescape(pointer::last_step(&pointer::decode(it))));
        if target.map_or(Ok(false), |name| self.definition(&name))? {
            let Some(recurs) = recurs.as_deref_mut() else {
                self.work.leave();
                self.work.report(Loosened, path, "the schema recurs here, so any value is allowed")?;
                return Ok(object! {});
            };
            *recurs = true;
        }
        let (mut members, mut made_optional) = (Members::new(), BTreeSet::new());
        for (keyword, value) in schema.members() {
            let value = match keyword.as_str() {
                "properties" => self.properties(schema, path, &mut made_optional)?,
                _ => map_subschemas(keyword, value, path, |it, path| {
                    self.schema(it, path, recurs.as_deref_mut())
                })?,
            };
            members.push((keyword.clone(), value));
        }
        if !made_optional.is_empty() {
            let (made_optional, kept): (Vec<_>, Vec<_>) =
                schema.strings("required").partition(|it| made_optional.contains(it));
            set(&mut members, "required", kept);
            describe(&mut members, &[self.work.note(path, "required", &made_optional.into())?]);
        }
        self.work.leave();
        Ok(Value::from_members(members))
    }

    fn properties<'s>(
        &mut self,
        schema: &'s Value,
        path: &str,
        made_optional: &mut BTreeSet<&'s str>,
    ) -> Result<Value> {
        let (required, parent) =
            (BTreeSet::from_iter(schema.strings("required")), pointer::join(path, "properties"));
        let mut properties = Members::new();
        for (name, property) in schema.entries("properties") {
            let mut recurs = false;
            let property = match required.contains(name.as_str()) {
                true => self.schema(property, &pointer::join(&parent, name), Some(&mut recurs))?,
                false => property.clone(),
            };
            made_optional.extend(recurs.then_some(name.as_str()));
            properties.push((name.clone(), property));
        }
        Ok(Value::from_members(properties))
    }
}
