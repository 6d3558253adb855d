//! The browser's clocks, timers and event loop.

use std::time::Duration;

use gloo_timers::future::TimeoutFuture;
use mcp_driver::{BoxFuture, Error, Instant, Runtime};
use send_wrapper::SendWrapper;

pub struct Browser {
    start: web_time::Instant,
}

impl Browser {
    pub fn new() -> Self {
        Self { start: web_time::Instant::now() }
    }
}

impl Runtime for Browser {
    fn now(&self) -> Instant {
        Instant::ZERO + self.start.elapsed()
    }

    fn sleep_until(&self, at: Instant) -> BoxFuture {
        let milliseconds = (at - self.now()).as_nanos().div_ceil(1_000_000);
        // A JavaScript value is not `Send`. A page has one thread, so the wrapper's check always passes.
        Box::pin(SendWrapper::new(TimeoutFuture::new(milliseconds as u32)))
    }

    fn spawn(&self, task: BoxFuture) -> Result<(), Error> {
        wasm_bindgen_futures::spawn_local(task);
        Ok(())
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) -> Result<(), Error> {
        work();
        Ok(())
    }

    fn unix_time(&self) -> Duration {
        web_time::UNIX_EPOCH.elapsed().unwrap_or_default()
    }
}
