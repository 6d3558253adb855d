//! What changed between two versions of a list.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use crate::Json;
use crate::model::{Prompt, Resource, ResourceTemplate, Tool};

/// The items that were added to a list, removed from it or changed. Order and spelling in JSON do not count.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference<T> {
    added: Vec<T>,
    removed: Vec<T>,
    changed: Vec<(T, T)>,
}

/// An item of a list.
pub(super) trait Item: Clone + PartialEq + Into<Json> {
    /// What tells it from the others.
    fn key(&self) -> &str;
}

impl<T> Difference<T> {
    /// The new items.
    pub fn added(&self) -> &[T] {
        &self.added
    }

    /// The items that are gone.
    pub fn removed(&self) -> &[T] {
        &self.removed
    }

    /// The items that kept their name or URI and changed otherwise, before and after.
    pub fn changed(&self) -> &[(T, T)] {
        &self.changed
    }
}

/// Gives `None` if nothing changed.
pub(super) fn between<T: Item>(before: &[T], after: &[T]) -> Option<Difference<T>> {
    if core::ptr::eq(before, after) || before == after {
        return None;
    }
    let mut unmatched: BTreeMap<&str, &T> = before.iter().map(|item| (item.key(), item)).collect();
    let (mut added, mut changed) = (Vec::new(), Vec::new());
    for item in after {
        match unmatched.remove(item.key()) {
            None => added.push(item.clone()),
            Some(old) if old == item || old.clone().into().means_the_same(&item.clone().into()) => {}
            Some(old) => changed.push((old.clone(), item.clone())),
        }
    }
    let removed: Vec<T> = unmatched.into_values().cloned().collect();
    (added.len() + removed.len() + changed.len() > 0).then_some(Difference { added, removed, changed })
}

impl Item for Tool {
    fn key(&self) -> &str {
        self.name()
    }
}

impl Item for Prompt {
    fn key(&self) -> &str {
        self.name()
    }
}

impl Item for Resource {
    fn key(&self) -> &str {
        self.uri()
    }
}

impl Item for ResourceTemplate {
    fn key(&self) -> &str {
        self.uri_template()
    }
}
