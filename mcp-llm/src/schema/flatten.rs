//! Rewrites a root that combines schemas as one object with properties, which is all that the APIs take there.

use alloc::collections::BTreeSet;
use alloc::format;
use alloc::vec::Vec;

use super::keyword::{Role, role};
use super::pointer::Located;
use super::walk::parts;
use super::{Result, Work, describe};
use crate::lists::{distinct, group};
use crate::report::ChangeKind::{Dropped, Repaired};
use crate::value::{Members, Value, set, take};

const REFUSED_AT_ROOT: [&str; 6] = ["allOf", "anyOf", "oneOf", "not", "enum", "const"];

pub(super) fn needs_flattening(root: &Value) -> bool {
    REFUSED_AT_ROOT.iter().any(|keyword| root.has(keyword)) || (root.has("$ref") && !root.has("properties"))
}

/// Lists at the root the properties of everything that it combines, and describes how they go together.
pub(super) fn flatten(root: &Value, work: &mut Work) -> Result<Value> {
    let parts = parts(root, Located::root(root), work)?;
    let Flat { properties, required, .. } = gather(root, &parts, &mut Vec::new(), work)?;
    let (mut members, mut notes) = (root.members().to_vec(), Vec::new());
    for keyword in ["$ref", "allOf"] {
        if take(&mut members, keyword).is_some() {
            work.report(Repaired, "#", format!("`{keyword}` was merged into the root"))?;
        }
    }
    members.retain(|(keyword, _)| !REFUSED_AT_ROOT.contains(&keyword.as_str()));
    let mut present: BTreeSet<&str> = root.members().iter().map(|(keyword, _)| keyword.as_str()).collect();
    for (index, part) in parts.iter().enumerate() {
        // In a part that declares only some of the properties, this would forbid the others.
        let partial = part.schema.entries("properties").len() < properties.len();
        for (keyword, value) in part.schema.members() {
            match keyword.as_str() {
                "$ref" | "allOf" | "type" | "properties" | "required" => {}
                keyword if REFUSED_AT_ROOT.contains(&keyword) => {
                    notes.push(work.note(&part.path, keyword, value)?)
                }
                _ if index == 0 => {}
                keyword if matches!(role(keyword), Role::Bookkeeping) => {
                    work.report(Dropped, &part.path, format!("`{keyword}` was left out of the root"))?;
                }
                keyword @ ("if" | "then" | "else") => notes.push(work.note(&part.path, keyword, value)?),
                "additionalProperties" if partial => notes.push(work.note(&part.path, keyword, value)?),
                keyword if present.insert(keyword) => members.push((keyword.into(), work.copy(value)?)),
                keyword => notes.push(work.note(&part.path, keyword, value)?),
            }
        }
    }
    let properties = properties.into_iter().map(|(name, schema)| (name.into(), schema));
    set(&mut members, "properties", Value::Object(properties.collect()));
    if !required.is_empty() {
        set(&mut members, "required", required);
    }
    describe(&mut members, &notes);
    Ok(Value::from_members(members))
}

struct Flat<'a> {
    properties: Vec<(&'a str, Value)>,
    required: Vec<&'a str>,
    /// The schemas that are stated for undeclared keys.
    others: Vec<&'a Value>,
}

fn gather<'a>(
    root: &'a Value,
    all: &[Located<'a>],
    open: &mut Vec<usize>,
    work: &mut Work,
) -> Result<Flat<'a>> {
    work.enter()?;
    let (mut own, mut offered, mut required, mut others) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for part in all {
        for (name, schema) in part.schema.entries("properties") {
            own.push((name.as_str(), work.copy(schema)?));
        }
        work.spend(8 * part.schema.list("required").len())?;
        required.extend(part.schema.strings("required"));
        let patterns = part.schema.entries("patternProperties").iter().map(|(_, schema)| schema);
        others.extend(
            patterns
                .chain(part.schema.get("additionalProperties"))
                .filter(|schema| **schema != Value::Bool(false)),
        );
        if open.contains(&part.identity()) {
            continue;
        }
        open.push(part.identity());
        for keyword in ["anyOf", "oneOf"] {
            let branches =
                part.children(keyword).map(|branch| gather(root, &parts(root, branch, work)?, open, work));
            let choice = choose(branches.collect::<Result<_>>()?, work)?;
            offered.extend(choice.properties);
            required.extend(choice.required);
            others.extend(choice.others);
        }
        open.pop();
    }
    work.leave();
    let declared: BTreeSet<&str> = own.iter().map(|(name, _)| *name).collect();
    offered.retain(|(name, _)| !declared.contains(name));
    let properties = combine("allOf", own).chain(combine("anyOf", offered)).collect();
    Ok(Flat { properties, required: distinct(required.into_iter()), others })
}

/// What any branch allows, with a name listed once for each schema, and what every branch requires.
fn choose<'a>(branches: Vec<Flat<'a>>, work: &mut Work) -> Result<Flat<'a>> {
    let names = |branch: &Flat<'a>| Vec::from_iter(branch.properties.iter().map(|(name, _)| *name));
    let all_names = distinct(branches.iter().flat_map(names));
    let mut undeclared = Vec::new();
    for branch in branches.iter().filter(|branch| !branch.others.is_empty()) {
        let declared = BTreeSet::from_iter(names(branch));
        for name in all_names.iter().filter(|name| !declared.contains(*name)) {
            for schema in &branch.others {
                undeclared.push((*name, work.copy(schema)?));
            }
        }
    }
    let demands = group(branches.iter().flat_map(|branch| &branch.required).map(|name| (*name, ())));
    Ok(Flat {
        required: demands
            .into_iter()
            .filter(|(_, by)| by.len() == branches.len())
            .map(|(name, _)| name)
            .collect(),
        others: branches.iter().flat_map(|branch| branch.others.clone()).collect(),
        properties: branches.into_iter().flat_map(|branch| branch.properties).chain(undeclared).collect(),
    })
}

/// One schema for each name, joining those that differ with `combinator`.
fn combine<'a>(combinator: &str, schemas: Vec<(&'a str, Value)>) -> impl Iterator<Item = (&'a str, Value)> {
    group(schemas).into_iter().map(move |(name, mut schemas)| {
        let mut seen = BTreeSet::new();
        schemas.retain(|schema| seen.insert(format!("{schema}")));
        match <[Value; 1]>::try_from(schemas) {
            Ok([only]) => (name, only),
            Err(several) => (name, Value::from_members(Members::from([(combinator.into(), several.into())]))),
        }
    })
}
