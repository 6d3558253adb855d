use std::collections::VecDeque;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use crate::sync::checked::{Condvar, Mutex, lock, thread};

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

#[cfg(model_check)]
#[cfg(test)]
mod model_check {
    use std::collections::HashSet;

    use shuttle::sync::{Barrier, mpsc};

    use super::*;
    use crate::sync::checked::check;

    /// Makes tasks that end only once all of them and the test are running, as connections may last for ever.
    struct LongTasks {
        all_running: Barrier,
        threads: Mutex<HashSet<thread::ThreadId>>,
    }

    impl LongTasks {
        fn new(count: usize) -> Arc<Self> {
            Arc::new(Self { all_running: Barrier::new(count + 1), threads: Mutex::default() })
        }

        fn note_thread(&self) {
            lock(&self.threads).insert(thread::current().id());
        }

        fn task(self: &Arc<Self>) -> impl FnOnce() + Send + use<> {
            let tasks = Arc::clone(self);
            move || {
                tasks.note_thread();
                tasks.all_running.wait();
            }
        }

        /// Waits until all are running, and gives the number of threads that were noted.
        fn wait(&self) -> usize {
            self.all_running.wait();
            lock(&self.threads).len()
        }
    }

    fn spawn_from_another_thread(pool: &Arc<Pool>, task: impl FnOnce() + Send + 'static) {
        let pool = Arc::clone(pool);
        thread::spawn(move || pool.spawn(task));
    }

    fn time_out_at_some_point(pool: &Pool) {
        let shared = Arc::clone(&pool.0);
        thread::spawn(move || shared.has_work.time_out());
    }

    #[test]
    fn no_task_waits_for_another() {
        for times_out in [false, true] {
            check(move || {
                let (pool, tasks) = (Arc::new(Pool::default()), LongTasks::new(3));
                pool.spawn(|| {});
                pool.spawn(|| {});
                if times_out {
                    time_out_at_some_point(&pool);
                }
                spawn_from_another_thread(&pool, tasks.task());
                spawn_from_another_thread(&pool, tasks.task());
                pool.spawn(tasks.task());
                tasks.wait();
            });
        }
    }

    #[test]
    fn an_idle_thread_is_used_before_another_is_started() {
        check(|| {
            let (pool, tasks) = (Pool::default(), LongTasks::new(1));
            let first = Arc::clone(&tasks);
            pool.spawn(move || first.note_thread());
            while lock(&pool.0.queue).idle == 0 {
                thread::yield_now();
            }
            pool.spawn(tasks.task());
            assert_eq!(tasks.wait(), 1);
        });
    }

    /// Starts a task that ends when the result is dropped, as a connection does when it is evicted.
    fn spawn_evictable(pool: &Pool, tasks: &Arc<LongTasks>) -> mpsc::Sender<()> {
        let ((connection, evicted), tasks) = (mpsc::channel(), Arc::clone(tasks));
        pool.spawn(move || {
            tasks.note_thread();
            let _disconnected = evicted.recv();
        });
        connection
    }

    #[test]
    fn replacing_a_connection_starts_no_thread() {
        check(|| {
            let (pool, tasks) = (Pool::default(), LongTasks::new(1));
            let connection = spawn_evictable(&pool, &tasks);
            let reservation = pool.reserve();
            time_out_at_some_point(&pool);
            drop(connection);
            reservation.enqueue(tasks.task());
            assert_eq!(tasks.wait(), 1);
        });
    }

    #[test]
    fn no_other_task_takes_the_thread_of_an_evicted_connection() {
        check(|| {
            let (pool, tasks) = (Arc::new(Pool::default()), LongTasks::new(2));
            let connection = spawn_evictable(&pool, &tasks);
            spawn_from_another_thread(&pool, tasks.task());
            let reservation = pool.reserve();
            drop(connection);
            reservation.enqueue(tasks.task());
            assert_eq!(tasks.wait(), 2);
        });
    }
}
