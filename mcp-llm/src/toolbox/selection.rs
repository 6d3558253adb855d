//! Which tools a request offers.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use mcp_proto::model::Tool;
use mcp_proto::{Error, ErrorKind};

use super::Filter;
use super::entry::{Entry, are_same};
use crate::Shared;

/// How many tools that searches have found are remembered.
const MAX_FOUND: usize = 512;

/// Which of a toolbox's tools a request offers. Keep one for each conversation, as it remembers what the model's
/// searches have found.
///
/// ```
/// use mcp_llm::Selection;
///
/// let selection = Selection::new()
///     .with_filter(|_, tool| tool.annotations().and_then(|hints| hints.read_only()) == Some(true))
///     .with_pinned(|server, _| server == "files")
///     .with_max_tools(40);
/// ```
#[derive(Clone, Default)]
pub struct Selection {
    filters: Vec<Shared<Box<Filter>>>,
    pins: Vec<Shared<Box<Filter>>>,
    max_tools: Option<usize>,
    /// The names of functions, the latest first.
    found: Vec<String>,
}

/// The tools that a selection picks for one request. Both lists are in the toolbox's order.
#[derive(Debug, Default)]
pub(super) struct Choice {
    pub(super) shown: Vec<Shared<Entry>>,
    /// For each tool that is shown.
    pub(super) is_pinned: Vec<bool>,
    /// The tools that are left to the search.
    pub(super) hidden: Vec<Shared<Entry>>,
}

impl Selection {
    /// Every tool.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only the tools for which `keep(server, tool)` holds. The others are not offered, found or routed to.
    /// With several filters, a tool has to pass all.
    #[must_use]
    pub fn with_filter(mut self, keep: impl Fn(&str, &Tool) -> bool + Send + Sync + 'static) -> Self {
        self.filters.push(Shared::new(Box::new(keep)));
        self
    }

    /// The selected tools for which `pin(server, tool)` holds are never left to the search, and are the first to be
    /// strict where a request has a budget for that. Several calls add up.
    #[must_use]
    pub fn with_pinned(mut self, pin: impl Fn(&str, &Tool) -> bool + Send + Sync + 'static) -> Self {
        self.pins.push(Shared::new(Box::new(pin)));
        self
    }

    /// The most tools in a request, the search tool included, where that is less than the API takes.
    #[must_use]
    pub fn with_max_tools(mut self, tools: usize) -> Self {
        self.max_tools = Some(tools);
        self
    }

    pub(super) fn remember(&mut self, names: &[&str]) {
        self.found.retain(|name| !names.contains(&name.as_str()));
        self.found.splice(..0, names.iter().copied().map(String::from));
        self.found.truncate(MAX_FOUND);
    }

    pub(super) fn choose<'a>(
        &self,
        all: impl Iterator<Item = &'a Shared<Entry>>,
        limit: usize,
    ) -> Result<Choice, Error> {
        let selected: Vec<(&Shared<Entry>, bool)> = all
            .filter(|entry| self.filters.iter().all(|keep| keep(&entry.server, &entry.tool)))
            .map(|entry| (entry, self.pins.iter().any(|pin| pin(&entry.server, &entry.tool))))
            .collect();
        let limit = limit.min(self.max_tools.unwrap_or(usize::MAX));
        let hidden = if selected.len() > limit { self.hidden(&selected, limit)? } else { BTreeSet::new() };
        let mut choice = Choice::default();
        for (index, (entry, is_pinned)) in selected.into_iter().enumerate() {
            if hidden.contains(&index) {
                choice.hidden.push(entry.clone());
            } else {
                choice.shown.push(entry.clone());
                choice.is_pinned.push(is_pinned);
            }
        }
        Ok(choice)
    }

    /// The positions of the tools that do not fit. Pinned tools come first, then those that were found last, and
    /// then the first tools of each server in turn.
    fn hidden(&self, selected: &[(&Shared<Entry>, bool)], limit: usize) -> Result<BTreeSet<usize>, Error> {
        let pinned = selected.iter().filter(|(_, is_pinned)| *is_pinned).count();
        if pinned + 2 > limit {
            let message = format!(
                "a request takes at most {limit} of the {} tools, which with {pinned} pinned leaves no room for a search",
                selected.len()
            );
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let found: BTreeMap<&str, usize> = self.found.iter().map(String::as_str).zip(0..).collect();
        let mut ranks = Vec::new();
        for server in selected.chunk_by(|(a, _), (b, _)| a.server == b.server) {
            for (place, (entry, is_pinned)) in server.iter().enumerate() {
                let age = found.get(entry.name()).copied().unwrap_or(usize::MAX);
                ranks.push((!is_pinned, age, place, ranks.len()));
            }
        }
        ranks.sort_unstable();
        Ok(ranks.into_iter().skip(limit - 1).map(|(.., index)| index).collect())
    }
}

impl PartialEq for Choice {
    fn eq(&self, other: &Self) -> bool {
        are_same(&self.shown, &other.shown)
            && self.is_pinned == other.is_pinned
            && are_same(&self.hidden, &other.hidden)
    }
}

impl fmt::Debug for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Selection")
            .field("max_tools", &self.max_tools)
            .field("found", &self.found)
            .finish_non_exhaustive()
    }
}
