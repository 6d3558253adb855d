use core::fmt;
use core::pin::Pin;
use core::task::{self, Poll};

use super::{Context, Permit, contain};
use crate::Object;
use crate::server::Failure;
use crate::server::machine::Ending;
use crate::server::router::{BoxFuture, HandlerId};

/// One run of a handler, for a driver to poll to its end.
///
/// Its output goes to the exchange or the pipe that the call came by. It ends early when the call is
/// cancelled, and a panic in it fails that call alone. Dropping it unfinished fails the call too.
#[must_use]
pub struct Job {
    cx: Context,
    handler: HandlerId,
    running: Option<BoxFuture<Ending>>,
    /// `None` once the job has ended.
    permit: Option<Permit>,
    /// The task that the job goes on as.
    #[cfg(feature = "tasks")]
    task: Option<BoxFuture<()>>,
}

impl Job {
    pub(super) fn new(cx: Context, handler: HandlerId, permit: Permit) -> Self {
        Self {
            cx,
            handler,
            running: None,
            permit: Some(permit),
            #[cfg(feature = "tasks")]
            task: None,
        }
    }

    /// Whether this is a plain handler, which runs to its end in the first poll, however long that takes.
    pub fn may_block(&self) -> bool {
        self.cx.router().handler(self.handler).is_plain
    }

    fn end(&mut self, ending: Option<Ending>) {
        contain(|| self.running = None);
        let (inner, call) = (&self.cx.0, self.cx.request().call);
        let Some(permit) = self.permit.take() else { return };
        inner.link.update(&inner.service, |state| state.finish(&inner.service, call, ending, permit));
    }

    fn failure(&self, why: &str) -> Ending {
        self.cx.conclude(Err::<Object, _>(Failure::internal(why)))
    }
}

impl Future for Job {
    type Output = ();

    fn poll(self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<()> {
        let job = self.get_mut();
        task::ready!(poll_call(job, task));
        #[cfg(feature = "tasks")]
        if let Some(mut sequel) = job.task.take().or_else(|| job.cx.take_task())
            && contain(|| sequel.as_mut().poll(task)) == Some(Poll::Pending)
        {
            job.task = Some(sequel);
            return Poll::Pending;
        }
        Poll::Ready(())
    }
}

fn poll_call(job: &mut Job, task: &mut task::Context<'_>) -> Poll<()> {
    let Job { cx, handler, running, permit, .. } = job;
    if permit.is_none() || cx.is_cancelled() {
        job.end(None);
        return Poll::Ready(());
    }
    let start = || (cx.router().handler(*handler).start)(cx.clone());
    let ending = match contain(|| running.get_or_insert_with(start).as_mut().poll(task)) {
        Some(Poll::Pending) if cx.is_awaited(Some(task.waker())) => {
            return Poll::Pending;
        }
        Some(Poll::Pending) => None,
        Some(Poll::Ready(ending)) => Some(ending),
        // The panic's message is for the operator, who has it from the panic hook.
        None => Some(job.failure("the handler panicked")),
    };
    #[cfg(feature = "tasks")]
    if let Some(creation) = job.cx.take_creation() {
        job.running = Some(creation);
        return poll_call(job, task);
    }
    job.end(ending);
    Poll::Ready(())
}

impl Drop for Job {
    fn drop(&mut self) {
        if self.permit.is_some() {
            self.end(Some(self.failure("the server dropped the call")));
        }
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Job").field(&self.cx).finish()
    }
}
