//! A router that passes requests on to other servers.
//!
//! - `one` and `set` are the routers. They choose a `backend`: one client, with what is known of its server.
//! - `pool` has a backend for each session.
//! - `call` takes one request there and back. An `open_call` is `waiting` while its caller is asked a question.
//! - `outside_calls` and `tasks` find the caller for a message that belongs to no call.
//! - `crate::shared::inbox` is the part that runs under a client's lock.

mod backend;
mod call;
mod one;
mod open_call;
mod outside_calls;
mod pool;
#[cfg(feature = "config")]
mod set;
mod tasks;
mod waiting;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use mcp_proto::server::{Context, Router, ServerOptions};

use self::backend::{AnyClient, Settings};
use self::pool::Pool;
use super::{Client, ClientBuilder};
use crate::Error;

/// Offers what a client's server has, or a whole set of servers, as a [`Router`]. It can be mounted, filtered and
/// wrapped like any other, and each side speaks its own revision.
///
/// Build the clients with `for_forwarding`, so that their servers may ask questions. A question, a log message or
/// progress goes only to the caller whose call it belongs to. A server on stdio from before 2026-07-28 does not say
/// which that is, so its questions are refused and its log messages dropped, unless it has
/// [one caller](Self::for_one_caller) or [each has its own](Self::per_session).
#[must_use]
pub struct Forwarder {
    target: Target,
    settings: Settings,
}

enum Target {
    One(AnyClient, Option<Arc<Pool>>),
    #[cfg(feature = "config")]
    Set(Box<dyn AsRef<super::servers::Servers> + Send + Sync>),
}

/// Starts, limits and ends the clients of [`Forwarder::per_session`].
#[derive(Clone, Debug)]
pub struct SessionClients(Arc<Pool>);

impl Forwarder {
    /// Forwards to this client's server, under the same names. If the client is connected, the router declares what
    /// that server declares, and [`options`](Self::options) have its name.
    pub fn new(client: impl AsRef<Client> + Send + Sync + 'static) -> Self {
        Self { target: Target::One(Box::new(client), None), settings: Settings::default() }
    }

    /// Like [`new`](Self::new), but each session gets a client of its own from `clients`. So does a stateless call
    /// that an older server might ask about, for as long as it runs. `client` serves the other requests.
    pub fn per_session(client: impl AsRef<Client> + Send + Sync + 'static, clients: &SessionClients) -> Self {
        Self {
            target: Target::One(Box::new(client), Some(Arc::clone(&clients.0))),
            settings: Settings::default(),
        }
    }

    /// Forwards to every server of a set, and follows its changes. Tools and prompts are named `ENTRY__NAME`, and
    /// resources keep their URIs. A server that is down fails only its own calls.
    #[cfg(feature = "config")]
    pub fn for_servers(servers: impl AsRef<super::servers::Servers> + Send + Sync + 'static) -> Self {
        Self { target: Target::Set(Box::new(servers)), settings: Settings::default() }
    }

    /// Promises that the router has one caller, as a server on stdio has. Every question and log message is then
    /// that caller's. For a stateless caller, a question that comes between calls waits for the next call.
    pub fn for_one_caller(mut self) -> Self {
        self.settings.has_one_caller = true;
        self
    }

    /// Says what to do about a question whose caller cannot be known, in place of the library's own advice.
    pub fn with_advice(mut self, advice: impl Into<String>) -> Self {
        self.settings.advice = advice.into().into();
        self
    }

    /// Options with the name, version and instructions of the server, if there is one and it is connected.
    pub fn options(&self) -> ServerOptions {
        let info = match &self.target {
            Target::One(client, _) => (**client).as_ref().server(),
            #[cfg(feature = "config")]
            Target::Set(_) => None,
        };
        let Some(info) = info else { return ServerOptions::new() };
        let options = ServerOptions::new().with_implementation(info.implementation().clone());
        match info.instructions() {
            Some(instructions) => options.with_instructions(instructions),
            None => options,
        }
    }
}

impl From<Forwarder> for Router {
    fn from(Forwarder { target, settings }: Forwarder) -> Self {
        match target {
            Target::One(client, pool) => one::router(client, pool, settings),
            #[cfg(feature = "config")]
            Target::Set(servers) => set::router(servers, settings),
        }
    }
}

impl fmt::Debug for Forwarder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Forwarder").finish_non_exhaustive()
    }
}

impl SessionClients {
    /// Has `start` make a client for the caller of a request. It need not be connected yet. There are up to `limit` at a time. Past that, a new caller is
    /// refused. A client is closed when its session ends, or when it has had no call, subscription or task for
    /// `idle_timeout`; the session's next call then gets a new one.
    pub fn new<C: AsRef<Client> + Send + Sync + 'static>(
        limit: usize,
        idle_timeout: Duration,
        start: impl Fn(&Context) -> Result<C, Error> + Send + Sync + 'static,
    ) -> Self {
        let start = move |cx: &Context| start(cx).map(|client| Box::new(client) as AnyClient);
        Self(Arc::new(Pool::new(limit, idle_timeout, Box::new(start))))
    }

    /// Closes them all side by side, and starts no more. On threads, wait for it with the driver's `plug_ins::block_on`.
    pub async fn close(&self) {
        self.0.close().await;
    }
}

impl ClientBuilder {
    /// Makes clients for a [`Forwarder`]. They offer their servers every kind of question, as some caller may be
    /// able to answer it.
    pub fn for_forwarding(mut self) -> Self {
        self.offers_every_question = true;
        self
    }
}

/// So that a [`Forwarder`] takes the client of any driver.
impl AsRef<Self> for Client {
    fn as_ref(&self) -> &Self {
        self
    }
}

#[cfg(feature = "config")]
impl AsRef<Self> for super::servers::Servers {
    fn as_ref(&self) -> &Self {
        self
    }
}
