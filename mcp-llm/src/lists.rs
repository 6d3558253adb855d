//! Removing repeats from a list of names and grouping by name, both in the order of first appearance.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

/// Each name once.
pub(crate) fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = BTreeSet::new();
    names.filter(|name| seen.insert(*name)).collect()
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
