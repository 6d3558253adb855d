use std::pin::Pin;
use std::time::{Duration, UNIX_EPOCH};

use crate::{Error, Instant};

/// A future that any thread may run.
pub type BoxFuture<T = ()> = Pin<Box<dyn Future<Output = T> + Send>>;

/// A clock, and a place to run things.
///
/// A client spawns one task for its timer, which lives until the client has closed, and one for each run
/// of a handler. If the runtime drops the timer's task, the client closes and its calls fail.
///
/// Any method may be called from any thread that uses the client.
pub trait Runtime: Send + Sync + 'static {
    /// Reads a monotonic clock. Pick any start, and give `Instant::ZERO + start.elapsed()`.
    fn now(&self) -> Instant;

    /// A future that is ready once [`now`](Self::now) has reached `at`, which is at most an hour away.
    fn sleep_until(&self, at: Instant) -> BoxFuture;

    /// Runs a task to its end, in the background.
    fn spawn(&self, task: BoxFuture) -> Result<(), Error>;

    /// Runs code that may block, such as a credential store's, where it holds up no task.
    ///
    /// A runtime with one thread and no others, as in a browser, may run it at once.
    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) -> Result<(), Error>;

    /// The time since 1970, by which stored tokens expire. The default asks the standard library, which
    /// has no calendar in a browser.
    fn unix_time(&self) -> Duration {
        UNIX_EPOCH.elapsed().unwrap_or_default()
    }
}
