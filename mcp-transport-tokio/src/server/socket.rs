//! Notes what happens on a connection, so that one timer for all connections can find those that have stalled.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Sleep, sleep};

use crate::sync::lock;

/// How long a client may go on sending a request that was refused, so that it gets to read the refusal.
const LINGER: Duration = Duration::from_secs(2);
/// Up to this size, joining a head and its body costs less than the kernel's longer way for a write in parts.
const SMALL_WRITE: usize = 1024;

#[derive(Debug, Default)]
pub(super) struct Activity {
    /// The requests that wait for the server.
    busy: AtomicUsize,
    is_write_blocked: AtomicBool,
    /// Counts each request and each write. Bytes that come in do not count, or a client could keep
    /// its connection by sending a head slowly.
    steps: AtomicUsize,
    may_have_unread: AtomicBool,
    is_draining: AtomicBool,
    /// Wakes the connection's task.
    waker: Mutex<Option<Waker>>,
}

impl Activity {
    /// Has [`drain`](Self::drain) wake this task. A channel would take a lock each time that the task is polled.
    pub(super) async fn register(&self) {
        let waker = poll_fn(|task| Poll::Ready(task.waker().clone())).await;
        *lock(&self.waker) = Some(waker);
    }

    /// Asks the connection to end once its requests are answered.
    pub(super) fn drain(&self) {
        self.is_draining.store(true, Relaxed);
        let waker = lock(&self.waker).clone();
        if let Some(waker) = waker {
            waker.wake();
        }
    }

    pub(super) fn is_draining(&self) -> bool {
        self.is_draining.load(Relaxed)
    }

    /// Whether the peer should send a request or read a reply.
    pub(super) fn is_waiting_for_peer(&self) -> bool {
        self.busy.load(Relaxed) == 0 || self.is_write_blocked.load(Relaxed)
    }

    pub(super) fn steps(&self) -> usize {
        self.steps.load(Relaxed)
    }

    /// Whether the connection only waits for a request.
    pub(super) fn is_idle(&self) -> bool {
        self.busy.load(Relaxed) == 0 && !self.is_write_blocked.load(Relaxed)
    }
}

/// Counts one request as busy in its connection's [`Activity`], until it is dropped.
#[derive(Debug)]
pub(super) struct RequestGuard {
    activity: Arc<Activity>,
    is_counted: bool,
}

impl RequestGuard {
    pub(super) fn new(activity: Arc<Activity>) -> Self {
        activity.steps.fetch_add(1, Relaxed);
        activity.busy.fetch_add(1, Relaxed);
        Self { activity, is_counted: true }
    }

    /// A request is not busy while its response waits for the client.
    pub(super) fn set_busy(&mut self, is_busy: bool) {
        match (std::mem::replace(&mut self.is_counted, is_busy), is_busy) {
            (false, true) => _ = self.activity.busy.fetch_add(1, Relaxed),
            (true, false) => _ = self.activity.busy.fetch_sub(1, Relaxed),
            _ => {}
        }
    }

    pub(super) fn set_read(&mut self, is_read: bool) {
        self.activity.may_have_unread.store(!is_read, Relaxed);
    }
}

impl Drop for RequestGuard {
    fn drop(&mut self) {
        self.set_busy(false);
    }
}

pub(super) struct Socket<S> {
    stream: S,
    activity: Arc<Activity>,
    linger: Option<Pin<Box<Sleep>>>,
}

impl<S> Socket<S> {
    pub(super) fn new(stream: S, activity: Arc<Activity>) -> Self {
        Self { stream, activity, linger: None }
    }

    fn note_write<T>(&self, written: Poll<T>) -> Poll<T> {
        self.activity.is_write_blocked.store(written.is_pending(), Relaxed);
        if written.is_ready() {
            self.activity.steps.fetch_add(1, Relaxed);
        }
        written
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Socket<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read = ready!(Pin::new(&mut self.stream).poll_read(task, buffer));
        self.activity.may_have_unread.store(true, Relaxed);
        Poll::Ready(read)
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncWrite for Socket<S> {
    fn poll_write(mut self: Pin<&mut Self>, task: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(task, bytes);
        self.note_write(written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if let [head, body] = parts
            && let Some(joined) = [0; SMALL_WRITE].get_mut(..head.len() + body.len())
        {
            joined[..head.len()].copy_from_slice(head);
            joined[head.len()..].copy_from_slice(body);
            return self.poll_write(task, joined);
        }
        let written = Pin::new(&mut self.stream).poll_write_vectored(task, parts);
        self.note_write(written)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(task)
    }

    /// Closing on unread input would reset the connection, and could take the response with it.
    fn poll_shutdown(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Self { stream, activity, linger } = self.get_mut();
        if linger.is_none() {
            ready!(Pin::new(&mut *stream).poll_shutdown(task))?;
        }
        let mut discarded = [0; 8 << 10];
        while activity.may_have_unread.load(Relaxed)
            && linger.get_or_insert_with(|| Box::pin(sleep(LINGER))).as_mut().poll(task).is_pending()
        {
            let mut buffer = ReadBuf::new(&mut discarded);
            if ready!(Pin::new(&mut *stream).poll_read(task, &mut buffer)).is_err()
                || buffer.filled().is_empty()
            {
                break;
            }
        }
        Poll::Ready(Ok(()))
    }
}
