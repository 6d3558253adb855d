//! The registry of handlers.

mod filter;
mod lists;
mod methods;
mod outcome;
mod prompts;
mod resources;
#[cfg(feature = "schemars-alloc")]
mod schema;
mod strings;
#[cfg(feature = "tasks")]
mod tasks;
mod template;
mod tools;

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::Any;
use core::fmt;
use core::pin::Pin;
use core::time::Duration;

pub use outcome::{Outcome, PromptOutput, ResourceOutput, Structured, ToolOutput};
#[cfg(feature = "schemars-alloc")]
pub use schema::{DescribedOutput, schema_for};

use self::filter::{Filter, ToolSource};
use self::template::Template;
use super::machine::HandlerResult;
use super::{Context, Failure, Identity, NotificationContext, Notifier, Reply, Request};
use crate::base::excerpt;
use crate::codec::Headers;
use crate::codec::jsonrpc::Invocation;
use crate::model::names::method;
use crate::model::{CacheScope, Capabilities, Implementation, Prompt, Resource, ResourceTemplate};
use crate::{Error, ErrorKind, Object};

pub(crate) type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// A server's tools, resources and prompts. The same router serves every revision, transport and driver.
///
/// A handler takes its arguments and a [`Context`], and is plain or async:
///
/// - A **plain** handler may block, and runs on a thread where that holds up no other call. It cannot be
///   interrupted, so a long one should look at [`Context::is_cancelled`].
/// - An **async** handler must not block. On tokio it starts on the connection's own task, which costs
///   least. When its call is cancelled, it is dropped.
///
/// ```
/// # #[cfg(feature = "schemars-alloc")] {
/// use mcp_proto::server::Router;
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Add { a: f64, b: f64 }
///
/// let router = Router::new()
///     .tool("add", "Add two numbers", |Add { a, b }, _cx| Ok(a + b))
///     .tool("motd", "Read the message of the day", async |(), _cx| Ok("Hello"));
/// # }
/// ```
///
/// Filters, notifiers and notification handlers add up, and a setting keeps its last value. Two handlers for
/// the same request are a mistake, which is reported when the server starts.
#[derive(Default)]
#[must_use]
pub struct Router {
    handlers: Vec<Handler>,
    /// A method that is here is served by its handler, whatever the catalogues hold.
    methods: BTreeMap<String, HandlerId>,
    tools: Catalogue<tools::Entry>,
    prompts: Catalogue<Prompt>,
    resources: Catalogue<Resource>,
    templates: Vec<(ResourceTemplate, Arc<Template>, HandlerId)>,
    tool_filters: Vec<Box<Filter>>,
    tool_source: Option<ToolSource>,
    #[cfg(feature = "jsonschema")]
    validates: bool,
    page_size: Option<usize>,
    cache_hint: Option<(Duration, CacheScope)>,
    extensions: Object,
    state: Vec<Box<dyn Any + Send + Sync>>,
    pub(crate) notifiers: Vec<Notifier>,
    pub(crate) on_notification: Vec<Box<NotificationHandler>>,
    /// The first mistake in registration, which keeps the server from starting.
    mistake: Option<String>,
}

/// The methods that a session acts on itself, once their handler, if they have one, has approved.
const SESSION_METHODS: [&str; 6] = [
    method::PING,
    method::DISCOVER,
    method::SET_LOG_LEVEL,
    method::SUBSCRIBE,
    method::UNSUBSCRIBE,
    method::LISTEN,
];

type NotificationHandler = dyn Fn(&Invocation, &NotificationContext) + Send + Sync;

#[derive(Clone, Copy, Debug)]
pub(crate) struct HandlerId(usize);

pub(crate) struct Handler {
    pub(crate) is_plain: bool,
    /// Whether it is the router's own, and gives way to the application's.
    is_default: bool,
    pub(crate) start: Box<dyn Fn(Context) -> BoxFuture<HandlerResult> + Send + Sync>,
}

/// Items in the order of their registration, which is the order of their list.
struct Catalogue<T> {
    items: Vec<(T, HandlerId)>,
    by_name: BTreeMap<String, usize>,
    /// Serves the names that are not here.
    others: Option<HandlerId>,
}

impl Router {
    /// A router with nothing in it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps a value that handlers get by its type, from [`Context::state`]. Of each type, the last counts.
    pub fn with_state<T: Any + Send + Sync>(mut self, state: T) -> Self {
        self.state.push(Box::new(state));
        self
    }

    /// Promises clients change notifications, which you send through a clone of `notifier`.
    pub fn with_notifier(mut self, notifier: Notifier) -> Self {
        if !self.notifiers.iter().any(|known| known.is_clone_of(&notifier)) {
            self.notifiers.push(notifier);
        }
        self
    }

    pub(crate) fn state<T: Any>(&self) -> Option<&T> {
        self.state.iter().rev().find_map(|state| state.downcast_ref())
    }

    /// Ends registration, and gives what the server says of itself.
    pub(crate) fn prepare(&mut self, implementation: Implementation) -> Result<Identity, Error> {
        if let Some(mistake) = self.mistake.take().or_else(|| self.prepare_tools().err()) {
            return Err(Error::new(ErrorKind::Invalid, mistake));
        }
        self.filter_list();
        let mut identity = Identity::new(implementation, self.capabilities());
        identity.handled =
            SESSION_METHODS.into_iter().filter(|&name| self.methods.contains_key(name)).collect();
        Ok(identity)
    }

    fn capabilities(&self) -> Capabilities {
        let serves = |name: &str| self.methods.contains_key(name);
        let notifies = !self.notifiers.is_empty();
        let list = |name| serves(name).then(|| Object::new().with("listChanged", notifies));
        let subscribes = notifies || serves(method::SUBSCRIBE) || serves(method::UNSUBSCRIBE);
        Capabilities {
            tools: list(method::LIST_TOOLS),
            prompts: list(method::LIST_PROMPTS),
            resources: list(method::LIST_RESOURCES).map(|list| list.with("subscribe", subscribes)),
            completions: serves(method::COMPLETE).then(Object::new),
            logging: Some(Object::new()),
            extensions: Some(self.extensions.clone()).filter(|extensions| !extensions.is_empty()),
            ..Capabilities::default()
        }
    }

    /// Finds a request's handler. `mcp_headers` holds the headers that must repeat its arguments, if any must.
    pub(crate) fn route(
        &self,
        request: &Request,
        mcp_headers: Option<&Headers>,
    ) -> Result<HandlerId, Failure> {
        if let Some(&id) = self.methods.get(request.method()) {
            return Ok(id);
        }
        match request.method() {
            method::CALL_TOOL if self.methods.contains_key(method::LIST_TOOLS) => {
                self.route_tool(request, mcp_headers)
            }
            method::GET_PROMPT if self.methods.contains_key(method::LIST_PROMPTS) => {
                let name = request.name();
                let id = self.prompts.get(&name).map(|(_, id)| *id).or(self.prompts.others);
                id.ok_or_else(|| unknown("prompt", &name))
            }
            method::READ_RESOURCE if self.methods.contains_key(method::LIST_RESOURCES) => {
                let uri = request.uri();
                let by_template =
                    || self.templates.iter().find(|(_, pattern, _)| pattern.capture(&uri).is_some());
                let id = self.resources.get(&uri).map(|(_, id)| *id).or_else(|| Some(by_template()?.2));
                id.ok_or_else(|| Failure::resource_not_found(uri))
            }
            other => Err(Failure::method_not_found(other)),
        }
    }

    pub(crate) fn handler(&self, id: HandlerId) -> &Handler {
        &self.handlers[id.0]
    }

    /// Erases a handler's types: `read` makes its arguments, and `write` makes the result of its value.
    fn add<A, R: Outcome<M>, M, T: Reply>(
        &mut self,
        read: impl Fn(&Context) -> Result<A, Failure> + Send + Sync + 'static,
        handler: impl Fn(A, Context) -> R + Send + Sync + 'static,
        write: impl FnOnce(R::Value, &Context) -> Result<T, Failure> + Clone + Send + Sync + 'static,
    ) -> HandlerId {
        let start = move |cx: Context| -> BoxFuture<HandlerResult> {
            let running: Result<R, _> = read(&cx).map(|arguments| handler(arguments, cx.clone()));
            let (running, write) = (running.map(R::into_async), write.clone());
            Box::pin(async move {
                let value = match running {
                    Ok(running) => running.await,
                    Err(failure) => Err(failure),
                };
                cx.conclude(value.and_then(|value| write(value, &cx)))
            })
        };
        self.push(Handler { is_plain: R::IS_PLAIN, is_default: false, start: Box::new(start) })
    }

    fn push(&mut self, handler: Handler) -> HandlerId {
        self.handlers.push(handler);
        HandlerId(self.handlers.len() - 1)
    }

    /// Gives a method to a handler of the application.
    fn serve(mut self, name: String, id: HandlerId) -> Self {
        if self.methods.get(&name).is_some_and(|&other| !self.handler(other).is_default) {
            return self.with_mistake(format!("the router has two handlers for {name}"));
        }
        self.methods.insert(name, id);
        self
    }

    /// Gives a method to a handler of the router's own, unless the application has one.
    fn serve_by_default(mut self, name: &str, id: HandlerId) -> Self {
        self.handlers[id.0].is_default = true;
        self.methods.entry(name.into()).or_insert(id);
        self
    }

    fn with_mistake(mut self, why: String) -> Self {
        self.mistake.get_or_insert(why);
        self
    }
}

impl fmt::Debug for Router {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Router")
            .field("tools", &self.tools.by_name.keys())
            .field("prompts", &self.prompts.by_name.keys())
            .field("resources", &self.resources.by_name.keys())
            .finish_non_exhaustive()
    }
}

impl<T> Default for Catalogue<T> {
    fn default() -> Self {
        Self { items: Vec::new(), by_name: BTreeMap::new(), others: None }
    }
}

impl<T> Catalogue<T> {
    /// Gives the mistake, if the name is taken.
    fn insert(&mut self, name: String, item: T, id: HandlerId) -> Option<String> {
        if self.by_name.contains_key(&name) {
            return Some(format!("the router has {name:?} twice"));
        }
        self.by_name.insert(name, self.items.len());
        self.items.push((item, id));
        None
    }

    fn get(&self, name: &str) -> Option<&(T, HandlerId)> {
        self.items.get(*self.by_name.get(name)?)
    }

    fn iter(&self) -> impl Iterator<Item = &T> {
        self.items.iter().map(|(item, _)| item)
    }
}

fn unknown(kind: &str, name: &str) -> Failure {
    Failure::invalid_params(format!("Unknown {kind}: {}", excerpt(name.as_bytes())))
}
