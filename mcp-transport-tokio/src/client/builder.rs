use std::sync::Arc;

use mcp_proto::driver::{Hub, Network, Setup};
use tokio::io::{AsyncRead, AsyncWrite};

use super::duties::{Duties, start_timer};
use super::{Client, Owner, stream};
use crate::model::{ElicitRequest, ElicitResult, Root, SamplingRequest, SamplingResult};
use crate::{Config, Error, InputContext, Object, Request, RpcError, Target};

/// Makes clients on the current runtime, which needs IO and time enabled.
///
/// Each handler runs as a task, which is dropped if the server withdraws its request. The client declares
/// the capability of each.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ClientBuilder(pub(crate) Setup);

impl ClientBuilder {
    /// Sets timeouts, limits, the revision and the client's name.
    pub fn config(self, config: Config) -> Self {
        Self(self.0.config(config))
    }

    /// Puts the server's questions to the user.
    pub fn on_elicitation<F>(
        self,
        handler: impl Fn(ElicitRequest, InputContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<ElicitResult, RpcError>> + Send + 'static,
    {
        Self(self.0.on_elicitation(handler))
    }

    /// Runs a model for the server.
    pub fn on_sampling<F>(
        self,
        handler: impl Fn(SamplingRequest, InputContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<SamplingResult, RpcError>> + Send + 'static,
    {
        Self(self.0.on_sampling(handler))
    }

    /// Tells the server which folders it may work in.
    pub fn on_roots<F>(self, handler: impl Fn(InputContext) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Vec<Root>, RpcError>> + Send + 'static,
    {
        Self(self.0.on_roots(handler))
    }

    /// Answers a method of an extension.
    pub fn on_request<F>(
        self,
        method: &str,
        handler: impl Fn(Object, InputContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Object, RpcError>> + Send + 'static,
    {
        Self(self.0.on_request(method, handler))
    }

    /// Connects, and waits until a revision is agreed on.
    pub async fn connect(self, target: impl Into<Target>) -> Result<Client, Error> {
        connected(self.build(target)?).await
    }

    /// Makes a client that connects when its first call needs it.
    pub fn build(self, target: impl Into<Target>) -> Result<Client, Error> {
        self.0.open(target.into(), Duties::new).map(owning)
    }

    /// Connects over a byte stream that carries one message a line.
    pub async fn connect_stream(
        self,
        reader: impl AsyncRead + Send + 'static,
        writer: impl AsyncWrite + Send + 'static,
    ) -> Result<Client, Error> {
        let client = owning(self.0.open_stream(Duties::new(None, Network::default())?));
        stream::start(client.hub(), reader, writer);
        connected(client).await
    }
}

fn owning(hub: Hub) -> Client {
    start_timer(hub.clone());
    Client(Arc::new(Owner(hub)))
}

async fn connected(client: Client) -> Result<Client, Error> {
    match client.send(Request::connect()).await {
        Ok(_) => Ok(client),
        Err(error) => {
            // The caller has no handle to close, and may be about to end the runtime.
            client.close().await;
            Err(error)
        }
    }
}
