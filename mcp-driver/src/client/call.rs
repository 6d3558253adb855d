//! Waiting for a call's progress and result, and for notifications.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use mcp_proto::client::CallId;

use super::Client;
use super::shared::SharedClient;
use super::state::State;
use crate::model::{Notification, Progress};
use crate::{Error, ErrorKind, Object, Request};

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

/// What has come for one call.
#[derive(Default)]
pub(super) struct Mailbox {
    pub(super) progress: Queue<Progress>,
    pub(super) result: Option<Result<Object, Error>>,
}

/// Items for one reader. When it falls behind, the oldest are dropped.
pub(super) struct Queue<T> {
    items: VecDeque<T>,
    pub(super) reader: Option<Waker>,
}

impl State {
    pub(super) fn start_call<T>(&mut self, request: Request<T>) -> Result<CallId, Error> {
        let id = self.machine.call(self.now, request)?;
        self.calls.insert(id, Mailbox::default());
        Ok(id)
    }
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
                Some(mailbox) => mailbox.progress.poll(&mut waker, mailbox.result.is_some()),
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
        let mailbox = ready!(self.client.shared().read(|state| match state.calls.get_mut(&self.id) {
            Some(Mailbox { result: None, progress }) => {
                mem::swap(&mut progress.reader, &mut waker);
                Poll::Pending
            }
            _ => Poll::Ready(state.calls.remove(&self.id)),
        }));
        self.is_done = true;
        let taken = || Err(Error::new(ErrorKind::Invalid, "the result was taken already"));
        // The result is decoded here, on the caller's thread and with no lock held.
        Poll::Ready(mailbox.and_then(|mailbox| mailbox.result).unwrap_or_else(taken).map(T::from))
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
        let key = client.read(|state| {
            let key = state.listeners.last_key_value().map_or(0, |(last, _)| last + 1);
            state.listeners.insert(key, Queue::default());
            key
        });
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
            match state.listeners.get_mut(&self.key) {
                Some(queue) => queue.poll(&mut waker, has_ended),
                None => Poll::Ready(None),
            }
        })
    }
}

impl Drop for Notifications {
    fn drop(&mut self) {
        let _dropped_after_unlocking = self.client.read(|state| state.listeners.remove(&self.key));
    }
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { items: VecDeque::new(), reader: None }
    }
}

impl<T> Queue<T> {
    pub(super) fn push(&mut self, item: T, limit: usize) {
        if self.items.len() >= limit {
            self.items.pop_front();
        }
        self.items.push_back(item);
    }

    fn poll(&mut self, waker: &mut Option<Waker>, has_ended: bool) -> Poll<Option<T>> {
        if self.items.is_empty() && !has_ended {
            mem::swap(&mut self.reader, waker);
            return Poll::Pending;
        }
        Poll::Ready(self.items.pop_front())
    }
}
