//! Reads the schemas of arrays and objects into shapes.

use alloc::collections::BTreeSet;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use super::build::Builder;
use super::conjunction::{Conjunction, admits_anything};
use super::shape::{Field, Id, Kind, ROOT, Record};
use crate::lists::group;
use crate::report::ChangeKind::{Dropped, Encoded, Loosened, Narrowed};
use crate::schema::Result;
use crate::schema::pointer::{self, Located};
use crate::schema::types::Types;
use crate::value::Value;

/// What an object's schema says about keys that it does not declare.
enum OtherKeys<'a> {
    Unstated,
    Forbidden,
    /// Their values satisfy all the schemas in one of these lists.
    Allowed(Vec<Vec<Located<'a>>>),
}

impl<'a> Builder<'a, '_> {
    pub(super) fn array(&mut self, id: Id, all: &Conjunction<'a>) -> Result<Kind> {
        let prefix = all.parts.iter().map(|part| part.schema.list("prefixItems").len()).max().unwrap_or(0);
        let bounds =
            |keyword| all.each(keyword).filter_map(|bound| bound.schema.as_f64()).map(|n| n as usize);
        let (least, most) =
            (bounds("minItems").max().unwrap_or(0), bounds("maxItems").min().unwrap_or(usize::MAX));

        let items: Vec<_> = all.each("items").collect();
        let ends = prefix > 0 && most <= prefix;
        let item = if ends { None } else { Some(self.shape(items, &pointer::join(&all.path, "items"))?) };
        let item = item.filter(|&item| !self.shapes.is_never(item));
        if let (0, Some(item)) = (prefix, item) {
            self.constrain(id, all, Types::ARRAY, true)?;
            return Ok(Kind::Array(item));
        }

        let mut fields = Vec::new();
        for index in 0..prefix.min(most) {
            let schema = |part: &Located<'a>| {
                part.child("prefixItems")
                    .and_then(|list| list.child(&index.to_string()))
                    .or(part.child("items"))
            };
            let shape = self.shape(all.parts.iter().filter_map(schema).collect(), &all.path)?;
            if self.shapes.is_never(shape) {
                break;
            }
            fields.push(Field { name: format!("item_{index}"), shape, required: index < least });
        }
        let rest =
            item.filter(|_| fields.len() == prefix).map(|item| self.shapes.add(&all.path, Kind::Array(item)));
        if rest.is_none() && fields.len() < least {
            return Ok(Kind::Never);
        }
        self.shapes[id].notes.insert(0, "a list, written with a field for each position".into());
        self.constrain(id, all, Types::ARRAY, false)?;
        self.work.report(
            Encoded,
            &all.path,
            "a tuple is written as an object with a field for each position",
        )?;
        Ok(Kind::Tuple(Record { fields, rest }))
    }

    pub(super) fn object(&mut self, id: Id, all: &Conjunction<'a>) -> Result<Kind> {
        let others = other_keys(all);
        // The root has to be a record, and without properties it takes no arguments.
        if id != ROOT && !all.has_fields() {
            match &others {
                OtherKeys::Forbidden => {}
                OtherKeys::Allowed(lists) if lists.iter().flatten().any(|at| !admits_anything(at.schema)) => {
                    if let Some(values) = self.other_values(lists, &all.path)? {
                        return self.map(id, all, values);
                    }
                }
                _ => return self.text(id, all, Types::OBJECT),
            }
        }
        let Some(mut fields) = self.fields(all, &others)? else { return Ok(Kind::Never) };
        let mut rest = None;
        match &others {
            OtherKeys::Forbidden if all.has("additionalProperties") => {}
            // `unevaluatedProperties` lets through what conditions declare.
            OtherKeys::Forbidden => self.conditional_fields(all, &mut fields)?,
            OtherKeys::Unstated => {
                self.conditional_fields(all, &mut fields)?;
                self.work.report(Narrowed, &all.path, "the object was closed to undeclared keys")?;
            }
            OtherKeys::Allowed(lists) => {
                if let Some(values) = self.other_values(lists, &all.path)? {
                    let pairs = self.shapes.add(&all.path, Kind::Pairs(values));
                    self.shapes[pairs].notes.push("any further keys of this object; usually empty".into());
                    self.work.report(
                        Encoded,
                        &all.path,
                        "undeclared keys are written in an added list of pairs",
                    )?;
                    rest = Some(pairs);
                }
            }
        }
        self.constrain(id, all, Types::OBJECT, false)?;
        Ok(Kind::Object(Record { fields, rest }))
    }

    fn map(&mut self, id: Id, all: &Conjunction<'a>, values: Id) -> Result<Kind> {
        self.shapes[id].notes.insert(0, "an object, written as a list of its keys and values".into());
        self.constrain(id, all, Types::OBJECT, false)?;
        for part in all.parts.iter().filter(|part| !part.schema.list("required").is_empty()) {
            self.describe(id, part, "required")?;
        }
        self.work.report(Encoded, &all.path, "a map is written as a list of key and value pairs")?;
        Ok(Kind::Pairs(values))
    }

    /// The declared and the required properties; nothing if a required one can have no value.
    fn fields(&mut self, all: &Conjunction<'a>, others: &OtherKeys<'a>) -> Result<Option<Vec<Field>>> {
        let listed = || all.parts.iter().flat_map(|part| part.schema.strings("required"));
        let required: BTreeSet<&str> = listed().collect();
        let declared = all.parts.iter().flat_map(|part| part.schema.entries("properties"));
        let names = declared.map(|(name, _)| (name.as_str(), true)).chain(listed().map(|name| (name, false)));
        let mut fields = Vec::new();
        for (name, declared) in group(names) {
            let path = pointer::join(&pointer::join(&all.path, "properties"), name);
            self.work.spend(path.len() + 64 * all.parts.len())?;
            let shape = match others {
                OtherKeys::Allowed(lists) if !declared[0] => self.other_values(lists, &path)?,
                _ => Some(self.shape(property_schemas(all, name), &path)?),
            };
            let required = required.contains(name);
            match shape.filter(|&shape| !self.shapes.is_never(shape)) {
                Some(shape) => fields.push(self.field(name, shape, required, &path)?),
                None if required => return Ok(None),
                None => {
                    let kind = if matches!(others, OtherKeys::Allowed(_)) { Loosened } else { Dropped };
                    self.work.report(kind, &path, "a property that can have no value was left out")?;
                }
            }
        }
        Ok(Some(fields))
    }

    fn field(&mut self, name: &str, shape: Id, required: bool, path: &str) -> Result<Field> {
        if !required && !self.shapes.has_optional {
            self.work.report(Encoded, path, "optional, so null stands for leaving it out")?;
        }
        Ok(Field { name: name.into(), shape, required })
    }

    /// Adds as optional the properties that only conditions such as `then` mention, so that they can be met.
    fn conditional_fields(&mut self, all: &Conjunction<'a>, fields: &mut Vec<Field>) -> Result<()> {
        let (mut mentions, mut seen) = (Vec::new(), BTreeSet::new());
        let mut pending: Vec<_> = all.parts.iter().flat_map(conditions).collect();
        pending.extend(all.choices().flat_map(|(part, keyword)| part.children(keyword)));
        let mut next = 0;
        while let Some(at) = pending.get(next).cloned() {
            next += 1;
            self.work.spend(at.path.len() + at.schema.size())?;
            if !seen.insert(at.identity()) {
                continue;
            }
            let names = at.schema.entries("properties").iter().map(|(name, _)| name.as_str());
            mentions.extend(names.zip(at.children("properties").map(Some)));
            let listed = if let Value::Array(names) = at.schema { names } else { at.schema.list("required") };
            mentions.extend(listed.iter().filter_map(Value::as_str).map(|name| (name, None)));
            pending.extend(["allOf", "anyOf", "oneOf"].into_iter().flat_map(|keyword| at.children(keyword)));
            pending.extend(conditions(&at).chain(pointer::target(self.root, at.schema)));
        }
        let declared: BTreeSet<String> = fields.iter().map(|field| field.name.clone()).collect();
        for (name, schemas) in group(mentions).into_iter().filter(|(name, _)| !declared.contains(*name)) {
            let path = pointer::join(&pointer::join(&all.path, "properties"), name);
            let mut lists: Vec<_> = schemas.into_iter().flatten().map(|schema| Vec::from([schema])).collect();
            lists.resize_with(lists.len().max(1), Vec::new);
            if let Some(shape) = self.other_values(&lists, &path)? {
                fields.push(self.field(name, shape, false, &path)?);
            }
        }
        Ok(())
    }

    /// The shape of values that satisfy one of the lists of schemas, if there are such values.
    fn other_values(&mut self, lists: &[Vec<Located<'a>>], path: &str) -> Result<Option<Id>> {
        let shapes =
            lists.iter().map(|schemas| self.shape(schemas.clone(), path)).collect::<Result<Vec<_>>>()?;
        let shape = match shapes[..] {
            [only] => only,
            _ => self.shapes.add(path, self.union(shapes)),
        };
        Ok(Some(shape).filter(|&shape| !self.shapes.is_never(shape)))
    }
}

fn is_false(at: &Located<'_>) -> bool {
    *at.schema == Value::Bool(false)
}

fn other_keys<'a>(all: &Conjunction<'a>) -> OtherKeys<'a> {
    let keyword =
        if all.has("additionalProperties") { "additionalProperties" } else { "unevaluatedProperties" };
    let additional: Vec<_> = all.each(keyword).collect();
    let patterns = all.parts.iter().flat_map(|part| part.children("patternProperties"));
    let mut lists: Vec<_> = patterns.map(|schema| Vec::from([schema])).collect();
    let closed = additional.iter().any(is_false);
    if !closed && !additional.is_empty() {
        lists.push(additional);
    }
    match (lists.is_empty(), closed) {
        (false, _) => OtherKeys::Allowed(lists),
        (true, true) => OtherKeys::Forbidden,
        (true, false) => OtherKeys::Unstated,
    }
}

/// What each part demands of a property, whether it declares it or counts it as additional.
fn property_schemas<'a>(all: &Conjunction<'a>, name: &str) -> Vec<Located<'a>> {
    let declared = |part: &Located<'a>| part.child("properties")?.child(name);
    let additional = |part: &Located<'a>| {
        part.child("additionalProperties").filter(|_| !part.schema.has("patternProperties"))
    };
    let is_closed = |part: &Located<'a>| additional(part).is_some_and(|schema| is_false(&schema));
    // zod writes the intersection of two objects as `allOf` of closed ones, and accepts the keys of both.
    let intersection = all.parts.iter().any(|part| is_closed(part) && declared(part).is_some());
    let implied =
        |part| additional(part).filter(|at| !(admits_anything(at.schema) || (intersection && is_false(at))));
    all.parts.iter().filter_map(|part| declared(part).or_else(|| implied(part))).collect()
}

/// The subschemas and lists of names that apply to an object only in some cases.
fn conditions<'a>(at: &Located<'a>) -> impl Iterator<Item = Located<'a>> {
    let branches = ["if", "then", "else"].into_iter().filter_map(|keyword| at.child(keyword));
    let rules = ["dependentSchemas", "dependentRequired", "dependencies"];
    branches.chain(rules.into_iter().flat_map(|keyword| at.children(keyword)))
}
