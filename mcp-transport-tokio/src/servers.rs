//! A set of servers whose lists are kept up to date.
//!
//! [`Servers`] connects to the entries of a [`ServersConfig`] side by side, brings back those that die, and follows
//! changes of their file. A [`Catalogue`] is what it knows at one moment.
//!
//! ```no_run
//! use mcp_transport_tokio::servers::{List, Servers};
//!
//! # async fn run() -> Result<(), mcp_transport_tokio::Error> {
//! let servers = Servers::open("mcp.json").await?;
//! for server in servers.refresh(&[List::Tools]).await?.servers() {
//!     println!("{}: {:?}, {} tools", server.name(), server.state(), server.lists().tools().len());
//! }
//! println!("{}", servers.client("time")?.call_tool("now", ()).await?.text());
//! # Ok(()) }
//! ```

use std::path::PathBuf;

pub use mcp_driver::servers::{
    Catalogue, CatalogueChange, Difference, List, Listing, Lists, ServersConfig, State, Timing,
};

use crate::config::{ServerConfig, Variables};
use crate::plug_ins::TokioRuntime;
use crate::{Client, ClientBuilder, Error};

/// Many servers, by name. One that is dead or slow affects no other.
///
/// Clones are cheap and share the set. Dropping the last one closes it in the background; to wait for that before
/// the runtime ends, call [`close`](Self::close).
#[derive(Clone, Debug)]
pub struct Servers(mcp_driver::servers::Servers);

impl ClientBuilder {
    /// Makes a set of servers, each with a client from this builder. It does not wait for any of them.
    ///
    /// It fails only if the file cannot be read. What is wrong with an entry shows in its [`Listing`].
    pub async fn start_servers(self, config: ServersConfig) -> Result<Servers, Error> {
        self.with_launcher().start_servers(TokioRuntime::current(), config).await.map(Servers)
    }
}

impl Servers {
    /// Starts the servers of an `mcpServers` file, with [this process's variables](Variables::from_env). For
    /// anything else, see [`ClientBuilder::start_servers`].
    pub async fn open(path: impl Into<PathBuf>) -> Result<Self, Error> {
        Client::builder().start_servers(ServersConfig::new().with_file(path, Variables::from_env())).await
    }

    /// What is known now. It neither waits nor sends anything.
    pub fn catalogue(&self) -> Catalogue {
        self.0.catalogue()
    }

    /// Reads the file again, fetches those of these lists that are stale, and gives the catalogue.
    ///
    /// It waits for at most [`Timing::with_max_wait`], and not at all for a server that failed last time. From
    /// now on the lists are also fetched unasked whenever their server reports a change or comes back.
    /// It fails only if the set is closed.
    pub async fn refresh(&self, lists: &[List]) -> Result<Catalogue, Error> {
        self.0.refresh(lists).await
    }

    /// Like [`refresh`](Self::refresh) for one server. The others stay as they are.
    pub async fn refresh_server(&self, name: &str, lists: &[List]) -> Result<Catalogue, Error> {
        self.0.refresh_server(name, lists).await
    }

    /// Waits until there is a later catalogue than `known`, and gives the latest. `None` means that the set has
    /// closed. Dropping the future loses nothing.
    pub async fn next_after(&self, known: &Catalogue) -> Option<Catalogue> {
        self.0.next_after(known).await
    }

    /// A server's client, which connects when a call needs it. It fails for an entry that is missing, wrong or
    /// switched off.
    ///
    /// Ask for it for each call. When an entry changes, its old client stays open until the last of its calls
    /// and clones is gone.
    pub fn client(&self, name: &str) -> Result<Client, Error> {
        self.0.client(name).map(Client::from)
    }

    /// Tells the set that a call of an item in `list` failed. If the error shows that the list is stale or the
    /// server gone, the list is fetched again.
    pub fn report_error(&self, name: &str, list: List, error: &Error) {
        self.0.report_error(name, list, error);
    }

    /// Adds a server, in place of any of that name. It goes before the file's entry of that name.
    pub async fn insert(&self, server: ServerConfig) -> Result<(), Error> {
        self.0.insert(server).await
    }

    /// Removes a server, and lets its calls finish. It fails if the file has an entry of that name, which stays.
    pub async fn remove(&self, name: &str) -> Result<(), Error> {
        self.0.remove(name).await
    }

    /// Gives a server a new client at once, as after its program was updated or a login was renewed.
    pub async fn restart(&self, name: &str) -> Result<(), Error> {
        self.0.restart(name).await
    }

    /// Reads the file now, and applies the entries that differ. If that fails, the set stays as it is.
    pub async fn reload(&self) -> Result<(), Error> {
        self.0.reload().await
    }

    /// Fails the calls in flight, and ends every session and process side by side, for all clones.
    pub async fn close(&self) {
        self.0.close().await;
    }
}

/// For a set that was made with plug-ins of your own.
impl From<mcp_driver::servers::Servers> for Servers {
    fn from(servers: mcp_driver::servers::Servers) -> Self {
        Self(servers)
    }
}

/// For code that takes a set of any driver.
impl AsRef<mcp_driver::servers::Servers> for Servers {
    fn as_ref(&self) -> &mcp_driver::servers::Servers {
        &self.0
    }
}
