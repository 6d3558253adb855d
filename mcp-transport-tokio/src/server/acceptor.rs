//! Accepts connections, of TCP or of a Unix socket, and gives each a task.

use std::collections::HashMap;
use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use mcp_proto::server::service::{Peer, Service};
use mcp_proto::{Error, ErrorKind};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;
use tokio::task::{self, AbortHandle, JoinHandle, JoinSet};
use tokio::time::{MissedTickBehavior, interval};

use super::socket::{Activity, RequestGuard, Socket};
use super::{exchange, runtime};

/// A connection that has waited less for its next request may be about to get it.
const EVICTION_AGE: Duration = Duration::from_millis(500);
/// How often the connections are looked at within one `io_timeout`.
const TICKS_PER_TIMEOUT: u32 = 4;
/// tokio's interval panics on a period that its clock cannot add.
const LONGEST_TICK: Duration = Duration::from_secs(u32::MAX as u64);

/// A socket that listens.
pub(super) trait Accept: Send + Sync + 'static {
    type Stream: AsyncRead + AsyncWrite + Send + Unpin + 'static;

    /// A connection, with its client's address if it has one.
    fn next(&self) -> impl Future<Output = io::Result<(Self::Stream, Option<SocketAddr>)>> + Send;
}

impl Accept for tokio::net::TcpListener {
    type Stream = tokio::net::TcpStream;

    async fn next(&self) -> io::Result<(Self::Stream, Option<SocketAddr>)> {
        let (stream, address) = self.accept().await?;
        // Otherwise each event of a stream would wait for the last one's acknowledgement.
        let _only_slower_without = stream.set_nodelay(true);
        mcp_driver::http::keep_alive(&stream);
        Ok((stream, Some(address)))
    }
}

#[cfg(unix)]
impl Accept for tokio::net::UnixListener {
    type Stream = tokio::net::UnixStream;

    async fn next(&self) -> io::Result<(Self::Stream, Option<SocketAddr>)> {
        Ok((self.accept().await?.0, None))
    }
}

/// Dropping it stops the server at once.
#[derive(Debug)]
pub(super) struct Acceptor {
    pub(super) service: Service,
    drain: watch::Sender<()>,
    /// Owns the tasks of the connections, and ends after the last of them.
    task: JoinHandle<()>,
    /// It goes on through a shutdown, as the calls that are finishing need it.
    timer: JoinHandle<()>,
}

impl Acceptor {
    pub(super) fn start(service: Service, socket: impl Accept, peer: Peer) -> Self {
        let (drain, draining) = watch::channel(());
        let timer = tokio::spawn(runtime::run_timer(service.timer()));
        Self { task: tokio::spawn(accept(socket, service.clone(), peer, draining)), timer, service, drain }
    }

    pub(super) async fn wait(mut self) -> Result<(), Error> {
        let _only_a_panic_ends_it = (&mut self.task).await;
        Err(Error::new(ErrorKind::Closed, "the server stopped accepting connections"))
    }

    pub(super) async fn shutdown(mut self, grace: Duration) -> Result<(), Error> {
        self.drain.send_replace(());
        runtime::drain_then_abort(&self.service, grace, &mut self.task).await
    }
}

impl Drop for Acceptor {
    fn drop(&mut self) {
        self.task.abort();
        self.timer.abort();
        let _nobody_to_tell = self.service.abort();
    }
}

/// What the acceptor keeps of a connection, to close it when it stalls or is idle.
struct MonitoredConnection {
    task: AbortHandle,
    activity: Arc<Activity>,
    /// The activity's steps at the last tick.
    steps: Option<usize>,
    /// The ticks in a row at which it was waiting for the peer and had made no step.
    quiet_ticks: u32,
}

async fn accept(socket: impl Accept, service: Service, peer: Peer, mut draining: watch::Receiver<()>) {
    let limits = service.limits();
    let mut http = Builder::new(TokioExecutor::new());
    // hyper's smallest buffer is 8 KiB. The core holds a head to any lower limit.
    http.http1().max_buf_size(limits.head_size().max(8 << 10));
    http.http2().max_header_list_size(limits.head_size().try_into().unwrap_or(u32::MAX));
    let http = Arc::new(http);

    let mut ticks =
        interval((limits.io_timeout() / TICKS_PER_TIMEOUT).clamp(Duration::from_millis(1), LONGEST_TICK));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut socket, mut tasks, mut connections) =
        (Some(socket), JoinSet::new(), HashMap::<_, MonitoredConnection>::new());
    while socket.is_some() || !tasks.is_empty() {
        // At the limit, new connections wait in the system's queue.
        let listening = socket.as_ref().filter(|_| tasks.len() < limits.connections());
        tokio::select! {
            // Connections that have ended come first, so that their descriptors are free before the next try.
            biased;
            _ = draining.changed(), if socket.is_some() => {
                socket = None;
                connections.values().for_each(|connection| connection.activity.drain());
            }
            Some(ended) = tasks.join_next_with_id() => {
                connections.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
            }
            _ = ticks.tick(), if !connections.is_empty() => {
                connections.values_mut().for_each(MonitoredConnection::close_if_stalled);
            }
            Some(accepted) = async { Some(listening?.next().await) } => match accepted {
                Ok((stream, address)) => {
                    let peer = match address {
                        Some(address) => peer.clone().with_client_address(address),
                        None => peer.clone(),
                    };
                    let activity = Arc::<Activity>::default();
                    let socket = Socket::new(stream, Arc::clone(&activity));
                    let task = tasks.spawn(serve(socket, Arc::clone(&activity), Arc::clone(&http), service.clone(), peer));
                    let connection = MonitoredConnection { task, activity, steps: None, quiet_ticks: 0 };
                    connections.insert(connection.task.id(), connection);
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                // Most often the process is out of descriptors, so idle connections give theirs up.
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    evict_idle(&connections).await;
                }
            },
        }
    }
}

impl MonitoredConnection {
    /// Closes it once the peer has for a whole timeout neither sent a request nor read a reply that it should.
    fn close_if_stalled(&mut self) {
        let steps = Some(self.activity.steps());
        let has_moved = std::mem::replace(&mut self.steps, steps) != steps;
        self.quiet_ticks =
            if !has_moved && self.activity.is_waiting_for_peer() { self.quiet_ticks + 1 } else { 0 };
        if self.quiet_ticks == TICKS_PER_TIMEOUT {
            self.task.abort();
        }
    }
}

/// Closes the connections on which nothing happens for a moment.
async fn evict_idle(connections: &HashMap<task::Id, MonitoredConnection>) {
    let before: Vec<_> =
        connections.values().map(|connection| (connection, connection.activity.steps())).collect();
    tokio::time::sleep(EVICTION_AGE).await;
    for (MonitoredConnection { task, activity, .. }, steps) in before {
        if activity.is_idle() && activity.steps() == steps {
            task.abort();
        }
    }
    // They close their sockets when they next run.
    task::yield_now().await;
}

async fn serve(
    socket: Socket<impl AsyncRead + AsyncWrite + Send + Unpin + 'static>,
    activity: Arc<Activity>,
    http: Arc<Builder<TokioExecutor>>,
    service: Service,
    peer: Peer,
) {
    activity.register().await;
    let answer = service_fn(|request| {
        exchange::answer(&service, peer.clone(), request, Some(RequestGuard::new(Arc::clone(&activity))))
    });
    let mut connection = pin!(http.serve_connection(TokioIo::new(socket), answer));
    let mut is_draining = false;
    let ended = poll_fn(|task| {
        // A request that has arrived is read before the connection is told to end.
        let polled = connection.as_mut().poll(task);
        if polled.is_ready() || is_draining || !activity.is_draining() {
            return polled;
        }
        is_draining = true;
        connection.as_mut().graceful_shutdown();
        connection.as_mut().poll(task)
    });
    ended.await.unwrap_or_else(|error| report_failure(&service, &peer, &*error));
}

/// hyper answers a head that it cannot read by itself, so the service has not heard of it.
fn report_failure(service: &Service, peer: &Peer, error: &(dyn std::error::Error + 'static)) {
    match error.downcast_ref::<hyper::Error>().filter(|error| error.is_parse()) {
        Some(error) => service.report_refusal(
            peer,
            if error.is_parse_too_large() { 431 } else { 400 },
            &error.to_string(),
        ),
        None => tracing::debug!(%error, "a connection failed"),
    }
}
