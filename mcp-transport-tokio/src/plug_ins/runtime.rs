use mcp_driver::{BoxFuture, Instant, Runtime};
use tokio::runtime::Handle;

use crate::{Error, ErrorKind};

/// A tokio runtime with IO and time enabled. Its clock is tokio's, so a test can pause it.
#[derive(Clone, Debug)]
pub struct TokioRuntime {
    handle: Option<Handle>,
    start: tokio::time::Instant,
}

impl TokioRuntime {
    /// The runtime that this is called in. Outside of one, making a client with it fails.
    pub fn current() -> Self {
        Self { handle: Handle::try_current().ok(), start: tokio::time::Instant::now() }
    }

    pub(super) fn handle(&self) -> Result<&Handle, Error> {
        let no_runtime = || Error::new(ErrorKind::Invalid, "a client must be made inside a tokio runtime");
        self.handle.as_ref().ok_or_else(no_runtime)
    }
}

impl Runtime for TokioRuntime {
    fn now(&self) -> Instant {
        Instant::ZERO + self.start.elapsed()
    }

    fn sleep_until(&self, at: Instant) -> BoxFuture {
        let _context = self.handle.as_ref().map(Handle::enter);
        Box::pin(tokio::time::sleep(at - self.now()))
    }

    fn spawn(&self, task: BoxFuture) -> Result<(), Error> {
        self.handle()?.spawn(task);
        Ok(())
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) -> Result<(), Error> {
        self.handle()?.spawn_blocking(work);
        Ok(())
    }
}
