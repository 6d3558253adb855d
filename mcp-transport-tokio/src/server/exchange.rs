//! One request, between the `http` crate's types and the core's.

use std::borrow::Cow;
use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use http::header::{CONTENT_LENGTH, HOST};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode, Version};
use http_body::{Body, Frame, SizeHint};
use mcp_proto::codec::http1::{RequestHead, ResponseHead};
use mcp_proto::server::service::{EventStream, HttpStep, Peer, Service};
use mcp_proto::server::{HttpResponse, Principal};

use super::batching::yield_if_busy;
use super::jobs;
use super::runtime::{Alarm, now};
use super::socket::RequestGuard;

/// Hands the head over at once, so that the future holds none of hyper's buffers. Dropping the future is how
/// the core learns of a hang-up.
pub(super) fn answer<B: Body>(
    service: &Service,
    peer: Peer,
    request: Request<B>,
    mut guard: Option<RequestGuard>,
) -> impl Future<Output = Result<Response<ResponseBody>, Infallible>> + use<B> {
    let (mut parts, body) = request.into_parts();
    let is_http_1 = parts.version <= Version::HTTP_11;
    // HTTP/2 has the host in the URI.
    let authority = parts.uri.authority().filter(|_| !is_http_1 && !parts.headers.contains_key(HOST));
    let fields = parts.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
    let fields = fields.chain(authority.map(|authority| ("host", authority.as_str().as_bytes())));
    let target = match parts.uri.scheme() {
        Some(_) if is_http_1 => Cow::Owned(parts.uri.to_string()),
        _ => parts.uri.path_and_query().map_or("/", |target| target.as_str()).into(),
    };
    let head = RequestHead::new(parts.method.as_str(), &target, fields)
        .with_http_1_0(parts.version == Version::HTTP_10);
    let mut exchange = service.http(
        now(),
        head,
        match parts.extensions.remove::<Principal>() {
            Some(principal) => peer.with_principal(principal),
            None => peer,
        },
    );
    let (mut headers, is_head) = (parts.headers, parts.method == Method::HEAD);
    headers.clear();

    async move {
        let (mut body, mut alarm) = (pin!(body), Alarm::default());
        let mut is_read = body.is_end_stream();
        let whole = |response: HttpResponse| {
            let (head, bytes) = response.into_parts();
            (head, Content::Whole(bytes))
        };
        let (head, mut content) = poll_fn(|task| {
            // The clock is read again only after a step that may have taken a while.
            let mut time = now();
            loop {
                match exchange.poll(time, task) {
                    Poll::Ready(HttpStep::ReadBody) => match body.as_mut().poll_frame(task) {
                        Poll::Ready(Some(Ok(frame))) => {
                            if let Ok(mut data) = frame.into_data() {
                                exchange.handle_body(time, data.copy_to_bytes(data.remaining()));
                            }
                        }
                        Poll::Ready(None) => {
                            is_read = true;
                            exchange.handle_body_end(time);
                        }
                        Poll::Ready(Some(Err(_))) => exchange.handle_body_error(),
                        Poll::Pending => time = ready!(alarm.poll(exchange.deadline(), task)),
                    },
                    Poll::Ready(HttpStep::Run(job)) => {
                        jobs::start(job);
                        time = now();
                    }
                    Poll::Ready(HttpStep::Respond(response)) => return Poll::Ready(whole(response)),
                    Poll::Ready(HttpStep::Stream(head, events)) => {
                        return Poll::Ready((head, Content::Events(events, Alarm::default())));
                    }
                    Poll::Pending => time = ready!(alarm.poll(exchange.deadline(), task)),
                }
            }
        })
        .await;
        yield_if_busy().await;
        if let Some(guard) = &mut guard {
            guard.set_read(is_read);
        }
        // hyper leaves the body out on HTTP/1.1 only.
        if is_head && let Content::Whole(bytes) = &mut content {
            headers.insert(CONTENT_LENGTH, std::mem::take(bytes).len().into());
        }
        Ok(respond(head, headers, ResponseBody { content, guard }))
    }
}

fn respond(head: ResponseHead, mut headers: HeaderMap, body: ResponseBody) -> Response<ResponseBody> {
    let mut response = Response::new(body);
    *response.status_mut() = StatusCode::from_u16(head.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    for (name, value) in head.into_headers() {
        let name = match name {
            Cow::Borrowed(name) => Ok(HeaderName::from_static(name)),
            Cow::Owned(name) => HeaderName::try_from(name),
        };
        // The core holds only valid headers.
        if let (Ok(name), Ok(value)) = (name, HeaderValue::from_maybe_shared(value)) {
            headers.append(name, value);
        }
    }
    *response.headers_mut() = headers;
    response
}

/// The body of a response from an `HttpService`.
#[derive(Debug)]
pub struct ResponseBody {
    content: Content,
    guard: Option<RequestGuard>,
}

#[derive(Debug)]
enum Content {
    Whole(Bytes),
    Events(EventStream, Alarm),
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let Self { content, guard } = self.get_mut();
        let next = match content {
            Content::Whole(bytes) => {
                Poll::Ready(Some(std::mem::take(bytes)).filter(|bytes| !bytes.is_empty()))
            }
            Content::Events(events, alarm) => loop {
                let next = events.poll_next(now(), task);
                if next.is_ready() || alarm.poll(events.deadline(), task).is_pending() {
                    break next;
                }
            },
        };
        // Until the body is polled again, it is the client that the response waits for.
        if let Some(guard) = guard {
            guard.set_busy(next.is_pending());
        }
        next.map(|bytes| bytes.map(|bytes| Ok(Frame::data(bytes))))
    }

    fn is_end_stream(&self) -> bool {
        matches!(&self.content, Content::Whole(bytes) if bytes.is_empty())
    }

    fn size_hint(&self) -> SizeHint {
        match &self.content {
            Content::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Content::Events(..) => SizeHint::new(),
        }
    }
}
