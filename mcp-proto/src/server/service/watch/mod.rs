//! What a service tells `tracing` and its counters. `unwatched.rs` stands in where there is no `tracing`.
//!
//! A session's machine runs under a lock, so it only counts, and leaves notes in its output. Everything else
//! here runs the subscriber, and is called with no lock held. Without a subscriber, each entry point loads one
//! number and returns.

mod call;
mod events;
mod notes;

pub(crate) use call::{CallSpan, WeakCallSpan, incoming_trace_context};

use alloc::format;
use alloc::string::String;

use super::Service;
use super::caller::Caller;
use super::peer::ClientAddress;
use super::session::{SessionKind, SharedSession};
use crate::base::secrets::{Secrets, is_secret_name};
use crate::codec::{Headers, header};
use crate::server::machine::Watch;
use crate::watch::redact;

/// Each secret costs a pass over a peer's text, and the peer chooses its headers.
const SECRET_HEADERS: usize = 16;

/// Where a message came from.
#[derive(Clone, Copy)]
struct Origin<'a> {
    service: &'a Service,
    session: Option<&'a SharedSession>,
    headers: &'a Headers,
    principal: Option<&'a str>,
    address: &'a ClientAddress,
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
