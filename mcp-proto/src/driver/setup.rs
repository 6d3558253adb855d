//! Making a hub, and running the application's handlers for it.

use std::boxed::Box;
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::hash::{BuildHasher, RandomState};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::string::{String, ToString};
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::{fmt, format};

use super::hub::{State, wake};
use super::{Duty, Hub, Io, Network, Task};
use crate::client::{Client, Command, Config, InputId, Target};
use crate::model::names::method;
use crate::model::{
    ElicitRequest, ElicitResult, InputRequest, ListRootsResult, Root, SamplingRequest, SamplingResult,
};
use crate::{Error, ErrorCode, Json, Object, RpcError};

type Handler = Arc<dyn Fn(InputRequest) -> Option<Task<Result<Json, RpcError>>> + Send + Sync>;

/// What a driver's client builder collects.
#[derive(Clone, Default)]
pub struct Setup {
    config: Config,
    handlers: BTreeMap<String, Handler>,
    #[cfg(feature = "driver-auth")]
    pub(super) auth: super::auth::Helpers,
}

/// The handlers, and those of their runs that have not ended.
pub(super) struct Answering {
    handlers: BTreeMap<String, Handler>,
    running: BTreeMap<InputId, Run>,
    limit: usize,
    #[cfg(feature = "driver-auth")]
    pub(super) auth: super::auth::Authorizing,
}

#[derive(Default)]
struct Run {
    is_withdrawn: bool,
    waker: Option<Waker>,
}

impl Setup {
    /// Replaces the configuration, and keeps the handlers.
    pub fn config(self, config: Config) -> Self {
        Self { config, ..self }
    }

    /// Replaces the timeout of calls, if there is a new one.
    pub fn call_timeout(self, timeout: Option<std::time::Duration>) -> Self {
        Self { config: timeout.into_iter().fold(self.config, Config::with_timeout), ..self }
    }

    /// Sets the handler of `elicitation/create`.
    pub fn on_elicitation<F>(self, handler: impl Fn(ElicitRequest) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<ElicitResult, RpcError>> + Send + 'static,
    {
        self.on(method::ELICIT, Json::from, move |request| match request {
            InputRequest::Elicitation(request) => Some(handler(request)),
            _ => None,
        })
    }

    /// Sets the handler of `sampling/createMessage`.
    pub fn on_sampling<F>(self, handler: impl Fn(SamplingRequest) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<SamplingResult, RpcError>> + Send + 'static,
    {
        self.on(method::SAMPLE, Json::from, move |request| match request {
            InputRequest::Sampling(request) => Some(handler(request)),
            _ => None,
        })
    }

    /// Sets the handler of `roots/list`.
    pub fn on_roots<F>(self, handler: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<std::vec::Vec<Root>, RpcError>> + Send + 'static,
    {
        self.on(
            method::LIST_ROOTS,
            |roots| ListRootsResult::default().with_roots(roots).into(),
            move |_| Some(handler()),
        )
    }

    /// Sets the handler of an extension's method.
    pub fn on_request<F>(self, method: &str, handler: impl Fn(Object) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Object, RpcError>> + Send + 'static,
    {
        self.on(method, Json::from, move |request| match request {
            InputRequest::Custom(_, params) => Some(handler(params)),
            _ => None,
        })
    }

    fn on<T: 'static, F>(
        mut self,
        method: &str,
        encode: fn(T) -> Json,
        start: impl Fn(InputRequest) -> Option<F> + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<T, RpcError>> + Send + 'static,
    {
        let handler: Handler = Arc::new(move |request| {
            let answer = start(request)?;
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
            running: BTreeMap::new(),
            limit: limits.inputs,
            #[cfg(feature = "driver-auth")]
            auth: self.auth.into(),
        };
        Hub::new(client, Box::new(io), answering, limits.events)
    }
}

impl Answering {
    pub(super) fn withdraw(&mut self, id: InputId) {
        if let Some(run) = self.running.get_mut(&id) {
            run.is_withdrawn = true;
            wake(&mut run.waker);
        }
    }

    pub(super) fn take_handlers(&mut self) -> impl Sized + use<> {
        let handlers = std::mem::take(&mut self.handlers);
        #[cfg(feature = "driver-auth")]
        let handlers = (handlers, std::mem::take(&mut self.auth));
        handlers
    }
}

impl State {
    pub(super) fn start_answering(&mut self, hub: &Hub, id: InputId, request: InputRequest) {
        let Answering { handlers, running, limit, .. } = &mut self.answering;
        let started = match handlers.get(request.method()).cloned() {
            None => Err(no_handler(request.method())),
            // A plain function cannot be stopped, so runs outlive the requests that the core counts.
            Some(_) if running.len() >= *limit => {
                Err(failed(format!("the limit of {limit} running handlers is reached")))
            }
            Some(handler) => {
                running.insert(id, Run::default());
                let task = Box::pin(answer(hub.clone(), id, handler, request));
                self.perform(hub, Duty::Run(task)).map_err(|error| failed(error.to_string()))
            }
        };
        if let Err(error) = started {
            self.answering.running.remove(&id);
            self.client.answer(self.now, id, Err(error));
        }
    }
}

/// Runs a handler until it answers, panics or is no longer needed.
async fn answer(hub: Hub, id: InputId, handler: Handler, request: InputRequest) {
    let mut work = Box::pin(async move {
        let method = request.method().to_string();
        handler(request).ok_or_else(|| no_handler(&method))?.await
    });
    let outcome = poll_fn(|cx| {
        let is_needed = hub.peek(|state| {
            let run = state.answering.running.get_mut(&id).filter(|run| !run.is_withdrawn);
            run.map(|run| run.waker = Some(cx.waker().clone())).is_some()
        });
        if !is_needed {
            return Poll::Ready(Err(failed("withdrawn".into())));
        }
        catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(cx)))
            .unwrap_or_else(|_| Poll::Ready(Err(failed("the client's handler panicked".into()))))
    })
    .await;
    hub.update(|state| {
        state.answering.running.remove(&id);
        state.client.answer(state.now, id, outcome);
    });
}

fn no_handler(method: &str) -> RpcError {
    RpcError::new(
        ErrorCode::METHOD_NOT_FOUND,
        format!("the client has no handler for {}", crate::base::excerpt(method.as_bytes())),
    )
}

fn failed(why: String) -> RpcError {
    RpcError::new(ErrorCode::INTERNAL_ERROR, why)
}

impl fmt::Debug for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Setup")
            .field("config", &self.config)
            .field("handlers", &self.handlers.keys())
            .finish()
    }
}
