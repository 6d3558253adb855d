//! A runtime on the model checker's threads, with a clock that only the test moves.

use std::future::poll_fn;
use std::mem;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use shuttle::sync::{Condvar, Mutex};
use shuttle::thread;

use crate::{BoxFuture, Error, Instant, Runtime};

#[derive(Clone, Default)]
pub(super) struct TestRuntime(Arc<Mutex<Clock>>);

#[derive(Default)]
struct Clock {
    now: Instant,
    sleepers: Vec<(Instant, Waker)>,
}

impl TestRuntime {
    /// Wakes only the sleepers that are due, as waking others would hide a lost wake-up.
    pub(super) fn advance(&self, by: Duration) {
        let mut clock = self.0.lock().unwrap();
        let now = clock.now + by;
        clock.now = now;
        let due: Vec<_> = clock.sleepers.extract_if(.., |(at, _)| *at <= now).collect();
        drop(clock);
        for (_, waker) in due {
            waker.wake();
        }
    }
}

impl Runtime for TestRuntime {
    fn now(&self) -> Instant {
        self.0.lock().unwrap().now
    }

    fn sleep_until(&self, at: Instant) -> BoxFuture {
        let clock = self.0.clone();
        Box::pin(poll_fn(move |cx| {
            let mut clock = clock.lock().unwrap();
            if clock.now >= at {
                return Poll::Ready(());
            }
            clock.sleepers.push((at, cx.waker().clone()));
            Poll::Pending
        }))
    }

    fn spawn(&self, task: BoxFuture) -> Result<(), Error> {
        self.spawn_blocking(Box::new(|| block_on(task)))
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) -> Result<(), Error> {
        thread::spawn(work);
        Ok(())
    }
}

/// Polls again only after a wake-up, so that a lost one shows as a deadlock.
pub(super) fn block_on<T>(future: impl Future<Output = T>) -> T {
    let signal = Arc::new(Signal::default());
    let (mut future, waker) = (pin!(future), Waker::from(signal.clone()));
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        let is_woken = signal.is_woken.lock().unwrap();
        drop(signal.woken.wait_while(is_woken, |is_woken| !mem::take(is_woken)).unwrap());
    }
}

#[derive(Default)]
struct Signal {
    is_woken: Mutex<bool>,
    woken: Condvar,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        *self.is_woken.lock().unwrap() = true;
        self.woken.notify_one();
    }
}
