//! An MCP server on tokio: stand-alone on hyper, as a tower service, or on a byte stream.
//!
//! ```no_run
//! # #[cfg(feature = "schemars")]
//! # async fn run() -> Result<(), mcp_transport_tokio::Error> {
//! use mcp_transport_tokio::server::{Router, Server};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Add { a: f64, b: f64 }
//!
//! let router = Router::new().tool("add", "Add two numbers", async |Add { a, b }, _cx| Ok(a + b));
//! Server::new("calc", "1.0", router).serve_http("127.0.0.1:8000").await
//! # }
//! ```

mod acceptor;
mod batching;
mod exchange;
mod jobs;
mod listener;
mod runtime;
mod socket;
mod stdin;
mod stream;
mod test_client;
#[cfg(feature = "tower")]
mod tower;

#[cfg(feature = "tower")]
pub use exchange::ResponseBody;
pub use listener::Listener;
#[cfg(unix)]
pub use listener::UnixSocketListener;
use mcp_driver::errors;
#[cfg(feature = "skills-folder")]
pub use mcp_driver::server::read_skills;
use mcp_driver::server::start_service;
pub use mcp_driver::server::{Forwarder, SessionClients, TestCaller};
use mcp_proto::Error;
use mcp_proto::model::Implementation;
pub use mcp_proto::server::prelude::*;
pub use mcp_proto::server::service::Peer;
use mcp_proto::server::service::Service;
pub use stream::SharedServer;
pub use test_client::test_client;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, ToSocketAddrs};
#[cfg(feature = "tower")]
pub use tower::HttpService;

/// Offers a [`Router`] over stdio, any byte stream or HTTP, to clients of every revision.
///
/// Async handlers start on their connection's task. Plain ones run on tokio's blocking pool, where they
/// cannot stall a worker, at the cost of two thread hand-overs a call.
#[derive(Debug)]
#[must_use]
pub struct Server {
    implementation: Implementation,
    router: Router,
    options: ServerOptions,
}

impl Server {
    /// A server with the name and version that clients are told.
    pub fn new(name: impl Into<String>, version: impl Into<String>, router: Router) -> Self {
        Self { implementation: Implementation::new(name, version), router, options: ServerOptions::new() }
    }

    /// Sets its paths, limits, authentication and the like.
    pub fn with_options(self, options: ServerOptions) -> Self {
        Self { options, ..self }
    }

    /// Serves the process that started this one, until standard input ends. Nothing else may write to
    /// standard output.
    pub async fn serve_stdio(self) -> Result<(), Error> {
        let server = self.share()?;
        let input = stdin::Stdin::start().map_err(|cause| errors::io("cannot start a thread", cause))?;
        server.serve_stream(input, tokio::io::stdout(), Peer::local()).await
    }

    /// Serves one client over a byte stream, until its input ends and its calls are answered. Dropping the
    /// future cancels them.
    pub async fn serve_stream(self, reader: impl AsyncRead, writer: impl AsyncWrite) -> Result<(), Error> {
        self.share()?.serve_stream(reader, writer, Peer::local()).await
    }

    /// Starts a server for many byte streams, each with a client of its own.
    pub fn share(self) -> Result<SharedServer, Error> {
        self.start().map(SharedServer::new)
    }

    /// Serves HTTP/1.1 and HTTP/2 at an address such as `127.0.0.1:8000`, until the future is dropped.
    pub async fn serve_http(self, address: impl ToSocketAddrs) -> Result<(), Error> {
        self.bind(address).await?.wait().await
    }

    /// Serves HTTP in the background, until the [`Listener`] is shut down or dropped.
    pub async fn bind(self, address: impl ToSocketAddrs) -> Result<Listener, Error> {
        Listener::new(self.start()?, TcpListener::bind(address).await.map_err(errors::bind)?)
    }

    /// Like [`bind`](Self::bind), on a socket that listens already, such as one from systemd.
    pub async fn listen(self, socket: std::net::TcpListener) -> Result<Listener, Error> {
        let socket = socket.set_nonblocking(true).and_then(|()| socket.try_into());
        Listener::new(self.start()?, socket.map_err(errors::bind)?)
    }

    /// Serves HTTP on a Unix socket, in the background. The permissions of its file say who may connect.
    #[cfg(unix)]
    pub async fn listen_unix(
        self,
        socket: std::os::unix::net::UnixListener,
    ) -> Result<UnixSocketListener, Error> {
        let socket = socket.set_nonblocking(true).and_then(|()| socket.try_into());
        Ok(UnixSocketListener::new(self.start()?, socket.map_err(errors::bind)?))
    }

    /// Makes a tower service, to mount under any prefix of an axum application or to put behind TLS.
    #[cfg(feature = "tower")]
    pub fn into_service(self) -> Result<HttpService, Error> {
        self.start().map(HttpService::new)
    }

    fn start(self) -> Result<Service, Error> {
        start_service(self.implementation, self.router, self.options)
    }
}
