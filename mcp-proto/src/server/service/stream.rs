//! Where output waits for its reader, and on a session for a reader that comes back.
//!
//! Output is pulled, so a slow reader holds up nobody else.

use alloc::collections::VecDeque;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::task::{Poll, Waker};
use core::{iter, mem};

use super::{Link, LinkKind, Service};
use crate::Instant;
use crate::server::Limits;
use crate::server::machine::{Few, Lane, Output, Response, status};

/// Messages kept of one stream after they were sent, and of one that nobody reads.
const KEPT_MESSAGES: usize = 256;
/// Finished streams that a session keeps.
const KEPT_STREAMS: usize = 64;
/// Small messages are handed out together, up to about this many bytes.
const BURST: usize = 64 << 10;

#[derive(Debug)]
pub(super) struct Streams {
    kind: LinkKind,
    all: Few<Stream>,
    readers: u64,
}

#[derive(Debug)]
struct Stream {
    lane: Lane,
    waiting: Few<Vec<u8>>,
    /// The bytes of `waiting`, and at most how many of those are notifications.
    backlog: usize,
    notices: usize,
    /// The number of the last event that was handed out.
    sent: u64,
    /// The messages up to that one, once the client has an id to resume from.
    history: Option<VecDeque<Vec<u8>>>,
    remembered: usize,
    /// The number at which the history starts. Earlier ones went out on a stream that this one has replaced.
    first: u64,
    /// Whether the reply can be a stream. If not, it takes no notifications.
    can_stream: bool,
    /// The response's status, if it can go out alone: nothing comes before it, or the status matters more.
    lone_status: Option<u16>,
    is_released: bool,
    ended: Option<Instant>,
    reader: Option<u64>,
    waker: Option<Waker>,
}

/// The right to read one stream. Dropping it is how the link learns that its client hung up.
#[derive(Debug)]
pub(in crate::server) struct Reader {
    pub(in crate::server) service: Service,
    pub(in crate::server) link: Arc<Link>,
    pub(in crate::server) lane: Lane,
    ticket: u64,
}

/// What a reply turns out to be.
pub(in crate::server) enum Start {
    Whole(Option<Response>),
    Stream,
}

impl Streams {
    pub(super) fn new(kind: LinkKind) -> Self {
        let mut streams = Self { kind, all: Few::default(), readers: 0 };
        if kind != LinkKind::Request {
            streams.all.push(Stream::new(Lane::MAIN, true));
        }
        streams
    }

    pub(super) fn has_reader(&self) -> bool {
        self.all.iter().any(|stream| stream.reader.is_some())
    }

    pub(super) fn backlog(&self) -> usize {
        self.all.iter().map(|stream| stream.backlog).sum()
    }

    pub(super) fn deliver(&mut self, lane: Lane, output: Output, now: Instant, limits: &Limits) {
        let is_shared = matches!(self.kind, LinkKind::Legacy | LinkKind::Pipe);
        // A question whose own stream is gone can still go out on the session's main one.
        let is_stray =
            matches!(output, Output::Essential(_)) && self.all.iter().all(|stream| stream.lane != lane);
        let target = if is_shared || is_stray { Lane::MAIN } else { lane };
        let Some(stream) = self.all.find(|stream| stream.lane == target && stream.ended.is_none()) else {
            return;
        };
        match output {
            Output::Notice(_) if !stream.can_stream || stream.notices > limits.backlog => return,
            Output::Notice(text) => {
                if target == Lane::MAIN && stream.reader.is_none() && stream.waiting.len() >= KEPT_MESSAGES {
                    stream.next();
                }
                stream.notices += text.len();
                stream.push(text);
            }
            Output::Essential(text) => stream.push(text),
            Output::End(response) => {
                if let Some(Response { text, status }) = response {
                    stream.lone_status =
                        (stream.waiting.is_empty() || status != status::OK).then_some(status);
                    stream.push(text);
                }
                stream.ended = (target == lane).then_some(now);
            }
        }
        stream.wake();
        if stream.is_left_behind() {
            self.prune(limits);
        }
    }

    pub(super) fn release(&mut self, lane: Lane) {
        let is_session = self.kind == LinkKind::Session;
        if let Some(stream) = self.all.find(|stream| is_session && stream.lane == lane && stream.can_stream) {
            stream.is_released = true;
            stream.wake();
        }
    }

    pub(super) fn expire(&mut self, now: Instant, limits: &Limits) {
        let is_stale =
            |stream: &Stream| stream.ended.is_some_and(|ended| now - ended >= limits.resume_timeout);
        while self.all.take(|stream| stream.is_left_behind() && is_stale(stream)).is_some() {}
    }

    /// Bounds what finished calls leave behind. Those that were read to their end go first.
    fn prune(&mut self, limits: &Limits) {
        loop {
            let left = || self.all.iter().filter(|stream| stream.is_left_behind());
            let (count, bytes) = (left().count(), left().map(|it| it.backlog + it.remembered).sum::<usize>());
            if count <= 1 || count <= KEPT_STREAMS && bytes <= limits.backlog {
                return;
            }
            if self.all.take(|stream| stream.is_left_behind() && stream.waiting.is_empty()).is_none() {
                self.all.take(Stream::is_left_behind);
            }
        }
    }
}

impl Stream {
    fn new(lane: Lane, can_stream: bool) -> Self {
        Self {
            lane,
            waiting: Few::default(),
            backlog: 0,
            notices: 0,
            sent: 0,
            history: None,
            remembered: 0,
            first: 0,
            can_stream,
            lone_status: None,
            is_released: false,
            ended: None,
            reader: None,
            waker: None,
        }
    }

    fn is_left_behind(&self) -> bool {
        self.ended.is_some() && self.reader.is_none()
    }

    fn wake(&mut self) {
        self.waker.take().into_iter().for_each(Waker::wake);
    }

    fn push(&mut self, text: Vec<u8>) {
        self.backlog += text.len();
        self.waiting.push(text);
    }

    fn next(&mut self) -> Option<Vec<u8>> {
        let text = self.waiting.pop()?;
        self.backlog -= text.len();
        self.notices = self.notices.min(self.backlog);
        Some(text)
    }

    fn remember(&mut self, text: Vec<u8>, limits: &Limits) {
        let Some(history) = &mut self.history else { return };
        self.remembered += text.len();
        history.push_back(text);
        while history.len() > KEPT_MESSAGES || history.len() > 1 && self.remembered > limits.backlog {
            self.remembered -= history.pop_front().map_or(0, |text| text.len());
        }
    }

    /// Goes back to just after the event `last`, or as far as the history reaches.
    fn rewind(&mut self, last: u64) {
        while self.sent > last
            && let Some(text) = self.history.as_mut().and_then(VecDeque::pop_back)
        {
            self.sent -= 1;
            self.remembered -= text.len();
            self.backlog += text.len();
            self.waiting.put_back(text);
        }
    }
}

impl Reader {
    /// Opens a new lane and its stream.
    pub(in crate::server) fn open(service: Service, link: Arc<Link>, can_stream: bool) -> Self {
        let mut state = link.lock();
        let lane = state.session.open_lane();
        state.streams.all.push(Stream { reader: Some(0), ..Stream::new(lane, can_stream) });
        drop(state);
        Self { service, link, lane, ticket: 0 }
    }

    /// Takes over a stream from any reader that it has, after the event `last` if that is given.
    pub(in crate::server) fn attach(
        service: Service,
        link: Arc<Link>,
        lane: Lane,
        last: Option<u64>,
    ) -> Option<Self> {
        let mut state = link.lock();
        state.streams.readers += 1;
        let ticket = state.streams.readers;
        let stream = state.streams.all.find(|stream| stream.lane == lane)?;
        if let Some(last) = last {
            if !(stream.first..=stream.sent).contains(&last)
                || stream.history.is_none()
                || stream.ended.is_some() && stream.backlog == 0 && last == stream.sent
            {
                return None;
            }
            stream.rewind(last);
        }
        stream.reader = Some(ticket);
        stream.wake();
        drop(state);
        Some(Self { service, link, lane, ticket })
    }

    /// Waits for the first output. A lone response is whole, unless it is a success and `prefers_stream`.
    pub(in crate::server) fn poll_start(&self, waker: &Waker, prefers_stream: bool) -> Poll<Start> {
        self.with(|stream| match (stream.ended, stream.lone_status) {
            _ if stream.is_released => Poll::Ready(Start::Stream),
            (Some(_), Some(status)) if status != status::OK || !prefers_stream => {
                let response = iter::from_fn(|| stream.next()).last();
                Poll::Ready(Start::Whole(response.map(|text| Response { text, status })))
            }
            _ if !stream.waiting.is_empty() => Poll::Ready(Start::Stream),
            (Some(_), _) => Poll::Ready(Start::Whole(None)),
            (None, _) => {
                stream.waker = Some(waker.clone());
                Poll::Pending
            }
        })
        .unwrap_or(Poll::Ready(Start::Whole(None)))
    }

    /// Keeps what is sent from here on, and gives the number of an event that marks this point.
    pub(in crate::server) fn start_history(&self) -> Option<u64> {
        self.with(|stream| {
            (stream.history, stream.remembered) = (Some(VecDeque::new()), 0);
            stream.sent += 1;
            stream.first = stream.sent;
            stream.sent
        })
    }

    /// Gives the next messages as `frame` writes them with their numbers, or `None` at the stream's end.
    pub(in crate::server) fn poll_read(
        &self,
        waker: &Waker,
        frame: impl Fn(&mut Vec<u8>, u64, &[u8]),
    ) -> Poll<Option<Vec<u8>>> {
        self.with(|stream| {
            let mut out = Vec::new();
            while out.len() < BURST
                && !stream.is_released
                && let Some(text) = stream.next()
            {
                stream.sent += 1;
                frame(&mut out, stream.sent, &text);
                stream.remember(text, self.service.limits());
            }
            if !out.is_empty() {
                return Poll::Ready(Some(out));
            }
            if mem::take(&mut stream.is_released) || stream.ended.is_some() {
                return Poll::Ready(None);
            }
            stream.waker = Some(waker.clone());
            Poll::Pending
        })
        .unwrap_or(Poll::Ready(None))
    }

    /// `None` once another reader has taken the stream over.
    fn with<T>(&self, visit: impl FnOnce(&mut Stream) -> T) -> Option<T> {
        let mut state = self.link.lock();
        let stream = state.streams.all.find(|stream| self.owns(stream))?;
        let backlog = stream.backlog;
        let visited = visit(stream);
        if stream.backlog < backlog {
            state.intake.take().into_iter().for_each(Waker::wake);
        }
        Some(visited)
    }

    fn owns(&self, stream: &Stream) -> bool {
        stream.lane == self.lane && stream.reader == Some(self.ticket)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        if self.link.kind != LinkKind::Session {
            return self.link.close(&self.service, "the client hung up");
        }
        let streams = &mut self.link.lock().streams;
        // Without an event id the client has no way back to the stream.
        streams.all.take(|stream| self.owns(stream) && stream.history.is_none() && stream.lane != Lane::MAIN);
        if let Some(stream) = streams.all.find(|stream| self.owns(stream)) {
            (stream.reader, stream.waker) = (None, None);
            streams.prune(self.service.limits());
        }
    }
}
