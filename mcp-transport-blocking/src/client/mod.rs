//! The client: `mcp-driver`'s, with this crate's plug-ins.

mod builder;
mod call;
#[cfg(feature = "config")]
mod config;
#[cfg(feature = "skills")]
mod skills;
mod tool_session;

use std::io::{Read, Write};
use std::sync::Arc;
use std::time::Duration;

pub use builder::ClientBuilder;
pub use call::{Call, Notifications};
#[cfg(feature = "config")]
pub use config::Connections;
use serde::Serialize;
pub use tool_session::ToolCallSession;

use crate::model::{
    CallToolResult, GetPromptResult, Prompt, ReadResourceResult, Resource, ResourceTemplate, ServerInfo, Tool,
};
use crate::park::block_on;
use crate::{Error, Object, Request, Target};

/// A connection to one server.
///
/// Clones are cheap and share the connection. Their calls run side by side, each with its own deadline.
/// Dropping the last one [closes](Self::close) it, and waits for that.
#[derive(Clone, Debug)]
pub struct Client(Arc<Owner>);

#[derive(Debug)]
struct Owner {
    client: mcp_driver::Client,
    /// False where others hold the client too: a set of servers, or the application.
    closes_on_drop: bool,
}

impl Client {
    /// Connects to a URL, an [`Endpoint`](crate::Endpoint) or a [`Command`](crate::Command).
    pub fn connect(target: impl Into<Target>) -> Result<Self, Error> {
        Self::builder().connect(target)
    }

    /// Connects over a byte stream; see [`ClientBuilder::connect_stream`].
    pub fn connect_stream(
        reader: impl Read + Send + 'static,
        writer: impl Write + Send + 'static,
    ) -> Result<Self, Error> {
        Self::builder().connect_stream(reader, writer)
    }

    /// For a configuration, and handlers of the server's requests.
    pub fn builder() -> ClientBuilder {
        ClientBuilder::default()
    }

    /// What the server said of itself, once connected.
    pub fn server(&self) -> Option<ServerInfo> {
        self.inner().server()
    }

    /// What the client has done so far, and what it has open, for metrics.
    pub fn counts(&self) -> crate::watch::Counts {
        self.inner().counts()
    }

    /// Lists the tools, over all pages.
    pub fn list_tools(&self) -> Result<Vec<Tool>, Error> {
        Ok(self.send(Request::list_tools())?.into_tools())
    }

    /// Calls a tool. A tool that ran and failed gives `Ok`; see [`CallToolResult::is_error`].
    pub fn call_tool(&self, name: &str, arguments: impl Serialize) -> Result<CallToolResult, Error> {
        self.send(Request::call_tool(name, arguments))
    }

    /// Lists the resources, over all pages.
    pub fn list_resources(&self) -> Result<Vec<Resource>, Error> {
        Ok(self.send(Request::list_resources())?.into_resources())
    }

    /// Lists the resource templates, over all pages.
    pub fn list_resource_templates(&self) -> Result<Vec<ResourceTemplate>, Error> {
        Ok(self.send(Request::list_resource_templates())?.into_templates())
    }

    /// Reads a resource.
    pub fn read_resource(&self, uri: &str) -> Result<ReadResourceResult, Error> {
        self.send(Request::read_resource(uri))
    }

    /// Lists the prompts, over all pages.
    pub fn list_prompts(&self) -> Result<Vec<Prompt>, Error> {
        Ok(self.send(Request::list_prompts())?.into_prompts())
    }

    /// Fills in a prompt.
    pub fn get_prompt(&self, name: &str, arguments: impl Serialize) -> Result<GetPromptResult, Error> {
        self.send(Request::get_prompt(name, arguments))
    }

    /// Sends any request, with its options, and waits for the result.
    pub fn send<T: From<Object>>(&self, request: Request<T>) -> Result<T, Error> {
        block_on(self.inner().start_inline(request)?)
    }

    /// Sends a request without waiting, to follow its progress, cancel it or run it beside others.
    pub fn start<T: From<Object>>(&self, request: Request<T>) -> Result<Call<T>, Error> {
        Ok(Call { call: self.inner().start(request)?, _client: self.clone() })
    }

    /// The notifications from now on. Ask for them with [`Request::subscribe`] and
    /// [`Request::set_log_level`].
    pub fn notifications(&self) -> Notifications {
        Notifications(self.inner().notifications())
    }

    /// Sets a header on every later request to the server, in place of the endpoint's of that name.
    ///
    /// It fails on a client that is not on HTTP, for a header that the protocol sets, and for
    /// `Authorization` beside OAuth.
    pub fn set_header(&self, name: &str, value: &str) -> Result<(), Error> {
        self.inner().set_header(name, value)
    }

    /// Leaves a header of the endpoint's, or of [`set_header`](Self::set_header), off every later request.
    pub fn remove_header(&self, name: &str) {
        self.inner().remove_header(name);
    }

    /// Fails the calls in flight, and ends the session or the process, for all clones.
    pub fn close(&self) {
        block_on(self.inner().close());
    }

    /// Like [`close`](Self::close), within this time instead of the configured one.
    pub fn close_within(&self, timeout: Duration) {
        block_on(self.inner().close_within(timeout));
    }

    /// A client that this driver has made, and so closes.
    pub(crate) fn owning(client: mcp_driver::Client) -> Self {
        Self(Arc::new(Owner { client, closes_on_drop: true }))
    }

    fn inner(&self) -> &mcp_driver::Client {
        &self.0.client
    }
}

/// For a client that was made with plug-ins of your own. When its last clone of any driver is dropped, it closes in
/// the background. To wait for that, [`close`](Client::close) it.
impl From<mcp_driver::Client> for Client {
    fn from(client: mcp_driver::Client) -> Self {
        Self(Arc::new(Owner { client, closes_on_drop: false }))
    }
}

/// For code that takes a client of any driver.
impl AsRef<mcp_driver::Client> for Client {
    fn as_ref(&self) -> &mcp_driver::Client {
        self.inner()
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        if self.closes_on_drop {
            block_on(self.client.close());
        }
    }
}
