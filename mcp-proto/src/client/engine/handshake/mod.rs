//! Finding a revision that both sides speak, and starting over when the connection is lost.
//!
//! We probe with `server/discover`. Anything but a stateless answer leads to `initialize`, and so does
//! silence (2026-07-28 basic/transports/stdio and streamable-http, "Backward Compatibility").
//!
//! ```text
//!             a call, or a subscriber's retry
//!   Idle ────────────────┬───────────────────────────────────────┐
//!                        ▼                                       │ the last server had sessions,
//!                   ┌─────────┐   another error, or only         ▼ or such a revision is pinned
//!        ┌───────── │ Probing │ ─ older revisions ──────▶ ┌──────────────┐
//!        │          └─────────┘ ◀─ refused, and the ───── │ Initializing │ ──────┐
//!        │               │         probe is untried       └──────────────┘       │
//!    stateless           │ silence                               ▲            accepted
//!     result             ▼                                       │               │
//!        │         ┌───────────┐ ─ the probe fails ──────────────┘               │
//!        │         │ Both open │ ─ `initialize` is accepted ─────────────────────┤
//!        │         └───────────┘                                                 │
//!        │               │ a stateless result, and `initialize`                  │
//!        ▼               ▼ is refused or stays silent                            ▼
//!      Ready, stateless                                          Ready, in a session
//!
//!   Connecting ─ no shared revision, a failure or the connect timeout ─▶ Idle; waiting calls fail
//!   Ready ────── the session, stream or process is lost ───────────────▶ Idle
//!   any state ── the client closes, or a plain stream ends ────────────▶ Ended
//! ```
//!
//! An `initialize` that is refused for its revision is sent again with an older one.
//!
//! The three boxes are [`Phase::Connecting`], told apart by the requests that [`Handshake`] has open. While both
//! are, `initialize` decides, because a server that accepts it has begun a session.

mod answers;
mod loss;

use alloc::format;
use alloc::string::ToString;
use alloc::vec::Vec;
use core::time::Duration;

#[cfg(feature = "http")]
pub(in crate::client) use answers::is_stateless_error;

use super::call::{Owner, Stage};
use super::{Engine, Phase, Signal, TransportKind};
use crate::client::CallId;
use crate::client::action::Action;
use crate::client::request::Options;
use crate::model::names::{meta, method};
use crate::model::{Feature, ServerInfo, Version};
use crate::{Error, ErrorKind, Instant, Object};

/// How long one opening request may go unanswered before the other is relied on.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
/// HTTP servers answer what they do not know, so there silence is mostly a cold start or a slow network.
const HTTP_PROBE_TIMEOUT: Duration = Duration::from_secs(10);
/// Enough to try each revision, and a bound for a server that keeps pointing to another.
const MAX_ATTEMPTS: u8 = Version::KNOWN.len() as u8;

#[derive(Default)]
pub(super) struct Handshake {
    deadline: Instant,
    /// When to stop waiting for one opening request and rely on the other.
    fallback_at: Option<Instant>,
    /// The opening requests that are unanswered.
    probe: Option<CallId>,
    initialize: Option<CallId>,
    attempts: u8,
    has_probed: bool,
    /// The revision that `initialize` last asked for.
    requested: Option<Version>,
    /// The probe's result, while `initialize` is still open.
    discovered: Option<Object>,
    /// A failure of the probe that said nothing of the revision.
    first_failure: Option<Error>,
}

impl Handshake {
    pub(super) fn wake(&self, pause: Pause) -> Option<Instant> {
        match pause {
            Pause::None => Some(self.fallback_at.map_or(self.deadline, |at| at.min(self.deadline))),
            #[cfg(feature = "auth")]
            Pause::Token => Some(self.deadline),
            #[cfg(feature = "auth")]
            Pause::Login => None,
        }
    }
}

/// Why the handshake is waiting for something other than the server.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::client) enum Pause {
    None,
    /// Waiting for a token. The probe is not sent yet, so silence does not lead to `initialize`.
    #[cfg(feature = "auth")]
    Token,
    /// Waiting for a browser login. The connect timeout is paused as well.
    #[cfg(feature = "auth")]
    Login,
}

impl Engine {
    /// Sets the reason for waiting. The timers that a pause had stopped restart when it ends.
    #[cfg(feature = "auth")]
    pub(in crate::client) fn pause_handshake(&mut self, pause: Pause) {
        let (was, now, timeout) =
            (core::mem::replace(&mut self.pause, pause), self.now, self.config.connect_timeout);
        let probe_timeout = self.probe_timeout();
        let Some(handshake) = self.handshake().filter(|_| was != pause) else { return };
        handshake.fallback_at = handshake.fallback_at.map(|_| now + probe_timeout);
        if was == Pause::Login {
            handshake.deadline = now + timeout;
        }
    }

    pub(in crate::client) fn connect_if_needed(&mut self) {
        if matches!(self.phase, Phase::Idle) && self.calls.any_unsent() {
            self.connect();
        }
    }

    pub(super) fn connect(&mut self) {
        let deadline = self.now + self.config.connect_timeout;
        self.handshake_fault = None;
        self.phase = Phase::Connecting(Handshake { deadline, ..Handshake::default() });
        self.watch_connecting();
        let preferred =
            self.acceptable().find(|version| version.has(Feature::Sessions) || !self.expects_sessions);
        match preferred.or_else(|| self.acceptable().next()) {
            Some(version) => self.open_with(version),
            None => {
                let pinned = self.config.version.as_ref().map(Version::to_string).unwrap_or_default();
                let message = format!("this client cannot speak revision {pinned} on this transport");
                self.fail_handshake(Error::new(ErrorKind::Unsupported, message));
            }
        }
    }

    /// The revisions that we accept, newest first.
    fn acceptable(&self) -> impl Iterator<Item = Version> {
        Version::KNOWN
            .iter()
            .filter(|version| self.config.version.as_ref().is_none_or(|pinned| pinned == *version))
            .filter(|version| self.transport != TransportKind::LegacySse || version.has(Feature::Sessions))
            .cloned()
    }

    fn newest_with_sessions(&self) -> Option<Version> {
        self.acceptable().find(|version| version.has(Feature::Sessions))
    }

    fn probe_timeout(&self) -> Duration {
        match self.transport {
            TransportKind::StreamableHttp => {
                (self.config.connect_timeout / 2).clamp(PROBE_TIMEOUT, HTTP_PROBE_TIMEOUT)
            }
            _ => PROBE_TIMEOUT,
        }
    }

    fn handshake(&mut self) -> Option<&mut Handshake> {
        if let Phase::Connecting(handshake) = &mut self.phase { Some(handshake) } else { None }
    }

    /// Sends the opening request of `version`, unless one of its kind is open.
    fn open_with(&mut self, version: Version) {
        let (is_stateless, now) = (version.has(Feature::Stateless), self.now);
        let (may_be_ignored, probe_timeout) = (self.newest_with_sessions().is_some(), self.probe_timeout());
        let Some(handshake) = self.handshake() else { return };
        let open = if is_stateless { handshake.probe } else { handshake.initialize };
        if open.is_some() {
            return;
        }
        handshake.attempts += 1;
        if handshake.attempts > MAX_ATTEMPTS {
            let message = "the server refuses each revision that it offers";
            return self.fail_handshake(Error::new(ErrorKind::Unsupported, message));
        }
        handshake.fallback_at =
            (is_stateless && may_be_ignored && handshake.requested.is_none()).then(|| now + probe_timeout);

        let (info, capabilities) = (self.config.info.clone(), self.config.capabilities.clone());
        let options = Options { timeout: Some(Duration::MAX), ..Options::default() };
        if is_stateless {
            self.stateless_meta = Object::new()
                .with(meta::VERSION, version)
                .with(meta::CLIENT_INFO, info)
                .with(meta::CLIENT_CAPABILITIES, capabilities);
            let id =
                self.add_call(Owner::Probe, Action::Send(method::DISCOVER.into(), Object::new()), options);
            let Some(handshake) = self.handshake() else { return };
            (handshake.probe, handshake.has_probed) = (Some(id), true);
        } else {
            let params = Object::new()
                .with("protocolVersion", version.clone())
                .with("capabilities", capabilities)
                .with("clientInfo", info);
            let id =
                self.add_call(Owner::Initialize, Action::Send(method::INITIALIZE.into(), params), options);
            let Some(handshake) = self.handshake() else { return };
            (handshake.initialize, handshake.requested) = (Some(id), Some(version));
        }
    }

    fn retry_with(&mut self, version: Version, reason: &str) {
        self.watch_retry(None, &reason);
        self.open_with(version);
    }

    fn no_shared_revision(&self, offered: &[Version]) -> Error {
        let ours: Vec<Version> = self.acceptable().collect();
        let offered = crate::base::excerpt(format!("{offered:?}").as_bytes());
        Error::new(
            ErrorKind::Unsupported,
            format!("no shared revision: the server speaks {offered}, and we {ours:?}"),
        )
    }

    fn become_ready(&mut self, result: Object) {
        self.abandon_handshake();
        let server = ServerInfo::from(result);
        self.expects_sessions = server.protocol_version().has(Feature::Sessions);
        self.server = Some(server);
        self.phase = Phase::Ready;
        self.watch_connected();
        self.history.on_connected();
        self.offer_tasks();
        self.signals.push_back(Signal::Connected);
        self.restore_subscriptions();
        for id in self.calls.ids() {
            self.dispatch(id);
        }
    }

    pub(super) fn abandon_handshake(&mut self) {
        let Some(handshake) = self.handshake() else { return };
        let open = [handshake.probe.take(), handshake.initialize.take()];
        for id in open.into_iter().flatten() {
            self.discard(id);
        }
    }

    /// Fails the calls that wait for the connection. The next call tries again.
    pub(in crate::client) fn fail_handshake(&mut self, error: Error) {
        let Some(handshake) = self.handshake() else { return };
        let error = handshake.first_failure.take().unwrap_or(error).of_handshake();
        self.watch_failed_handshake(&error);
        self.history.on_lost(&error);
        self.abandon_handshake();
        self.phase = Phase::Idle;
        self.signals.push_back(Signal::Reset);
        self.forget_session();
        for id in self.calls.ids() {
            if self
                .calls
                .get(id)
                .is_some_and(|call| matches!(call.stage, Stage::AwaitingRevision | Stage::Queued))
            {
                self.finish(id, Err(error.clone()));
            }
        }
    }

    pub(super) fn handle_handshake_timeout(&mut self) {
        let (now, timeout, fallback) = (self.now, self.config.connect_timeout, self.newest_with_sessions());
        let pause = self.pause;
        let is_due = |handshake: &&mut Handshake| handshake.wake(pause).is_some_and(|at| at <= now);
        let Some(handshake) = self.handshake().filter(is_due) else { return };
        handshake.fallback_at = None;
        match (handshake.discovered.take(), fallback) {
            (Some(discovered), _) => self.become_ready(discovered),
            (None, Some(version)) if now < handshake.deadline => {
                self.retry_with(version, "the probe got no answer")
            }
            (None, _) => {
                // The probe may have made an old server hang, so the next attempt goes without it.
                self.expects_sessions |= self.transport == TransportKind::Process;
                let message = format!("connecting timed out after {timeout:?}");
                let error = self.explain_timeout(Error::new(ErrorKind::Timeout, message));
                self.fail_handshake(error);
            }
        }
    }

    /// Adds what is known of why connecting takes so long.
    pub(super) fn explain_timeout(&mut self, mut error: Error) -> Error {
        if let Some(fault) = self.handshake_fault.clone() {
            if let Some(remedy) = fault.remedy() {
                error = error.with_remedy(remedy);
            }
            error = error.with_source(fault);
        }
        self.stderr_tail.explain(error)
    }

    /// Goes on without the probe, which must never be sent inside a legacy SSE stream.
    #[cfg(feature = "http")]
    pub(in crate::client) fn switch_to_legacy_sse(&mut self) {
        self.transport = TransportKind::LegacySse;
        self.restart_with_initialize();
    }

    fn restart_with_initialize(&mut self) {
        self.abandon_handshake();
        let Some(handshake) = self.handshake() else { return };
        let first_failure = handshake.first_failure.take();
        *handshake = Handshake { deadline: handshake.deadline, first_failure, ..Handshake::default() };
        match self.newest_with_sessions() {
            Some(version) => self.open_with(version),
            None => self.fail_handshake(self.no_shared_revision(&[Version::V2024_11_05])),
        }
    }
}
