//! Accepts connections, of TCP or of a Unix socket, on a thread of its own.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io::{self, Write};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use std::{fmt, thread};

use mcp_driver::errors;
use mcp_proto::codec::http1::{Framing, write_response_head};
use mcp_proto::server::service::{Peer, Service};
use mcp_proto::{Error, ErrorKind};
use socket2::{SockAddr, Socket, Type};

use super::connections::Connections;
use super::{drain_then_abort, spawn};
use crate::sync::lock;

/// Refused connections that stay open a moment, so that their clients can finish sending and read why.
const REFUSALS_KEPT: usize = 64;
/// How long a server that stops waits for the accepting thread to close the socket.
const STOP_TIMEOUT: Duration = Duration::from_secs(1);
/// After `accept` has failed.
const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// Dropping it stops the server at once.
pub(super) struct Acceptor {
    connections: Arc<Connections>,
    address: SockAddr,
    /// Disconnects when the accepting thread has closed the socket. The lock only makes it `Sync`.
    stopped: Mutex<mpsc::Receiver<Infallible>>,
}

impl Acceptor {
    pub(super) fn start(service: Service, socket: Socket, peer: Peer) -> Result<Self, Error> {
        let address =
            socket.set_nonblocking(false).and_then(|()| socket.local_addr()).map_err(errors::bind)?;
        let (connections, (accepting, stopped)) =
            (Arc::new(Connections::new(service, peer)), mpsc::channel());
        let acceptor = Self { connections: Arc::clone(&connections), address, stopped: Mutex::new(stopped) };
        let monitored = Arc::clone(&connections);
        spawn("mcp-server-monitor", move || monitored.run_monitor())?;
        spawn("mcp-server-accept", move || {
            accept(socket, &connections);
            drop(accepting);
        })?;
        Ok(acceptor)
    }

    pub(super) fn service(&self) -> &Service {
        &self.connections.service
    }

    pub(super) fn wait(self) -> Result<(), Error> {
        let _only_a_panic_ends_it = lock(&self.stopped).recv();
        Err(Error::new(ErrorKind::Closed, "the server stopped accepting connections"))
    }

    pub(super) fn shutdown(self, grace: Duration) -> Result<(), Error> {
        self.stop_accepting();
        drain_then_abort(self.service(), grace, || self.connections.len() == 0)
    }

    fn stop_accepting(&self) {
        if self.connections.is_draining() {
            return;
        }
        self.connections.drain();
        // Only a connection wakes `accept`. Another process that shares the socket may get it, hence the timeout.
        let address =
            self.address.as_socket().map_or_else(|| self.address.clone(), |it| connect_address(it).into());
        let waking = Socket::new(address.domain(), Type::STREAM, None);
        if waking.and_then(|socket| socket.connect_timeout(&address, STOP_TIMEOUT)).is_ok() {
            let _disconnected_or_late = lock(&self.stopped).recv_timeout(STOP_TIMEOUT);
        }
    }
}

impl Drop for Acceptor {
    fn drop(&mut self) {
        self.stop_accepting();
        self.connections.close();
    }
}

impl fmt::Debug for Acceptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Acceptor").finish_non_exhaustive()
    }
}

/// The address to connect to for a socket that is bound to `address`: loopback in place of an unspecified one.
fn connect_address(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    address
}

fn accept(listener: Socket, connections: &Arc<Connections>) {
    let mut refused = VecDeque::new();
    loop {
        let accepted = listener.accept();
        if connections.is_draining() {
            return;
        }
        match accepted.map(|(socket, _)| connections.admit(socket)) {
            Ok(Ok(())) => refused.clear(),
            Ok(Err(socket)) => {
                let _may_have_left = refuse(&socket, connections);
                refused.truncate(REFUSALS_KEPT - 1);
                refused.push_front(socket);
            }
            Err(error)
                if matches!(error.kind(), io::ErrorKind::Interrupted | io::ErrorKind::ConnectionAborted) => {}
            // Most often the process is out of descriptors. Refused and idle connections give theirs up.
            Err(error) => {
                let has_evicted = connections.evict_longest_idle();
                if !has_evicted && refused.is_empty() {
                    tracing::warn!(%error, "cannot accept a connection");
                }
                thread::sleep(if has_evicted { Duration::from_millis(1) } else { RETRY_PAUSE });
                refused.clear();
            }
        }
    }
}

/// The response fits in a new socket's buffer, so this does not block.
fn refuse(mut socket: &Socket, connections: &Connections) -> io::Result<()> {
    let limit = connections.len();
    let error = Error::new(ErrorKind::Limit, format!("the server is at its limit of {limit} connections"));
    let (head, body) = connections.refuse(socket, error);
    let mut out = Vec::new();
    write_response_head(&mut out, &head, Framing::Length(body.len() as u64), false);
    out.extend_from_slice(&body);
    socket.write_all(&out)?;
    socket.shutdown(Shutdown::Write)
}
