//! The tools of several servers under one set of names.

mod entry;
mod names;
mod offer;
mod search;
mod selection;

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use mcp_proto::model::Tool;
use mcp_proto::{Error, ErrorKind, Json};

pub use self::entry::Route;
use self::entry::{Entry, Shown};
use self::names::NameTable;
pub use self::offer::Offer;
pub use self::selection::Selection;
use crate::words::shortened;
use crate::{Api, Function, Options, Shared, ToolCall};

/// How many offers are kept, so that conversations with different selections each find theirs again.
const KEPT_OFFERS: usize = 16;

type Filter = dyn Fn(&str, &Tool) -> bool + Send + Sync;

/// Offers the tools of any number of servers to a model, and routes its calls back.
///
/// A function is named `server__tool`. If the API would refuse that name, it is made valid and ends in a digest
/// of the original. So a name stays the same whichever other servers and tools come and go.
pub struct Toolbox {
    options: Options,
    filters: Vec<Box<Filter>>,
    /// By name, so that requests do not depend on which server answered first.
    servers: BTreeMap<String, Server>,
    names: NameTable,
    /// Every tool, in the form that it has in a request with all the others.
    all: Vec<Shown>,
    /// The latest first.
    offers: VecDeque<Offer>,
    conversions: u64,
}

#[derive(Debug, Default)]
struct Server {
    entries: Vec<Shared<Entry>>,
    /// The tools that cannot be converted, by name. They are not tried again until they change.
    refused: BTreeMap<String, (Tool, Error)>,
}

impl Toolbox {
    /// An empty toolbox that converts tools with these options, for [their API](Options::with_api).
    pub fn new(options: Options) -> Self {
        let (filters, servers, names, all, offers) = Default::default();
        Self { options, filters, servers, names, all, offers, conversions: 0 }
    }

    /// From now on [`add`](Self::add) takes only the tools for which `keep(server, tool)` holds. The others are
    /// neither offered nor routed to. With several filters, a tool has to pass all.
    #[must_use]
    pub fn with_filter(mut self, keep: impl Fn(&str, &Tool) -> bool + Send + Sync + 'static) -> Self {
        self.filters.push(Box::new(keep));
        self
    }

    /// Sets a server's tools, in place of any that it had. Those of the server `""` get no prefix.
    /// Only tools that are new or have changed are converted, and each keeps the name that it had.
    ///
    /// A tool that is not [visible to models](Tool::is_visible_to_model) is neither offered nor routed to.
    /// Returns an error for each other tool that had to be left out; the rest are not affected.
    pub fn add(&mut self, server: &str, tools: impl IntoIterator<Item = Tool>) -> Vec<Error> {
        let tools = self.kept(server, tools);
        let old = self.servers.remove(server).unwrap_or_default();
        let known: BTreeMap<&str, _> = old.entries.iter().map(|entry| (entry.tool.name(), entry)).collect();
        let (mut new, mut errors, mut listed) = (Server::default(), Vec::new(), BTreeSet::new());
        for tool in tools {
            if !listed.insert(String::from(tool.name())) {
                let message =
                    format!("the tool {:?} is listed twice; the first is used", shortened(tool.name()));
                errors.push(Error::new(ErrorKind::Protocol, message));
                continue;
            }
            let outcome = match (known.get(tool.name()), old.refused.get(tool.name())) {
                (Some(&entry), _) if *entry.tool == tool => Ok(entry.clone()),
                (_, Some((refused, error))) if *refused == tool => Err(error.clone()),
                (entry, _) => self.convert(server, &tool, entry.map(|entry| entry.name())),
            };
            match outcome {
                Ok(entry) => new.entries.push(entry),
                Err(error) => {
                    errors.push(error.clone());
                    new.refused.insert(tool.name().into(), (tool, error));
                }
            }
        }
        let names: BTreeSet<&str> = new.entries.iter().map(|entry| entry.name()).collect();
        for entry in old.entries.iter().filter(|entry| !names.contains(entry.name())) {
            self.names.release(entry);
        }
        let has_changed = !entry::are_same(&old.entries, &new.entries);
        self.servers.insert(server.into(), new);
        if has_changed {
            self.changed();
        }
        errors
    }

    fn kept(&self, server: &str, tools: impl IntoIterator<Item = Tool>) -> Vec<Tool> {
        // A call goes by name, so a name that is listed twice is hidden if either of its tools is.
        let (mut tools, hidden): (Vec<_>, Vec<_>) = tools.into_iter().partition(Tool::is_visible_to_model);
        let hidden: BTreeSet<&str> = hidden.iter().map(Tool::name).collect();
        tools.retain(|tool| {
            !hidden.contains(tool.name()) && self.filters.iter().all(|keep| keep(server, tool))
        });
        tools
    }

    fn convert(&mut self, server: &str, tool: &Tool, name: Option<&str>) -> Result<Shared<Entry>, Error> {
        self.conversions += 1;
        let name =
            name.map_or_else(|| self.names.first_free(server, tool.name(), &self.options), String::from);
        let entry = Entry::new(server, tool, &name, &self.options)?;
        self.names.take(name);
        Ok(Shared::new(entry))
    }

    /// Takes a server's tools out. If they come back, they have the same names.
    pub fn remove(&mut self, server: &str) {
        if let Some(old) = self.servers.remove(server) {
            for entry in &old.entries {
                self.names.release(entry);
            }
            self.changed();
        }
    }

    fn changed(&mut self) {
        let entries: Vec<_> = self.servers.values().flat_map(|server| &server.entries).cloned().collect();
        self.all = entry::within_budget(&entries, |_| false, &self.options);
        self.offers.clear();
    }

    /// How many tools have been converted so far. It stays as it is while no tool is new or has changed.
    #[doc(hidden)]
    pub fn conversions(&self) -> u64 {
        self.conversions
    }

    /// What one request offers: the selected tools, or as many as fit and a tool that searches for the others.
    /// While neither the tools nor the choice among them has changed, it is the same offer again.
    ///
    /// It fails if the pinned tools leave no room for the search tool and one tool that it finds.
    pub fn offer(&mut self, selection: &Selection) -> Result<Offer, Error> {
        let limit = self.options.max_tools.unwrap_or(self.options.api.max_tools());
        let choice = selection.choose(self.all.iter().map(|shown| &shown.entry), limit)?;
        let kept = self.offers.iter().position(|offer| offer.is_for(&choice));
        let offer = match kept.and_then(|index| self.offers.remove(index)) {
            Some(offer) => offer,
            None => Offer::new(choice, &self.names, &self.options)?,
        };
        self.offers.truncate(KEPT_OFFERS - 1);
        self.offers.push_front(offer.clone());
        Ok(offer)
    }

    /// Every function: by the server's name, then as the server listed them.
    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.all.iter().map(Shown::function)
    }

    /// The server and the tool behind a function's name.
    pub fn origin(&self, function: &str) -> Option<(&str, &str)> {
        let entry = &self.all.iter().find(|shown| shown.entry.name() == function)?.entry;
        Some((&entry.server, entry.tool.name()))
    }

    /// The `tools` of a request with every tool. It fails if there are more than the API takes, or if the API is
    /// not of the vendor that the tools were converted for. [`offer`](Self::offer) copes with any number.
    pub fn definitions(&self, api: Api) -> Result<Vec<Json>, Error> {
        if api.rules() != self.options.rules() {
            let vendor = self.options.rules().vendor;
            let message =
                format!("the tools were converted for {vendor}: use `Options::with_api(Api::{api:?})`");
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        let (count, limit) = (self.all.len(), self.options.max_tools.unwrap_or(api.max_tools()));
        if count > limit {
            let message =
                format!("there are {count} tools, and a request takes at most {limit}: filter some out");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        Ok(offer::tools(api, self.functions()))
    }

    /// Finds a call's server and tool, and decodes its arguments. The error is meant for the model.
    ///
    /// This goes by the tools as they are now. If they may change during a turn, use [`Offer::route`].
    pub fn route(&self, call: &ToolCall) -> Result<Route, Error> {
        entry::route(&self.all, call)
    }
}

impl fmt::Debug for Toolbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Toolbox")
            .field("options", &self.options)
            .field("servers", &self.servers)
            .finish_non_exhaustive()
    }
}
