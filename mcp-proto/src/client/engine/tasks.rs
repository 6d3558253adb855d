//! Following a task: the call that began it turns into its polls, and ends with its result.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use core::time::Duration;

use super::Engine;
use super::call::{Call, Owner, Retried, Round, Stage};
use super::followed_task::FollowedTask;
use crate::base::excerpt;
use crate::client::CallId;
use crate::client::action::Action;
use crate::client::backoff::Backoff;
use crate::client::request::{Following, Options};
use crate::model::names::{meta, method};
use crate::model::{Capabilities, InputRequired, Task, TaskStatus, task};
use crate::{Error, ErrorKind, Object};

/// Polls in a row that may fail for a transient reason. With their pauses they span about 15 s.
const MAX_FAILED_POLLS: u32 = 6;

impl Engine {
    /// Declares the extension to a server that has it.
    pub(super) fn offer_tasks(&mut self) {
        let has_tasks =
            self.server.as_ref().is_some_and(|it| it.capabilities().has_extension(task::EXTENSION));
        if has_tasks && self.config.follows_tasks {
            let capabilities =
                self.config.capabilities.clone().with_extension(task::EXTENSION, Object::new());
            self.stateless_meta.insert(meta::CLIENT_CAPABILITIES, capabilities);
        }
    }

    fn has_declared_tasks(&self) -> bool {
        let declared = self.stateless_meta.read::<Capabilities>(meta::CLIENT_CAPABILITIES);
        declared.is_some_and(|declared| declared.has_extension(task::EXTENSION))
    }

    /// Handles a result that is a new task or the status of a followed one. Returns any other result.
    pub(super) fn on_task_result(&mut self, id: CallId, result: Object) -> Option<Object> {
        let is_new = self.was_stateless(id) && task::is_task(&result) && self.has_declared_tasks();
        let Some(call) = self.calls.get_mut(id) else { return Some(result) };
        let is_first = is_new && call.action.name() == method::CALL_TOOL;
        match (call.options.following, &mut call.task) {
            (Following::Never, _) if is_first => self.finish(id, Ok(result)),
            (_, Some(followed)) if call.action.name() == method::UPDATE_TASK => {
                followed.backoff = Backoff::default();
                self.poll_later(id);
            }
            (Following::ByHandle, _) | (_, Some(_)) => self.on_task_status(id, result.into(), false),
            _ if is_first => self.on_task_status(id, result.into(), true),
            _ => return Some(result),
        }
        #[cfg(feature = "tasks")]
        self.apply_pending_status(id);
        None
    }

    pub(super) fn on_task_status(&mut self, id: CallId, task: Task, is_new: bool) {
        let Some(call) = self.calls.get_mut(id) else { return };
        (call.may_have_run, call.retried) = (true, Retried::default());
        let subject = call.describe();
        let followed = call.task.get_or_insert_with(|| {
            Box::new(FollowedTask {
                id: task.id().into(),
                subject: subject.clone(),
                ..FollowedTask::default()
            })
        });
        followed.backoff = Backoff::default();
        followed.pause = task::pause_between_polls(task.poll_interval_ms());

        let broken = |what| Err(Error::new(ErrorKind::Protocol, format!("the task of {subject} {what}")));
        let outcome = match (task.status(), task.result(), task.error()) {
            _ if followed.id.is_empty() => broken("has no id"),
            (TaskStatus::Completed, Some(result), _) => Ok(result.clone()),
            (TaskStatus::Failed, _, Some(error)) => Err(error.clone().into()),
            (TaskStatus::Cancelled, ..) => {
                Err(Error::new(ErrorKind::Cancelled, format!("the task of {subject} was cancelled")))
            }
            // A new task carries no details, whatever its status.
            (status, ..) if is_new && *status != TaskStatus::Working => {
                followed.pause = Duration::ZERO;
                return self.poll_later(id);
            }
            (TaskStatus::Completed, ..) => broken("is completed and has no result"),
            (TaskStatus::Failed, ..) => broken(&format!(
                "failed: {}",
                excerpt(task.status_message().unwrap_or("no reason").as_bytes())
            )),
            _ => return self.on_task_unfinished(id, &task),
        };
        call.task = None;
        self.finish(id, outcome);
    }

    fn on_task_unfinished(&mut self, id: CallId, task: &Task) {
        let Some(call) = self.calls.get_mut(id) else { return };
        let Some(followed) = &mut call.task else { return };
        let requests = task.input_requests().into_iter().flat_map(Object::iter);
        let new: Object = requests
            .filter(|(key, _)| followed.asked.insert((*key).into()))
            .map(|(key, request)| (String::from(key), request.clone()))
            .collect();
        let new_message =
            task.status_message().filter(|&message| followed.message.as_deref() != Some(message));
        let report = new_message.map(|message| {
            (followed.message, followed.reports) = (Some(message.into()), followed.reports + 1);
            Object::new().with("progress", followed.reports).with("message", message)
        });
        if new.is_empty() {
            self.poll_later(id);
        } else {
            call.round = Round::after(followed.rounds);
            followed.rounds += 1;
            call.action = task_request(method::UPDATE_TASK, &followed.id);
            self.on_input_required(id, InputRequired { requests: Some(new), ..InputRequired::default() });
        }
        if let Some(report) = report {
            self.on_progress(id, report);
        }
    }

    fn poll_later(&mut self, id: CallId) {
        let Some(call) = self.calls.get_mut(id) else { return };
        let Some(followed) = &call.task else { return };
        (call.action, call.round) = (task_request(method::GET_TASK, &followed.id), Round::default());
        let pause = followed.pause;
        #[cfg(feature = "tasks")]
        let pause = if pause.is_zero() { pause } else { self.listen_to_task(id, pause) };
        self.calls.set_stage(id, Stage::Sleeping(self.now + pause));
    }

    /// Schedules another poll after a transient failure, as a task outlives a connection. Returns whether it did.
    pub(super) fn retries_poll(&mut self, id: CallId, error: &Error) -> bool {
        let is_transient =
            matches!(error.kind(), ErrorKind::Disconnected | ErrorKind::Connect | ErrorKind::Dns)
                || matches!(error.status(), Some(408 | 429 | 502..=504));
        let followed = self.calls.get_mut(id).and_then(|call| call.task.as_mut());
        let Some(followed) = followed.filter(|it| is_transient && it.backoff.failures < MAX_FAILED_POLLS)
        else {
            return false;
        };
        let pause = followed.backoff.pause(Some(followed.pause).max(self.retry_after), &mut self.jitter);
        self.calls.set_stage(id, Stage::Sleeping(self.now + pause));
        self.watch_retry(Some(id), error);
        true
    }

    /// Cancels the task of a call that ended before it. Nobody else knows its id.
    pub(super) fn drop_task(&mut self, call: &Call) {
        if let Some(followed) = call.task.as_ref().filter(|_| call.options.following == Following::Own)
            && matches!(self.phase, super::Phase::Ready)
        {
            let options = Options {
                timeout: Some(self.config.close_timeout()),
                #[cfg(feature = "http")]
                headers: call.options.headers.clone(),
                ..Options::default()
            };
            self.add_call(Owner::Background, task_request(method::CANCEL_TASK, &followed.id), options);
        }
    }
}

fn task_request(method: &'static str, task: &str) -> Action {
    Action::Send(method.into(), Object::new().with("taskId", task))
}
