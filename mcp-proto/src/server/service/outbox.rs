//! Where a session's output waits for its reader, or for a reader that comes back (2025-11-25, Transports,
//! "Resumability and Redelivery").
//!
//! Output is pulled, so a slow reader holds up nobody else.

use alloc::collections::VecDeque;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::task::{Poll, Waker, ready};
use core::{iter, mem};

use super::wakers::Deferred;
use super::{Service, SessionKind, SharedSession};
use crate::server::Limits;
use crate::server::machine::{Output, Response, SmallQueue, StreamId, status};
use crate::{Bytes, Instant};

/// Messages kept of one stream after they were sent, and of one that nobody reads.
const KEPT_MESSAGES: usize = 256;
/// Finished streams that a session keeps.
const KEPT_STREAMS: usize = 64;
/// Small messages are handed out together, up to about this many bytes.
const BATCH_SIZE: usize = 64 << 10;

#[derive(Debug)]
pub(super) struct Outbox {
    kind: SessionKind,
    all: SmallQueue<Stream>,
    /// The number of the newest reader that took a stream over.
    readers: u64,
    /// Wakes a `StreamInput` that has stopped reading.
    input_waker: Option<Waker>,
    pub(super) deferred: Deferred,
}

/// The output of one request, or the session's main stream.
#[derive(Debug)]
struct Stream {
    stream_id: StreamId,
    waiting: SmallQueue<Vec<u8>>,
    /// The bytes of `waiting`, and at most how many of those are notifications.
    backlog: usize,
    notification_bytes: usize,
    /// The number of the last event that was handed out.
    sent: u64,
    /// The messages up to that one, once the client has an id to resume from.
    history: Option<VecDeque<Vec<u8>>>,
    history_size: usize,
    /// The number at which the history starts. Earlier ones went out on a stream that this one has replaced.
    first: u64,
    /// Whether the reply can be a stream. If not, it takes no notifications.
    can_stream: bool,
    /// The response's status, if it can go out alone: nothing comes before it, or the status matters more.
    response_status: Option<u16>,
    /// Whether the handler has asked to end the HTTP response early.
    is_released: bool,
    ended: Option<Instant>,
    reader: Option<u64>,
    waker: Option<Waker>,
}

/// The right to read one stream. Dropping it is how the session learns that its client hung up.
#[derive(Debug)]
pub(in crate::server) struct Reader {
    pub(in crate::server) service: Service,
    pub(in crate::server) session: Arc<SharedSession>,
    pub(in crate::server) stream_id: StreamId,
    number: u64,
}

/// What an HTTP reply turns out to be.
pub(in crate::server) enum ReplyForm {
    Whole(Option<Response>),
    Stream,
}

impl Outbox {
    pub(super) fn new(kind: SessionKind) -> Self {
        let mut all = SmallQueue::default();
        if !matches!(kind, SessionKind::Request | SessionKind::OneShot) {
            all.push(Stream::new(StreamId::MAIN, true));
        }
        Self { kind, all, readers: 0, input_waker: None, deferred: Deferred::default() }
    }

    pub(super) fn register_input(&mut self, waker: &Waker) {
        self.deferred.register(&mut self.input_waker, waker);
    }

    pub(super) fn wake_input(&mut self) {
        self.deferred.wake(&mut self.input_waker);
    }

    pub(super) fn has_reader(&self) -> bool {
        self.all.iter().any(|stream| stream.reader.is_some())
    }

    pub(super) fn backlog(&self) -> usize {
        self.all.iter().map(|stream| stream.backlog).sum()
    }

    pub(super) fn deliver(&mut self, stream_id: StreamId, output: Output, now: Instant, limits: &Limits) {
        let is_shared = matches!(self.kind, SessionKind::Legacy | SessionKind::Stream);
        // A question whose own stream is gone can still go out on the session's main one.
        let is_orphaned = matches!(output, Output::Essential(_))
            && self.all.iter().all(|stream| stream.stream_id != stream_id);
        let target = if is_shared || is_orphaned { StreamId::MAIN } else { stream_id };
        let Some(stream) = self.all.find(|stream| stream.stream_id == target && stream.ended.is_none())
        else {
            return;
        };
        match output {
            Output::Notification(_) if !stream.can_stream || stream.notification_bytes > limits.backlog => {
                return;
            }
            Output::Notification(text) => {
                if target == StreamId::MAIN
                    && stream.reader.is_none()
                    && stream.waiting.len() >= KEPT_MESSAGES
                {
                    stream.next();
                }
                stream.notification_bytes += text.len();
                stream.push(text);
            }
            Output::Essential(text) => stream.push(text),
            #[cfg(feature = "tracing")]
            // The session has taken them out.
            Output::Note(_) => {}
            Output::End(response) => {
                if let Some(Response { text, status, .. }) = response {
                    stream.response_status =
                        (stream.waiting.is_empty() || status != status::OK).then_some(status);
                    stream.push(text);
                }
                stream.ended = (target == stream_id).then_some(now);
            }
        }
        self.deferred.wake(&mut stream.waker);
        if stream.is_retained() {
            self.prune(limits);
        }
    }

    pub(super) fn release(&mut self, stream_id: StreamId) {
        let is_session = self.kind == SessionKind::Http;
        if let Some(stream) =
            self.all.find(|stream| is_session && stream.stream_id == stream_id && stream.can_stream)
        {
            stream.is_released = true;
            self.deferred.wake(&mut stream.waker);
        }
    }

    pub(super) fn expire(&mut self, now: Instant, limits: &Limits) {
        let is_stale =
            |stream: &Stream| stream.ended.is_some_and(|ended| now - ended >= limits.resume_timeout);
        while self.all.take(|stream| stream.is_retained() && is_stale(stream)).is_some() {}
    }

    /// Bounds what finished calls leave behind. Those that were read to their end go first.
    fn prune(&mut self, limits: &Limits) {
        loop {
            let left = || self.all.iter().filter(|stream| stream.is_retained());
            let (count, bytes) =
                (left().count(), left().map(|it| it.backlog + it.history_size).sum::<usize>());
            if count <= 1 || count <= KEPT_STREAMS && bytes <= limits.backlog {
                return;
            }
            if self.all.take(|stream| stream.is_retained() && stream.waiting.is_empty()).is_none() {
                self.all.take(Stream::is_retained);
            }
        }
    }
}

/// For a session whose copies are on several replicas.
#[cfg(feature = "replicas")]
impl Outbox {
    pub(super) fn end_main_reader(&mut self) {
        if let Some(stream) = self.all.find(|stream| stream.stream_id == StreamId::MAIN) {
            stream.reader = None;
            self.deferred.wake(&mut stream.waker);
        }
    }

    /// Has what followed the event `last` wait again. Says whether the stream has missed nothing since.
    pub(super) fn rewind_main(&mut self, last: Option<u64>) -> bool {
        let Some(stream) = self.all.find(|stream| stream.stream_id == StreamId::MAIN) else { return false };
        let last = last.unwrap_or(stream.sent);
        stream.rewind(last);
        stream.sent == last && stream.ended.is_none()
    }

    pub(super) fn take_main_output(&mut self) -> Vec<Vec<u8>> {
        let mut stream = self.all.find(|stream| stream.stream_id == StreamId::MAIN);
        iter::from_fn(|| stream.as_mut()?.next()).collect()
    }

    /// Whether nobody has read the stream past this event, and nobody is reading it.
    pub(super) fn is_left_at(&self, stream_id: StreamId, last: u64) -> bool {
        self.all.iter().any(|it| it.stream_id == stream_id && it.reader.is_none() && it.sent == last)
    }
}

impl Stream {
    fn new(stream_id: StreamId, can_stream: bool) -> Self {
        Self {
            stream_id,
            waiting: SmallQueue::default(),
            backlog: 0,
            notification_bytes: 0,
            sent: 0,
            history: None,
            history_size: 0,
            first: 0,
            can_stream,
            response_status: None,
            is_released: false,
            ended: None,
            reader: None,
            waker: None,
        }
    }

    /// Whether it is finished and has no reader, and so is kept only for resumption.
    fn is_retained(&self) -> bool {
        self.ended.is_some() && self.reader.is_none()
    }

    fn push(&mut self, text: Vec<u8>) {
        self.backlog += text.len();
        self.waiting.push(text);
    }

    fn next(&mut self) -> Option<Vec<u8>> {
        let text = self.waiting.pop()?;
        self.backlog -= text.len();
        self.notification_bytes = self.notification_bytes.min(self.backlog);
        Some(text)
    }

    fn remember(&mut self, text: Vec<u8>, limits: &Limits) {
        let Some(history) = &mut self.history else { return };
        self.history_size += text.len();
        history.push_back(text);
        while history.len() > KEPT_MESSAGES || history.len() > 1 && self.history_size > limits.backlog {
            self.history_size -= history.pop_front().map_or(0, |text| text.len());
        }
    }

    /// Goes back to just after the event `last`, or as far as the history reaches.
    fn rewind(&mut self, last: u64) {
        while self.sent > last
            && let Some(text) = self.history.as_mut().and_then(VecDeque::pop_back)
        {
            self.sent -= 1;
            self.history_size -= text.len();
            self.backlog += text.len();
            self.waiting.put_back(text);
        }
    }
}

impl Reader {
    /// Opens the stream of a new request.
    pub(in crate::server) fn open(service: Service, session: Arc<SharedSession>, can_stream: bool) -> Self {
        let stream_id = session.with(|state| {
            let stream_id = state.machine.open_stream();
            state.outbox.all.push(Stream { reader: Some(0), ..Stream::new(stream_id, can_stream) });
            stream_id
        });
        Self { service, session, stream_id, number: 0 }
    }

    /// Takes over a stream from any reader that it has, after the event `last` if that is given.
    pub(in crate::server) fn attach(
        service: Service,
        session: Arc<SharedSession>,
        stream_id: StreamId,
        last: Option<u64>,
    ) -> Option<Self> {
        let number = session.with(|state| {
            let Outbox { all, readers, deferred, .. } = &mut state.outbox;
            let stream = all.find(|stream| stream.stream_id == stream_id)?;
            if let Some(last) = last {
                if !(stream.first..=stream.sent).contains(&last)
                    || stream.history.is_none()
                    || stream.ended.is_some() && stream.backlog == 0 && last == stream.sent
                {
                    return None;
                }
                stream.rewind(last);
            }
            *readers += 1;
            stream.reader = Some(*readers);
            deferred.wake(&mut stream.waker);
            stream.reader
        })?;
        Some(Self { service, session, stream_id, number })
    }

    /// Waits for the first output. A lone response is whole, unless it is a success and `prefers_stream`.
    pub(in crate::server) fn poll_form(&self, waker: &Waker, prefers_stream: bool) -> Poll<ReplyForm> {
        self.poll(waker, |stream| match (stream.ended, stream.response_status) {
            _ if stream.is_released => Poll::Ready(ReplyForm::Stream),
            (Some(_), Some(status)) if status != status::OK || !prefers_stream => {
                let response = iter::from_fn(|| stream.next()).last();
                Poll::Ready(ReplyForm::Whole(response.map(|text| Response::new(text, status))))
            }
            _ if !stream.waiting.is_empty() => Poll::Ready(ReplyForm::Stream),
            (Some(_), _) => Poll::Ready(ReplyForm::Whole(None)),
            (None, _) => Poll::Pending,
        })
        .unwrap_or(Poll::Ready(ReplyForm::Whole(None)))
    }

    /// Keeps what is sent from here on, and gives the number of an event that marks this point.
    pub(in crate::server) fn start_history(&self) -> Option<u64> {
        self.session.with(|state| {
            let stream = state.outbox.all.find(|stream| self.owns(stream))?;
            (stream.history, stream.history_size) = (Some(VecDeque::new()), 0);
            stream.sent += 1;
            stream.first = stream.sent;
            Some(stream.sent)
        })
    }

    /// Gives the next messages as `frame` writes them with their numbers, or `None` at the stream's end.
    pub(in crate::server) fn poll_framed(
        &self,
        waker: &Waker,
        frame: impl Fn(&mut Vec<u8>, u64, &[u8]),
    ) -> Poll<Option<Bytes>> {
        self.poll_bytes(waker, |stream| {
            let mut out = Vec::new();
            while out.len() < BATCH_SIZE
                && !stream.is_released
                && let Some(text) = stream.next()
            {
                stream.sent += 1;
                frame(&mut out, stream.sent, &text);
                stream.remember(text, self.service.limits());
            }
            out
        })
    }

    /// The number of the last event that was handed out.
    #[cfg(feature = "replicas")]
    pub(super) fn sent(&self) -> u64 {
        self.session
            .with(|state| state.outbox.all.find(|it| it.stream_id == self.stream_id).map_or(0, |it| it.sent))
    }

    /// Gives the next message of a stream that keeps no history, or `None` at its end.
    pub(super) fn poll_message(&self, waker: &Waker) -> Poll<Option<Bytes>> {
        self.poll_bytes(waker, |stream| stream.next().unwrap_or_default())
    }

    /// `take` gives no bytes if no output waits.
    fn poll_bytes(&self, waker: &Waker, take: impl FnOnce(&mut Stream) -> Vec<u8>) -> Poll<Option<Bytes>> {
        let polled = self.poll(waker, |stream| match take(stream) {
            out if !out.is_empty() => Poll::Ready(Some(out)),
            _ if mem::take(&mut stream.is_released) || stream.ended.is_some() => Poll::Ready(None),
            _ => Poll::Pending,
        });
        let out = ready!(polled.unwrap_or(Poll::Ready(None)));
        Poll::Ready(out.map(|out| self.service.0.budget.count(out.into())))
    }

    /// Registers `waker` if `visit` is pending. `None` once another reader has taken the stream over.
    fn poll<T>(&self, waker: &Waker, visit: impl FnOnce(&mut Stream) -> Poll<T>) -> Option<Poll<T>> {
        self.session.with(|state| {
            let stream = state.outbox.all.find(|stream| self.owns(stream))?;
            let backlog = stream.backlog;
            let polled = visit(stream);
            if polled.is_pending() {
                state.outbox.deferred.register(&mut stream.waker, waker);
            } else if stream.backlog < backlog {
                state.outbox.wake_input();
            }
            Some(polled)
        })
    }

    fn owns(&self, stream: &Stream) -> bool {
        stream.stream_id == self.stream_id && stream.reader == Some(self.number)
    }
}

impl Drop for Reader {
    /// Hanging up cancels a stateless call (2026-07-28, Streamable HTTP, "Cancellation"), but not a session's
    /// (2025-11-25, Transports, "Sending Messages to the Server").
    fn drop(&mut self) {
        if self.session.kind != SessionKind::Http {
            return self.session.close(&self.service, "the client hung up");
        }
        self.session.with(|state| {
            let outbox = &mut state.outbox;
            let Some(stream) = outbox.all.find(|stream| self.owns(stream)) else { return };
            stream.reader = None;
            outbox.deferred.clear(&mut stream.waker);
            // Without an event id the client has no way back to the stream.
            if stream.history.is_none() && self.stream_id != StreamId::MAIN {
                outbox.all.take(|stream| stream.stream_id == self.stream_id);
            } else {
                outbox.prune(self.service.limits());
            }
        });
    }
}
