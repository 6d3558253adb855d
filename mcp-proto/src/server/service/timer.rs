use alloc::sync::Weak;
use core::task::{self, Poll};

use super::{Core, Job, Service};
use crate::Instant;
#[cfg(feature = "replicas")]
use crate::server::machine::SmallQueue;

/// Expires what a [`Service`] keeps between requests: sessions, events kept for resumption, unanswered
/// questions, tasks, and the calls of a stream whose input has ended. It also ends the waits of middleware, such as
/// a [`Timeout`](crate::server::Timeout).
///
/// It does not keep the service alive, so this loop ends by itself:
///
/// ```
/// # use core::{future::poll_fn, pin::pin, task::Poll};
/// # use mcp_proto::{Instant, server::service::{Job, Timer}};
/// # async fn run(timer: Timer, now: fn() -> Instant, sleep_until: impl AsyncFn(Instant), spawn: fn(Job)) {
/// while let Some(next) = timer.handle_timeout(now()) {
///     while let Some(job) = timer.take_job() {
///         spawn(job);
///     }
///     let mut sleep = pin!(sleep_until(next));
///     poll_fn(|task| if timer.poll_early(task).is_ready() { Poll::Ready(()) } else { sleep.as_mut().poll(task) }).await;
/// }
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Timer(pub(super) Weak<Core>);

impl Timer {
    /// Does what is due, and says when to call again. `None` means that the service is gone.
    pub fn handle_timeout(&self, now: Instant) -> Option<Instant> {
        let service = Service(self.0.upgrade()?);
        let (next, is_sweep_due) = service.0.alarms.wake_due(now);
        if !is_sweep_due {
            return Some(next);
        }
        for session in service.0.registry.all() {
            session.handle_timeout(&service, now);
        }
        #[cfg(feature = "tasks")]
        service.stop_tasks(false);
        #[cfg(feature = "replicas")]
        service.replica().inspect(|replica| replica.sweep());
        // Those that still wait register again, so this drops the wakers of requests that are gone.
        service.0.budget.waiters.wake_all();
        service.0.calls.waiters.wake_all();
        Some(next)
    }

    /// A job that a message from another replica has started. After each [`handle_timeout`](Self::handle_timeout),
    /// take and start them all. A service without a shared store has none.
    pub fn take_job(&self) -> Option<Job> {
        #[cfg(feature = "replicas")]
        return self.0.upgrade()?.relayed_jobs.with(SmallQueue::pop);
        #[cfg(not(feature = "replicas"))]
        None
    }

    /// Ready when something is due before the time that [`handle_timeout`](Self::handle_timeout) named, so that
    /// it should be called again now. If a driver leaves this out, middleware is up to a second late.
    pub fn poll_early(&self, task: &mut task::Context<'_>) -> Poll<()> {
        self.0.upgrade().map_or(Poll::Ready(()), |core| core.alarms.poll_early(task.waker()))
    }
}
