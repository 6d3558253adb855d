use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use crate::sync::lock;

const IDLE_TIMEOUT: Duration = Duration::from_secs(10);

type Task = Box<dyn FnOnce() + Send>;

/// Threads that are made when all others are busy, and end when they have been idle for a while.
///
/// Every task is a connection or a call, so the limits on those bound the threads.
#[derive(Default)]
pub(super) struct Pool(Arc<Shared>);

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    has_work: Condvar,
}

#[derive(Default)]
struct Queue {
    tasks: VecDeque<Task>,
    idle: usize,
    is_closed: bool,
}

impl Pool {
    /// Starts the task at once. If the system has no thread for it, it is dropped, which fails its call or
    /// closes its connection.
    pub(super) fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        let mut queue = lock(&self.0.queue);
        if queue.idle > queue.tasks.len() {
            queue.tasks.push_back(Box::new(task));
            drop(queue);
            return self.0.has_work.notify_one();
        }
        drop(queue);
        let shared = Arc::clone(&self.0);
        let spawned = thread::Builder::new().name("mcp-server".into()).spawn(move || {
            task();
            while let Some(task) = shared.next() {
                task();
            }
        });
        if let Err(error) = spawned {
            tracing::warn!(%error, "cannot start a thread");
        }
    }

    /// Queues the task and starts no thread. The thread of an evicted connection picks it up.
    pub(super) fn enqueue(&self, task: impl FnOnce() + Send + 'static) {
        lock(&self.0.queue).tasks.push_back(Box::new(task));
        self.0.has_work.notify_one();
    }
}

impl Shared {
    fn next(&self) -> Option<Task> {
        let mut queue = lock(&self.queue);
        queue.idle += 1;
        let is_waiting = |queue: &mut Queue| queue.tasks.is_empty() && !queue.is_closed;
        let (mut queue, _) = self
            .has_work
            .wait_timeout_while(queue, IDLE_TIMEOUT, is_waiting)
            .unwrap_or_else(PoisonError::into_inner);
        queue.idle -= 1;
        queue.tasks.pop_front()
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        lock(&self.0.queue).is_closed = true;
        self.0.has_work.notify_all();
    }
}
