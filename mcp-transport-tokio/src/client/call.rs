use std::pin::Pin;
use std::task::{Context, Poll};

use crate::model::{Notification, Progress};
use crate::{Canceller, Error, Object};

/// A call in flight. Await it for the result; dropping it cancels the call.
///
/// ```no_run
/// # use mcp_transport_tokio::{Client, Error, Request};
/// # async fn run(client: Client) -> Result<(), Error> {
/// let mut call = client.start(Request::call_tool("reindex", ()).with_progress())?;
/// while let Some(report) = call.progress().await {
///     eprintln!("{} done", report.progress());
/// }
/// println!("{}", call.await?.text());
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "dropping a call cancels it"]
pub struct Call<T>(pub(super) mcp_driver::Call<T>);

impl<T: From<Object>> Call<T> {
    /// Waits for the next progress report. `None` means that the call has ended.
    pub async fn progress(&mut self) -> Option<Progress> {
        self.0.progress().await
    }

    /// A handle that cancels the call from another task.
    pub fn canceller(&self) -> Canceller {
        self.0.canceller()
    }
}

impl<T: From<Object>> Future for Call<T> {
    type Output = Result<T, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(cx)
    }
}

/// A server's notifications, in order, until the client closes. A reader that falls behind by more than
/// [the limit](crate::Limits::with_events) loses the oldest.
#[derive(Debug)]
pub struct Notifications(pub(super) mcp_driver::Notifications);

impl Notifications {
    /// Waits for the next one. Dropping this future loses nothing.
    pub async fn next(&mut self) -> Option<Notification> {
        self.0.next().await
    }

    /// For making a `Stream`.
    pub fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Notification>> {
        self.0.poll_next(cx)
    }
}
