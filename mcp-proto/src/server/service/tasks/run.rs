//! Running a task's handler. The job of the request that began or resumed the task does so once it has
//! sent its response.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::future::poll_fn;
use core::sync::atomic::{AtomicBool, Ordering};
use core::task::{Poll, Waker};
use core::time::Duration;
use std::sync::Mutex;

use super::{StoredTask, Tasks, methods};
use crate::base::excerpt;
use crate::model::TaskStatus;
use crate::server::machine::{Ending, FailureKind};
use crate::server::router::BoxFuture;
use crate::server::service::{Permit, Service, contain, lock};
use crate::server::{Context, Failure};
use crate::{ErrorCode, Json, Object, RpcError};

/// What a [`Context`] has to do with tasks.
#[derive(Default)]
pub(in crate::server::service) struct Sequel {
    /// Set if this run of the handler is a task.
    pub(in crate::server::service) running: Option<Arc<Running>>,
    wants_task: AtomicBool,
    is_committed: AtomicBool,
    next: Mutex<Option<(Seat, StoredTask)>>,
}

/// A task whose handler runs in this process.
pub(in crate::server::service) struct Running {
    pub(super) id: String,
    pub(super) expires_at: Duration,
    state: Mutex<State>,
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
pub(super) struct Seat {
    service: Service,
    key: u128,
    running: Arc<Running>,
    _permit: Permit,
}

impl Sequel {
    /// Notes that the handler has passed on the failure of `require_task`.
    pub(in crate::server::service) fn note<T>(&self, outcome: &Result<T, Failure>) {
        if outcome.as_ref().is_err_and(|failure| matches!(*failure.0, FailureKind::Task)) {
            self.wants_task.store(true, Ordering::Relaxed);
        }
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
    /// What makes the response in place of a handler that asked to become a task.
    pub(in crate::server::service) fn take_creation(&self) -> Option<BoxFuture<Ending>> {
        let cx = self.0.task.wants_task.swap(false, Ordering::Relaxed).then(|| self.clone())?;
        Some(Box::pin(async move { cx.conclude(methods::create(&cx).await) }))
    }

    /// The task that this request has begun or resumed.
    pub(in crate::server::service) fn take_task(&self) -> Option<BoxFuture<()>> {
        let (seat, stored) = lock(&self.0.task.next).take()?;
        let request = self.request().as_call(stored.call.clone(), stored.answers.clone());
        let cx = self.for_task(request, Sequel { running: Some(seat.running.clone()), ..Sequel::default() });
        Some(Box::pin(run(cx, seat, stored)))
    }
}

impl Running {
    pub(super) fn stop(&self, why: Stop) {
        let mut state = lock(&self.state);
        state.stop.get_or_insert(why);
        state.on_stop.drain(..).for_each(Waker::wake);
    }

    /// Whether it should go on. If so, `waker` is woken when that ends.
    pub(in crate::server::service) fn is_wanted(&self, waker: Option<&Waker>) -> bool {
        let mut state = lock(&self.state);
        let new =
            waker.filter(|waker| state.stop.is_none() && !state.on_stop.iter().any(|it| it.will_wake(waker)));
        state.on_stop.extend(new.cloned());
        state.stop.is_none()
    }

    pub(in crate::server::service) fn report(&self, message: Option<&str>) {
        lock(&self.state).message = message.map(|message| excerpt(message.as_bytes()));
    }

    pub(super) fn message(&self) -> Option<String> {
        lock(&self.state).message.clone()
    }
}

impl Seat {
    pub(super) fn take(cx: &Context, tasks: &Tasks, stored: &StoredTask) -> Result<Self, Failure> {
        let service = cx.0.service.clone();
        let (permit, key) = (service.permit()?, service.0.registry.unique_key());
        let mut all = lock(&tasks.running);
        if all.len() >= tasks.running_limit {
            return Err(Failure::busy("running tasks", tasks.running_limit));
        }
        let running =
            Running { id: stored.id().into(), expires_at: stored.expires_at(), state: Mutex::default() };
        let running = all.entry(key).or_insert(running.into()).clone();
        Ok(Self { service, key, running, _permit: permit })
    }

    /// Has the task run once the request of `cx` is answered.
    pub(super) fn run_next(self, cx: &Context, stored: StoredTask) {
        *lock(&cx.0.task.next) = Some((self, stored));
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.running.stop(Stop::Unwanted);
        self.service
            .0
            .router
            .state::<Tasks>()
            .into_iter()
            .for_each(|it| drop(lock(&it.running).remove(&self.key)));
    }
}

async fn run(cx: Context, seat: Seat, stored: StoredTask) {
    let response = run_handler(&cx, &seat.running).await;
    let (Some(response), Ok(tasks)) = (response, cx.tasks()) else { return };
    let rounds = cx.0.service.limits().input_rounds;
    let record = async |response: Result<Object, RpcError>| {
        let edit = |stored: &mut StoredTask| Ok(settle(stored, response.clone(), rounds));
        tasks.change(&cx, stored.clone(), edit).await
    };
    if let Err(failure) = record(response).await {
        // The result may be too large for the store, and this is not.
        let why = match *failure.0 {
            FailureKind::Rpc(error) | FailureKind::Refusal(error, _) => excerpt(error.message().as_bytes()),
            _ => "the store refused it".into(),
        };
        let _then_it_expires = record(Err(internal(format!("the task's outcome was lost: {why}")))).await;
    }
}

/// What the call would have answered, unless nobody wants to know.
async fn run_handler(cx: &Context, running: &Running) -> Option<Result<Object, RpcError>> {
    let mut handler: Option<BoxFuture<Ending>> = None;
    let start = || match cx.router().route(cx.request(), None) {
        Ok(id) => (cx.router().handler(id).start)(cx.clone()),
        Err(failure) => Box::pin(core::future::ready(cx.conclude(Err::<Object, _>(failure)))),
    };
    let ending = poll_fn(|task| {
        if !running.is_wanted(Some(task.waker())) {
            return Poll::Ready(None);
        }
        let polled = contain(|| handler.get_or_insert_with(start).as_mut().poll(task));
        polled.map_or(Poll::Ready(None), |poll| poll.map(Some))
    })
    .await;
    contain(|| drop(handler));
    let stop = lock(&running.state).stop;
    match (stop, ending) {
        (Some(Stop::Unwanted), _) => None,
        // What a handler gives once it is told to stop may be half of its work.
        (Some(Stop::Shutdown), _) => Some(Err(internal("the server shut down before the task was done"))),
        (None, Some(Ending::Respond(response))) => {
            let members =
                Json::parse(response.text).ok().and_then(|json| json.to_object()).unwrap_or_default();
            Some(members.read("result").ok_or_else(|| members.read("error").unwrap_or(internal("no result"))))
        }
        (None, _) => Some(Err(internal("the handler panicked"))),
    }
}

/// Says whether the task still waited for this response.
fn settle(stored: &mut StoredTask, response: Result<Object, RpcError>, round_limit: usize) -> bool {
    if stored.task.status != TaskStatus::Working {
        return false;
    }
    let is_question =
        |result: &Object| result.read::<String>("resultType").as_deref() == Some("input_required");
    match response {
        Ok(result) if !is_question(&result) => {
            stored.end(TaskStatus::Completed);
            stored.task.result = Some(result);
        }
        Ok(_) if stored.rounds >= round_limit as u64 => {
            let error = internal(format!("the task is past the limit of {round_limit} input rounds"));
            return settle(stored, Err(error), round_limit);
        }
        Ok(result) => {
            (stored.task.status, stored.rounds) = (TaskStatus::InputRequired, stored.rounds + 1);
            stored.task.input_requests = result.read("inputRequests");
        }
        Err(error) => {
            stored.end(TaskStatus::Failed);
            (stored.task.status_message, stored.task.error) =
                (Some(excerpt(error.message().as_bytes())), Some(error));
        }
    }
    true
}

fn internal(why: impl Into<String>) -> RpcError {
    RpcError::new(ErrorCode::INTERNAL_ERROR, why)
}
