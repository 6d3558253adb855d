//! The high-level client.
//!
//! These are the handles that applications hold. All of them work on the state in `crate::shared`. The builder
//! joins that to the plug-ins through `connectors` and `http_plug_ins`, and starts its `timer`.

mod builder;
mod call;
#[cfg(feature = "config")]
mod connect_all;
mod connectors;
#[cfg(feature = "server")]
pub(crate) mod forward;
mod http_plug_ins;
#[cfg(model_check)]
#[cfg(test)]
mod model_check;
#[cfg(feature = "config")]
pub mod servers;
#[cfg(feature = "skills")]
mod skills;
mod timer;
mod tool_session;

use std::sync::Arc;
use std::time::Duration;

pub use builder::ClientBuilder;
pub use call::{Call, Canceller, Notifications};
#[cfg(feature = "config")]
pub use connect_all::Connections;
use serde::Serialize;
pub use tool_session::ToolCallSession;

use crate::model::{
    CallToolResult, GetPromptResult, Prompt, ReadResourceResult, Resource, ResourceTemplate, ServerInfo, Tool,
};
use crate::shared::SharedClient;
use crate::{Error, Object, Request};

/// A connection to one server.
///
/// Clones are cheap and share the connection. Their calls run side by side, each with its own deadline.
/// Dropping a call's future cancels the call. Dropping the last clone closes the connection in the
/// background; to wait for that before the runtime ends, call [`close`](Self::close).
#[derive(Clone, Debug)]
pub struct Client(Arc<Owner>);

/// Tasks and plug-ins hold the shared client too, so only this counts the application's handles.
#[derive(Debug)]
struct Owner(SharedClient);

impl Client {
    /// Begins to make a client.
    pub fn builder() -> ClientBuilder {
        ClientBuilder::default()
    }

    /// What the server said of itself, once connected.
    pub fn server(&self) -> Option<ServerInfo> {
        self.shared().server()
    }

    /// What the client has done so far, and what it has open, for metrics.
    pub fn counts(&self) -> crate::watch::Counts {
        self.shared().read(|state| state.machine.counts())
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
        self.start(request)?.await
    }

    /// Sends a request without waiting, to follow its progress, cancel it or run it beside others.
    pub fn start<T: From<Object>>(&self, mut request: Request<T>) -> Result<Call<T>, Error> {
        self.shared().tracer().begin(&mut request);
        let id = self.shared().update(|state| state.start_call(request))?;
        Ok(Call::new(self.clone(), id))
    }

    /// Like [`start`](Self::start), for a thread that will only wait for the result. The HTTP client may
    /// [run the exchange here](crate::HttpClient::run_inline), so this may block until the call ends.
    pub fn start_inline<T: From<Object>>(&self, mut request: Request<T>) -> Result<Call<T>, Error> {
        self.shared().tracer().begin(&mut request);
        let (id, exchange) = self.shared().update(|state| {
            let id = state.start_call(request)?;
            Ok::<_, Error>((id, state.take_exchange_of(id)))
        })?;
        let call = Call::new(self.clone(), id);
        if let Some(exchange) = exchange {
            exchange.run_inline(self.shared());
        }
        Ok(call)
    }

    /// The notifications from now on. Ask for them with [`Request::subscribe`] and
    /// [`Request::set_log_level`].
    pub fn notifications(&self) -> Notifications {
        Notifications::new(self.shared().clone())
    }

    /// Sets a header on every later request to the server, in place of the endpoint's of that name.
    ///
    /// It fails on a client that is not on HTTP, for a header that the protocol sets, and for
    /// `Authorization` beside OAuth.
    pub fn set_header(&self, name: &str, value: &str) -> Result<(), Error> {
        self.shared().update(|state| state.machine.set_header(name, value))
    }

    /// Leaves a header of the endpoint's, or of [`set_header`](Self::set_header), off every later request.
    pub fn remove_header(&self, name: &str) {
        self.shared().update(|state| state.machine.remove_header(name));
    }

    /// Replaces the credentials that this client knows with `***`, as in its errors.
    ///
    /// Results and notifications arrive as the server wrote them, so pass them through this before you log them.
    pub fn mask(&self, text: &str) -> String {
        self.shared().read(|state| state.machine.mask(text.as_bytes()))
    }

    /// Fails the calls in flight, and ends the session or the process, for all clones.
    pub async fn close(&self) {
        self.shared().close(None);
        self.shared().closed().await;
    }

    /// Like [`close`](Self::close), within this time instead of the configured one.
    pub async fn close_within(&self, timeout: Duration) {
        self.shared().close(Some(timeout));
        self.shared().closed().await;
    }

    #[cfg(all(feature = "server", feature = "config"))]
    fn is_clone_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    fn shared(&self) -> &SharedClient {
        &self.0.0
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.close(None);
    }
}
