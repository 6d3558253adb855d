use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

use super::HandlerId;

/// Items in the order of their registration, which is the order of their list.
pub(super) struct Catalogue<T> {
    pub(super) items: Vec<(T, HandlerId)>,
    pub(super) by_name: BTreeMap<String, usize>,
    /// Serves the names that are not here.
    pub(super) others: Option<HandlerId>,
}

impl<T> Default for Catalogue<T> {
    fn default() -> Self {
        Self { items: Vec::new(), by_name: BTreeMap::new(), others: None }
    }
}

impl<T> Catalogue<T> {
    /// If the name is taken, this adds nothing and gives the handler that has it.
    pub(super) fn insert(&mut self, name: &str, item: T, id: HandlerId) -> Option<HandlerId> {
        if let Some(&(_, first)) = self.get(name) {
            return Some(first);
        }
        self.by_name.insert(name.into(), self.items.len());
        self.items.push((item, id));
        None
    }

    pub(super) fn get(&self, name: &str) -> Option<&(T, HandlerId)> {
        self.items.get(*self.by_name.get(name)?)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        self.items.iter().map(|(item, _)| item)
    }
}
