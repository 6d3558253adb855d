//! Puts the aliases into a schema whose references all lead to the root or to its `$defs`.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::named_keys;
use crate::report::ChangeKind::Loosened;
use crate::schema::walk::map_subschemas;
use crate::schema::{Result, Work, describe, pointer};
use crate::value::{Members, Value};

pub(super) fn schema(schema: &Value, aliases: &BTreeMap<String, String>, work: &mut Work) -> Result<Value> {
    Rewriter { aliases, work, loosened: 0 }.schema(schema, "#")
}

struct Rewriter<'a> {
    aliases: &'a BTreeMap<String, String>,
    work: &'a mut Work,
    /// How many keywords have moved into descriptions.
    loosened: usize,
}

impl Rewriter<'_> {
    fn schema(&mut self, schema: &Value, path: &str) -> Result<Value> {
        if !schema.is_object() {
            return Ok(schema.clone());
        }
        let has_aliases = named_keys(schema).any(|key| self.aliases.contains_key(key));
        let (mut members, mut notes) = (Members::new(), Vec::new());
        for (keyword, value) in schema.members() {
            // These would judge an alias by its spelling.
            let is_about_spelling = match keyword.as_str() {
                "propertyNames" | "patternProperties" => has_aliases,
                "additionalProperties" | "unevaluatedProperties" => {
                    has_aliases && schema.has("patternProperties")
                }
                "enum" | "const" => self.holds_key(value),
                _ => false,
            };
            if is_about_spelling {
                self.loosened += 1;
                notes.push(self.work.note(path, keyword, value)?);
                continue;
            }
            let loosened = self.loosened;
            let value = self.keyword(keyword, value, path)?;
            // A value may now fit two branches.
            if keyword == "oneOf" && self.loosened > loosened && !schema.has("anyOf") {
                self.work.report(Loosened, path, "`oneOf` became `anyOf`")?;
                members.push(("anyOf".into(), value));
            } else {
                members.push((keyword.clone(), value));
            }
        }
        describe(&mut members, &notes);
        Ok(Value::from_members(members))
    }

    fn keyword(&mut self, keyword: &str, value: &Value, path: &str) -> Result<Value> {
        match keyword {
            "required" => Ok(self.names(value)),
            "properties" | "dependentSchemas" | "dependentRequired" | "dependencies" => {
                let (parent, mut members) = (pointer::join(path, keyword), Members::new());
                for (key, rule) in value.members() {
                    let mut rule = self.schema(&self.names(rule), &pointer::join(&parent, key))?;
                    let alias = self.aliases.get(key);
                    // The tool's descriptions speak of the key by its own name.
                    if alias.is_some() && keyword == "properties" && rule.is_object() {
                        let mut annotated = rule.into_members();
                        describe(&mut annotated, &[format!("stands for `{key}`")]);
                        rule = Value::from_members(annotated);
                    }
                    members.push((alias.unwrap_or(key).clone(), rule));
                }
                Ok(Value::from_members(members))
            }
            _ => map_subschemas(keyword, value, path, |schema, path| self.schema(schema, path)),
        }
    }

    /// A list of keys with their aliases. Anything else stays as it is.
    fn names(&self, list: &Value) -> Value {
        let Value::Array(names) = list else { return list.clone() };
        let alias = |name: &Value| Some(self.aliases.get(name.as_str()?)?.as_str().into());
        Value::Array(names.iter().map(|name| alias(name).unwrap_or_else(|| name.clone())).collect())
    }

    fn holds_key(&self, literal: &Value) -> bool {
        match literal {
            Value::Array(items) => items.iter().any(|item| self.holds_key(item)),
            _ => literal
                .members()
                .iter()
                .any(|(key, inner)| self.aliases.contains_key(key) || self.holds_key(inner)),
        }
    }
}
