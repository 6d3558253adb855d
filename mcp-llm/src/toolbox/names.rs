//! Which tool has which name. Conversations refer to tools by name, so a removed tool's name stays reserved for it.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;

use super::entry::Entry;
use crate::Options;
use crate::name::{function_name, identity};

/// How many names of removed tools are kept at least. At twice as many, the older half is forgotten.
const MAX_RESERVED: u64 = 4096;

#[derive(Default)]
pub(super) struct NameTable {
    in_use: BTreeSet<String>,
    reserved: BTreeMap<String, Reservation>,
    releases: u64,
}

struct Reservation {
    owner: u32,
    release: u64,
}

impl NameTable {
    /// The first of a tool's possible names that no other tool has or had.
    pub(super) fn first_free(&self, server: &str, tool: &str, options: &Options) -> String {
        let owner = identity(server, tool, 0);
        let is_free = |name: &String| {
            !self.in_use.contains(name) && self.reserved.get(name).is_none_or(|it| it.owner == owner)
        };
        (0..).map(|salt| function_name(server, tool, salt, options)).find(is_free).unwrap_or_default()
    }

    pub(super) fn take(&mut self, name: String) {
        self.reserved.remove(&name);
        self.in_use.insert(name);
    }

    pub(super) fn release(&mut self, entry: &Entry) {
        self.in_use.remove(entry.name());
        self.releases += 1;
        let owner = identity(&entry.server, entry.tool.name(), 0);
        self.reserved.insert(entry.name().into(), Reservation { owner, release: self.releases });
        if self.reserved.len() as u64 > 2 * MAX_RESERVED {
            self.reserved.retain(|_, it| self.releases - it.release < MAX_RESERVED);
        }
    }
}
