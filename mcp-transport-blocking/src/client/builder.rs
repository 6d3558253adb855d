use std::future::ready;
use std::io::{Read, Write};

use super::Client;
use crate::model::{ElicitRequest, ElicitResult, Root, SamplingRequest, SamplingResult};
use crate::plug_ins::{HttpClient, ThreadRuntime, UreqClient, stream};
use crate::{Cause, Config, Error, InputContext, Object, Request, RpcError, Target};

/// Makes clients. Each handler runs on a thread of its own, and the client declares its capability.
///
/// A method has one handler and a header one callback, so setting one again replaces the first, as it does
/// for the configuration and the HTTP client.
#[derive(Clone, Debug)]
#[must_use]
pub struct ClientBuilder(pub(crate) mcp_driver::ClientBuilder);

impl Default for ClientBuilder {
    fn default() -> Self {
        let builder = mcp_driver::Client::builder().http_client(UreqClient::new());
        #[cfg(feature = "process")]
        let builder = builder.launcher(crate::plug_ins::ThreadLauncher::new());
        Self(builder)
    }
}

impl ClientBuilder {
    /// Sets timeouts, limits, the revision and the client's name.
    pub fn config(self, config: Config) -> Self {
        Self(self.0.config(config))
    }

    /// Sends all HTTP requests through this, those of OAuth too. Each client gets a clone.
    pub fn http_client(self, http: impl HttpClient + Clone) -> Self {
        Self(self.0.http_client(http))
    }

    /// Asks for a header's value before each HTTP request to the server, for tokens that change often.
    ///
    /// The value replaces the endpoint's, and gives way to one that [a call sets](Request::with_header).
    /// It is masked in logs and errors. If the callback fails, the request is not sent.
    pub fn header_callback(
        self,
        name: &str,
        callback: impl Fn() -> Result<String, Cause> + Send + Sync + 'static,
    ) -> Self {
        Self(self.0.header_callback(name, move || ready(callback())))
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

    /// Makes clients for a [`Forwarder`](crate::server::Forwarder). They offer their servers every kind of question, as
    /// some caller may be able to answer it.
    #[cfg(feature = "server")]
    pub fn for_forwarding(self) -> Self {
        Self(self.0.for_forwarding())
    }

    /// Connects, and waits until a revision is agreed on.
    pub fn connect(self, target: impl Into<Target>) -> Result<Client, Error> {
        connected(self.build(target)?)
    }

    /// Makes a client that connects when its first call needs it.
    pub fn build(self, target: impl Into<Target>) -> Result<Client, Error> {
        self.0.build(ThreadRuntime::new(), target).map(Client::owning)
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
        let (client, channel) = self.0.build_channel(ThreadRuntime::new())?;
        stream::start(channel, reader, writer)?;
        connected(Client::owning(client))
    }
}

fn connected(client: Client) -> Result<Client, Error> {
    client.send(Request::connect())?;
    Ok(client)
}
