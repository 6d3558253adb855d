//! The session's part in a `subscriptions/listen` that names tasks. The service finds and follows them.

use alloc::string::String;
use alloc::vec::Vec;

use super::notifications::encode_notification;
use super::subscriptions::{Listener, write_subscription_id};
use super::{Output, Session};
use crate::Object;
use crate::model::names::method;
use crate::model::task::{EXTENSION, FILTER};
use crate::server::{CallId, Event, Identity, Request};

impl Identity {
    /// Whether this is a listen whose tasks the service will follow.
    pub(crate) fn follows_tasks_of(&self, request: &Request) -> bool {
        request.method() == method::LISTEN
            && self.has_service
            && self.capabilities.has_extension(EXTENSION)
            && request.client_capabilities().has_extension(EXTENSION)
            && filter_of(request).get(FILTER).is_some_and(|ids| !ids.is_null())
    }
}

impl Request {
    /// The same listen, for the tasks that `approved` names.
    pub(super) fn with_tasks_of(&self, approved: &Object) -> Option<Self> {
        let filter = filter_of(self).with(FILTER, approved.get(FILTER)?.clone());
        Some(self.with_params(self.params().clone().with("notifications", filter)))
    }
}

impl Session {
    /// The tasks that were acknowledged to this listen, if it is still open.
    pub(crate) fn tasks_of(&self, call: CallId) -> Option<Vec<String>> {
        self.listener_of(call)?.wants.extra.read(FILTER)
    }

    /// The message is never dropped, as it may hold the task's result.
    pub(crate) fn report_task(&mut self, call: CallId, task: &Object) {
        let Some(Listener { id, stream_id, .. }) = self.listener_of(call) else { return };
        let notification = encode_notification(method::TASK_CHANGED, |params| {
            write_subscription_id(params, id, &task.read("_meta").unwrap_or_default());
            params.extend(task, |name| name != "_meta");
        });
        self.output.push((*stream_id, Output::Essential(notification)));
    }

    /// Stops the work for the listeners that pass `is_ending`.
    pub(super) fn stop_following(&mut self, is_ending: impl Fn(&Listener) -> bool) {
        for listener in self.listeners.iter().filter(|it| it.wants.extra.has(FILTER) && is_ending(it)) {
            self.events.push(Event::Cancelled(listener.call));
        }
    }

    fn listener_of(&self, call: CallId) -> Option<&Listener> {
        self.listeners.iter().find(|listener| listener.call == call)
    }
}

fn filter_of(request: &Request) -> Object {
    request.params().read("notifications").unwrap_or_default()
}
