//! Making a hub.

use std::boxed::Box;
use std::collections::BTreeMap;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::string::String;
use std::sync::Arc;

use super::answering::{Answering, Handler};
use super::{Hub, InputContext, Io, Network};
use crate::client::{Client, Command, Config, Target};
use crate::model::names::method;
use crate::model::{
    ElicitRequest, ElicitResult, InputRequest, ListRootsResult, Root, SamplingRequest, SamplingResult,
};
use crate::{Error, Json, Object, RpcError};

/// What a driver's client builder collects.
#[derive(Clone, Default)]
pub struct Setup {
    config: Config,
    entry_name: Option<Arc<str>>,
    handlers: BTreeMap<String, Handler>,
    #[cfg(feature = "_driver-auth")]
    pub(super) auth: super::auth::Helpers,
}

impl Setup {
    /// Replaces the configuration, and keeps the handlers.
    pub fn config(self, config: Config) -> Self {
        Self { config, ..self }
    }

    /// Takes on the name of a config file's entry, and its timeout if it has one.
    #[cfg(feature = "config")]
    pub fn for_server(self, server: &crate::config::ServerConfig) -> Self {
        let config = server.timeout().into_iter().fold(self.config, Config::with_timeout);
        Self { config, entry_name: Some(server.name().into()), ..self }
    }

    /// Sets the handler of `elicitation/create`.
    pub fn on_elicitation<F>(
        self,
        handler: impl Fn(ElicitRequest, InputContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<ElicitResult, RpcError>> + Send + 'static,
    {
        self.on(method::ELICIT, Json::from, move |request, context| match request {
            InputRequest::Elicitation(request) => Some(handler(request, context)),
            _ => None,
        })
    }

    /// Sets the handler of `sampling/createMessage`.
    pub fn on_sampling<F>(
        self,
        handler: impl Fn(SamplingRequest, InputContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<SamplingResult, RpcError>> + Send + 'static,
    {
        self.on(method::SAMPLE, Json::from, move |request, context| match request {
            InputRequest::Sampling(request) => Some(handler(request, context)),
            _ => None,
        })
    }

    /// Sets the handler of `roots/list`.
    pub fn on_roots<F>(self, handler: impl Fn(InputContext) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<std::vec::Vec<Root>, RpcError>> + Send + 'static,
    {
        self.on(
            method::LIST_ROOTS,
            |roots| ListRootsResult::default().with_roots(roots).into(),
            move |_, context| Some(handler(context)),
        )
    }

    /// Sets the handler of an extension's method.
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
        self.handlers.insert(method.into(), handler);
        self
    }

    /// A hub for a target. `io` is given the command or the network settings that it will need.
    pub fn open<I: Io>(
        self,
        target: Target,
        io: impl FnOnce(Option<Command>, Network) -> Result<I, Error>,
    ) -> Result<Hub, Error> {
        let config = self.full_config();
        let (client, io) = match target {
            // Another crate in the build may have switched on the core's half alone.
            #[cfg(all(feature = "auth", not(feature = "_driver-auth")))]
            Target::Http(endpoint) if endpoint.oauth.is_some() => {
                return Err(Error::new(crate::ErrorKind::Invalid, "OAuth needs the driver's feature `auth`"));
            }
            Target::Http(endpoint) => {
                (Client::over_http(config, &endpoint)?, io(None, endpoint.network.checked()?)?)
            }
            Target::Process(command) => {
                (Client::over_process(config, &command), io(Some(command), Network::default())?)
            }
        };
        Ok(self.hub(client, io))
    }

    /// A hub for a stream that is open already.
    pub fn open_stream(self, io: impl Io) -> Hub {
        let client = Client::over_stream(self.full_config());
        self.hub(client, io)
    }

    fn full_config(&self) -> Config {
        let mut config = self.config.clone();
        config.seed.get_or_insert_with(|| RandomState::new().hash_one(0));
        let offers = &mut config.capabilities;
        for (method, settings, default) in [
            (method::ELICIT, &mut offers.elicitation, Object::new()),
            (method::SAMPLE, &mut offers.sampling, Object::new()),
            (method::LIST_ROOTS, &mut offers.roots, Object::new().with("listChanged", true)),
        ] {
            if self.handlers.contains_key(method) {
                settings.get_or_insert(default);
            }
        }
        config
    }

    fn hub(self, client: Client, io: impl Io) -> Hub {
        let limits = &self.config.limits;
        let answering = Answering {
            handlers: self.handlers,
            entry_name: self.entry_name,
            running: BTreeMap::new(),
            limit: limits.inputs,
            #[cfg(feature = "_driver-auth")]
            auth: self.auth.into(),
        };
        Hub::new(client, Box::new(io), answering, limits.events)
    }
}

impl fmt::Debug for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Setup")
            .field("config", &self.config)
            .field("handlers", &self.handlers.keys())
            .finish()
    }
}
