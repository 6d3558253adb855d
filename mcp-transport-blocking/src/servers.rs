//! A set of servers whose lists are kept up to date.
//!
//! [`Servers`] connects to the entries of a [`ServersConfig`] side by side, brings back those that die, and follows
//! changes of their file. A [`Catalogue`] is what it knows at one moment.
//!
//! ```no_run
//! use mcp_transport_blocking::servers::{List, Servers};
//!
//! # fn run() -> Result<(), mcp_transport_blocking::Error> {
//! let servers = Servers::open("mcp.json")?;
//! for server in servers.refresh(&[List::Tools])?.servers() {
//!     println!("{}: {:?}, {} tools", server.name(), server.state(), server.lists().tools().len());
//! }
//! println!("{}", servers.client("time")?.call_tool("now", ())?.text());
//! # Ok(()) }
//! ```

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use mcp_driver::servers::{
    Catalogue, CatalogueChange, Difference, List, Listing, Lists, ServersConfig, State, Timing,
};

use crate::config::{ServerConfig, Variables};
use crate::park::{block_for, block_on};
use crate::plug_ins::ThreadRuntime;
use crate::{Client, ClientBuilder, Error, ErrorKind};

/// Many servers, by name. One that is dead or slow affects no other.
///
/// Clones are cheap and share the set. Dropping the last one [closes](Self::close) it, and waits for that.
#[derive(Clone, Debug)]
pub struct Servers(Arc<Owner>);

#[derive(Debug)]
struct Owner {
    servers: mcp_driver::servers::Servers,
    /// False where the application holds the set too.
    closes_on_drop: bool,
}

impl ClientBuilder {
    /// Makes a set of servers, each with a client from this builder. It does not wait for any of them.
    ///
    /// It fails only if the file cannot be read. What is wrong with an entry shows in its [`Listing`].
    pub fn start_servers(self, config: ServersConfig) -> Result<Servers, Error> {
        block_on(self.0.start_servers(ThreadRuntime::new(), config))
            .map(|servers| Servers(Arc::new(Owner { servers, closes_on_drop: true })))
    }
}

impl Servers {
    /// Starts the servers of an `mcpServers` file, with [this process's variables](Variables::from_env). For
    /// anything else, see [`ClientBuilder::start_servers`].
    pub fn open(path: impl Into<PathBuf>) -> Result<Self, Error> {
        Client::builder().start_servers(ServersConfig::new().with_file(path, Variables::from_env()))
    }

    /// What is known now. It neither waits nor sends anything.
    pub fn catalogue(&self) -> Catalogue {
        self.as_ref().catalogue()
    }

    /// Reads the file again, fetches those of these lists that are stale, and gives the catalogue.
    ///
    /// It waits for at most [`Timing::with_max_wait`], and not at all for a server that failed last time. From
    /// now on the lists are also fetched unasked whenever their server reports a change or comes back.
    /// It fails only if the set is closed.
    pub fn refresh(&self, lists: &[List]) -> Result<Catalogue, Error> {
        block_on(self.as_ref().refresh(lists))
    }

    /// Like [`refresh`](Self::refresh) for one server. The others stay as they are.
    pub fn refresh_server(&self, name: &str, lists: &[List]) -> Result<Catalogue, Error> {
        block_on(self.as_ref().refresh_server(name, lists))
    }

    /// Waits until there is a later catalogue than `known`, and gives the latest. `None` means that the set has
    /// closed.
    pub fn next_after(&self, known: &Catalogue) -> Option<Catalogue> {
        block_on(self.as_ref().next_after(known))
    }

    /// Like [`next_after`](Self::next_after), but fails with [`ErrorKind::Timeout`] when the time is up.
    pub fn next_within(&self, known: &Catalogue, timeout: Duration) -> Result<Option<Catalogue>, Error> {
        block_for(timeout, self.as_ref().next_after(known))
            .ok_or_else(|| Error::new(ErrorKind::Timeout, format!("nothing changed within {timeout:?}")))
    }

    /// A server's client, which connects when a call needs it. It fails for an entry that is missing, wrong or
    /// switched off.
    ///
    /// Ask for it for each call. When an entry changes, its old client stays open until the last of its calls
    /// and clones is gone.
    pub fn client(&self, name: &str) -> Result<Client, Error> {
        self.as_ref().client(name).map(Client::from)
    }

    /// Tells the set that a call of an item in `list` failed. If the error shows that the list is stale or the
    /// server gone, the list is fetched again.
    pub fn report_error(&self, name: &str, list: List, error: &Error) {
        self.as_ref().report_error(name, list, error);
    }

    /// Adds a server, in place of any of that name. It goes before the file's entry of that name.
    pub fn insert(&self, server: ServerConfig) -> Result<(), Error> {
        block_on(self.as_ref().insert(server))
    }

    /// Removes a server, and lets its calls finish. It fails if the file has an entry of that name, which stays.
    pub fn remove(&self, name: &str) -> Result<(), Error> {
        block_on(self.as_ref().remove(name))
    }

    /// Gives a server a new client at once, as after its program was updated or a login was renewed.
    pub fn restart(&self, name: &str) -> Result<(), Error> {
        block_on(self.as_ref().restart(name))
    }

    /// Reads the file now, and applies the entries that differ. If that fails, the set stays as it is.
    pub fn reload(&self) -> Result<(), Error> {
        block_on(self.as_ref().reload())
    }

    /// Fails the calls in flight, and ends every session and process side by side, for all clones.
    pub fn close(&self) {
        block_on(self.as_ref().close());
    }
}

/// For a set that was made with plug-ins of your own. When its last clone of any driver is dropped, it closes in
/// the background. To wait for that, [`close`](Servers::close) it.
impl From<mcp_driver::servers::Servers> for Servers {
    fn from(servers: mcp_driver::servers::Servers) -> Self {
        Self(Arc::new(Owner { servers, closes_on_drop: false }))
    }
}

/// For code that takes a set of any driver.
impl AsRef<mcp_driver::servers::Servers> for Servers {
    fn as_ref(&self) -> &mcp_driver::servers::Servers {
        &self.0.servers
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        if self.closes_on_drop {
            block_on(self.servers.close());
        }
    }
}
