use std::thread;

use mcp_driver::{BoxFuture, Instant, Runtime};

use crate::park::{block_on, sleep};
use crate::{Error, ErrorKind};

/// A runtime with no executor: each task gets a thread.
#[derive(Clone, Debug)]
pub struct ThreadRuntime {
    start: std::time::Instant,
}

impl ThreadRuntime {
    /// A runtime whose clock starts now.
    pub fn new() -> Self {
        Self { start: std::time::Instant::now() }
    }
}

impl Default for ThreadRuntime {
    fn default() -> Self {
        Self::new()
    }
}

impl Runtime for ThreadRuntime {
    fn now(&self) -> Instant {
        Instant::ZERO + self.start.elapsed()
    }

    fn sleep_until(&self, at: Instant) -> BoxFuture {
        Box::pin(sleep(at - self.now()))
    }

    fn spawn(&self, task: BoxFuture) -> Result<(), Error> {
        spawn("mcp-task", move || block_on(task))
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) -> Result<(), Error> {
        spawn("mcp-task", work)
    }
}

pub(super) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    let spawned = thread::Builder::new().name(name.into()).spawn(work);
    spawned.map(drop).map_err(|cause| Error::new(ErrorKind::Io, "cannot start a thread").with_source(cause))
}
