//! Clients for tests, which need no socket.

use std::io;

use mcp_driver::errors;
use mcp_proto::Error;

use super::{Router, Server, SharedServer, TestCaller, spawn};
use crate::{Client, ClientBuilder};

/// Starts a server for `router`, and gives a client that is connected to it in memory. The server ends with it.
///
/// ```
/// use mcp_transport_blocking::model::Tool;
/// use mcp_transport_blocking::server::{Router, TestCaller, test_client};
///
/// let router = Router::new().tool_with(Tool::new("greet"), |(), _cx| Ok("Hello"));
/// let client = test_client(router, TestCaller::new())?;
/// assert_eq!(client.call_tool("greet", ())?.text(), "Hello");
/// # Ok::<(), mcp_transport_blocking::Error>(())
/// ```
pub fn test_client(router: impl Into<Router>, caller: TestCaller) -> Result<Client, Error> {
    Server::new("test", "0", router.into()).share()?.test_client(caller)
}

impl SharedServer {
    /// Like [`test_client`], for a server with options, or one that several callers share.
    pub fn test_client(&self, caller: TestCaller) -> Result<Client, Error> {
        let ((builder, peer), server) = (caller.into_parts(), self.clone());
        let pipe = || io::pipe().map_err(|cause| errors::io("cannot open a pipe", cause));
        let ((requests, writer), (reader, responses)) = (pipe()?, pipe()?);
        spawn("mcp-test-server", move || drop(server.serve_stream(requests, responses, peer)))?;
        ClientBuilder(builder).connect_stream(reader, writer)
    }
}
