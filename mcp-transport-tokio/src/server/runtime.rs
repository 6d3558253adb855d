//! Gives the core its time.

use std::cell::Cell;
use std::future::poll_fn;
use std::mem;
use std::pin::Pin;
use std::sync::LazyLock;
use std::task::{Context, Poll};
use std::time::Duration;

use mcp_proto::server::service::{Service, Timer};
use mcp_proto::{Error, Instant};
use tokio::time::{Sleep, sleep, timeout};

use super::jobs;

pub(super) fn now() -> Instant {
    static START: LazyLock<std::time::Instant> = LazyLock::new(std::time::Instant::now);
    Instant::ZERO + tokio::time::Instant::now().into_std().saturating_duration_since(*START)
}

/// Lets the other tasks that are ready go first, as long as other requests are among them.
///
/// A write to a socket runs so much of the kernel that it empties the processor's caches. With this pause before it,
/// many connections are answered and then many written to, at two thirds of the cost a call.
/// `yield_now` would do as well but for the system call that it adds.
pub(super) async fn pause_if_busy() {
    /// After a pause in which no other request moved, this many go without one.
    const UNPAUSED: u8 = 7;
    thread_local! {
        static STEPS: Cell<usize> = const { Cell::new(0) };
        static UNPAUSED_LEFT: Cell<u8> = const { Cell::new(0) };
    }
    let count_step = || STEPS.replace(STEPS.get().wrapping_add(1));

    let own_step = count_step();
    if let Some(left) = UNPAUSED_LEFT.get().checked_sub(1) {
        return UNPAUSED_LEFT.set(left);
    }
    let mut has_paused = false;
    poll_fn(|task| {
        if mem::replace(&mut has_paused, true) {
            return Poll::Ready(());
        }
        task.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
    let was_alone = count_step() == own_step.wrapping_add(1);
    UNPAUSED_LEFT.set(if was_alone { UNPAUSED } else { 0 });
}

/// Ends when the service is gone.
pub(super) async fn run_timer(timer: Timer) {
    while let Some(next) = timer.handle_timeout(now()) {
        while let Some(job) = timer.take_job() {
            jobs::start(job);
        }
        let _either_way = timeout(next - now(), poll_fn(|task| timer.poll_early(task))).await;
    }
}

/// Lets the calls in flight and `connections` finish for at most `grace`, and then cancels what is left.
pub(super) async fn wind_down(
    service: &Service,
    grace: Duration,
    connections: impl Future,
) -> Result<(), Error> {
    service.drain();
    let finished = async {
        connections.await;
        poll_fn(|task| service.poll_idle(task)).await;
    };
    let _judged_by_the_calls_left = timeout(grace, finished).await;
    service.abort()
}

/// A timer that exists only once something has to wait.
#[derive(Debug, Default)]
pub(super) struct Alarm(Option<(Instant, Pin<Box<Sleep>>)>);

impl Alarm {
    /// Gives the time at which it rings.
    pub(super) fn poll(&mut self, deadline: Instant, task: &mut Context<'_>) -> Poll<Instant> {
        let (set_for, timer) = self.0.get_or_insert_with(|| (deadline, Box::pin(sleep(deadline - now()))));
        // A timer that rings early costs one poll, which is less than moving it for every event.
        if deadline < *set_for || timer.is_elapsed() {
            *set_for = deadline;
            timer.set(sleep(deadline - now()));
        }
        timer.as_mut().poll(task).map(|()| now())
    }
}
