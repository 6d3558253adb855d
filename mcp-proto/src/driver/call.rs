//! Waiting for a call's progress and result, and for notifications.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use super::Hub;
use super::hub::{State, wake};
use crate::client::{CallId, Request};
use crate::model::{Notification, Progress, ServerInfo};
use crate::{Error, ErrorKind, Object};

/// Items for one reader. When it falls behind, the oldest are dropped.
pub(super) struct Queue<T> {
    items: VecDeque<T>,
    reader: Option<Waker>,
}

pub(super) type Inbox = Queue<Notification>;

#[derive(Default)]
pub(super) struct Mailbox {
    pub(super) progress: Queue<Progress>,
    result: Option<Result<Object, Error>>,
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
        self.wake();
    }

    pub(super) fn wake(&mut self) {
        wake(&mut self.reader);
    }

    fn poll(&mut self, cx: &Context<'_>, has_ended: bool) -> Poll<Option<T>> {
        if self.items.is_empty() && !has_ended {
            self.reader = Some(cx.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(self.items.pop_front())
    }
}

impl Mailbox {
    pub(super) fn finish(&mut self, result: Result<Object, Error>) {
        self.result = Some(result);
        self.progress.wake();
    }
}

impl Hub {
    /// Starts a call.
    pub fn start<T>(&self, request: Request<T>) -> Result<Pending<T>, Error> {
        self.start_then(request, |_, _| ()).map(|(pending, ())| pending)
    }

    /// Starts a call, and runs its exchange on this thread if the driver can. That spares a caller who
    /// waits anyway two hand-offs between threads.
    pub fn start_here<T>(&self, request: Request<T>) -> Result<Pending<T>, Error> {
        let (pending, errand) = self.start_then(request, |state, id| state.lend(self, id))?;
        errand.into_iter().for_each(|errand| errand());
        Ok(pending)
    }

    fn start_then<T, U>(
        &self,
        request: Request<T>,
        then: impl FnOnce(&mut State, CallId) -> U,
    ) -> Result<(Pending<T>, U), Error> {
        self.update(|state| {
            let id = state.client.call(state.now, request)?;
            state.mailboxes.insert(id, Mailbox::default());
            let outcome = then(state, id);
            Ok((Pending { hub: self.clone(), id, is_done: false, result: PhantomData }, outcome))
        })
    }

    /// Starts to collect notifications.
    pub fn listen(&self) -> Listener {
        let key = self.peek(|state| {
            let key = state.inboxes.last_key_value().map_or(0, |(last, _)| last + 1);
            state.inboxes.insert(key, Inbox::default());
            key
        });
        Listener { hub: self.clone(), key }
    }

    /// What the server said of itself.
    pub fn server(&self) -> Option<ServerInfo> {
        self.peek(|state| state.client.server().cloned())
    }
}

/// A call in flight. Dropping it cancels the call.
#[derive(Debug)]
pub struct Pending<T> {
    hub: Hub,
    id: CallId,
    is_done: bool,
    result: PhantomData<fn() -> T>,
}

/// Cancels a call from another thread or task. It does nothing once the call has ended.
#[derive(Clone, Debug)]
pub struct Canceller {
    hub: Hub,
    id: CallId,
}

impl Canceller {
    /// Ends the call with [`ErrorKind::Cancelled`], and tells the server.
    pub fn cancel(&self) {
        self.hub.feed(|client, now| client.cancel(now, self.id));
    }
}

impl<T> Pending<T> {
    /// A handle that cancels this call.
    pub fn canceller(&self) -> Canceller {
        Canceller { hub: self.hub.clone(), id: self.id }
    }

    /// The next progress report, or `None` once the call has ended.
    pub async fn progress(&mut self) -> Option<Progress> {
        poll_fn(|cx| {
            self.hub.peek(|state| match state.mailboxes.get_mut(&self.id) {
                Some(mailbox) => mailbox.progress.poll(cx, mailbox.result.is_some()),
                None => Poll::Ready(None),
            })
        })
        .await
    }
}

impl<T: From<Object>> Future for Pending<T> {
    type Output = Result<T, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let result = std::task::ready!(self.hub.peek(|state| match state.mailboxes.get_mut(&self.id) {
            Some(Mailbox { result: None, progress }) => {
                progress.reader = Some(cx.waker().clone());
                Poll::Pending
            }
            _ => Poll::Ready(state.mailboxes.remove(&self.id).and_then(|mailbox| mailbox.result)),
        }));
        self.is_done = true;
        // The result is decoded here, on the caller's thread and with no lock held.
        Poll::Ready(
            result
                .unwrap_or_else(|| Err(Error::new(ErrorKind::Invalid, "the result was taken already")))
                .map(T::from),
        )
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        if !self.is_done {
            self.hub.update(|state| {
                state.mailboxes.remove(&self.id);
                state.client.cancel(state.now, self.id);
            });
        }
    }
}

/// Collects notifications until it is dropped.
#[derive(Debug)]
pub struct Listener {
    hub: Hub,
    key: u64,
}

impl Listener {
    /// The next notification, or `None` once the client has closed.
    pub fn poll_next(&mut self, cx: &Context<'_>) -> Poll<Option<Notification>> {
        self.hub.peek(|state| {
            let has_ended = state.is_over();
            state.inboxes.get_mut(&self.key).map_or(Poll::Ready(None), |inbox| inbox.poll(cx, has_ended))
        })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.hub.peek(|state| state.inboxes.remove(&self.key));
    }
}
