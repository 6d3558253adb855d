//! Waits for the core's futures by parking the thread.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// A waker that unparks this thread.
pub(crate) fn waker() -> Waker {
    fn fresh() -> Waker {
        Arc::new(Unpark(thread::current())).into()
    }
    thread_local!(static WAKER: Waker = fresh());
    // A client may be dropped while the thread's locals are.
    WAKER.try_with(Waker::clone).unwrap_or_else(|_| fresh())
}

pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> T {
    let (mut future, waker) = (pin!(future), waker());
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}

/// Gives `None` if the time runs out first.
pub(crate) fn block_for<T>(timeout: Duration, future: impl Future<Output = T>) -> Option<T> {
    let (mut future, waker, start) = (pin!(future), waker(), Instant::now());
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return Some(output),
            Poll::Pending => thread::park_timeout(timeout.checked_sub(start.elapsed())?),
        }
    }
}
