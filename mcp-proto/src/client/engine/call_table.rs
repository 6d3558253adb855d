//! The table that finds calls by id, by wire id, by deadline and in the order of sending.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::time::Duration;

use super::WireId;
use super::call::{Call, Owner, Stage};
use crate::Instant;
use crate::client::CallId;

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
        !self.queue.is_empty() || self.all.values().any(|call| call.stage == Stage::AwaitingRevision)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty() && self.on_wire.is_empty() && self.queue.is_empty() && self.wakes.is_empty()
    }
}
