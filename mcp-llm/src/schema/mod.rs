//! Reading JSON Schema as servers really write it, and the plain conversion. Strict mode builds on this.

mod cycles;
mod draft;
mod flatten;
pub(crate) mod inline;
pub(crate) mod keyword;
pub(crate) mod pattern;
pub(crate) mod plain;
pub(crate) mod pointer;
pub(crate) mod property_key;
pub(crate) mod repair;
mod subset;
pub(crate) mod types;
mod unique_names;
pub(crate) mod walk;

use alloc::collections::BTreeSet;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

pub(crate) use self::unique_names::Names;
use crate::report::{Change, ChangeKind};
use crate::value::{MAX_NESTING, Members, Value, set};

/// Why a schema cannot be converted in the mode that was tried.
#[derive(Debug)]
pub(crate) struct Refusal(pub(crate) String);

pub(crate) type Result<T> = core::result::Result<T, Refusal>;

/// One attempt at a conversion: its report, and a budget that ends it if the schema expands too far.
pub(crate) struct Work {
    budget: usize,
    depth: usize,
    changes: Vec<Change>,
    reported: BTreeSet<(String, String)>,
}

impl Work {
    pub(crate) fn new(schema: &Value) -> Self {
        let budget = schema.size().saturating_mul(16).saturating_add(8 << 20);
        Self { budget, depth: 0, changes: Vec::new(), reported: BTreeSet::new() }
    }

    /// Accounts for work that takes about as long as writing `bytes`.
    pub(crate) fn spend(&mut self, bytes: usize) -> Result<()> {
        let left = self.budget.checked_sub(bytes);
        self.budget = left.ok_or_else(|| Refusal("the schema grows too large when it is expanded".into()))?;
        Ok(())
    }

    pub(crate) fn copy(&mut self, value: &Value) -> Result<Value> {
        self.spend(value.size() + 64)?;
        Ok(value.clone())
    }

    /// Starts on a subschema, which references can put at any depth. [`Work::leave`] ends it.
    pub(crate) fn enter(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(Refusal(format!("the schema expands to more than {MAX_NESTING} levels")));
        }
        self.spend(64)
    }

    pub(crate) fn leave(&mut self) {
        self.depth -= 1;
    }

    pub(crate) fn report(&mut self, kind: ChangeKind, path: &str, detail: impl Into<String>) -> Result<()> {
        let detail = detail.into();
        self.spend(path.len() + detail.len())?;
        if self.reported.insert((path.into(), detail.clone())) {
            self.changes.push(Change::new(kind, path, detail));
        }
        Ok(())
    }

    /// Reports that a keyword moves into a description, and gives the words that stand for it there.
    pub(crate) fn note(&mut self, path: &str, keyword: &str, value: &Value) -> Result<String> {
        self.spend(value.size())?;
        self.report(ChangeKind::Described, path, format!("`{keyword}` moved into the description"))?;
        Ok(format!("{keyword}: {value}"))
    }

    pub(crate) fn into_changes(self) -> Vec<Change> {
        self.changes
    }
}

/// Adds notes to the description among a schema's members.
pub(crate) fn describe(members: &mut Members, notes: &[String]) {
    if notes.is_empty() {
        return;
    }
    let notes = notes.join("; ");
    let description =
        members.iter().find(|(key, _)| key == "description").and_then(|(_, text)| text.as_str());
    let description = match description {
        Some(text) if !text.is_empty() => format!("{text} ({notes})"),
        _ => format!("({notes})"),
    };
    set(members, "description", description);
}
