#[cfg(feature = "auth")]
mod auth;

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use mcp_proto::client::{Client as Machine, Network};

use super::connectors::{DialConnector, ProcessConnector};
use super::http_plug_ins::{HeaderCallback, HttpPlugIns};
use super::timer::Timer;
use super::{Client, Owner};
use crate::model::{
    ElicitRequest, ElicitResult, InputRequest, ListRootsResult, Root, SamplingRequest, SamplingResult,
};
use crate::shared::transport::{Connector, ExchangeStarter};
use crate::shared::{Handler, Handlers, PlugIns, SharedClient, State};
use crate::{
    Cause, Channel, Config, Endpoint, Error, ErrorKind, HttpClient, InputContext, Json, Launcher, Object,
    Request, RpcError, Runtime, Target,
};

const ELICIT: &str = "elicitation/create";
const SAMPLE: &str = "sampling/createMessage";
const LIST_ROOTS: &str = "roots/list";

/// Gives each client an HTTP client of its own, set up for its endpoint.
type MakeHttpClient = Arc<dyn Fn(&Network) -> Result<Box<dyn HttpClient>, Error> + Send + Sync>;

/// Makes clients.
///
/// Each handler runs as a task, which is dropped if the server withdraws its request. The client declares
/// the capability of each. A method has one handler and a header one callback, so setting one again
/// replaces the first, as it does for the configuration and each plug-in.
#[derive(Clone, Default)]
#[must_use]
pub struct ClientBuilder {
    pub(super) config: Option<Config>,
    pub(super) handlers: Handlers,
    pub(super) header_callbacks: BTreeMap<String, HeaderCallback>,
    /// Whether to declare elicitation, sampling and roots even without handlers, as a forwarder passes them on.
    pub(super) offers_every_question: bool,
    http_client: Option<MakeHttpClient>,
    launcher: Option<Arc<dyn Launcher>>,
    #[cfg(feature = "auth")]
    pub(super) auth: crate::auth::AuthPlugIns,
}

/// Settings.
impl ClientBuilder {
    /// Sets timeouts, limits, the revision and the client's name.
    pub fn config(self, config: Config) -> Self {
        Self { config: Some(config), ..self }
    }

    /// Sends all HTTP requests through this, those of OAuth too. Each client gets a clone.
    pub fn http_client(self, http: impl HttpClient + Clone) -> Self {
        let make: MakeHttpClient = Arc::new(move |network| {
            let mut http = http.clone();
            http.configure(network)?;
            Ok(Box::new(http))
        });
        Self { http_client: Some(make), ..self }
    }

    /// Starts the servers that are given as a [`Command`](crate::Command).
    pub fn launcher(self, launcher: impl Launcher) -> Self {
        Self { launcher: Some(Arc::new(launcher)), ..self }
    }

    /// Asks for a header's value before each HTTP request to the server, for tokens that change often.
    ///
    /// The value replaces the endpoint's, and gives way to one that [a call sets](Request::with_header).
    /// It is masked in logs and errors. If the callback fails, the request is not sent.
    pub fn header_callback<F>(mut self, name: &str, callback: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, Cause>> + Send + 'static,
    {
        self.header_callbacks
            .insert(name.trim().to_ascii_lowercase(), Arc::new(move || Box::pin(callback())));
        self
    }

    /// Puts the server's questions to the user.
    pub fn on_elicitation<F>(
        self,
        handler: impl Fn(ElicitRequest, InputContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<ElicitResult, RpcError>> + Send + 'static,
    {
        self.on(ELICIT, Json::from, move |request, context| match request {
            InputRequest::Elicitation(request) => Some(handler(request, context)),
            _ => None,
        })
    }

    /// Runs a model for the server.
    pub fn on_sampling<F>(
        self,
        handler: impl Fn(SamplingRequest, InputContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<SamplingResult, RpcError>> + Send + 'static,
    {
        self.on(SAMPLE, Json::from, move |request, context| match request {
            InputRequest::Sampling(request) => Some(handler(request, context)),
            _ => None,
        })
    }

    /// Tells the server which folders it may work in.
    pub fn on_roots<F>(self, handler: impl Fn(InputContext) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Vec<Root>, RpcError>> + Send + 'static,
    {
        let encode = |roots| ListRootsResult::default().with_roots(roots).into();
        self.on(LIST_ROOTS, encode, move |_, context| Some(handler(context)))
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
        self.on(method, Json::from, move |request, context| match request {
            InputRequest::Custom(_, params) => Some(handler(params, context)),
            _ => None,
        })
    }

    fn on<T: 'static, F>(
        mut self,
        method: &str,
        encode: fn(T) -> Json,
        start: impl Fn(InputRequest, InputContext) -> Option<F> + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<T, RpcError>> + Send + 'static,
    {
        let handler: Handler = Arc::new(move |request, context| {
            let answer = start(request, context)?;
            Some(Box::pin(async move { answer.await.map(encode) }))
        });
        self.handlers.by_method.insert(method.into(), handler);
        self
    }
}

/// Making a client.
impl ClientBuilder {
    /// Connects to a URL, an [`Endpoint`] or a [`Command`](crate::Command), and waits until a revision is
    /// agreed on.
    pub async fn connect(self, runtime: impl Runtime, target: impl Into<Target>) -> Result<Client, Error> {
        let client = self.build(runtime, target)?;
        if let Err(error) = client.send(Request::connect()).await {
            // The caller has no handle to close, and may be about to end the runtime.
            client.close().await;
            return Err(error);
        }
        Ok(client)
    }

    /// Makes a client that connects when its first call needs it.
    pub fn build(self, runtime: impl Runtime, target: impl Into<Target>) -> Result<Client, Error> {
        self.build_on(Arc::new(runtime), target.into())
    }

    /// Makes a client on a connection that is open already, and is gone for good when it ends.
    pub fn build_channel(self, runtime: impl Runtime) -> Result<(Client, Channel), Error> {
        let machine = Machine::over_stream(self.full_config());
        let client = start_timer(self.finish(Arc::new(runtime), machine, None, None))?;
        let channel = Channel::new(client.shared().clone(), 0);
        Ok((client, channel))
    }

    /// Makes a client that calls `dial` whenever it needs a connection: for the first call, and again after
    /// one was lost. Subscriptions and the log level are then restored.
    ///
    /// The future of `dial` runs as a task. It connects, copies to and from the channel, and returns when
    /// the connection has ended. It is dropped if the client hangs up first.
    pub fn build_dialer<F>(
        self,
        runtime: impl Runtime,
        dial: impl Fn(Channel) -> F + Send + Sync + 'static,
    ) -> Result<Client, Error>
    where
        F: Future<Output = Result<(), Error>> + Send + 'static,
    {
        let machine = Machine::over_dialer(self.full_config());
        let connector = Arc::new(DialConnector { dial: Box::new(move |channel| Box::pin(dial(channel))) });
        start_timer(self.finish(Arc::new(runtime), machine, None, Some(connector)))
    }

    pub(super) fn build_on(self, runtime: Arc<dyn Runtime>, target: Target) -> Result<Client, Error> {
        start_timer(self.build_with_timer(runtime, target)?)
    }

    /// The caller has to run the timer.
    pub(super) fn build_with_timer(
        self,
        runtime: Arc<dyn Runtime>,
        target: Target,
    ) -> Result<(Client, Timer), Error> {
        match target {
            Target::Http(endpoint) => {
                let machine = Machine::over_http(self.full_config(), &endpoint)?;
                let http = Arc::new(self.http_plug_ins(&machine, &endpoint)?);
                Ok(self.finish(runtime, machine, Some(http), None))
            }
            Target::Process(command) => {
                let machine = Machine::over_process(self.full_config(), &command);
                let connector = Arc::new(ProcessConnector { launcher: self.launcher.clone(), command });
                Ok(self.finish(runtime, machine, None, Some(connector)))
            }
            _ => Err(invalid("this kind of target needs a newer `mcp-driver`")),
        }
    }

    fn http_plug_ins(&self, machine: &Machine, endpoint: &Endpoint) -> Result<HttpPlugIns, Error> {
        // Another crate in the build may have switched on the core's half alone.
        if endpoint.has_oauth() && !cfg!(feature = "auth") {
            return Err(invalid("OAuth needs the driver's feature `auth`"));
        }
        for name in self.header_callbacks.keys() {
            machine.check_header_name(name)?;
        }
        let make = self.http_client.as_ref().ok_or_else(|| invalid("a URL needs an `http_client`"))?;
        Ok(HttpPlugIns {
            client: make(endpoint.network()?)?,
            header_callbacks: self.header_callbacks.clone(),
            #[cfg(feature = "auth")]
            proof_signer: self.auth.proof_signer.clone(),
        })
    }

    /// The configuration, with a seed and with the capability of each handler.
    fn full_config(&self) -> Config {
        let config = self.config.clone().unwrap_or_default();
        let handles = |method| self.offers_every_question || self.handlers.by_method.contains_key(method);
        let settings = |names: &[&'static str]| -> Object {
            names.iter().filter(|_| self.offers_every_question).map(|&name| (name, Object::new())).collect()
        };
        let mut offers = config.capabilities().clone();
        if handles(ELICIT) && offers.elicitation().is_none() {
            offers = offers.with_elicitation(settings(&["form", "url"]));
        }
        if handles(SAMPLE) && offers.sampling().is_none() {
            offers = offers.with_sampling(settings(&["tools"]));
        }
        if handles(LIST_ROOTS) && offers.roots().is_none() {
            offers = offers.with_roots(Object::new().with("listChanged", true));
        }
        let seed = config.seed().unwrap_or_else(|| RandomState::new().hash_one(0));
        config.with_capabilities(offers).with_seed(seed)
    }

    fn finish(
        self,
        runtime: Arc<dyn Runtime>,
        machine: Machine,
        http: Option<Arc<dyn ExchangeStarter>>,
        connector: Option<Arc<dyn Connector>>,
    ) -> (Client, Timer) {
        let limits = self.config.unwrap_or_default().limits().clone();
        let plug_ins = PlugIns { handlers: self.handlers, http, connector };
        let state = State::new(machine, limits, plug_ins);
        #[cfg(feature = "auth")]
        let state = state.with_auth(self.auth);
        // A server may ask as soon as it is connected to, which is before a forwarder has the client.
        #[cfg(feature = "server")]
        let state = if self.offers_every_question { state.with_inboxes() } else { state };
        let shared = SharedClient::new(runtime, state);
        (Client(Arc::new(Owner(shared.clone()))), Timer::new(shared))
    }
}

fn start_timer((client, timer): (Client, Timer)) -> Result<Client, Error> {
    timer.start().map(|()| client)
}

fn invalid(why: &str) -> Error {
    Error::new(ErrorKind::Invalid, why)
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder")
            .field("config", &self.config)
            .field("handlers", &self.handlers.by_method.keys())
            .finish_non_exhaustive()
    }
}
