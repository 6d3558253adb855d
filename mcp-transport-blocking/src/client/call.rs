use std::time::Duration;

use super::Client;
use crate::model::{Notification, Progress};
use crate::park::{block_for, block_on};
use crate::{Canceller, Error, ErrorKind, Object};

/// A call in flight. Dropping it cancels the call.
///
/// ```no_run
/// # use mcp_transport_blocking::{Client, Request};
/// # let client = Client::connect("http://127.0.0.1:9382/mcp")?;
/// let mut call = client.start(Request::call_tool("reindex", ()).with_progress())?;
/// while let Some(report) = call.progress() {
///     eprintln!("{} done", report.progress());
/// }
/// println!("{}", call.wait()?.text());
/// # Ok::<(), mcp_transport_blocking::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping a call cancels it"]
pub struct Call<T> {
    pub(super) call: mcp_driver::Call<T>,
    pub(super) _client: Client,
}

impl<T: From<Object>> Call<T> {
    /// Waits for the next progress report. `None` means that the call has ended.
    pub fn progress(&mut self) -> Option<Progress> {
        block_on(self.call.progress())
    }

    /// A handle that cancels the call from another thread.
    pub fn canceller(&self) -> Canceller {
        self.call.canceller()
    }

    /// Waits for the result.
    pub fn wait(self) -> Result<T, Error> {
        block_on(self.call)
    }
}

/// A server's notifications, in order, until the client closes. A reader that falls behind by more than
/// [the limit](crate::Limits::with_events) loses the oldest.
#[derive(Debug)]
pub struct Notifications(pub(super) mcp_driver::Notifications);

impl Notifications {
    /// Like `next`, but fails with [`ErrorKind::Timeout`] when the time is up.
    pub fn next_within(&mut self, timeout: Duration) -> Result<Option<Notification>, Error> {
        block_for(timeout, self.0.next())
            .ok_or_else(|| Error::new(ErrorKind::Timeout, format!("no notification came within {timeout:?}")))
    }
}

impl Iterator for Notifications {
    type Item = Notification;

    fn next(&mut self) -> Option<Notification> {
        block_on(self.0.next())
    }
}
