use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks state that stays consistent even if a holder panicked.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The primitives of `park` and the server's pool. `tests/locking/run` swaps them for those of a model checker.
#[cfg(not(all(test, model_check)))]
pub(crate) mod checked {
    pub(crate) use std::sync::atomic::AtomicBool;
    #[cfg(feature = "server")]
    pub(crate) use std::sync::{Condvar, Mutex};
    pub(crate) use std::{thread, thread_local};

    #[cfg(feature = "server")]
    pub(crate) use super::lock;
}

#[cfg(all(test, model_check))]
pub(crate) mod checked;
