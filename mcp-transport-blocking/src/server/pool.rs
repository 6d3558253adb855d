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

/// See [`Pool::reserve`].
pub(super) struct Reservation<'a>(&'a Shared);

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    has_work: Condvar,
}

#[derive(Default)]
struct Queue {
    tasks: VecDeque<Task>,
    idle: usize,
    /// The tasks that are about to be queued, each for a thread that is about to fall idle.
    reserved: usize,
    is_closed: bool,
}

impl Pool {
    /// Starts the task at once. If the system has no thread for it, it is dropped, which fails its call or
    /// closes its connection.
    pub(super) fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        let mut queue = lock(&self.0.queue);
        if queue.idle > queue.tasks.len() + queue.reserved {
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

    /// Reserves the thread of a task that the caller is about to end, such as a connection that it evicts. Otherwise
    /// that thread could fall idle first, and [`spawn`](Self::spawn) could give it another task.
    pub(super) fn reserve(&self) -> Reservation<'_> {
        lock(&self.0.queue).reserved += 1;
        Reservation(&self.0)
    }
}

impl Reservation<'_> {
    /// Queues the task for the reserved thread, and starts none.
    pub(super) fn enqueue(self, task: impl FnOnce() + Send + 'static) {
        lock(&self.0.queue).tasks.push_back(Box::new(task));
        self.0.has_work.notify_one();
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        lock(&self.0.queue).reserved -= 1;
    }
}

impl Shared {
    /// Waits for a task. `None` ends the thread.
    fn next(&self) -> Option<Task> {
        let mut queue = lock(&self.queue);
        queue.idle += 1;
        let is_waiting = |queue: &mut Queue| queue.tasks.is_empty() && !queue.is_closed;
        loop {
            let waited = self.has_work.wait_timeout_while(queue, IDLE_TIMEOUT, is_waiting);
            (queue, _) = waited.unwrap_or_else(PoisonError::into_inner);
            // A thread whose time has run out stays if it may be the reserved one.
            if queue.reserved == 0 || !is_waiting(&mut queue) {
                break;
            }
        }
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
