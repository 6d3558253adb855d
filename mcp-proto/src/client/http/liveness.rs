//! Notices an HTTP+SSE stream that has died without being closed, as when a proxy or a NAT forgets it.
//!
//! Every reply travels on that stream, while POSTs go over other connections and are still accepted. Silence
//! alone proves nothing, as a tool may be slow. So we send a ping, which a server must answer promptly
//! (2024-11-05 basic/utilities/ping, "Behavior Requirements"). The stream is dead if the server accepts the
//! ping's POST and still nothing arrives. A server that is too busy to accept it keeps its stream.

use core::time::Duration;

use crate::client::engine::{Engine, TransportKind};
use crate::{Error, ErrorKind, Instant};

/// A subscriber with no call that would reveal the loss pings after this much silence. With a call it does not, as a
/// server that is busy with that call may leave the ping unanswered.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
const ACCEPT_TIMEOUT: Duration = Duration::from_secs(30);
const REPLY_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Liveness {
    state: State,
    /// When a subscriber next pings. Only a subscriber on HTTP+SSE has such a time.
    idle_at: Option<Instant>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Alive,
    /// A request was accepted, and nothing has arrived since.
    Silent,
    /// A ping is on its way, until this moment.
    Pinging(Instant),
    /// It was accepted, and something must arrive by this moment.
    AwaitingReply(Instant),
}

impl Liveness {
    /// Bytes arrived on the stream.
    pub(super) fn on_received(&mut self) {
        *self = Self::default();
    }

    /// The server accepted a request, whose reply is to come on the stream.
    pub(super) fn on_accepted(&mut self, now: Instant) {
        match self.state {
            State::Alive => self.state = State::Silent,
            State::Pinging(_) => self.state = State::AwaitingReply(now + REPLY_TIMEOUT),
            State::Silent | State::AwaitingReply(_) => {}
        }
    }

    /// A call ended without its reply.
    pub(super) fn on_abandoned(&mut self, engine: &mut Engine) {
        if self.state == State::Silent && engine.is_ready() {
            self.ping(engine);
        }
    }

    pub(super) fn sync(&mut self, engine: &Engine) {
        if engine.transport != TransportKind::LegacySse || !engine.is_ready() {
            *self = Self::default();
        } else if engine.is_subscribed() {
            self.idle_at.get_or_insert(engine.now + IDLE_TIMEOUT);
        } else {
            self.idle_at = None;
        }
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        match self.state {
            State::Alive | State::Silent => self.idle_at,
            State::Pinging(until) | State::AwaitingReply(until) => Some(until),
        }
    }

    /// Fails if the stream is dead.
    pub(super) fn handle_timeout(&mut self, engine: &mut Engine) -> Result<(), Error> {
        if self.poll_timeout().is_none_or(|at| at > engine.now) {
            return Ok(());
        }
        match core::mem::take(self).state {
            state @ (State::Alive | State::Silent) if engine.is_awaited() => self.state = state,
            State::Alive | State::Silent => self.ping(engine),
            State::Pinging(_) => {}
            State::AwaitingReply(_) => {
                let message = "the server's event stream is dead: a ping was accepted and not answered";
                return Err(Error::new(ErrorKind::Disconnected, message));
            }
        }
        Ok(())
    }

    fn ping(&mut self, engine: &mut Engine) {
        engine.ping(ACCEPT_TIMEOUT + REPLY_TIMEOUT);
        self.state = State::Pinging(engine.now + ACCEPT_TIMEOUT);
    }
}
