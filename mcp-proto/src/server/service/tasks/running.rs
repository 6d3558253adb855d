//! A task whose handler runs in this process: its place among the running ones, and stopping it.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::mem;
use core::sync::atomic::{AtomicBool, Ordering};
use core::task::Waker;
use core::time::Duration;

use super::{StoredTask, Tasks};
use crate::base::excerpt;
use crate::server::Failure;
use crate::server::service::Service;
use crate::server::service::calls::Permit;
use crate::server::sync::Mutex;

/// Task state of one handler run: the running task, or the one to start after the response.
#[derive(Default)]
pub(crate) struct TaskState {
    /// Set if this run of the handler is a task.
    pub(crate) running: Option<Arc<Running>>,
    /// Set before a write to the store after which only this request can run the task, so hanging up must not cancel
    /// it.
    is_committed: AtomicBool,
    /// The task to start once the response is out.
    next: Mutex<Option<Box<TaskRun>>>,
}

/// What other requests, and the timer, see of a running task.
pub(crate) struct Running {
    pub(crate) id: String,
    pub(crate) expires_at: Duration,
    state: Mutex<State>,
    /// The task as this run has last stored it.
    #[cfg(feature = "replicas")]
    pub(crate) latest: Mutex<Option<StoredTask>>,
}

#[derive(Default)]
struct State {
    stop: Option<Stop>,
    on_stop: Vec<Waker>,
    message: Option<String>,
}

#[derive(Clone, Copy)]
pub(crate) enum Stop {
    /// It has ended, was cancelled or has expired.
    Unwanted,
    /// The server is stopping, so the task is saved as failed, or left for another replica.
    Shutdown,
}

/// One place among the running tasks.
pub(crate) struct TaskPermit {
    pub(crate) service: Service,
    pub(crate) key: u128,
    pub(crate) running: Arc<Running>,
    _call: Permit,
}

/// One run of a task's handler, up to its result or its next question.
pub(crate) struct TaskRun {
    pub(crate) permit: TaskPermit,
    pub(crate) stored: StoredTask,
}

impl TaskState {
    pub(crate) fn new(running: Option<Arc<Running>>) -> Self {
        Self { running, ..Self::default() }
    }

    /// Lets the request run to its end even if its client hangs up.
    pub(crate) fn commit(&self) {
        self.is_committed.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_committed(&self) -> bool {
        self.is_committed.load(Ordering::Relaxed)
    }

    /// The run that is to follow the response.
    pub(crate) fn take_next(&self) -> Option<Box<TaskRun>> {
        self.next.with(Option::take)
    }
}

impl Running {
    pub(crate) fn stop(&self, why: Stop) {
        let wakers = self.state.with(|state| {
            state.stop.get_or_insert(why);
            mem::take(&mut state.on_stop)
        });
        wakers.into_iter().for_each(Waker::wake);
    }

    /// Whether it should go on. If so, `waker` is woken when that ends.
    pub(crate) fn is_wanted(&self, waker: Option<&Waker>) -> bool {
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

    pub(crate) fn report(&self, message: Option<&str>) {
        let message = message.map(|message| excerpt(message.as_bytes()));
        self.state.with(|state| state.message = message);
    }

    pub(crate) fn stop_reason(&self) -> Option<Stop> {
        self.state.with(|state| state.stop)
    }

    pub(crate) fn message(&self) -> Option<String> {
        self.state.with(|state| state.message.clone())
    }
}

impl TaskPermit {
    pub(crate) fn acquire(service: &Service, tasks: &Tasks, stored: &StoredTask) -> Result<Self, Failure> {
        let service = service.clone();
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
                return Err(Failure::at_limit("running tasks", tasks.running_limit));
            }
            all.insert(key, Arc::clone(&running));
            Ok(())
        })?;
        Ok(Self { service, key, running, _call: call })
    }

    /// Has the task run once the request that has `state` is answered.
    pub(crate) fn run_after_response(self, state: &TaskState, stored: StoredTask) {
        let run = Box::new(TaskRun { permit: self, stored });
        state.next.with(|next| next.replace(run));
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
