//! A set of servers whose lists are kept up to date.
//!
//! [`Servers`] connects to the entries of a [`ServersConfig`] side by side, brings back those that die, and follows
//! changes of their file. A [`Catalogue`] is what it knows at one moment.

// One task owns the set: `task` takes commands and publishes catalogues, `member` joins one client to its
// tracker, and `source` reads the file. So no lock is held while a client is used, and an entry has no task.

mod catalogue;
mod config;
mod mailbox;
mod member;
mod source;
mod task;

use std::fmt;
use std::sync::Arc;

pub use catalogue::{Catalogue, CatalogueChange, Listing};
pub use config::ServersConfig;
use mailbox::{Command, Mailbox, ReplySender};
pub use mcp_proto::client::catalogue::{Difference, List, Lists, State, Timing};
use source::Plan;

use super::{Client, ClientBuilder};
use crate::config::ServerConfig;
use crate::{Error, ErrorKind, Runtime};

/// Many servers, by name. One that is dead or slow affects no other.
///
/// Clones are cheap and share the set. Dropping the last one closes it in the background; to wait for that before
/// the runtime ends, call [`close`](Self::close).
#[derive(Clone)]
pub struct Servers(Arc<Owner>);

/// The task holds the mailbox too, so only this counts the application's handles.
struct Owner {
    mailbox: Arc<Mailbox>,
    /// Runs the task with which a forwarder follows the set.
    #[cfg(feature = "server")]
    runtime: std::panic::AssertUnwindSafe<Arc<dyn Runtime>>,
}

impl ClientBuilder {
    /// Makes a set of servers, each with a client from this builder. It does not wait for any of them.
    ///
    /// It fails only if the file cannot be read. What is wrong with an entry shows in its [`Listing`].
    pub async fn start_servers(self, runtime: impl Runtime, config: ServersConfig) -> Result<Servers, Error> {
        let runtime: Arc<dyn Runtime> = Arc::new(runtime);
        let servers = Servers(Arc::new(Owner {
            mailbox: task::start(self, runtime.clone(), config)?,
            #[cfg(feature = "server")]
            runtime: std::panic::AssertUnwindSafe(runtime),
        }));
        if let Err(error) = servers.reload().await {
            servers.close().await;
            return Err(error);
        }
        Ok(servers)
    }
}

impl Servers {
    /// What is known now. It neither waits nor sends anything.
    pub fn catalogue(&self) -> Catalogue {
        self.mailbox().catalogue()
    }

    /// Reads the file again, fetches those of these lists that are stale, and gives the catalogue.
    ///
    /// It waits for at most [`Timing::with_max_wait`], and not at all for a server that failed last time. From
    /// now on the lists are also fetched unasked whenever their server reports a change or comes back.
    /// It fails only if the set is closed.
    pub async fn refresh(&self, lists: &[List]) -> Result<Catalogue, Error> {
        self.run_command(|reply| Command::Refresh(None, lists.into(), reply)).await
    }

    /// Like [`refresh`](Self::refresh) for one server. The others stay as they are.
    pub async fn refresh_server(&self, name: &str, lists: &[List]) -> Result<Catalogue, Error> {
        self.run_command(|reply| Command::Refresh(Some(name.into()), lists.into(), reply)).await
    }

    /// Waits until there is a later catalogue than `known`, and gives the latest. `None` means that the set has
    /// closed. Dropping the future loses nothing.
    pub async fn next_after(&self, known: &Catalogue) -> Option<Catalogue> {
        self.mailbox().catalogue_after(known).await
    }

    /// A server's client, which connects when a call needs it. It fails for an entry that is missing, wrong or
    /// switched off.
    ///
    /// Ask for it for each call. When an entry changes, its old client stays open until the last of its calls
    /// and clones is gone. One that you close stays closed until a [`restart`](Self::restart).
    pub fn client(&self, name: &str) -> Result<Client, Error> {
        self.mailbox().client(name)
    }

    /// Tells the set that a call of an item in `list` failed. If the error shows that the list is stale or the
    /// server gone, the list is fetched again.
    pub fn report_error(&self, name: &str, list: List, error: &Error) {
        self.mailbox().send(Command::Report(name.into(), list, error.clone()));
    }

    /// Adds a server, in place of any of that name. It goes before the file's entry of that name.
    pub async fn insert(&self, server: ServerConfig) -> Result<(), Error> {
        self.run_command(|reply| Command::Insert(Plan::of_server(server), reply)).await.map(drop)
    }

    /// Removes a server, and lets its calls finish. It fails if the file has an entry of that name, which stays.
    pub async fn remove(&self, name: &str) -> Result<(), Error> {
        let catalogue = self.run_command(|reply| Command::Remove(name.into(), reply)).await?;
        let why = || format!("the server {name:?} is in the config file; remove or disable it there");
        catalogue.server(name).map_or(Ok(()), |_| Err(Error::new(ErrorKind::Invalid, why())))
    }

    /// Gives a server a new client at once, as after its program was updated or a login was renewed.
    pub async fn restart(&self, name: &str) -> Result<(), Error> {
        if self.catalogue().server(name).is_none() {
            return self.client(name).map(drop);
        }
        self.run_command(|reply| Command::Restart(name.into(), reply)).await.map(drop)
    }

    /// Reads the file now, and applies the entries that differ. If that fails, the set stays as it is.
    pub async fn reload(&self) -> Result<(), Error> {
        self.refresh(&[]).await?.file_error().cloned().map_or(Ok(()), Err)
    }

    /// Fails the calls in flight, and ends every session and process side by side, for all clones.
    pub async fn close(&self) {
        self.mailbox().send(Command::Close);
        self.mailbox().closed().await;
    }

    /// Runs `apply` for each later catalogue, until it returns false or the set closes. This does not keep the set open.
    #[cfg(feature = "server")]
    pub(super) fn on_changes(&self, apply: impl Fn(Vec<CatalogueChange>) -> bool + Send + 'static) {
        let (mailbox, mut known) = (Arc::clone(&self.0.mailbox), self.catalogue());
        let task = async move {
            while let Some(latest) = mailbox.catalogue_after(&known).await
                && apply(latest.changes_since(&known))
            {
                known = latest;
            }
        };
        if let Err(error) = self.0.runtime.spawn(Box::pin(task)) {
            tracing::warn!(target: "mcp", "the changes of a set of servers cannot be followed: {error}");
        }
    }

    /// Gives the catalogue once the command is carried out.
    async fn run_command(&self, command: impl FnOnce(ReplySender) -> Command) -> Result<Catalogue, Error> {
        let (reply, answer) = ReplySender::new();
        self.mailbox().send(command(reply));
        answer.await.ok_or_else(closed)
    }

    fn mailbox(&self) -> &Mailbox {
        &self.0.mailbox
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.mailbox.send(Command::Close);
    }
}

impl fmt::Debug for Servers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let catalogue = self.catalogue();
        f.debug_map().entries(catalogue.servers().map(|server| (server.name(), server.state()))).finish()
    }
}

fn closed() -> Error {
    Error::new(ErrorKind::Closed, "the set of servers is closed")
}
