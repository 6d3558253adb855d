//! The registry of handlers.

mod filter;
mod lists;
mod outcome;
#[cfg(feature = "schemars")]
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
#[cfg(feature = "schemars")]
pub use schema::{DescribedOutput, schema_for};
use serde::de::DeserializeOwned;

use self::filter::{Filter, ToolSource};
use self::outcome::{IntoContents, IntoMessages};
use self::template::Template;
use super::machine::{Ending, decode_arguments, members_of};
use super::{Context, Failure, Identity, NotificationContext, Notifier, Reply, Request};
use crate::base::excerpt;
use crate::codec::Headers;
use crate::codec::jsonrpc::Invocation;
use crate::model::names::method;
use crate::model::{
    CacheScope, Capabilities, CompleteRequest, CompleteResult, Completion, Implementation, Prompt, Resource,
    ResourceTemplate,
};
use crate::{Error, ErrorKind, Json, Object};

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
/// # #[cfg(feature = "schemars")] {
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
    /// These go before the catalogues.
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
    pub(crate) start: Box<dyn Fn(Context) -> BoxFuture<Ending> + Send + Sync>,
}

/// Items in the order of their registration, which is the order of their list.
struct Catalogue<T> {
    items: Vec<(T, HandlerId)>,
    by_name: BTreeMap<String, usize>,
    others: Option<HandlerId>,
}

impl Router {
    /// A router with nothing in it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a resource.
    pub fn resource<R, M>(
        mut self,
        resource: Resource,
        handler: impl Fn(Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        R: Outcome<M, Value: ResourceOutput>,
    {
        let id = self.add_reader(resource.mime_type(), |_| Ok(()), move |(), cx| handler(cx));
        self.mistake = self.mistake.or(self.resources.insert(resource.uri().into(), resource, id));
        self.offer_resources()
    }

    /// Adds a family of resources. The first template that matches a URI serves it.
    ///
    /// `{name}` matches within a segment, `{+name}` across segments, and a final `{?a,b}` optional query
    /// parameters. The handler gets them as the fields of `A`, which may be strings, numbers, booleans or
    /// plain enums. Escapes are decoded: a value can hold `/` and `..`, so check it before it goes into a path.
    pub fn resource_template<A, R, M>(
        mut self,
        template: ResourceTemplate,
        handler: impl Fn(A, Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        R: Outcome<M, Value: ResourceOutput>,
    {
        if self.templates.iter().any(|(other, ..)| other.uri_template() == template.uri_template()) {
            return self.mistaken(format!("the router has {:?} twice", template.uri_template()));
        }
        let pattern = match Template::new(template.uri_template()) {
            Ok(pattern) => Arc::new(pattern),
            Err(why) => return self.mistaken(why),
        };
        let variables = {
            let pattern = Arc::clone(&pattern);
            move |cx: &Context| {
                let values = Json::from(pattern.capture(&cx.request().uri()).unwrap_or_default());
                strings::decode(&values).map_err(|why| cx.request().bad_arguments(&why))
            }
        };
        let id = self.add_reader(template.mime_type(), variables, handler);
        self.templates.push((template, pattern, id));
        self.offer_resources()
    }

    /// Adds a prompt. The handler gets its arguments as the fields of `A`, which may be strings, numbers,
    /// booleans or plain enums.
    pub fn prompt<A, R, M>(
        mut self,
        prompt: Prompt,
        handler: impl Fn(A, Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        R: Outcome<M, Value: PromptOutput>,
    {
        let required = prompt.arguments().iter().filter(|argument| argument.required() == Some(true));
        let required: Vec<String> = required.map(|argument| argument.name().into()).collect();
        let arguments = move |cx: &Context| {
            let given = cx.request().raw_arguments().to_object().unwrap_or_default();
            match required.iter().find(|name| !given.has(name)) {
                Some(name) => Err(cx.request().bad_arguments(&format!("missing field `{name}`"))),
                None => strings::decode(cx.request().raw_arguments())
                    .map_err(|why| cx.request().bad_arguments(&why)),
            }
        };
        let id = self.add(arguments, handler, |output, _| Ok(output.into_result()));
        self.mistake = self.mistake.or(self.prompts.insert(prompt.name().into(), prompt, id));
        self.offer::<Prompt>()
    }

    /// Serves the prompts that were not added, such as those of [`list_prompts`](Self::list_prompts). The
    /// handler gets the name.
    pub fn other_prompts<R, M>(
        mut self,
        handler: impl Fn(String, Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        R: Outcome<M, Value: PromptOutput>,
    {
        let name = |cx: &Context| Ok(cx.request().name().into_owned());
        let id = self.add(name, handler, |output, _| Ok(output.into_result()));
        if self.prompts.others.replace(id).is_some() {
            return self.mistaken("the router has other_prompts twice".into());
        }
        self.offer::<Prompt>()
    }

    /// Suggests values for the arguments of prompts and templates, best first. The first 100 are sent.
    pub fn completion<R, M>(
        mut self,
        handler: impl Fn(CompleteRequest, Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        R: Outcome<M, Value = Vec<String>>,
    {
        let request = |cx: &Context| match cx.request().params() {
            params if is_completion(params) => Ok(params.clone().into()),
            _ => Err(Failure::invalid_params(
                "completion needs a ref, and an argument with a name and a value",
            )),
        };
        let id = self.add(request, handler, |values, _| {
            let completion =
                Completion::default().with_total(values.len() as u64).with_has_more(values.len() > 100);
            Ok(CompleteResult::default()
                .with_completion(completion.with_values(values.into_iter().take(100))))
        });
        self.serve(method::COMPLETE.into(), id)
    }

    /// Serves a method of an extension, or takes over one of the router's own, such as a list with cursors
    /// of its own. The handler gets the parameters as `P`.
    ///
    /// For `resources/subscribe`, `resources/unsubscribe`, `subscriptions/listen`, `logging/setLevel`, `ping` and
    /// `server/discover`, the handler runs first. If it fails, the request is refused. If it succeeds, the
    /// server does its own part too, and the handler's members replace those of the server's result. Taking
    /// over `initialize` is a mistake.
    pub fn method<P, R, M>(
        mut self,
        name: impl Into<String>,
        handler: impl Fn(P, Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        P: DeserializeOwned,
        R: Outcome<M, Value: Reply>,
    {
        let params = |cx: &Context| {
            decode_arguments(&Json::of(cx.request().params())).map_err(|why| cx.request().bad_arguments(&why))
        };
        let (name, handler) = (name.into(), Arc::new(handler));
        match name.as_str() {
            // A session must exist before the next message is read, and a handler may take any time.
            method::INITIALIZE => {
                return self.mistaken(
                    "initialize cannot have a handler: ServerOptions sets what it says and who may connect"
                        .into(),
                );
            }
            method::LIST_TOOLS => {
                let page = |result| members_of(&result).into();
                self.tool_source = Some(ToolSource::new(false, params, Arc::clone(&handler), page));
            }
            method::SUBSCRIBE | method::UNSUBSCRIBE => self = self.offer_resources(),
            _ => {}
        }
        let id = self.add(params, move |params, cx| handler(params, cx), |result, _| Ok(result));
        self.serve(name, id)
    }

    /// Hears the notifications that the protocol does not act on itself. The handler must not block.
    pub fn on_notification(
        mut self,
        handler: impl Fn(&Invocation, &NotificationContext) + Send + Sync + 'static,
    ) -> Self {
        self.on_notification.push(Box::new(handler));
        self
    }

    /// Declares an extension among the server's capabilities. Settings add to those that it has already.
    pub fn with_extension(mut self, identifier: impl Into<String>, settings: Object) -> Self {
        let identifier = identifier.into();
        let mut all: Object = self.extensions.read(&identifier).unwrap_or_default();
        for (name, value) in settings.iter() {
            all.insert(String::from(name), value.clone());
        }
        self.extensions.insert(identifier, all);
        self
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

    /// Finds a request's handler. `mirror` holds the headers that must repeat its arguments, if any must.
    pub(crate) fn route(&self, request: &Request, mirror: Option<&Headers>) -> Result<HandlerId, Failure> {
        if let Some(&id) = self.methods.get(request.method()) {
            return Ok(id);
        }
        match request.method() {
            method::CALL_TOOL if self.methods.contains_key(method::LIST_TOOLS) => {
                self.route_tool(request, mirror)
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
        let start = move |cx: Context| -> BoxFuture<Ending> {
            let running: Result<R, _> = read(&cx).map(|arguments| handler(arguments, cx.clone()));
            let (running, write) = (running.map(R::settle), write.clone());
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
            return self.mistaken(format!("the router has two handlers for {name}"));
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

    fn add_reader<A, R: Outcome<M, Value: ResourceOutput>, M>(
        &mut self,
        mime_type: Option<&str>,
        read: impl Fn(&Context) -> Result<A, Failure> + Send + Sync + 'static,
        handler: impl Fn(A, Context) -> R + Send + Sync + 'static,
    ) -> HandlerId {
        let mime_type: Option<Arc<str>> = mime_type.map(Into::into);
        self.add(read, handler, move |output, cx| {
            Ok(output.into_result(&cx.request().uri(), mime_type.as_deref()))
        })
    }

    fn mistaken(mut self, why: String) -> Self {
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

fn is_completion(params: &Object) -> bool {
    let has =
        |object, text| params.read::<Object>(object).is_some_and(|it| it.read::<String>(text).is_some());
    has("ref", "type")
        && (has("ref", "name") || has("ref", "uri"))
        && has("argument", "name")
        && has("argument", "value")
}

fn unknown(kind: &str, name: &str) -> Failure {
    Failure::invalid_params(format!("Unknown {kind}: {}", excerpt(name.as_bytes())))
}
