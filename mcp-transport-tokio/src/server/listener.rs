use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use mcp_driver::server::bind_failure;
use mcp_proto::server::service::{Peer, Service};
use mcp_proto::{Error, ErrorKind};
use tokio::net::{TcpListener, TcpStream, ToSocketAddrs};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

use super::socket::{Activity, Busy, Socket};
use super::{exchange, runtime};

/// A server that is serving HTTP in the background. Dropping it stops the server at once.
#[derive(Debug)]
#[must_use = "dropping it stops the server"]
pub struct Listener {
    service: Service,
    address: SocketAddr,
    drain: watch::Sender<()>,
    /// Owns the tasks of the connections, and ends after the last of them.
    acceptor: JoinHandle<()>,
}

impl Listener {
    pub(super) async fn new(service: Service, address: impl ToSocketAddrs) -> Result<Self, Error> {
        let bound = TcpListener::bind(address).await.and_then(|socket| Ok((socket.local_addr()?, socket)));
        let (address, socket) = bound.map_err(bind_failure)?;
        let (drain, draining) = watch::channel(());
        let acceptor = tokio::spawn(accept(socket, service.clone(), Peer::bound_to(address.ip()), draining));
        Ok(Self { service, address, drain, acceptor })
    }

    /// The address that it listens at, with the port that the system chose for port 0.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// The URL for clients on this machine.
    pub fn url(&self) -> String {
        self.service.url(self.address)
    }

    /// Serves until the future is dropped.
    pub async fn wait(mut self) -> Result<(), Error> {
        let _only_a_panic_ends_it = (&mut self.acceptor).await;
        Err(Error::new(ErrorKind::Closed, "the server stopped accepting connections"))
    }

    /// Stops listening, ends idle connections and streams, and lets the calls in flight finish.
    ///
    /// What is left after `grace` is cancelled, and the error says so. A plain handler that ignores
    /// cancellation keeps its thread until it returns.
    pub async fn shutdown(mut self, grace: Duration) -> Result<(), Error> {
        self.drain.send_replace(());
        runtime::wind_down(&self.service, grace, &mut self.acceptor).await
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.acceptor.abort();
        let _nobody_to_tell = self.service.abort();
    }
}

async fn accept(socket: TcpListener, service: Service, peer: Peer, mut draining: watch::Receiver<()>) {
    let limits = service.limits();
    let mut http = Builder::new(TokioExecutor::new());
    // hyper's smallest buffer is 8 KiB. The core holds a head to any lower limit.
    http.http1().max_buf_size(limits.head_size().max(8 << 10));
    http.http2().max_header_list_size(limits.head_size().try_into().unwrap_or(u32::MAX));
    let http = Arc::new(http);

    let mut housekeeping = pin!(runtime::keep_house(service.timer()));
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            // At the limit, new connections wait in the system's queue.
            accepted = socket.accept(), if connections.len() < limits.connections() => match accepted {
                Ok((stream, _)) => {
                    connections.spawn(serve(stream, Arc::clone(&http), service.clone(), peer.clone(), draining.clone()));
                }
                // Most often the process is out of descriptors, which passes.
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
            },
            Some(_) = connections.join_next() => {}
            () = &mut housekeeping => break,
            _ = draining.changed() => break,
        }
    }
    drop(socket);
    while connections.join_next().await.is_some() {}
}

async fn serve(
    stream: TcpStream,
    http: Arc<Builder<TokioExecutor>>,
    service: Service,
    peer: Peer,
    mut draining: watch::Receiver<()>,
) {
    let (activity, timeout) = (Arc::<Activity>::default(), service.limits().io_timeout());
    let answer = service_fn({
        let activity = Arc::clone(&activity);
        move |request| {
            exchange::answer(&service, peer.clone(), request, Some(Busy::new(Arc::clone(&activity))))
        }
    });
    let mut connection =
        pin!(http.serve_connection(TokioIo::new(Socket::new(stream, Arc::clone(&activity))), answer));
    let mut stalled = pin!(activity.stalled(timeout));
    let mut is_draining = false;
    loop {
        tokio::select! {
            biased;
            ended = &mut connection => break ended.unwrap_or_else(|error| tracing::debug!(%error, "a connection failed")),
            () = &mut stalled => break,
            _ = draining.changed(), if !is_draining => {
                is_draining = true;
                connection.as_mut().graceful_shutdown();
            }
        }
    }
}
