//! What a set knows at one moment, and how that differs from another.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use super::{Difference, Lists, State};
use crate::Error;
use crate::config::ServerConfig;
use crate::model::{Prompt, Resource, ResourceTemplate, ServerInfo, Tool};

/// The servers of a set at one moment. It never changes, and clones are cheap.
#[derive(Clone, Debug, Default)]
pub struct Catalogue {
    /// Grows with each catalogue of a set.
    pub(crate) number: u64,
    pub(super) servers: Arc<BTreeMap<String, Arc<Listing>>>,
    pub(super) file_error: Option<Error>,
}

/// One server of a [`Catalogue`].
#[derive(Debug)]
pub struct Listing {
    pub(super) name: String,
    pub(super) state: State,
    pub(super) last_error: Option<Error>,
    pub(super) config: Option<Arc<ServerConfig>>,
    pub(super) info: Option<ServerInfo>,
    pub(super) lists: Lists,
}

/// A difference between two catalogues. A `String` is a server's name. `Display` gives one line for a log.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum CatalogueChange {
    /// A server is new, or has another state.
    State(String, State),
    /// A server has failed, or is new and wrong. It comes in place of `State`.
    Failed(String, Error),
    /// A server has left the set.
    Removed(String),
    /// A server's tools changed.
    Tools(String, Difference<Tool>),
    /// A server's prompts changed.
    Prompts(String, Difference<Prompt>),
    /// A server's resources changed.
    Resources(String, Difference<Resource>),
    /// A server's resource templates changed.
    ResourceTemplates(String, Difference<ResourceTemplate>),
    /// The file cannot be read, so the servers stay as they were.
    FileError(Error),
}

impl Catalogue {
    /// Every server by name, with those that are wrong or switched off.
    pub fn servers(&self) -> impl Iterator<Item = &Listing> {
        self.servers.values().map(|server| &**server)
    }

    /// The server of this name.
    pub fn server(&self, name: &str) -> Option<&Listing> {
        self.servers.get(name).map(|server| &**server)
    }

    /// Why the file could not be read the last time. The servers are then those of its last good version.
    pub fn file_error(&self) -> Option<&Error> {
        self.file_error.as_ref()
    }

    /// How it differs from an `earlier` one, however many came between. Against the default, all is new.
    pub fn changes_since(&self, earlier: &Self) -> Vec<CatalogueChange> {
        let words = |catalogue: &Self| catalogue.file_error.as_ref().map(Error::to_string);
        let file_error = self.file_error.clone().filter(|_| words(self) != words(earlier));
        let mut changes = Vec::from_iter(file_error.map(CatalogueChange::FileError));
        let none = Lists::default();
        for name in self.servers.keys().chain(earlier.servers.keys()).collect::<BTreeSet<_>>() {
            let (before, after) = (earlier.server(name), self.server(name));
            match after {
                None => changes.push(CatalogueChange::Removed(name.clone())),
                Some(after) if before.is_some_and(|before| before.state == after.state) => {}
                Some(Listing { state: State::Failed, last_error: Some(error), .. }) => {
                    changes.push(CatalogueChange::Failed(name.clone(), error.clone()));
                }
                Some(after) => changes.push(CatalogueChange::State(name.clone(), after.state)),
            }
            let [before, after] = [before, after].map(|server| server.map_or(&none, Listing::lists));
            changes.extend(after.tools_since(before).map(|it| CatalogueChange::Tools(name.clone(), it)));
            changes.extend(after.prompts_since(before).map(|it| CatalogueChange::Prompts(name.clone(), it)));
            changes
                .extend(after.resources_since(before).map(|it| CatalogueChange::Resources(name.clone(), it)));
            let templates = after.resource_templates_since(before);
            changes.extend(templates.map(|it| CatalogueChange::ResourceTemplates(name.clone(), it)));
        }
        changes
    }
}

impl Listing {
    /// Its name in the set.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How it is doing.
    pub fn state(&self) -> State {
        self.state
    }

    /// What is wrong with its entry, or else its last failure or lost connection, which stays when it has
    /// recovered.
    pub fn last_error(&self) -> Option<&Error> {
        self.last_error.as_ref()
    }

    /// Its entry, unless that is wrong or switched off.
    pub fn config(&self) -> Option<&ServerConfig> {
        self.config.as_deref()
    }

    /// What it last said of itself, such as its instructions.
    pub fn info(&self) -> Option<&ServerInfo> {
        self.info.as_ref()
    }

    /// Its lists. Those of a server that cannot be reached are empty.
    pub fn lists(&self) -> &Lists {
        &self.lists
    }
}

impl fmt::Display for CatalogueChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn counts<T>(f: &mut fmt::Formatter<'_>, name: &str, list: &str, it: &Difference<T>) -> fmt::Result {
            let (added, removed, changed) = (it.added().len(), it.removed().len(), it.changed().len());
            write!(f, "{list} of {name:?}: {added} added, {removed} removed, {changed} changed")
        }
        match self {
            Self::State(name, state) => {
                write!(f, "server {name:?} is {}", format!("{state:?}").to_lowercase())
            }
            Self::Failed(name, error) => write!(f, "server {name:?} failed: {error}"),
            Self::Removed(name) => write!(f, "server {name:?} was removed"),
            Self::Tools(name, difference) => counts(f, name, "tools", difference),
            Self::Prompts(name, difference) => counts(f, name, "prompts", difference),
            Self::Resources(name, difference) => counts(f, name, "resources", difference),
            Self::ResourceTemplates(name, difference) => counts(f, name, "resource templates", difference),
            Self::FileError(error) => write!(f, "the servers stay as they are: {error}"),
        }
    }
}
