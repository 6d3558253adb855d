//! Runs a call that has middleware, filters or mounted routers around its handlers.
//!
//! Such a call is one future, which must not block. When it comes to a plain handler, it stores the handler in the
//! call's state and waits, and the call passes to a job that may block. Until the handler has returned, the timer
//! polls the future instead. So a timeout ends a call whose handler is stuck, and needs no thread to do so.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::task::Wake;
use core::future::poll_fn;
use core::mem;
use core::task::{self, Poll, Waker};

use super::{Context, Next};
use crate::server::Failure;
use crate::server::any_reply::Handled;
use crate::server::service::BoxFuture;
use crate::server::service::watch::{CallSpan, WeakCallSpan};
use crate::server::sync::{Mutex, catch_panic};

/// How one job's part of a layered call ends.
pub(crate) enum LayeredStep {
    Done(Handled),
    /// A plain handler comes next, in the first poll of this future.
    MayBlock(BoxFuture<LayeredStep>),
}

/// One call through a router with layers. It is also the waker of its future, and passes each wake-up on to the job, or
/// to the timer while the job is blocked.
struct LayeredCall {
    cx: Context,
    span: WeakCallSpan,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// `None` while it is being polled, and after its end.
    future: Option<BoxFuture<Handled>>,
    /// Whether the future has been woken since its last poll.
    is_woken: bool,
    /// The future's output, if the timer has polled it to its end and only the job can act on that.
    outcome: Option<Handled>,
    /// The plain handler that waits for a thread. A call runs its handlers one after another.
    plain: Option<PlainWork>,
    /// Whether the job waits for a thread, or a plain handler holds it.
    is_blocked: bool,
    job: Option<Waker>,
    /// Whether the job is gone, so that nothing more may be stored here.
    is_over: bool,
}

type PlainWork = Box<dyn FnOnce(&LayeredCall) + Send>;

/// The job's reference to the call. The call and its future refer to each other, so dropping this drops the future to
/// break the cycle.
struct JobHandle(Arc<LayeredCall>);

/// The waker that the timer is given, which polls the call on the spot.
struct PollOnTimer(Arc<LayeredCall>);

/// The first step of a request's way through the router.
pub(crate) fn start(cx: Context, span: &CallSpan) -> BoxFuture<LayeredStep> {
    start_with(cx, span, |cx| Next::FIRST.start(cx))
}

/// The same for work that goes through the router as often as it likes.
pub(crate) fn start_with(
    cx: Context,
    span: &CallSpan,
    work: impl FnOnce(Context) -> BoxFuture<Handled>,
) -> BoxFuture<LayeredStep> {
    cx.run.set_before_handler(true);
    let call = Arc::new(LayeredCall { cx, span: span.downgrade(), state: Mutex::default() });
    let future = work(call.cx.clone().with_state(Arc::clone(&call)));
    call.state.with(|state| state.future = Some(future));
    JobHandle(call).into_stage()
}

/// Runs `work` in a job that may block.
pub(crate) async fn run_plain<T: Send + 'static>(
    cx: &Context,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Failure> {
    let call = cx.state::<Arc<LayeredCall>>()?;
    let handover = Arc::<Mutex<Handover<T>>>::default();
    let sender = Sender(Arc::clone(&handover));
    let mut plain: Option<PlainWork> = Some(Box::new(move |call| {
        // Nobody waits any more if the call timed out before there was a thread for it.
        let output = (Arc::strong_count(&sender.0) > 1).then(|| catch_panic(work)).flatten();
        // From here on the job polls the future again, so the wake-up need not go to the timer.
        call.state.with(|state| state.is_blocked = false);
        sender.send(output.ok_or_else(Failure::panicked));
    }));
    let job = call.state.with(|state| {
        if !state.is_over {
            mem::swap(&mut state.plain, &mut plain);
        }
        state.job.take()
    });
    drop(plain);
    // Middleware may have moved the rest of the call to a task of its own.
    job.into_iter().for_each(Waker::wake);
    poll_fn(|task| {
        let mut waker = Some(task.waker().clone());
        handover.with(|(output, waiting)| {
            mem::swap(waiting, &mut waker);
            output.take().map_or(Poll::Pending, Poll::Ready)
        })
    })
    .await
}

/// Hands over what a plain handler gave, or a failure if it is dropped before it has run.
struct Sender<T>(Arc<Mutex<Handover<T>>>);

type Handover<T> = (Option<Result<T, Failure>>, Option<Waker>);

impl<T> Sender<T> {
    fn send(self, value: Result<T, Failure>) {
        self.0.with(|(output, _)| *output = Some(value));
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        let waiting = self.0.with(|(output, waiting)| {
            output.get_or_insert_with(|| Err(Failure::internal("the call ended before its handler ran")));
            waiting.take()
        });
        waiting.into_iter().for_each(Waker::wake);
    }
}

impl JobHandle {
    fn into_stage(self) -> BoxFuture<LayeredStep> {
        Box::pin(async move {
            self.0.run_waiting_handler();
            match poll_fn(|task| self.0.poll_for_job(task.waker())).await {
                Some(outcome) => LayeredStep::Done(outcome),
                None => {
                    self.0.leave_to_timer();
                    LayeredStep::MayBlock(self.into_stage())
                }
            }
        })
    }
}

impl Drop for JobHandle {
    fn drop(&mut self) {
        let over = State { is_over: true, ..State::default() };
        let _dropped_after_unlocking = self.0.state.with(|state| mem::replace(state, over));
    }
}

impl LayeredCall {
    /// From here until the plain handler returns, the job cannot poll the future.
    fn leave_to_timer(self: &Arc<Self>) {
        let is_woken = self.state.with(|state| {
            state.is_blocked = true;
            state.is_woken
        });
        if is_woken {
            self.wake_timer();
        }
    }

    fn run_waiting_handler(&self) {
        let plain = self.state.with(|state| {
            state.is_blocked = state.plain.is_some();
            state.plain.take()
        });
        plain.into_iter().for_each(|plain| plain(self));
    }

    /// Gives the outcome, or `None` if a plain handler has to run first.
    fn poll_for_job(self: &Arc<Self>, waker: &Waker) -> Poll<Option<Handled>> {
        let _earlier = self.state.with(|state| {
            state.is_woken = true;
            state.job.take()
        });
        if let Some(outcome) = self.poll_future() {
            return Poll::Ready(Some(outcome));
        }
        let mut waker_to_keep = Some(waker.clone());
        let (polled, is_woken) = self.state.with(|state| {
            let polled = match state.outcome.take() {
                None if state.plain.is_none() => Poll::Pending,
                outcome => Poll::Ready(outcome),
            };
            if polled.is_pending() {
                mem::swap(&mut state.job, &mut waker_to_keep);
            }
            (polled, state.is_woken && state.future.is_some())
        });
        if polled.is_pending() && is_woken {
            waker.wake_by_ref();
        }
        polled
    }

    /// Polls the future if it was woken and no other thread is polling it.
    fn poll_future(self: &Arc<Self>) -> Option<Handled> {
        let mut future = self.state.with(|state| state.future.take_if(|_| mem::take(&mut state.is_woken)))?;
        let waker = Waker::from(Arc::clone(self));
        match catch_panic(|| future.as_mut().poll(&mut task::Context::from_waker(&waker))) {
            Some(Poll::Ready(outcome)) => return Some(outcome),
            Some(Poll::Pending) => {}
            None => return Some(Err(Failure::panicked())),
        }
        let mut future = Some(future);
        self.state.with(|state| state.future = future.take_if(|_| !state.is_over));
        None
    }

    /// Ends the call while a plain handler still holds its job. Gives back an outcome that only the job can act on.
    fn respond_ahead_of_job(&self, span: &CallSpan, outcome: Handled) -> Option<Handled> {
        let run = &self.cx.run;
        if run.is_task() || outcome.as_ref().is_err_and(Failure::is_unfinished) {
            return Some(outcome);
        }
        run.session.respond(&run.service, run.request.call, span.conclude(run, outcome));
        None
    }

    fn wake_timer(self: &Arc<Self>) {
        self.cx.run.service.0.alarms.wake_soon(Arc::new(PollOnTimer(Arc::clone(self))).into());
    }

    /// Applies `change`, which says whether the future needs a poll. Then wakes the job, and the timer too if the job
    /// is blocked.
    fn update_and_wake(self: &Arc<Self>, change: impl FnOnce(&mut State) -> bool) {
        let (needs_timer, job) = self.state.with(|state| {
            let is_due = change(state);
            (is_due && state.is_blocked && state.future.is_some(), state.job.take())
        });
        if needs_timer {
            self.wake_timer();
        }
        job.into_iter().for_each(Waker::wake);
    }
}

impl Wake for LayeredCall {
    fn wake(self: Arc<Self>) {
        self.update_and_wake(|state| !mem::replace(&mut state.is_woken, true));
    }
}

impl Wake for PollOnTimer {
    fn wake(self: Arc<Self>) {
        let call = &self.0;
        if !call.state.with(|state| state.is_blocked) {
            return;
        }
        // The application's destructors run here too.
        let mut outcome = catch_panic(|| {
            let span = call.span.upgrade();
            span.in_scope(|| call.respond_ahead_of_job(&span, call.poll_future()?))
        })
        .flatten();
        call.update_and_wake(|state| {
            if state.outcome.is_none() && !state.is_over {
                state.outcome = outcome.take();
            }
            state.is_woken
        });
    }
}
