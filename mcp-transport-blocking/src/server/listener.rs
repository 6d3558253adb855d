//! Servers that serve HTTP in the background.

use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use mcp_driver::errors;
use mcp_proto::Error;
use mcp_proto::server::service::{Peer, Service};

use super::acceptor::Acceptor;

/// A server that is serving HTTP in the background. Dropping it stops the server at once.
#[derive(Debug)]
#[must_use = "dropping it stops the server"]
pub struct Listener {
    acceptor: Acceptor,
    address: SocketAddr,
}

impl Listener {
    pub(super) fn new(service: Service, socket: TcpListener) -> Result<Self, Error> {
        let address = socket.local_addr().map_err(errors::bind)?;
        Ok(Self { acceptor: Acceptor::start(service, socket.into(), Peer::bound_to(address.ip()))?, address })
    }

    /// The address that it listens at, with the port that the system chose for port 0.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// The URL for clients on this machine.
    pub fn url(&self) -> String {
        self.acceptor.service().url(self.address)
    }

    /// Serves for as long as the process lives.
    pub fn wait(self) -> Result<(), Error> {
        self.acceptor.wait()
    }

    /// Stops listening, ends idle connections and streams, and lets the calls in flight finish.
    ///
    /// What is left after `grace` is cancelled, and the error says so. A plain handler that ignores
    /// cancellation keeps its thread until it returns.
    pub fn shutdown(self, grace: Duration) -> Result<(), Error> {
        self.acceptor.shutdown(grace)
    }
}

/// A [`Listener`] on a Unix socket. Stopping it leaves the socket's file in place.
#[cfg(unix)]
#[derive(Debug)]
#[must_use = "dropping it stops the server"]
pub struct UnixSocketListener(Acceptor);

#[cfg(unix)]
impl UnixSocketListener {
    pub(super) fn new(service: Service, socket: std::os::unix::net::UnixListener) -> Result<Self, Error> {
        Acceptor::start(service, std::os::fd::OwnedFd::from(socket).into(), Peer::local()).map(Self)
    }

    /// See [`Listener::wait`].
    pub fn wait(self) -> Result<(), Error> {
        self.0.wait()
    }

    /// See [`Listener::shutdown`].
    pub fn shutdown(self, grace: Duration) -> Result<(), Error> {
        self.0.shutdown(grace)
    }
}
