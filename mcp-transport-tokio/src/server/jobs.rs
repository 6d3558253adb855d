//! Runs the core's jobs: those that may block on tokio's threads for that, and the others where they are.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::task::{Context, Poll, Waker};

use mcp_proto::server::service::Job;
use tokio::runtime::{self, Handle};

use crate::sync::lock;

/// After this many, a thread goes back to tokio, so that the application's own blocking work gets its turn.
const JOBS_IN_A_ROW: usize = 16;

pub(super) fn start(job: Job) {
    if job.may_block() { Queue::of_this_thread().push(job) } else { begin(job) }
}

/// A handler that has nothing to wait for finishes right here, and costs no task.
fn begin(mut job: Job) {
    // No `block_on` here: inside one, a plain handler could not use a blocking client that has its own.
    match Pin::new(&mut job).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(None) => {}
        Poll::Ready(Some(next)) => start(next),
        Poll::Pending => drop(tokio::spawn(async {
            if let Some(next) = job.await {
                start(next);
            }
        })),
    }
}

/// The jobs that may block, and wait for a thread.
///
/// Waking a thread costs more than most calls. So only one is woken at a time, and a thread that has finished a job
/// takes the next. While any job waits, a thread has been requested, so a job that blocks holds up no other.
struct Queue {
    runtime: runtime::Id,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    is_thread_requested: bool,
}

impl Queue {
    /// Only its threads keep a queue alive, so jobs that no thread will take are dropped, which fails their calls.
    fn of_this_thread() -> Arc<Self> {
        thread_local!(static LATEST: RefCell<Weak<Queue>> = const { RefCell::new(Weak::new()) });
        let runtime = Handle::current().id();
        LATEST.with_borrow(Weak::upgrade).filter(|queue| queue.runtime == runtime).unwrap_or_else(|| {
            let queue = Arc::new(Self { runtime, state: Mutex::default() });
            LATEST.set(Arc::downgrade(&queue));
            queue
        })
    }

    fn push(self: &Arc<Self>, job: Job) {
        let mut state = lock(&self.state);
        state.jobs.push_back(job);
        self.request_thread(state);
    }

    fn request_thread(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        if state.jobs.is_empty() || mem::replace(&mut state.is_thread_requested, true) {
            return;
        }
        drop(state);
        let queue = Arc::clone(self);
        tokio::task::spawn_blocking(move || queue.work());
    }

    fn work(self: &Arc<Self>) {
        let mut state = lock(&self.state);
        state.is_thread_requested = false;
        for _ in 0..JOBS_IN_A_ROW {
            let Some(job) = state.jobs.pop_front() else { return };
            self.request_thread(state);
            begin(job);
            state = lock(&self.state);
        }
    }
}
