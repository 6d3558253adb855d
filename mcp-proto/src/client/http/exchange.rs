//! Exchanges, and the table that finds them by id, by call and by timer.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use bytes::Bytes;

use super::ExchangeId;
use super::response::Response;
use crate::Instant;
use crate::client::backoff::Backoff;
use crate::client::engine::WireId;
use crate::codec::Url;

/// How long a call may stay silent once its session is known to be gone. It is not failed at once: its own 404
/// would show that sending it again is safe, and a server that is shutting down may still answer it.
const LOST_SESSION_GRACE: Duration = Duration::from_secs(8);

pub(super) struct Exchange {
    pub(super) purpose: Purpose,
    pub(super) url: Url,
    pub(super) body: Bytes,
    /// The session that it belongs to, and the number of the connection that began it.
    pub(super) session: Option<Bytes>,
    pub(super) epoch: u64,
    pub(super) has_lost_session: bool,
    /// How often it was redirected, or sent again with a DPoP nonce.
    pub(super) redirects: u8,
    /// Which token it went with, and how many were refused before.
    #[cfg(feature = "auth")]
    pub(super) generation: u64,
    #[cfg(feature = "auth")]
    pub(super) refusals: u8,
    pub(super) resume: Resume,
    pub(super) state: State,
    timer: Option<Instant>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Purpose {
    /// The POST of a request.
    Call(WireId),
    /// A GET for the rest of that POST's stream.
    Resume(WireId),
    /// The POST of a notification or a response.
    Notice,
    /// The optional GET stream of a session.
    GetStream,
    /// The stream of the HTTP+SSE transport.
    LegacyStream,
    /// The `DELETE` that ends a session.
    Delete,
    /// A request of OAuth, to any host.
    #[cfg(feature = "auth")]
    OAuth { posts: bool },
    /// Nothing more is needed. Reading on for a moment lets the connection be used again.
    Drain,
}

pub(super) enum State {
    /// It starts when its timer fires, or when it is no longer held.
    Scheduled,
    /// It is ready to be handed to the driver.
    Due,
    /// The driver has it, and the response's head has yet to come.
    Started,
    /// The head has come, and the body is being read.
    Responding(Response),
}

/// What carries over when a stream is opened again.
#[derive(Clone, Default)]
pub(super) struct Resume {
    pub(super) last_event_id: Option<String>,
    pub(super) retry: Option<Duration>,
    pub(super) backoff: Backoff,
    /// Whether the server has ever answered with a stream.
    pub(super) has_opened: bool,
}

impl Resume {
    /// Whether this stream replaces one that ended or failed, with no event id from which the server could
    /// replay what was missed (2025-11-25 basic/transports, "Resumability and Redelivery").
    pub(super) fn follows_gap(&self) -> bool {
        self.backoff.failures > 0 && self.last_event_id.is_none()
    }
}

impl Purpose {
    pub(super) fn wire(self) -> Option<WireId> {
        if let Self::Call(wire) | Self::Resume(wire) = self { Some(wire) } else { None }
    }

    pub(super) fn is_oauth(self) -> bool {
        #[cfg(feature = "auth")]
        if let Self::OAuth { .. } = self {
            return true;
        }
        false
    }

    pub(super) fn method(self) -> &'static str {
        match self {
            Self::Call(_) | Self::Notice | Self::Drain => "POST",
            Self::Resume(_) | Self::GetStream | Self::LegacyStream => "GET",
            Self::Delete => "DELETE",
            #[cfg(feature = "auth")]
            Self::OAuth { posts: true } => "POST",
            #[cfg(feature = "auth")]
            Self::OAuth { posts: false } => "GET",
        }
    }
}

impl Exchange {
    pub(super) fn new(purpose: Purpose, url: Url, session: Option<Bytes>, epoch: u64) -> Self {
        let (body, resume) = (Bytes::new(), Resume::default());
        Self {
            purpose,
            url,
            body,
            session,
            epoch,
            has_lost_session: false,
            redirects: 0,
            #[cfg(feature = "auth")]
            generation: 0,
            #[cfg(feature = "auth")]
            refusals: 0,
            resume,
            state: State::Due,
            timer: None,
        }
    }

    /// Another attempt at the same thing.
    pub(super) fn again(&self, url: Url) -> Self {
        let fresh = Self::new(self.purpose, url, self.session.clone(), self.epoch);
        let (body, resume) = (self.body.clone(), self.resume.clone());
        Self { body, resume, has_lost_session: self.has_lost_session, ..fresh }
    }

    /// Whether its timer is that of [`LOST_SESSION_GRACE`].
    pub(super) fn is_in_grace(&self) -> bool {
        let may_bring_reply = match &self.state {
            State::Scheduled | State::Due => false,
            State::Started => true,
            State::Responding(response) => response.is_success(),
        };
        self.has_lost_session && self.purpose.wire().is_some() && may_bring_reply
    }
}

#[derive(Default)]
pub(super) struct Exchanges {
    all: BTreeMap<ExchangeId, Box<Exchange>>,
    by_wire: BTreeMap<WireId, ExchangeId>,
    timers: BTreeSet<(Instant, ExchangeId)>,
    due: BTreeSet<ExchangeId>,
    /// Those that wait for a token.
    #[cfg(feature = "auth")]
    held: BTreeSet<ExchangeId>,
    aborted: VecDeque<ExchangeId>,
    notices: usize,
    last_id: u64,
}

impl Exchanges {
    pub(super) fn insert(&mut self, exchange: Exchange) -> ExchangeId {
        self.last_id += 1;
        let id = ExchangeId(self.last_id);
        self.by_wire.extend(exchange.purpose.wire().map(|wire| (wire, id)));
        self.notices += usize::from(exchange.purpose == Purpose::Notice);
        self.all.insert(id, Box::new(exchange));
        self.due.insert(id);
        id
    }

    pub(super) fn schedule(&mut self, exchange: Exchange, at: Instant) {
        let id = self.insert(Exchange { state: State::Scheduled, ..exchange });
        self.due.remove(&id);
        self.set_timer(id, Some(at));
    }

    pub(super) fn get(&self, id: ExchangeId) -> Option<&Exchange> {
        self.all.get(&id).map(|exchange| &**exchange)
    }

    pub(super) fn get_mut(&mut self, id: ExchangeId) -> Option<&mut Exchange> {
        self.all.get_mut(&id).map(|exchange| &mut **exchange)
    }

    pub(super) fn of_call(&self, wire: WireId) -> Option<ExchangeId> {
        self.by_wire.get(&wire).copied()
    }

    /// Forgets an exchange that has ended.
    pub(super) fn remove(&mut self, id: ExchangeId) -> Option<Box<Exchange>> {
        self.set_timer(id, None);
        self.unindex(id);
        self.due.remove(&id);
        #[cfg(feature = "auth")]
        self.held.remove(&id);
        self.all.remove(&id)
    }

    /// Forgets an exchange, and has the driver hang up on it.
    pub(super) fn abort(&mut self, id: ExchangeId) -> Option<Box<Exchange>> {
        let exchange = self.remove(id)?;
        if matches!(exchange.state, State::Started | State::Responding(_)) {
            self.aborted.push_back(id);
        }
        Some(exchange)
    }

    pub(super) fn abort_where(&mut self, matches: impl Fn(Purpose) -> bool) {
        let ids: Vec<_> =
            self.all.iter().filter(|(_, exchange)| matches(exchange.purpose)).map(|(&id, _)| id).collect();
        for id in ids {
            self.abort(id);
        }
    }

    /// Reads on until `until`, and ignores what comes.
    pub(super) fn drain(&mut self, id: ExchangeId, until: Instant) {
        self.unindex(id);
        match self.get_mut(id) {
            Some(exchange @ Exchange { state: State::Started | State::Responding(_), .. }) => {
                (exchange.purpose, exchange.state, exchange.body) =
                    (Purpose::Drain, State::Started, Bytes::new());
                self.set_timer(id, Some(until));
            }
            Some(exchange) => {
                exchange.purpose = Purpose::Drain;
                self.remove(id);
            }
            None => {}
        }
    }

    fn unindex(&mut self, id: ExchangeId) {
        let Some(exchange) = self.all.get(&id) else { return };
        self.notices -= usize::from(exchange.purpose == Purpose::Notice);
        if let Some(wire) = exchange.purpose.wire() {
            self.by_wire.remove(&wire);
        }
    }

    pub(super) fn set_timer(&mut self, id: ExchangeId, timer: Option<Instant>) {
        let Some(exchange) = self.all.get_mut(&id) else { return };
        if let Some(old) = core::mem::replace(&mut exchange.timer, timer) {
            self.timers.remove(&(old, id));
        }
        self.timers.extend(timer.map(|at| (at, id)));
    }

    pub(super) fn next_timer(&self) -> Option<Instant> {
        self.timers.first().map(|&(at, _)| at)
    }

    /// The next started exchange whose timer has fired. Scheduled ones become due on the way.
    pub(super) fn next_expired(&mut self, now: Instant) -> Option<ExchangeId> {
        loop {
            let &(_, id) = self.timers.first().filter(|&&(at, _)| at <= now)?;
            self.set_timer(id, None);
            let exchange = self.all.get_mut(&id)?;
            if !matches!(exchange.state, State::Scheduled) {
                return Some(id);
            }
            exchange.state = State::Due;
            self.due.insert(id);
        }
    }

    pub(super) fn next_aborted(&mut self) -> Option<ExchangeId> {
        self.aborted.pop_front()
    }

    pub(super) fn next_due(&mut self) -> Option<ExchangeId> {
        self.due.pop_first()
    }

    #[cfg(all(feature = "tracing", target_has_atomic = "ptr"))]
    pub(super) fn open_streams(&self) -> usize {
        use super::response::Body;
        let is_stream =
            |state: &State| matches!(state, State::Responding(Response { body: Body::Events(_), .. }));
        self.all.values().filter(|exchange| is_stream(&exchange.state)).count()
    }

    pub(super) fn notices(&self) -> usize {
        self.notices
    }

    pub(super) fn find(&self, purpose: Purpose) -> Option<ExchangeId> {
        self.all.iter().find(|(_, exchange)| exchange.purpose == purpose).map(|(&id, _)| id)
    }

    /// Gives the exchanges of all calls a grace period, as their session is gone.
    pub(super) fn lose_session(&mut self, now: Instant) {
        for id in self.by_wire.values().copied().collect::<Vec<_>>() {
            if let Some(exchange) = self.get_mut(id).filter(|exchange| !exchange.has_lost_session) {
                exchange.has_lost_session = true;
                self.extend_grace(id, now);
            }
        }
    }

    /// Starts that grace period afresh, for an exchange that has one and may yet bring a reply.
    pub(super) fn extend_grace(&mut self, id: ExchangeId, now: Instant) {
        if self.all.get(&id).is_some_and(|exchange| exchange.is_in_grace()) {
            self.set_timer(id, Some(now + LOST_SESSION_GRACE));
        }
    }
}

#[cfg(feature = "auth")]
impl Exchanges {
    pub(super) fn has_due(&self) -> bool {
        !self.due.is_empty()
    }

    pub(super) fn hold(&mut self, id: ExchangeId) {
        let Some(exchange) = self.all.get_mut(&id) else { return };
        exchange.state = State::Scheduled;
        self.due.remove(&id);
        self.held.insert(id);
    }

    /// Holds all that are due, except those that get the token.
    pub(super) fn hold_due(&mut self) {
        let needs_token = |id: &ExchangeId| self.all.get(id).is_some_and(|it| !it.purpose.is_oauth());
        let ids: Vec<_> = self.due.iter().copied().filter(needs_token).collect();
        for id in ids {
            self.hold(id);
        }
    }

    pub(super) fn release_held(&mut self) {
        for id in core::mem::take(&mut self.held) {
            if let Some(exchange) = self.all.get_mut(&id) {
                exchange.state = State::Due;
            }
            self.due.insert(id);
        }
    }
}
