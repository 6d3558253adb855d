//! Which forwarded call a notification belongs to. It goes to that call's caller, so a guess could leak it.

use core::time::Duration;

use super::call::Call;
use super::{Engine, WireId};
use crate::client::{CallId, Event};
use crate::model::Notification;
use crate::model::names::meta;

/// How long a server may take to learn that a call was cancelled, and go on logging for it.
const LATE_LOG_TIME: Duration = Duration::from_secs(5);

impl Engine {
    /// `origin` is the request whose own HTTP exchange carried the notification.
    pub(super) fn event_for(&self, notification: Notification, origin: Option<WireId>) -> Event {
        let call = match (&notification, origin) {
            (Notification::Log(_) | Notification::Custom(..), Some(wire)) => self.calls.on_wire(wire),
            (Notification::Log(_), None) => self.only_logging_call(),
            _ => None,
        };
        match call.filter(|&id| self.calls.get(id).is_some_and(|call| call.options.caller.is_some())) {
            Some(id) => Event::CallNotification(id, notification),
            None => Event::Notification(notification),
        }
    }

    pub(super) fn expect_late_logs_of(&mut self, id: CallId) {
        if self.calls.get(id).is_some_and(|call| self.asks_for_logs(call)) {
            self.late_logs_until = self.now + LATE_LOG_TIME;
        }
    }

    /// A stateless server logs only for a request in flight that names a level (2026-07-28 server/utilities/logging,
    /// "Per-request log level"). So on a shared stream a message has a known owner while there is just one such.
    fn only_logging_call(&self) -> Option<CallId> {
        let calls = self.calls.wires().filter_map(|wire| self.calls.on_wire(wire));
        let mut logging = calls.filter(|&id| self.calls.get(id).is_some_and(|call| self.asks_for_logs(call)));
        let is_certain = self.is_stateless() && self.now >= self.late_logs_until;
        logging.next().filter(|_| is_certain && logging.next().is_none())
    }

    fn asks_for_logs(&self, call: &Call) -> bool {
        match &call.options.caller {
            Some(caller) => caller.has(meta::LOG_LEVEL),
            None => self.subscriptions.log_level.is_some() || call.options.meta.has(meta::LOG_LEVEL),
        }
    }
}
