use std::time::Duration;

use serde::Serialize;

use super::{Client, ClientBuilder};
use crate::model::Tool;
use crate::park::block_on;
use crate::plug_ins::ThreadRuntime;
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
pub struct ToolCallSession {
    session: mcp_driver::ToolCallSession,
    client: Result<Client, Error>,
}

impl ClientBuilder {
    /// Like [`ToolCallSession::new`], with this builder's HTTP client, handlers and header callbacks.
    pub fn tool_session(self, config: &SessionConfig) -> ToolCallSession {
        let session = self.0.tool_session(ThreadRuntime::new(), config);
        ToolCallSession { client: session.client().cloned().map(Client::owning), session }
    }
}

impl ToolCallSession {
    /// Begins to connect in the background. What is wrong with the configuration shows in the calls.
    pub fn new(config: &SessionConfig) -> Self {
        Client::builder().tool_session(config)
    }

    /// Lists the tools, over all pages.
    pub fn get_tools(&self, timeout: impl Into<Option<Duration>>) -> Result<Vec<Tool>, Error> {
        block_on(self.session.get_tools(timeout))
    }

    /// Calls a tool, and gives its result or its failure in words for the model.
    pub fn tool_call(
        &self,
        name: &str,
        arguments: impl Serialize,
        timeout: impl Into<Option<Duration>>,
    ) -> String {
        block_on(self.session.tool_call(name, arguments, timeout))
    }

    /// The client underneath, for everything else.
    pub fn client(&self) -> Result<&Client, Error> {
        self.session.client()?;
        self.client.as_ref().map_err(Error::clone)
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
        block_on(mcp_driver::ToolCallSession::close_many(
            sessions.into_iter().map(|it| &it.session),
            timeout,
        ));
    }

    /// Ends every session in the process, those of the tokio driver too, within one deadline.
    pub fn shutdown_all(timeout: impl Into<Option<Duration>>) {
        block_on(mcp_driver::ToolCallSession::shutdown_all(timeout));
    }
}
