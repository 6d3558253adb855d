use tokio::io::{AsyncRead, AsyncWrite};

use super::Client;
use crate::model::{ElicitRequest, ElicitResult, Root, SamplingRequest, SamplingResult};
use crate::plug_ins::{HttpClient, HyperClient, TokioRuntime, stream};
use crate::{Cause, Config, Error, InputContext, Object, Request, RpcError, Target};

/// Makes clients on the current runtime, which needs IO and time enabled.
///
/// Each handler runs as a task, which is dropped if the server withdraws its request. The client declares
/// the capability of each.
///
/// A method has one handler and a header one callback, so setting one again replaces the first, as it does
/// for the configuration and the HTTP client.
#[derive(Clone, Debug)]
#[must_use]
pub struct ClientBuilder(pub(crate) mcp_driver::ClientBuilder);

impl Default for ClientBuilder {
    fn default() -> Self {
        Self(mcp_driver::Client::builder().http_client(HyperClient::new()))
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
    pub fn header_callback<F>(self, name: &str, callback: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, Cause>> + Send + 'static,
    {
        Self(self.0.header_callback(name, callback))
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

    /// Makes clients for a [`Forwarder`](crate::server::Forwarder). They offer their servers every kind of question, as
    /// some caller may be able to answer it.
    #[cfg(feature = "server")]
    pub fn for_forwarding(self) -> Self {
        Self(self.0.for_forwarding())
    }

    /// Connects, and waits until a revision is agreed on.
    pub async fn connect(self, target: impl Into<Target>) -> Result<Client, Error> {
        self.with_launcher().connect(TokioRuntime::current(), target).await.map(Client)
    }

    /// Makes a client that connects when its first call needs it.
    pub fn build(self, target: impl Into<Target>) -> Result<Client, Error> {
        self.with_launcher().build(TokioRuntime::current(), target).map(Client)
    }

    /// Connects over a byte stream that carries one message a line.
    pub async fn connect_stream(
        self,
        reader: impl AsyncRead + Send + 'static,
        writer: impl AsyncWrite + Send + 'static,
    ) -> Result<Client, Error> {
        let (client, channel) = self.0.build_channel(TokioRuntime::current())?;
        stream::start(channel, reader, writer);
        if let Err(error) = client.send(Request::connect()).await {
            // The caller has no handle to close, and may be about to end the runtime.
            client.close().await;
            return Err(error);
        }
        Ok(Client(client))
    }

    /// The launcher belongs to the current runtime, so it is added last.
    pub(crate) fn with_launcher(self) -> mcp_driver::ClientBuilder {
        let builder = self.0;
        #[cfg(feature = "process")]
        let builder = builder.launcher(crate::plug_ins::TokioLauncher::new(TokioRuntime::current()));
        builder
    }
}
