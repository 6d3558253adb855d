//! A task whose handler runs in this process: its place among the running ones, stopping it, and saving
//! its outcome.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::mem;
use core::sync::atomic::{AtomicBool, Ordering};
use core::task::Waker;
use core::time::Duration;

use super::{StoredTask, Tasks, methods};
use crate::base::excerpt;
use crate::model::TaskStatus;
use crate::model::names::method;
use crate::server::machine::{FailureKind, HandlerResult};
use crate::server::router::{BoxFuture, Handled};
use crate::server::service::{Permit, Service};
use crate::server::sync::Mutex;
use crate::server::{AnyReply, Context, Failure};
use crate::{ErrorCode, Json, Object, RpcError};

/// Task state of one handler run: the running task, or the one to start after the response.
#[derive(Default)]
pub(in crate::server::service) struct TaskState {
    /// Set if this run of the handler is a task.
    pub(in crate::server::service) running: Option<Arc<Running>>,
    is_committed: AtomicBool,
    next: Mutex<Option<Box<TaskRun>>>,
}

/// What other requests, and the timer, see of a running task.
pub(in crate::server::service) struct Running {
    pub(super) id: String,
    pub(super) expires_at: Duration,
    state: Mutex<State>,
    /// The task as this run has last stored it.
    #[cfg(feature = "replicas")]
    pub(super) latest: Mutex<Option<StoredTask>>,
}

#[derive(Default)]
struct State {
    stop: Option<Stop>,
    on_stop: Vec<Waker>,
    message: Option<String>,
}

#[derive(Clone, Copy)]
pub(super) enum Stop {
    /// It has ended, was cancelled or has expired.
    Unwanted,
    Shutdown,
}

/// One place among the running tasks.
pub(super) struct TaskPermit {
    pub(super) service: Service,
    pub(super) key: u128,
    pub(super) running: Arc<Running>,
    _call: Permit,
}

/// One run of a task's handler, up to its result or its next question.
pub(in crate::server::service) struct TaskRun {
    pub(super) permit: TaskPermit,
    pub(super) stored: StoredTask,
}

impl TaskState {
    pub(in crate::server::service) fn new(running: Option<Arc<Running>>) -> Self {
        Self { running, ..Self::default() }
    }

    /// Lets the request run to its end even if its client hangs up.
    pub(super) fn commit(&self) {
        self.is_committed.store(true, Ordering::Relaxed);
    }

    pub(in crate::server::service) fn is_committed(&self) -> bool {
        self.is_committed.load(Ordering::Relaxed)
    }
}

impl Context {
    /// Stores a new task, and gives its handle.
    pub(in crate::server::service) fn create_task(&self) -> BoxFuture<Handled> {
        let cx = self.clone();
        Box::pin(async move { methods::create(&cx).await.map(AnyReply::new) })
    }

    /// The task that this request has begun or resumed, with the context for its handler.
    pub(in crate::server::service) fn take_task(&self) -> Option<(Self, Box<TaskRun>)> {
        let run = self.0.task.next.with(Option::take)?;
        #[cfg(feature = "replicas")]
        run.keep_lease(self);
        let request =
            self.request().as_method(method::CALL_TOOL, run.stored.call.clone(), run.stored.answers.clone());
        Some((self.for_task(request, TaskState::new(Some(run.permit.running.clone()))), run))
    }
}

impl Running {
    pub(super) fn stop(&self, why: Stop) {
        let wakers = self.state.with(|state| {
            state.stop.get_or_insert(why);
            mem::take(&mut state.on_stop)
        });
        wakers.into_iter().for_each(Waker::wake);
    }

    /// Whether it should go on. If so, `waker` is woken when that ends.
    pub(in crate::server::service) fn is_wanted(&self, waker: Option<&Waker>) -> bool {
        // Cloning and dropping a waker run the executor's code, so both happen outside the lock.
        let mut waker = waker.cloned();
        self.state.with(|state| {
            if state.stop.is_none() {
                let new = waker.take_if(|new| !state.on_stop.iter().any(|known| known.will_wake(new)));
                state.on_stop.extend(new);
            }
            state.stop.is_none()
        })
    }

    pub(in crate::server::service) fn report(&self, message: Option<&str>) {
        let message = message.map(|message| excerpt(message.as_bytes()));
        self.state.with(|state| state.message = message);
    }

    #[cfg(feature = "replicas")]
    pub(super) fn is_shut_down(&self) -> bool {
        self.state.with(|state| matches!(state.stop, Some(Stop::Shutdown)))
    }

    pub(super) fn message(&self) -> Option<String> {
        self.state.with(|state| state.message.clone())
    }
}

impl TaskPermit {
    pub(super) fn acquire(cx: &Context, tasks: &Tasks, stored: &StoredTask) -> Result<Self, Failure> {
        let service = cx.0.service.clone();
        let (call, key) = (service.permit()?, service.0.registry.unique_key());
        let (id, expires_at) = (stored.id().into(), stored.expires_at());
        let running = Arc::new(Running {
            id,
            expires_at,
            state: Mutex::default(),
            #[cfg(feature = "replicas")]
            latest: Mutex::default(),
        });
        tasks.running.with(|all| {
            if all.len() >= tasks.running_limit {
                return Err(Failure::busy("running tasks", tasks.running_limit));
            }
            all.insert(key, Arc::clone(&running));
            Ok(())
        })?;
        Ok(Self { service, key, running, _call: call })
    }

    /// Has the task run once the request of `cx` is answered.
    pub(super) fn run_after_response(self, cx: &Context, stored: StoredTask) {
        let run = Box::new(TaskRun { permit: self, stored });
        cx.0.task.next.with(|next| next.replace(run));
    }
}

impl Drop for TaskPermit {
    fn drop(&mut self) {
        self.running.stop(Stop::Unwanted);
        if let Some(tasks) = self.service.0.router.state::<Tasks>() {
            #[cfg(feature = "replicas")]
            self.note_if_unused(tasks);
            tasks.running.with(|all| all.remove(&self.key));
        }
    }
}

impl TaskRun {
    /// Writes to the store how the handler ended. It has no result if it was stopped.
    pub(in crate::server::service) async fn save_outcome(
        self,
        cx: Context,
        handler_result: Option<HandlerResult>,
    ) {
        let (Some(response), Ok(tasks)) = (self.response(handler_result), cx.tasks()) else { return };
        let rounds = cx.0.service.limits().input_rounds;
        let save = async |response: Result<Object, RpcError>| {
            let edit = |stored: &mut StoredTask| Ok(apply_response(stored, response.clone(), rounds));
            #[cfg(feature = "replicas")]
            if let Some(replica) = cx.0.service.replica() {
                return self.change_if_leased(&replica, &cx, edit).await;
            }
            tasks.change(&cx, self.stored.clone(), edit).await
        };
        if let Err(failure) = save(response).await {
            // The result may be too large for the store, and this is not.
            let why = match *failure.0 {
                FailureKind::Rpc(error) | FailureKind::Refusal(error, _) => {
                    excerpt(error.message().as_bytes())
                }
                _ => "the store refused it".into(),
            };
            let _then_it_expires = save(Err(internal(format!("the task's outcome was lost: {why}")))).await;
        }
    }

    /// What the call would have answered, unless nobody wants to know.
    fn response(&self, handler_result: Option<HandlerResult>) -> Option<Result<Object, RpcError>> {
        match (self.permit.running.state.with(|state| state.stop), handler_result) {
            (Some(Stop::Unwanted), _) => None,
            // What a handler gives once it is told to stop may be half of its work.
            (Some(Stop::Shutdown), _) => Some(Err(internal("the server shut down before the task was done"))),
            (None, Some(HandlerResult::Respond(response))) => {
                let members =
                    Json::parse(response.text).ok().and_then(|json| json.to_object()).unwrap_or_default();
                Some(
                    members
                        .read("result")
                        .ok_or_else(|| members.read("error").unwrap_or(internal("no result"))),
                )
            }
            (None, _) => Some(Err(internal("no result"))),
        }
    }
}

/// Says whether the task still waited for this response.
pub(super) fn apply_response(
    stored: &mut StoredTask,
    response: Result<Object, RpcError>,
    round_limit: usize,
) -> bool {
    if stored.task.status != TaskStatus::Working {
        return false;
    }
    let is_question =
        |result: &Object| result.read::<String>("resultType").as_deref() == Some("input_required");
    match response {
        // A tool error completes a task, and only a JSON-RPC error fails it (Tasks extension, "Task Execution
        // Errors").
        Ok(result) if !is_question(&result) => {
            stored.end(TaskStatus::Completed);
            stored.task.result = Some(result);
        }
        Ok(_) if stored.rounds >= round_limit as u64 => {
            let error = internal(format!("the task is past the limit of {round_limit} input rounds"));
            return apply_response(stored, Err(error), round_limit);
        }
        Ok(result) => {
            (stored.task.status, stored.rounds) = (TaskStatus::InputRequired, stored.rounds + 1);
            (stored.task.input_requests, stored.task.status_message) = (result.read("inputRequests"), None);
        }
        Err(error) => {
            stored.end(TaskStatus::Failed);
            (stored.task.status_message, stored.task.error) =
                (Some(excerpt(error.message().as_bytes())), Some(error));
        }
    }
    true
}

pub(super) fn internal(why: impl Into<String>) -> RpcError {
    RpcError::new(ErrorCode::INTERNAL_ERROR, why)
}
