//! Keeps a strict schema within the API's limits on literals, size and depth.

use alloc::format;
use alloc::string::ToString;
use alloc::vec::Vec;

use super::shape::{Kind, ROOT, Shapes};
use crate::Options;
use crate::report::ChangeKind::Repaired;
use crate::schema::walk::map_subschemas;
use crate::schema::{Names, Refusal, Result, Work, pointer};
use crate::value::{Members, Value, object, set, take};

/// Characters of all names and literals together.
const MAX_CHARACTERS: usize = 120_000;
/// An enum with more values than the first may have no more characters than the second.
const LARGE_ENUM: (usize, usize) = (250, 15_000);

/// Moves into descriptions the literals that the API refuses, and the largest enums until the others fit.
/// Decoding still checks them.
pub(super) fn fit_enums(shapes: &mut Shapes, options: &Options, work: &mut Work) -> Result<()> {
    let mut ids = Vec::from_iter(shapes.reachable(ROOT));
    ids.sort_by_key(|&id| match &shapes[id].kind {
        Kind::Scalar(_, Some(literals)) => literals.values.len(),
        _ => 0,
    });
    // Names need their share of the characters.
    let (mut values_left, mut characters_left) = (options.max_enum_values, MAX_CHARACTERS * 3 / 4);
    for id in ids {
        let shape = &mut shapes[id];
        let Kind::Scalar(_, Some(literals)) = &mut shape.kind else { continue };
        let Some(keyword) = literals.keyword else { continue };
        let count = if keyword == "enum" { literals.values.len() } else { 0 };
        let size: usize = literals.values.iter().map(characters).sum();
        let has_refused_character =
            literals.values.iter().filter_map(Value::as_str).any(|text| text.contains(['"', '\n']));
        if has_refused_character
            || count > values_left
            || size > characters_left
            || (count > LARGE_ENUM.0 && size > LARGE_ENUM.1)
        {
            literals.keyword = None;
            let value =
                if keyword == "enum" { literals.values.clone().into() } else { literals.values[0].clone() };
            shape.notes.push(work.note(&shape.path, keyword, &value)?);
        } else {
            values_left -= count;
            characters_left -= size;
        }
    }
    Ok(())
}

fn characters(literal: &Value) -> usize {
    literal.as_str().map_or_else(|| literal.to_string().len(), |text| text.chars().count())
}

/// Turns objects that lie too deep into definitions, where the count of levels starts afresh, and refuses a
/// schema that is too large.
pub(super) fn fit_schema(schema: Value, options: &Options, work: &mut Work) -> Result<Value> {
    let names = Names::avoiding(schema.entries("$defs").iter().map(|(name, _)| name.as_str()));
    let mut fitter =
        Fitter { options, work, names, lifted: Members::new(), properties: 0, values: 0, characters: 0 };
    let mut members = fitter.schema(&schema, "#", 0)?.into_members();
    let mut definitions = take(&mut members, "$defs").map(Value::into_members).unwrap_or_default();
    definitions.append(&mut fitter.lifted);
    fitter.characters += definitions.iter().map(|(name, _)| name.len()).sum::<usize>();
    if !definitions.is_empty() {
        set(&mut members, "$defs", Value::from_members(definitions));
    }
    for (what, count, limit) in [
        ("properties", fitter.properties, options.max_properties),
        ("enum values", fitter.values, options.max_enum_values),
        ("characters of names and literals", fitter.characters, MAX_CHARACTERS),
    ] {
        if count > limit {
            return Err(Refusal(format!("it has {count} {what}, and the limit is {limit}")));
        }
    }
    Ok(Value::from_members(members))
}

struct Fitter<'s> {
    options: &'s Options,
    work: &'s mut Work,
    names: Names,
    lifted: Members,
    properties: usize,
    values: usize,
    characters: usize,
}

impl Fitter<'_> {
    /// `level` is the number of objects around `schema`.
    fn schema(&mut self, schema: &Value, path: &str, level: usize) -> Result<Value> {
        if !schema.is_object() {
            return Ok(schema.clone());
        }
        self.work.spend(path.len() / 8)?;
        if schema.has("properties") && level >= self.options.max_depth {
            return self.lift(schema, path);
        }
        let properties = schema.entries("properties");
        self.properties += properties.len();
        self.values += schema.list("enum").len();
        self.characters += properties.iter().map(|(name, _)| name.chars().count()).sum::<usize>();
        self.characters +=
            schema.list("enum").iter().chain(schema.get("const")).map(characters).sum::<usize>();
        let mut members = Members::new();
        for (keyword, value) in schema.members() {
            let level = if keyword == "$defs" { 0 } else { level + usize::from(keyword == "properties") };
            let value =
                map_subschemas(keyword, value, path, |schema, path| self.schema(schema, path, level))?;
            members.push((keyword.clone(), value));
        }
        Ok(Value::from_members(members))
    }

    fn lift(&mut self, schema: &Value, path: &str) -> Result<Value> {
        let limit = self.options.max_depth;
        if self.options.inline_refs {
            return Err(Refusal(format!("it has more than {limit} levels of objects")));
        }
        let name = self.names.fresh(pointer::last_step(path));
        self.work.report(
            Repaired,
            "#",
            format!("an object below level {limit} became the definition `{name}`"),
        )?;
        let definition = self.schema(schema, path, 0)?;
        self.lifted.push((name.clone(), definition));
        Ok(object! {"$ref": format!("#/$defs/{name}")})
    }
}
