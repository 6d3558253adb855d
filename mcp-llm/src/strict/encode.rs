//! From what the server expects to what the model would write: the reverse of decoding.

use alloc::string::{String, ToString};
use alloc::vec::Vec;

use super::mismatch::{Mismatch, Outcome, Problem, StepBudget, each_item, first_fit, scalar};
use super::shape::{ARGUMENTS, Branch, Field, Id, KEY, Kind, ROOT, Record, Shapes, VALUE};
use crate::value::{Members, Value};

impl Shapes {
    pub(crate) fn encode(&self, arguments: &Value) -> Result<Value, String> {
        let mut encoder = Encoder { shapes: self, budget: StepBudget::for_value(arguments) };
        let outcome = encoder.value(ROOT, arguments);
        let encoded = encoder.budget.conclude(outcome, self)?;
        Ok(if self.is_wrapped() { wrapped(ARGUMENTS, encoded) } else { encoded })
    }
}

struct Encoder<'s> {
    shapes: &'s Shapes,
    budget: StepBudget,
}

impl Encoder<'_> {
    fn value(&mut self, id: Id, value: &Value) -> Outcome {
        let kind = &self.shapes[id].kind;
        self.budget.enter(kind)?;
        let outcome = match (kind, value) {
            (Kind::Scalar(types, literals), _) => scalar(id, *types, literals.as_ref(), value),
            (Kind::Text(types), _) if types.admits(value) => {
                self.budget.spend(value.size() / 8).map(|()| value.to_string().into())
            }
            (Kind::Array(item), Value::Array(items)) => {
                each_item(items, |v| self.value(*item, v)).map(Value::Array)
            }
            (Kind::Pairs(shape), Value::Object(_)) => self.pairs(*shape, value),
            (Kind::Object(record), Value::Object(_)) => self.object(id, record, value),
            (Kind::Tuple(record), Value::Array(items)) => self.tuple(id, record, items),
            (Kind::Union(branches), _) => {
                first_fit(id, branches.iter().map(|branch| self.branch(branch, value)))
            }
            _ => Err(Problem::Expected(id).into()),
        };
        self.budget.leave();
        outcome
    }

    fn pairs(&mut self, shape: Id, object: &Value) -> Outcome {
        let mut pairs = Vec::new();
        for (key, value) in object.members() {
            let value = self.value(shape, value).map_err(|m| m.in_key(key))?;
            pairs.push(Value::from_members(Members::from([
                (KEY.into(), key.as_str().into()),
                (VALUE.into(), value),
            ])));
        }
        Ok(Value::Array(pairs))
    }

    fn branch(&mut self, branch: &Branch, value: &Value) -> Outcome {
        let value = self.value(branch.shape, value)?;
        Ok(match &branch.tag {
            Some(tag) => wrapped(tag, value),
            None => value,
        })
    }

    fn object(&mut self, id: Id, record: &Record, object: &Value) -> Outcome {
        self.budget.spend(record.fields.len().saturating_mul(object.members().len()) / 256)?;
        let others: Members =
            object.members().iter().filter(|(key, _)| record.field(key).is_none()).cloned().collect();
        if let (None, Some((key, _))) = (record.rest, others.first()) {
            return Err(Mismatch::from(Problem::Unknown(id)).in_key(key));
        }
        self.record(
            record,
            record.fields.iter().map(|field| object.get(&field.name)),
            &Value::from_members(others),
        )
    }

    fn tuple(&mut self, id: Id, record: &Record, items: &[Value]) -> Outcome {
        let others = items.get(record.fields.len()..).unwrap_or_default();
        if record.rest.is_none() && !others.is_empty() {
            return Err(Mismatch::from(Problem::Unknown(id)).in_item(record.fields.len()));
        }
        self.record(record, (0..).map(|index| items.get(index)), &others.to_vec().into())
    }

    fn record<'v>(
        &mut self,
        record: &Record,
        values: impl Iterator<Item = Option<&'v Value>>,
        others: &Value,
    ) -> Outcome {
        let mut members = Members::new();
        for (field, value) in record.fields.iter().zip(values) {
            if value.is_none() && !field.required && self.shapes.has_optional {
                continue;
            }
            members.push((field.name.clone(), self.field(field, value).map_err(|m| m.in_key(&field.name))?));
        }
        if let Some((key, rest)) = self.shapes.rest(record) {
            members.push((key.into(), self.value(rest, others)?));
        }
        Ok(Value::from_members(members))
    }

    fn field(&mut self, field: &Field, value: Option<&Value>) -> Outcome {
        match value {
            None if field.required => Err(Problem::Missing.into()),
            None => Ok(Value::Null),
            Some(Value::Null) if self.shapes.omits_with_null(field) && self.shapes[field.shape].nullable => {
                Ok(wrapped(&self.shapes.null_key, Value::Null))
            }
            Some(value) => self.value(field.shape, value),
        }
    }
}

fn wrapped(key: &str, value: Value) -> Value {
    Value::from_members(Members::from([(key.into(), value)]))
}
