//! Connecting from the entries of a config file.

use super::{Client, ClientBuilder};
use crate::Error;
use crate::config::{ConfigFile, Entry, ServerConfig, Variables};
use crate::plug_ins::TokioRuntime;

impl ClientBuilder {
    /// Connects to the server of an entry. The entry's timeout, if it has one, becomes that of the calls.
    pub async fn connect_server(self, server: &ServerConfig) -> Result<Client, Error> {
        self.with_launcher().connect_server(TokioRuntime::current(), server).await.map(Client)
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
        Connections(self.with_launcher().connect_all(TokioRuntime::current(), file, variables))
    }
}

/// The outcome for each entry as soon as it is known, so that a dead server holds up no other.
///
/// Dropping it gives up on the rest, which close in the background.
#[derive(Debug)]
#[must_use = "dropping it gives up on the connections"]
pub struct Connections(mcp_driver::Connections);

impl Connections {
    /// Waits for the next outcome. `None` comes after the last, once the processes that failed have ended.
    /// Dropping the future loses nothing.
    pub async fn next(&mut self) -> Option<(Entry, Result<(ServerConfig, Client), Error>)> {
        let (entry, outcome) = self.0.next().await?;
        Some((entry, outcome.map(|(server, client)| (server, Client(client)))))
    }
}
