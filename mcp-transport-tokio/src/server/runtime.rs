//! Gives the core its time and runs its jobs.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::LazyLock;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use mcp_proto::server::service::{Job, Service, Timer};
use mcp_proto::{Error, Instant};
use tokio::time::{Sleep, sleep, timeout};

pub(super) fn now() -> Instant {
    static START: LazyLock<std::time::Instant> = LazyLock::new(std::time::Instant::now);
    Instant::ZERO + tokio::time::Instant::now().into_std().saturating_duration_since(*START)
}

/// An async handler that has nothing to wait for finishes right here, and costs no task.
pub(super) fn start_job(mut job: Job) {
    let may_block = job.may_block();
    // No `block_on` here: inside one, a plain handler could not use a blocking client that has its own.
    let begin = move || match Pin::new(&mut job).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(None) => {}
        Poll::Ready(Some(next)) => start_job(next),
        Poll::Pending => drop(tokio::spawn(async {
            if let Some(next) = job.await {
                start_job(next);
            }
        })),
    };
    if may_block { drop(tokio::task::spawn_blocking(begin)) } else { begin() }
}

/// Lets the other tasks that are ready go first, if other connections have been using this thread.
///
/// Reading, answering and writing together take more code than a processor's caches hold. With a pause
/// between them, many connections go through each stage together, at about half the cost a call.
/// `yield_now` would do as well but for the system call that it adds.
pub(super) fn yield_if(mut is_contended: bool) -> impl Future<Output = ()> {
    poll_fn(move |task| {
        if !std::mem::take(&mut is_contended) {
            return Poll::Ready(());
        }
        task.waker().wake_by_ref();
        Poll::Pending
    })
}

/// Ends when the service is gone.
pub(super) async fn run_timer(timer: Timer) {
    while let Some(next) = timer.handle_timeout(now()) {
        while let Some(job) = timer.take_job() {
            start_job(job);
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
    pub(super) fn poll(&mut self, deadline: Instant, task: &mut Context<'_>) -> Poll<()> {
        let (set_for, timer) = self.0.get_or_insert_with(|| (deadline, Box::pin(sleep(deadline - now()))));
        // A timer that rings early costs one poll, which is less than moving it for every event.
        if deadline < *set_for || timer.is_elapsed() {
            *set_for = deadline;
            timer.set(sleep(deadline - now()));
        }
        timer.as_mut().poll(task)
    }
}
