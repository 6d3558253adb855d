//! Makes a schema well formed and removes what the API refuses in either mode. A sound schema passes unchanged.

use alloc::collections::{BTreeMap, VecDeque};
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use super::flatten::needs_flattening;
use super::keyword::{Holds, Role, holds, role};
use super::pointer::{self, Located, Resolver};
use super::types::Types;
use super::walk::map_subschemas;
use super::{Names, Result, Work, describe, draft, pattern, property_key};
use crate::Options;
use crate::lists::distinct;
use crate::report::ChangeKind::{Dropped, Loosened, Repaired};
use crate::value::{Members, Value, object, set, take};

/// Gives a schema of type `object` whose references are all pointers to its own subschemas.
pub(crate) fn repair(root: &Value, options: &Options, work: &mut Work) -> Result<Value> {
    let rules = options.rules();
    let mut repair = Repair {
        is_rebuilt: !options.strict
            && (rules.keywords.is_some() || (rules.restricts_keys && property_key::may_have_refused(root))),
        root,
        options,
        work,
        resolver: Resolver::new(root),
        names: Names::avoiding(root.entries("$defs").iter().map(|(name, _)| name.as_str())),
        moved: BTreeMap::new(),
        to_move: VecDeque::new(),
        references: 0,
    };
    let mut members = repair.schema(root, "#")?.into_members();
    if root.str("type") != Some("object") {
        set(&mut members, "type", "object");
        repair.work.report(Repaired, "#", "arguments are an object, so `type` was set to \"object\"")?;
    }
    if !repair.to_move.is_empty() {
        let mut definitions = take(&mut members, "$defs").map(Value::into_members).unwrap_or_default();
        while let Some((name, target)) = repair.to_move.pop_front() {
            repair.work.spend(target.schema.size())?;
            let mut copy = repair.schema(target.schema, &target.path)?;
            // References lead to the definitions of the original, not of the copy.
            if copy.has("$defs") || copy.has("definitions") {
                let members = copy.into_members().into_iter();
                copy = Value::Object(
                    members.filter(|(key, _)| key != "$defs" && key != "definitions").collect(),
                );
            }
            definitions.push((name, copy));
        }
        set(&mut members, "$defs", Value::from_members(definitions));
    }
    Ok(Value::from_members(members))
}

struct Repair<'a, 'w> {
    root: &'a Value,
    options: &'a Options,
    work: &'w mut Work,
    /// Whether a later step moves subschemas about, so that only the root's `$defs` can be referred to.
    is_rebuilt: bool,
    resolver: Resolver<'a>,
    names: Names,
    /// Targets that a plain pointer would not reach are copied into `$defs`; these are their new names.
    moved: BTreeMap<String, String>,
    to_move: VecDeque<(String, Located<'a>)>,
    /// How many references were met so far.
    references: usize,
}

/// What becomes of one keyword.
enum Verdict {
    Keep(Value),
    Rewrite(Value),
    Describe,
    Drop,
}

impl Verdict {
    fn refusing(keyword: &str) -> Self {
        if matches!(role(keyword), Role::Constraint(_) | Role::Hint) { Self::Describe } else { Self::Drop }
    }
}

impl Repair<'_, '_> {
    fn schema(&mut self, schema: &Value, path: &str) -> Result<Value> {
        self.work.spend(path.len())?;
        match schema {
            Value::Object(_) => self.keywords(schema, path),
            Value::Bool(true) if self.options.avoids_shorthands => {
                self.work.report(Repaired, path, "`true` became `{}`")?;
                Ok(object! {})
            }
            Value::Bool(_) => Ok(schema.clone()),
            other => {
                self.work.report(Repaired, path, "a value that is no schema was replaced by one")?;
                let mut members = Members::new();
                match Types::declared(other) {
                    Some(types) => set(&mut members, "type", types.to_value()),
                    None if other.as_str().is_some() => set(&mut members, "description", other.clone()),
                    None => {}
                }
                self.keywords(&Value::from_members(members), path)
            }
        }
    }

    fn keywords(&mut self, schema: &Value, path: &str) -> Result<Value> {
        let references = self.references;
        let (mut members, mut notes) = (Members::new(), Vec::new());
        for (keyword, value) in schema.members() {
            // Later steps need the schema that a dynamic reference names, so it is read as a `$ref`.
            let dynamic = matches!(keyword.as_str(), "$dynamicRef" | "$recursiveRef");
            let is_followed = dynamic && (self.options.strict || self.is_rebuilt) && !schema.has("$ref");
            let keyword = if is_followed { "$ref" } else { keyword };
            let verdict = self.keyword(schema, keyword, value, path)?;
            match self.within_draft(keyword, verdict) {
                Verdict::Keep(value) => members.push((keyword.into(), value)),
                Verdict::Rewrite(value) => {
                    self.work.report(
                        Repaired,
                        path,
                        format!("`{keyword}` was rewritten in its valid form"),
                    )?;
                    members.push((keyword.into(), value));
                }
                Verdict::Describe => notes.push(self.work.note(path, keyword, value)?),
                Verdict::Drop => self.work.report(Dropped, path, format!("`{keyword}` was left out"))?,
            }
        }
        self.array(schema, &mut members, path)?;
        self.required_flags(schema, &mut members, path)?;
        // Strict mode sends no `patternProperties`, and needs them all to know the values of further keys.
        if !self.options.strict {
            self.refused_key_patterns(&mut members, &mut notes, path)?;
        }
        if self.options.string_enums_only {
            self.string_enums(&mut members, &mut notes, path)?;
        }
        // The references below now start at the root, which an `$id` in between would undo.
        if path != "#" && self.references > references && take(&mut members, "$id").is_some() {
            self.work.report(Dropped, path, "`$id` was left out")?;
        }
        describe(&mut members, &notes);
        Ok(Value::from_members(members))
    }

    fn keyword(&mut self, schema: &Value, keyword: &str, value: &Value, path: &str) -> Result<Verdict> {
        let nested = matches!(holds(keyword), Holds::Schema | Holds::SchemaList | Holds::SchemaMap);
        let unwanted = self.options.without_keywords.iter().any(|name| name == keyword);
        if unwanted && !nested && role(keyword) != Role::Structure {
            return Ok(Verdict::refusing(keyword));
        }
        let refused_format = |name| self.options.formats.as_ref().is_some_and(|known| !known.contains(name));
        Ok(match (keyword, value) {
            ("$ref", Value::String(reference)) => self.reference(reference, path)?,
            ("type", _) => type_names(value),
            ("required", _) => required_names(value),
            ("pattern", Value::String(pattern)) if pattern::is_refused(pattern) => Verdict::Describe,
            ("format", Value::String(name)) if refused_format(name) => Verdict::Describe,
            // Draft 4 makes a bound exclusive with a flag.
            ("exclusiveMinimum" | "exclusiveMaximum", Value::Bool(exclusive)) => {
                let bound = schema.get(if keyword == "exclusiveMinimum" { "minimum" } else { "maximum" });
                let bound = bound.filter(|bound| *exclusive && bound.as_f64().is_some());
                bound.map_or(Verdict::Drop, |bound| Verdict::Rewrite(bound.clone()))
            }
            // A draft 7 tuple, which `array` rewrites.
            ("items", Value::Array(_)) => Verdict::Keep(Value::Null),
            ("dependencies", Value::Object(_)) => {
                let parent = pointer::join(path, keyword);
                let mut rules = Members::new();
                for (name, rule) in value.members() {
                    let path = pointer::join(&parent, name);
                    rules.push((
                        name.clone(),
                        if rule.is_object() { self.schema(rule, &path)? } else { rule.clone() },
                    ));
                }
                Verdict::Keep(Value::from_members(rules))
            }
            _ => self.by_form(keyword, value, path)?,
        })
    }

    fn within_draft(&self, keyword: &str, verdict: Verdict) -> Verdict {
        match &verdict {
            Verdict::Keep(value) | Verdict::Rewrite(value)
                if self.options.rules().checks_draft && !draft::is_valid(keyword, value) =>
            {
                Verdict::refusing(keyword)
            }
            _ => verdict,
        }
    }

    /// Checks that a keyword's value has the right form.
    fn by_form(&mut self, keyword: &str, value: &Value, path: &str) -> Result<Verdict> {
        let mut repaired =
            |value| map_subschemas(keyword, value, path, |schema, path| self.schema(schema, path));
        Ok(match (holds(keyword), value) {
            (Holds::Anything, _) | (Holds::List, Value::Array(_)) | (Holds::Text, Value::String(_)) => {
                Verdict::Keep(value.clone())
            }
            (Holds::Number, Value::Number(_)) => Verdict::Keep(value.clone()),
            (Holds::Integer, _) if value.is_integer() => Verdict::Keep(value.clone()),
            (_, Value::Null) => Verdict::Drop,
            // PHP writes an empty map as an empty list.
            (Holds::SchemaMap, Value::Array(items)) if items.is_empty() => Verdict::Rewrite(object! {}),
            (Holds::SchemaList, Value::Array(items)) if items.is_empty() => Verdict::Drop,
            (Holds::Schema, _)
            | (Holds::SchemaList, Value::Array(_))
            | (Holds::SchemaMap, Value::Object(_)) => Verdict::Keep(repaired(value)?),
            (form @ (Holds::Number | Holds::Integer), Value::String(digits)) => match Value::parse(digits) {
                Ok(number @ Value::Number(_)) if form == Holds::Number || number.is_integer() => {
                    Verdict::Rewrite(number)
                }
                _ => Verdict::Describe,
            },
            _ => Verdict::Describe,
        })
    }

    fn reference(&mut self, reference: &str, path: &str) -> Result<Verdict> {
        self.references += 1;
        let Some(target) = self.resolver.resolve(reference, path, self.work)? else {
            let detail =
                format!("{reference:?} is not in this schema and is never fetched, so it constrains nothing");
            self.work.report(Loosened, path, detail)?;
            return Ok(Verdict::Describe);
        };
        let defined = ["#/$defs/", "#/definitions/"].iter().any(|start| target.path.starts_with(start));
        let is_taken_out = target.path.contains("/patternProperties/") && pattern::is_refused(&target.path);
        let is_moved =
            self.is_rebuilt && target.path.strip_prefix("#/$defs/").is_none_or(|it| it.contains('/'));
        let is_avoided = self.options.avoids_shorthands && target.path == "#";
        let stays = (defined || !needs_flattening(self.root)) && !is_taken_out && !is_moved && !is_avoided;
        if stays && pointer::is_subschema(self.root, &target.path) {
            if pointer::decode(reference) == target.path {
                return Ok(Verdict::Keep(reference.into()));
            }
            if target
                .path
                .bytes()
                .skip(1)
                .all(|byte| byte.is_ascii_alphanumeric() || b"/$_-.~".contains(&byte))
            {
                return Ok(Verdict::Rewrite(target.path.into()));
            }
        }
        let name = self.moved.entry(target.path.clone()).or_insert_with(|| {
            let name =
                self.names.fresh(if target.path == "#" { "root" } else { pointer::last_step(&target.path) });
            self.to_move.push_back((name.clone(), target));
            name
        });
        Ok(Verdict::Rewrite(format!("#/$defs/{name}").into()))
    }

    /// Gives an array the one schema object in `items` that the API demands.
    fn array(&mut self, schema: &Value, members: &mut Members, path: &str) -> Result<()> {
        let mut rest = schema.get("items");
        let mut length = schema.list("prefixItems").len();
        if let Some(Value::Array(items)) = rest {
            let at = Located { schema, path: path.into() };
            let prefix = at.children("items").map(|item| self.schema(item.schema, &item.path));
            let prefix = prefix.collect::<Result<Vec<_>>>()?;
            if !prefix.is_empty() {
                set(members, "prefixItems", prefix);
            }
            (rest, length) = (schema.get("additionalItems"), items.len());
            take(members, "additionalItems");
            let items = self.schema(rest.unwrap_or(&object! {}), &pointer::join(path, "additionalItems"))?;
            set(members, "items", items);
            self.work.report(Repaired, path, "the list in `items` became `prefixItems`")?;
        }
        if rest == Some(&Value::Bool(false)) {
            let limit = schema.get("maxItems").and_then(Value::as_f64).map_or(length, |limit| limit as usize);
            set(members, "maxItems", limit.min(length));
        }
        let is_array =
            schema.get("type").and_then(Types::declared).is_some_and(|types| types.intersects(Types::ARRAY));
        match members.iter().find(|(keyword, _)| keyword == "items") {
            Some((_, Value::Object(_))) => return Ok(()),
            None if !is_array => return Ok(()),
            _ => set(members, "items", object! {}),
        }
        self.work.report(Repaired, path, "an array needs a schema in `items`, so it was given `{}`")
    }

    /// Draft 3 marks a property as required inside the property.
    fn required_flags(&mut self, schema: &Value, members: &mut Members, path: &str) -> Result<()> {
        let properties = schema.entries("properties").iter();
        let flagged = properties.filter(|(_, property)| property.get("required") == Some(&Value::Bool(true)));
        let flagged: Vec<&str> = flagged.map(|(name, _)| name.as_str()).collect();
        if flagged.is_empty() {
            return Ok(());
        }
        set(members, "required", distinct(schema.strings("required").chain(flagged)));
        self.work.report(Repaired, path, "properties marked `required: true` were listed in `required`")
    }

    /// Moves refused patterns of `patternProperties` into the description, and keeps their keys allowed.
    fn refused_key_patterns(
        &mut self,
        members: &mut Members,
        notes: &mut Vec<String>,
        path: &str,
    ) -> Result<()> {
        let Some((keyword, rules)) = members.iter_mut().find(|(keyword, _)| keyword == "patternProperties")
        else {
            return Ok(());
        };
        if !rules.members().iter().any(|(key, _)| pattern::is_refused(key)) {
            return Ok(());
        }
        let all = core::mem::replace(rules, Value::Null).into_members();
        let (refused, kept) = all.into_iter().partition(|(key, _)| pattern::is_refused(key));
        *rules = Value::from_members(kept);
        notes.push(self.work.note(path, keyword, &Value::from_members(refused))?);
        for (keyword, others) in members {
            if matches!(keyword.as_str(), "additionalProperties" | "unevaluatedProperties") {
                notes.push(self.work.note(path, keyword, &core::mem::replace(others, Value::Bool(true)))?);
            }
        }
        Ok(())
    }

    fn string_enums(&mut self, members: &mut Members, notes: &mut Vec<String>, path: &str) -> Result<()> {
        for keyword in ["enum", "const"] {
            let types = match members.iter().find(|(name, _)| name == keyword) {
                Some((_, Value::Array(values))) if keyword == "enum" => Types::of_all(values),
                Some((_, value)) => Types::of(value),
                None => continue,
            };
            if types == Types::STRING || types == Types::NONE {
                continue;
            }
            notes.extend(
                take(members, keyword).map(|value| self.work.note(path, keyword, &value)).transpose()?,
            );
            if !types.intersects(Types::ARRAY) && !members.iter().any(|(name, _)| name == "type") {
                set(members, "type", types.to_value());
            }
        }
        Ok(())
    }
}

fn type_names(value: &Value) -> Verdict {
    let Some(types) = Types::declared(value) else {
        return if *value == Value::Null { Verdict::Drop } else { Verdict::Describe };
    };
    let names = if let Value::Array(names) = value { names } else { core::slice::from_ref(value) };
    let exact = |name: &&str| Types::named(name).is_some_and(|one| one.name() == *name);
    let valid = distinct(names.iter().filter_map(Value::as_str).filter(exact)).len() == names.len();
    if valid { Verdict::Keep(value.clone()) } else { Verdict::Rewrite(types.to_value()) }
}

fn required_names(value: &Value) -> Verdict {
    match value {
        Value::Array(names) => match distinct(names.iter().filter_map(Value::as_str)) {
            valid if valid.len() == names.len() => Verdict::Keep(value.clone()),
            valid => Verdict::Rewrite(valid.into()),
        },
        Value::String(name) => Verdict::Rewrite(Vec::from([name.to_string()]).into()),
        _ => Verdict::Drop,
    }
}
