//! The calls of one client, whatever carries its messages.
//!
//! A byte stream has one `Session`, an HTTP session has one, and so has each stateless HTTP request for as
//! long as it lasts. Every message comes in on a [`StreamId`], and what it causes goes out on that stream, which
//! ends exactly once. Nothing is ever routed by a wire id alone.

mod builtin;
#[cfg(all(feature = "router-alloc", feature = "tracing"))]
mod notes;
mod notifications;
#[cfg(feature = "router-alloc")]
mod outside_calls;
#[cfg(feature = "replicas")]
mod record;
mod rounds;
mod subscriptions;
#[cfg(all(feature = "router-alloc", feature = "tasks"))]
mod task_listeners;

#[cfg(all(feature = "router-alloc", feature = "tracing"))]
pub(crate) use notes::{Note, Notes};

use alloc::boxed::Box;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

#[cfg(feature = "router-alloc")]
use self::outside_calls::Question;
use self::rounds::Round;
use self::subscriptions::Listener;
use super::client::Client;
use super::{CallId, Event, HandlerResult, Identity, Request, Response, SmallQueue, status};
use crate::codec::jsonrpc::{Invocation, Malformed, Message, Packet, RequestId};
use crate::codec::{Frame, PartialEnvelope, too_large};
use crate::model::names::method;
use crate::model::{Feature, Version};
use crate::server::Limits;
use crate::{ErrorCode, Instant, RpcError};

/// Ties output to the message that caused it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StreamId(pub(crate) u64);

impl StreamId {
    /// For output that no message caused.
    pub(crate) const MAIN: Self = Self(0);
}

#[derive(Debug)]
pub(crate) enum Output {
    /// A notification. A slow reader may miss it.
    Notification(Vec<u8>),
    /// A request to the client, or the acknowledgement of a subscription. It is never dropped.
    Essential(Vec<u8>),
    /// The last output of a stream. Notifications, responses and cancelled calls have no response.
    End(Option<Response>),
    /// For the service to report, and for no client.
    #[cfg(all(feature = "router-alloc", feature = "tracing"))]
    Note(Box<Note>),
}

/// The protocol state of one client. Its child modules add the built-in methods, input rounds and subscriptions.
#[derive(Debug, Default)]
pub(crate) struct Session {
    pub(crate) events: SmallQueue<Event>,
    pub(crate) output: SmallQueue<(StreamId, Output)>,
    /// Whether the session ends with its one message, so that it can neither ask nor notify later.
    is_per_request: bool,
    /// New requests are refused, while the calls in flight finish.
    is_draining: bool,
    /// The client can send nothing more, so a question would never be answered.
    is_input_closed: bool,
    pub(crate) now: Instant,
    /// The last number given to a call, a stream or a question.
    serial: u64,
    /// Known after `initialize`.
    client: Option<Box<Client>>,
    calls: SmallQueue<Call>,
    batches: Vec<Batch>,
    listeners: Vec<Listener>,
    /// What `resources/subscribe` named.
    uris: Vec<String>,
    #[cfg(feature = "router-alloc")]
    pub(crate) questions: Vec<Question>,
    /// Tells this copy of a session from those on other replicas.
    #[cfg(feature = "replicas")]
    pub(crate) tag: Option<Box<str>>,
}

/// A request that the application has been given and has not answered.
#[derive(Debug)]
struct Call {
    id: CallId,
    wire_id: RequestId,
    stream_id: StreamId,
    /// The highest progress that was reported.
    progress: f64,
    /// How often the client has been asked for input.
    rounds: usize,
    /// Set while the call waits for its client's answers.
    round: Option<Box<Round>>,
}

/// A batch has one response for all its messages, so theirs are collected until the last has ended.
#[derive(Debug)]
struct Batch {
    stream_id: StreamId,
    unfinished: usize,
    responses: Vec<u8>,
}

impl Session {
    /// A session for one HTTP request. An older one has only its header to say which revision it speaks.
    #[cfg(feature = "router-alloc")]
    pub(crate) fn per_request(older: Option<Version>) -> Self {
        let log_level = crate::model::LogLevel::Info.severity();
        let client = |version| Client { log_level, ..Client::anonymous(version) };
        Self {
            is_per_request: true,
            client: older.map(|version| Box::new(client(version))),
            ..Self::default()
        }
    }

    /// The revision that `initialize` agreed on.
    pub(crate) fn version(&self) -> Option<&Version> {
        Some(&self.client.as_ref()?.version)
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.calls.is_empty()
    }

    #[cfg(feature = "router-alloc")]
    pub(crate) fn calls_in_flight(&self) -> usize {
        self.calls.len()
    }

    pub(crate) fn set_time(&mut self, now: Instant) {
        self.now = self.now.max(now);
    }

    pub(crate) fn open_stream(&mut self) -> StreamId {
        StreamId(self.next_serial())
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// Takes one line of a byte stream.
    pub(crate) fn handle_frame(&mut self, identity: &Identity, limits: &Limits, frame: Frame) {
        let stream_id = self.open_stream();
        match frame {
            Frame::Whole(message) => match limits.decode(message) {
                Ok(packet) => self.handle_packet(identity, limits, stream_id, packet, true),
                Err(malformed) => self.handle_malformed(identity, stream_id, &malformed),
            },
            // The id may be the last member, so the refusal waits for the end of the line.
            Frame::TooLarge(_) => {}
            Frame::Skipped(envelope) => {
                let error =
                    RpcError::new(ErrorCode::INVALID_REQUEST, too_large(limits.message_size).to_string());
                self.handle_unreadable(identity, stream_id, &envelope, error);
            }
        }
    }

    /// `can_stream` says whether the stream can carry anything before its end.
    pub(crate) fn handle_packet(
        &mut self,
        identity: &Identity,
        limits: &Limits,
        stream_id: StreamId,
        packet: Packet,
        can_stream: bool,
    ) {
        let (messages, is_batch) = match packet {
            Packet::Single(message) => (Some(Ok(message)).into_iter().chain(Vec::new()), false),
            // Only one revision has batches (2025-03-26, Overview, "Batching").
            Packet::Batch(_) if !self.version().is_some_and(|version| version.has(Feature::Batches)) => {
                return self.refuse(
                    identity,
                    stream_id,
                    None,
                    "only revision 2025-03-26 has batches, after initialize",
                );
            }
            Packet::Batch(messages) => {
                self.batches.push(Batch { stream_id, unfinished: messages.len(), responses: Vec::new() });
                (None.into_iter().chain(messages), true)
            }
        };
        for message in messages {
            match message {
                Ok(Message::Request(id, invocation)) => {
                    let request = Request::new(id, invocation);
                    // `initialize` must stand alone (2025-03-26, Lifecycle, "Initialization").
                    if is_batch && (request.is_stateless || request.method() == method::INITIALIZE) {
                        self.refuse(
                            identity,
                            stream_id,
                            Some(&request.id),
                            "this request cannot be part of a batch",
                        );
                    } else {
                        self.handle_request(identity, limits, stream_id, request, can_stream);
                    }
                }
                Ok(Message::Notification(invocation)) => {
                    self.handle_notification(invocation);
                    self.end_stream(stream_id, None);
                }
                Ok(Message::Response(id, answer)) => {
                    self.handle_answer(identity, id.as_ref(), answer);
                    self.end_stream(stream_id, None);
                }
                Err(malformed) => self.handle_malformed(identity, stream_id, &malformed),
            }
        }
    }

    pub(crate) fn handle_request(
        &mut self,
        identity: &Identity,
        limits: &Limits,
        stream_id: StreamId,
        mut request: Request,
        can_stream: bool,
    ) {
        request.call = CallId(self.next_serial());
        identity.watch.count_call();
        let outcome = match self.admit(identity, limits, &mut request, can_stream) {
            Ok(None)
                if request.method() == method::LISTEN
                    && !identity.has_handler(method::LISTEN)
                    && !identity.follows_tasks_of(&request) =>
            {
                match self.listen(identity, limits, stream_id, &request) {
                    Ok(()) => return self.note_answer(identity, &request, None),
                    Err(failure) => Err(failure),
                }
            }
            Ok(None) => {
                let (id, wire_id) = (request.call, request.id.clone());
                self.calls.push(Call { id, wire_id, stream_id, progress: f64::MIN, rounds: 0, round: None });
                return self.events.push(Event::Request(request));
            }
            Ok(Some(result)) => Ok(result),
            Err(failure) => Err(failure),
        };
        if let HandlerResult::Respond(response) = request.conclude(identity, outcome) {
            self.note_answer(identity, &request, Some(&response));
            self.end_stream(stream_id, Some(response));
        }
    }

    fn handle_notification(&mut self, notification: Invocation) {
        match (notification.method(), notification.params().read::<RequestId>("requestId")) {
            // A cancelled request gets no response, and an unknown id is ignored (2026-07-28, Cancellation,
            // "Behavior Requirements").
            (method::CANCELLED, Some(id)) => {
                if let Some(call) = self.calls.take(|call| call.wire_id == id) {
                    self.abandon(call, None);
                } else {
                    self.stop_listening(&id);
                }
            }
            (method::CANCELLED | method::INITIALIZED, _) => {}
            _ => self.events.push(Event::Notification(notification)),
        }
    }

    fn handle_malformed(&mut self, identity: &Identity, stream_id: StreamId, malformed: &Malformed) {
        let error = RpcError::new(malformed.code(), malformed.error().to_string());
        self.handle_unreadable(identity, stream_id, malformed.envelope(), error);
    }

    pub(crate) fn handle_unreadable(
        &mut self,
        identity: &Identity,
        stream_id: StreamId,
        envelope: &PartialEnvelope,
        error: RpcError,
    ) {
        self.note_refusal(identity, &error);
        // Answering a response could set two peers answering each other for ever.
        if envelope.has_outcome() && !envelope.has_method() {
            self.handle_answer(identity, envelope.id(), Err(error));
            return self.end_stream(stream_id, None);
        }
        // In broken JSON, an id may have been overlooked.
        let is_silent = envelope.is_notification() && error.code() != ErrorCode::PARSE_ERROR;
        self.end_stream(
            stream_id,
            (!is_silent).then(|| Response::error(envelope.id(), &error, status::BAD_REQUEST)),
        );
    }

    fn refuse(&mut self, identity: &Identity, stream_id: StreamId, id: Option<&RequestId>, why: &str) {
        let error = RpcError::new(ErrorCode::INVALID_REQUEST, why);
        self.note_refusal(identity, &error);
        self.end_stream(stream_id, Some(Response::error(id, &error, status::BAD_REQUEST)));
    }

    /// Ends a handler's run. For a call that is over, nothing happens.
    pub(crate) fn finish(
        &mut self,
        identity: &Identity,
        limits: &Limits,
        id: CallId,
        handler_result: HandlerResult,
    ) {
        match handler_result {
            HandlerResult::Ask(request, questions) => self.ask(identity, limits, *request, questions),
            HandlerResult::Respond(response) => {
                if let Some(mut call) = self.calls.take(|call| call.id == id) {
                    identity.watch.count_response(&response);
                    self.withdraw_questions(&mut call);
                    self.end_stream(call.stream_id, Some(response));
                }
            }
            #[cfg(feature = "router-alloc")]
            HandlerResult::Approve(request, members) => {
                self.finish_approved(identity, limits, &request, &members)
            }
        }
    }

    /// Ends a call that its handler has not ended.
    fn abandon(&mut self, mut call: Call, response: Option<Response>) {
        self.withdraw_questions(&mut call);
        // A request that nobody has seen yet need not run at all.
        self.events.take(|event| matches!(event, Event::Request(request) if request.call == call.id));
        self.events.push(Event::Cancelled(call.id));
        self.end_stream(call.stream_id, response);
    }

    /// Ends the stream of a message. For one of a batch, the stream ends only with the last.
    fn end_stream(&mut self, stream_id: StreamId, mut response: Option<Response>) {
        if let Some(index) = self.batches.iter().position(|batch| batch.stream_id == stream_id) {
            let batch = &mut self.batches[index];
            if let Some(Response { text, .. }) = response {
                batch.responses.push(if batch.responses.is_empty() { b'[' } else { b',' });
                batch.responses.extend(text);
            }
            batch.unfinished -= 1;
            if batch.unfinished > 0 {
                return;
            }
            let mut text = self.batches.swap_remove(index).responses;
            text.push(b']');
            response = (text.len() > 1).then_some(Response::new(text, status::OK));
        }
        self.output.push((stream_id, Output::End(response)));
    }

    /// Refuses new requests and ends subscriptions. Calls in flight go on.
    pub(crate) fn drain(&mut self, identity: &Identity) {
        self.is_draining = true;
        self.end_subscriptions(identity);
    }

    /// Drains for a client that can send nothing more, and so can answer no question.
    pub(crate) fn close_input(&mut self, identity: &Identity) {
        self.is_input_closed = true;
        self.drain(identity);
        self.fail_rounds(identity, "the client left without giving the input", |_| true);
    }

    /// Fails every call in flight.
    pub(crate) fn close(&mut self, identity: &Identity, why: &str) {
        self.close_input(identity);
        while let Some(call) = self.calls.pop() {
            let error = RpcError::new(ErrorCode::INTERNAL_ERROR, why);
            let response = Response::error(Some(&call.wire_id), &error, status::OK);
            self.abandon(call, Some(response));
        }
    }
}
