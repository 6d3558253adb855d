//! Calls that wait for a token. They keep their deadlines, and count as not sent.

use core::time::Duration;

use super::call::Stage;
use super::{Engine, WireId};
use crate::client::CallId;
use crate::client::action::Action;
use crate::client::request::Options;
use crate::{Delivery, Error, Object};

impl Engine {
    /// How often in a row the call on this wire was refused for its token.
    pub(in crate::client) fn refusals(&self, wire: WireId) -> Option<u8> {
        Some(self.calls.get(self.calls.on_wire(wire)?)?.retried.refusals)
    }

    /// Opens a call that the binding carries out. Each of its steps has a deadline, so the call needs none.
    pub(in crate::client) fn open_logout(&mut self, options: Options) -> Result<CallId, Error> {
        self.call(Action::LogOut, Options { timeout: Some(Duration::MAX), max_timeout: None, ..options })
    }

    pub(in crate::client) fn is_open(&self, call: CallId) -> bool {
        self.calls.get(call).is_some()
    }

    pub(in crate::client) fn finish_logout(&mut self, call: CallId, result: Result<Object, Error>) {
        self.finish(call, result);
    }

    /// Takes a refused call off the wire until [`resume_unauthorized`](Self::resume_unauthorized).
    pub(in crate::client) fn await_token(&mut self, wire: WireId) {
        let Some(id) = self.calls.on_wire(wire) else { return };
        self.calls.set_stage(id, Stage::Unauthorized);
        if let Some(call) = self.calls.get_mut(id) {
            call.retried.refusals += 1;
        }
    }

    pub(in crate::client) fn resume_unauthorized(&mut self) {
        for id in self.calls.ids() {
            if self.calls.get(id).is_some_and(|call| call.stage == Stage::Unauthorized) {
                self.calls.set_stage(id, Stage::Queued);
            }
        }
        self.connect_if_needed();
    }

    /// Fails the refused calls and, if asked to, those that would only be refused in their turn.
    pub(in crate::client) fn fail_unauthorized(&mut self, error: &Error, also_unsent: bool) {
        if also_unsent {
            self.fail_handshake(error.clone());
        }
        for id in self.calls.ids() {
            let delivery = match self.calls.get(id).map(|call| call.stage) {
                Some(Stage::Unauthorized) => Delivery::Refused,
                Some(Stage::Queued) if also_unsent => Delivery::NotSent,
                _ => continue,
            };
            self.finish(id, Err(error.clone().with_delivery(delivery)));
        }
    }
}
