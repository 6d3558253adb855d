//! Writes shapes out as a strict schema.

use alloc::collections::{BTreeMap, VecDeque};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::shape::{ARGUMENTS, Branch, Field, Id, KEY, Kind, Literals, ROOT, Shapes, VALUE};
use crate::Options;
use crate::report::ChangeKind::Encoded;
use crate::schema::{Names, Refusal, Result, Work, describe, pointer};
use crate::value::{Members, Value, object, set, take};

pub(super) fn emit(shapes: &Shapes, options: &Options, work: &mut Work) -> Result<Value> {
    let mut uses = BTreeMap::from([(ROOT, 1)]);
    for id in shapes.reachable(ROOT).into_iter().flat_map(|id| shapes[id].kind.children()) {
        *uses.entry(id).or_insert(0) += 1;
    }
    let (names, defined, pending) = Default::default();
    let mut emitter = Emitter { shapes, options, work, uses, names, defined, pending, open: Vec::new() };
    let mut root = if shapes.is_wrapped() {
        let detail =
            format!("the root has to be a plain object, so the arguments are written inside `{ARGUMENTS}`");
        emitter.work.report(Encoded, "#", detail)?;
        closed_object(Members::from([(ARGUMENTS.into(), Value::from_members(emitter.use_of(ROOT)?))]))
    } else {
        emitter.schema(ROOT)?
    };
    let mut definitions = Members::new();
    while let Some((name, id)) = emitter.pending.pop_front() {
        definitions.push((name, Value::from_members(emitter.schema(id)?)));
    }
    if !definitions.is_empty() {
        set(&mut root, "$defs", Value::from_members(definitions));
    }
    Ok(Value::from_members(root))
}

struct Emitter<'s> {
    shapes: &'s Shapes,
    options: &'s Options,
    work: &'s mut Work,
    uses: BTreeMap<Id, usize>,
    names: Names,
    defined: BTreeMap<Id, String>,
    pending: VecDeque<(String, Id)>,
    /// The shapes that are being written.
    open: Vec<Id>,
}

impl Emitter<'_> {
    /// The shape written out, or a reference to it if it is used in several places and worth a definition.
    fn use_of(&mut self, id: Id) -> Result<Members> {
        let shape = &self.shapes[id];
        let small = matches!(shape.kind, Kind::Scalar(_, None) | Kind::Text(_));
        if small || self.options.inline_refs || self.uses.get(&id) == Some(&1) {
            return self.schema(id);
        }
        if id == ROOT && !self.shapes.is_wrapped() && !self.options.avoids_shorthands {
            return Ok(object! {"$ref": "#"}.into_members());
        }
        let name = self.defined.entry(id).or_insert_with(|| {
            let name = self.names.fresh(if id == ROOT { ARGUMENTS } else { pointer::last_step(&shape.path) });
            self.pending.push_back((name.clone(), id));
            name
        });
        Ok(object! {"$ref": format!("#/$defs/{name}")}.into_members())
    }

    fn schema(&mut self, id: Id) -> Result<Members> {
        let shape = &self.shapes[id];
        if self.open.contains(&id) {
            return Err(Refusal(format!("the schema recurs at {}, which takes a reference", shape.path)));
        }
        self.work.enter()?;
        self.open.push(id);
        let mut members = match &shape.kind {
            Kind::Never => return Err(Refusal(format!("no value can satisfy the schema at {}", shape.path))),
            Kind::Scalar(types, literals) => {
                let mut members = object! {"type": types.name()}.into_members();
                if let Some(Literals { values, keyword: Some(keyword) }) = literals {
                    let value = if *keyword == "const" { values[0].clone() } else { values.clone().into() };
                    self.work.spend(value.size())?;
                    set(&mut members, keyword, value);
                }
                members
            }
            Kind::Text(_) => object! {"type": "string"}.into_members(),
            Kind::Array(item) => array(self.use_of(*item)?),
            Kind::Pairs(value) => {
                let pair =
                    [(KEY, object! {"type": "string"}), (VALUE, Value::from_members(self.use_of(*value)?))];
                array(closed_object(pair.map(|(name, schema)| (name.into(), schema)).into()))
            }
            Kind::Object(record) | Kind::Tuple(record) => {
                let mut properties = Members::new();
                for field in &record.fields {
                    self.work.spend(field.name.len())?;
                    properties.push((field.name.clone(), Value::from_members(self.field(field)?)));
                }
                if let Some((name, rest)) = self.shapes.rest(record) {
                    properties.push((name.into(), Value::from_members(self.use_of(rest)?)));
                }
                let mut members = closed_object(properties);
                set(&mut members, "required", Vec::from_iter(self.shapes.required_keys(record)));
                members
            }
            Kind::Union(branches) => self.union(branches)?,
        };
        self.open.pop();
        self.work.leave();
        for (keyword, value) in shape.constraints.iter().chain(&shape.prose) {
            members.push((keyword.clone(), self.work.copy(value)?));
        }
        self.work.spend(shape.notes.iter().map(String::len).sum())?;
        describe(&mut members, &shape.notes);
        Ok(prose_first(members))
    }

    fn union(&mut self, branches: &[Branch]) -> Result<Members> {
        let mut alternatives = Vec::new();
        for branch in branches {
            let schema = Value::from_members(self.use_of(branch.shape)?);
            match &branch.tag {
                Some(tag) => alternatives
                    .push(Value::from_members(closed_object(Members::from([(tag.clone(), schema)])))),
                None if schema.has("anyOf") && schema.members().len() == 1 => {
                    alternatives.extend_from_slice(schema.list("anyOf"));
                }
                None => alternatives.push(schema),
            }
        }
        // A lone branch needs no `anyOf` around it, unless it cannot take the union's annotations.
        Ok(match alternatives.as_slice() {
            [only] if !["$ref", "title", "description"].iter().any(|keyword| only.has(keyword)) => {
                only.members().to_vec()
            }
            _ => object! {"anyOf": alternatives}.into_members(),
        })
    }

    fn field(&mut self, field: &Field) -> Result<Members> {
        let mut members = self.use_of(field.shape)?;
        let shape = &self.shapes[field.shape];
        if !self.shapes.omits_with_null(field) {
            return Ok(members);
        }
        if shape.nullable {
            let key = &self.shapes.null_key;
            let detail = format!("null means omitted here, so a real null is written as {{\"{key}\": null}}");
            self.work.report(Encoded, &shape.path, detail)?;
            let mut real_null = closed_object(Members::from([(key.clone(), object! {"type": "null"})]));
            set(&mut real_null, "description", "Sends an explicit null. A bare null leaves the field out.");
            return Ok(or(members, Value::from_members(real_null)));
        }
        match &shape.kind {
            Kind::Scalar(types, None) => set(&mut members, "type", Vec::from([types.name(), "null"])),
            Kind::Text(_) => set(&mut members, "type", Vec::from(["string", "null"])),
            _ => members = or(members, object! {"type": "null"}),
        }
        Ok(members)
    }
}

fn array(items: Members) -> Members {
    object! {"type": "array", "items": Value::from_members(items)}.into_members()
}

fn closed_object(properties: Members) -> Members {
    let required: Vec<String> = properties.iter().map(|(name, _)| name.clone()).collect();
    let properties = Value::from_members(properties);
    object! {"type": "object", "properties": properties, "required": required, "additionalProperties": false}
        .into_members()
}

/// Adds an alternative to a schema, whose title and description stay outermost.
fn or(mut members: Members, alternative: Value) -> Members {
    let mut outer = take_prose(&mut members);
    let mut alternatives = match take(&mut members, "anyOf") {
        Some(Value::Array(alternatives)) => alternatives,
        _ => Vec::from([Value::from_members(members)]),
    };
    alternatives.push(alternative);
    set(&mut outer, "anyOf", alternatives);
    outer
}

fn prose_first(mut members: Members) -> Members {
    let mut prose = take_prose(&mut members);
    prose.append(&mut members);
    prose
}

fn take_prose(members: &mut Members) -> Members {
    ["title", "description"]
        .into_iter()
        .filter_map(|keyword| Some((keyword.into(), take(members, keyword)?)))
        .collect()
}
