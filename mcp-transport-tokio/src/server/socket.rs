//! Tells when a peer keeps its connection waiting, with one slow timer a connection and none a request.

use std::cell::Cell;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Sleep, sleep};

/// How long a client may go on sending a request that was refused, so that it gets to read the refusal.
const LINGER: Duration = Duration::from_secs(2);
/// The timer's ticks within one timeout.
const TICKS: u32 = 4;

#[derive(Debug, Default)]
pub(super) struct Activity {
    /// The requests that wait for the server.
    busy: AtomicUsize,
    is_write_blocked: AtomicBool,
    /// Counts each request and each write. Bytes that come in do not count, or a head could drip for ever.
    steps: AtomicUsize,
    may_have_unread: AtomicBool,
}

impl Activity {
    /// Completes when the peer has for `timeout` neither sent a request nor read a reply that it should.
    pub(super) async fn stalled(&self, timeout: Duration) {
        let (mut quiet_ticks, mut steps) = (0, 0);
        while quiet_ticks < TICKS {
            sleep(timeout / TICKS).await;
            let is_peers_turn = self.busy.load(Relaxed) == 0 || self.is_write_blocked.load(Relaxed);
            let has_moved = std::mem::replace(&mut steps, self.steps()) != steps;
            quiet_ticks = if !has_moved && is_peers_turn { quiet_ticks + 1 } else { 0 };
        }
    }

    pub(super) fn steps(&self) -> usize {
        self.steps.load(Relaxed)
    }

    /// Whether the connection only waits for a request.
    pub(super) fn is_idle(&self) -> bool {
        self.busy.load(Relaxed) == 0 && !self.is_write_blocked.load(Relaxed)
    }
}

/// One request's share of [`Activity`].
#[derive(Debug)]
pub(super) struct Busy {
    activity: Arc<Activity>,
    is_counted: bool,
}

impl Busy {
    pub(super) fn new(activity: Arc<Activity>) -> Self {
        activity.steps.fetch_add(1, Relaxed);
        activity.busy.fetch_add(1, Relaxed);
        Self { activity, is_counted: true }
    }

    /// Whether the last request on this thread was another connection's.
    pub(super) fn follows_another(&self) -> bool {
        thread_local!(static LAST: Cell<*const Activity> = const { Cell::new(std::ptr::null()) });
        LAST.replace(Arc::as_ptr(&self.activity)) != Arc::as_ptr(&self.activity)
    }

    pub(super) fn set(&mut self, is_busy: bool) {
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

impl Drop for Busy {
    fn drop(&mut self) {
        self.set(false);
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

    fn note<T>(&self, written: Poll<T>) -> Poll<T> {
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
        self.note(written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(task, parts);
        self.note(written)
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
