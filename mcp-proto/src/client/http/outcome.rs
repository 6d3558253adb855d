//! What the end of an exchange means: a reply, a failure, a lost session, or a stream to open again.

use alloc::format;
use alloc::string::String;

use bytes::Bytes;

use super::exchange::{Exchange, Purpose, State};
use super::refusal::{self, readable, unwrap_event};
use super::response::{Body, Response};
use super::{ExchangeEnd, ExchangeId, Http, Stage};
#[cfg(feature = "auth")]
use crate::client::auth::OAuthResponse;
use crate::client::backoff::{Backoff, HEALTHY_LIFETIME};
use crate::client::engine::{Engine, TransportKind, WireId, is_stateless_error};
use crate::codec::sse;
use crate::model::names::method;
use crate::{Delivery, Error, ErrorCode, ErrorKind, Json};

/// Attempts in a row at resuming a call's stream that may bring nothing new.
const MAX_EMPTY_RESUMPTIONS: u32 = 3;
/// How often a lost notice is sent again. The pauses add up to more than `INITIALIZED_TIMEOUT`, so waiting
/// calls are tried before a session is dropped.
const NOTICE_RETRIES: u32 = 4;

impl Http {
    pub(in crate::client) fn handle_end(&mut self, engine: &mut Engine, id: ExchangeId, end: ExchangeEnd) {
        let is_started =
            |exchange: &mut Exchange| matches!(exchange.state, State::Started | State::Responding(_));
        if self.exchanges.get_mut(id).is_some_and(is_started)
            && let Some(exchange) = self.exchanges.remove(id)
        {
            self.on_ended(engine, *exchange, end);
        }
    }

    pub(super) fn on_expired(&mut self, engine: &mut Engine, id: ExchangeId) {
        let in_grace = self.exchanges.get_mut(id).filter(|exchange| exchange.is_in_grace());
        match in_grace.and_then(|exchange| exchange.purpose.wire()) {
            Some(wire) => {
                self.exchanges.abort(id);
                engine.fail(wire, session_ended());
            }
            None => {
                self.give_up(engine, id, Error::new(ErrorKind::Timeout, "the server did not answer in time"))
            }
        }
    }

    /// Ends an exchange from our side.
    pub(super) fn give_up(&mut self, engine: &mut Engine, id: ExchangeId, why: Error) {
        if let Some(exchange) = self.exchanges.abort(id) {
            self.on_ended(engine, *exchange, ExchangeEnd::Broken(why));
        }
    }

    fn on_ended(&mut self, engine: &mut Engine, mut exchange: Exchange, end: ExchangeEnd) {
        #[cfg(feature = "auth")]
        if exchange.purpose.is_oauth() {
            return self.on_oauth_ended(engine, exchange, end);
        }
        let state = core::mem::replace(&mut exchange.state, State::Started);
        let cause = match (end, &state) {
            (ExchangeEnd::NotSent(cause), State::Started) => Some(cause.with_delivery(Delivery::NotSent)),
            (ExchangeEnd::NotSent(cause) | ExchangeEnd::Broken(cause), _) => {
                Some(cause.with_delivery(Delivery::MaybeRan))
            }
            (ExchangeEnd::Complete, _) => None,
        };
        let ended = |what: &str| Error::new(ErrorKind::Disconnected, what).with_delivery(Delivery::MaybeRan);
        let error = match state {
            State::Responding(response) if !response.is_success() => {
                #[cfg(feature = "auth")]
                let challenge = response.challenge.clone().unwrap_or_default();
                let retry_after = response.retry_after;
                let error = refusal::read(engine, &exchange, response);
                #[cfg(feature = "auth")]
                if self.retry_with_token(engine, &exchange, &challenge, &error) {
                    return;
                }
                engine.retry_after = retry_after;
                error
            }
            State::Responding(Response { body: Body::Events(parser), since, received_message, .. }) => {
                let is_healthy = received_message || engine.now - since >= HEALTHY_LIFETIME;
                note_position(&mut exchange, &parser, is_healthy);
                cause.unwrap_or_else(|| ended("the server ended the stream before its reply"))
            }
            State::Responding(Response { body, status, .. }) => {
                let body = body.into_bytes();
                match (exchange.purpose, cause) {
                    // With HTTP+SSE the reply comes on the stream, whatever becomes of this body.
                    (Purpose::Call(wire), _) if engine.transport == TransportKind::LegacySse => {
                        if read_reply(engine, wire, status, body).is_ok() {
                            return;
                        }
                        if exchange.epoch == self.epoch {
                            return self.liveness.on_accepted(engine.now);
                        }
                        session_ended()
                    }
                    (Purpose::Call(wire) | Purpose::Resume(wire), None) => {
                        match read_reply(engine, wire, status, body) {
                            Ok(()) => return,
                            Err(error) => error.with_delivery(Delivery::MaybeRan),
                        }
                    }
                    (Purpose::Call(_), Some(cause)) => cause,
                    _ => Error::new(
                        ErrorKind::Protocol,
                        format!("the server sent no event stream: {}", readable(&body)),
                    ),
                }
            }
            _ => cause.unwrap_or_else(|| ended("the exchange ended without a response")),
        };
        self.on_failure(engine, &exchange, error);
        engine.retry_after = None;
    }

    pub(super) fn on_failure(&mut self, engine: &mut Engine, exchange: &Exchange, error: Error) {
        match exchange.purpose {
            Purpose::Call(wire) | Purpose::Resume(wire) => self.on_call_failed(engine, exchange, wire, error),
            Purpose::GetStream => self.on_get_stream_ended(engine, exchange, error),
            Purpose::LegacyStream => self.on_legacy_stream_ended(engine, exchange, error),
            Purpose::Notice => self.on_notice_failed(engine, exchange, error),
            Purpose::Delete | Purpose::Drain => {}
            #[cfg(feature = "auth")]
            Purpose::OAuth { posts } => {
                // To discovery, a redirect that is not followed means that the document is not here.
                let status = error.status().filter(|_| !posts).ok_or(error);
                self.on_oauth_reply(engine, status.map(|status| OAuthResponse::new(status, Bytes::new())));
            }
        }
    }

    /// Resumes the stream, starts a new session, falls back to HTTP+SSE or fails the call (2025-11-25
    /// basic/transports: "Resumability and Redelivery", "Session Management", "Backwards Compatibility").
    fn on_call_failed(&mut self, engine: &mut Engine, exchange: &Exchange, wire: WireId, mut error: Error) {
        let is_resumption = exchange.purpose == Purpose::Resume(wire);
        let can_resume = engine.transport == TransportKind::StreamableHttp && !engine.is_stateless();
        if can_resume && exchange.resume.last_event_id.is_some() && is_transient(&error) {
            if exchange.resume.backoff.failures < MAX_EMPTY_RESUMPTIONS {
                let mut next = exchange.again(self.url.clone());
                (next.purpose, next.body) = (Purpose::Resume(wire), Bytes::new());
                return self.reopen(engine, next, &error);
            }
        } else if error.kind() == ErrorKind::SessionLost && exchange.epoch == self.epoch {
            self.lose_session(engine, Some(wire), &error);
        } else if self.may_be_legacy_sse(engine, wire, &error) {
            engine.watch_retry(None, &error);
            self.post_refusal = Some(error);
            return engine.switch_to_legacy_sse();
        }
        if is_resumption {
            error = error
                .reworded(|why| format!("the stream ended before its reply and could not be resumed: {why}"));
            error = error.with_kind(ErrorKind::Disconnected).with_delivery(Delivery::MaybeRan);
        }
        engine.fail(wire, error);
    }

    /// Drops the session and starts another if calls need one. The caller deals with the call that was `refused`.
    fn lose_session(&mut self, engine: &mut Engine, refused: Option<WireId>, reason: &Error) {
        if !engine.is_stateless() {
            self.exchanges.lose_session(engine.now);
        }
        self.disconnect();
        engine.lose_session(reason);
        // With HTTP+SSE, calls that the server has taken were to be answered on the stream.
        let wires = engine.wires().into_iter();
        let taken = wires.filter(|&wire| Some(wire) != refused && self.exchanges.of_call(wire).is_none());
        for wire in taken {
            engine.fail(wire, session_ended());
        }
        engine.connect_if_needed();
    }

    fn on_notice_failed(&mut self, engine: &mut Engine, exchange: &Exchange, error: Error) {
        let message = Json::parse(exchange.body.clone()).ok().and_then(|json| json.to_object());
        let name = message.and_then(|message| message.read::<String>("method"));
        let is_initialized = name.as_deref() == Some(method::INITIALIZED);
        let is_current = exchange.epoch == self.epoch && !self.is_closing() && !engine.is_connecting();
        // A server that hangs or fails on a message has seen it.
        let is_lost =
            is_transient(&error) && error.status() != Some(500) && error.kind() != ErrorKind::Timeout;
        let may_repeat = is_initialized || name.is_none() || error.delivery() != Delivery::MaybeRan;
        if is_current && is_lost && may_repeat && exchange.resume.backoff.failures < NOTICE_RETRIES {
            return self.reopen(engine, exchange.again(exchange.url.clone()), &error);
        }
        // Some servers refuse every notification, and would be sent handshakes without end.
        let is_expired = error.kind() == ErrorKind::SessionLost
            && error.code() != Some(ErrorCode::METHOD_NOT_FOUND)
            && !is_initialized;
        engine.warn(error.clone().reworded(|why| format!("a message was not taken: {why}")));
        if is_current && is_expired {
            self.lose_session(engine, None, &error);
        } else if is_current && is_lost && is_initialized {
            self.delete_session();
            self.lose_session(engine, None, &error);
        }
    }

    /// Whether `initialize` was refused as by a URL that takes no POSTs. The specification names 400, 404 and
    /// 405; real servers also send the others.
    fn may_be_legacy_sse(&self, engine: &Engine, wire: WireId, error: &Error) -> bool {
        let is_unknown_here =
            matches!(error.status(), Some(400 | 404 | 405 | 406 | 415 | 501)) && !is_stateless_error(error);
        let names_revisions =
            error.rpc().and_then(|rpc| rpc.data()?.to_object()).is_some_and(|data| data.has("supported"));
        self.pinned_transport.is_none()
            && engine.transport == TransportKind::StreamableHttp
            && engine.is_initialize(wire)
            && is_unknown_here
            && !names_revisions
            && (error.status() != Some(400) || engine.older_revision_after(error).is_none())
    }

    fn reopen(&mut self, engine: &mut Engine, mut next: Exchange, reason: &Error) {
        match next.purpose {
            Purpose::Notice => engine.watch_retry(None, reason),
            stream => {
                engine.watch_reconnect(stream.wire().and_then(|wire| engine.call_on_wire(wire)), reason)
            }
        }
        let pause = next.resume.backoff.pause(next.resume.retry.max(engine.retry_after), &mut engine.jitter);
        self.exchanges.schedule(next, engine.now + pause);
    }

    /// The stream is optional, so a refusal is a sign of a lost session only if it was open before.
    fn on_get_stream_ended(&mut self, engine: &mut Engine, exchange: &Exchange, error: Error) {
        if matches!(self.stage, Stage::AwaitingGetStream(_)) {
            self.stage = Stage::Open;
        }
        let mut next = exchange.again(self.url.clone());
        // A refusal or an oversized event may be due to the event id, so the next try goes without it.
        let tries_afresh = !is_transient(&error) && next.resume.last_event_id.take().is_some();
        if is_transient(&error) || tries_afresh || error.kind() == ErrorKind::Limit {
            self.reopen(engine, next, &error);
        } else if error.kind() == ErrorKind::SessionLost && next.resume.has_opened {
            self.lose_session(engine, None, &error);
        } else if error.kind() == ErrorKind::Unauthorized {
            self.refused_get_stream = Some(next.into());
        }
    }

    fn on_legacy_stream_ended(&mut self, engine: &mut Engine, exchange: &Exchange, error: Error) {
        let error = match self.post_refusal.take() {
            Some(refusal) if error.kind() != ErrorKind::Unauthorized => {
                refusal.reworded(|post| format!("{post}; and as HTTP+SSE, {error}"))
            }
            _ => error,
        };
        self.disconnect();
        engine.lose_connection(error);
        engine.postpone_subscriptions(exchange.resume.retry.unwrap_or_default());
    }
}

fn session_ended() -> Error {
    Error::new(ErrorKind::Disconnected, "the session ended before the reply")
        .with_delivery(Delivery::MaybeRan)
}

/// Whether trying again later could help.
fn is_transient(error: &Error) -> bool {
    match error.status() {
        // 409: the server has not yet noticed that the last stream is gone.
        Some(status) => matches!(status, 408 | 409 | 429 | 500 | 502..),
        None => !matches!(error.kind(), ErrorKind::Protocol | ErrorKind::Limit),
    }
}

fn note_position(exchange: &mut Exchange, parser: &sse::Parser, is_healthy: bool) {
    let resume = &mut exchange.resume;
    let has_moved = parser.last_event_id().is_some_and(|id| Some(id) != resume.last_event_id.as_deref());
    if has_moved {
        resume.last_event_id = parser.last_event_id().filter(|id| !id.is_empty()).map(String::from);
    }
    resume.has_opened = true;
    resume.retry = parser.retry().or(resume.retry);
    // A new event id alone resets the backoff only for a call, whose deadline bounds the polling.
    if is_healthy || (has_moved && exchange.purpose != Purpose::GetStream) {
        resume.backoff = Backoff::default();
    }
}

/// Reads a successful response that is no event stream, whatever its media type says.
fn read_reply(engine: &mut Engine, wire: WireId, status: u16, body: Bytes) -> Result<(), Error> {
    match engine.decode(unwrap_event(body.clone())) {
        Ok(packet) => engine.receive_packet(packet, Some(wire)),
        Err(malformed) if malformed.error.kind() == ErrorKind::Limit => return Err(malformed.error),
        Err(_) if body.trim_ascii().is_empty() => {}
        Err(malformed) => {
            let start = readable(engine.secrets.mask_bytes(&body[..body.len().min(4096)]).as_bytes());
            return Err(malformed
                .error
                .reworded(|why| format!("{why}; the server answered HTTP {status}: {start}")));
        }
    }
    if engine.is_waiting_for(wire) {
        return Err(Error::new(
            ErrorKind::Protocol,
            format!("the server answered HTTP {status} without the reply"),
        ));
    }
    Ok(())
}
