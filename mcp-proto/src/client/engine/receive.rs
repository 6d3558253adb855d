//! What the server sends, and which call it belongs to.
//!
//! `origin` is the request whose own HTTP exchange carried a frame. Frames of a shared stream have none.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::mem;
use core::time::Duration;

use bytes::Bytes;

use super::call::{Owner, Stage};
use super::{Engine, Phase, Signal, TransportKind, WireId};
use crate::base::excerpt;
use crate::client::{CallId, Event, trace_wire};
use crate::codec::jsonrpc::{Decoder, Invocation, Malformed, Message, Packet, RequestId};
use crate::codec::{Frame, PartialEnvelope, too_large};
use crate::model::Notification;
use crate::model::names::{meta, method};
use crate::{Delivery, Error, ErrorCode, ErrorKind, Object, RpcError};

/// How long an oversized message of unknown owner may block a shared stream. Its id may come last.
const BLOCKED_STREAM_TIMEOUT: Duration = Duration::from_secs(1);

impl Engine {
    pub(in crate::client) fn decode(&mut self, text: Bytes) -> Result<Packet, Malformed> {
        trace_wire!(self, "<- {}", self.secrets.mask_bytes(&text));
        let limits = &self.config.limits;
        let decoder =
            Decoder::new().with_depth(limits.depth).with_batch(limits.batch).with_items(limits.items);
        decoder.with_memory_allowance(limits.memory_allowance).decode(text)
    }

    /// Says whether the frame was JSON-RPC at all.
    pub(in crate::client) fn receive(&mut self, frame: Frame, origin: Option<WireId>) -> bool {
        let limit = self.config.limits.message_size;
        match frame {
            Frame::Whole(text) => match self.decode(text.clone()) {
                Ok(packet) => self.receive_packet(packet, origin),
                Err(malformed) => return self.on_malformed(malformed, &text, origin),
            },
            Frame::TooLarge(envelope) => {
                match origin.or_else(|| self.replied_to(&envelope)) {
                    Some(wire) => self.reject_reply(wire, too_large(limit)),
                    None => self.warn(too_large(limit)),
                }
                if origin.is_none() && self.transport != TransportKind::StreamableHttp {
                    self.blocked_until = Some(self.now + BLOCKED_STREAM_TIMEOUT);
                }
            }
            Frame::Skipped(envelope) => {
                self.blocked_until = None;
                self.attribute_unreadable(&envelope, too_large(limit), origin);
            }
        }
        true
    }

    pub(in crate::client) fn receive_packet(&mut self, packet: Packet, origin: Option<WireId>) {
        match packet {
            Packet::Single(message) => self.on_message(message, origin),
            Packet::Batch(messages) => {
                for message in messages {
                    match message {
                        Ok(message) => self.on_message(message, origin),
                        Err(malformed) => drop(self.on_malformed(malformed, b"a part of a batch", origin)),
                    }
                }
            }
        }
    }

    fn on_malformed(
        &mut self,
        Malformed { error, envelope, .. }: Malformed,
        text: &[u8],
        origin: Option<WireId>,
    ) -> bool {
        if let (ErrorKind::Limit, Some(wire), false) = (error.kind(), origin, envelope.has_method()) {
            self.reject_reply(wire, error);
            return true;
        }
        let is_message = self.attribute_unreadable(&envelope, error.clone(), origin);
        if !is_message {
            let text = excerpt(self.secrets.mask_bytes(&text[..text.len().min(4096)]).as_bytes());
            self.warn(error.reworded(|why| format!("skipped {text:?}: {why}")));
        }
        is_message
    }

    /// Fails the call that an unreadable message replies to, or answers the request that it is. Returns false if
    /// it seems to be neither.
    fn attribute_unreadable(
        &mut self,
        envelope: &PartialEnvelope,
        error: Error,
        origin: Option<WireId>,
    ) -> bool {
        if let Some(wire) = self.replied_to(envelope).or(origin.filter(|_| envelope.has_outcome())) {
            self.reject_reply(wire, error);
            return true;
        }
        // Only a limit is answered: a JSON log line may have a `method` and an `id` too.
        let request = envelope.id().filter(|_| envelope.has_method() && error.kind() == ErrorKind::Limit);
        let Some(id) = request.filter(|_| !self.is_stateless()) else { return false };
        self.watch_refusal(&error);
        self.respond(id, Err(RpcError::new(ErrorCode::INVALID_REQUEST, format!("{error}"))));
        true
    }

    fn replied_to(&self, envelope: &PartialEnvelope) -> Option<WireId> {
        envelope.id().filter(|_| envelope.has_outcome())?.to_u64().filter(|&wire| self.is_waiting_for(wire))
    }

    fn reject_reply(&mut self, wire: WireId, error: Error) {
        self.fail(wire, error.with_delivery(Delivery::MaybeRan));
    }

    pub(super) fn on_stream_blocked(&mut self) {
        let error = too_large(self.config.limits.message_size);
        if self.transport == TransportKind::Stream {
            for wire in self.wires() {
                self.reject_reply(wire, error.clone());
            }
        } else {
            self.signals.push_back(Signal::Reset);
            self.lose_connection(error);
        }
    }

    fn on_message(&mut self, message: Message, origin: Option<WireId>) {
        match message {
            _ if matches!(self.phase, Phase::Ended(_)) => {}
            Message::Request(..) if self.is_of_lost_session(origin) => {}
            Message::Request(id, request) => self.on_request(id, request, origin),
            Message::Notification(notification) => self.on_notification(notification, origin),
            Message::Response(id, outcome) => {
                let sent = id.as_ref().and_then(RequestId::to_u64);
                let wire = sent.filter(|&wire| self.is_waiting_for(wire));
                match (wire, outcome) {
                    // The unreadable message may have been one of our responses, whose id happens to match.
                    (Some(wire), Err(error))
                        if origin.is_none() && error.code() == ErrorCode::PARSE_ERROR =>
                    {
                        self.on_reply(wire, Err(Error::from(error).with_delivery(Delivery::MaybeRan)));
                    }
                    (Some(wire), outcome) => self.on_reply(wire, outcome.map_err(Error::from)),
                    (None, Err(error)) => match origin.or_else(|| self.stray_error_owner(sent, &error)) {
                        Some(wire) if origin.is_some() => self.on_reply(wire, Err(error.into())),
                        // The owner is only a guess, so the call may have run all the same.
                        Some(wire) => {
                            self.on_reply(wire, Err(Error::from(error).with_delivery(Delivery::MaybeRan)))
                        }
                        None if sent.is_none() => self.warn(error.into()),
                        None => {}
                    },
                    // The late reply of a call that has ended, or an old server's answer to the probe.
                    (None, Ok(result)) => {
                        if let Some(wire) = origin.filter(|&wire| self.owner_of(wire) == Some(Owner::Probe)) {
                            self.on_reply(wire, Ok(result));
                        }
                    }
                }
            }
        }
    }

    /// Each session numbers its requests afresh, so a late one would be taken for one of the next session.
    fn is_of_lost_session(&self, origin: Option<WireId>) -> bool {
        origin.is_some_and(|wire| self.calls.predates_session(wire))
    }

    /// The call that an error without a usable id is about.
    ///
    /// Servers also answer notifications this way, so in most cases no call can be blamed.
    fn stray_error_owner(&self, sent: Option<WireId>, error: &RpcError) -> Option<WireId> {
        let mut wires = self.calls.wires().filter(|&wire| self.owner_of(wire) != Some(Owner::Listen));
        let (first, is_alone) = (wires.next()?, wires.next().is_none());
        let is_opening = self.owner_of(first).is_some_and(|owner| match owner {
            Owner::Probe => true,
            // The probe of this handshake may be answered late.
            owner => owner == Owner::Initialize && sent.is_none(),
        });
        (is_opening || (is_alone && sent.is_none() && error.code() == ErrorCode::PARSE_ERROR))
            .then_some(first)
    }

    fn on_notification(&mut self, Invocation { method, mut params, .. }: Invocation, origin: Option<WireId>) {
        let call_of = |id: Option<RequestId>| self.calls.on_wire(id?.to_u64()?);
        #[cfg(feature = "tasks")]
        if method.as_str() == method::TASK_CHANGED
            && let Some(listen) = call_of(subscription_id(&params)).or_else(|| self.calls.on_wire(origin?))
            && let Some(id) = self.call_served_by(listen)
        {
            return self.on_task_changed(id, params.into());
        }
        match method.as_str() {
            method::PROGRESS => {
                if let Some(id) = call_of(params.take(meta::PROGRESS_TOKEN)) {
                    self.on_progress(id, params);
                }
            }
            method::ACKNOWLEDGED => {
                if let Some(id) = call_of(subscription_id(&params)).or_else(|| self.calls.on_wire(origin?)) {
                    self.on_acknowledged(id, params.read("notifications").unwrap_or_default());
                }
            }
            // A stateless server cancels nothing but a listen (2026-07-28 basic/patterns/cancellation,
            // "Behavior Requirements").
            method::CANCELLED if self.is_stateless() => {
                let listen = params.read::<RequestId>("requestId").and_then(|id| id.to_u64());
                if let Some(wire) = listen.filter(|&wire| self.owner_of(wire) == Some(Owner::Listen)) {
                    self.on_reply(wire, Ok(Object::new()));
                }
            }
            method::CANCELLED if self.is_of_lost_session(origin) => {}
            method::CANCELLED => self.on_request_cancelled(params.read("requestId")),
            _ if origin.is_none() && self.is_of_ended_listen(&params) => {}
            name => self.emit(self.event_for(Notification::new(name, params), origin)),
        }
    }

    /// Whether a notification belongs to a listen that we cancelled. The server sends until it learns of that.
    fn is_of_ended_listen(&self, params: &Object) -> bool {
        let owner = |id: RequestId| self.owner_of(id.to_u64()?);
        self.is_stateless() && subscription_id(params).is_some_and(|id| owner(id) != Some(Owner::Listen))
    }

    /// Progress may restart the timeout, but never past a maximum (2026-07-28 basic/patterns/cancellation,
    /// "Timeouts").
    pub(super) fn on_progress(&mut self, id: CallId, params: Object) {
        let Some(call) = self.calls.get(id).filter(|call| call.options.progress) else { return };
        if let Some(ceiling) = call.options.max_timeout {
            self.restart_clock(id);
            let Some(call) = self.calls.get(id) else { return };
            self.calls.set_deadline(id, (self.now + call.timeout).min(call.started + ceiling));
            self.update_clocks();
        }
        self.emit(Event::Progress(id, params.into()));
    }

    pub(in crate::client) fn wires(&self) -> Vec<WireId> {
        self.calls.wires().collect()
    }

    pub(in crate::client) fn is_waiting_for(&self, wire: WireId) -> bool {
        self.calls.on_wire(wire).is_some()
    }

    pub(super) fn owner_of(&self, wire: WireId) -> Option<Owner> {
        Some(self.calls.get(self.calls.on_wire(wire)?)?.owner)
    }

    /// An attempt ended without a reply.
    pub(in crate::client) fn fail(&mut self, wire: WireId, error: Error) {
        self.end_attempt(wire, Signal::Abandoned(wire), Err(error));
    }

    /// An attempt ended with a result or a JSON-RPC error.
    fn on_reply(&mut self, wire: WireId, outcome: Result<Object, Error>) {
        self.end_attempt(wire, Signal::Answered(wire), outcome);
    }

    fn end_attempt(&mut self, wire: WireId, signal: Signal, outcome: Result<Object, Error>) {
        let Some(id) = self.calls.on_wire(wire) else { return };
        self.signals.push_back(signal);
        self.calls.set_stage(id, Stage::Waiting);
        match outcome {
            Ok(result) => self.on_result(id, result),
            Err(error) => self.on_error(id, error),
        }
    }

    fn on_result(&mut self, id: CallId, mut result: Object) {
        if self.calls.get(id).is_some_and(|call| call.options.caller.is_some()) {
            // The caller may be stateless, and would take it for the type of the result.
            if !self.was_stateless(id) {
                result.remove("resultType");
            }
            let is_complete = result.read::<String>("resultType").is_none_or(|kind| kind == "complete");
            return if is_complete { self.on_complete(id, result) } else { self.finish(id, Ok(result)) };
        }
        let Some(result) = self.on_task_result(id, result) else { return };
        // 2026-07-28 basic, "ResultType". In earlier revisions it is a member like any other.
        let kind = result.get("resultType").filter(|kind| self.was_stateless(id) && !kind.is_null());
        let kind = kind.map(|kind| kind.to_str().unwrap_or_else(|| kind.as_text().into()));
        match kind.as_deref() {
            None | Some("complete") => self.on_complete(id, result),
            Some("input_required") => self.on_input_required(id, result.into()),
            Some(other) => {
                let message = format!("the result is of the unknown type {:?}", excerpt(other.as_bytes()));
                self.finish(
                    id,
                    Err(Error::new(ErrorKind::Protocol, message).with_delivery(Delivery::MaybeRan)),
                );
            }
        }
    }

    pub(super) fn was_stateless(&self, id: CallId) -> bool {
        self.calls.get(id).is_some_and(|call| call.was_stateless)
    }

    /// Sends again only what is known not to have run, or what may run twice.
    fn on_error(&mut self, id: CallId, error: Error) {
        if self.retries_poll(id, &error) {
            return;
        }
        let sends_mcp_headers = self.transport == TransportKind::StreamableHttp && self.is_stateless();
        let is_outdated = error.code() == Some(ErrorCode::UNSUPPORTED_VERSION);
        let Some(call) = self.calls.get_mut(id) else { return };
        if !matches!(call.owner, Owner::Application | Owner::Parent(_)) {
            self.finish(id, Err(error));
            return self.connect_if_needed();
        }
        let was_refused = error.delivery() == Delivery::Refused;
        let is_unknown = error.kind() == ErrorKind::Disconnected || matches!(error.status(), Some(502..=504));
        if was_refused && (is_outdated || error.kind() == ErrorKind::SessionLost) {
            if !mem::replace(&mut call.retried.session, true) {
                if is_outdated {
                    self.lose_session(&error);
                }
                self.watch_retry(Some(id), &error);
                return self.send_again(id);
            }
        } else if error.code() == Some(ErrorCode::HEADER_MISMATCH) {
            let is_tool = call.action.name() == method::CALL_TOOL;
            if sends_mcp_headers && is_tool && !mem::replace(&mut call.retried.headers, true) {
                self.watch_retry(Some(id), &error);
                return self.add_child(id, method::LIST_TOOLS, Object::new(), true);
            }
        } else if is_unknown && call.options.idempotent && !mem::replace(&mut call.retried.outcome, true) {
            call.may_have_run |= error.delivery() == Delivery::MaybeRan;
            let retry_at = self.retry_after.map(|pause| self.now + pause);
            if retry_at.is_none_or(|at| at < call.deadline) {
                self.watch_retry(Some(id), &error);
                return match retry_at {
                    None => self.send_again(id),
                    Some(at) => self.calls.set_stage(id, Stage::Sleeping(at)),
                };
            }
        }
        self.finish(id, Err(error));
        self.connect_if_needed();
    }
}

fn subscription_id(params: &Object) -> Option<RequestId> {
    params.read::<Object>("_meta")?.read(meta::SUBSCRIPTION_ID)
}
