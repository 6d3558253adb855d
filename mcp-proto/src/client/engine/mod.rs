//! Everything that a client decides without knowing its transport.
//!
//! A binding feeds the engine frames and failures, pulls messages from it, and obeys its [`Signal`]s.
//! The handshake, subscriptions and restored settings are calls like any other, with another owner.
//!
//! A call starts in [`Engine::call`], is written in `send`, gets its reply in `receive` and ends in
//! [`Engine::finish`]. `input`, `paging` and `tasks` handle the results that make it go out again.

#[cfg(feature = "auth")]
mod authorize;
mod call;
mod call_table;
mod dispatch;
mod followed_task;
mod forwarded;
mod handshake;
#[cfg(feature = "http")]
mod headers;
mod input;
mod link;
mod paging;
mod receive;
mod send;
#[cfg(feature = "skills")]
mod skills;
mod stderr_tail;
mod subscriptions;
#[cfg(feature = "tasks")]
mod task_listens;
mod tasks;
#[cfg(not(all(feature = "tracing", target_has_atomic = "ptr")))]
mod unwatched;
mod warnings;
#[cfg(all(feature = "tracing", target_has_atomic = "ptr"))]
mod watch;

use alloc::collections::VecDeque;
use alloc::format;
use alloc::vec::Vec;
use core::time::Duration;

use call::{Call, Owner, Stage};
use call_table::Calls;
use handshake::Handshake;
pub(super) use handshake::Pause;
#[cfg(feature = "http")]
pub(super) use handshake::is_stateless_error;
pub use input::InputCall;
use input::Inputs;
pub use link::Link;
pub(super) use link::Listening;
use subscriptions::Subscriptions;

use super::action::Action;
use super::backoff::Jitter;
use super::request::Options;
use super::{CallId, Config, Event};
use crate::base::secrets::Secrets;
use crate::model::names::method;
use crate::model::{Feature, ServerInfo, Version};
use crate::{Delivery, Error, ErrorKind, Instant, Object};

/// The JSON-RPC id of one attempt at a call.
pub(super) type WireId = u64;

pub(super) struct Engine {
    pub(super) config: Config,
    pub(super) transport: TransportKind,
    pub(super) now: Instant,
    pub(super) jitter: Jitter,
    pub(super) secrets: Secrets,
    /// Lines that wait for the driver, if it collects them.
    pub(super) wire_log: Option<VecDeque<alloc::string::String>>,
    #[cfg(all(feature = "tracing", target_has_atomic = "ptr"))]
    pub(super) watch: watch::Watch,
    pub(super) stderr_tail: stderr_tail::StderrTail,
    pub(super) signals: VecDeque<Signal>,
    /// The pause that the server asked for with a refusal, while that refusal is being handled.
    pub(super) retry_after: Option<Duration>,
    /// A fault of the server that keeps the handshake waiting. It becomes the cause of a timeout.
    pub(super) handshake_fault: Option<Error>,
    phase: Phase,
    pause: Pause,
    /// The last server that we were connected to.
    server: Option<ServerInfo>,
    /// Whether the next handshake starts with `initialize`.
    expects_sessions: bool,
    /// The members of `_meta` that every stateless request carries.
    stateless_meta: Object,
    calls: Calls,
    /// Calls of the application whose end it has not yet read.
    open_calls: usize,
    /// Notifications and responses that wait to be sent.
    notices: VecDeque<Vec<u8>>,
    events: VecDeque<Event>,
    warnings: warnings::WarningCount,
    inputs: Inputs,
    history: link::History,
    subscriptions: Subscriptions,
    /// The listens for tasks, some of which may have ended.
    #[cfg(feature = "tasks")]
    task_listens: Vec<CallId>,
    /// When to give up on a shared stream that an oversized message blocks.
    blocked_until: Option<Instant>,
    /// Until when a log message may be of a call that was cancelled.
    late_logs_until: Instant,
    /// The parameters of each listed tool that are repeated in headers.
    #[cfg(feature = "http")]
    header_parameters:
        alloc::collections::BTreeMap<alloc::string::String, Vec<crate::codec::mcp_headers::HeaderParameter>>,
}

/// The kind of transport that the binding runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum TransportKind {
    /// A stream that is gone for good once it ends.
    Stream,
    /// The stdio of a process, which is started again when it exits.
    Process,
    /// A stream that is dialed again when it is lost.
    Dialed,
    StreamableHttp,
    /// The HTTP+SSE transport of revision 2024-11-05.
    LegacySse,
}

/// What the engine tells its binding.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Signal {
    /// A request got its reply.
    Answered(WireId),
    /// Nobody waits for this request any more.
    Abandoned(WireId),
    /// The handshake succeeded.
    Connected,
    /// The connection cannot be used any more: drop the process, stream or session.
    Reset,
}

enum Phase {
    /// The next call starts a handshake.
    Idle,
    /// Only the opening requests are sent, as other messages depend on the revision.
    Connecting(Handshake),
    /// The revision is agreed, and calls are sent.
    Ready,
    /// The client is closed, or its only stream has ended. Every call gets this error.
    Ended(Error),
}

impl Engine {
    pub(super) fn new(config: Config, transport: TransportKind, secrets: Secrets) -> Self {
        Self {
            transport,
            now: Instant::ZERO,
            jitter: Jitter(config.seed.unwrap_or_default()),
            secrets,
            wire_log: None,
            #[cfg(all(feature = "tracing", target_has_atomic = "ptr"))]
            watch: watch::Watch::default(),
            stderr_tail: stderr_tail::StderrTail::default(),
            signals: VecDeque::new(),
            retry_after: None,
            handshake_fault: None,
            phase: Phase::Idle,
            pause: Pause::None,
            server: None,
            expects_sessions: false,
            stateless_meta: Object::new(),
            calls: Calls::default(),
            open_calls: 0,
            notices: VecDeque::new(),
            events: VecDeque::new(),
            warnings: warnings::WarningCount::default(),
            inputs: Inputs::default(),
            history: link::History::default(),
            subscriptions: Subscriptions::new(config.log_level.clone()),
            #[cfg(feature = "tasks")]
            task_listens: Vec::new(),
            blocked_until: None,
            late_logs_until: Instant::ZERO,
            #[cfg(feature = "http")]
            header_parameters: alloc::collections::BTreeMap::new(),
            config,
        }
    }

    pub(super) fn server(&self) -> Option<&ServerInfo> {
        self.server.as_ref()
    }

    /// The revision in use, unless a handshake is looking for it.
    pub(super) fn version(&self) -> Option<&Version> {
        self.server.as_ref().filter(|_| !self.is_connecting()).map(ServerInfo::protocol_version)
    }

    pub(super) fn is_stateless(&self) -> bool {
        self.version().is_some_and(|version| version.has(Feature::Stateless))
    }

    #[cfg(feature = "http")]
    pub(super) fn is_ready(&self) -> bool {
        matches!(self.phase, Phase::Ready)
    }

    pub(super) fn is_connecting(&self) -> bool {
        matches!(self.phase, Phase::Connecting(_))
    }

    /// Accepts a call of the application.
    pub(super) fn call(&mut self, action: Action, mut options: Options) -> Result<CallId, Error> {
        if let Phase::Ended(error) = &self.phase {
            return Err(self.secrets.mask_error(error.clone()));
        }
        let limit = self.config.limits.calls;
        if self.open_calls >= limit {
            return Err(Error::new(
                ErrorKind::Limit,
                format!("the limit of {limit} calls in flight is reached"),
            ));
        }
        self.open_calls += 1;
        if matches!(action, Action::Connect) {
            // The handshake has a deadline of its own, and a better message.
            options.timeout.get_or_insert(Duration::MAX);
        }
        let id = self.add_call(Owner::Application, action, options);
        self.update_clocks();
        match self.phase {
            _ if self.calls.get(id).is_some_and(|call| call.deadline <= self.now) => self.time_out(id),
            Phase::Ready => self.dispatch(id),
            _ => self.connect_if_needed(),
        }
        Ok(id)
    }

    fn add_call(&mut self, owner: Owner, mut action: Action, mut options: Options) -> CallId {
        self.watch_new_call(owner, &mut action, &mut options);
        let timeout = options.timeout.unwrap_or(self.config.timeout);
        self.calls.insert(Call::new(owner, action, options, self.now, timeout))
    }

    /// Ends a call before its reply, and tells the server if it has seen the request.
    pub(super) fn abort(&mut self, id: CallId, kind: ErrorKind, what_happened: &str) {
        let Some(call) = self.calls.get(id) else { return };
        let mut error = Error::new(kind, format!("{} {what_happened}", call.describe()));
        let delivery =
            if matches!(call.stage, Stage::Sent(_)) { Delivery::MaybeRan } else { Delivery::NotSent };
        if kind == ErrorKind::Timeout && self.is_connecting() {
            error = self.explain_timeout(error);
        }
        self.withdraw(id, what_happened);
        self.finish(id, Err(error.with_delivery(delivery)));
    }

    fn time_out(&mut self, id: CallId) {
        let Some(call) = self.calls.get(id) else { return };
        let when = match self.pause {
            _ if matches!(call.stage, Stage::Sent(_)) => "",
            #[cfg(feature = "auth")]
            Pause::Login => ", while waiting for a login",
            #[cfg(feature = "auth")]
            Pause::Token => ", while waiting for a token",
            Pause::None if self.is_connecting() => ", while connecting",
            Pause::None => "",
        };
        let what_happened = format!("timed out after {:?}{when}", call.deadline - call.started);
        self.abort(id, ErrorKind::Timeout, &what_happened);
    }

    /// Drops a call that the engine made itself, without telling its owner.
    fn discard(&mut self, id: CallId) {
        self.withdraw(id, "is no longer needed");
        self.calls.remove(id);
    }

    /// Tells the server that a request is no longer wanted (2026-07-28 basic/patterns/cancellation,
    /// "Transport-Specific Cancellation"). `initialize` must never be cancelled (2025-11-25
    /// basic/utilities/cancellation, "Behavior Requirements").
    fn withdraw(&mut self, id: CallId, reason: &str) {
        let Some(&Call { stage: Stage::Sent(wire), owner, .. }) = self.calls.get(id) else { return };
        self.signals.push_back(Signal::Abandoned(wire));
        self.expect_late_logs_of(id);
        let hanging_up_cancels = self.transport == TransportKind::StreamableHttp && self.is_stateless();
        let has_lost_its_session =
            matches!(self.transport, TransportKind::StreamableHttp | TransportKind::LegacySse)
                && self.calls.predates_session(wire);
        if !owner.is_handshake() && !hanging_up_cancels && !has_lost_its_session {
            let params = Object::new().with("requestId", wire).with("reason", format!("the call {reason}"));
            self.notify(method::CANCELLED, &params);
        }
    }

    /// Ends a call and tells its owner. Every call of the application ends here, exactly once.
    fn finish(&mut self, id: CallId, result: Result<Object, Error>) {
        let Some(mut call) = self.calls.remove(id) else { return };
        #[cfg(feature = "tasks")]
        if let Some(served) = call.options.task_call {
            return self.on_task_listen_finished(id, served);
        }
        self.drop_task(&call);
        for &child in &call.children {
            self.discard(child);
        }
        self.withdraw_inputs(|owner| owner == Some(id));
        let result = result.map_err(|error| match call.may_have_run {
            true => error.with_delivery(Delivery::MaybeRan),
            false => error,
        });
        match call.owner {
            Owner::Application => {
                self.subscriptions.finish_subscribe(id, result.is_ok());
                let result = result.map_err(|error| self.secrets.mask_error(error));
                self.watch_end(&mut call, &result);
                self.events.push_back(Event::Finished(id, result));
            }
            Owner::Parent(parent) => self.on_child_finished(parent, id, result.map(drop)),
            Owner::Probe => self.on_probe_finished(result),
            Owner::Initialize => self.on_initialize_finished(result),
            Owner::Listen => self.on_listen_finished(id, result),
            Owner::Background => result.map_or_else(|error| self.warn(error), drop),
        }
    }

    /// Makes `parent` wait for another call.
    fn add_child(&mut self, parent: CallId, method: &'static str, params: Object, all_pages: bool) {
        let timeout = Some(Duration::MAX);
        let options = Options { timeout, idempotent: true, all_pages, ..Options::default() };
        let child = self.add_call(Owner::Parent(parent), Action::Send(method.into(), params), options);
        self.calls.set_stage(parent, Stage::Waiting);
        if let Some(parent) = self.calls.get_mut(parent) {
            parent.children.insert(child);
        }
    }

    fn on_child_finished(&mut self, id: CallId, child: CallId, result: Result<(), Error>) {
        let Some(parent) = self.calls.get_mut(id) else { return };
        parent.children.remove(&child);
        match (result, &parent.action) {
            (Err(error), Action::Send(..)) => self.finish(id, Err(error.with_delivery(Delivery::Refused))),
            (Err(error), _) => self.finish(id, Err(error)),
            (Ok(()), _) if !parent.children.is_empty() => {}
            (Ok(()), Action::Send(..)) => self.send_again(id),
            (Ok(()), _) => self.finish(id, Ok(self.honoured_by_session())),
        }
    }

    fn send_again(&mut self, id: CallId) {
        self.calls.set_stage(id, Stage::Queued);
        self.connect_if_needed();
    }

    /// Fails everything, now and from now on.
    pub(super) fn end(&mut self, error: Error) {
        if matches!(self.phase, Phase::Ended(_)) {
            return;
        }
        self.abandon_handshake();
        self.phase = Phase::Ended(error.clone().with_delivery(Delivery::NotSent));
        self.subscriptions = Subscriptions::new(None);
        self.blocked_until = None;
        self.withdraw_inputs(|_| true);
        for id in self.calls.ids() {
            let Some(call) = self.calls.get(id) else { continue };
            if call.owner != Owner::Application {
                self.discard(id);
                continue;
            }
            let delivery =
                if matches!(call.stage, Stage::Sent(_)) { Delivery::MaybeRan } else { Delivery::NotSent };
            self.withdraw(id, "was ended by closing");
            self.finish(id, Err(error.clone().with_delivery(delivery)));
        }
        self.watch_disconnected(&error);
    }

    /// Queues an event that may be dropped when nobody reads them.
    fn emit(&mut self, event: Event) {
        if self.events.len() < self.config.limits.events {
            self.events.push_back(event);
        }
    }

    pub(super) fn poll_event(&mut self) -> Option<Event> {
        let event = self.events.pop_front()?;
        self.open_calls -= usize::from(matches!(event, Event::Finished(..)));
        Some(event)
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        let handshake =
            if let Phase::Connecting(handshake) = &self.phase { handshake.wake(self.pause) } else { None };
        [self.calls.next_wake(), handshake, self.subscriptions.retry_at, self.blocked_until]
            .into_iter()
            .flatten()
            .min()
    }

    pub(super) fn handle_timeout(&mut self) {
        self.handle_handshake_timeout();
        while let Some((id, call)) = self.calls.due(self.now) {
            if call.deadline <= self.now { self.time_out(id) } else { self.send_again(id) }
        }
        if self.subscriptions.retry_at.take_if(|at| *at <= self.now).is_some() {
            self.retry_subscriptions();
        }
        if self.blocked_until.take_if(|at| *at <= self.now).is_some() {
            self.on_stream_blocked();
        }
    }

    /// Whether every table is empty.
    pub(super) fn is_idle(&self) -> bool {
        self.calls.is_empty() && self.notices.is_empty() && self.inputs.is_empty()
    }
}
