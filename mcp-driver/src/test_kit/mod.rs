//! Tells the author of a plug-in which of its duties it breaks.
//!
//! Each check drives a real client against servers of its own on loopback. It blocks, so on an async
//! runtime call it from a thread that may, while the runtime runs. A plug-in that keeps its duties passes
//! in moments; a broken duty may take the kit's whole timeout of 10 s to show.
//!
//! ```no_run
//! # use mcp_driver::{HttpClient, Runtime};
//! # fn test(runtime: impl Runtime + Clone, http: impl HttpClient + Clone) {
//! mcp_driver::test_kit::check_http_client(runtime, http).unwrap();
//! # }
//! ```

mod http;
mod launcher;
mod runtime;
mod server;

use std::fmt;
use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;
use std::time::{Duration, Instant};

pub use http::check_http_client;
pub use launcher::check_launcher;
pub use runtime::check_runtime;

use crate::Config;
use crate::model::Version;

/// How long anything may take that a sound plug-in does at once.
const TIMEOUT: Duration = Duration::from_secs(10);

/// Something that a plug-in must do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Duty {
    /// Pass on a request or a command, and its answer, as they are.
    PassOnUnchanged,
    /// Send each request once.
    SendOnce,
    /// Follow no redirect.
    FollowNoRedirect,
    /// Hang up on an exchange that is aborted.
    HangUpOnAbort,
    /// Say `NotSent` only if no byte was written, and `Complete` only if the whole response came.
    ReportWhatWasSent,
    /// Report a response of any status.
    ReportEveryStatus,
    /// Report a body as it arrives.
    StreamTheBody,
    /// Return without blocking, and run things side by side.
    RunSideBySide,
    /// Report the end of an exchange or a process.
    ReportTheEnd,
    /// Honour an endpoint's network settings, or refuse the endpoint.
    HonourNetworkSettings,
    /// End a process that is to be killed.
    Kill,
    /// Run what is spawned.
    RunTasks,
    /// Wake a sleeper when its time has come, and no sooner.
    KeepTime,
}

/// The duties that a plug-in breaks. It prints what was seen of each.
pub struct Report(Vec<(Duty, String)>);

impl Report {
    /// Whether this duty is among them.
    pub fn breaks(&self, duty: Duty) -> bool {
        self.duties().any(|broken| broken == duty)
    }

    /// Each of them.
    pub fn duties(&self) -> impl Iterator<Item = Duty> {
        self.0.iter().map(|(duty, _)| *duty)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the plug-in breaks these duties:")?;
        self.0.iter().try_for_each(|(duty, seen)| write!(f, "\n- {duty:?}: {seen}"))
    }
}

/// As `Display`, which is what a test that unwraps should show.
impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Report {}

/// What was seen, if the duty is broken.
type Outcome = Result<(), crate::Cause>;

/// Checks that run side by side, each on a thread, so that one that hangs hides no other.
#[derive(Default)]
struct Checks(Vec<(Duty, mpsc::Receiver<Outcome>)>);

impl Checks {
    fn start(&mut self, duty: Duty, check: impl FnOnce() -> Outcome + Send + 'static) {
        let (report, outcome) = mpsc::channel();
        thread::spawn(move || report.send(check()));
        self.0.push((duty, outcome));
    }

    fn finish(self) -> Result<(), Report> {
        let (deadline, mut broken) = (Instant::now() + TIMEOUT * 3, Vec::new());
        for (duty, outcome) in self.0 {
            match outcome.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(Ok(())) => {}
                Ok(Err(seen)) => broken.push((duty, seen.to_string())),
                Err(_) => {
                    broken.push((duty, "the check never ended, so the plug-in blocks or panics".into()))
                }
            }
        }
        if broken.is_empty() { Ok(()) } else { Err(Report(broken)) }
    }
}

fn require(holds: bool, seen: impl Into<String>) -> Outcome {
    if holds { Ok(()) } else { Err(seen.into().into()) }
}

/// In this revision a call is one exchange, and hanging up cancels it.
fn config() -> Config {
    let config = Config::new().with_protocol_version(Version::V2026_07_28);
    config.with_timeout(TIMEOUT).with_connect_timeout(TIMEOUT)
}

/// Waits on this thread, so that the kit relies on the plug-in's runtime as little as it can.
fn wait<T>(future: impl Future<Output = T>) -> T {
    struct Unpark(thread::Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let (mut future, waker) = (pin!(future), Waker::from(Arc::new(Unpark(thread::current()))));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            // A plug-in that parks this thread too may have used up the wakeup.
            Poll::Pending => thread::park_timeout(Duration::from_millis(50)),
        }
    }
}
