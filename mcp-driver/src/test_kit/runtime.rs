//! The checks of a runtime.

use std::sync::mpsc;
use std::time::Duration;

use super::{Checks, Duty, Report, TIMEOUT, require};
use crate::Runtime;

/// Checks a [`Runtime`] whose clock runs by itself.
pub fn check_runtime(runtime: impl Runtime + Clone) -> Result<(), Report> {
    let mut checks = Checks::default();

    let own = runtime.clone();
    checks.start(Duty::RunTasks, move || {
        let (report, ran) = mpsc::channel();
        own.spawn(Box::pin(std::future::pending()))?;
        let from_task = report.clone();
        own.spawn(Box::pin(async move { _ = from_task.send(()) }))?;
        require(ran.recv_timeout(TIMEOUT).is_ok(), "a task did not run while another one waited")?;
        own.spawn_blocking(Box::new(move || _ = report.send(())))?;
        require(ran.recv_timeout(TIMEOUT).is_ok(), "blocking work did not run")
    });

    checks.start(Duty::KeepTime, move || {
        let ((report, woke), own) = (mpsc::channel(), runtime.clone());
        let at = runtime.now() + Duration::from_millis(200);
        runtime.spawn(Box::pin(async move {
            own.sleep_until(at).await;
            _ = report.send(own.now());
        }))?;
        let now = woke.recv_timeout(TIMEOUT).map_err(|_| "a sleeper was never woken")?;
        // Some timers round down to a millisecond.
        require(at - now <= Duration::from_millis(2), format!("a sleeper was woken {:?} early", at - now))
    });
    checks.finish()
}
