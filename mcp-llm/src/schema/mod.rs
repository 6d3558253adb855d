//! Reading JSON Schema as servers really write it, and the plain conversion. Strict mode builds on this.

mod cycles;
mod draft;
pub(crate) mod inline;
pub(crate) mod keyword;
pub(crate) mod pattern;
pub(crate) mod plain;
pub(crate) mod pointer;
pub(crate) mod repair;
mod subset;
pub(crate) mod types;

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use crate::report::{Change, ChangeKind};
use crate::value::{MAX_NESTING, Members, Value, set};

/// Why a schema cannot be converted in the mode that was tried.
#[derive(Debug)]
pub(crate) struct Refusal(pub(crate) String);

pub(crate) type Result<T> = core::result::Result<T, Refusal>;

/// One attempt at a conversion: its report, and a budget that ends it if the schema explodes.
pub(crate) struct Work {
    budget: usize,
    depth: usize,
    changes: Vec<Change>,
    reported: BTreeSet<(String, String)>,
}

impl Work {
    pub(crate) fn new(schema: &Value) -> Self {
        let budget = schema.weight().saturating_mul(16).saturating_add(8 << 20);
        Self { budget, depth: 0, changes: Vec::new(), reported: BTreeSet::new() }
    }

    /// Accounts for work that takes about as long as writing `bytes`.
    pub(crate) fn spend(&mut self, bytes: usize) -> Result<()> {
        let left = self.budget.checked_sub(bytes);
        self.budget = left.ok_or_else(|| Refusal("the schema grows too large when it is expanded".into()))?;
        Ok(())
    }

    pub(crate) fn copy(&mut self, value: &Value) -> Result<Value> {
        self.spend(value.weight() + 64)?;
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
        self.spend(value.weight())?;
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

/// Collects the values of each name, in the order in which the names first appear.
pub(crate) fn group<'a, T>(pairs: impl IntoIterator<Item = (&'a str, T)>) -> Vec<(&'a str, Vec<T>)> {
    let mut positions = BTreeMap::new();
    let mut groups: Vec<(&str, Vec<T>)> = Vec::new();
    for (name, value) in pairs {
        let position = *positions.entry(name).or_insert_with(|| {
            groups.push((name, Vec::new()));
            groups.len() - 1
        });
        groups[position].1.push(value);
    }
    groups
}

/// Hands out names that are not yet in use.
#[derive(Default)]
pub(crate) struct Names {
    /// For each name in use, the last number that was put behind it.
    taken: BTreeMap<String, usize>,
}

impl Names {
    pub(crate) fn avoiding<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self { taken: names.into_iter().map(|name| (name.into(), 1)).collect() }
    }

    /// A name like `wish` that needs no escaping in a reference.
    pub(crate) fn fresh(&mut self, wish: &str) -> String {
        let safe = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
        let stem: String =
            if wish.is_empty() { "_".into() } else { wish.chars().take(48).map(safe).collect() };
        let mut name = stem.clone();
        while self.taken.contains_key(&name) {
            let number = self.taken.entry(stem.clone()).or_insert(1);
            *number += 1;
            name = format!("{stem}_{number}");
        }
        self.taken.insert(name.clone(), 1);
        name
    }
}
