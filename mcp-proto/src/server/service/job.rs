//! Running a call, one step at a time.
//!
//! ```text
//! handler ─┬─► response
//!          ├─► create the task ─► response ─► handler ─► save the outcome
//!          └─► acknowledge a listen ─► report its tasks
//! ```
//!
//! Each step is a job of its own, so that the driver can put the ones that may block on a thread for that,
//! and the others on its executor. A handler with layers around it takes several steps; see `router::layered`.

#[cfg(feature = "tasks")]
use alloc::boxed::Box;
use core::pin::Pin;
use core::task::{self, Poll, ready};
use core::{fmt, mem};

use super::BoxFuture;
use super::calls::Permit;
#[cfg(feature = "tasks")]
use super::router::report_tasks;
use super::router::{Context, HandlerId, LayeredStep, Route};
#[cfg(feature = "tasks")]
use super::tasks::TaskRun;
use super::watch::CallSpan;
use crate::server::Failure;
use crate::server::any_reply::Handled;
use crate::server::machine::HandlerResult;
use crate::server::sync::catch_panic;

/// One step of a call, such as a run of its handler, for a driver to poll to its end.
///
/// It resolves to the job that follows it, if one does. Schedule that one afresh, by its own
/// [`may_block`](Self::may_block).
///
/// The response goes to the HTTP exchange or the stream that the call came by. A job ends early when its call
/// is cancelled, and with `std` a panic in it fails that call alone. Dropping it unfinished fails the call too.
#[must_use]
pub struct Job {
    cx: Context,
    span: CallSpan,
    step: Step,
    /// `None` once the call has ended, or has passed to the next job.
    recipient: Option<Recipient>,
}

enum Step {
    /// The future is made in the first poll, since making it runs the application's code.
    Handle(HandlerId, Option<BoxFuture<Handled>>),
    Layers {
        future: BoxFuture<LayeredStep>,
        may_block: bool,
    },
    #[cfg(feature = "tasks")]
    CreateTask(BoxFuture<Handled>),
    #[cfg(feature = "tasks")]
    SaveOutcome(BoxFuture<()>),
    Done,
}

/// Who gets the handler's result.
enum Recipient {
    Client(Permit),
    #[cfg(feature = "tasks")]
    TaskStore(Box<TaskRun>),
}

/// Why a step has no output.
enum Interrupted {
    Cancelled,
    Panicked,
}

impl Job {
    pub(super) fn new(cx: Context, route: Route, permit: Permit) -> Self {
        Self::start(CallSpan::begin(&cx.run), cx, route, Recipient::Client(permit))
    }

    /// Whether it runs a plain handler, which takes as long as it likes.
    ///
    /// Only the first poll of such a job can block, and no poll of any other job does.
    pub fn may_block(&self) -> bool {
        match self.step {
            Step::Handle(handler, _) => self.cx.router().handler(handler).is_plain,
            Step::Layers { may_block, .. } => may_block,
            _ => false,
        }
    }

    fn start(span: CallSpan, cx: Context, route: Route, recipient: Recipient) -> Self {
        let step = match route {
            Route::Handler(handler) => Step::Handle(handler, None),
            Route::Layers(start) => Step::Layers { future: start(cx.clone(), &span), may_block: false },
        };
        Self { cx, span, step, recipient: Some(recipient) }
    }

    /// The task that the call has begun or resumed, if it has.
    #[cfg(feature = "tasks")]
    fn start_task(&self) -> Option<Self> {
        let (cx, run) = self.cx.take_task()?;
        let span = self.span.begin_task(&cx.run);
        match cx.router().route(cx.request(), None) {
            Ok(route) => Some(Self::start(span, cx, route, Recipient::TaskStore(run))),
            // The replica that began the task had a tool which this one lacks.
            Err(failure) => {
                Some(Self::save_outcome(&span, &cx, *run, Some(span.conclude(&cx.run, Err(failure)))))
            }
        }
    }

    /// The work for a listen that names tasks. It takes no place among the calls in flight, as listeners have a limit.
    #[cfg(feature = "tasks")]
    fn start_reporting(&self) -> Option<Self> {
        let inner = Some(&self.cx.run).filter(|it| it.service.0.identity.follows_tasks_of(&it.request))?;
        let tasks = inner.session.with(|state| state.follow_tasks(inner.request.call, &inner.caller))?;
        let step = Step::Layers { future: report_tasks(self.cx.clone(), tasks), may_block: false };
        Some(Self { cx: self.cx.clone(), span: CallSpan::default(), step, recipient: None })
    }

    #[cfg(feature = "tasks")]
    fn save_outcome(
        span: &CallSpan,
        cx: &Context,
        run: TaskRun,
        handler_result: Option<HandlerResult>,
    ) -> Self {
        let step = Step::SaveOutcome(Box::pin(run.save_outcome(cx.clone(), handler_result)));
        Self { cx: cx.clone(), span: span.clone(), step, recipient: None }
    }

    /// Leaves the rest of the call to a new job.
    fn continue_with(&mut self, step: Step) -> Self {
        self.drop_step();
        Self { cx: self.cx.clone(), span: self.span.clone(), step, recipient: self.recipient.take() }
    }

    /// Ends the call, which has no result if it was cancelled.
    fn finish(&mut self, handler_result: Option<HandlerResult>) -> Option<Self> {
        self.drop_step();
        match self.recipient.take()? {
            Recipient::Client(permit) => {
                let (inner, call) = (&self.cx.run, self.cx.request().call);
                inner.session.update(&inner.service, |state| {
                    state.finish(&inner.service, call, handler_result, permit)
                });
                #[cfg(feature = "tasks")]
                return self.start_task().or_else(|| self.start_reporting());
                #[cfg(not(feature = "tasks"))]
                None
            }
            #[cfg(feature = "tasks")]
            Recipient::TaskStore(run) => Some(Self::save_outcome(&self.span, &self.cx, *run, handler_result)),
        }
    }

    fn fail(&mut self, failure: Failure) -> Option<Self> {
        self.finish(Some(self.span.conclude(&self.cx.run, Err(failure))))
    }

    /// The application's destructors run here, and may panic.
    fn drop_step(&mut self) {
        let step = mem::replace(&mut self.step, Step::Done);
        catch_panic(|| drop(step));
    }

    fn advance(&mut self, task: &mut task::Context<'_>) -> Poll<Option<Self>> {
        let cx = &self.cx;
        let output = match &mut self.step {
            Step::Handle(handler, future) => {
                let start = || (cx.router().handler(*handler).start)(cx.clone());
                ready!(poll_step(cx, task, |task| future.get_or_insert_with(start).as_mut().poll(task)))
            }
            Step::Layers { future, .. } => match ready!(poll_step(cx, task, |task| future
                .as_mut()
                .poll(task)))
            {
                Ok(LayeredStep::MayBlock(future)) => {
                    return Poll::Ready(Some(self.continue_with(Step::Layers { future, may_block: true })));
                }
                Ok(LayeredStep::Done(outcome)) => Ok(outcome),
                Err(interrupted) => Err(interrupted),
            },
            #[cfg(feature = "tasks")]
            Step::CreateTask(future) => ready!(poll_step(cx, task, |task| future.as_mut().poll(task))),
            // Not cancelled with the task: a shutdown is an outcome to save too.
            #[cfg(feature = "tasks")]
            Step::SaveOutcome(future) => {
                ready!(catch_panic(|| future.as_mut().poll(task)).unwrap_or(Poll::Ready(())));
                return Poll::Ready(self.finish(None));
            }
            Step::Done => return Poll::Ready(None),
        };
        Poll::Ready(match output {
            #[cfg(feature = "tasks")]
            Ok(Err(failure)) if failure.is_task_request() && !self.cx.run.is_task() => {
                Some(self.continue_with(Step::CreateTask(self.cx.create_task())))
            }
            Ok(outcome) => self.finish(Some(self.span.conclude(&self.cx.run, outcome))),
            Err(Interrupted::Cancelled) => {
                self.span.end_cancelled(&self.cx.run);
                self.finish(None)
            }
            Err(Interrupted::Panicked) => self.fail(Failure::panicked()),
        })
    }
}

impl Future for Job {
    type Output = Option<Job>;

    fn poll(mut self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Option<Job>> {
        self.span.clone().in_scope(|| self.advance(task))
    }
}

/// Polls the application's code, for as long as someone waits for the call.
fn poll_step<T>(
    cx: &Context,
    task: &mut task::Context<'_>,
    poll: impl FnOnce(&mut task::Context<'_>) -> Poll<T>,
) -> Poll<Result<T, Interrupted>> {
    if cx.is_cancelled() {
        return Poll::Ready(Err(Interrupted::Cancelled));
    }
    match catch_panic(|| poll(task)) {
        Some(Poll::Ready(output)) => Poll::Ready(Ok(output)),
        Some(Poll::Pending) if cx.run.is_awaited(Some(task.waker())) => Poll::Pending,
        Some(Poll::Pending) => Poll::Ready(Err(Interrupted::Cancelled)),
        None => Poll::Ready(Err(Interrupted::Panicked)),
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if self.recipient.is_some() {
            drop(self.fail(Failure::internal("the server's driver dropped the call")));
        }
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Job").field(&self.cx).finish()
    }
}
