//! Connecting from the entries of a config file.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::{Call, Client, ClientBuilder};
use crate::config::{ConfigFile, Entry, ServerConfig, Variables};
use crate::model::ServerInfo;
use crate::{Error, ErrorKind, Request, Runtime, Target};

/// Each costs threads or tasks, and perhaps a process.
pub(super) const MAX_SERVERS: usize = 1024;

type Outcome = (Entry, Result<(ServerConfig, Client), Error>);

/// The outcome for each entry as soon as it is known, so that a dead server holds up no other.
///
/// Dropping it gives up on the rest, which close in the background.
#[derive(Debug, Default)]
#[must_use = "dropping it gives up on the connections"]
pub struct Connections {
    refused: VecDeque<Outcome>,
    attempts: Vec<Attempt>,
    /// Those that failed. Waiting for one's process to end must not hold up the other entries.
    closing: Vec<Client>,
}

#[derive(Debug)]
struct Attempt {
    entry: Entry,
    server: ServerConfig,
    handshake: Call<ServerInfo>,
    client: Client,
}

impl ClientBuilder {
    /// Connects to the server of an entry. The entry's timeout, if it has one, becomes that of the calls.
    pub async fn connect_server(self, runtime: impl Runtime, server: &ServerConfig) -> Result<Client, Error> {
        let target = self.target_of(server);
        self.for_server(server).connect(runtime, target).await
    }

    /// Starts to connect to every enabled entry at once.
    pub fn connect_all(self, runtime: impl Runtime, file: &ConfigFile, variables: &Variables) -> Connections {
        let (runtime, mut all): (Arc<dyn Runtime>, _) = (Arc::new(runtime), Connections::default());
        for entry in file.entries().iter().filter(|entry| entry.is_enabled()) {
            let attempt = entry.resolve(variables).and_then(|server| {
                if all.attempts.len() == MAX_SERVERS {
                    let message = format!("the file is over the limit of {MAX_SERVERS} enabled servers");
                    return Err(Error::new(ErrorKind::Limit, message));
                }
                let client =
                    self.clone().for_server(&server).build_on(runtime.clone(), self.target_of(&server))?;
                Ok(Attempt {
                    entry: entry.clone(),
                    server,
                    handshake: client.start(Request::connect())?,
                    client,
                })
            });
            match attempt {
                Ok(attempt) => all.attempts.push(attempt),
                Err(error) => all.refused.push_back((entry.clone(), Err(error))),
            }
        }
        all
    }

    /// The entry's target with its `oauth`, unless the entry or the application has other credentials for it.
    pub(super) fn target_of(&self, server: &ServerConfig) -> Target {
        #[cfg(feature = "auth")]
        if let (Target::Http(endpoint), Ok(Some(oauth))) = (server.target(), server.oauth())
            && !endpoint.has_oauth()
            && endpoint.headers().get("authorization").is_none()
            && !self.header_callbacks.contains_key("authorization")
            && let Some(oauth) = self.auth.complete_entry(oauth.clone())
        {
            return endpoint.clone().with_oauth(oauth).into();
        }
        server.target().clone()
    }

    pub(super) fn for_server(mut self, server: &ServerConfig) -> Self {
        if let Some(timeout) = server.timeout() {
            self.config = Some(self.config.unwrap_or_default().with_timeout(timeout));
        }
        self.handlers.entry_name = Some(server.name().into());
        self
    }
}

impl Connections {
    /// Waits for the next outcome. `None` comes after the last, once the processes that failed have ended.
    /// Dropping the future loses nothing.
    pub async fn next(&mut self) -> Option<(Entry, Result<(ServerConfig, Client), Error>)> {
        let next = poll_fn(|cx| self.poll_next(cx)).await;
        if next.is_none() {
            self.close().await;
        }
        next
    }

    /// Gives up on the rest, and waits until their processes and those that failed have ended.
    pub async fn close(&mut self) {
        self.refused.clear();
        for Attempt { client, .. } in self.attempts.drain(..) {
            client.shared().close(None);
            self.closing.push(client);
        }
        for client in &self.closing {
            client.shared().closed().await;
        }
    }

    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Outcome>> {
        if !self.refused.is_empty() || self.attempts.is_empty() {
            return Poll::Ready(self.refused.pop_front());
        }
        for index in 0..self.attempts.len() {
            let Poll::Ready(result) = Pin::new(&mut self.attempts[index].handshake).poll(cx) else {
                continue;
            };
            let Attempt { entry, server, client, .. } = self.attempts.remove(index);
            let Err(error) = result else { return Poll::Ready(Some((entry, Ok((server, client))))) };
            client.shared().close(None);
            self.closing.push(client);
            return Poll::Ready(Some((entry, Err(error))));
        }
        Poll::Pending
    }
}
