//! Names for definitions, aliases and tags that differ from all that a schema already uses.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;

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

    /// A name like `preferred` that needs no escaping in a reference.
    pub(crate) fn fresh(&mut self, preferred: &str) -> String {
        let safe = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
        let stem: String =
            if preferred.is_empty() { "_".into() } else { preferred.chars().take(48).map(safe).collect() };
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
