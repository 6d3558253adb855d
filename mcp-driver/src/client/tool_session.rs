//! The running half of RAGFlow's tool-call session.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcp_proto::tool_session::render;
use serde::Serialize;

use super::{Client, ClientBuilder};
use crate::model::Tool;
use crate::shared::{SharedClient, WeakClient};
use crate::sync::lock;
use crate::{Config, Error, ErrorKind, Request, Runtime, SessionConfig};

const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

/// The sessions of every driver, for [`ToolCallSession::shutdown_all`].
static OPEN: Mutex<Vec<WeakClient>> = Mutex::new(Vec::new());

/// A server's tools for an agent, like RAGFlow's `MCPToolCallSession`. [`ClientBuilder::tool_session`] makes one.
///
/// Each timeout is a [`Duration`], or `None` for the default: 10 s for a call and 5 s for closing.
#[derive(Clone, Debug)]
pub struct ToolCallSession {
    id: String,
    client: Result<Client, Error>,
    /// A session that never opened has no client to remember this.
    is_closed: Arc<AtomicBool>,
    /// The tools of the last listing that are not for models.
    hidden_tools: Arc<Mutex<BTreeSet<String>>>,
}

impl ClientBuilder {
    /// Makes a session, which begins to connect. What is wrong with the configuration shows in its calls.
    ///
    /// The session's [client configuration](SessionConfig::with_client_config) goes before this builder's.
    pub fn tool_session(self, runtime: impl Runtime, session: &SessionConfig) -> ToolCallSession {
        let config = session.client_config().or(self.config.as_ref()).cloned();
        let config = config.unwrap_or_else(|| Config::new().with_connect_timeout(CONNECT_TIMEOUT));
        let client = session.endpoint().and_then(|endpoint| self.config(config).build(runtime, endpoint));
        if let Ok(client) = &client {
            // Nobody waits for this: a failure shows again in the next call.
            let _unawaited = client.shared().feed(|machine, now| machine.call(now, Request::connect()));
            let mut open = lock(&OPEN);
            // Sweeping only when the list is full keeps opening cheap.
            if open.len() == open.capacity() {
                open.retain(|client| !client.is_dropped());
            }
            open.push(client.shared().downgrade());
        }
        ToolCallSession {
            id: session.id().into(),
            client,
            is_closed: Arc::default(),
            hidden_tools: Arc::default(),
        }
    }
}

impl ToolCallSession {
    /// Lists the tools that are [visible to models](Tool::is_visible_to_model), over all pages.
    pub async fn get_tools(&self, timeout: impl Into<Option<Duration>>) -> Result<Vec<Tool>, Error> {
        let request = Request::list_tools().with_timeout(timeout.into().unwrap_or(CALL_TIMEOUT));
        let mut tools = self.client()?.send(request).await?.into_tools();
        let hidden = tools.iter().filter(|tool| !tool.is_visible_to_model());
        let hidden: BTreeSet<String> = hidden.map(|tool| tool.name().into()).collect();
        tools.retain(|tool| !hidden.contains(tool.name()));
        *lock(&self.hidden_tools) = hidden;
        Ok(tools)
    }

    /// Calls a tool, and gives its result or its failure in words for the model.
    ///
    /// It refuses a tool that [`get_tools`](Self::get_tools) has left out.
    pub async fn tool_call(
        &self,
        name: &str,
        arguments: impl Serialize,
        timeout: impl Into<Option<Duration>>,
    ) -> String {
        let timeout = timeout.into().unwrap_or(CALL_TIMEOUT);
        let request = Request::call_tool(name, arguments).with_timeout(timeout);
        let call = async {
            let client = self.client()?;
            if lock(&self.hidden_tools).contains(name) {
                return Err(Error::new(ErrorKind::Invalid, "the tool is not available to models"));
            }
            client.send(request).await
        };
        match call.await {
            Ok(result) => render(&result),
            Err(error) => self.explain(&error, name, timeout),
        }
    }

    /// The client underneath, for everything else.
    pub fn client(&self) -> Result<&Client, Error> {
        if self.is_closed.load(Ordering::Relaxed) {
            return Err(Error::new(ErrorKind::Closed, "the session is closed"));
        }
        self.client.as_ref().map_err(Error::clone)
    }

    /// Ends the session.
    pub async fn close(&self, timeout: impl Into<Option<Duration>>) {
        Self::close_many([self], timeout).await;
    }

    /// Ends these sessions side by side, within one deadline.
    pub async fn close_many<'a>(
        sessions: impl IntoIterator<Item = &'a Self>,
        timeout: impl Into<Option<Duration>>,
    ) {
        let mut clients = Vec::new();
        for session in sessions {
            session.is_closed.store(true, Ordering::Relaxed);
            clients.extend(session.client.iter().map(|client| client.shared().clone()));
        }
        close_all(clients, timeout.into()).await;
    }

    /// Ends every session in the process, whatever its driver, within one deadline.
    pub async fn shutdown_all(timeout: impl Into<Option<Duration>>) {
        let clients = lock(&OPEN).iter().filter_map(WeakClient::upgrade).collect();
        close_all(clients, timeout.into()).await;
    }

    /// The words are RAGFlow's, as prompts may rely on them.
    fn explain(&self, error: &Error, name: &str, timeout: Duration) -> String {
        let cause = match (error.kind(), error.rpc()) {
            (ErrorKind::Closed, _) => return "Error: Session is closed".into(),
            (ErrorKind::Timeout, _) if error.is_from_handshake() => {
                format!("Timeout initializing client_session for server {}", self.id)
            }
            (ErrorKind::Timeout, _) => {
                return format!("Timeout calling tool '{name}' (timeout={}).", timeout.as_secs_f64());
            }
            (ErrorKind::Unauthorized, _) => {
                "Connection failed (possibly due to auth error). Please check authentication settings first"
                    .into()
            }
            (ErrorKind::Rpc, Some(rpc)) => rpc.message().into(),
            _ => error.to_string(),
        };
        format!("Error calling tool '{name}': {cause}.")
    }
}

/// All begin to close before any is waited for, so that one deadline covers all.
async fn close_all(clients: Vec<SharedClient>, timeout: Option<Duration>) {
    for client in &clients {
        client.close(timeout.or(Some(CLOSE_TIMEOUT)));
    }
    for client in clients {
        client.closed().await;
    }
}
