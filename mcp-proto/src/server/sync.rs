//! Locks and panic handling: all that the server takes from `std`.
//!
//! Without `std` a lock is a critical section, which cannot be held by a guard in safe code, so every lock
//! takes a closure. That closure runs no code of the application and wakes no waker: either could come back
//! for the same lock.

pub(crate) use platform::{Mutex, RwLock, catch_panic};

#[cfg(feature = "std")]
mod platform {
    use core::panic::AssertUnwindSafe;
    use std::sync::PoisonError;

    /// Poisoning is ignored, as no code of the application runs under a lock.
    #[derive(Debug, Default)]
    pub(crate) struct Mutex<T>(std::sync::Mutex<T>);

    impl<T> Mutex<T> {
        pub(crate) fn new(value: T) -> Self {
            Self(std::sync::Mutex::new(value))
        }

        pub(crate) fn with<R>(&self, access: impl FnOnce(&mut T) -> R) -> R {
            access(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
        }
    }

    #[derive(Debug, Default)]
    pub(crate) struct RwLock<T>(std::sync::RwLock<T>);

    impl<T> RwLock<T> {
        pub(crate) fn read<R>(&self, access: impl FnOnce(&T) -> R) -> R {
            access(&self.0.read().unwrap_or_else(PoisonError::into_inner))
        }

        pub(crate) fn write<R>(&self, access: impl FnOnce(&mut T) -> R) -> R {
            access(&mut self.0.write().unwrap_or_else(PoisonError::into_inner))
        }
    }

    /// Runs the application's code. `None` means that it panicked, which the panic hook has reported.
    pub(crate) fn catch_panic<T>(run: impl FnOnce() -> T) -> Option<T> {
        std::panic::catch_unwind(AssertUnwindSafe(run)).ok()
    }
}

#[cfg(not(feature = "std"))]
mod platform {
    use core::cell::RefCell;

    #[derive(Debug)]
    pub(crate) struct Mutex<T>(critical_section::Mutex<RefCell<T>>);

    impl<T> Mutex<T> {
        pub(crate) fn new(value: T) -> Self {
            Self(critical_section::Mutex::new(RefCell::new(value)))
        }

        pub(crate) fn with<R>(&self, access: impl FnOnce(&mut T) -> R) -> R {
            critical_section::with(|section| access(&mut self.0.borrow_ref_mut(section)))
        }
    }

    impl<T: Default> Default for Mutex<T> {
        fn default() -> Self {
            Self::new(T::default())
        }
    }

    /// A critical section has room for one reader only.
    #[derive(Debug, Default)]
    pub(crate) struct RwLock<T>(Mutex<T>);

    impl<T> RwLock<T> {
        pub(crate) fn read<R>(&self, access: impl FnOnce(&T) -> R) -> R {
            self.0.with(|value| access(value))
        }

        pub(crate) fn write<R>(&self, access: impl FnOnce(&mut T) -> R) -> R {
            self.0.with(access)
        }
    }

    /// A panic cannot be caught here. It goes to the program's panic handler.
    pub(crate) fn catch_panic<T>(run: impl FnOnce() -> T) -> Option<T> {
        Some(run())
    }
}

/// A value that is set at most once, and read as a copy.
#[derive(Debug)]
pub(crate) struct OnceLock<T>(Mutex<Option<T>>);

impl<T: Clone> OnceLock<T> {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(None))
    }

    pub(crate) fn get(&self) -> Option<T> {
        self.0.with(|value| value.clone())
    }

    pub(crate) fn get_or_init(&self, init: impl FnOnce() -> T) -> T {
        self.0.with(|value| value.get_or_insert_with(init).clone())
    }
}
