//! Plain mode for an API that knows only some keywords. The result accepts all that the schema does.
//!
//! Every reference in the schema leads to one of the root's `$defs`, so nothing else has to stay in its place.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::keyword::{Role, role, validates};
use super::pointer::Located;
use super::types::Types;
use super::walk::parts;
use super::{Result, Work, cycles, describe};
use crate::lists::{distinct, group};
use crate::report::ChangeKind::{Dropped, Loosened, Repaired};
use crate::value::{Members, Value, object, set, take};

pub(super) fn convert(root: &Value, keywords: &[&str], work: &mut Work) -> Result<Value> {
    let mut subset = Subset { root, keywords, work, open: Vec::new() };
    let mut members = subset.schema(Vec::from([Located::root(root)]))?.into_members();
    let mut definitions = Members::new();
    for ((name, _), at) in root.entries("$defs").iter().zip(Located::root(root).children("$defs")) {
        definitions.push((name.clone(), subset.schema(Vec::from([at]))?));
    }
    if !definitions.is_empty() {
        set(&mut members, "$defs", cycles::break_required(&Value::from_members(definitions), work)?);
    }
    Ok(Value::from_members(members))
}

struct Subset<'a, 'w> {
    root: &'a Value,
    keywords: &'w [&'w str],
    work: &'w mut Work,
    /// The sets of schemas that are being merged. Meeting one of them again means that the schema is recursive.
    open: Vec<Vec<usize>>,
}

/// One schema of the result, and the parts that it is made from.
struct Merger<'a, 'p> {
    parts: &'p [Located<'a>],
    members: Members,
    notes: Vec<String>,
}

impl<'a> Subset<'a, '_> {
    /// One schema for values that satisfy `all`.
    fn schema(&mut self, all: Vec<Located<'a>>) -> Result<Value> {
        let is_forwarding =
            matches!(all.as_slice(), [only] if only.path != "#" && only_forwards(only.schema));
        let mut merged = Vec::new();
        for at in all {
            merged.extend(if is_forwarding { Vec::from([at]) } else { parts(self.root, at, self.work)? });
        }
        let mut key = Vec::from_iter(merged.iter().map(Located::identity));
        key.sort_unstable();
        key.dedup();
        if self.open.contains(&key) {
            self.work.report(Loosened, &merged[0].path, "the schema recurs here, so any value is allowed")?;
            return Ok(object! {});
        }
        self.work.enter()?;
        self.open.push(key);
        let mut merger = Merger { parts: &merged, members: Members::new(), notes: Vec::new() };
        for part in &merged {
            if *part.schema == Value::Bool(false) {
                self.work.report(Loosened, &part.path, "`false` moved into the description")?;
                merger.notes.push("no value is valid here".into());
            }
            for (keyword, value) in part.schema.members() {
                self.work.spend(part.path.len() + 16 * merged.len())?;
                match keyword.as_str() {
                    "$ref" | "allOf" => self.combinator(&mut merger, part, keyword, is_forwarding)?,
                    _ => self.keyword(&mut merger, part, keyword, value)?,
                }
            }
        }
        self.open.pop();
        self.work.leave();
        let Merger { mut members, notes, .. } = merger;
        describe(&mut members, &notes);
        if members.len() > 1
            && let Some(reference) = take(&mut members, "$ref")
        {
            self.work.report(
                Repaired,
                &merged[0].path,
                "`$ref` takes nothing beside it, so it went into `anyOf`",
            )?;
            set(&mut members, "anyOf", Vec::from([object! {"$ref": reference}]));
        }
        Ok(Value::from_members(members))
    }

    fn combinator(
        &mut self,
        merger: &mut Merger<'a, '_>,
        part: &Located<'a>,
        keyword: &str,
        is_forwarding: bool,
    ) -> Result<()> {
        if !is_forwarding {
            return self.work.report(Repaired, &part.path, format!("`{keyword}` was merged into one schema"));
        }
        match part.schema.get("$ref") {
            Some(reference) => set(&mut merger.members, "$ref", self.work.copy(reference)?),
            None => {
                self.work.report(Repaired, &part.path, "`allOf` of one schema became `anyOf`")?;
                set(&mut merger.members, "anyOf", self.each(part, "allOf")?);
            }
        }
        Ok(())
    }

    fn keyword(
        &mut self,
        merger: &mut Merger<'a, '_>,
        part: &Located<'a>,
        keyword: &str,
        value: &Value,
    ) -> Result<()> {
        let name = match keyword {
            "oneOf" => "anyOf",
            "const" => "enum",
            other => other,
        };
        let earlier = merger.members.iter().find(|(key, _)| key == name).map(|(_, value)| value);
        let is_tuple = merger.parts.iter().any(|part| part.schema.has("prefixItems"));
        let converted = match name {
            "$defs" if part.path == "#" => return Ok(()),
            "nullable" => {
                return self.work.report(Repaired, &part.path, "`nullable` was merged into the type");
            }
            _ if role(keyword) == Role::Bookkeeping => {
                return self.work.report(Dropped, &part.path, format!("`{keyword}` was left out"));
            }
            _ if !self.keywords.contains(&name) => None,
            // These are made from all the parts at once.
            "type" | "properties" | "required" if earlier.is_some() => return Ok(()),
            "items" if earlier.is_some() && !is_tuple => return Ok(()),
            _ if earlier == Some(value) && name == keyword => return Ok(()),
            _ if earlier.is_some() => None,
            "type" => merger.types(value),
            "required" => {
                Some(distinct(merger.parts.iter().flat_map(|it| it.schema.strings("required"))).into())
            }
            "properties" => Some(self.properties(merger)?),
            "additionalProperties" => self.other_properties(merger, part)?,
            "items" if !is_tuple => {
                Some(self.schema(merger.parts.iter().filter_map(|it| it.child("items")).collect())?)
            }
            // In a tuple, `items` starts where the `prefixItems` of its own part end.
            "items" | "prefixItems" if !merger.is_first_with("prefixItems", part) => None,
            "items" => Some(self.schema(Vec::from_iter(part.child("items")))?),
            "prefixItems" => Some(self.each(part, keyword)?),
            "anyOf" | "enum" if merger.is_root() => None,
            "anyOf" => Some(self.each(part, keyword)?),
            "enum" => self.literals(merger, part, keyword, value)?,
            _ => Some(self.work.copy(value)?),
        };
        match converted {
            Some(converted) => set(&mut merger.members, name, converted),
            None => {
                merger.notes.push(self.work.note(&part.path, keyword, value)?);
                return Ok(());
            }
        }
        match keyword {
            "oneOf" => self.work.report(Loosened, &part.path, "`oneOf` became `anyOf`"),
            "const" => self.work.report(Repaired, &part.path, "`const` became `enum`"),
            _ => Ok(()),
        }
    }

    fn each(&mut self, part: &Located<'a>, keyword: &str) -> Result<Value> {
        part.children(keyword).map(|at| self.schema(Vec::from([at]))).collect::<Result<_>>().map(Value::Array)
    }

    fn properties(&mut self, merger: &Merger<'a, '_>) -> Result<Value> {
        let declared = merger.parts.iter().flat_map(|part| names(part).zip(part.children("properties")));
        let property = |(name, schemas): (&str, _)| Ok((name.into(), self.schema(schemas)?));
        group(declared).into_iter().map(property).collect::<Result<_>>().map(Value::Object)
    }

    /// A part's `additionalProperties`, unless it would forbid keys that another part or one of its patterns allows.
    fn other_properties(&mut self, merger: &Merger<'a, '_>, part: &Located<'a>) -> Result<Option<Value>> {
        let Some(others) = part.child("additionalProperties") else { return Ok(None) };
        let names = Vec::from_iter(merger.parts.iter().flat_map(names));
        self.work.spend(names.iter().map(|name| 8 + name.len()).sum())?;
        let are_all = distinct(names.into_iter()).len() == part.schema.entries("properties").len();
        match others.schema {
            Value::Bool(true) => Ok(Some(true.into())),
            _ if !are_all || part.schema.has("patternProperties") => Ok(None),
            Value::Bool(false) => Ok(Some(false.into())),
            _ => self.schema(Vec::from([others])).map(Some),
        }
    }

    /// An enum holds strings or numbers. Other literals leave only their type behind.
    fn literals(
        &mut self,
        merger: &mut Merger<'a, '_>,
        part: &Located<'a>,
        keyword: &str,
        value: &Value,
    ) -> Result<Option<Value>> {
        let values = if keyword == "enum" { part.schema.list(keyword) } else { core::slice::from_ref(value) };
        let types = Types::of_all(values);
        if types == Types::STRING || (types != Types::NONE && types & Types::NUMBER == types) {
            self.work.spend(value.size())?;
            return Ok(Some(values.to_vec().into()));
        }
        let is_typed = merger.parts.iter().any(|part| part.schema.has("type"));
        if !is_typed && types != Types::NONE && !types.intersects(Types::ARRAY) {
            set(&mut merger.members, "type", types.to_value());
        }
        Ok(None)
    }
}

impl<'a> Merger<'a, '_> {
    fn is_root(&self) -> bool {
        self.parts.iter().any(|part| part.path == "#")
    }

    fn is_first_with(&self, keyword: &str, part: &Located<'a>) -> bool {
        self.parts.iter().find(|it| it.schema.has(keyword)).map(Located::identity) == Some(part.identity())
    }

    /// The types that every part allows, as `first` spells them if they are its own.
    fn types(&self, first: &Value) -> Option<Value> {
        if self.is_root() {
            return Some("object".into());
        }
        let types =
            self.parts.iter().filter_map(|part| Types::of_schema(part.schema)).reduce(|a, b| a & b)?;
        let spelling = if Types::declared(first) == Some(types) { first.clone() } else { types.to_value() };
        (types != Types::NONE).then_some(spelling)
    }
}

fn names<'a>(part: &Located<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
    part.schema.entries("properties").iter().map(|(name, _)| name.as_str())
}

/// Whether it stands for one other schema, and adds only annotations.
fn only_forwards(schema: &Value) -> bool {
    let validating = schema.members().iter().filter(|(keyword, _)| validates(keyword)).count();
    validating == 1 && (schema.has("$ref") || schema.list("allOf").len() == 1)
}
