//! What a service tells `tracing` and its [`Counters`]. `unwatched.rs` stands in where there is no `tracing`.
//!
//! A session's machine runs under a lock, so it only counts, and leaves [`notes`] in its output. Everything else
//! here runs the subscriber, and is called with no lock held. Without a subscriber, each entry point loads one
//! number and returns.

mod call;
mod counters;
mod events;
mod notes;

use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use core::net::SocketAddr;

pub(super) use call::{CallSpan, CallState};
use counters::Counter;
pub use counters::Counters;
pub(super) use notes::{Note, Notes};
use tracing::Level;

use super::ServerOptions;
use super::service::calls::Calls;
use super::service::context::Caller;
use super::service::session::{SessionKind, SharedSession};
use super::service::{Peer, Service};
use crate::client::secrets::{Secrets, is_secret_name};
use crate::codec::{Headers, header};
use crate::watch::{Tracing, is_wanted, redact};

/// Each secret costs a pass over a peer's text, and the peer chooses its headers.
const SECRET_HEADERS: usize = 16;

/// A server's settings for being watched.
#[derive(Clone, Debug, Default)]
pub(crate) struct Watch {
    /// False for a bare [`Connection`](super::Connection), whose application sees everything itself.
    is_in_service: bool,
    tracing: Tracing,
    counters: Option<Counters>,
}

/// A client's address, kept only while a subscriber may want it.
#[derive(Clone, Debug, Default)]
pub(super) struct ClientAddress(Option<Arc<SocketAddr>>);

/// Where a message came from.
#[derive(Clone, Copy)]
struct Origin<'a> {
    service: &'a Service,
    session: Option<&'a SharedSession>,
    headers: &'a Headers,
    principal: Option<&'a str>,
    address: &'a ClientAddress,
}

impl ServerOptions {
    /// Sets what the spans of calls hold, and how they join a distributed trace.
    pub fn with_tracing(mut self, tracing: Tracing) -> Self {
        self.watch.tracing = tracing;
        self
    }

    /// Counts calls, errors, refusals, sessions and streams here.
    pub fn with_counters(mut self, counters: Counters) -> Self {
        self.watch.counters = Some(counters);
        self
    }
}

impl Peer {
    /// Says where the client is, for spans and events. No decision depends on it.
    pub fn with_client_address(self, address: SocketAddr) -> Self {
        Self { address: ClientAddress(is_wanted(Level::WARN).then(|| Arc::new(address))), ..self }
    }
}

impl Watch {
    pub(super) fn of_service(options: &ServerOptions, calls: &Arc<Calls>) -> Self {
        if let Some(counters) = &options.watch.counters {
            counters.attach(calls);
        }
        Self { is_in_service: true, ..options.watch.clone() }
    }

    pub(super) fn count_call(&self) {
        self.count(Counter::Calls);
    }

    pub(super) fn count_open_stream(&self) {
        self.count(Counter::OpenStreams);
    }

    pub(super) fn count_closed_stream(&self) {
        self.counters.as_ref().inspect(|counters| counters.subtract(Counter::OpenStreams));
    }

    fn count(&self, counter: Counter) {
        self.counters.as_ref().inspect(|counters| counters.add(counter));
    }
}

impl<'a> Origin<'a> {
    fn new(service: &'a Service, session: Option<&'a SharedSession>, caller: &'a Caller) -> Self {
        let principal = caller.id().or(session.and_then(|session| session.owner.as_deref()));
        Self { service, session, headers: &caller.headers, principal, address: &caller.address }
    }

    fn watch(&self) -> &'a Watch {
        &self.service.0.identity.watch
    }

    /// The session's id, or else the one that the request claims.
    fn session_id(&self) -> Option<String> {
        match self.session {
            Some(session) if matches!(session.kind, SessionKind::Request | SessionKind::OneShot) => None,
            Some(session) => session.key.get().map(|key| format!("{key:032x}")),
            None => self.headers.get(header::SESSION_ID).map(Into::into),
        }
    }

    fn session_name(&self) -> Option<String> {
        self.session_id().map(|id| redact::session_id(id.as_bytes()))
    }

    /// What a handler or a hook could repeat in its words, and a log must not.
    fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        for (_, value) in self.headers.iter().filter(|(name, _)| is_secret_name(name)).take(SECRET_HEADERS) {
            secrets.add(&String::from_utf8_lossy(value));
        }
        for secret in self.principal.into_iter().chain(self.session_id().as_deref()) {
            secrets.add(secret);
        }
        secrets
    }
}
