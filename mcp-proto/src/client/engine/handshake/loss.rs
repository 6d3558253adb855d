//! Starting over when the session, the stream or the process is lost.

use super::Handshake;
use crate::client::engine::{Engine, Phase, TransportKind};
use crate::{Delivery, Error, ErrorKind};

impl Engine {
    /// The server has forgotten the session. Calls in flight are left to their own exchanges.
    pub(in crate::client) fn lose_session(&mut self, reason: &Error) {
        if matches!(self.phase, Phase::Ready) {
            self.watch_disconnected(reason);
            self.phase = Phase::Idle;
            self.forget_session();
        }
    }

    pub(super) fn forget_session(&mut self) {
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
