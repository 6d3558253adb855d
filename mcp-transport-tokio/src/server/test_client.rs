//! Clients for tests, which need no socket.

use mcp_proto::Error;
use tokio::io::{duplex, split};

use super::{Router, Server, SharedServer, TestCaller};
use crate::{Client, ClientBuilder};

/// Starts a server for `router`, and gives a client that is connected to it in memory. The server ends with it.
///
/// ```
/// # #[tokio::main]
/// # async fn main() -> Result<(), mcp_transport_tokio::Error> {
/// use mcp_transport_tokio::model::Tool;
/// use mcp_transport_tokio::server::{Router, TestCaller, test_client};
///
/// let router = Router::new().tool_with(Tool::new("greet"), |(), _cx| Ok("Hello"));
/// let client = test_client(router, TestCaller::new()).await?;
/// assert_eq!(client.call_tool("greet", ()).await?.text(), "Hello");
/// # Ok(())
/// # }
/// ```
pub async fn test_client(router: impl Into<Router>, caller: TestCaller) -> Result<Client, Error> {
    Server::new("test", "0", router.into()).share()?.test_client(caller).await
}

impl SharedServer {
    /// Like [`test_client`], for a server with options, or one that several callers share.
    pub async fn test_client(&self, caller: TestCaller) -> Result<Client, Error> {
        let ((builder, peer), server) = (caller.into_parts(), self.clone());
        let (client_end, server_end) = duplex(64 << 10);
        let ((reader, writer), (requests, responses)) = (split(client_end), split(server_end));
        tokio::spawn(async move { server.serve_stream(requests, responses, peer).await });
        ClientBuilder(builder).connect_stream(reader, writer).await
    }
}
