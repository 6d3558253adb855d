//! Connecting from the entries of a config file.

use super::{Client, ClientBuilder};
use crate::Error;
use crate::config::{ConfigFile, Entry, ServerConfig, Variables};
use crate::park::block_on;
use crate::plug_ins::ThreadRuntime;

impl ClientBuilder {
    /// Connects to the server of an entry. The entry's timeout, if it has one, becomes that of the calls.
    pub fn connect_server(self, server: &ServerConfig) -> Result<Client, Error> {
        block_on(self.0.connect_server(ThreadRuntime::new(), server)).map(Client::owning)
    }

    /// Starts to connect to every enabled entry at once.
    ///
    /// ```no_run
    /// use mcp_transport_blocking::Client;
    /// use mcp_transport_blocking::config::{ConfigFile, Variables};
    ///
    /// let file = ConfigFile::parse(std::fs::read("mcp.json")?)?;
    /// for (entry, outcome) in Client::builder().connect_all(&file, &Variables::from_env()) {
    ///     match outcome {
    ///         Ok((_server, client)) => println!("{}: {} tools", entry.name(), client.list_tools()?.len()),
    ///         Err(error) => eprintln!("{}: {error}", entry.name()),
    ///     }
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn connect_all(self, file: &ConfigFile, variables: &Variables) -> Connections {
        Connections(self.0.connect_all(ThreadRuntime::new(), file, variables))
    }
}

/// The outcome for each entry as soon as it is known, so that a dead server holds up no other.
///
/// Dropping it gives up on the rest, and waits until their processes and those that failed have ended.
#[derive(Debug)]
#[must_use = "dropping it gives up on the connections"]
pub struct Connections(mcp_driver::Connections);

impl Iterator for Connections {
    type Item = (Entry, Result<(ServerConfig, Client), Error>);

    fn next(&mut self) -> Option<Self::Item> {
        let (entry, outcome) = block_on(self.0.next())?;
        Some((entry, outcome.map(|(server, client)| (server, Client::owning(client)))))
    }
}

impl Drop for Connections {
    fn drop(&mut self) {
        block_on(self.0.close());
    }
}
