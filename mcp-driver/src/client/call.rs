//! Waiting for a call's progress and result, and for notifications.

use std::future::poll_fn;
use std::marker::PhantomData;
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use mcp_proto::client::CallId;

use super::Client;
use crate::model::{Notification, Progress};
use crate::shared::{SharedClient, State};
use crate::{Error, ErrorKind, Object};

/// A call in flight. Await it for the result; dropping it cancels the call.
///
/// ```no_run
/// # use mcp_driver::{Client, Error, Request};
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
pub struct Call<T> {
    client: Client,
    id: CallId,
    is_done: bool,
    result: PhantomData<fn() -> T>,
}

/// Cancels a call from another thread or task. It does nothing once the call has ended.
#[derive(Clone, Debug)]
pub struct Canceller {
    client: SharedClient,
    id: CallId,
}

/// A server's notifications, in order, until the client closes. A reader that falls behind by more than
/// [the limit](crate::Limits::with_events) loses the oldest.
#[derive(Debug)]
pub struct Notifications {
    client: SharedClient,
    key: u64,
}

impl<T> Call<T> {
    pub(super) fn new(client: Client, id: CallId) -> Self {
        Self { client, id, is_done: false, result: PhantomData }
    }

    /// Waits for the next progress report. `None` means that the call has ended.
    pub async fn progress(&mut self) -> Option<Progress> {
        poll_fn(|cx| {
            let mut waker = Some(cx.waker().clone());
            self.client.shared().read(|state| match state.calls.get_mut(&self.id) {
                Some(call) => call.progress.poll(&mut waker, call.result.is_some()),
                None => Poll::Ready(None),
            })
        })
        .await
    }

    /// A handle that cancels the call from another task.
    pub fn canceller(&self) -> Canceller {
        Canceller { client: self.client.shared().clone(), id: self.id }
    }
}

impl<T: From<Object>> Future for Call<T> {
    type Output = Result<T, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut waker = Some(cx.waker().clone());
        let ended = ready!(self.client.shared().read(|state| match state.calls.get_mut(&self.id) {
            Some(call) if call.result.is_none() => {
                mem::swap(&mut call.progress.reader, &mut waker);
                Poll::Pending
            }
            _ => Poll::Ready(state.calls.remove(&self.id)),
        }));
        self.is_done = true;
        let taken = || Err(Error::new(ErrorKind::Invalid, "the result was taken already"));
        // The result is decoded here, on the caller's thread and with no lock held.
        Poll::Ready(ended.and_then(|call| call.result).unwrap_or_else(taken).map(T::from))
    }
}

impl<T> Drop for Call<T> {
    fn drop(&mut self) {
        if !self.is_done {
            let _dropped_after_unlocking = self.client.shared().update(|state| {
                state.machine.cancel(state.now, self.id);
                state.calls.remove(&self.id)
            });
        }
    }
}

impl Canceller {
    /// Ends the call with [`ErrorKind::Cancelled`], and tells the server.
    pub fn cancel(&self) {
        self.client.feed(|machine, now| machine.cancel(now, self.id));
    }
}

impl Notifications {
    pub(super) fn new(client: SharedClient) -> Self {
        let key = client.read(State::add_notification_queue);
        Self { client, key }
    }

    /// Waits for the next one. Dropping this future loses nothing.
    pub async fn next(&mut self) -> Option<Notification> {
        poll_fn(|cx| self.poll_next(cx)).await
    }

    /// For making a `Stream`.
    pub fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Notification>> {
        let mut waker = Some(cx.waker().clone());
        self.client.read(|state| {
            let has_ended = state.is_closed();
            match state.notification_queues.get_mut(&self.key) {
                Some(queue) => queue.poll(&mut waker, has_ended),
                None => Poll::Ready(None),
            }
        })
    }
}

impl Drop for Notifications {
    fn drop(&mut self) {
        let _dropped_after_unlocking = self.client.read(|state| state.notification_queues.remove(&self.key));
    }
}
