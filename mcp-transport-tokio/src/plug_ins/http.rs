//! Runs HTTP exchanges, each as a task that also drives its own connection.
//!
//! So a reply passes through no other task, aborting the task hangs up, and an idle connection is only
//! a value in a list.

use std::borrow::Cow;
use std::error::Error as StdError;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{fmt, io, iter};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper::header::{
    CONTENT_LENGTH, HOST, HeaderMap, HeaderName, HeaderValue, PROXY_AUTHORIZATION, TRANSFER_ENCODING,
};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use mcp_driver::errors;
use mcp_driver::http::{
    ExchangeEnd, HttpClient, HttpRequest, IDLE_CONNECTIONS, IDLE_TIMEOUT, Network, Proxy, ResponseSink,
    is_hang_up,
};
use tokio::time::Instant;

use super::TokioRuntime;
use super::dial::Dialer;
use super::socket::Socket;
use super::task_sink::TaskSink;
use crate::sync::lock;
use crate::{Error, Url};

/// A connection that fell idle this recently is used without first letting the runtime poll its socket.
const RECENTLY_IDLE: Duration = Duration::from_millis(5);
/// How often idle connections are checked. Watching each one instead would cost every call a wakeup.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// A new socket takes a request up to this size at once. A larger one may be refused before it is all written.
const SMALL_BODY: usize = 8 << 10;

/// HTTP/1.1 on hyper. It honours all of an endpoint's settings, and runs on the runtime that its client is
/// made in.
#[derive(Clone)]
pub struct HyperClient(Arc<Pool>);

struct Pool {
    runtime: TokioRuntime,
    dialer: Dialer,
    idle: Mutex<Idle>,
}

#[derive(Default)]
struct Idle {
    /// Oldest first, each with the moment when it fell idle.
    connections: Vec<(Instant, Connection)>,
    has_sweeper: bool,
}

struct Connection {
    url: Url,
    /// The proxy at its other end, if that forwards requests.
    forwarder: Option<Box<Proxy>>,
    sender: http1::SendRequest<Full<Bytes>>,
    wire: Wire,
}

/// hyper's side of a connection.
enum Wire {
    Open(Box<http1::Connection<TokioIo<Socket>, Full<Bytes>>>),
    /// With its failure, unless hyper gave that to a request.
    Ended(Option<hyper::Error>),
}

impl HyperClient {
    /// A client with no connections yet.
    pub fn new() -> Self {
        Self::with_dialer(Dialer::default())
    }

    fn with_dialer(dialer: Dialer) -> Self {
        Self(Arc::new(Pool { runtime: TokioRuntime::current(), dialer, idle: Mutex::default() }))
    }
}

impl Default for HyperClient {
    fn default() -> Self {
        Self::new()
    }
}

impl HttpClient for HyperClient {
    fn start(&self, request: HttpRequest, response: ResponseSink) {
        let runtime = match self.0.runtime.handle() {
            Ok(runtime) => runtime,
            Err(error) => return response.end(ExchangeEnd::NotSent(error)),
        };
        let (pool, response) = (self.0.clone(), TaskSink::new(response));
        runtime.spawn(async move {
            let Some(sink) = response.get() else { return };
            let outcome = sink.unless_aborted(pin!(pool.exchange(request, sink))).await;
            response.finish(outcome);
        });
    }

    fn configure(&mut self, network: &Network) -> Result<(), Error> {
        *self = Self::with_dialer(Dialer::new(network)?);
        Ok(())
    }
}

impl Pool {
    async fn exchange(
        self: &Arc<Self>,
        request: HttpRequest,
        sink: &ResponseSink,
    ) -> Result<(), ExchangeEnd> {
        let is_small = request.body().len() <= SMALL_BODY;
        let (mut connection, response) = self.send(request).await?;
        let (head, mut body) = response.into_parts();
        let headers = || head.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
        if let Some(proxy) = &connection.forwarder
            && let Some(refusal) = proxy.refusal(&connection.url, head.status.as_u16(), headers())
        {
            return Err(ExchangeEnd::NotSent(refusal));
        }
        sink.head(head.status.as_u16(), headers());
        while let Some(frame) = connection.wire.drive(body.frame()).await {
            match frame.map(|frame| frame.into_data()) {
                Ok(Ok(piece)) => sink.body(piece),
                Ok(Err(_trailers)) => {}
                Err(cause) if ends_body(&head.headers, &cause) => return Ok(()),
                Err(cause) => return Err(ExchangeEnd::Broken(errors::broken(cause))),
            }
        }
        // The next request would wait behind the rest of one that the server has stopped reading.
        if is_small || head.status.is_success() {
            self.keep(connection);
        }
        Ok(())
    }

    fn keep(self: &Arc<Self>, connection: Connection) {
        let mut idle = lock(&self.idle);
        if matches!(connection.wire, Wire::Open(_)) && idle.connections.len() < IDLE_CONNECTIONS {
            idle.connections.push((Instant::now(), connection));
            if !std::mem::replace(&mut idle.has_sweeper, true) {
                drop(idle);
                tokio::spawn(sweep(Arc::downgrade(self)));
            }
        }
    }

    /// A pooled connection may turn out closed. If it wrote nothing, the next one is tried.
    async fn send(&self, request: HttpRequest) -> Result<(Connection, Response<Incoming>), ExchangeEnd> {
        let url = request.url().clone();
        let mut request = for_hyper(request).map_err(|cause| ExchangeEnd::NotSent(errors::request(cause)))?;
        loop {
            let (mut connection, was_idle) = match self.take_idle(&url) {
                Some((since, connection)) => {
                    // A runtime that was not running has not yet seen whether the server closed the connection.
                    if since.elapsed() > RECENTLY_IDLE {
                        tokio::task::yield_now().await;
                    }
                    (connection, true)
                }
                // Boxed, as TLS would otherwise make every exchange's task several kilobytes larger.
                None => (Box::pin(self.connect(&url)).await.map_err(ExchangeEnd::NotSent)?, false),
            };
            if let Some(proxy) = &connection.forwarder {
                address_to(proxy, &url, &mut request)
                    .map_err(|cause| ExchangeEnd::NotSent(errors::request(cause)))?;
            }
            let _closed_shows_below = connection.wire.drive(connection.sender.ready()).await;
            let mut failure = match connection.wire.drive(connection.sender.try_send_request(request)).await {
                Ok(response) => return Ok((connection, response)),
                Err(failure) => failure,
            };
            let unwritten = failure.take_message();
            // A TLS alert may end a new connection before it has taken the request.
            let cause =
                if let Wire::Ended(Some(cause)) = connection.wire { cause } else { failure.into_error() };
            match (unwritten, was_idle) {
                (Some(unwritten), true) => request = unwritten,
                (None, true) => return Err(ExchangeEnd::Broken(errors::broken(cause))),
                (unwritten, false) => {
                    return Err(match self.dialer.unanswered(&url, cause) {
                        ExchangeEnd::Broken(error) if unwritten.is_some() => ExchangeEnd::NotSent(error),
                        end => end,
                    });
                }
            }
        }
    }

    fn take_idle(&self, url: &Url) -> Option<(Instant, Connection)> {
        let idle = &mut lock(&self.idle).connections;
        let is_usable = |(since, connection): &(Instant, Connection)| {
            connection.url.origin() == url.origin() && since.elapsed() < IDLE_TIMEOUT
        };
        let at = idle.iter().rposition(is_usable)?;
        Some(idle.remove(at))
    }

    async fn connect(&self, url: &Url) -> Result<Connection, Error> {
        let (socket, forwarder) = self.dialer.dial(url).await?;
        let (sender, wire) = http1::handshake(TokioIo::new(socket)).await.map_err(errors::broken)?;
        Ok(Connection {
            url: url.clone(),
            forwarder: forwarder.map(Box::new),
            sender,
            wire: Wire::Open(wire.into()),
        })
    }
}

/// Lets go of the idle connections that the server has closed or that are too old, until none is left.
async fn sweep(pool: Weak<Pool>) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let Some(pool) = pool.upgrade() else { return };
        let mut idle = lock(&pool.idle);
        idle.connections.retain_mut(|(since, connection)| {
            since.elapsed() < IDLE_TIMEOUT && connection.wire.advance(&mut Context::from_waker(Waker::noop()))
        });
        if idle.connections.is_empty() {
            idle.has_sweeper = false;
            return;
        }
    }
}

impl Wire {
    /// Moves what bytes it can, and says whether the connection is still open.
    fn advance(&mut self, cx: &mut Context<'_>) -> bool {
        if let Self::Open(wire) = self
            && let Poll::Ready(outcome) = Pin::new(wire).poll(cx)
        {
            *self = Self::Ended(outcome.err());
        }
        matches!(self, Self::Open(_))
    }

    /// Moves the connection's bytes while waiting for `work`, which gets any failure.
    async fn drive<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|cx| {
            self.advance(cx);
            work.as_mut().poll(cx)
        })
        .await
    }
}

fn for_hyper(request: HttpRequest) -> Result<Request<Full<Bytes>>, hyper::http::Error> {
    let url = request.url().clone();
    let head = Request::builder().method(request.method()).uri(url.target());
    let (headers, body) = request.into_parts();
    let headers = headers.into_iter();
    let mut map = HeaderMap::with_capacity(headers.len() + 2);
    map.insert(HOST, HeaderValue::from_str(url.authority())?);
    for (name, value) in headers {
        let name = match name {
            Cow::Borrowed(name) => HeaderName::from_static(name),
            Cow::Owned(name) => name.try_into()?,
        };
        map.try_insert(name, HeaderValue::from_maybe_shared(value)?)?;
    }
    let mut request = head.body(Full::new(body))?;
    *request.headers_mut() = map;
    Ok(request)
}

/// Makes a request one for a proxy that forwards it.
fn address_to(
    proxy: &Proxy,
    url: &Url,
    request: &mut Request<Full<Bytes>>,
) -> Result<(), hyper::http::Error> {
    *request.uri_mut() = url.as_str().parse()?;
    if let Some(value) = proxy.authorization() {
        request.headers_mut().try_insert(PROXY_AUTHORIZATION, value.try_into()?)?;
    }
    Ok(())
}

/// Whether this failure is only the end of an HTTP/1 body that has no length.
///
/// Many servers end one without TLS's close_notify. JSON and events show by themselves whether they were cut.
pub(super) fn ends_body(headers: &HeaderMap, failure: &(dyn StdError + 'static)) -> bool {
    let mut causes = iter::successors(Some(failure), |cause| (*cause).source());
    !headers.contains_key(CONTENT_LENGTH)
        && !headers.contains_key(TRANSFER_ENCODING)
        && causes.any(|cause| cause.downcast_ref::<io::Error>().is_some_and(is_hang_up))
}

impl fmt::Debug for HyperClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HyperClient").finish_non_exhaustive()
    }
}
