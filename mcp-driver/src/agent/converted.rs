//! A toolbox that follows a set's catalogues.

use std::collections::BTreeMap;
use std::ptr;

use mcp_llm::{Offer, Options, Selection, Toolbox};

use crate::Error;
use crate::servers::Catalogue;

pub(super) struct ConvertedTools {
    toolbox: Toolbox,
    /// The one whose tools are in the toolbox.
    catalogue: Catalogue,
    /// By the server's name.
    skipped: BTreeMap<String, Vec<Error>>,
}

impl ConvertedTools {
    pub(super) fn new(options: Options) -> Self {
        Self { toolbox: Toolbox::new(options), catalogue: Catalogue::default(), skipped: BTreeMap::new() }
    }

    /// Gives the catalogue that the toolbox then holds. Another conversation may have brought a later one.
    pub(super) fn follow(&mut self, catalogue: Catalogue) -> Catalogue {
        if catalogue.number <= self.catalogue.number {
            return self.catalogue.clone();
        }
        for gone in self.catalogue.servers().filter(|old| catalogue.server(old.name()).is_none()) {
            self.toolbox.remove(gone.name());
            self.skipped.remove(gone.name());
        }
        for server in catalogue.servers() {
            let (name, tools) = (server.name(), server.lists().tools());
            if self.catalogue.server(name).is_none_or(|old| !ptr::eq(old.lists().tools(), tools)) {
                self.skipped.insert(name.into(), self.toolbox.add(name, tools.iter().cloned()));
            }
        }
        self.catalogue = catalogue.clone();
        catalogue
    }

    pub(super) fn offer(&mut self, selection: &Selection) -> Result<Offer, Error> {
        self.toolbox.offer(selection)
    }

    pub(super) fn skipped(&self) -> Vec<(String, Error)> {
        let servers = self.skipped.iter();
        servers.flat_map(|(name, errors)| errors.iter().map(|error| (name.clone(), error.clone()))).collect()
    }

    pub(super) fn conversions(&self) -> u64 {
        self.toolbox.conversions()
    }
}
