//! Connecting from the entries of a config file.

use std::future::poll_fn;

use mcp_proto::driver::Connecting;

use super::{Client, ClientBuilder};
use crate::Error;
use crate::config::{ConfigFile, Entry, ServerConfig, Variables};

impl ClientBuilder {
    /// Connects to the server of an entry. The entry's timeout, if it has one, becomes that of the calls.
    pub async fn connect_server(self, server: &ServerConfig) -> Result<Client, Error> {
        self.for_server(server).connect(server.target().clone()).await
    }

    /// Starts to connect to every enabled entry at once.
    ///
    /// ```no_run
    /// use mcp_transport_tokio::Client;
    /// use mcp_transport_tokio::config::{ConfigFile, Variables};
    ///
    /// # async fn run() -> Result<(), Box<dyn std::error::Error>> {
    /// let file = ConfigFile::parse(std::fs::read("mcp.json")?)?;
    /// let mut connections = Client::builder().connect_all(&file, &Variables::from_env());
    /// while let Some((entry, outcome)) = connections.next().await {
    ///     match outcome {
    ///         Ok((_server, client)) => println!("{}: {} tools", entry.name(), client.list_tools().await?.len()),
    ///         Err(error) => eprintln!("{}: {error}", entry.name()),
    ///     }
    /// }
    /// # Ok(()) }
    /// ```
    pub fn connect_all(self, file: &ConfigFile, variables: &Variables) -> Connections {
        Connections(Connecting::start(file, variables, |server| {
            let client = self.clone().for_server(server).build(server.target().clone())?;
            Ok((client.hub().clone(), client))
        }))
    }

    fn for_server(self, server: &ServerConfig) -> Self {
        Self(self.0.for_server(server))
    }
}

/// The outcome for each entry as soon as it is known, so that a dead server holds up no other.
///
/// Dropping it gives up on the rest, which close in the background.
#[derive(Debug)]
#[must_use = "dropping it gives up on the connections"]
pub struct Connections(Connecting<Client>);

impl Connections {
    /// Waits for the next outcome. `None` comes after the last, once the processes that failed have ended.
    /// Dropping the future loses nothing.
    pub async fn next(&mut self) -> Option<(Entry, Result<(ServerConfig, Client), Error>)> {
        let next = poll_fn(|cx| self.0.poll_next(cx)).await;
        if next.is_none() {
            for hub in self.0.closing() {
                hub.closed().await;
            }
        }
        next
    }
}
