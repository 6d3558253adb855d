//! Serves a `subscriptions/listen` that names tasks (Tasks extension, "Task Status Notifications").
//!
//! The server asks its own router for each task with `tasks/get`, as the listener, and passes on what has changed. So
//! a notification is what that request would have given, behind the same checks and middleware, wherever the task
//! runs. It asks at once after a change in this process, and otherwise at the task's poll interval.

use alloc::boxed::Box;
use alloc::collections::BTreeSet;
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::future::poll_fn;
use core::pin::pin;
use core::task::Poll;
use core::time::Duration;

use super::methods::{require_scopes, scopes_of};
use crate::model::TaskStatus;
use crate::model::names::method;
use crate::model::task::{FILTER, pause_between_polls};
use crate::server::any_reply::Handled;
use crate::server::service::BoxFuture;
use crate::server::service::budget::UNCOUNTED_SIZE;
use crate::server::service::router::{LayeredStep, layered};
use crate::server::service::tasks::{Listeners, Signal};
use crate::server::service::watch::CallSpan;
use crate::server::{Context, Failure, Next, Tasks};
use crate::{Instant, Json, Object};

/// Each costs a read of the store in every interval. The acknowledgement leaves out any further ones.
const MAX_TASKS: usize = 64;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

/// One task of one listener.
struct FollowedTask<'a> {
    cx: &'a Context,
    id: String,
    signal: Arc<Signal>,
    due: Instant,
    /// What the listener was told last.
    last_sent: Object,
}

/// The call itself, which gives the tasks that its caller may hear of.
pub(crate) fn approve_listen(cx: Context, span: &CallSpan) -> BoxFuture<LayeredStep> {
    layered::start_with(cx, span, |cx| Box::pin(find_tasks(cx)))
}

/// What follows the acknowledgement, until every task or the subscription has ended.
pub(crate) fn report_tasks(cx: Context, ids: Vec<String>) -> BoxFuture<LayeredStep> {
    layered::start_with(cx, &CallSpan::default(), |cx| Box::pin(report_changes(cx, ids)))
}

async fn find_tasks(cx: Context) -> Handled {
    let (params, limit) = (cx.request().params(), cx.run.service.limits().client_state);
    // The request is kept for as long as its tasks are followed.
    if params.iter().map(|(name, value)| name.len() + value.as_bytes().len()).sum::<usize>() > limit {
        return Err(Failure::invalid_params(format!("subscriptions are past the limit of {limit} bytes")));
    }
    // So is its share of the body budget, which a few long listens would otherwise keep from everyone else.
    if !cx.run.caller.reservation.is_empty() {
        return Err(Failure::invalid_params(format!(
            "a listen for tasks is past the limit of {UNCOUNTED_SIZE} bytes"
        )));
    }
    let asked =
        params.read::<Object>("notifications").and_then(|it| it.get(FILTER)?.decode::<Vec<String>>().ok());
    let asked =
        asked.ok_or_else(|| Failure::invalid_params("params.notifications.taskIds must be strings"))?;
    Next::FIRST.start(cx.clone()).await?;

    let service = &cx.run.service;
    let room = service.limits().calls.saturating_sub(service.0.followed_tasks.with(|count| *count));
    let (mut seen, mut known) = (BTreeSet::new(), Vec::new());
    for id in asked.iter().filter(|&id| seen.insert(id)).take(room.min(MAX_TASKS)) {
        match get(&cx, id).await {
            Ok(_) => known.push(Json::from(&**id)),
            Err(failure) if failure.is_about_unknown_subject() => {}
            Err(failure) => return Err(failure),
        }
    }
    Ok(Object::new().with(FILTER, known).into())
}

async fn report_changes(cx: Context, ids: Vec<String>) -> Handled {
    let mut all: Vec<_> = ids.into_iter().map(|id| FollowedTask::new(&cx, id)).collect();
    while let Some(index) = next_due(&cx, &all).await {
        if !all[index].refresh().await {
            all.swap_remove(index);
        }
    }
    Ok(Object::new().into())
}

/// Waits until a task has changed or is due, and gives its place.
async fn next_due(cx: &Context, all: &[FollowedTask<'_>]) -> Option<usize> {
    let (at, earliest) = all.iter().map(|task| task.due).zip(0..).min()?;
    let mut alarm = pin!(cx.sleep_until(at));
    poll_fn(|task| match all.iter().position(|it| it.signal.poll(task.waker()).is_ready()) {
        None => alarm.as_mut().poll(task).map(|()| Some(earliest)),
        changed => Poll::Ready(changed),
    })
    .await
}

async fn get(cx: &Context, id: &str) -> Result<Object, Failure> {
    let params = Object::new().with("taskId", id).with("_meta", cx.request().meta().clone());
    let request = cx.request().as_method(method::GET_TASK, params, cx.request().answers.clone());
    let cx = cx.clone().with_request(request);
    require_scopes(&cx, &scopes_of(&cx, method::GET_TASK))?;
    let mut task = Next::FIRST.start(cx).await?.to_object();
    task.remove("resultType");
    Ok(task)
}

impl<'a> FollowedTask<'a> {
    /// It counts as changed, so that the listener first gets the task's present state.
    fn new(cx: &'a Context, id: String) -> Self {
        let signal = Arc::new(Signal::changed());
        let followed = Self { cx, id, signal, due: cx.latest_time(), last_sent: Object::new() };
        cx.run.service.0.followed_tasks.with(|count| *count += 1);
        if let Some(Listeners(all)) = followed.listeners() {
            all.with(|all| all.insert(followed.key(), Arc::clone(&followed.signal)));
        }
        followed
    }

    /// Tells the listener of any change, and says whether another may come.
    async fn refresh(&mut self) -> bool {
        let pause = match get(self.cx, &self.id).await {
            Ok(task) => {
                let is_final = task.read::<TaskStatus>("status").is_some_and(|status| status.is_final());
                let pause = pause_between_polls(task.read("pollIntervalMs"));
                if task != self.last_sent && self.send(&task) {
                    if is_final {
                        return false;
                    }
                    self.last_sent = task;
                }
                pause
            }
            Err(failure) if failure.is_about_unknown_subject() => return false,
            Err(_) => PAUSE_AFTER_FAILURE,
        };
        self.due = self.cx.latest_time() + pause;
        true
    }

    /// Says whether it was sent. A slow reader gets nothing until it has caught up, and then the task's latest state.
    fn send(&self, task: &Object) -> bool {
        let inner = &self.cx.run;
        inner.session.update(&inner.service, |state| {
            let has_room = !state.is_backlogged(&inner.service);
            if has_room {
                state.machine.report_task(inner.request.call, task);
            }
            has_room
        })
    }

    /// A gateway has no tasks of its own.
    fn listeners(&self) -> Option<&'a Listeners> {
        self.cx.run.service.0.router.state::<Tasks>().map(|tasks| &tasks.listeners)
    }

    fn key(&self) -> (String, usize) {
        (self.id.clone(), Arc::as_ptr(&self.signal).addr())
    }
}

impl Drop for FollowedTask<'_> {
    fn drop(&mut self) {
        self.cx.run.service.0.followed_tasks.with(|count| *count -= 1);
        if let Some(Listeners(all)) = self.listeners() {
            all.with(|all| all.remove(&self.key()));
        }
    }
}
