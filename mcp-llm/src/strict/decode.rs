//! From what the model wrote to what the server expects.

use alloc::collections::BTreeSet;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::mismatch::{Mismatch, Outcome, Problem, StepBudget, each_item, first_fit, scalar};
use super::shape::{ARGUMENTS, Branch, Field, Id, KEY, Kind, ROOT, Record, Shapes, VALUE};
use crate::schema::types::Types;
use crate::value::{Members, Value};
use crate::words::shortened;

impl Shapes {
    pub(crate) fn decode(&self, arguments: &Value) -> Result<Value, String> {
        let mut decoder = Decoder { shapes: self, lenient: false, budget: StepBudget::for_value(arguments) };
        let mut outcome = decoder.root(arguments);
        // Only the exact form is sure to pick the right branches, so a fault inside it is not retried leniently.
        if outcome.as_ref().is_err_and(Mismatch::is_wrong_form) {
            decoder = Decoder { shapes: self, lenient: true, budget: StepBudget::for_value(arguments) };
            outcome = decoder.root(arguments);
        }
        decoder.budget.conclude(outcome, self)
    }
}

struct Decoder<'s> {
    shapes: &'s Shapes,
    /// Some endpoints take `strict` and do not enforce it. Their models leave optional fields out, and write
    /// free-form values directly.
    lenient: bool,
    budget: StepBudget,
}

impl Decoder<'_> {
    fn root(&mut self, arguments: &Value) -> Outcome {
        if !self.shapes.is_wrapped() {
            return self.value(ROOT, arguments);
        }
        let inner = only_member(arguments, ARGUMENTS);
        let inner =
            inner.ok_or_else(|| Problem::Other(format!("must be an object with only `{ARGUMENTS}`")))?;
        self.value(ROOT, inner).map_err(|m| m.in_key(ARGUMENTS))
    }

    fn value(&mut self, id: Id, value: &Value) -> Outcome {
        let kind = &self.shapes[id].kind;
        self.budget.enter(kind)?;
        let outcome = match (kind, value) {
            (Kind::Scalar(types, literals), _) => scalar(id, *types, literals.as_ref(), value),
            (Kind::Text(types), _) => self.text(id, *types, value),
            (Kind::Array(item), Value::Array(items)) => {
                each_item(items, |v| self.value(*item, v)).map(Value::Array)
            }
            (Kind::Pairs(shape), Value::Array(pairs)) => self.pairs(id, *shape, pairs),
            (Kind::Object(record), Value::Object(_)) => self.object(id, record, value),
            (Kind::Tuple(record), Value::Object(_)) => self.tuple(id, record, value),
            (Kind::Union(branches), _) => {
                first_fit(id, branches.iter().map(|branch| self.branch(branch, value)))
            }
            _ => Err(Problem::Expected(id).into()),
        };
        self.budget.leave();
        outcome
    }

    fn text(&mut self, id: Id, types: Types, value: &Value) -> Outcome {
        self.budget.spend(value.size() / 8)?;
        let decoded = match value {
            Value::String(text) => Value::parse(text).map_err(|error| {
                Problem::Other(format!("must hold JSON text, in which a string has its own quotes: {error}"))
            })?,
            _ if self.lenient => value.clone(),
            _ => return Err(Problem::Expected(id).into()),
        };
        match types.admits(&decoded) {
            true => Ok(decoded),
            false if value.as_str().is_some() => {
                Err(Problem::Other(format!("must hold a JSON {}", types.name())).into())
            }
            false => Err(Problem::Expected(id).into()),
        }
    }

    fn pairs(&mut self, id: Id, shape: Id, pairs: &[Value]) -> Outcome {
        let is_pair = |pair: &Value| pair.str(KEY).is_some() && pair.has(VALUE) && pair.members().len() == 2;
        if !pairs.iter().all(is_pair) {
            return Err(Problem::Expected(id).into());
        }
        let mut keys = BTreeSet::new();
        let members = each_item(pairs, |pair| {
            let (key, value) = (pair.str(KEY).unwrap_or_default(), pair.get(VALUE).unwrap_or(&Value::Null));
            if !keys.insert(String::from(key)) {
                return Err(Problem::Other(format!("repeats the key `{}`", shortened(key))).into());
            }
            Ok((key.into(), self.value(shape, value).map_err(|m| m.in_key(VALUE))?))
        });
        members.map(Value::from_members)
    }

    fn branch(&mut self, branch: &Branch, value: &Value) -> Outcome {
        let Some(tag) = &branch.tag else { return self.value(branch.shape, value) };
        let inner = only_member(value, tag).ok_or(Problem::Expected(branch.shape))?;
        self.value(branch.shape, inner).map_err(|m| m.in_key(tag))
    }

    fn object(&mut self, id: Id, record: &Record, object: &Value) -> Outcome {
        let (values, rest) = self.record(id, record, object)?;
        let present =
            record.fields.iter().zip(values).filter_map(|(field, value)| Some((field.name.clone(), value?)));
        let mut members: Members = present.collect();
        for (key, value) in rest.map(Value::into_members).unwrap_or_default() {
            self.budget.spend(record.fields.len() / 16)?;
            if record.field(&key).is_some() {
                let problem =
                    Problem::Other(format!("must not hold `{}`, which has its own field", shortened(&key)));
                return Err(Mismatch::from(problem).in_key(&self.shapes.more_keys));
            }
            members.push((key, value));
        }
        Ok(Value::from_members(members))
    }

    fn tuple(&mut self, id: Id, record: &Record, object: &Value) -> Outcome {
        let (mut items, rest) = self.record(id, record, object)?;
        if let Some(Value::Array(rest)) = rest {
            items.extend(rest.into_iter().map(Some));
        }
        items.truncate(items.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
        match record.fields.iter().zip(&items).find(|(_, item)| item.is_none()) {
            Some((gap, _)) => {
                Err(Mismatch::from(Problem::Other("must be given, as a later item is".into()))
                    .in_key(&gap.name))
            }
            None => Ok(Value::Array(items.into_iter().flatten().collect())),
        }
    }

    /// The value of each field that is not omitted, and the rest.
    fn record(
        &mut self,
        id: Id,
        record: &Record,
        object: &Value,
    ) -> Outcome<(Vec<Option<Value>>, Option<Value>)> {
        self.discriminate(record, object)?;
        if self.shapes.keys(record).filter(|key| object.has(key)).count() < object.members().len() {
            let known: BTreeSet<&str> = self.shapes.keys(record).collect();
            if let Some((key, _)) = object.members().iter().find(|(key, _)| !known.contains(key.as_str())) {
                return Err(Mismatch::from(Problem::Unknown(id)).in_key(key));
            }
        }
        // Before any field is read, so that a fault inside one is only reported for the exact form.
        if !self.lenient && !self.shapes.required_keys(record).all(|key| object.has(key)) {
            return Err(Problem::Expected(id).into());
        }
        let mut values = Vec::new();
        for field in &record.fields {
            values.push(self.field(field, object.get(&field.name)).map_err(|m| m.in_key(&field.name))?);
        }
        let Some((key, rest)) = self.shapes.rest(record) else { return Ok((values, None)) };
        let rest = match object.get(key) {
            None => Ok(None),
            Some(Value::Null) if self.lenient => Ok(None),
            Some(value) => self.value(rest, value).map(Some),
        };
        Ok((values, rest.map_err(|m| m.in_key(key))?))
    }

    /// Checks the constants first, which tell the branches of most unions apart at no cost.
    fn discriminate(&mut self, record: &Record, object: &Value) -> Outcome<()> {
        for field in &record.fields {
            if let Kind::Scalar(_, Some(literals)) = &self.shapes[field.shape].kind
                && literals.values.len() == 1
                && object.has(&field.name)
                && let Err(mut mismatch) = self.field(field, object.get(&field.name))
            {
                mismatch.other_branch = true;
                return Err(mismatch.in_key(&field.name));
            }
        }
        Ok(())
    }

    fn field(&mut self, field: &Field, value: Option<&Value>) -> Outcome<Option<Value>> {
        let Some(value) = value else {
            return if field.required { Err(Problem::Missing.into()) } else { Ok(None) };
        };
        let is_real_null = || only_member(value, &self.shapes.null_key) == Some(&Value::Null);
        let (omits, nullable) = (self.shapes.omits_with_null(field), self.shapes[field.shape].nullable);
        match value {
            Value::Null if omits || (self.lenient && !field.required && !nullable) => Ok(None),
            _ if omits && nullable && is_real_null() => Ok(Some(Value::Null)),
            _ => self.value(field.shape, value).map(Some),
        }
    }
}

fn only_member<'v>(object: &'v Value, key: &str) -> Option<&'v Value> {
    object.get(key).filter(|_| object.members().len() == 1)
}
