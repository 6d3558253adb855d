//! Calls, and the table that finds them by id, by wire id, by deadline and in the order of sending.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use super::WireId;
use super::input::Round;
use super::paging::Pages;
use crate::Instant;
use crate::client::CallId;
use crate::client::action::Action;
use crate::client::request::Options;

pub(super) struct Call {
    pub(super) owner: Owner,
    pub(super) action: Action,
    pub(super) options: Options,
    pub(super) stage: Stage,
    pub(super) started: Instant,
    pub(super) timeout: Duration,
    pub(super) deadline: Instant,
    /// Whether an earlier attempt or round may have had an effect.
    pub(super) may_have_run: bool,
    /// Whether its last attempt was stateless. The connection may have changed by the time of the reply.
    pub(super) was_stateless: bool,
    /// The id of its last attempt.
    pub(super) wire: WireId,
    pub(super) retried: Retried,
    pub(super) children: BTreeSet<CallId>,
    pub(super) round: Round,
    pub(super) pages: Option<Box<Pages>>,
    pub(super) task: Option<Box<super::tasks::Followed>>,
}

/// The reasons for which a call has been sent again. Each allows one retry.
#[derive(Default)]
pub(super) struct Retried {
    /// The session was lost, or the revision changed.
    pub(super) session: bool,
    /// The `Mcp-Param-*` headers did not match.
    pub(super) headers: bool,
    /// The outcome was unknown, and the call is idempotent.
    pub(super) outcome: bool,
    /// How often its token was refused since its last answer.
    #[cfg(feature = "auth")]
    pub(super) refusals: u8,
}

/// Who is told when a call ends. Calls are sent in the order of these variants.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Owner {
    Probe,
    Initialize,
    /// Nobody waits for it: it repeats a setting to a new session, cancels a task or tests a stream.
    Background,
    Listen,
    Parent(CallId),
    Application,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    /// Its messages depend on a revision that is not known yet.
    Parked,
    Queued,
    Sent(WireId),
    /// It waits for its children, for input or for an acknowledgement.
    Waiting,
    Sleeping(Instant),
    /// It was refused, and waits for another token.
    #[cfg(feature = "auth")]
    Unauthorized,
}

impl Owner {
    pub(super) fn is_handshake(self) -> bool {
        self <= Self::Initialize
    }
}

impl Call {
    pub(super) fn new(
        owner: Owner,
        action: Action,
        options: Options,
        now: Instant,
        timeout: Duration,
    ) -> Self {
        Self {
            owner,
            stage: match action {
                #[cfg(feature = "skills")]
                Action::Send(..) if options.is_of_skills => Stage::Parked,
                Action::Send(..) => Stage::Queued,
                #[cfg(feature = "auth")]
                Action::LogOut => Stage::Waiting,
                _ => Stage::Parked,
            },
            started: now,
            timeout,
            deadline: now + timeout.min(options.max_timeout.unwrap_or(Duration::MAX)),
            may_have_run: false,
            was_stateless: false,
            wire: 0,
            retried: Retried::default(),
            children: BTreeSet::new(),
            round: Round::default(),
            pages: None,
            task: None,
            action,
            options,
        }
    }

    /// The subject of an error message, such as `tools/call "search"`.
    pub(super) fn describe(&self) -> String {
        if let Some(task) = &self.task {
            return task.subject.clone();
        }
        match &self.action {
            Action::Send(method, params) => match params.get("name") {
                Some(name) => format!("{method} {name}"),
                None => String::from(&**method),
            },
            other => other.name().into(),
        }
    }

    fn wake(&self) -> Instant {
        if let Stage::Sleeping(until) = self.stage { until.min(self.deadline) } else { self.deadline }
    }
}

#[derive(Default)]
pub(super) struct Calls {
    all: BTreeMap<CallId, Box<Call>>,
    on_wire: BTreeMap<WireId, CallId>,
    queue: BTreeSet<(Owner, CallId)>,
    wakes: BTreeSet<(Instant, CallId)>,
    last_id: u64,
    last_wire: WireId,
    /// The last wire id that was sent before a session was lost.
    lost_wire: WireId,
}

impl Calls {
    pub(super) fn insert(&mut self, call: Call) -> CallId {
        self.last_id += 1;
        let id = CallId(self.last_id);
        self.wakes.insert((call.wake(), id));
        if call.stage == Stage::Queued {
            self.queue.insert((call.owner, id));
        }
        self.all.insert(id, Box::new(call));
        id
    }

    pub(super) fn remove(&mut self, id: CallId) -> Option<Box<Call>> {
        self.set_stage(id, Stage::Waiting);
        let call = self.all.remove(&id)?;
        self.wakes.remove(&(call.wake(), id));
        Some(call)
    }

    pub(super) fn get(&self, id: CallId) -> Option<&Call> {
        self.all.get(&id).map(|call| &**call)
    }

    /// The stage and the deadline are indexed, and change only through their setters.
    pub(super) fn get_mut(&mut self, id: CallId) -> Option<&mut Call> {
        self.all.get_mut(&id).map(|call| &mut **call)
    }

    pub(super) fn set_stage(&mut self, id: CallId, stage: Stage) {
        let Some(call) = self.all.get_mut(&id) else { return };
        let wake = call.wake();
        match core::mem::replace(&mut call.stage, stage) {
            Stage::Queued => drop(self.queue.remove(&(call.owner, id))),
            Stage::Sent(wire) => drop(self.on_wire.remove(&wire)),
            _ => {}
        }
        match stage {
            Stage::Queued => drop(self.queue.insert((call.owner, id))),
            Stage::Sent(wire) => drop(self.on_wire.insert(wire, id)),
            _ => {}
        }
        if wake != call.wake() {
            self.wakes.remove(&(wake, id));
            self.wakes.insert((call.wake(), id));
        }
    }

    pub(super) fn set_deadline(&mut self, id: CallId, deadline: Instant) {
        let Some(call) = self.all.get_mut(&id) else { return };
        self.wakes.remove(&(call.wake(), id));
        call.deadline = deadline;
        self.wakes.insert((call.wake(), id));
    }

    /// Gives the call a fresh wire id.
    pub(super) fn mark_sent(&mut self, id: CallId) -> WireId {
        self.last_wire += 1;
        self.set_stage(id, Stage::Sent(self.last_wire));
        self.last_wire
    }

    pub(super) fn end_session(&mut self) {
        self.lost_wire = self.last_wire;
    }

    pub(super) fn predates_session(&self, wire: WireId) -> bool {
        wire <= self.lost_wire
    }

    pub(super) fn on_wire(&self, wire: WireId) -> Option<CallId> {
        self.on_wire.get(&wire).copied()
    }

    pub(super) fn wires(&self) -> impl ExactSizeIterator<Item = WireId> {
        self.on_wire.keys().copied()
    }

    pub(super) fn next_queued(&self) -> Option<(Owner, CallId)> {
        self.queue.first().copied()
    }

    pub(super) fn next_wake(&self) -> Option<Instant> {
        self.wakes.first().map(|&(at, _)| at).filter(|&at| at < Instant::ZERO + Duration::MAX)
    }

    pub(super) fn due(&self, now: Instant) -> Option<(CallId, &Call)> {
        let &(_, id) = self.wakes.first().filter(|&&(at, _)| at <= now)?;
        Some((id, self.get(id)?))
    }

    /// The oldest first.
    #[cfg(all(feature = "tracing", target_has_atomic = "ptr"))]
    pub(super) fn iter(&self) -> impl Iterator<Item = &Call> {
        self.all.values().map(|call| &**call)
    }

    /// A snapshot, for walks that change the table.
    pub(super) fn ids(&self) -> Vec<CallId> {
        self.all.keys().copied().collect()
    }

    pub(super) fn any_unsent(&self) -> bool {
        !self.queue.is_empty() || self.all.values().any(|call| call.stage == Stage::Parked)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty() && self.on_wire.is_empty() && self.queue.is_empty() && self.wakes.is_empty()
    }
}
