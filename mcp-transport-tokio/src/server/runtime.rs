//! The service's clock, timer and deadlines on tokio.

use std::future::poll_fn;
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
pub(super) async fn drain_then_abort(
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
    /// Is ready at the deadline or sooner, with the present time.
    pub(super) fn poll(&mut self, deadline: Instant, task: &mut Context<'_>) -> Poll<Instant> {
        let (set_for, timer) = self.0.get_or_insert_with(|| (deadline, Box::pin(sleep(deadline - now()))));
        // A timer that fires early costs one poll, which is less than moving it for every event.
        if deadline < *set_for || timer.is_elapsed() {
            *set_for = deadline;
            timer.set(sleep(deadline - now()));
        }
        timer.as_mut().poll(task).map(|()| now())
    }
}
