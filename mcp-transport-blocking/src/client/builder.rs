use std::future::ready;
use std::io::{Read, Write};
use std::sync::Arc;

use mcp_proto::driver::{Hub, Network, Setup};

use super::duties::{Duties, run_timer, spawn};
use super::{Client, Owner, stream};
use crate::model::{ElicitRequest, ElicitResult, Root, SamplingRequest, SamplingResult};
use crate::{Config, Error, InputContext, Object, Request, RpcError, Target};

/// Makes clients. Each handler runs on a thread of its own, and the client declares its capability.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ClientBuilder(pub(crate) Setup);

impl ClientBuilder {
    /// Sets timeouts, limits, the revision and the client's name.
    pub fn config(self, config: Config) -> Self {
        Self(self.0.config(config))
    }

    /// Puts the server's questions to the user.
    pub fn on_elicitation(
        self,
        handler: impl Fn(ElicitRequest, InputContext) -> Result<ElicitResult, RpcError> + Send + Sync + 'static,
    ) -> Self {
        Self(self.0.on_elicitation(move |request, context| ready(handler(request, context))))
    }

    /// Runs a model for the server.
    pub fn on_sampling(
        self,
        handler: impl Fn(SamplingRequest, InputContext) -> Result<SamplingResult, RpcError>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Self(self.0.on_sampling(move |request, context| ready(handler(request, context))))
    }

    /// Tells the server which folders it may work in.
    pub fn on_roots(
        self,
        handler: impl Fn(InputContext) -> Result<Vec<Root>, RpcError> + Send + Sync + 'static,
    ) -> Self {
        Self(self.0.on_roots(move |context| ready(handler(context))))
    }

    /// Answers a method of an extension.
    pub fn on_request(
        self,
        method: &str,
        handler: impl Fn(Object, InputContext) -> Result<Object, RpcError> + Send + Sync + 'static,
    ) -> Self {
        Self(self.0.on_request(method, move |params, context| ready(handler(params, context))))
    }

    /// Connects, and waits until a revision is agreed on.
    pub fn connect(self, target: impl Into<Target>) -> Result<Client, Error> {
        connected(self.build(target)?)
    }

    /// Makes a client that connects when its first call needs it.
    pub fn build(self, target: impl Into<Target>) -> Result<Client, Error> {
        owning(self.0.open(target.into(), Duties::new)?)
    }

    /// Connects over a byte stream that carries one message a line.
    ///
    /// A blocked `read` cannot be interrupted, so after closing, the reading thread lives until the peer
    /// hangs up or the read times out. Give a socket a read timeout; timeouts are otherwise ignored.
    pub fn connect_stream(
        self,
        reader: impl Read + Send + 'static,
        writer: impl Write + Send + 'static,
    ) -> Result<Client, Error> {
        let client = owning(self.0.open_stream(Duties::new(None, Network::default())?))?;
        stream::start(client.hub().link(), reader, writer)?;
        connected(client)
    }
}

fn owning(hub: Hub) -> Result<Client, Error> {
    let timed = hub.clone();
    spawn("mcp-timer", move || run_timer(&timed))?;
    Ok(Client(Arc::new(Owner(hub))))
}

fn connected(client: Client) -> Result<Client, Error> {
    client.send(Request::connect())?;
    Ok(client)
}
