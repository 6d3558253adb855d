//! Runs HTTP exchanges, each as a task that also drives its own connection.
//!
//! So a reply passes through no other task, aborting the task hangs up, and an idle connection is only
//! a value in a list.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper::header::{HOST, HeaderMap, HeaderName, HeaderValue};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use mcp_proto::client::{ExchangeEnd, ExchangeId, HttpRequest};
use mcp_proto::codec::Url;
use mcp_proto::driver::{Hub, IDLE_CONNECTIONS, IDLE_TIMEOUT, Network, errors, lock};
use tokio::runtime::Handle;
use tokio::task::AbortHandle;
use tokio::time::Instant;

use super::dial::{Dialer, Socket};
use crate::Error;

const FRESH: Duration = Duration::from_millis(5);

pub(super) struct Exchanges(Arc<Pool>);

struct Pool {
    dialer: Dialer,
    /// Oldest first, each with the moment when it fell idle.
    idle: Mutex<Vec<(Instant, Connection)>>,
    running: Mutex<BTreeMap<ExchangeId, AbortHandle>>,
}

struct Connection {
    url: Url,
    sender: http1::SendRequest<Full<Bytes>>,
    wire: Wire,
}

/// hyper's side of a connection, until that ends.
struct Wire(Option<Box<http1::Connection<TokioIo<Socket>, Full<Bytes>>>>);

impl Exchanges {
    pub(super) fn new(network: Network) -> Result<Self, Error> {
        Ok(Self(Arc::new(Pool {
            dialer: Dialer::new(network)?,
            idle: Mutex::default(),
            running: Mutex::default(),
        })))
    }

    pub(super) fn start(&self, runtime: &Handle, hub: &Hub, id: ExchangeId, request: HttpRequest) {
        let (pool, hub) = (self.0.clone(), hub.clone());
        // Held across the spawn, so that the task cannot remove its entry before that is there.
        let mut running = lock(&self.0.running);
        let task = runtime.spawn(async move {
            let end = pool.exchange(&hub, id, request).await.err().unwrap_or(ExchangeEnd::Complete);
            lock(&pool.running).remove(&id);
            hub.feed(|client, now| client.handle_end(now, id, end));
        });
        running.insert(id, task.abort_handle());
    }

    pub(super) fn abort(&self, id: ExchangeId) {
        lock(&self.0.running).remove(&id).iter().for_each(AbortHandle::abort);
    }
}

impl Drop for Exchanges {
    fn drop(&mut self) {
        lock(&self.0.running).values().for_each(AbortHandle::abort);
        lock(&self.0.idle).clear();
    }
}

impl Pool {
    async fn exchange(&self, hub: &Hub, id: ExchangeId, request: HttpRequest) -> Result<(), ExchangeEnd> {
        let (mut connection, response) = self.send(request).await?;
        let (head, mut body) = response.into_parts();
        let headers = head.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
        hub.feed(|client, now| client.handle_head(now, id, head.status.as_u16(), headers));
        while let Some(frame) = connection.wire.drive(body.frame()).await {
            if let Ok(piece) = frame.map_err(|cause| ExchangeEnd::Broken(errors::broken(cause)))?.into_data()
            {
                hub.feed(|client, now| client.handle_body(now, id, piece));
            }
        }
        let mut idle = lock(&self.idle);
        if connection.wire.0.is_some() && idle.len() < IDLE_CONNECTIONS {
            idle.push((Instant::now(), connection));
        }
        Ok(())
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
        let (mut idle, now) = (lock(&self.idle), Instant::now());
        let expired = idle.partition_point(|(since, _)| now - *since > IDLE_TIMEOUT);
        idle.drain(..expired);
        let at = idle.iter().rposition(|(_, connection)| connection.url.origin() == url.origin())?;
        Some(idle.remove(at))
    }

    async fn connect(&self, url: &Url) -> Result<Connection, Error> {
        let socket = self.dialer.dial(url).await?;
        let (sender, wire) = http1::handshake(TokioIo::new(socket)).await.map_err(errors::broken)?;
        Ok(Connection { url: url.clone(), sender, wire: Wire(Some(wire.into())) })
    }
}

impl Wire {
    /// Moves the connection's bytes while waiting for `work`, which hears of any failure.
    async fn drive<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|cx| {
            self.0.take_if(|wire| Pin::new(wire).poll(cx).is_ready());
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
