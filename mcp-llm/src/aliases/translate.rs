//! Exchanges keys and aliases in arguments, going through them together with the schema.
//!
//! No branch is chosen: a key has its alias wherever some schema that may apply names it. So both directions come
//! to the same schemas at each place, without a validator.

use alloc::collections::BTreeSet;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::{Aliases, named_keys};
use crate::schema::{Refusal, Result, Work, pointer};
use crate::value::{Members, Value};
use crate::words::shortened;

impl Aliases {
    /// From the tool's keys to those that the model writes.
    pub(crate) fn encode(&self, arguments: &Value) -> core::result::Result<Value, String> {
        self.translate(arguments, true)
    }

    /// From the keys that the model wrote to the tool's.
    pub(crate) fn decode(&self, arguments: &Value) -> core::result::Result<Value, String> {
        self.translate(arguments, false)
    }

    fn translate(&self, arguments: &Value, is_encoding: bool) -> core::result::Result<Value, String> {
        let mut translator = Translator { aliases: self, is_encoding, work: Work::new(arguments) };
        translator.value(arguments, Vec::from([&self.schema])).map_err(|Refusal(problem)| problem)
    }
}

struct Translator<'a> {
    aliases: &'a Aliases,
    is_encoding: bool,
    work: Work,
}

impl<'a> Translator<'a> {
    fn value(&mut self, value: &Value, schemas: Vec<&'a Value>) -> Result<Value> {
        match value {
            Value::Object(_) if !schemas.is_empty() => {
                let schemas = self.with_parts(schemas)?;
                self.object(value, &schemas)
            }
            Value::Array(items) if !schemas.is_empty() => {
                let schemas = self.with_parts(schemas)?;
                let item = |(index, item)| {
                    self.spend(schemas.len())?;
                    self.value(item, schemas.iter().flat_map(|schema| of_item(schema, index)).collect())
                };
                items.iter().enumerate().map(item).collect::<Result<_>>().map(Value::Array)
            }
            _ => Ok(value.clone()),
        }
    }

    fn object(&mut self, object: &Value, schemas: &[&'a Value]) -> Result<Value> {
        let Aliases { by_key, by_alias, .. } = self.aliases;
        let mut members = Members::new();
        for (key, value) in object.members() {
            self.spend(schemas.iter().map(|schema| 1 + schema.entries("patternProperties").len()).sum())?;
            let alias = by_key.get(key).or(by_alias.contains_key(key).then_some(key));
            let alias = match alias {
                Some(alias) if self.is_named(alias, schemas)? => Some(alias),
                _ => None,
            };
            let own = alias.and_then(|alias| by_alias.get(alias)).unwrap_or(key);
            if own != key && (self.is_encoding || object.has(own)) {
                let own = shortened(own);
                return Err(Refusal(format!("`{key}` stands for `{own}`, so it cannot be a key of its own")));
            }
            let written = alias.unwrap_or(key);
            let value = self.value(value, schemas.iter().flat_map(|it| of_member(it, written)).collect())?;
            members.push((if self.is_encoding { written } else { own }.clone(), value));
        }
        Ok(Value::from_members(members))
    }

    fn is_named(&mut self, alias: &str, schemas: &[&'a Value]) -> Result<bool> {
        if schemas.iter().any(|schema| schema.get("properties").is_some_and(|it| it.has(alias))) {
            return Ok(true);
        }
        self.spend(schemas.iter().map(|schema| named_keys(schema).count()).sum())?;
        Ok(schemas.iter().any(|schema| named_keys(schema).any(|key| key == alias)))
    }

    /// The schemas, and all that they apply to the same value.
    fn with_parts(&mut self, mut pending: Vec<&'a Value>) -> Result<Vec<&'a Value>> {
        let (mut all, mut seen) = (Vec::new(), BTreeSet::new());
        while let Some(schema) = pending.pop() {
            self.spend(1)?;
            if !seen.insert(core::ptr::from_ref(schema)) {
                continue;
            }
            all.push(schema);
            pending.extend(pointer::target(&self.aliases.schema, schema).map(|target| target.schema));
            pending.extend(["allOf", "anyOf", "oneOf"].into_iter().flat_map(|keyword| schema.list(keyword)));
            pending
                .extend(["not", "if", "then", "else"].into_iter().filter_map(|keyword| schema.get(keyword)));
            let rules = ["dependentSchemas", "dependencies"].into_iter().flat_map(|it| schema.entries(it));
            pending.extend(rules.map(|(_, rule)| rule));
        }
        Ok(all)
    }

    fn spend(&mut self, steps: usize) -> Result<()> {
        let too_much = |_| Refusal("the arguments are too intricate to match with the parameters".into());
        self.work.spend(steps).map_err(too_much)
    }
}

fn of_item(schema: &Value, index: usize) -> impl Iterator<Item = &Value> {
    let own =
        schema.list("prefixItems").get(index).or(schema.get("items")).or(schema.get("unevaluatedItems"));
    own.into_iter().chain(schema.get("contains"))
}

fn of_member<'a>(schema: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    let declared = schema.get("properties").and_then(|properties| properties.get(key));
    let own = declared.or(schema.get("additionalProperties")).or(schema.get("unevaluatedProperties"));
    own.into_iter().chain(schema.entries("patternProperties").iter().map(|(_, values)| values))
}
