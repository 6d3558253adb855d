//! The body of a response that is an event stream.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::task::{self, Poll, Waker};
use core::time::Duration;

use crate::codec::sse;
use crate::model::Feature;
use crate::server::machine::StreamId;
use crate::server::service::Service;
#[cfg(feature = "replicas")]
use crate::server::service::replica::RemoteStream;
use crate::server::service::session::{Reader, SessionKind, SharedSession};
use crate::{Bytes, Instant};

/// With no blank line after it: some parsers take one for an empty event once they have seen an id.
const HEARTBEAT: &[u8] = b": keep-alive\n";
/// How long a client should wait before it resumes.
const RETRY: Duration = Duration::from_millis(500);

/// The body of a response that is a stream of server-sent events.
///
/// While [`poll_next`](Self::poll_next) is pending, wait for the waker or the [`deadline`](Self::deadline).
/// When the client hangs up, drop it. Poll only when the client can take more: what it has not read then waits
/// within the [`backlog`](crate::server::Limits::with_backlog).
#[derive(Debug)]
pub struct EventStream {
    reader: Reader,
    /// What goes out before any message.
    opening: Option<Bytes>,
    /// When a heartbeat is due. The first is due at once, so that a quiet stream still makes proxies pass its head on.
    deadline: Instant,
    /// Where the events come from instead, if the call is on another replica.
    #[cfg(feature = "replicas")]
    remote: Option<alloc::boxed::Box<RemoteStream>>,
}

impl EventStream {
    pub(super) fn new(reader: Reader, now: Instant) -> Self {
        let start = (reader.session.kind == SessionKind::Http).then(|| reader.start_history()).flatten();
        // An event with an id and no data lets the client resume (2025-11-25, Transports, "Sending Messages to the
        // Server"). Older clients fail on one.
        let is_primed = reader
            .session
            .with(|state| state.machine.version().is_some_and(|it| it.has(Feature::PrimingEvents)));
        let opening = start.filter(|_| is_primed).map(|number| {
            let mut out = Vec::new();
            sse::write_retry(&mut out, RETRY);
            sse::write_event(&mut out, None, Some(&reader.event_ids()(number)), b"");
            out.into()
        });
        Self::open(reader, opening, now)
    }

    pub(super) fn resume(
        service: Service,
        session: Arc<SharedSession>,
        last_event_id: &str,
        now: Instant,
    ) -> Option<Self> {
        let (stream_id, number) = last_event_id.split_once('-')?;
        let reader =
            Reader::attach(service, session, StreamId(stream_id.parse().ok()?), Some(number.parse().ok()?))?;
        Some(Self::open(reader, None, now))
    }

    pub(super) fn legacy(reader: Reader, endpoint: &str, now: Instant) -> Self {
        let mut out = Vec::new();
        sse::write_event(&mut out, Some("endpoint"), None, endpoint.as_bytes());
        Self::open(reader, Some(out.into()), now)
    }

    pub(super) fn open(reader: Reader, opening: Option<Bytes>, now: Instant) -> Self {
        reader.service.0.identity.watch.count_open_stream();
        Self {
            reader,
            opening,
            deadline: now,
            #[cfg(feature = "replicas")]
            remote: None,
        }
    }

    #[cfg(feature = "replicas")]
    pub(super) fn relaying(mut self, remote: RemoteStream) -> Self {
        self.remote = Some(remote.into());
        self
    }

    /// The next bytes to send at once, or `None` at the end of the body.
    pub fn poll_next(&mut self, now: Instant, task: &mut task::Context<'_>) -> Poll<Option<Bytes>> {
        let next = match self.opening.take() {
            Some(opening) => Some(opening),
            None => match self.poll_events(task.waker()) {
                Poll::Ready(events) => events,
                Poll::Pending if now >= self.deadline => Some(HEARTBEAT.into()),
                Poll::Pending => return Poll::Pending,
            },
        };
        self.deadline = now + self.reader.service.0.options.heartbeat;
        Poll::Ready(next)
    }

    /// When to poll again at the latest.
    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    fn poll_events(&mut self, waker: &Waker) -> Poll<Option<Bytes>> {
        #[cfg(feature = "replicas")]
        if let Some(remote) = &mut self.remote {
            return remote.poll(waker);
        }
        self.reader.poll_events(waker)
    }
}

#[cfg(feature = "tracing")]
impl Drop for EventStream {
    fn drop(&mut self) {
        self.reader.service.0.identity.watch.count_closed_stream();
    }
}
