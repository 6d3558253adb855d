//! Which transport and which session a request belongs to.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::sync::Arc;
use core::time::Duration;

use super::admission::{self, Route};
use super::{EventStream, HttpResponse};
use crate::base::excerpt;
use crate::codec::http1::RequestHead;
use crate::codec::jsonrpc::{Message, Packet, RequestId};
use crate::codec::{Headers, header, mirror};
use crate::model::Version;
use crate::model::names::{meta, method};
use crate::server::machine::{Few, Lane, Response, Session, is_session_version, status};
use crate::server::service::{Caller, Link, LinkKind, Reader};
use crate::server::{Failure, Job, Principal, Replies, Request, Service};
use crate::{Bytes, ErrorCode, Instant, RpcError};

pub(super) enum Answer {
    Whole(HttpResponse),
    /// The first output decides between the two others. The id is of a request that may yet be cancelled.
    Awaited(Reader, Replies, Option<RequestId>),
    Stream(EventStream),
}

impl Answer {
    /// How long the head waits for the first output before the reply becomes a stream anyway.
    pub(super) fn patience(&self) -> Duration {
        match self {
            Self::Awaited(_, Replies::Json, _) => Duration::MAX,
            // Until it has an event id, a client that loses its connection cannot resume.
            Self::Awaited(reader, ..) if reader.link.kind == LinkKind::Session => Duration::from_millis(100),
            // Here some errors have a status of their own, which a stream could no longer give them.
            _ => Duration::from_secs(1),
        }
    }
}

/// A whole request on its way to a link.
pub(super) struct Arrival<'a> {
    pub(super) service: &'a Service,
    pub(super) now: Instant,
    pub(super) jobs: &'a mut Few<Job>,
    pub(super) reply_headers: &'a mut Headers,
}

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

impl Arrival<'_> {
    pub(super) fn dispatch(
        self,
        mut head: RequestHead,
        route: Route,
        principal: Option<Principal>,
        body: Bytes,
    ) -> Result<Answer, HttpResponse> {
        let caller = Arc::new(Caller { principal, headers: core::mem::take(&mut head.headers) });
        match route {
            Route::Post => self.post(&caller, body),
            Route::Get => self.get(&caller),
            Route::Delete => {
                self.session_to_manage(&caller)?.close(self.service, "the client ended the session");
                Ok(Answer::Whole(HttpResponse::new(200)))
            }
            Route::LegacyStream => self.legacy_stream(&caller, head.path()),
            Route::LegacyMessage => self.legacy_message(&caller, head.query(), body),
        }
    }

    fn post(mut self, caller: &Arc<Caller>, body: Bytes) -> Result<Answer, HttpResponse> {
        let (options, headers) = (&self.service.0.options, &caller.headers);
        let version = headers.get(header::VERSION).map(Version::from);
        let is_older = version.as_ref().is_none_or(is_session_version);
        let fleeting = |older| Link::new(LinkKind::Request, caller.id(), Session::fleeting(older), self.now);
        let posted = match self.decode(caller, body)? {
            Packet::Single(Message::Request(id, invocation)) => Posted::Request(Request::new(id, invocation)),
            other => Posted::Other(other),
        };
        let answering = |refusal: HttpResponse| refusal.answering(posted.id());
        let mut form = admission::negotiate(headers, options.replies).map_err(answering)?;
        let link = match &posted {
            Posted::Request(request) if !request.is_stateless && request.method() == method::INITIALIZE => {
                if options.has_sessions {
                    return self.initialize(caller, posted, form);
                }
                fleeting(None)
            }
            Posted::Request(request) if request.is_stateless || !is_older => {
                let refusal = |failure| HttpResponse::refusal_of(Some(&request.id), failure);
                check_stateless(headers, version.as_ref(), request).map_err(refusal)?;
                let link = fleeting(None);
                if request.method() == method::LISTEN {
                    admission::require_stream(headers).map_err(answering)?;
                    self.service.0.registry.insert(&link, &options.limits).map_err(refusal)?;
                    form = Replies::Sse;
                }
                link
            }
            _ if !is_older => check_version(headers).map(|()| fleeting(None))?,
            _ if options.has_sessions => {
                self.session(caller, LinkKind::Session, headers.get(header::SESSION_ID)).map_err(answering)?
            }
            _ => fleeting(Some(version.unwrap_or(Version::V2025_03_26))),
        };
        let id = posted.cancellable().cloned();
        Ok(Answer::Awaited(self.submit(link, caller, posted, form), form, id))
    }

    fn initialize(
        mut self,
        caller: &Arc<Caller>,
        posted: Posted,
        form: Replies,
    ) -> Result<Answer, HttpResponse> {
        let id = posted.id().cloned();
        let link = Link::new(LinkKind::Session, caller.id(), Session::default(), self.now);
        let reader = self.submit(link, caller, posted, form);
        // Only a valid `initialize` costs a session.
        if reader.link.lock().session.version().is_some() {
            let key = self.service.0.registry.insert(&reader.link, self.service.limits());
            let key = key.map_err(|failure| HttpResponse::refusal_of(id.as_ref(), failure))?;
            self.reply_headers.push(header::SESSION_ID, format!("{key:032x}"));
        }
        Ok(Answer::Awaited(reader, form, None))
    }

    fn submit(&mut self, link: Arc<Link>, caller: &Arc<Caller>, posted: Posted, form: Replies) -> Reader {
        let (identity, limits, can_stream) =
            (&self.service.0.identity, self.service.limits(), form != Replies::Json);
        let reader = Reader::open(self.service.clone(), link, can_stream);
        *self.jobs = reader.link.receive(self.service, self.now, caller, |state| match posted {
            Posted::Request(request) => {
                state.session.handle_request(identity, limits, reader.lane, request, can_stream)
            }
            Posted::Other(packet) => {
                state.session.handle_packet(identity, limits, reader.lane, packet, can_stream)
            }
        });
        reader
    }

    fn get(self, caller: &Caller) -> Result<Answer, HttpResponse> {
        let link = self.session_to_manage(caller)?;
        admission::require_stream(&caller.headers)?;
        let service = self.service.clone();
        let events = match caller.headers.get(header::LAST_EVENT_ID).filter(|id| !id.is_empty()) {
            None => Reader::attach(service, link, Lane::MAIN, None)
                .map(|reader| EventStream::new(reader, self.now)),
            Some(id) => EventStream::resume(service, link, id, self.now),
        };
        events
            .map(Answer::Stream)
            .ok_or_else(|| HttpResponse::refusal(410, "nothing is kept after this Last-Event-ID"))
    }

    fn legacy_stream(self, caller: &Caller, path: &str) -> Result<Answer, HttpResponse> {
        admission::require_stream(&caller.headers)?;
        let options = &self.service.0.options;
        let link = Link::new(LinkKind::Legacy, caller.id(), Session::default(), self.now);
        let reader = Reader::attach(self.service.clone(), link, Lane::MAIN, None);
        let (Some(reader), Some((_, messages))) = (reader, &options.legacy_paths) else {
            return Err(HttpResponse::new(404));
        };
        let key = self.service.0.registry.insert(&reader.link, &options.limits);
        let key = key.map_err(|failure| HttpResponse::refusal_of(None, failure))?;
        let endpoint = match &options.public_prefix {
            Some(prefix) => format!("{}{messages}", prefix.trim_end_matches('/')),
            None => relative(path, messages),
        };
        Ok(Answer::Stream(EventStream::legacy(
            reader,
            &format!("{endpoint}?session_id={key:032x}"),
            self.now,
        )))
    }

    fn legacy_message(
        self,
        caller: &Arc<Caller>,
        query: Option<&str>,
        body: Bytes,
    ) -> Result<Answer, HttpResponse> {
        let id = query.unwrap_or_default().split('&').find_map(|pair| pair.strip_prefix("session_id="));
        let link = self.session(caller, LinkKind::Legacy, id)?;
        if link.lock().is_backed_up(self.service) {
            return Err(HttpResponse::refusal(
                429,
                "the event stream's backlog is at its limit; read it first",
            ));
        }
        let (identity, limits, packet) =
            (&self.service.0.identity, self.service.limits(), self.decode(caller, body)?);
        *self.jobs = link.receive(self.service, self.now, caller, |state| {
            let lane = state.session.open_lane();
            state.session.handle_packet(identity, limits, lane, packet, true);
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
            resource.permit(caller.principal.as_ref(), &packet).map_err(|refusal| refusal.answering(id))?;
        }
        Ok(packet)
    }

    /// The session of a `GET` or a `DELETE`, methods that the stateless revisions do not have.
    fn session_to_manage(&self, caller: &Caller) -> Result<Arc<Link>, HttpResponse> {
        check_version(&caller.headers)?;
        if caller.headers.get(header::VERSION).is_some_and(|version| !is_session_version(&version.into())) {
            return Err(admission::not_allowed("POST"));
        }
        self.session(caller, LinkKind::Session, caller.headers.get(header::SESSION_ID))
    }

    /// To any other caller, a session looks like one that does not exist.
    fn session(&self, caller: &Caller, kind: LinkKind, id: Option<&str>) -> Result<Arc<Link>, HttpResponse> {
        let id = id.ok_or_else(|| match kind {
            LinkKind::Legacy => HttpResponse::refusal(400, "the URL lacks its session_id"),
            _ => HttpResponse::refusal(400, "the Mcp-Session-Id header is missing; send initialize first"),
        })?;
        let key = u128::from_str_radix(id, 16).ok().filter(|_| id.len() == 32);
        key.and_then(|key| self.service.0.registry.get(key))
            .filter(|link| link.kind == kind && link.owner.as_deref() == caller.id())
            .ok_or_else(|| {
                HttpResponse::refusal(404, "the session is unknown or has expired; start a new one")
            })
    }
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

fn check_version(headers: &Headers) -> Result<(), HttpResponse> {
    match headers.get(header::VERSION).map(Version::from) {
        Some(version) if !version.is_known() => {
            Err(HttpResponse::refusal_of(None, Request::unsupported(&version)))
        }
        _ => Ok(()),
    }
}

/// A proxy may have acted on the headers, so the body must say the same.
fn check_stateless(headers: &Headers, announced: Option<&Version>, request: &Request) -> Result<(), Failure> {
    if request.meta().has(meta::VERSION) {
        check_mirror(headers, header::VERSION, Some(request.protocol_version().as_str()))?;
    }
    if let Some(version) = announced.filter(|version| !version.is_known()) {
        return Err(Request::unsupported(version));
    }
    if !request.is_stateless {
        return Err(request.lacks_session());
    }
    check_mirror(headers, header::METHOD, Some(request.method()))?;
    match mirror::name_parameter(request.method()).and_then(|name| request.params().get(name)?.to_str()) {
        Some(name) => check_mirror(headers, header::NAME, Some(&name)),
        None => Ok(()),
    }
}

/// Checks that the header `name` repeats the body's `value`, and is missing if that is.
fn check_mirror(headers: &Headers, name: &str, value: Option<&str>) -> Result<(), Failure> {
    check_parameter(headers, name, value, &|| false)
}

/// The same for a value that may be a number in the body.
pub(crate) fn check_parameter(
    headers: &Headers,
    name: &str,
    value: Option<&str>,
    is_number: &dyn Fn() -> bool,
) -> Result<(), Failure> {
    let is_parameter = name.starts_with(header::PARAM_PREFIX);
    let is_same = |sent: &str, value: &str| {
        // `42.0` is 42 to the many languages that have one kind of number.
        let is_same_number = |(whole, fraction): (&str, &str)| {
            whole == value && whole.parse::<i64>().is_ok() && fraction.bytes().all(|digit| digit == b'0')
        };
        sent == value || sent.split_once('.').is_some_and(is_same_number) && is_number()
    };
    let matches = |sent: &[u8], value: &str| match is_parameter || name == header::NAME {
        true => mirror::decode_value(sent).is_some_and(|sent| is_same(&sent, value)),
        false => sent == value.as_bytes(),
    };
    let mut sent = headers.iter().filter(|(other, _)| *other == name).map(|(_, sent)| sent).peekable();
    let fault = match (sent.peek().is_some(), value) {
        (false, None) => return Ok(()),
        (false, Some(_)) => "is missing".into(),
        (true, None) => "has no value in the body".into(),
        (true, Some(value)) if sent.all(|sent| matches(sent, value)) => return Ok(()),
        (true, Some(value)) => format!("does not match the body's {}", excerpt(value.as_bytes())),
    };
    Err(mismatch(name, &fault))
}

pub(crate) fn mismatch(name: &str, fault: &str) -> Failure {
    let message = format!("Header mismatch: {name} {fault}");
    Failure::refusal(status::BAD_REQUEST, ErrorCode::HEADER_MISMATCH, message)
}
