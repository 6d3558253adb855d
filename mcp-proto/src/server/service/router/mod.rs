//! The registry of handlers, and the way of a request to its handler.
//!
//! `tools`, `prompts`, `resources`, `methods` and the like add handlers. A plain router finds one with `find_handler`.
//! A router has *layers* if it has middleware, tool filters or mounted routers. Then a request runs as a `layered` call,
//! which goes through `dispatch`.
//!
//! A router holds handlers that take a [`Context`], and a context knows the routers that its call has entered, so both
//! are defined here.

mod catalogue;
mod compose;
mod context;
mod dispatch;
mod fields;
mod filter;
mod layered;
mod lists;
mod methods;
mod middleware;
mod outputs;
mod prompts;
mod resources;
#[cfg(feature = "skills")]
mod skills;
mod strings;
#[cfg(feature = "tasks")]
mod tasks;
mod template;
mod tools;
#[cfg(feature = "schemars-alloc")]
mod typed;

pub use compose::LiveRouter;
pub use context::{Context, NotificationContext};
pub(crate) use layered::LayeredStep;
pub use middleware::{Middleware, Next, RateLimit, Timeout};
#[cfg(feature = "schemars-alloc")]
pub use outputs::DescribedOutput;
pub use outputs::{PromptOutput, ResourceOutput, Structured, ToolOutput};
#[cfg(feature = "skills")]
pub use skills::Skills;
#[cfg(feature = "tasks")]
pub(crate) use tasks::{approve_listen, report_tasks};
#[cfg(feature = "schemars-alloc")]
pub use typed::{FormAnswer, schema_for};

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::Any;
use core::fmt;
use core::panic::Location;
use core::time::Duration;

use self::catalogue::Catalogue;
use self::compose::Mount;
use self::filter::Filter;
use self::middleware::AnyMiddleware;
use self::template::Template;
use super::BoxFuture;
use super::notifier::Notifier;
use super::watch::CallSpan;
use crate::base::excerpt;
use crate::codec::Headers;
use crate::codec::jsonrpc::Invocation;
use crate::model::names::method;
use crate::model::{CacheScope, Capabilities, Implementation, Prompt, Resource, ResourceTemplate};
use crate::server::any_reply::Handled;
use crate::server::{AnyReply, Failure, Identity, Outcome, Reply, Request};
use crate::{Error, ErrorKind, Object};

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
/// Routers can be [merged](Self::merge), [mounted](Self::mount) and [wrapped](Self::with_middleware), and a
/// [`LiveRouter`] changes while it serves.
///
/// Middleware, filters, notifiers and notification handlers add up, and a setting keeps its last value. Two handlers
/// for the same request are a mistake, which is reported when the server starts.
#[derive(Default)]
#[must_use]
pub struct Router {
    handlers: Vec<Handler>,
    /// A method that is here is served by its handler, whatever the catalogues hold.
    methods: BTreeMap<String, HandlerId>,
    other_methods: Option<HandlerId>,
    tools: Catalogue<tools::Entry>,
    prompts: Catalogue<Prompt>,
    resources: Catalogue<Resource>,
    templates: Vec<(ResourceTemplate, Arc<Template>, HandlerId)>,
    tool_filters: Vec<Box<Filter>>,
    middleware: Vec<Box<dyn AnyMiddleware>>,
    mounts: Arc<Vec<Mount>>,
    is_mounted: bool,
    /// If this is set, the mounted routers are the live router's, and `mounts` is unused.
    live: Option<LiveRouter>,
    /// Set if it has middleware, filters or mounts.
    layers: Option<Layers>,
    #[cfg(feature = "jsonschema")]
    validates: bool,
    page_size: Option<usize>,
    cache_hint: Option<(Duration, CacheScope)>,
    extensions: Object,
    /// The capabilities that the application has given in place of the router's own.
    declared: Object,
    state: Vec<Box<dyn Any + Send + Sync>>,
    pub(super) notifiers: Vec<Notifier>,
    pub(super) on_notification: Vec<Box<NotificationHandler>>,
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

const SUBSCRIPTION_METHODS: [&str; 3] = [method::SUBSCRIBE, method::UNSUBSCRIBE, method::LISTEN];

type NotificationHandler = dyn Fn(&Invocation, &NotificationContext) + Send + Sync;

#[derive(Clone, Copy, Debug)]
pub(crate) struct HandlerId(usize);

pub(crate) struct Handler {
    pub(super) is_plain: bool,
    role: Role,
    /// Where the application added it.
    location: &'static Location<'static>,
    pub(super) start: Box<dyn Fn(Context) -> BoxFuture<Handled> + Send + Sync>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// Added by the router itself. A handler of the application replaces it.
    Default,
    /// Added by the application for a tool, a prompt, a resource, a list or completion.
    Application,
    /// Given to [`Router::method`], so that it has the whole method to itself.
    Method,
}

/// The code that only a router with layers needs. It is reached through these pointers alone, so a program without
/// layers does not link it.
struct Layers {
    start: fn(Context, &CallSpan) -> BoxFuture<LayeredStep>,
    check: fn(&Router) -> Result<(), String>,
}

/// How a request is served.
pub(crate) enum Route {
    Handler(HandlerId),
    /// The handler is looked for after the middleware has run.
    Layers(fn(Context, &CallSpan) -> BoxFuture<LayeredStep>),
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

    pub(super) fn state<T: Any>(&self) -> Option<&T> {
        self.state.iter().rev().find_map(|state| state.downcast_ref())
    }

    /// Ends registration, and gives what the server says of itself.
    pub(super) fn prepare(&mut self, implementation: Implementation) -> Result<Identity, Error> {
        if let Some(mistake) = self.mistake.take() {
            return Err(Error::new(ErrorKind::Invalid, mistake));
        }
        let mut identity = Identity::new(implementation, self.capabilities());
        identity.has_middleware = !self.middleware.is_empty();
        // A mounted router's middleware sees the subscriptions to its resources.
        let may_be_guarded = |name| !self.mounts.is_empty() && SUBSCRIPTION_METHODS.contains(&name);
        let is_handled =
            |&name: &_| identity.has_middleware || self.any_handler(name) || may_be_guarded(name);
        identity.handled = SESSION_METHODS.into_iter().filter(is_handled).collect();
        Ok(identity)
    }

    /// Finds the mistakes that no single call of a builder method can see.
    pub(super) fn check(&self) -> Result<(), Error> {
        let checked = match &self.layers {
            Some(layers) => (layers.check)(self),
            None => self.check_schemas(false).map(drop),
        };
        checked.map_err(|mistake| Error::new(ErrorKind::Invalid, mistake))
    }

    fn capabilities(&self) -> Capabilities {
        let serves = |name: &str| self.methods.contains_key(name);
        let notifies = !self.notifiers.is_empty();
        let list = |name| serves(name).then(|| Object::new().with("listChanged", notifies));
        let subscribes =
            notifies || self.any_handler(method::SUBSCRIBE) || self.any_handler(method::UNSUBSCRIBE);
        let declared = Capabilities::from(self.declared.clone());
        Capabilities {
            tools: declared.tools.or(list(method::LIST_TOOLS)),
            prompts: declared.prompts.or(list(method::LIST_PROMPTS)),
            resources: declared
                .resources
                .or(list(method::LIST_RESOURCES).map(|it| it.with("subscribe", subscribes))),
            completions: declared.completions.or(serves(method::COMPLETE).then(Object::new)),
            logging: declared.logging.or(Some(Object::new())),
            extensions: Some(self.extensions.clone()).filter(|extensions| !extensions.is_empty()),
            ..declared
        }
    }

    /// `mcp_headers` holds the headers that must repeat the request's arguments, if any must.
    pub(super) fn route(&self, request: &Request, mcp_headers: Option<&Headers>) -> Result<Route, Failure> {
        match &self.layers {
            Some(layers) => Ok(Route::Layers(layers.start)),
            None => self.find_handler(request, request, mcp_headers).map(Route::Handler),
        }
    }

    /// Looks among this router's own. Headers and errors go by `as_sent`, the request before layers changed it.
    fn find_handler(
        &self,
        request: &Request,
        as_sent: &Request,
        mcp_headers: Option<&Headers>,
    ) -> Result<HandlerId, Failure> {
        if let Some(&id) = self.methods.get(request.method()) {
            return Ok(id);
        }
        // A mounted router may be asked for a kind of thing that only others have.
        let offers = |list| self.methods.contains_key(list) || self.is_mounted;
        match request.method() {
            method::CALL_TOOL if offers(method::LIST_TOOLS) => {
                self.find_tool(&request.name(), as_sent, mcp_headers)
            }
            method::GET_PROMPT if offers(method::LIST_PROMPTS) => {
                let id = self.prompts.get(&request.name()).map(|(_, id)| *id).or(self.prompts.others);
                id.ok_or_else(|| unknown("prompt", as_sent))
            }
            method::READ_RESOURCE if offers(method::LIST_RESOURCES) => {
                let uri = request.uri();
                let id = self.resources.get(&uri).map(|(_, id)| *id).or_else(|| self.template_for(&uri));
                id.ok_or_else(|| Failure::resource_not_found(as_sent.uri()))
            }
            other => self.other_methods.ok_or_else(|| Failure::method_not_found(other)),
        }
    }

    pub(super) fn handler(&self, id: HandlerId) -> &Handler {
        &self.handlers[id.0]
    }

    /// Erases a handler's types: `read` makes its arguments, and `write` makes the result of its value.
    #[track_caller]
    fn add<A, R: Outcome<M>, M, T: Reply>(
        &mut self,
        read: impl Fn(&Context) -> Result<A, Failure> + Send + Sync + 'static,
        handler: impl Fn(A, Context) -> R + Send + Sync + 'static,
        write: impl FnOnce(R::Value, &Context) -> Result<T, Failure> + Clone + Send + Sync + 'static,
    ) -> HandlerId {
        self.add_any(read, handler, |value, cx| write(value, cx).map(AnyReply::new))
    }

    /// The same where `write` chooses the type of the result.
    #[track_caller]
    fn add_any<A, R: Outcome<M>, M>(
        &mut self,
        read: impl Fn(&Context) -> Result<A, Failure> + Send + Sync + 'static,
        handler: impl Fn(A, Context) -> R + Send + Sync + 'static,
        write: impl FnOnce(R::Value, &Context) -> Handled + Clone + Send + Sync + 'static,
    ) -> HandlerId {
        let start = move |cx: Context| -> BoxFuture<Handled> {
            let running: Result<R, _> = read(&cx).map(|arguments| handler(arguments, cx.clone()));
            let (running, write) = (running.map(R::into_async), write.clone());
            Box::pin(async move { write(running?.await?, &cx) })
        };
        let (role, location) = (Role::Application, Location::caller());
        self.handlers.push(Handler { is_plain: R::IS_PLAIN, role, location, start: Box::new(start) });
        HandlerId(self.handlers.len() - 1)
    }

    /// Gives a method to a handler of the application.
    fn serve(mut self, name: String, id: HandlerId) -> Self {
        match self.methods.insert(name.clone(), id) {
            Some(first) if self.handler(first).role != Role::Default => {
                self.with_clash(&format!("a handler for {name}"), first, id)
            }
            _ => self,
        }
    }

    /// Gives a method to a handler of the router's own, unless the application has one.
    fn serve_by_default(mut self, name: &str, id: HandlerId) -> Self {
        self.handlers[id.0].role = Role::Default;
        self.methods.entry(name.into()).or_insert(id);
        self
    }

    fn with_layers(self) -> Self {
        Self { layers: Some(Layers { start: layered::start, check: compose::check }), ..self }
    }

    fn with_clash(self, what: &str, first: HandlerId, second: HandlerId) -> Self {
        let why = clash(what, self.handler(first).location, self.handler(second).location);
        self.with_mistake(why)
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
            .field("mounted", &self.mounts().iter().map(|mount| &mount.router).collect::<Vec<_>>())
            .finish_non_exhaustive()
    }
}

fn clash(what: &str, first: &dyn fmt::Display, second: &dyn fmt::Display) -> String {
    format!("the router has {what} twice: at {first}; and at {second}")
}

fn unknown(kind: &str, request: &Request) -> Failure {
    Failure::invalid_params(format!("Unknown {kind}: {}", excerpt(request.name().as_bytes())))
}
