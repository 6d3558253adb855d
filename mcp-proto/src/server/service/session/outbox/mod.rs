//! Where a session's output waits for its reader, or for a reader that comes back (2025-11-25, Transports,
//! "Resumability and Redelivery").
//!
//! Output is pulled, so a slow reader holds up nobody else.

mod reader;

pub(crate) use reader::{Reader, ReplyForm};

use alloc::collections::VecDeque;
use alloc::vec::Vec;
#[cfg(feature = "replicas")]
use core::iter;
use core::task::Waker;

use super::SessionKind;
use crate::Instant;
use crate::server::Limits;
use crate::server::machine::{Output, Response, SmallQueue, StreamId, status};
use crate::server::service::wakers::Deferred;

/// Messages kept of one stream after they were sent, and of one that nobody reads.
const KEPT_MESSAGES: usize = 256;
/// Finished streams that a session keeps.
const KEPT_STREAMS: usize = 64;

#[derive(Debug)]
pub(crate) struct Outbox {
    kind: SessionKind,
    streams: SmallQueue<Stream>,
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
    /// When its last output came. It is kept for resumption until the resume timeout after this.
    ended: Option<Instant>,
    /// The number of the one reader that may take its output. A client that reconnects takes it from the last.
    reader: Option<u64>,
    waker: Option<Waker>,
}

impl Outbox {
    pub(crate) fn new(kind: SessionKind) -> Self {
        let mut streams = SmallQueue::default();
        if !matches!(kind, SessionKind::Request | SessionKind::OneShot) {
            streams.push(Stream::new(StreamId::MAIN, true));
        }
        Self { kind, streams, readers: 0, input_waker: None, deferred: Deferred::default() }
    }

    pub(crate) fn register_input(&mut self, waker: &Waker) {
        self.deferred.register(&mut self.input_waker, waker);
    }

    pub(super) fn wake_input(&mut self) {
        self.deferred.wake(&mut self.input_waker);
    }

    pub(crate) fn has_reader(&self) -> bool {
        self.streams.iter().any(|stream| stream.reader.is_some())
    }

    pub(crate) fn backlog(&self) -> usize {
        self.streams.iter().map(|stream| stream.backlog).sum()
    }

    pub(crate) fn deliver(&mut self, stream_id: StreamId, output: Output, now: Instant, limits: &Limits) {
        let is_shared = matches!(self.kind, SessionKind::Legacy | SessionKind::Stream);
        // A question whose own stream is gone can still go out on the session's main one.
        let is_orphaned = matches!(output, Output::Essential(_))
            && self.streams.iter().all(|stream| stream.stream_id != stream_id);
        let target = if is_shared || is_orphaned { StreamId::MAIN } else { stream_id };
        let Some(stream) = self.streams.find(|stream| stream.stream_id == target && stream.ended.is_none())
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

    pub(crate) fn release(&mut self, stream_id: StreamId) {
        let is_session = self.kind == SessionKind::Http;
        if let Some(stream) =
            self.streams.find(|stream| is_session && stream.stream_id == stream_id && stream.can_stream)
        {
            stream.is_released = true;
            self.deferred.wake(&mut stream.waker);
        }
    }

    pub(super) fn expire(&mut self, now: Instant, limits: &Limits) {
        let is_stale =
            |stream: &Stream| stream.ended.is_some_and(|ended| now - ended >= limits.resume_timeout);
        while self.streams.take(|stream| stream.is_retained() && is_stale(stream)).is_some() {}
    }

    /// Bounds what finished calls leave behind. Those that were read to their end go first.
    fn prune(&mut self, limits: &Limits) {
        loop {
            let left = || self.streams.iter().filter(|stream| stream.is_retained());
            let (count, bytes) =
                (left().count(), left().map(|it| it.backlog + it.history_size).sum::<usize>());
            if count <= 1 || count <= KEPT_STREAMS && bytes <= limits.backlog {
                return;
            }
            if self.streams.take(|stream| stream.is_retained() && stream.waiting.is_empty()).is_none() {
                self.streams.take(Stream::is_retained);
            }
        }
    }
}

/// For a session whose copies are on several replicas.
#[cfg(feature = "replicas")]
impl Outbox {
    pub(super) fn end_main_reader(&mut self) {
        if let Some(stream) = self.streams.find(|stream| stream.stream_id == StreamId::MAIN) {
            stream.reader = None;
            self.deferred.wake(&mut stream.waker);
        }
    }

    /// Queues again the events that followed `last`. Says whether the history still had them all.
    pub(crate) fn rewind_main(&mut self, last: Option<u64>) -> bool {
        let Some(stream) = self.streams.find(|stream| stream.stream_id == StreamId::MAIN) else {
            return false;
        };
        let last = last.unwrap_or(stream.sent);
        stream.rewind(last);
        stream.sent == last && stream.ended.is_none()
    }

    pub(crate) fn take_main_output(&mut self) -> Vec<Vec<u8>> {
        let mut stream = self.streams.find(|stream| stream.stream_id == StreamId::MAIN);
        iter::from_fn(|| stream.as_mut()?.next()).collect()
    }

    /// Whether nobody has read the stream past this event, and nobody is reading it.
    pub(crate) fn is_unread_after(&self, stream_id: StreamId, last: u64) -> bool {
        self.streams.iter().any(|it| it.stream_id == stream_id && it.reader.is_none() && it.sent == last)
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
