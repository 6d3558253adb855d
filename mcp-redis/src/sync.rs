use std::sync::{Mutex, MutexGuard, PoisonError};

/// Ignores poisoning, as nothing runs under a lock that could leave its data half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
