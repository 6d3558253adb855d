use std::collections::VecDeque;
use std::fmt;
use std::io::{self, Write};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use mcp_driver::server::{bind_failure, io_failure};
use mcp_proto::codec::http1::{Framing, write_response_head};
use mcp_proto::server::HttpResponse;
use mcp_proto::server::service::{Peer, Service};
use mcp_proto::{Error, ErrorKind};

use super::now;
use super::seats::Seats;

/// Refused connections that stay open a moment, so that their clients can finish sending and read why.
const REFUSALS_KEPT: usize = 64;

/// A server that is serving HTTP in the background. Dropping it stops the server at once.
#[must_use = "dropping it stops the server"]
pub struct Listener {
    seats: Arc<Seats>,
    address: SocketAddr,
    acceptor: Option<JoinHandle<()>>,
}

impl Listener {
    pub(super) fn new(service: Service, address: impl ToSocketAddrs) -> Result<Self, Error> {
        let bound = TcpListener::bind(address).and_then(|socket| Ok((socket.local_addr()?, socket)));
        let (address, socket) = bound.map_err(bind_failure)?;
        let seats = Arc::new(Seats::new(service, Peer::bound_to(address.ip())));
        let mut listener = Self { seats, address, acceptor: None };
        listener.start("mcp-server-watch", |seats| seats.watch())?;
        listener.acceptor = Some(listener.start("mcp-server-accept", move |seats| accept(&socket, &seats))?);
        Ok(listener)
    }

    /// The address that it listens at, with the port that the system chose for port 0.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// The URL for clients on this machine.
    pub fn url(&self) -> String {
        self.seats.service.url(self.address)
    }

    /// Serves for as long as the process lives.
    pub fn wait(mut self) -> Result<(), Error> {
        let _only_a_panic_ends_it = self.acceptor.take().map(JoinHandle::join);
        Err(Error::new(ErrorKind::Closed, "the server stopped accepting connections"))
    }

    /// Stops listening, ends idle connections and streams, and lets the calls in flight finish.
    ///
    /// What is left after `grace` is cancelled, and the error says so. A plain handler that ignores
    /// cancellation keeps its thread until it returns.
    pub fn shutdown(mut self, grace: Duration) -> Result<(), Error> {
        let deadline = now() + grace;
        self.stop_accepting();
        while !(self.seats.is_empty() && self.seats.service.is_idle()) && now() < deadline {
            thread::sleep(Duration::from_millis(5));
        }
        self.seats.service.abort()
    }

    fn start(
        &self,
        name: &str,
        run: impl FnOnce(Arc<Seats>) + Send + 'static,
    ) -> Result<JoinHandle<()>, Error> {
        let seats = Arc::clone(&self.seats);
        let spawned = thread::Builder::new().name(name.into()).spawn(|| run(seats));
        spawned.map_err(|cause| io_failure("cannot start a thread", cause))
    }

    fn stop_accepting(&mut self) {
        self.seats.drain();
        let Some(acceptor) = self.acceptor.take() else { return };
        // Only a connection wakes `accept`.
        let mut address = self.address;
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() {
                Ipv4Addr::LOCALHOST.into()
            } else {
                Ipv6Addr::LOCALHOST.into()
            });
        }
        if TcpStream::connect_timeout(&address, Duration::from_secs(1)).is_ok() {
            let _has_nothing_to_say = acceptor.join();
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.stop_accepting();
        self.seats.close();
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener").field("address", &self.address).finish_non_exhaustive()
    }
}

fn accept(listener: &TcpListener, seats: &Arc<Seats>) {
    let mut refused = VecDeque::new();
    for socket in listener.incoming().take_while(|_| !seats.is_draining()) {
        match socket.map(|socket| seats.admit(socket)) {
            Ok(Ok(())) => refused.clear(),
            Ok(Err(socket)) => {
                let _may_have_left = refuse(&socket, seats.capacity());
                refused.truncate(REFUSALS_KEPT - 1);
                refused.push_front(socket);
            }
            // Most often the process is out of descriptors, which passes.
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                refused.clear();
                thread::sleep(Duration::from_millis(50));
            }
        }
    }
}

/// The response fits in a new socket's buffer, so this does not block.
fn refuse(mut socket: &TcpStream, limit: usize) -> io::Result<()> {
    let error = Error::new(ErrorKind::Limit, format!("the server is at its limit of {limit} connections"));
    let (head, body) = HttpResponse::from(error).into_parts();
    let mut out = Vec::new();
    write_response_head(&mut out, &head, Framing::Length(body.len() as u64), false);
    out.extend_from_slice(&body);
    socket.write_all(&out)?;
    socket.shutdown(Shutdown::Write)
}
