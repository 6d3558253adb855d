//! The primitives of shuttle, which chooses the thread that goes on at each use of one. See `tests/locking/run`.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LockResult, PoisonError};
use std::time::Duration;

use shuttle::scheduler::{PctScheduler, RandomScheduler};
pub(crate) use shuttle::sync::Mutex;
use shuttle::sync::MutexGuard;
pub(crate) use shuttle::sync::atomic::AtomicBool;
use shuttle::{Config, Runner};
pub(crate) use shuttle::{thread, thread_local};

const SEED: u64 = 1;
/// For each scenario.
const SCHEDULES: usize = 2000;

/// Runs a scenario under many schedules, the same ones each time. It fails if one panics or leaves a thread waiting.
pub(crate) fn check(scenario: impl Fn() + Clone + Send + Sync + 'static) {
    let mut config = Config::new();
    config.stack_size = 1 << 20;
    Runner::new(RandomScheduler::new_from_seed(SEED, SCHEDULES / 2), config.clone()).run(scenario.clone());
    // This one lets a thread run for long and then stops it at a few points, which random choices seldom do.
    Runner::new(PctScheduler::new_from_seed(SEED, 3, SCHEDULES / 2), config).run(scenario);
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// shuttle has no clock, so a wait times out when the test says so.
#[derive(Default)]
pub(crate) struct Condvar {
    inner: shuttle::sync::Condvar,
    timeouts: AtomicUsize,
}

impl Condvar {
    /// Ends the waits that are under way, as if their time had run out.
    pub(crate) fn time_out(&self) {
        self.timeouts.fetch_add(1, Ordering::SeqCst);
        self.inner.notify_all();
    }

    pub(crate) fn wait_timeout_while<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        _: Duration,
        mut is_waiting: impl FnMut(&mut T) -> bool,
    ) -> LockResult<(MutexGuard<'a, T>, ())> {
        let timeouts = self.timeouts.load(Ordering::SeqCst);
        let waited = self
            .inner
            .wait_while(guard, |it| is_waiting(it) && self.timeouts.load(Ordering::SeqCst) == timeouts);
        Ok((waited.unwrap_or_else(PoisonError::into_inner), ()))
    }

    pub(crate) fn notify_one(&self) {
        self.inner.notify_one();
    }

    pub(crate) fn notify_all(&self) {
        self.inner.notify_all();
    }
}
