use std::time::Duration;

use mcp_proto::driver::{ToolSession, close_all, open_sessions};
use serde::Serialize;

use super::Client;
use crate::model::Tool;
use crate::park::block_on;
use crate::{Error, SessionConfig};

/// A server's tools for an agent, like RAGFlow's `MCPToolCallSession`.
///
/// Each timeout is a [`Duration`], or `None` for the default: 10 s for a call and 5 s for closing.
///
/// ```no_run
/// # use mcp_transport_blocking::{SessionConfig, ToolCallSession, json};
/// let session = ToolCallSession::new(&SessionConfig::new("http://127.0.0.1:9382/mcp", "streamable-http"));
/// let for_the_model: String = session.tool_call("search", json!({ "query": "rust" }), None);
/// session.close(None);
/// ```
#[derive(Clone, Debug)]
pub struct ToolCallSession(ToolSession<Client>);

impl ToolCallSession {
    /// Begins to connect in the background. What is wrong with the configuration shows in the calls.
    pub fn new(config: &SessionConfig) -> Self {
        Self(ToolSession::new(config, |config, endpoint| {
            Client::builder().config(config).build(endpoint).map(|client| (client.hub().clone(), client))
        }))
    }

    /// Lists the tools, over all pages.
    pub fn get_tools(&self, timeout: impl Into<Option<Duration>>) -> Result<Vec<Tool>, Error> {
        block_on(self.0.get_tools(timeout.into()))
    }

    /// Calls a tool, and gives its result or its failure in words for the model.
    pub fn tool_call(
        &self,
        name: &str,
        arguments: impl Serialize,
        timeout: impl Into<Option<Duration>>,
    ) -> String {
        block_on(self.0.tool_call(name, arguments, timeout.into()))
    }

    /// The client underneath, for everything else.
    pub fn client(&self) -> Result<&Client, Error> {
        self.0.client()
    }

    /// Ends the session.
    pub fn close(&self, timeout: impl Into<Option<Duration>>) {
        Self::close_many([self], timeout);
    }

    /// Ends these sessions side by side, within one deadline.
    pub fn close_many<'a>(
        sessions: impl IntoIterator<Item = &'a Self>,
        timeout: impl Into<Option<Duration>>,
    ) {
        block_on(close_all(
            sessions.into_iter().filter_map(|session| session.0.retire()).collect(),
            timeout.into(),
        ));
    }

    /// Ends every session in the process, those of the tokio driver too, within one deadline.
    pub fn shutdown_all(timeout: impl Into<Option<Duration>>) {
        block_on(close_all(open_sessions(), timeout.into()));
    }
}
