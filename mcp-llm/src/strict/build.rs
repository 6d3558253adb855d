//! Reads a repaired schema into shapes: references, combinators, types and literals.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::vec::Vec;

use super::conjunction::{Conjunction, admits_anything};
use super::shape::{Id, Kind, Literals, ROOT, Shapes};
use crate::report::ChangeKind::{Dropped, Encoded, Loosened, Narrowed, Repaired};
use crate::rules::StrictRules;
use crate::schema::inline::inline;
use crate::schema::keyword::{Role, role, validates};
use crate::schema::pointer::{self, Located};
use crate::schema::types::Types;
use crate::schema::walk::{map_subschemas, parts};
use crate::schema::{Refusal, Result, Work, pattern};
use crate::value::Value;

pub(super) fn build(root: &Value, rules: &StrictRules, work: &mut Work) -> Result<Shapes> {
    let shapes = Shapes { has_optional: rules.has_optional, ..Shapes::default() };
    let mut builder = Builder { root, rules, work, shapes, known: BTreeMap::new() };
    let root = builder.conjunction(Vec::from([Located::root(root)]))?;
    builder.shape_of(&root)?;
    if builder.shapes.is_never(ROOT) {
        return Err(Refusal("no arguments can satisfy the schema".into()));
    }
    Ok(builder.shapes)
}

pub(super) struct Builder<'a, 'w> {
    pub(super) root: &'a Value,
    rules: &'w StrictRules,
    pub(super) work: &'w mut Work,
    pub(super) shapes: Shapes,
    /// Each conjunction is built once, so a recursive schema refers back to a shape that exists.
    known: BTreeMap<(Vec<usize>, Vec<usize>, usize), Id>,
}

impl<'a> Builder<'a, '_> {
    /// The shape of values that satisfy all of `schemas`. With no schemas, that is any value.
    pub(super) fn shape(&mut self, schemas: Vec<Located<'a>>, path: &str) -> Result<Id> {
        if let [only] = schemas.as_slice()
            && let Some(target) = self.forwarded(only)
        {
            return self.alias(only, target);
        }
        let mut conjunction = self.conjunction(schemas)?;
        if conjunction.parts.is_empty() {
            conjunction.path = path.into();
        }
        self.shape_of(&conjunction)
    }

    /// The one schema that `at` stands for, if all else that it has is annotations.
    fn forwarded(&self, at: &Located<'a>) -> Option<Located<'a>> {
        let mut validating = at.schema.members().iter().filter(|(keyword, _)| validates(keyword));
        match (validating.next()?.0.as_str(), validating.next()) {
            ("$ref", None) => pointer::target(self.root, at.schema),
            ("allOf", None) if at.schema.list("allOf").len() == 1 => at.children("allOf").next(),
            _ => None,
        }
    }

    /// Shares the target's shape. Annotations go on a union of one, as `$ref` takes no siblings.
    fn alias(&mut self, at: &Located<'a>, target: Located<'a>) -> Result<Id> {
        self.work.enter()?;
        let target = self.shape(Vec::from([target]), &at.path)?;
        self.work.leave();
        let alias = self.shapes.add(&at.path, Kind::union([target]));
        self.annotate(alias, core::slice::from_ref(at))?;
        let bare = self.shapes[alias].prose.is_empty() && self.shapes[alias].notes.is_empty();
        Ok(if bare || self.shapes.is_never(target) { target } else { alias })
    }

    fn conjunction(&mut self, schemas: Vec<Located<'a>>) -> Result<Conjunction<'a>> {
        schemas.into_iter().try_fold(Conjunction::default(), |all, schema| self.and(all, schema))
    }

    fn and(&mut self, mut all: Conjunction<'a>, schema: Located<'a>) -> Result<Conjunction<'a>> {
        self.work.spend(all.parts.iter().map(|part| part.path.len()).sum())?;
        let present: BTreeSet<usize> = all.parts.iter().map(Located::identity).collect();
        all.path.clone_from(&schema.path);
        let parts = parts(self.root, schema, self.work)?;
        all.parts.extend(parts.into_iter().filter(|part| !present.contains(&part.identity())));
        Ok(all)
    }

    fn shape_of(&mut self, all: &Conjunction<'a>) -> Result<Id> {
        let key = (all.parts.iter().map(Located::identity).collect(), all.decided.clone(), all.annotated);
        if let Some(&id) = self.known.get(&key) {
            return Ok(id);
        }
        self.work.enter()?;
        self.work.spend(all.path.len() + 8 * all.keywords().count())?;
        // Until it is built, it must not look unsatisfiable to a part of itself that refers to it.
        let id = self.shapes.add(&all.path, Kind::Text(Types::ANY));
        if !all.parts.is_empty() {
            self.known.insert(key, id);
        }
        self.annotate(id, &all.parts[all.annotated..])?;
        self.shapes[id].kind = match all.next_choice(id == ROOT) {
            _ if all.is_unsatisfiable() => Kind::Never,
            Some((part, keyword)) => self.choice(all, part, keyword)?,
            None => self.typed(id, all)?,
        };
        self.work.leave();
        Ok(id)
    }

    /// A union in which each branch is joined with everything beside the choice.
    fn choice(&mut self, all: &Conjunction<'a>, part: &Located<'a>, keyword: &str) -> Result<Kind> {
        if keyword == "oneOf" {
            self.work.report(Loosened, &part.path, "`oneOf` became `anyOf`")?;
        }
        let mut beside = all.clone();
        beside.decided.extend(part.child(keyword).map(|list| list.identity()));
        beside.annotated = beside.parts.len();
        let says_more =
            |keyword: &str| validates(keyword) && !matches!(keyword, "$ref" | "allOf" | "anyOf" | "oneOf");
        let alone =
            beside.choices().next().is_none() && !beside.keywords().any(|(_, keyword, _)| says_more(keyword));
        let mut branches = Vec::new();
        for branch in part.children(keyword) {
            branches.push(if alone {
                self.shape(Vec::from([branch]), &part.path)?
            } else {
                let joined = self.and(beside.clone(), branch)?;
                self.shape_of(&joined)?
            });
        }
        Ok(self.union(branches))
    }

    pub(super) fn union(&self, mut branches: Vec<Id>) -> Kind {
        let mut seen = BTreeSet::new();
        branches.retain(|&branch| !self.shapes.is_never(branch) && seen.insert(branch));
        if branches.is_empty() { Kind::Never } else { Kind::union(branches) }
    }

    /// The shape of a schema without open choices: one for each type that it allows.
    fn typed(&mut self, id: Id, all: &Conjunction<'a>) -> Result<Kind> {
        for (part, keyword) in all.choices() {
            self.describe(id, part, keyword)?;
        }
        let literals = self.literals(all)?;
        let declared = all.declared_types();
        let types =
            declared.or(literals.as_deref().map(Types::of_all)).unwrap_or_else(|| all.implied_types());
        if declared.is_none() && types != Types::ANY {
            let kind = if literals.is_some() { Repaired } else { Narrowed };
            self.work.report(kind, &all.path, format!("`type` was inferred as {}", types.to_value()))?;
        }
        for (part, keyword, _) in all.keywords() {
            if matches!(role(keyword), Role::Constraint(about) if !about.intersects(types)) {
                self.work.report(
                    Dropped,
                    &part.path,
                    format!("`{keyword}` does not apply to {}", types.to_value()),
                )?;
            }
        }
        if types == Types::ANY && literals.is_none() {
            return self.text(id, all, types);
        }
        let possible = literals.as_deref().map_or(Types::ANY, Types::of_all);
        let types: Vec<Types> = types.each().filter(|one| one.intersects(possible)).collect();
        if let [only] = types[..] {
            return self.single(id, all, only, literals.as_deref());
        }
        let mut branches = Vec::new();
        for one in types {
            let branch = self.shapes.add(&all.path, Kind::Never);
            self.shapes[branch].kind = self.single(branch, all, one, literals.as_deref())?;
            branches.push(branch);
        }
        Ok(self.union(branches))
    }

    /// The values that every `enum` and `const` allows, if there is one.
    fn literals(&mut self, all: &Conjunction<'a>) -> Result<Option<Vec<Value>>> {
        let mut common: Option<Vec<Value>> = None;
        for (part, keyword, value) in all.keywords() {
            let values = match keyword {
                "enum" => part.schema.list(keyword),
                "const" => core::slice::from_ref(value),
                _ => continue,
            };
            self.work.spend(
                value.size().saturating_add(values.len().saturating_mul(common.as_ref().map_or(0, Vec::len))),
            )?;
            match &mut common {
                Some(common) => common.retain(|kept| values.iter().any(|value| value.same(kept))),
                None => common = Some(values.to_vec()),
            }
        }
        Ok(common)
    }

    fn single(
        &mut self,
        id: Id,
        all: &Conjunction<'a>,
        one: Types,
        literals: Option<&[Value]>,
    ) -> Result<Kind> {
        let values =
            literals.map(|values| Vec::from_iter(values.iter().filter(|value| one.admits(value)).cloned()));
        match (one, values) {
            (Types::NULL, _) => Ok(Kind::Scalar(one, None)),
            (Types::ARRAY | Types::OBJECT, Some(values)) => {
                let kind = self.text(id, all, one)?;
                let note = self.work.note(&all.path, "enum", &values.into())?;
                self.shapes[id].notes.push(note);
                Ok(kind)
            }
            (Types::ARRAY, None) => self.array(id, all),
            (Types::OBJECT, None) => self.object(id, all),
            (_, values) => {
                // The API wants literals to fit their schema, which only a validator could tell.
                self.constrain(id, all, one, values.is_none())?;
                let keyword = Some(if all.has("const") { "const" } else { "enum" });
                Ok(Kind::Scalar(one, values.map(|values| Literals { values, keyword })))
            }
        }
    }

    /// Strict mode cannot say "any value" or "any object", so the model writes those as JSON text.
    pub(super) fn text(&mut self, id: Id, all: &Conjunction<'a>, types: Types) -> Result<Kind> {
        let what = if types == Types::ANY { "any value, a string in quotes" } else { types.name() };
        self.shapes[id].notes.insert(0, format!("written as JSON text: {what}"));
        self.work.report(Encoded, &all.path, "a free-form value is written as JSON text")?;
        self.constrain(id, all, types, false)?;
        for (part, keyword, value) in all.keywords() {
            let says_something = match keyword {
                "required" => !part.schema.list(keyword).is_empty(),
                "additionalProperties" | "unevaluatedProperties" => !admits_anything(value),
                _ => false,
            };
            if says_something && types.intersects(Types::OBJECT) {
                self.describe(id, part, keyword)?;
            }
        }
        Ok(Kind::Text(types))
    }

    /// Keeps the constraints on `types` that strict mode has, if they are `enforceable`, and describes the rest.
    pub(super) fn constrain(
        &mut self,
        id: Id,
        all: &Conjunction<'a>,
        types: Types,
        enforceable: bool,
    ) -> Result<()> {
        for (part, keyword, value) in all.keywords() {
            if !matches!(role(keyword), Role::Constraint(about) if about != Types::ANY && about.intersects(types))
            {
                continue;
            }
            let supported = match keyword {
                "format" => {
                    types == Types::STRING
                        && value.as_str().is_some_and(|name| self.rules.formats.contains(&name))
                }
                "pattern" => {
                    self.rules.has_complex_patterns || !value.as_str().is_some_and(pattern::is_complex)
                }
                "minItems" if matches!(value.as_f64(), Some(0.0 | 1.0)) => true,
                "minItems" | "maxItems" => self.rules.has_bounds,
                other => self.rules.has_bounds && role(other) == Role::Constraint(Types::NUMBER),
            };
            let constraints = &mut self.shapes[id].constraints;
            match constraints.iter().find(|(name, _)| name == keyword) {
                Some((_, first)) if first == value => {}
                None if supported && enforceable => {
                    constraints.push((keyword.into(), self.work.copy(value)?))
                }
                _ => self.describe(id, part, keyword)?,
            }
        }
        Ok(())
    }

    /// Takes over what `parts` say about values of every type.
    fn annotate(&mut self, id: Id, parts: &[Located<'a>]) -> Result<()> {
        for part in parts {
            for (keyword, value) in part.schema.members() {
                self.annotate_with(id, part, keyword, value)?;
            }
        }
        Ok(())
    }

    fn annotate_with(&mut self, id: Id, part: &Located<'a>, keyword: &str, value: &Value) -> Result<()> {
        let prose = &mut self.shapes[id].prose;
        match (role(keyword), keyword) {
            (Role::Prose, _) => match prose.iter_mut().find(|(name, _)| name == keyword) {
                None => prose.push((keyword.into(), self.work.copy(value)?)),
                Some((_, first)) if first == value => {}
                Some((_, Value::String(first))) if keyword == "description" => {
                    self.work.spend(value.size())?;
                    first.extend(["\n", value.as_str().unwrap_or_default()]);
                }
                Some(_) => self.work.report(Dropped, &part.path, "a second `title` was left out")?,
            },
            (Role::Hint | Role::Constraint(Types::ANY), _) => self.describe(id, part, keyword)?,
            (_, "$defs" | "definitions") => {
                let detail =
                    format!("`{keyword}` was rebuilt: only what is used more than once stays a definition");
                self.work.report(Dropped, &part.path, detail)?;
            }
            (Role::Bookkeeping, _) => {
                self.work.report(Dropped, &part.path, format!("`{keyword}` was left out"))?
            }
            (_, "allOf") => self.work.report(Repaired, &part.path, "`allOf` was merged into one schema")?,
            (_, "nullable") => {
                self.work.report(Repaired, &part.path, "`nullable` was merged into the type")?
            }
            _ => {}
        }
        Ok(())
    }

    /// Moves a keyword into the shape's description, where a reference would lead nowhere.
    pub(super) fn describe(&mut self, id: Id, part: &Located<'a>, keyword: &str) -> Result<()> {
        let Some(value) = part.schema.get(keyword) else { return Ok(()) };
        let value = map_subschemas(keyword, value, &part.path, |schema, path| {
            inline(self.root, schema, path, self.work)
        })?;
        let note = self.work.note(&part.path, keyword, &value)?;
        self.shapes[id].notes.push(note);
        Ok(())
    }
}
