//! Which transport and which session a request belongs to.

#[cfg(feature = "replicas")]
mod replicas;

use alloc::format;
use alloc::string::{String, ToString};
use alloc::sync::Arc;
use core::time::Duration;

use super::admission::Operation;
use super::{EVENT_STREAM, EventStream, Mode, admission};
use crate::codec::http1::RequestHead;
use crate::codec::jsonrpc::{Message, Packet, RequestId};
use crate::codec::{Headers, header};
use crate::model::Version;
use crate::model::names::method;
use crate::server::machine::{Response, Session, SmallQueue, StreamId, is_session_version, status};
use crate::server::service::budget::Reservation;
use crate::server::service::caller::Caller;
use crate::server::service::mcp_headers::{check_stateless, check_version};
use crate::server::service::peer::ClientAddress;
use crate::server::service::session::{Reader, SessionKind, SharedSession};
use crate::server::service::{Job, Service};
use crate::server::{Failure, HttpResponse, Principal, Replies, Request};
use crate::{Bytes, ErrorCode, Instant, RpcError};

const NO_SESSION_ID: &str = "the Mcp-Session-Id header is missing; send initialize first";
const UNKNOWN_SESSION: &str = "the session is unknown or has expired; start a new one";

/// A request whose head has passed the checks.
pub(super) struct Admitted {
    pub(super) head: RequestHead,
    pub(super) route: Operation,
    pub(super) principal: Option<Principal>,
    pub(super) address: ClientAddress,
}

/// What a dispatched request is to be answered with.
pub(super) enum Answer {
    Whole(HttpResponse),
    /// The call is running, and its first output decides between a whole response and a stream. The id is of a request
    /// that may yet be cancelled.
    Undecided(Reader, Replies, Option<RequestId>),
    Stream(EventStream),
    /// A replica waits for its store or for another replica, which have time limits of their own.
    #[cfg(feature = "replicas")]
    Waiting(replicas::Waiting),
}

impl Answer {
    /// How long the head waits for the first output before the reply becomes a stream anyway.
    pub(super) fn head_timeout(&self) -> Duration {
        match self {
            Self::Undecided(_, Replies::Json, _) => Duration::MAX,
            #[cfg(feature = "replicas")]
            Self::Waiting(_) => Duration::MAX,
            // Until it has an event id, a client that loses its connection cannot resume.
            Self::Undecided(reader, ..) if reader.session.kind == SessionKind::Http => {
                Duration::from_millis(100)
            }
            // Here some errors have a status of their own, which a stream could no longer give them.
            _ => Duration::from_secs(1),
        }
    }
}

/// Hands a whole request to its session.
pub(super) struct Dispatcher<'a> {
    pub(super) service: &'a Service,
    pub(super) mode: Mode,
    pub(super) now: Instant,
    pub(super) jobs: &'a mut SmallQueue<Job>,
    pub(super) reply_headers: &'a mut Headers,
}

/// The body of a `POST`. A lone request is read early, as its method and revision decide which session it goes to.
enum Posted {
    Request(Request),
    Other(Packet),
}

impl Posted {
    fn id(&self) -> Option<&RequestId> {
        if let Self::Request(request) = self { Some(&request.id) } else { None }
    }

    /// The first request that a notification could cancel.
    fn cancellable(&self) -> Option<&RequestId> {
        match self {
            Self::Request(request) if !request.is_stateless => Some(&request.id),
            Self::Other(Packet::Batch(messages)) => messages.iter().find_map(|message| match message {
                Ok(Message::Request(id, _)) => Some(id),
                _ => None,
            }),
            _ => None,
        }
    }
}

impl Dispatcher<'_> {
    pub(super) fn dispatch(
        self,
        Admitted { mut head, route, principal, address }: Admitted,
        body: Bytes,
        reservation: Reservation,
    ) -> Answer {
        #[cfg(feature = "replicas")]
        if let Some(replica) = self.starting_replica() {
            return replicas::after_start(
                replica,
                Admitted { head, route, principal, address },
                body,
                reservation,
            );
        }
        let (service, headers) = (self.service, core::mem::take(&mut head.headers));
        let caller = Arc::new(Caller { principal, headers, address, reservation });
        let answer = match route {
            Operation::Post => self.post(&caller, body),
            Operation::Get => self.get(&caller),
            Operation::Delete => self.delete(&caller),
            Operation::LegacyStream => self.legacy_stream(&caller, head.path()),
            Operation::LegacyMessage => self.legacy_message(&caller, head.query(), body),
        };
        answer.unwrap_or_else(|refusal| {
            service.watch_http_refusal(&refusal, &caller.headers, caller.principal.as_ref(), &caller.address);
            Answer::Whole(refusal)
        })
    }

    fn post(mut self, caller: &Arc<Caller>, body: Bytes) -> Result<Answer, HttpResponse> {
        let (options, headers) = (&self.service.0.options, &caller.headers);
        let version = headers.get(header::VERSION).map(Version::from);
        let is_older = version.as_ref().is_none_or(is_session_version);
        let is_one_shot = self.mode == Mode::OneShot;
        let has_sessions = options.has_sessions && !is_one_shot;
        let kind = if is_one_shot { SessionKind::OneShot } else { SessionKind::Request };
        let per_request =
            |older| SharedSession::new(kind, caller.id(), Session::per_request(older), self.now);
        let posted = match self.decode(caller, body)? {
            Packet::Single(Message::Request(id, invocation)) => Posted::Request(Request::new(id, invocation)),
            other => Posted::Other(other),
        };
        let with_request_id = |refusal: HttpResponse| refusal.with_request_id(posted.id());
        let form = if is_one_shot {
            admission::require_json(headers)
        } else {
            admission::negotiate(headers, options.replies)
        };
        let mut form = form.map_err(with_request_id)?;
        let session = match &posted {
            Posted::Request(request) if !request.is_stateless && request.method() == method::INITIALIZE => {
                if has_sessions {
                    return self.initialize(caller, posted, form);
                }
                per_request(None)
            }
            Posted::Request(request) if request.is_stateless || !is_older => {
                let refusal = |failure| HttpResponse::refusal_of(Some(&request.id), failure);
                check_stateless(headers, version.as_ref(), request).map_err(refusal)?;
                let session = per_request(None);
                if request.method() == method::LISTEN {
                    if is_one_shot {
                        let why = "Method not found: this server cannot keep a stream open for subscriptions";
                        return Err(refusal(Failure::refusal(404, ErrorCode::METHOD_NOT_FOUND, why)));
                    }
                    admission::require_stream(headers).map_err(with_request_id)?;
                    self.service.0.registry.insert(&session, &options.limits).map_err(refusal)?;
                    form = Replies::Sse;
                }
                // These report nothing, and a stream could not say with its status that the store is slow.
                #[cfg(feature = "replicas")]
                if form == Replies::Auto
                    && self.service.0.has_store()
                    && request.method().starts_with("tasks/")
                {
                    form = Replies::Json;
                }
                session
            }
            _ if !is_older => check_version(headers).map(|()| per_request(None))?,
            _ if has_sessions => {
                #[cfg(feature = "replicas")]
                if let Some(replica) = self.service.replica() {
                    return Ok(Self::post_shared(replica, caller, posted, form));
                }
                self.find_session(caller, SessionKind::Http, headers.get(header::SESSION_ID))
                    .map_err(with_request_id)?
            }
            // A request without the header speaks 2025-03-26 (2025-11-25, Transports, "Protocol Version Header").
            _ => per_request(Some(version.unwrap_or(Version::V2025_03_26))),
        };
        let id = posted.cancellable().cloned();
        Ok(Answer::Undecided(self.submit(session, caller, posted, form), form, id))
    }

    fn initialize(
        mut self,
        caller: &Arc<Caller>,
        posted: Posted,
        form: Replies,
    ) -> Result<Answer, HttpResponse> {
        let id = posted.id().cloned();
        let session = SharedSession::new(SessionKind::Http, caller.id(), Session::default(), self.now);
        let reader = self.submit(session, caller, posted, form);
        // Only a valid `initialize` costs a session.
        if reader.session.with(|state| state.machine.version().is_some()) {
            let key = self.service.0.registry.insert(&reader.session, self.service.limits());
            let key = key.map_err(|failure| HttpResponse::refusal_of(id.as_ref(), failure))?;
            self.service.watch_session_start(&reader.session, caller);
            #[cfg(feature = "replicas")]
            if let Some(replica) = self.service.replica() {
                return Ok(Self::share(replica, caller, id, (reader, form)));
            }
            self.reply_headers.push(header::SESSION_ID, format!("{key:032x}"));
        }
        Ok(Answer::Undecided(reader, form, None))
    }

    fn submit(
        &mut self,
        session: Arc<SharedSession>,
        caller: &Arc<Caller>,
        posted: Posted,
        form: Replies,
    ) -> Reader {
        let (identity, limits, can_stream) =
            (&self.service.0.identity, self.service.limits(), form != Replies::Json);
        let reader = Reader::open(self.service.clone(), session, can_stream);
        *self.jobs = self.service.receive(&reader.session, self.now, caller, |machine| match posted {
            Posted::Request(request) => {
                machine.handle_request(identity, limits, reader.stream_id, request, can_stream)
            }
            Posted::Other(packet) => {
                machine.handle_packet(identity, limits, reader.stream_id, packet, can_stream)
            }
        });
        reader
    }

    /// Opens the main stream or resumes one (2025-11-25, Transports, "Listening for Messages from the Server").
    fn get(self, caller: &Arc<Caller>) -> Result<Answer, HttpResponse> {
        #[cfg(feature = "replicas")]
        if let Some(replica) = self.service.replica() {
            return Self::get_shared(replica, caller);
        }
        let session = self.session_to_manage(caller)?;
        admission::require_stream(&caller.headers)?;
        let service = self.service.clone();
        let events = match caller.headers.get(header::LAST_EVENT_ID).filter(|id| !id.is_empty()) {
            None => Reader::attach(service, session, StreamId::MAIN, None)
                .map(|reader| EventStream::new(reader, self.now)),
            Some(id) => EventStream::resume(service, session, id, self.now),
        };
        events
            .map(Answer::Stream)
            .ok_or_else(|| HttpResponse::refusal(410, "nothing is kept after this Last-Event-ID"))
    }

    fn delete(self, caller: &Arc<Caller>) -> Result<Answer, HttpResponse> {
        #[cfg(feature = "replicas")]
        if let Some(replica) = self.service.replica() {
            return Self::delete_shared(replica, caller);
        }
        self.session_to_manage(caller)?.close(self.service, "the client ended the session");
        Ok(Answer::Whole(HttpResponse::new(200)))
    }

    /// Opens a session of 2024-11-05, Transports, "HTTP with SSE".
    fn legacy_stream(self, caller: &Caller, path: &str) -> Result<Answer, HttpResponse> {
        admission::require_stream(&caller.headers)?;
        let options = &self.service.0.options;
        let session = SharedSession::new(SessionKind::Legacy, caller.id(), Session::default(), self.now);
        let reader = Reader::attach(self.service.clone(), session, StreamId::MAIN, None);
        let (Some(reader), Some((_, messages))) = (reader, &options.legacy_paths) else {
            return Err(HttpResponse::new(404));
        };
        let key = self.service.0.registry.insert(&reader.session, &options.limits);
        let key = key.map_err(|failure| HttpResponse::refusal_of(None, failure))?;
        self.service.watch_session_start(&reader.session, caller);
        let endpoint = match &options.public_prefix {
            Some(prefix) => format!("{}{messages}", prefix.trim_end_matches('/')),
            None => relative(path, messages),
        };
        let endpoint = format!("{endpoint}?session_id={key:032x}");
        #[cfg(feature = "replicas")]
        let endpoint = self.service.replica().into_iter().fold(endpoint, |endpoint, replica| {
            reader.session.accept_relayed(caller);
            endpoint + replica.name()
        });
        Ok(Answer::Stream(EventStream::legacy(reader, &endpoint, self.now)))
    }

    fn legacy_message(
        self,
        caller: &Arc<Caller>,
        query: Option<&str>,
        body: Bytes,
    ) -> Result<Answer, HttpResponse> {
        let id = query.unwrap_or_default().split('&').find_map(|pair| pair.strip_prefix("session_id="));
        #[cfg(feature = "replicas")]
        let mut id = id;
        #[cfg(feature = "replicas")]
        if let Some(answer) = self.relay_legacy(caller, &mut id, &body)? {
            return Ok(answer);
        }
        let session = self.find_session(caller, SessionKind::Legacy, id)?;
        if session.with(|state| state.is_backlogged(self.service)) {
            return Err(HttpResponse::refusal(
                429,
                "the event stream's backlog is at its limit; read it first",
            ));
        }
        let (identity, limits, packet) =
            (&self.service.0.identity, self.service.limits(), self.decode(caller, body)?);
        *self.jobs = self.service.receive(&session, self.now, caller, |machine| {
            let stream_id = machine.open_stream();
            machine.handle_packet(identity, limits, stream_id, packet, true);
        });
        Ok(Answer::Whole(HttpResponse::new(202)))
    }

    fn decode(&self, caller: &Caller, body: Bytes) -> Result<Packet, HttpResponse> {
        let packet = self.service.limits().decode(body).map_err(|malformed| {
            let id = malformed.envelope().id().filter(|_| !malformed.envelope().has_outcome());
            let error = RpcError::new(malformed.code(), malformed.error().to_string());
            HttpResponse::of(Response::error(id, &error, status::BAD_REQUEST))
        })?;
        if let Some(resource) = &self.service.0.options.protection {
            let id = if let Packet::Single(Message::Request(id, _)) = &packet { Some(id) } else { None };
            resource
                .check_message(caller.principal.as_ref(), &packet)
                .map_err(|refusal| refusal.with_request_id(id))?;
        }
        Ok(packet)
    }

    fn session_to_manage(&self, caller: &Caller) -> Result<Arc<SharedSession>, HttpResponse> {
        check_has_sessions(caller)?;
        self.find_session(caller, SessionKind::Http, caller.headers.get(header::SESSION_ID))
    }

    /// A missing id gets 400 and an unknown one 404 (2025-11-25, Transports, "Session Management"). To any
    /// other caller, a session looks like one that does not exist.
    fn find_session(
        &self,
        caller: &Caller,
        kind: SessionKind,
        id: Option<&str>,
    ) -> Result<Arc<SharedSession>, HttpResponse> {
        let id = id.ok_or_else(|| match kind {
            SessionKind::Legacy => HttpResponse::refusal(400, "the URL lacks its session_id"),
            _ => HttpResponse::refusal(400, NO_SESSION_ID),
        })?;
        session_key(id)
            .and_then(|key| self.service.0.registry.get(key))
            .filter(|session| session.kind == kind && session.owner.as_deref() == caller.id())
            .ok_or_else(|| HttpResponse::refusal(404, UNKNOWN_SESSION))
    }
}

/// Only notifications and responses get 202 (2026-07-28, Streamable HTTP, "Sending Messages"). A request that
/// ends without a response was cancelled.
pub(super) fn unanswered(request: Option<RequestId>, form: Replies) -> HttpResponse {
    match (request, form) {
        (None, _) => HttpResponse::new(202),
        (id, Replies::Json) => {
            let error = RpcError::new(ErrorCode::INTERNAL_ERROR, "the request was cancelled");
            HttpResponse::of(Response::error(id.as_ref(), &error, status::OK))
        }
        _ => HttpResponse::new(200).with_body(EVENT_STREAM, Bytes::new()),
    }
}

/// The stateless revisions have no `GET` and no `DELETE`.
fn check_has_sessions(caller: &Caller) -> Result<(), HttpResponse> {
    check_version(&caller.headers)?;
    if caller.headers.get(header::VERSION).is_some_and(|version| !is_session_version(&version.into())) {
        return Err(admission::not_allowed("POST"));
    }
    Ok(())
}

fn session_key(id: &str) -> Option<u128> {
    u128::from_str_radix(id, 16).ok().filter(|_| id.len() == 32)
}

/// A reference that leads from one path to another under whatever prefix a proxy puts before both.
fn relative(from: &str, to: &str) -> String {
    let (ups, to) = (from.matches('/').count().saturating_sub(1), to.trim_start_matches('/'));
    match ups {
        // A colon in the first segment would read as a scheme, and nothing at all as the stream itself.
        0 if to.is_empty() || to.contains(':') => format!("./{to}"),
        _ => "../".repeat(ups) + to,
    }
}
