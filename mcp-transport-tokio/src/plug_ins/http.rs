//! Runs HTTP exchanges, each as a task that also drives its own connection.
//!
//! So a reply passes through no other task, aborting the task hangs up, and an idle connection is only
//! a value in a list.

use std::borrow::Cow;
use std::fmt;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Waker};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper::header::{HOST, HeaderMap, HeaderName, HeaderValue};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use mcp_driver::errors;
use mcp_driver::http::{
    ExchangeEnd, HttpClient, HttpRequest, IDLE_CONNECTIONS, IDLE_TIMEOUT, Network, ResponseSink,
};
use tokio::time::Instant;

use super::TokioRuntime;
use super::dial::{Dialer, Socket};
use crate::sync::lock;
use crate::{Error, Url};

/// A connection that fell idle this recently is used without first asking the runtime for news of it.
const FRESH: Duration = Duration::from_millis(5);
/// How often idle connections are checked. Watching each one instead would cost every call a wakeup.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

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
    sender: http1::SendRequest<Full<Bytes>>,
    wire: Wire,
}

/// hyper's side of a connection, until that ends.
struct Wire(Option<Box<http1::Connection<TokioIo<Socket>, Full<Bytes>>>>);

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
        let pool = self.0.clone();
        runtime.spawn(async move {
            let outcome = response.unless_aborted(pin!(pool.exchange(request, &response))).await;
            if let Some(outcome) = outcome {
                response.end(outcome.err().unwrap_or(ExchangeEnd::Complete));
            }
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
        let (mut connection, response) = self.send(request).await?;
        let (head, mut body) = response.into_parts();
        sink.head(
            head.status.as_u16(),
            head.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes())),
        );
        while let Some(frame) = connection.wire.drive(body.frame()).await {
            let frame = frame.map_err(|cause| ExchangeEnd::Broken(errors::broken(cause)))?;
            if let Ok(piece) = frame.into_data() {
                sink.body(piece);
            }
        }
        self.keep(connection);
        Ok(())
    }

    fn keep(self: &Arc<Self>, connection: Connection) {
        let mut idle = lock(&self.idle);
        if connection.wire.0.is_some() && idle.connections.len() < IDLE_CONNECTIONS {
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
                    // A runtime that stood still has yet to hear that the server closed the connection.
                    if since.elapsed() > FRESH {
                        tokio::task::yield_now().await;
                    }
                    (connection, true)
                }
                // Boxed, as TLS would otherwise make every exchange's task several kilobytes larger.
                None => (Box::pin(self.connect(&url)).await.map_err(ExchangeEnd::NotSent)?, false),
            };
            let _closed_shows_below = connection.wire.drive(connection.sender.ready()).await;
            let mut failure = match connection.wire.drive(connection.sender.try_send_request(request)).await {
                Ok(response) => return Ok((connection, response)),
                Err(failure) => failure,
            };
            match failure.take_message() {
                Some(unwritten) if was_idle => request = unwritten,
                Some(_) => return Err(ExchangeEnd::NotSent(errors::broken(failure.into_error()))),
                None => return Err(ExchangeEnd::Broken(errors::broken(failure.into_error()))),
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
        let socket = self.dialer.dial(url).await?;
        let (sender, wire) = http1::handshake(TokioIo::new(socket)).await.map_err(errors::broken)?;
        Ok(Connection { url: url.clone(), sender, wire: Wire(Some(wire.into())) })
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
        self.0.take_if(|wire| Pin::new(wire).poll(cx).is_ready());
        self.0.is_some()
    }

    /// Moves the connection's bytes while waiting for `work`, which hears of any failure.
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

impl fmt::Debug for HyperClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HyperClient").finish_non_exhaustive()
    }
}
