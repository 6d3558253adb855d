//! The binding for Streamable HTTP and for the older HTTP+SSE.
//!
//! This file starts exchanges and follows the engine. `receive` reads what comes back, `location` where a server
//! sends us, `refusal` explains a bad status, `outcome` decides what the end of an exchange means, and
//! `liveness` notices a dead stream.
//!
//! The binding's [`Stage`] says when requests may go out. A stateless connection stays open until it is closed.
//!
//! ```text
//!   Open ── a session begins ──▶ Initializing ──▶ AwaitingGetStream, if the client takes input ──▶ Open
//!   any of these ── the client closes ──▶ Flushing ──▶ Deleting ──▶ Closed
//! ```

mod action;
mod application_headers;
#[cfg(feature = "auth")]
mod authorize;
mod cookies;
mod endpoint;
mod exchange;
mod liveness;
mod location;
mod outcome;
mod receive;
mod refusal;
mod response;

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

pub use action::{ExchangeEnd, ExchangeId, HttpAction};
use bytes::Bytes;
pub use endpoint::{Endpoint, Transport};
#[cfg(feature = "std")]
pub use endpoint::{Network, NetworkSetting, Pem, Proxy, ProxyProtocol};
use exchange::{Exchange, Exchanges, Purpose, State};
use liveness::Liveness;

use super::engine::{Engine, Listening, Signal, TransportKind};
use super::{HttpRequest, trace_wire};
use crate::base::secrets::MASK;
use crate::codec::{Headers, Url, header, media_type};
use crate::{Error, Instant};

const USER_AGENT: &str = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));
/// How long a response that is no longer needed may take to end, and an error's body to arrive.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);
const NOTICE_TIMEOUT: Duration = Duration::from_secs(10);
const NOTICES_AT_ONCE: usize = 16;
/// The longest that requests wait in [`Stage::Initializing`].
const INITIALIZED_TIMEOUT: Duration = Duration::from_secs(2);
/// The longest that requests wait in [`Stage::AwaitingGetStream`].
const GET_STREAM_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Http {
    url: Url,
    headers: Headers,
    cookies: cookies::Cookies,
    /// The transport that the endpoint chose. Without one, we may fall back to HTTP+SSE.
    pinned_transport: Option<Transport>,
    message_url: Option<Url>,
    exchanges: Exchanges,
    session: Option<Bytes>,
    /// Counts connections, so that a late refusal of an old one does not end the new one.
    epoch: u64,
    /// Where the HTTP+SSE stream said to post.
    legacy_url: Option<Url>,
    /// How `initialize` was refused, while we try HTTP+SSE instead.
    post_refusal: Option<Error>,
    /// The GET stream, while it waits for a better token.
    refused_get_stream: Option<Box<Exchange>>,
    liveness: Liveness,
    stage: Stage,
    #[cfg(feature = "auth")]
    auth: Option<Box<authorize::Authorization>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Requests go out as the engine gives them.
    Open,
    /// Requests wait for `notifications/initialized` to be taken, as servers refuse earlier ones
    /// (2025-11-25 basic/lifecycle, "Initialization").
    Initializing(Instant),
    /// Requests wait for the GET stream, on which a server may ask for input (2025-11-25 basic/transports,
    /// "Listening for Messages from the Server").
    AwaitingGetStream(Instant),
    /// Closing: cancellations go first, until `flush`, and then the session is deleted.
    Flushing { flush: Instant, deadline: Instant },
    /// Closing: the `DELETE` of the session may take until this moment.
    Deleting(Instant),
    /// Only a renewed login may still be on its way to the store.
    Closed,
}

impl Http {
    pub(super) fn new(endpoint: &Endpoint) -> Result<Self, Error> {
        let mut headers = endpoint.headers().clone();
        if headers.get("user-agent").is_none() {
            headers.push("user-agent", USER_AGENT);
        }
        Ok(Self {
            url: endpoint.url()?.clone(),
            headers,
            cookies: cookies::Cookies::default(),
            pinned_transport: endpoint.transport,
            message_url: endpoint.message_url.clone(),
            exchanges: Exchanges::default(),
            session: None,
            epoch: 0,
            legacy_url: None,
            post_refusal: None,
            refused_get_stream: None,
            liveness: Liveness::default(),
            stage: Stage::Open,
            #[cfg(feature = "auth")]
            auth: authorize::Authorization::new(endpoint)?,
        })
    }

    pub(super) fn first_transport(&self) -> TransportKind {
        if self.pinned_transport == Some(Transport::Sse) {
            TransportKind::LegacySse
        } else {
            TransportKind::StreamableHttp
        }
    }

    /// The state of the session's GET stream.
    pub(super) fn get_stream(&self) -> Listening {
        let stream = self.exchanges.find(Purpose::GetStream).and_then(|id| self.exchanges.get(id));
        match stream.map(|stream| &stream.state) {
            _ if matches!(self.stage, Stage::Initializing(_)) => Listening::Opening,
            Some(State::Due | State::Started) => Listening::Opening,
            Some(State::Responding(response)) if response.is_success() => Listening::Yes,
            _ => Listening::No,
        }
    }

    fn exchange(&self, purpose: Purpose, url: &Url) -> Exchange {
        Exchange::new(purpose, url.clone(), self.session.clone(), self.epoch)
    }

    pub(super) fn poll_action(&mut self, engine: &mut Engine) -> Option<HttpAction> {
        if let Some(id) = self.exchanges.next_aborted() {
            return Some(HttpAction::Abort(id));
        }
        #[cfg(feature = "auth")]
        if self.awaits_token() {
            self.exchanges.hold_due();
            if !self.exchanges.has_due() {
                return None;
            }
        }
        let id = self.exchanges.next_due().or_else(|| {
            self.post_next_message(engine)?;
            self.exchanges.next_due()
        })?;
        let exchange = self.exchanges.get_mut(id)?;
        exchange.state = State::Started;
        let mut request = request_for(exchange, &self.headers, engine);
        // A call with headers of its own may act for another user. It gets the cookies only in a session,
        // which needs them to reach its replica.
        let may_be_another_user =
            request.call.is_some_and(|call| engine.is_stateless() && engine.call_headers(call).is_some());
        if !may_be_another_user && !exchange.purpose.is_oauth() && exchange.url.origin() == self.url.origin()
        {
            self.cookies.add_to(engine.now, &exchange.url, &mut request.headers);
        }
        if exchange.purpose == Purpose::Notice {
            self.exchanges.set_timer(id, Some(engine.now + NOTICE_TIMEOUT));
        }
        self.exchanges.extend_grace(id, engine.now);
        #[cfg(feature = "auth")]
        let request = self.authorize(engine.now, id, request);
        trace_wire!(engine, "-> #{} {}", id.0, describe(&request, engine));
        let mut request = request;
        // Without this header, a server may use any encoding.
        request.headers.push("accept-encoding", "identity");
        Some(HttpAction::Start(id, request))
    }

    fn post_next_message(&mut self, engine: &mut Engine) -> Option<ExchangeId> {
        let url =
            if engine.transport == TransportKind::LegacySse { self.legacy_url.as_ref()? } else { &self.url };
        let takes_notices = self.exchanges.notices() < NOTICES_AT_ONCE
            && !matches!(self.stage, Stage::Deleting(_) | Stage::Closed);
        let (purpose, body) = match takes_notices.then(|| engine.poll_notice()).flatten() {
            Some(notice) => (Purpose::Notice, notice),
            None if self.stage == Stage::Open => {
                engine.poll_request().map(|(wire, body)| (Purpose::Call(wire), body))?
            }
            None => return None,
        };
        let mut exchange = self.exchange(purpose, url);
        exchange.body = body.into();
        if purpose != Purpose::Notice && engine.is_connecting() {
            exchange.session = None;
        }
        Some(self.exchanges.insert(exchange))
    }

    /// Acts on the engine's signals, and moves on to the next stage if it is due.
    pub(super) fn sync(&mut self, engine: &mut Engine) {
        while let Some(signal) = engine.signals.pop_front() {
            match signal {
                Signal::Answered(wire) => {
                    if let Some(id) = self.exchanges.of_call(wire) {
                        self.exchanges.drain(id, engine.now + DRAIN_TIMEOUT);
                    }
                }
                Signal::Abandoned(wire) => {
                    if let Some(id) = self.exchanges.of_call(wire) {
                        self.exchanges.abort(id);
                    }
                    self.liveness.on_abandoned(engine);
                }
                Signal::Connected => self.on_connected(engine),
                Signal::Reset => {
                    self.delete_session();
                    self.disconnect();
                    // The server may have moved on to the newer transport.
                    engine.transport = self.first_transport();
                }
            }
        }
        if engine.transport == TransportKind::LegacySse
            && engine.is_connecting()
            && self.exchanges.find(Purpose::LegacyStream).is_none()
        {
            self.exchanges.insert(self.exchange(Purpose::LegacyStream, &self.url));
        }
        self.liveness.sync(engine);
        self.advance_stage(engine);
        #[cfg(feature = "auth")]
        self.sync_auth(engine);
    }

    fn on_connected(&mut self, engine: &Engine) {
        self.epoch += 1;
        self.post_refusal = None;
        if engine.is_stateless() {
            self.delete_session();
        } else {
            self.stage = Stage::Initializing(engine.now + INITIALIZED_TIMEOUT);
        }
    }

    /// 2025-11-25 basic/transports, "Session Management": a session that is no longer needed is deleted.
    fn delete_session(&mut self) {
        if self.session.is_some() {
            self.exchanges.abort_where(|purpose| purpose == Purpose::Delete);
            self.exchanges.insert(self.exchange(Purpose::Delete, &self.url));
            self.session = None;
        }
    }

    /// Forgets the session, its streams and the notices on their way to it.
    fn disconnect(&mut self) {
        self.epoch += 1;
        (self.session, self.legacy_url, self.post_refusal) = (None, None, None);
        self.liveness = Liveness::default();
        self.exchanges.abort_where(|purpose| {
            matches!(purpose, Purpose::GetStream | Purpose::LegacyStream | Purpose::Notice)
        });
        if matches!(self.stage, Stage::Initializing(_) | Stage::AwaitingGetStream(_)) {
            self.stage = Stage::Open;
        }
    }

    fn advance_stage(&mut self, engine: &Engine) {
        let now = engine.now;
        let can_post = engine.transport != TransportKind::LegacySse || self.legacy_url.is_some();
        let is_flushed = self.exchanges.notices() == 0 && !(can_post && engine.has_notices());
        #[cfg(feature = "auth")]
        let is_flushed = is_flushed && !self.is_saving_token();
        match self.stage {
            Stage::Initializing(until) if is_flushed || until <= now => {
                self.stage = Stage::Open;
                if engine.transport == TransportKind::StreamableHttp {
                    self.exchanges.abort_where(|purpose| purpose == Purpose::GetStream);
                    self.exchanges.insert(self.exchange(Purpose::GetStream, &self.url));
                    let offers = &engine.config.capabilities;
                    if offers.elicitation().or(offers.sampling()).or(offers.roots()).is_some() {
                        self.stage = Stage::AwaitingGetStream(now + GET_STREAM_TIMEOUT);
                    }
                }
            }
            Stage::AwaitingGetStream(until) if until <= now => self.stage = Stage::Open,
            Stage::Flushing { flush, deadline } if is_flushed || flush <= now => {
                self.exchanges.abort_where(|purpose| !purpose.is_oauth());
                self.delete_session();
                self.stage = Stage::Deleting(deadline);
                self.advance_stage(engine);
            }
            Stage::Deleting(deadline)
                if deadline <= now || self.exchanges.find(Purpose::Delete).is_none() =>
            {
                self.exchanges.abort_where(|purpose| !purpose.is_oauth());
                self.stage = Stage::Closed;
            }
            _ => {}
        }
    }

    #[cfg(all(feature = "tracing", target_has_atomic = "ptr"))]
    pub(super) fn open_streams(&self) -> usize {
        self.exchanges.open_streams()
    }

    fn is_closing(&self) -> bool {
        matches!(self.stage, Stage::Flushing { .. } | Stage::Deleting(_) | Stage::Closed)
    }

    /// A later call can bring each step forward, and never puts one off.
    pub(super) fn close(&mut self, engine: &Engine, timeout: Option<Duration>) {
        let span = timeout.unwrap_or(engine.config.close_timeout());
        let (flush, deadline) = (engine.now + span / 2, engine.now + span);
        #[cfg(feature = "auth")]
        self.close_auth(engine, timeout.or(engine.config.close_timeout));
        self.exchanges.abort_where(|purpose| purpose == Purpose::GetStream);
        self.stage = match self.stage {
            Stage::Flushing { flush: old_flush, deadline: old } => {
                Stage::Flushing { flush: flush.min(old_flush), deadline: deadline.min(old) }
            }
            Stage::Deleting(old) => Stage::Deleting(deadline.min(old)),
            Stage::Closed => Stage::Closed,
            _ => Stage::Flushing { flush, deadline },
        };
    }

    pub(super) fn is_closed(&self) -> bool {
        #[cfg(feature = "auth")]
        if self.is_saving_token() {
            return false;
        }
        self.stage == Stage::Closed
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        let stage = match self.stage {
            Stage::Initializing(at)
            | Stage::AwaitingGetStream(at)
            | Stage::Flushing { flush: at, .. }
            | Stage::Deleting(at) => Some(at),
            Stage::Open | Stage::Closed => None,
        };
        #[cfg(feature = "auth")]
        let stage = stage.into_iter().chain(self.auth_deadline()).min();
        [stage, self.exchanges.next_timer(), self.liveness.poll_timeout()].into_iter().flatten().min()
    }

    pub(super) fn handle_timeout(&mut self, engine: &mut Engine) {
        #[cfg(feature = "auth")]
        self.handle_auth_timeout(engine);
        while let Some(id) = self.exchanges.next_expired(engine.now) {
            self.on_expired(engine, id);
        }
        if let Err(error) = self.liveness.handle_timeout(engine)
            && let Some(stream) = self.exchanges.find(Purpose::LegacyStream)
        {
            self.give_up(engine, stream, error);
        }
    }
}

/// The headers are those of 2025-11-25 basic/transports, "Sending Messages to the Server" and "Session
/// Management".
fn request_for(exchange: &Exchange, endpoint_headers: &Headers, engine: &Engine) -> HttpRequest {
    let method = exchange.purpose.method();
    let mut headers = Headers::with_capacity(8);
    headers.extend(endpoint_headers);
    let call = if let Purpose::Call(wire) = exchange.purpose { engine.call_on_wire(wire) } else { None };
    if let Some(of_call) = call.and_then(|call| engine.call_headers(call)) {
        headers.replace_with(of_call);
    }
    headers.push(
        header::ACCEPT,
        if method == "GET" { media_type::EVENT_STREAM } else { media_type::JSON_OR_EVENT_STREAM },
    );
    if method == "POST" {
        headers.push(header::CONTENT_TYPE, media_type::JSON);
    }
    if let Some(session) = &exchange.session {
        headers.push(header::SESSION_ID, session.clone());
    }
    if let Some(id) = &exchange.resume.last_event_id {
        headers.push(header::LAST_EVENT_ID, id.clone());
    }
    match exchange.purpose {
        Purpose::LegacyStream => {}
        Purpose::Call(wire) => engine.add_headers(Some(wire), &mut headers),
        _ => engine.add_headers(None, &mut headers),
    }
    HttpRequest {
        method,
        url: exchange.url.clone(),
        headers,
        body: exchange.body.clone(),
        call,
        is_for_oauth: false,
        #[cfg(feature = "auth")]
        unsigned_proof: None,
    }
}

/// A request's head for the log. Only values that the protocol itself chose are shown.
fn describe(request: &HttpRequest, engine: &Engine) -> String {
    let shown = [
        header::ACCEPT,
        header::CONTENT_TYPE,
        header::VERSION,
        header::METHOD,
        header::NAME,
        header::LAST_EVENT_ID,
    ];
    let headers =
        request.headers.iter().map(|(name, value)| match shown.contains(&name) || name == "user-agent" {
            true => format!("{name}: {}", String::from_utf8_lossy(value)),
            false => format!("{name}: {MASK}"),
        });
    let query = if request.url.query().is_some() { "?***" } else { "" };
    let (method, origin, path) = (request.method, request.url.origin(), request.url.path());
    engine
        .secrets
        .mask(&format!("{method} {origin}{path}{query} [{}]", headers.collect::<Vec<_>>().join("; ")))
}
