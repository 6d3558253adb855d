//! Gives the service its time and runs its jobs.

use std::future::poll_fn;
use std::sync::LazyLock;
use std::task::{Context, Poll, ready};

use mcp_proto::Instant;
use mcp_proto::server::service::{self, Job};
use smol::Timer;
use smol::prelude::*;

pub fn now() -> Instant {
    static START: LazyLock<std::time::Instant> = LazyLock::new(std::time::Instant::now);
    Instant::ZERO + START.elapsed()
}

/// Runs a job and those that follow it. A plain handler gets a thread, so that it holds up nobody else.
pub fn spawn_job(job: Job) {
    let run = async {
        let mut next = Some(job);
        while let Some(job) = next {
            next = if job.may_block() { smol::unblock(|| smol::block_on(job)).await } else { job.await };
        }
    };
    smol::spawn(run).detach();
}

pub async fn run_timer(timer: service::Timer) {
    while let Some(next) = timer.handle_timeout(now()) {
        while let Some(job) = timer.take_job() {
            spawn_job(job);
        }
        before(next, poll_fn(|task| timer.poll_early(task))).await;
    }
}

/// The output of `work`, or `None` at the deadline.
pub async fn before<T>(deadline: Instant, work: impl Future<Output = T>) -> Option<T> {
    let expire = async {
        Timer::after(deadline - now()).await;
        None
    };
    async { Some(work.await) }.or(expire).await
}

/// Polls until that is ready, whenever the task is woken or the deadline that `poll` last gave has come.
pub async fn poll_with_deadline<T>(mut poll: impl FnMut(&mut Context<'_>) -> (Poll<T>, Instant)) -> T {
    let mut timer = Timer::never();
    poll_fn(|task| {
        loop {
            match poll(task) {
                (Poll::Pending, deadline) => timer.set_after(deadline - now()),
                (ready, _) => return ready,
            }
            ready!(timer.poll(task));
        }
    })
    .await
}
