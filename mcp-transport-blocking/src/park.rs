//! Waits for futures by parking the thread.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use crate::sync::checked::thread::{self, Thread};
use crate::sync::checked::{self, AtomicBool};

checked::thread_local! {
    /// Kept for the next wait, so that waiting allocates nothing.
    static SPARE_SIGNALS: RefCell<Vec<Arc<Signal>>> = const { RefCell::new(Vec::new()) };
    /// The waits that are under way on this thread, the innermost last.
    static WAITS: RefCell<Vec<Wait>> = const { RefCell::new(Vec::new()) };
}

/// A thread has one token for `unpark`, which a nested wait or a handler's own `park` may use up. So each
/// wait has a flag of its own, and the token only makes the thread look at it.
struct Signal {
    thread: Thread,
    is_woken: AtomicBool,
}

/// When the sleeps inside one wait want it to poll again.
struct Wait {
    waker: Waker,
    alarm: Option<Instant>,
}

/// Runs a future on this thread until it ends.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    let parker = Parker::new();
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&parker.waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => parker.park(),
        }
    }
}

/// A waker that only unparks this thread, for a loop that polls, parks and runs nothing else in between.
#[cfg(feature = "server")]
pub(crate) fn waker() -> Waker {
    Parker::new().waker.clone()
}

/// Gives `None` if the time runs out first.
pub(crate) fn block_for<T>(timeout: Duration, future: impl Future<Output = T>) -> Option<T> {
    let (mut future, mut timeout) = (pin!(future), pin!(sleep(timeout)));
    block_on(poll_fn(|cx| match future.as_mut().poll(cx) {
        Poll::Ready(output) => Poll::Ready(Some(output)),
        Poll::Pending => timeout.as_mut().poll(cx).map(|()| None),
    }))
}

/// Under [`block_on`] this only shortens the thread's parking. Another executor's task needs a thread to wake it.
pub(crate) fn sleep(duration: Duration) -> impl Future<Output = ()> + Send {
    let until = Instant::now().checked_add(duration);
    let mut timer_thread_waker: Option<Waker> = None;
    poll_fn(move |cx| {
        let Some(until) = until else { return Poll::Pending };
        if until <= Instant::now() {
            return Poll::Ready(());
        }
        if !set_alarm(cx.waker(), until)
            && !timer_thread_waker.as_ref().is_some_and(|it| it.will_wake(cx.waker()))
        {
            let waker = timer_thread_waker.insert(cx.waker().clone()).clone();
            thread::spawn(move || {
                thread::sleep(until.saturating_duration_since(Instant::now()));
                waker.wake();
            });
        }
        Poll::Pending
    })
}

/// Says whether `waker` is that of this thread's innermost wait.
fn set_alarm(waker: &Waker, at: Instant) -> bool {
    let set = WAITS.try_with(|waits| {
        let mut waits = waits.borrow_mut();
        let wait = waits.last_mut().filter(|wait| wait.waker.data() == waker.data())?;
        wait.alarm = Some(wait.alarm.map_or(at, |alarm| alarm.min(at)));
        Some(())
    });
    matches!(set, Ok(Some(())))
}

/// One wait. A client may be dropped while the thread's locals are, so none of them has to be there.
struct Parker {
    signal: Arc<Signal>,
    waker: Waker,
}

impl Parker {
    fn new() -> Self {
        let spare = SPARE_SIGNALS.try_with(|spare| spare.borrow_mut().pop()).ok().flatten();
        let signal =
            spare.unwrap_or_else(|| Arc::new(Signal { thread: thread::current(), is_woken: false.into() }));
        let waker = Waker::from(signal.clone());
        let _thread_is_ending =
            WAITS.try_with(|waits| waits.borrow_mut().push(Wait { waker: waker.clone(), alarm: None }));
        Self { signal, waker }
    }

    fn park(&self) {
        let alarm = WAITS.try_with(|waits| waits.borrow_mut().last_mut()?.alarm.take()).ok().flatten();
        while !self.signal.is_woken.swap(false, Ordering::Acquire) {
            match alarm.map(|at| at.saturating_duration_since(Instant::now())) {
                None => thread::park(),
                Some(Duration::ZERO) => return,
                Some(left) => thread::park_timeout(left),
            }
        }
    }
}

impl Drop for Parker {
    fn drop(&mut self) {
        let _thread_is_ending = WAITS.try_with(|waits| waits.borrow_mut().pop());
        let _thread_is_ending = SPARE_SIGNALS.try_with(|spare| spare.borrow_mut().push(self.signal.clone()));
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.is_woken.store(true, Ordering::Release);
        self.thread.unpark();
    }
}

#[cfg(not(model_check))]
#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    /// Wakes itself, lets `uses_token` take the thread's token, and is ready when it is polled again.
    fn is_polled_again(uses_token: fn()) -> bool {
        let (done, outcome) = mpsc::channel();
        thread::spawn(move || {
            let mut is_first = true;
            block_on(poll_fn(|cx| {
                if !std::mem::take(&mut is_first) {
                    return Poll::Ready(());
                }
                cx.waker().wake_by_ref();
                uses_token();
                Poll::Pending
            }));
            done.send(())
        });
        outcome.recv_timeout(Duration::from_secs(30)).is_ok()
    }

    #[test]
    fn a_wakeup_survives_a_nested_wait_and_a_foreign_park() {
        assert!(is_polled_again(|| block_on(sleep(Duration::from_millis(1)))));
        assert!(is_polled_again(thread::park));
    }

    #[test]
    fn a_sleep_wakes_another_executors_task() {
        struct Report(mpsc::Sender<()>);
        impl Wake for Report {
            fn wake(self: Arc<Self>) {
                self.0.send(()).unwrap();
            }
        }
        let (report, woken) = mpsc::channel();
        let (waker, mut sleep) =
            (Waker::from(Arc::new(Report(report))), pin!(sleep(Duration::from_millis(20))));
        while sleep.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
            woken.recv_timeout(Duration::from_secs(30)).unwrap();
        }
    }
}

#[cfg(model_check)]
#[cfg(test)]
mod model_check {
    use super::*;
    use crate::sync::checked::check;

    /// Is ready once a thread that it starts has woken it.
    fn woken_by_another_thread() -> impl Future<Output = ()> {
        let (is_done, mut has_started) = (Arc::new(AtomicBool::new(false)), false);
        poll_fn(move |cx| {
            if !std::mem::replace(&mut has_started, true) {
                let (is_done, waker) = (is_done.clone(), cx.waker().clone());
                thread::spawn(move || {
                    is_done.store(true, Ordering::SeqCst);
                    waker.wake();
                });
            }
            if is_done.load(Ordering::SeqCst) { Poll::Ready(()) } else { Poll::Pending }
        })
    }

    #[test]
    fn a_late_wakeup_of_one_wait_does_not_harm_the_next() {
        check(|| {
            block_on(woken_by_another_thread());
            block_on(woken_by_another_thread());
        });
    }

    #[test]
    fn a_wakeup_during_a_nested_wait_is_not_lost() {
        check(|| {
            let mut outer = pin!(woken_by_another_thread());
            block_on(poll_fn(|cx| {
                let polled = outer.as_mut().poll(cx);
                block_on(woken_by_another_thread());
                polled
            }));
        });
    }
}
