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

use alloc::format;
use alloc::string::ToString;
use alloc::vec::Vec;
use core::time::Duration;

use super::call::{Owner, Stage};
use super::{Engine, Phase, Signal, TransportKind};
use crate::client::CallId;
use crate::client::action::Action;
use crate::client::request::Options;
use crate::model::names::{meta, method};
use crate::model::{Feature, ServerInfo, Version};
use crate::{Delivery, Error, ErrorCode, ErrorKind, Instant, Object};

/// How long one opening request may go unanswered before the other is relied on.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
/// HTTP servers answer what they do not know, so there silence is mostly a cold start or a slow network.
const HTTP_PROBE_TIMEOUT: Duration = Duration::from_secs(10);
/// Enough to try each revision, and a bound for a server that keeps pointing to another.
const ATTEMPTS: u8 = Version::KNOWN.len() as u8;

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
            Pause::Token => Some(self.deadline),
            Pause::Login => None,
        }
    }
}

/// Why the handshake is waiting for something other than the server.
#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(not(feature = "auth"), expect(dead_code))]
pub(in crate::client) enum Pause {
    None,
    /// Waiting for a token. The probe is not sent yet, so silence does not lead to `initialize`.
    Token,
    /// Waiting for a browser login. The connect timeout is paused as well.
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
        self.obstacle = None;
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
        if handshake.attempts > ATTEMPTS {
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

    fn open_with_one_of(&mut self, offered: &[Version]) {
        let shared = self.acceptable().find(|version| offered.contains(version));
        match shared {
            Some(version) => self.retry_with(version, "the server offers other revisions"),
            None => self.fail_handshake(self.no_shared_revision(offered)),
        }
    }

    pub(super) fn on_probe_finished(&mut self, result: Result<Object, Error>) {
        let now = self.now;
        let offered: Vec<Version> = match &result {
            Ok(result) => result.read("supportedVersions").unwrap_or_default(),
            Err(error) => offered_in(error),
        };
        let shared = self.acceptable().find(|version| offered.contains(version));
        let fallback = self.newest_with_sessions();
        let Some(handshake) = self.handshake() else { return };
        handshake.probe = None;
        match (result, shared) {
            (Ok(result), Some(version)) if version.has(Feature::Stateless) => {
                let result = result.with("protocolVersion", version);
                if handshake.initialize.is_none() {
                    return self.become_ready(result);
                }
                (handshake.discovered, handshake.fallback_at) = (Some(result), Some(now + PROBE_TIMEOUT));
            }
            // 2026-07-28 basic/versioning, "Protocol Version Negotiation": retry with a revision that it names.
            _ if !offered.is_empty() => self.open_with_one_of(&offered),
            // Only a stateless server sends these, so `initialize` must not be tried.
            (Err(error), _) if is_stateless_error(&error) => self.fail_handshake(error),
            (Err(error), _) if is_inconclusive(&error) => match fallback {
                Some(_) if handshake.initialize.is_some() => handshake.first_failure = Some(error),
                Some(version) if handshake.requested.is_none() => {
                    handshake.first_failure = Some(error);
                    self.retry_with(version, "the probe failed");
                }
                _ => self.fail_handshake(error),
            },
            // Older servers answer in many ways, so the fallback depends on no error code.
            (result, _) => match fallback {
                Some(version) => self.retry_with(version, "the server does not speak a stateless revision"),
                None => {
                    let mut error =
                        Error::new(ErrorKind::Unsupported, "the server does not speak the pinned revision");
                    if let Err(cause) = result {
                        error = error.with_source(cause);
                    }
                    self.fail_handshake(error);
                }
            },
        }
    }

    pub(super) fn on_initialize_finished(&mut self, result: Result<Object, Error>) {
        let stateless = self.acceptable().find(|version| version.has(Feature::Stateless));
        let older = result.as_ref().err().and_then(|error| self.older_revision_after(error));
        let Some(handshake) = self.handshake() else { return };
        handshake.initialize = None;
        let error = match result {
            Ok(result) => return self.on_initialized(result),
            Err(error) => error,
        };
        let offered = offered_in(&error);
        if let Some(discovered) = handshake.discovered.take() {
            self.become_ready(discovered);
        } else if let Some(version) = older {
            self.retry_with(version, "the server refused the revision");
        } else if let Some(first) = handshake.first_failure.take() {
            self.fail_handshake(first);
        } else if !offered.is_empty() {
            self.open_with_one_of(&offered);
        } else if handshake.probe.is_some() && is_stateless_error(&error) {
            // A slow server has yet to answer the probe.
        } else if let Some(version) = stateless.filter(|_| !handshake.has_probed && !is_inconclusive(&error))
        {
            // The server that had sessions last time has been replaced.
            self.retry_with(version, "the server no longer takes initialize");
        } else {
            self.fail_handshake(error);
        }
    }

    /// The revision to try next, if `initialize` may have been refused for the one that it asked for.
    ///
    /// A server must answer with a revision of its own instead (2025-11-25 basic/lifecycle, "Version Negotiation").
    /// Some refuse, and name theirs only in prose or not at all.
    pub(in crate::client) fn older_revision_after(&self, refusal: &Error) -> Option<Version> {
        let Phase::Connecting(Handshake { requested: Some(requested), .. }) = &self.phase else {
            return None;
        };
        let data = refusal.rpc().and_then(|rpc| rpc.data()).map(|data| data.as_text()).unwrap_or_default();
        let words = format!("{refusal} {data}").to_ascii_lowercase();
        // An exception that nobody catches becomes HTTP 500.
        let is_thrown = refusal.status() == Some(500) && words.contains("protocol version");
        if (is_inconclusive(refusal) && !is_thrown)
            || is_stateless_error(refusal)
            || !offered_in(refusal).is_empty()
        {
            return None;
        }
        let older = || self.acceptable().skip_while(|version| version != requested).skip(1);
        let may_mean_revision = refusal.code() == Some(ErrorCode::INVALID_PARAMS)
            || ["protocol", "version", "revision", requested.as_str()]
                .iter()
                .any(|word| words.contains(word));
        older()
            .find(|version| words.contains(version.as_str()))
            .or(older().next().filter(|_| may_mean_revision))
    }

    /// The server may answer with another revision than we asked for, and we disconnect unless we speak it
    /// (2025-11-25 basic/lifecycle, "Version Negotiation").
    fn on_initialized(&mut self, result: Object) {
        let Some(version) = result.read::<Version>("protocolVersion") else {
            let message = "the result of initialize names no protocolVersion";
            return self.fail_handshake(Error::new(ErrorKind::Protocol, message));
        };
        if !self.acceptable().any(|acceptable| acceptable == version && version.has(Feature::Sessions)) {
            return self.fail_handshake(self.no_shared_revision(&[version]));
        }
        self.notify(method::INITIALIZED, &Object::new());
        self.become_ready(result);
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
            if self.calls.get(id).is_some_and(|call| matches!(call.stage, Stage::Parked | Stage::Queued)) {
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
        if let Some(obstacle) = self.obstacle.clone() {
            if let Some(remedy) = obstacle.remedy() {
                error = error.with_remedy(remedy);
            }
            error = error.with_source(obstacle);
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

    /// The server has forgotten the session. Calls in flight are left to their own exchanges.
    pub(in crate::client) fn lose_session(&mut self, reason: &Error) {
        if matches!(self.phase, Phase::Ready) {
            self.watch_disconnected(reason);
            self.phase = Phase::Idle;
            self.forget_session();
        }
    }

    fn forget_session(&mut self) {
        self.calls.end_session();
        self.withdraw_inputs(|call| call.is_none());
        self.suspend_subscriptions();
        // Last, as dropping our own calls queues cancellations that the next session must not get.
        self.notices.clear();
    }

    /// The stream that carried every call has ended, and another can be opened (2026-07-28
    /// basic/transports/stdio, "Unexpected Termination").
    pub(in crate::client) fn lose_connection(&mut self, error: Error) {
        self.blocked_until = None;
        let can_skip_probe = self.transport == TransportKind::Process
            && !self.expects_sessions
            && self.newest_with_sessions().is_some();
        match self.handshake() {
            // Some old servers exit on the probe, so the process gets one more start without it.
            Some(Handshake { has_probed: true, .. })
                if can_skip_probe && error.kind() == ErrorKind::Disconnected =>
            {
                self.watch_retry(None, &error);
                self.expects_sessions = true;
                self.notices.clear();
                self.restart_with_initialize();
            }
            Some(_) => self.fail_handshake(error.clone()),
            None => {
                self.history.on_lost(&error);
                self.lose_session(&error);
            }
        }
        for wire in self.wires() {
            self.fail(wire, error.clone().with_delivery(Delivery::MaybeRan));
        }
        self.connect_if_needed();
    }
}

/// The revisions that a refusal names. Servers with sessions do so under other codes.
fn offered_in(error: &Error) -> Vec<Version> {
    let data = error.rpc().and_then(|rpc| rpc.data()?.to_object());
    data.and_then(|data| data.read("supported")).unwrap_or_default()
}

/// Whether the error has one of the codes that only stateless revisions define.
pub(in crate::client) fn is_stateless_error(error: &Error) -> bool {
    matches!(
        error.code(),
        Some(ErrorCode::HEADER_MISMATCH | ErrorCode::MISSING_CAPABILITY | ErrorCode::UNSUPPORTED_VERSION)
    )
}

/// Whether a server of any revision could have failed this way.
fn is_inconclusive(error: &Error) -> bool {
    match error.status() {
        Some(status) => matches!(status, 300..=399 | 401 | 403 | 407 | 408 | 429 | 500..),
        None => !matches!(error.kind(), ErrorKind::Rpc | ErrorKind::Protocol),
    }
}
