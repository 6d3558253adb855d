//! Takes a response as it arrives: its head, and its body as events or as a whole.

use alloc::format;

use bytes::Bytes;

use super::exchange::{Exchange, Purpose, State};
use super::response::{Body, Head, Response};
use super::{DRAIN_TIMEOUT, ExchangeId, Http, Stage};
use crate::base::excerpt;
use crate::client::engine::{Engine, TransportKind};
use crate::client::trace_wire;
use crate::codec::{BoundedBuffer, Frame, sse, too_large};
use crate::{Error, ErrorKind};

/// The size limit of an error's body, and of OAuth's responses.
const SMALL_BODY_LIMIT: usize = 64 * 1024;

impl Http {
    pub(in crate::client) fn handle_head<'a>(
        &mut self,
        engine: &mut Engine,
        id: ExchangeId,
        status: u16,
        headers: impl IntoIterator<Item = (&'a str, &'a [u8])>,
    ) {
        let Some(exchange @ Exchange { state: State::Started, .. }) = self.exchanges.get_mut(id) else {
            return;
        };
        trace_wire!(engine, "<- #{} HTTP {status}", id.0);
        let (head, purpose, is_success) =
            (Head::read(headers), exchange.purpose, (200..300).contains(&status));
        let is_own = || exchange.epoch == self.epoch && exchange.url.origin() == self.url.origin();
        if !head.cookies.is_empty() && is_own() && keeps_cookies(engine, purpose) {
            for cookie in &head.cookies {
                self.cookies.store(engine.now, &exchange.url, cookie, head.date);
            }
            engine.secrets.set_cookies(self.cookies.values());
        }
        #[cfg(feature = "auth")]
        if let Some((auth, nonce)) = self.auth.as_mut().zip(head.nonce)
            && auth.learn_nonce(exchange, nonce, head.challenge.as_deref().filter(|_| status == 401))
        {
            return self.send_with_nonce(engine, id);
        }
        match purpose {
            _ if status < 200 => return,
            Purpose::Drain => return,
            _ if (300..400).contains(&status) => return self.redirect(engine, id, status, head.location),
            Purpose::Delete => return drop(self.exchanges.abort(id)),
            Purpose::Notice if is_success => return self.exchanges.drain(id, engine.now + DRAIN_TIMEOUT),
            Purpose::GetStream if matches!(self.stage, Stage::AwaitingGetStream(_)) => {
                self.stage = Stage::Open
            }
            // Some servers hand out a session with every answer. Only that of `initialize` counts.
            Purpose::Call(wire)
                if is_success
                    && engine.is_initialize(wire)
                    && engine.transport == TransportKind::StreamableHttp =>
            {
                self.session = head.session.map(Bytes::copy_from_slice);
                exchange.session = self.session.clone();
                engine.watch_session_id(head.session);
            }
            _ => {}
        }

        let is_mcp = is_success && !purpose.is_oauth();
        let limit = if is_mcp { engine.config.limits.message_size } else { SMALL_BODY_LIMIT };
        let is_events = is_mcp && head.is_event_stream;
        if purpose == Purpose::GetStream && is_events && exchange.resume.follows_gap() {
            engine.report_possible_changes();
        }
        let awaits_endpoint = purpose == Purpose::LegacyStream && is_events;
        let mut whole = BoundedBuffer::new(limit);
        whole.expect(head.length.filter(|_| head.encoding.is_none()).unwrap_or(0));
        let is_gzip =
            |name: &[u8]| name.eq_ignore_ascii_case(b"gzip") || name.eq_ignore_ascii_case(b"x-gzip");
        exchange.state = State::Responding(Response {
            status,
            challenge: head.challenge,
            retry_after: head.retry_after,
            since: engine.now,
            received_message: false,
            is_unconfirmed: is_events && matches!(purpose, Purpose::Call(_)),
            body: if is_events { Body::Events(sse::Parser::new(limit).into()) } else { Body::Whole(whole) },
            #[cfg(feature = "gzip")]
            gunzip: head.encoding.is_some_and(is_gzip).then(crate::codec::gzip::Gunzip::new),
        });
        if awaits_endpoint {
            engine.handshake_fault = Some(self.missing_endpoint());
        }
        if let Some(encoding) = head.encoding.filter(|name| !(cfg!(feature = "gzip") && is_gzip(name))) {
            let message =
                format!("the server used the encoding {:?}, which we did not ask for", excerpt(encoding));
            self.give_up(engine, id, Error::new(ErrorKind::Protocol, message));
        } else if !is_events && head.length.is_some_and(|length| length > limit) {
            self.give_up(engine, id, too_large(limit));
        } else if !is_success || (is_mcp && !is_events && purpose.method() == "GET") {
            self.exchanges.set_timer(id, Some(engine.now + DRAIN_TIMEOUT));
        }
    }

    fn response(&mut self, id: ExchangeId) -> Option<&mut Response> {
        if let State::Responding(response) = &mut self.exchanges.get_mut(id)?.state {
            Some(response)
        } else {
            None
        }
    }

    #[cfg_attr(not(feature = "gzip"), expect(unused_mut))]
    pub(in crate::client) fn handle_body(&mut self, engine: &mut Engine, id: ExchangeId, mut input: Bytes) {
        match self.exchanges.get_mut(id) {
            Some(Exchange { purpose: Purpose::LegacyStream, .. }) => self.liveness.on_received(),
            Some(Exchange { has_lost_session: true, .. }) => self.exchanges.extend_grace(id, engine.now),
            _ => {}
        }
        #[cfg(feature = "gzip")]
        while let Some(gunzip) = self.response(id).and_then(|response| response.gunzip.as_mut()) {
            match gunzip.next(&mut input) {
                Ok(Some(piece)) => self.read_body(engine, id, piece),
                Ok(None) => return,
                Err(error) => return self.give_up(engine, id, error),
            }
        }
        self.read_body(engine, id, input);
    }

    fn read_body(&mut self, engine: &mut Engine, id: ExchangeId, mut input: Bytes) {
        while let Some(response) = self.response(id) {
            if !input.is_empty() && core::mem::take(&mut response.is_unconfirmed) && input.starts_with(b"{") {
                response.body = Body::Whole(BoundedBuffer::new(engine.config.limits.message_size));
            }
            match &mut response.body {
                Body::Whole(whole) => {
                    if whole.push(input).is_some() {
                        self.give_up(engine, id, too_large(engine.config.limits.message_size));
                    }
                    return;
                }
                Body::Events(parser) => {
                    let Some(event) = parser.next(&mut input) else { return };
                    self.on_event(engine, id, event);
                    self.sync(engine);
                }
            }
        }
    }

    fn on_event(&mut self, engine: &mut Engine, id: ExchangeId, event: sse::Event) {
        let Some(&mut Exchange { purpose, ref url, .. }) = self.exchanges.get_mut(id) else { return };
        let (url, is_endpoint, is_message) =
            (url.clone(), event.name() == "endpoint", event.name() == "message");
        let origin = purpose.wire().filter(|_| engine.transport == TransportKind::StreamableHttp);
        match event.into_data() {
            Frame::Whole(data) if data.trim_ascii().is_empty() => {}
            Frame::Whole(data) if is_endpoint => self.on_endpoint(engine, id, purpose, &url, &data),
            // Some servers name their events after what they carry.
            Frame::Whole(data) if !is_message && !is_json_rpc(&data) => {}
            Frame::TooLarge(_) if purpose == Purpose::GetStream => {
                self.give_up(engine, id, too_large(engine.config.limits.message_size));
            }
            frame => {
                let is_message = engine.receive(frame, origin);
                if let Some(response) = self.response(id) {
                    response.received_message |= is_message;
                }
            }
        }
    }
}

/// A call with headers of its own may act for another user, whose cookies must not go with later calls.
fn keeps_cookies(engine: &Engine, purpose: Purpose) -> bool {
    let call_headers = purpose.wire().and_then(|wire| engine.call_headers(engine.call_on_wire(wire)?));
    call_headers.is_none() && !purpose.is_oauth() && purpose != Purpose::Drain
}

fn is_json_rpc(data: &[u8]) -> bool {
    data.starts_with(b"{") && memchr::memmem::find(data, br#""jsonrpc""#).is_some()
}
