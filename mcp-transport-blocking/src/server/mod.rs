//! An MCP server on threads and `std::net`.
//!
//! ```no_run
//! # #[cfg(feature = "schemars")] {
//! use mcp_transport_blocking::server::{Router, Server};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Add { a: f64, b: f64 }
//!
//! let router = Router::new().tool("add", "Add two numbers", |Add { a, b }, _cx| Ok(a + b));
//! Server::new("calc", "1.0", router).serve_stdio()?;
//! # }
//! # Ok::<(), mcp_transport_blocking::Error>(())
//! ```

mod acceptor;
mod connections;
mod listener;
mod pool;
mod stream;
mod test_client;

use std::io::{self, Read, Write};
use std::net::{TcpListener, ToSocketAddrs};
use std::sync::LazyLock;
use std::time::Duration;
use std::{task, thread};

pub use listener::Listener;
#[cfg(unix)]
pub use listener::UnixSocketListener;
use mcp_driver::errors;
#[cfg(feature = "skills-folder")]
pub use mcp_driver::server::read_skills;
use mcp_driver::server::start_service;
pub use mcp_driver::server::{Forwarder, SessionClients, TestCaller};
use mcp_proto::model::Implementation;
pub use mcp_proto::server::prelude::*;
pub use mcp_proto::server::service::Peer;
use mcp_proto::server::service::{Job, Service};
use mcp_proto::{Error, Instant};
pub use stream::SharedServer;
pub use test_client::test_client;

/// Offers a [`Router`] over stdio, any byte stream or HTTP/1.1, to clients of every revision.
///
/// Async handlers work too, as long as they need no particular runtime.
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
    pub fn serve_stdio(self) -> Result<(), Error> {
        self.serve_stream(io::stdin(), io::stdout())
    }

    /// Serves one client over a byte stream, until its input ends and its calls are answered.
    ///
    /// If writing fails first, the thread that reads lives until its `read` returns.
    pub fn serve_stream(self, reader: impl Read + Send + 'static, writer: impl Write) -> Result<(), Error> {
        self.share()?.serve_stream(reader, writer, Peer::local())
    }

    /// Starts a server for many byte streams, each with a client of its own.
    pub fn share(self) -> Result<SharedServer, Error> {
        SharedServer::new(self.start()?)
    }

    /// Serves HTTP at an address such as `127.0.0.1:8000`, for as long as the process lives.
    pub fn serve_http(self, address: impl ToSocketAddrs) -> Result<(), Error> {
        self.bind(address)?.wait()
    }

    /// Serves HTTP in the background, until the [`Listener`] is shut down or dropped.
    pub fn bind(self, address: impl ToSocketAddrs) -> Result<Listener, Error> {
        Listener::new(self.start()?, TcpListener::bind(address).map_err(errors::bind)?)
    }

    /// Like [`bind`](Self::bind), on a socket that listens already, such as one from systemd.
    pub fn listen(self, socket: TcpListener) -> Result<Listener, Error> {
        Listener::new(self.start()?, socket)
    }

    /// Serves HTTP on a Unix socket, in the background. The permissions of its file say who may connect.
    #[cfg(unix)]
    pub fn listen_unix(self, socket: std::os::unix::net::UnixListener) -> Result<UnixSocketListener, Error> {
        UnixSocketListener::new(self.start()?, socket)
    }

    fn start(self) -> Result<Service, Error> {
        start_service(self.implementation, self.router, self.options)
    }
}

fn now() -> Instant {
    static START: LazyLock<std::time::Instant> = LazyLock::new(std::time::Instant::now);
    Instant::ZERO + START.elapsed()
}

fn spawn(name: &str, run: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    let spawned = thread::Builder::new().name(name.into()).spawn(run);
    spawned.map(drop).map_err(|cause| errors::io("cannot start a thread", cause))
}

/// Lets the calls in flight and whatever `is_done` watches finish for at most `grace`, and then cancels the rest.
fn drain_then_abort(service: &Service, grace: Duration, is_done: impl Fn() -> bool) -> Result<(), Error> {
    let deadline = now() + grace;
    service.drain();
    while !(is_done() && service.is_idle()) && now() < deadline {
        thread::sleep(Duration::from_millis(5));
    }
    service.abort()
}

/// Runs a job, and those that follow it, on this thread.
fn run_job(mut job: Job) {
    while let Some(next) = crate::park::block_on(job) {
        job = next;
    }
}

/// Polls once. If that is pending, a wake-up ends this thread's next `park`.
fn poll_once<T>(poll: impl FnOnce(&mut task::Context<'_>) -> T) -> T {
    poll(&mut task::Context::from_waker(&crate::park::waker()))
}
