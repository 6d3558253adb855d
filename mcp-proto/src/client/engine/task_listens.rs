//! Listening for a followed task's changes in place of polling (Tasks extension, "Task Status Notifications").
//!
//! Each task has a `subscriptions/listen` of its own, as that has to carry its call's headers. Whatever becomes of the
//! listen, the call goes on: it polls whenever no listen is open.

use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use super::Engine;
use super::call::{Owner, Stage};
use super::followed_task::{FollowedTask, ListenState};
use crate::client::CallId;
use crate::client::action::Action;
use crate::client::request::Options;
use crate::model::Task;
use crate::model::names::method;
use crate::model::task::FILTER;
use crate::{Json, Object};

/// Each holds a connection, or counts against the server's limit on calls. Further tasks are polled.
const MAX_LISTENS: usize = 32;
/// Polling never stops altogether, as nothing tells us when a stream dies or a task expires.
const PAUSE_WHILE_LISTENING: Duration = Duration::from_secs(15);

impl Engine {
    /// Opens the task's listen if it has none, and gives the pause before its next poll.
    pub(super) fn listen_to_task(&mut self, id: CallId, pause: Duration) -> Duration {
        let Some(FollowedTask { listen, .. }) = self.followed(id) else { return pause };
        match listen {
            ListenState::Open => return pause.max(PAUSE_WHILE_LISTENING),
            ListenState::Acknowledged => *listen = ListenState::Open,
            ListenState::Closed => self.open_task_listen(id),
            ListenState::Opening | ListenState::Declined => {}
        }
        pause
    }

    fn open_task_listen(&mut self, id: CallId) {
        self.task_listens.retain(|&listen| self.calls.get(listen).is_some());
        if !self.config.listens_to_tasks || !self.is_stateless() || self.task_listens.len() >= MAX_LISTENS {
            return;
        }
        let Some(call) = self.calls.get_mut(id) else { return };
        let Some(followed) = &mut call.task else { return };
        followed.listen = ListenState::Opening;
        let filter = Object::new().with(FILTER, Vec::from([Json::from(&*followed.id)]));
        let action = Action::Send(method::LISTEN.into(), Object::new().with("notifications", filter));
        let options = Options {
            task_call: Some(id),
            #[cfg(feature = "http")]
            headers: call.options.headers.clone(),
            ..Options::default()
        };
        let listen = self.add_call(Owner::Listen, action, options);
        self.task_listens.push(listen);
        // As a child, the listen ends with the call.
        if let Some(call) = self.calls.get_mut(id) {
            call.children.insert(listen);
        }
    }

    /// The call whose task this listen is for.
    pub(super) fn call_served_by(&self, listen: CallId) -> Option<CallId> {
        self.calls.get(listen)?.options.task_call
    }

    pub(super) fn on_task_acknowledged(&mut self, listen: CallId, id: CallId, honoured: &Object) {
        let is_next_poll_later = self.waits_to_poll(id);
        let Some(followed) = self.followed(id).filter(|it| it.listen == ListenState::Opening) else {
            return;
        };
        if honoured.read::<Vec<String>>(FILTER).is_some_and(|ids| ids.contains(&followed.id)) {
            followed.listen = if is_next_poll_later { ListenState::Open } else { ListenState::Acknowledged };
            self.calls.set_deadline(listen, self.now + Duration::MAX);
        } else {
            self.discard(listen);
            self.on_task_listen_finished(listen, id);
        }
    }

    pub(super) fn on_task_changed(&mut self, id: CallId, task: Task) {
        let Some(followed) = self.followed(id).filter(|followed| followed.id == task.id()) else { return };
        if task.status().is_final() {
            self.withdraw(id, "is no longer needed");
            return self.on_task_status(id, task, false);
        }
        if followed.listen == ListenState::Acknowledged {
            followed.listen = ListenState::Open;
        }
        followed.pending_status = Some(task);
        self.apply_pending_status(id);
    }

    /// Acts on the status that was notified, once the call has nothing else to do.
    pub(super) fn apply_pending_status(&mut self, id: CallId) {
        if self.waits_to_poll(id)
            && let Some(task) = self.followed(id).and_then(|followed| followed.pending_status.take())
        {
            self.calls.set_stage(id, Stage::Waiting);
            self.on_task_status(id, task, false);
        }
    }

    /// Goes back to polling. The next poll opens another listen, if the server had agreed to this one.
    pub(super) fn on_task_listen_finished(&mut self, listen: CallId, id: CallId) {
        let waits_to_poll = self.waits_to_poll(id);
        let Some(call) = self.calls.get_mut(id) else { return };
        call.children.remove(&listen);
        let Some(followed) = &mut call.task else { return };
        let was_agreed = followed.listen != ListenState::Opening;
        followed.listen = if was_agreed { ListenState::Closed } else { ListenState::Declined };
        if let (true, Stage::Sleeping(at)) = (waits_to_poll && was_agreed, call.stage) {
            let at = at.min(self.now + followed.pause);
            self.calls.set_stage(id, Stage::Sleeping(at));
        }
    }

    fn waits_to_poll(&self, id: CallId) -> bool {
        let call = self.calls.get(id);
        call.is_some_and(|call| {
            matches!(call.stage, Stage::Sleeping(_)) && call.action.name() == method::GET_TASK
        })
    }

    fn followed(&mut self, id: CallId) -> Option<&mut FollowedTask> {
        self.calls.get_mut(id)?.task.as_deref_mut()
    }
}
