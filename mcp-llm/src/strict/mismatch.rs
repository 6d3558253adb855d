//! Why a value does not fit a shape, in words that a model can act on.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use super::shape::{Id, KEY, Kind, Literals, Shapes, VALUE};
use crate::schema::types::Types;
use crate::value::{MAX_NESTING, Value};
use crate::words::{listed, shortened};

pub(super) type Outcome<T = Value> = Result<T, Mismatch>;

/// Most mismatches only send a union on to its next branch, so the words are put together at the end.
pub(super) struct Mismatch {
    problem: Problem,
    /// The way to the value, innermost step first.
    steps: Vec<String>,
    /// The value has another literal than this branch of a union, so it was not meant for it.
    pub(super) other_branch: bool,
}

pub(super) enum Problem {
    Expected(Id),
    Missing,
    /// A key that the record does not have.
    Unknown(Id),
    /// The value has the right form, but cannot be decoded.
    Other(String),
}

impl From<Problem> for Mismatch {
    fn from(problem: Problem) -> Self {
        Self { problem, steps: Vec::new(), other_branch: false }
    }
}

impl Mismatch {
    pub(super) fn in_key(mut self, key: &str) -> Self {
        self.steps.push(format!(".{}", shortened(key)));
        self
    }

    pub(super) fn in_item(mut self, index: usize) -> Self {
        self.steps.push(format!("[{index}]"));
        self
    }

    pub(super) fn is_wrong_form(&self) -> bool {
        !matches!(self.problem, Problem::Other(_))
    }

    /// How far into the value a branch of a union got. The furthest is most likely the one that was meant.
    fn progress(&self) -> usize {
        match self.problem {
            _ if self.other_branch => 0,
            Problem::Expected(_) => 2 * self.steps.len(),
            // The last step is the key itself, so these are faults of the object around it.
            Problem::Missing | Problem::Unknown(_) => (2 * self.steps.len()).saturating_sub(1),
            Problem::Other(_) => usize::MAX,
        }
    }

    pub(super) fn explain(&self, shapes: &Shapes) -> String {
        let path: String = self.steps.iter().rev().map(String::as_str).collect();
        let subject = path.strip_prefix('.').map_or("the arguments".into(), |path| format!("`{path}`"));
        match &self.problem {
            Problem::Expected(id) => format!("{subject} must be {}", expectation(shapes, *id, 2)),
            Problem::Missing => format!("{subject} is missing"),
            Problem::Unknown(id) => format!("{subject} is unknown: expected {}", expectation(shapes, *id, 0)),
            Problem::Other(problem) => format!("{subject} {problem}"),
        }
    }
}

/// The first branch that fits, or else the mismatch that got furthest into the value.
pub(super) fn first_fit(union: Id, attempts: impl Iterator<Item = Outcome>) -> Outcome {
    let mut best = Mismatch::from(Problem::Expected(union));
    for attempt in attempts {
        match attempt {
            Ok(value) => return Ok(value),
            Err(mismatch) if mismatch.progress() > best.progress() => best = mismatch,
            Err(_) => {}
        }
    }
    Err(best)
}

/// Applies `convert` to each item, and names the position of the one that does not fit.
pub(super) fn each_item<T>(
    items: &[Value],
    mut convert: impl FnMut(&Value) -> Outcome<T>,
) -> Outcome<Vec<T>> {
    items.iter().enumerate().map(|(index, item)| convert(item).map_err(|m| m.in_item(index))).collect()
}

/// Bounds a translation, since trying the branches of nested unions can take exponential time.
pub(super) struct StepBudget {
    steps: usize,
    depth: usize,
}

impl StepBudget {
    pub(super) fn for_value(value: &Value) -> Self {
        Self { steps: value.size().saturating_mul(32).saturating_add(1 << 18), depth: 0 }
    }

    pub(super) fn spend(&mut self, steps: usize) -> Outcome<()> {
        self.steps = if self.depth > 3 * MAX_NESTING { 0 } else { self.steps.saturating_sub(steps) };
        if self.is_spent() { Err(Problem::Missing.into()) } else { Ok(()) }
    }

    /// Starts on a value. [`StepBudget::leave`] ends it.
    pub(super) fn enter(&mut self, kind: &Kind) -> Outcome<()> {
        self.spend(match kind {
            Kind::Scalar(_, Some(literals)) => 1 + literals.values.len() / 16,
            Kind::Object(record) | Kind::Tuple(record) => 1 + record.fields.len(),
            Kind::Union(branches) => 1 + branches.len() / 4,
            _ => 1,
        })?;
        self.depth += 1;
        Ok(())
    }

    pub(super) fn leave(&mut self) {
        self.depth -= 1;
    }

    fn is_spent(&self) -> bool {
        self.steps == 0
    }

    pub(super) fn conclude(&self, outcome: Outcome, shapes: &Shapes) -> Result<Value, String> {
        outcome.map_err(|mismatch| match self.is_spent() {
            true => "the arguments are too intricate to match with the parameters".into(),
            false => mismatch.explain(shapes),
        })
    }
}

pub(super) fn scalar(id: Id, types: Types, literals: Option<&Literals>, value: &Value) -> Outcome {
    let fits =
        types.admits(value) && literals.is_none_or(|literals| literals.values.iter().any(|v| v.same(value)));
    if fits { Ok(value.clone()) } else { Err(Problem::Expected(id).into()) }
}

fn expectation(shapes: &Shapes, id: Id, depth: u8) -> String {
    match &shapes[id].kind {
        Kind::Never => "left out".into(),
        Kind::Scalar(_, Some(Literals { values, .. })) => match values.as_slice() {
            [only] => shortened(&only.to_string()),
            values => format!("one of {}", listed(values.iter().map(Value::to_string))),
        },
        Kind::Scalar(Types::NULL, _) => "null".into(),
        Kind::Scalar(Types::INTEGER, _) => "an integer".into(),
        Kind::Scalar(types, _) => format!("a {}", types.name()),
        Kind::Text(Types::ANY) => "a string that holds JSON text".into(),
        Kind::Text(types) => format!("a string that holds a JSON {}", types.name()),
        Kind::Array(_) => "an array".into(),
        Kind::Pairs(_) => format!("an array of objects with `{KEY}` and `{VALUE}`"),
        Kind::Object(record) | Kind::Tuple(record) if shapes.keys(record).next().is_none() => {
            "an empty object".into()
        }
        Kind::Object(record) | Kind::Tuple(record) => {
            let key = |key: &str| match record.field(key).map(|field| &shapes[field.shape].kind) {
                Some(Kind::Scalar(_, Some(literals))) if literals.values.len() == 1 => {
                    format!("`{key}`: {}", literals.values[0])
                }
                _ => format!("`{key}`"),
            };
            format!("an object with {}", listed(shapes.keys(record).map(key)))
        }
        Kind::Union(_) if depth == 0 => "one of the forms in the schema".into(),
        Kind::Union(branches) => {
            let forms = branches.iter().take(12).map(|branch| match &branch.tag {
                Some(tag) => format!("an object with `{tag}`"),
                None => expectation(shapes, branch.shape, depth - 1),
            });
            let more = (branches.len() > 12).then(|| "another form in the schema".into());
            forms.chain(more).collect::<Vec<_>>().join(", or ")
        }
    }
}
