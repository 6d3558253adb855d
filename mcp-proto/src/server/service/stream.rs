//! One client on a byte stream with a message on each line (2026-07-28, stdio), or on a channel that frames
//! messages itself (Transports, "Custom Transports").

use alloc::string::ToString;
use alloc::sync::Arc;
use core::mem;
use core::task::{self, Poll, Waker, ready};
use core::time::Duration;

use super::budget::Reservation;
use super::caller::Caller;
use super::session::{Reader, SessionKind, SharedSession};
use super::{Job, Peer, Service};
use crate::codec::jsonrpc::Packet;
use crate::codec::{Frame, Headers, Lines, PartialEnvelope, too_large};
use crate::server::machine::{Session, SmallQueue, StreamId};
use crate::{Bytes, Error, ErrorCode, ErrorKind, Instant, RpcError};

/// How long a stream stops reading for lack of a free call before it refuses requests instead. It has to read
/// on some time, or a cancellation could never get through.
const CALL_WAIT_TIMEOUT: Duration = Duration::from_secs(1);

/// The reading half of a stream that a [`Service`] serves.
///
/// [`poll`](Self::poll) it and take each [`StreamStep`]. While it is pending, wait for the waker or the
/// [`deadline`](Self::deadline). It is pending while the server is at a limit or the client leaves too much
/// output unread, so reading only when it asks keeps memory bounded.
#[derive(Debug)]
pub struct StreamInput {
    service: Service,
    session: Arc<SharedSession>,
    caller: Arc<Caller>,
    /// What the driver has handed over, and has not been looked at.
    bytes: Bytes,
    messages: SmallQueue<Bytes>,
    has_ended: bool,
    lines: Lines,
    /// The next message, while it waits for the body budget.
    next: Option<Frame>,
    reservation: Reservation,
    /// Whether the message that is being skipped is past the body budget, and not past the size limit.
    is_over_budget: bool,
    call_wait_ends: Option<Instant>,
    budget_wait_ends: Option<Instant>,
    deadline: Option<Instant>,
    jobs: SmallQueue<Job>,
}

/// What a [`StreamInput`] needs from its driver.
#[derive(Debug)]
#[expect(clippy::exhaustive_enums, reason = "a driver must take every step")]
pub enum StreamStep {
    /// Read once, and report with [`handle_input`](StreamInput::handle_input),
    /// [`handle_message`](StreamInput::handle_message) or [`handle_input_end`](StreamInput::handle_input_end).
    Read,
    /// Start this job, and poll again without waiting for it.
    Run(Job),
    /// Read no more. The [`StreamOutput`] ends after the calls in flight.
    Done,
}

/// The writing half of a stream that a [`Service`] serves.
///
/// The stream lasts as long as this half does. Dropping it cancels the calls in flight.
#[derive(Debug)]
pub struct StreamOutput(Reader);

impl Service {
    /// Starts to serve one client on a byte stream, such as stdio, or on a channel of whole messages, such as a
    /// WebSocket. It fails once the service drains.
    ///
    /// Poll the two halves at the same time, and stop when the output ends:
    ///
    /// ```
    /// # use core::future::poll_fn;
    /// # use mcp_proto::server::service::{Job, StreamInput, StreamOutput, StreamStep};
    /// # use mcp_proto::{Bytes, Instant};
    /// # fn now() -> Instant { Instant::ZERO }
    /// # fn spawn(_: Job) {}
    /// # async fn receive() -> Option<Bytes> { None }
    /// # async fn send(_: Bytes) {}
    /// async fn read(mut input: StreamInput) {
    ///     loop {
    ///         match poll_fn(|task| input.poll(now(), task)).await {
    ///             StreamStep::Read => match receive().await {
    ///                 Some(message) => input.handle_message(message),
    ///                 None => input.handle_input_end(),
    ///             },
    ///             StreamStep::Run(job) => spawn(job),
    ///             StreamStep::Done => return,
    ///         }
    ///     }
    /// }
    ///
    /// async fn write(mut output: StreamOutput) {
    ///     while let Some(message) = poll_fn(|task| output.poll_message(task)).await {
    ///         send(message).await;
    ///     }
    /// }
    /// ```
    pub fn stream(&self, now: Instant, peer: Peer) -> Result<(StreamInput, StreamOutput), Error> {
        let closed = || Error::new(ErrorKind::Closed, "the server is shutting down");
        let caller = Caller { principal: peer.principal, address: peer.address, ..Caller::default() };
        let session = SharedSession::new(SessionKind::Stream, caller.id(), Session::default(), now);
        let output =
            Reader::attach(self.clone(), Arc::clone(&session), StreamId::MAIN, None).ok_or_else(closed)?;
        self.0.registry.insert(&session, self.limits()).map_err(|_| closed())?;
        self.watch_session_start(&session, &caller);
        let input = StreamInput {
            service: self.clone(),
            session,
            caller: Arc::new(caller),
            bytes: Bytes::new(),
            messages: SmallQueue::default(),
            has_ended: false,
            lines: Lines::new(self.limits().message_size),
            next: None,
            reservation: Reservation::default(),
            is_over_budget: false,
            call_wait_ends: None,
            budget_wait_ends: None,
            deadline: None,
            jobs: SmallQueue::default(),
        };
        Ok((input, StreamOutput(output)))
    }
}

impl StreamInput {
    /// The next step.
    pub fn poll(&mut self, now: Instant, task: &mut task::Context<'_>) -> Poll<StreamStep> {
        loop {
            self.deadline = None;
            if let Some(job) = self.jobs.pop() {
                return Poll::Ready(StreamStep::Run(job));
            }
            if self.next.is_none() {
                self.next = self.next_frame();
            }
            let is_waiting = self.poll_limits(now, task.waker()).is_pending();
            if !ready!(self.poll_open(is_waiting, task.waker())) {
                return Poll::Ready(StreamStep::Done);
            }
            match self.next.take() {
                Some(frame) => self.receive(now, frame),
                None if self.has_ended => self.end(now),
                None => return Poll::Ready(StreamStep::Read),
            }
        }
    }

    /// When to poll again at the latest, after [`poll`](Self::poll) was pending.
    ///
    /// The [`Timer`](super::Timer) wakes a pending stream too, so a driver that leaves this out is at most one
    /// tick late.
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// Takes bytes of a stream that has one message on each line. They may be cut anywhere.
    pub fn handle_input(&mut self, bytes: impl Into<Bytes>) {
        let bytes = bytes.into();
        self.bytes = if self.bytes.is_empty() { bytes } else { [&self.bytes[..], &bytes].concat().into() };
    }

    /// Takes one whole message, from a transport that has its own framing. Use either this or
    /// [`handle_input`](Self::handle_input) on one stream.
    pub fn handle_message(&mut self, message: impl Into<Bytes>) {
        let message = message.into();
        self.messages.push(message);
    }

    /// Notes that the input has ended. Calls in flight get the
    /// [`exit_timeout`](crate::server::Limits::with_exit_timeout) to finish.
    pub fn handle_input_end(&mut self) {
        self.has_ended = true;
    }

    fn next_frame(&mut self) -> Option<Frame> {
        match self.messages.pop() {
            Some(message) if message.len() > self.service.limits().message_size => {
                Some(Frame::Skipped(PartialEnvelope::of(&message)))
            }
            Some(message) => Some(Frame::Whole(message)),
            None => match self.lines.next(&mut self.bytes) {
                None if self.has_ended => self.lines.finish(),
                frame => frame,
            },
        }
    }

    /// Waits a while for a free call and for the body budget. After that, what does not fit is refused.
    fn poll_limits(&mut self, now: Instant, waker: &Waker) -> Poll<()> {
        let (core, limits) = (&self.service.0, self.service.limits());
        if core.calls.poll_room(waker).is_ready() {
            self.call_wait_ends = None;
        } else if now < *self.call_wait_ends.get_or_insert(now + CALL_WAIT_TIMEOUT) {
            self.deadline = self.call_wait_ends;
            return Poll::Pending;
        }

        let (received, total) = match &self.next {
            Some(Frame::Whole(message)) => (message.len(), message.len()),
            Some(Frame::TooLarge(_) | Frame::Skipped(_)) => (0, 0),
            None => (self.lines.held().len(), limits.message_size),
        };
        if core.budget.poll_reserve(&mut self.reservation, received, total, waker).is_pending() {
            if now < *self.budget_wait_ends.get_or_insert(now + limits.io_timeout) {
                self.deadline = self.budget_wait_ends;
                return Poll::Pending;
            }
            match &self.next {
                Some(Frame::Whole(message)) => self.next = Some(Frame::Skipped(PartialEnvelope::of(message))),
                _ => self.lines.skip(),
            }
            (self.reservation, self.is_over_budget) = (Reservation::default(), true);
        }
        self.budget_wait_ends = None;
        Poll::Ready(())
    }

    /// Whether the session still takes input. Pending if it does but `is_waiting`, or has too much unread output.
    fn poll_open(&self, is_waiting: bool, waker: &Waker) -> Poll<bool> {
        self.session.with(|state| {
            let is_open = !state.is_closed && state.closes_at.is_none();
            if is_open && (is_waiting || state.is_backlogged(&self.service)) {
                state.outbox.register_input(waker);
                return Poll::Pending;
            }
            Poll::Ready(is_open)
        })
    }

    fn receive(&mut self, now: Instant, frame: Frame) {
        let decoded = match frame {
            Frame::Whole(message) => self.decode(message),
            // The id may be the last member, so the refusal waits for the end of the line.
            Frame::TooLarge(_) => return,
            Frame::Skipped(envelope) if mem::take(&mut self.is_over_budget) => {
                Err((envelope, self.service.0.budget.refusal()))
            }
            Frame::Skipped(envelope) => {
                let why = too_large(self.service.limits().message_size).to_string();
                Err((envelope, RpcError::new(ErrorCode::INVALID_REQUEST, why)))
            }
        };
        let sender = match mem::take(&mut self.reservation) {
            reservation if reservation.is_empty() => Arc::clone(&self.caller),
            reservation => Arc::new(Caller {
                principal: self.caller.principal.clone(),
                headers: Headers::new(),
                address: self.caller.address.clone(),
                reservation,
            }),
        };
        let (identity, limits) = (&self.service.0.identity, self.service.limits());
        self.jobs = self.service.receive(&self.session, now, &sender, |machine| {
            let (calls, stream_id) = (machine.calls_in_flight(), machine.open_stream());
            match decoded {
                Ok(packet) => machine.handle_packet(identity, limits, stream_id, packet, true),
                Err((envelope, error)) => machine.handle_unreadable(identity, stream_id, &envelope, error),
            }
            // A cancelled call frees its place in a moment, which is worth another wait.
            if machine.calls_in_flight() < calls {
                self.call_wait_ends = None;
            }
        });
    }

    /// Reads a message and checks its sender's scopes, with no lock held.
    fn decode(&self, message: Bytes) -> Result<Packet, (PartialEnvelope, RpcError)> {
        let packet = self.service.limits().decode(message.clone()).map_err(|malformed| {
            (malformed.envelope().clone(), RpcError::new(malformed.code(), malformed.error().to_string()))
        })?;
        // A stream without a principal is stdio or the like, which OAuth does not cover (2026-07-28,
        // Authorization, "Protocol Requirements").
        if let (Some(resource), Some(principal)) =
            (&self.service.0.options.protection, &self.caller.principal)
        {
            resource
                .check_stream_message(principal, &packet)
                .map_err(|error| (PartialEnvelope::of(&message), error))?;
        }
        Ok(packet)
    }

    /// The end of input tells the server to exit (2026-07-28, stdio, "Shutdown").
    fn end(&self, now: Instant) {
        let identity = &self.service.0.identity;
        self.session.update(&self.service, |state| {
            state.machine.close_input(identity);
            state.drain(identity);
            state.closes_at = Some(now + self.service.limits().exit_timeout);
        });
    }
}

impl StreamOutput {
    /// The next whole lines to write to a byte stream, or `None` when the stream is over.
    pub fn poll_transmit(&mut self, task: &mut task::Context<'_>) -> Poll<Option<Bytes>> {
        self.0.poll_framed(task.waker(), |out, _, message| {
            out.reserve(message.len() + 1);
            out.extend_from_slice(message);
            out.push(b'\n');
        })
    }

    /// The next message for a transport that has its own framing, or `None` when the stream is over. It is
    /// JSON, and so valid UTF-8.
    pub fn poll_message(&mut self, task: &mut task::Context<'_>) -> Poll<Option<Bytes>> {
        self.0.poll_message(task.waker())
    }
}
