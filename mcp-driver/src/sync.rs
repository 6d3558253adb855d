//! Locks, and guards around code that is not ours.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};

/// Locks state that stays consistent even if a holder panicked.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives `None` if `work` panics.
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

/// Gives `None` if polling `work` panics.
pub(crate) async fn catch_async_panic<T>(work: impl Future<Output = T>) -> Option<T> {
    let mut work = pin!(work);
    poll_fn(|cx| catch_panic(|| work.as_mut().poll(cx)).map_or(Poll::Ready(None), |poll| poll.map(Some)))
        .await
}

/// Runs `work`, and gives `None` as soon as `poll_stop` is ready instead.
pub(crate) async fn run_until<T>(
    mut poll_stop: impl FnMut(&Context<'_>) -> Poll<()>,
    work: impl Future<Output = T>,
) -> Option<T> {
    let mut work = pin!(work);
    poll_fn(|cx| match poll_stop(cx) {
        Poll::Ready(()) => Poll::Ready(None),
        Poll::Pending => work.as_mut().poll(cx).map(Some),
    })
    .await
}

/// The primitives of the shared client. `tests/locking/run` swaps them for those of a model checker.
#[cfg(not(all(test, model_check)))]
pub(crate) mod checked {
    pub(crate) use std::sync::Mutex;
    pub(crate) use std::thread_local;

    pub(crate) use super::lock;
}

#[cfg(all(test, model_check))]
pub(crate) mod checked {
    pub(crate) use shuttle::sync::Mutex;
    pub(crate) use shuttle::thread_local;

    pub(crate) fn lock<T>(mutex: &Mutex<T>) -> shuttle::sync::MutexGuard<'_, T> {
        mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}
