//! Connecting to all the entries of a config file side by side.

use std::collections::VecDeque;
use std::format;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::vec::Vec;

use super::{Hub, Pending};
use crate::client::Request;
use crate::config::{ConfigFile, Entry, ServerConfig, Variables};
use crate::model::ServerInfo;
use crate::{Error, ErrorKind};

/// Each costs threads or tasks, and perhaps a process.
const MAX_SERVERS: usize = 1024;

/// An entry, and its driver's client `C` or why there is none.
pub type Connected<C> = (Entry, Result<(ServerConfig, C), Error>);

/// Connections under way. Dropping it closes those that were not handed out.
#[derive(Debug)]
pub struct Connecting<C> {
    refused: VecDeque<Connected<C>>,
    attempts: Vec<Attempt<C>>,
    /// Dropping a client may wait for its process, which must not hold up the other entries.
    failed: Vec<(Hub, C)>,
}

#[derive(Debug)]
struct Attempt<C> {
    entry: Entry,
    server: ServerConfig,
    pending: Pending<ServerInfo>,
    hub: Hub,
    client: C,
}

impl<C> Connecting<C> {
    /// Starts on every enabled entry. `build` makes a client that has not connected yet.
    pub fn start(
        file: &ConfigFile,
        variables: &Variables,
        build: impl Fn(&ServerConfig) -> Result<(Hub, C), Error>,
    ) -> Self {
        let mut all = Self { refused: VecDeque::new(), attempts: Vec::new(), failed: Vec::new() };
        for entry in file.entries().iter().filter(|entry| entry.is_enabled()) {
            let attempt = entry.resolve(variables).and_then(|server| {
                if all.attempts.len() == MAX_SERVERS {
                    let message = format!("the file is over the limit of {MAX_SERVERS} enabled servers");
                    return Err(Error::new(ErrorKind::Limit, message));
                }
                let (hub, client) = build(&server)?;
                Ok(Attempt {
                    entry: entry.clone(),
                    server,
                    pending: hub.start(Request::connect())?,
                    hub,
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

    /// The next outcome that is known, or `None` when all were given.
    pub fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Connected<C>>> {
        if !self.refused.is_empty() || self.attempts.is_empty() {
            return Poll::Ready(self.refused.pop_front());
        }
        for index in 0..self.attempts.len() {
            let Poll::Ready(result) = Pin::new(&mut self.attempts[index].pending).poll(cx) else { continue };
            let Attempt { entry, server, hub, client, .. } = self.attempts.remove(index);
            let Err(error) = result else { return Poll::Ready(Some((entry, Ok((server, client))))) };
            hub.close(None);
            self.failed.push((hub, client));
            return Poll::Ready(Some((entry, Err(error))));
        }
        Poll::Pending
    }

    /// The connections that failed, which are closing.
    pub fn closing(&self) -> Vec<Hub> {
        self.failed.iter().map(|(hub, _)| hub.clone()).collect()
    }
}

impl<C> Drop for Connecting<C> {
    /// All start to close before any is waited for.
    fn drop(&mut self) {
        self.attempts.iter().for_each(|attempt| attempt.hub.close(None));
    }
}
