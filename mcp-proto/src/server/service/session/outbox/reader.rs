//! Takes a stream's output out of the outbox, whole or as events.

use alloc::collections::VecDeque;
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::task::{Poll, Waker, ready};
use core::{iter, mem};

use super::{Outbox, Stream};
use crate::Bytes;
use crate::codec::sse;
use crate::server::machine::{Response, StreamId, status};
use crate::server::service::Service;
use crate::server::service::session::{SessionKind, SharedSession};

/// Small messages are handed out together, up to about this many bytes.
const BATCH_SIZE: usize = 64 << 10;

/// The right to read one stream. Dropping it is how the session learns that its client hung up.
#[derive(Debug)]
pub(crate) struct Reader {
    pub(crate) service: Service,
    pub(crate) session: Arc<SharedSession>,
    pub(crate) stream_id: StreamId,
    number: u64,
}

/// What an HTTP reply turns out to be.
pub(crate) enum ReplyForm {
    Whole(Option<Response>),
    Stream,
}

impl Reader {
    /// Opens the stream of a new request.
    pub(crate) fn open(service: Service, session: Arc<SharedSession>, can_stream: bool) -> Self {
        let stream_id = session.with(|state| {
            let stream_id = state.machine.open_stream();
            state.outbox.streams.push(Stream { reader: Some(0), ..Stream::new(stream_id, can_stream) });
            stream_id
        });
        Self { service, session, stream_id, number: 0 }
    }

    /// Takes over a stream from any reader that it has, after the event `last` if that is given.
    pub(crate) fn attach(
        service: Service,
        session: Arc<SharedSession>,
        stream_id: StreamId,
        last: Option<u64>,
    ) -> Option<Self> {
        let number = session.with(|state| {
            let Outbox { streams, readers, deferred, .. } = &mut state.outbox;
            let stream = streams.find(|stream| stream.stream_id == stream_id)?;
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
    pub(crate) fn poll_form(&self, waker: &Waker, prefers_stream: bool) -> Poll<ReplyForm> {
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
    pub(crate) fn start_history(&self) -> Option<u64> {
        self.session.with(|state| {
            let stream = state.outbox.streams.find(|stream| self.owns(stream))?;
            (stream.history, stream.history_size) = (Some(VecDeque::new()), 0);
            stream.sent += 1;
            stream.first = stream.sent;
            Some(stream.sent)
        })
    }

    /// Gives the next messages as `frame` writes them with their numbers, or `None` at the stream's end.
    pub(crate) fn poll_framed(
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

    /// Gives the next messages as events, or `None` at the stream's end.
    pub(crate) fn poll_events(&self, waker: &Waker) -> Poll<Option<Bytes>> {
        let ids = (self.session.kind == SessionKind::Http).then(|| self.event_ids());
        self.poll_framed(waker, |out, number, message| {
            sse::write_event(out, Some("message"), ids.as_ref().map(|id| id(number)).as_deref(), message);
        })
    }

    /// An id names the stream too, so that resuming never replays another's events (2025-11-25, Transports,
    /// "Resumability and Redelivery"). On a replica it also names the copy of the session that has the stream.
    pub(crate) fn event_ids(&self) -> impl Fn(u64) -> String {
        #[cfg(feature = "replicas")]
        let tag = self.session.tag();
        move |number| {
            #[cfg(feature = "replicas")]
            if let Some(tag) = &tag {
                return format!("{}-{number}-{tag}", self.stream_id.0);
            }
            format!("{}-{number}", self.stream_id.0)
        }
    }

    /// The number of the last event that was handed out.
    #[cfg(feature = "replicas")]
    pub(crate) fn sent(&self) -> u64 {
        self.session.with(|state| {
            state.outbox.streams.find(|it| it.stream_id == self.stream_id).map_or(0, |it| it.sent)
        })
    }

    /// Gives the next message of a stream that keeps no history, or `None` at its end.
    pub(crate) fn poll_message(&self, waker: &Waker) -> Poll<Option<Bytes>> {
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
            let stream = state.outbox.streams.find(|stream| self.owns(stream))?;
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
            let Some(stream) = outbox.streams.find(|stream| self.owns(stream)) else { return };
            stream.reader = None;
            outbox.deferred.clear(&mut stream.waker);
            // Without an event id the client has no way back to the stream.
            if stream.history.is_none() && self.stream_id != StreamId::MAIN {
                outbox.streams.take(|stream| stream.stream_id == self.stream_id);
            } else {
                outbox.prune(self.service.limits());
            }
        });
    }
}
