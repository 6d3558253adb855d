//! What an application can ask of a server. The children add the requests of extensions and of gateways.

mod forwarded;
#[cfg(feature = "skills")]
mod skills;
mod tasks;

use alloc::borrow::Cow;
use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use core::fmt;
use core::marker::PhantomData;
use core::time::Duration;

use serde::Serialize;

use super::action::Action;
use crate::model::names::method;
use crate::model::{
    CallToolResult, CompleteRequest, CompleteResult, GetPromptResult, ListPromptsResult,
    ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, LogLevel, ReadResourceResult,
    ServerInfo, Subscription,
};
use crate::{Error, ErrorKind, Json, Object};

/// Something to ask of a server, with its options. `T` is the type of the result.
///
/// A request means the same in every revision; the client picks the messages.
///
/// ```
/// # use core::time::Duration;
/// # use mcp_proto::{client::Request, json};
/// let request = Request::call_tool("search", json!({ "query": "rust" }))
///     .with_timeout(Duration::from_secs(5))
///     .with_progress();
/// ```
#[must_use = "a request does nothing until a client sends it"]
pub struct Request<T> {
    /// Bad arguments are reported when the request is sent, so that options chain without `?`.
    pub(super) action: Result<Action, Error>,
    pub(super) options: Options,
    result: PhantomData<fn() -> T>,
}

#[derive(Clone, Default)]
pub(super) struct Options {
    pub(super) timeout: Option<Duration>,
    pub(super) max_timeout: Option<Duration>,
    /// How much more time spent waiting for input may be left out of the timeout.
    pub(super) input_timeout: Duration,
    pub(super) tag: Option<Box<str>>,
    pub(super) progress: bool,
    pub(super) idempotent: bool,
    pub(super) all_pages: bool,
    #[cfg(feature = "skills")]
    pub(super) is_of_skills: bool,
    pub(super) meta: Object,
    /// For a forwarded request, what a stateless `_meta` says of its caller.
    pub(super) caller: Option<Box<Object>>,
    pub(super) following: Following,
    /// For a listen, the call whose task it is for.
    #[cfg(feature = "tasks")]
    pub(super) task_call: Option<super::CallId>,
    #[cfg(all(feature = "tracing", target_has_atomic = "ptr"))]
    pub(super) trace: super::report::Trace,
    #[cfg(feature = "http")]
    pub(super) headers: Option<Box<crate::codec::Headers>>,
}

/// What a call does about a task.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Following {
    /// Follows the task that it began, and cancels that if it ends first.
    #[default]
    Own,
    /// Follows a task whose handle the caller has.
    ByHandle,
    /// Ends with the task's handle.
    Never,
}

impl<T> Request<T> {
    fn new(action: Result<Action, Error>) -> Self {
        Self { action, options: Options::default(), result: PhantomData }
    }

    fn send(method: impl Into<Cow<'static, str>>, params: Result<Object, Error>) -> Self {
        Self::new(params.map(|params| Action::Send(method.into(), params)))
    }

    pub(super) fn expecting<U>(self) -> Request<U> {
        Request { action: self.action, options: self.options, result: PhantomData }
    }

    fn list(method: &'static str) -> Self {
        let mut request = Self::send(method, Ok(Object::new())).idempotent();
        request.options.all_pages = true;
        request
    }

    /// How long the call may take in all, waiting for the connection and for input included.
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.options.timeout = Some(timeout);
        self
    }

    /// Lets each progress report start the timeout afresh, up to this much time in all.
    pub fn with_max_timeout(mut self, ceiling: Duration) -> Self {
        self.options.max_timeout = Some(ceiling);
        self.with_progress()
    }

    /// Leaves the time that a person takes to answer the server out of the timeout, up to this much in all.
    ///
    /// The call's clock stops while one of its requests for input is open. It also stops for a request whose
    /// call [cannot be known](super::InputCall), as that may be this one.
    pub fn with_input_timeout(mut self, allowance: Duration) -> Self {
        self.options.input_timeout = allowance;
        self
    }

    /// Names the call for the handlers of [its requests for input](super::InputCall). The server does not see it.
    pub fn with_tag(mut self, tag: impl Into<String>) -> Self {
        self.options.tag = Some(tag.into().into());
        self
    }

    /// Asks the server for progress reports.
    pub fn with_progress(mut self) -> Self {
        self.options.progress = true;
        self
    }

    /// Allows one more try after an unknown outcome, such as a cut stream or HTTP 502.
    ///
    /// Requests that only read have this already. Say it of a tool only if running twice does no harm.
    pub fn idempotent(mut self) -> Self {
        self.options.idempotent = true;
        self
    }

    /// Adds a member to `_meta`, such as `traceparent`. One of that name is replaced.
    pub fn with_meta(mut self, name: impl Into<Cow<'static, str>>, value: impl Into<Json>) -> Self {
        self.options.meta.insert(name, value);
        self
    }

    /// Sets an HTTP header for this call alone, in place of the endpoint's of that name.
    ///
    /// Its pages, retries and task carry it. The handshake, subscriptions and notifications serve all calls,
    /// and do not. The call fails on a client that is not on HTTP, for a header that the protocol sets, and
    /// for `Authorization` beside OAuth.
    #[cfg(feature = "http")]
    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        let headers = self.options.headers.get_or_insert_default();
        headers.remove(name.trim());
        let added = headers.append(name, value);
        self.action = self.action.and_then(|action| added.map(|()| action));
        self
    }
}

macro_rules! paged {
    ($($result:ty),+) => {$(
        impl Request<$result> {
            /// Fetches one page of a list instead of all: the first, or the one at `cursor`.
            pub fn page(mut self, cursor: Option<&str>) -> Self {
                self.options.all_pages = false;
                if let (Ok(Action::Send(_, params)), Some(cursor)) = (&mut self.action, cursor) {
                    params.insert("cursor", cursor);
                }
                self
            }
        }
    )+};
}

paged!(ListToolsResult, ListResourcesResult, ListResourceTemplatesResult, ListPromptsResult, Object);
#[cfg(feature = "skills")]
paged!(crate::model::ListSkillsResult);

impl Request<ServerInfo> {
    /// Connects unless connected, and gives what the server said of itself. Other calls do so unasked.
    pub fn connect() -> Self {
        Self::new(Ok(Action::Connect))
    }
}

impl Request<ListToolsResult> {
    /// Lists the tools, over all pages.
    pub fn list_tools() -> Self {
        Self::list(method::LIST_TOOLS)
    }
}

impl Request<CallToolResult> {
    /// Calls a tool. The arguments must serialize as an object; `()` stands for none.
    pub fn call_tool(name: &str, arguments: impl Serialize) -> Self {
        let arguments = Json::encode(&arguments).and_then(|json| match json.as_bytes() {
            b"null" => Ok(Json::literal("{}")),
            [b'{', ..] => Ok(json),
            _ => {
                Err(Error::new(ErrorKind::Invalid, format!("the arguments of {name} must be a JSON object")))
            }
        });
        Self::send(
            method::CALL_TOOL,
            arguments.map(|json| Object::new().with("name", name).with("arguments", json)),
        )
    }
}

impl Request<ListResourcesResult> {
    /// Lists the resources, over all pages.
    pub fn list_resources() -> Self {
        Self::list(method::LIST_RESOURCES)
    }
}

impl Request<ListResourceTemplatesResult> {
    /// Lists the resource templates, over all pages.
    pub fn list_resource_templates() -> Self {
        Self::list(method::LIST_TEMPLATES)
    }
}

impl Request<ReadResourceResult> {
    /// Reads a resource.
    pub fn read_resource(uri: &str) -> Self {
        Self::send(method::READ_RESOURCE, Ok(Object::new().with("uri", uri))).idempotent()
    }
}

impl Request<ListPromptsResult> {
    /// Lists the prompts, over all pages.
    pub fn list_prompts() -> Self {
        Self::list(method::LIST_PROMPTS)
    }
}

impl Request<GetPromptResult> {
    /// Fills in a prompt. Its arguments are strings, so any other value is sent as its JSON text.
    pub fn get_prompt(name: &str, arguments: impl Serialize) -> Self {
        let params = Object::encode(&arguments).map(|arguments| {
            let given = arguments.iter().filter(|(_, value)| !value.is_null());
            let strings = given.map(|(key, value)| {
                (String::from(key), Json::from(&*value.to_str().unwrap_or_else(|| value.as_text().into())))
            });
            Object::new().with("name", name).with("arguments", strings.collect::<Object>())
        });
        Self::send(method::GET_PROMPT, params).idempotent()
    }
}

impl Request<CompleteResult> {
    /// Asks what a half-typed argument could be.
    pub fn complete(request: CompleteRequest) -> Self {
        Self::send(method::COMPLETE, Json::from(request).try_into()).idempotent()
    }
}

impl Request<Subscription> {
    /// Adds to the changes that the client hears of, also after a reconnection. The result says which of
    /// all that it has asked for the server will report.
    ///
    /// Changes are missed while the connection is down. So after each such gap the client itself reports a
    /// change of every list and resource that is subscribed to.
    pub fn subscribe(changes: Subscription) -> Self {
        Self::new(Ok(Action::Subscribe(changes)))
    }

    /// Takes away from them. A server with sessions may report changes to its lists all the same.
    pub fn unsubscribe(changes: Subscription) -> Self {
        Self::new(Ok(Action::Unsubscribe(changes)))
    }
}

impl Request<()> {
    /// Checks that the server answers.
    pub fn ping() -> Self {
        Self::new(Ok(Action::Ping)).idempotent()
    }

    /// Asks for the server's log messages from this severity up.
    pub fn set_log_level(level: LogLevel) -> Self {
        Self::new(Ok(Action::SetLogLevel(level)))
    }

    /// Says that the roots changed. Stateless servers ask each time, and are not told.
    pub fn roots_changed() -> Self {
        Self::notification(method::ROOTS_CHANGED, ())
    }

    /// A notification of an extension. It finishes once it is queued, as nothing answers it.
    pub fn notification(method: impl Into<Cow<'static, str>>, params: impl Serialize) -> Self {
        Self::new(Object::encode(&params).map(|params| Action::Notify(method.into(), params)))
    }
}

#[cfg(feature = "auth")]
impl Request<super::auth::Logout> {
    /// Removes the server's login from the store, and asks the authorization server to revoke its tokens. The client
    /// needs an endpoint with OAuth, and does not connect for this.
    ///
    /// It fails only if the login could not be removed. The timeout bounds the revocation.
    pub fn log_out() -> Self {
        Self::new(Ok(Action::LogOut))
    }
}

impl Request<Object> {
    /// A method of an extension. Read the result with [`Object::decode`].
    pub fn custom(method: impl Into<Cow<'static, str>>, params: impl Serialize) -> Self {
        let mut request = Self::send(method, Object::encode(&params));
        if let Ok(Action::Send(_, params)) = &mut request.action {
            request.options.meta = params.take("_meta").unwrap_or_default();
        }
        request
    }
}

impl<T> Clone for Request<T> {
    fn clone(&self) -> Self {
        Self { action: self.action.clone(), options: self.options.clone(), result: PhantomData }
    }
}

/// Arguments may be secret, so only the method shows.
impl<T> fmt::Debug for Request<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Request").field(&self.action.as_ref().map(Action::name)).finish()
    }
}
