//! The client: `mcp-driver`'s, with this crate's plug-ins.

mod builder;
mod call;
#[cfg(feature = "config")]
mod config;
#[cfg(feature = "skills")]
mod skills;
mod tool_session;

use std::time::Duration;

pub use builder::ClientBuilder;
pub use call::{Call, Notifications};
#[cfg(feature = "config")]
pub use config::Connections;
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncWrite};
pub use tool_session::ToolCallSession;

use crate::model::{
    CallToolResult, GetPromptResult, Prompt, ReadResourceResult, Resource, ResourceTemplate, ServerInfo, Tool,
};
use crate::{Error, Object, Request, Target};

/// A connection to one server.
///
/// Clones are cheap and share the connection. Their calls run side by side, each with its own deadline.
/// Dropping a call's future cancels the call. Dropping the last clone closes the connection in the
/// background; to wait for that before the runtime ends, call [`close`](Self::close).
#[derive(Clone, Debug)]
pub struct Client(mcp_driver::Client);

impl Client {
    /// Connects to a URL, an [`Endpoint`](crate::Endpoint) or a [`Command`](crate::Command).
    pub async fn connect(target: impl Into<Target>) -> Result<Self, Error> {
        Self::builder().connect(target).await
    }

    /// Connects over a byte stream that carries one message a line.
    pub async fn connect_stream(
        reader: impl AsyncRead + Send + 'static,
        writer: impl AsyncWrite + Send + 'static,
    ) -> Result<Self, Error> {
        Self::builder().connect_stream(reader, writer).await
    }

    /// For a configuration, and handlers of the server's requests.
    pub fn builder() -> ClientBuilder {
        ClientBuilder::default()
    }

    /// What the server said of itself, once connected.
    pub fn server(&self) -> Option<ServerInfo> {
        self.0.server()
    }

    /// What the client has done so far, and what it has open, for metrics.
    pub fn counts(&self) -> crate::watch::Counts {
        self.0.counts()
    }

    /// Lists the tools, over all pages.
    pub async fn list_tools(&self) -> Result<Vec<Tool>, Error> {
        Ok(self.send(Request::list_tools()).await?.into_tools())
    }

    /// Calls a tool. A tool that ran and failed gives `Ok`; see [`CallToolResult::is_error`].
    pub async fn call_tool(&self, name: &str, arguments: impl Serialize) -> Result<CallToolResult, Error> {
        self.send(Request::call_tool(name, arguments)).await
    }

    /// Lists the resources, over all pages.
    pub async fn list_resources(&self) -> Result<Vec<Resource>, Error> {
        Ok(self.send(Request::list_resources()).await?.into_resources())
    }

    /// Lists the resource templates, over all pages.
    pub async fn list_resource_templates(&self) -> Result<Vec<ResourceTemplate>, Error> {
        Ok(self.send(Request::list_resource_templates()).await?.into_templates())
    }

    /// Reads a resource.
    pub async fn read_resource(&self, uri: &str) -> Result<ReadResourceResult, Error> {
        self.send(Request::read_resource(uri)).await
    }

    /// Lists the prompts, over all pages.
    pub async fn list_prompts(&self) -> Result<Vec<Prompt>, Error> {
        Ok(self.send(Request::list_prompts()).await?.into_prompts())
    }

    /// Fills in a prompt.
    pub async fn get_prompt(&self, name: &str, arguments: impl Serialize) -> Result<GetPromptResult, Error> {
        self.send(Request::get_prompt(name, arguments)).await
    }

    /// Sends any request, with its options, and waits for the result.
    pub async fn send<T: From<Object>>(&self, request: Request<T>) -> Result<T, Error> {
        self.0.start(request)?.await
    }

    /// Sends a request without waiting, to follow its progress, cancel it or run it beside others.
    pub fn start<T: From<Object>>(&self, request: Request<T>) -> Result<Call<T>, Error> {
        self.0.start(request).map(Call)
    }

    /// The notifications from now on. Ask for them with [`Request::subscribe`] and
    /// [`Request::set_log_level`].
    pub fn notifications(&self) -> Notifications {
        Notifications(self.0.notifications())
    }

    /// Sets a header on every later request to the server, in place of the endpoint's of that name.
    ///
    /// It fails on a client that is not on HTTP, for a header that the protocol sets, and for
    /// `Authorization` beside OAuth.
    pub fn set_header(&self, name: &str, value: &str) -> Result<(), Error> {
        self.0.set_header(name, value)
    }

    /// Leaves a header of the endpoint's, or of [`set_header`](Self::set_header), off every later request.
    pub fn remove_header(&self, name: &str) {
        self.0.remove_header(name);
    }

    /// Fails the calls in flight, and ends the session or the process, for all clones.
    pub async fn close(&self) {
        self.0.close().await;
    }

    /// Like [`close`](Self::close), within this time instead of the configured one.
    pub async fn close_within(&self, timeout: Duration) {
        self.0.close_within(timeout).await;
    }
}

/// For a client that was made with plug-ins of your own.
impl From<mcp_driver::Client> for Client {
    fn from(client: mcp_driver::Client) -> Self {
        Self(client)
    }
}

/// For code that takes a client of any driver.
impl AsRef<mcp_driver::Client> for Client {
    fn as_ref(&self) -> &mcp_driver::Client {
        &self.0
    }
}
