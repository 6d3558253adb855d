use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

use super::BoxFuture;
use super::oauth::{ProtectedResource, Rejection};
use super::paths::{is_path, same_path};
#[cfg(feature = "replicas")]
use super::replica::{AnyStores, MessageBus, RecordStore};
#[cfg(feature = "replicas")]
use super::tasks::TaskStore;
use crate::codec::http1::RequestHead;
use crate::model::Implementation;
#[cfg(feature = "tracing")]
use crate::server::Counters;
#[cfg(feature = "tracing")]
use crate::server::machine::Watch;
use crate::server::{HttpResponse, Limits, Outcome, Principal};
#[cfg(feature = "tracing")]
use crate::watch::Tracing;
use crate::{Error, ErrorKind};

pub(crate) type Authentication = BoxFuture<Result<Principal, HttpResponse>>;
type Hook<T> = Box<dyn Fn(&RequestHead) -> T + Send + Sync>;

/// How a server presents and protects itself. The defaults suit one process on loopback.
///
/// Hosts, origins, routes, accepted state keys and authentication hooks add up. Any other setting keeps its last value.
#[must_use]
pub struct ServerOptions {
    pub(super) implementation: Option<Implementation>,
    pub(super) instructions: Option<String>,
    pub(super) limits: Limits,
    pub(super) path: Option<String>,
    pub(super) legacy_paths: Option<(String, String)>,
    pub(super) public_prefix: Option<String>,
    pub(super) has_sessions: bool,
    pub(super) replies: Replies,
    pub(super) heartbeat: Duration,
    pub(super) hosts: Vec<String>,
    pub(super) origins: Vec<String>,
    pub(super) state_key: Option<Vec<u8>>,
    #[cfg(feature = "router")]
    pub(super) accepted_state_keys: Vec<Vec<u8>>,
    #[cfg(feature = "replicas")]
    pub(super) stores: Option<Arc<dyn AnyStores>>,
    pub(super) authenticate: Option<Hook<Authentication>>,
    pub(super) protection: Option<Arc<ProtectedResource>>,
    pub(super) has_oauth_twice: bool,
    pub(super) routes: Vec<(String, Hook<HttpResponse>)>,
    #[cfg(feature = "tracing")]
    pub(super) watch: Watch,
}

/// The form of replies over HTTP, for clients that accept both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Replies {
    /// A lone quick result is JSON, and anything else an event stream.
    #[default]
    Auto,
    /// Always JSON. Progress and log messages are dropped, a slow call has no heartbeats, and a client from
    /// before 2026-07-28 cannot be asked for input.
    Json,
    /// Always an event stream.
    Sse,
}

impl Default for ServerOptions {
    fn default() -> Self {
        Self {
            implementation: None,
            instructions: None,
            limits: Limits::default(),
            path: Some("/mcp".into()),
            legacy_paths: Some(("/sse".into(), "/messages/".into())),
            public_prefix: None,
            has_sessions: true,
            replies: Replies::Auto,
            heartbeat: Duration::from_secs(15),
            hosts: Vec::new(),
            origins: Vec::new(),
            state_key: None,
            #[cfg(feature = "router")]
            accepted_state_keys: Vec::new(),
            #[cfg(feature = "replicas")]
            stores: None,
            authenticate: None,
            protection: None,
            has_oauth_twice: false,
            routes: Vec::new(),
            #[cfg(feature = "tracing")]
            watch: Default::default(),
        }
    }
}

impl ServerOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces the server's name and version by a fuller description, with a title or icons.
    pub fn with_implementation(self, implementation: Implementation) -> Self {
        Self { implementation: Some(implementation), ..self }
    }

    /// Says how to use the server, in words for a model.
    pub fn with_instructions(self, instructions: impl Into<String>) -> Self {
        Self { instructions: Some(instructions.into()), ..self }
    }

    /// Sets what a client may cost.
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Moves the Streamable HTTP endpoint from `/mcp`.
    pub fn with_path(self, path: impl Into<String>) -> Self {
        Self { path: Some(path.into()), ..self }
    }

    /// Serves no Streamable HTTP.
    pub fn without_streamable_http(self) -> Self {
        Self { path: None, ..self }
    }

    /// Moves the legacy HTTP+SSE transport from `/sse` and `/messages/`.
    pub fn with_legacy_paths(self, stream: impl Into<String>, messages: impl Into<String>) -> Self {
        Self { legacy_paths: Some((stream.into(), messages.into())), ..self }
    }

    /// Serves no legacy HTTP+SSE.
    pub fn without_legacy_sse(self) -> Self {
        Self { legacy_paths: None, ..self }
    }

    /// Announces the legacy message endpoint as an absolute path under this prefix, which may be empty.
    ///
    /// By default it is a relative URL, which is right behind any prefix. This is for clients that cannot
    /// resolve one.
    pub fn with_public_prefix(self, prefix: impl Into<String>) -> Self {
        Self { public_prefix: Some(prefix.into()), ..self }
    }

    /// Whether Streamable HTTP clients from before 2026-07-28 get a session, as they do by default.
    ///
    /// Without one any replica can serve any request, but those clients cannot be asked for input, hear of
    /// changes or resume a stream.
    pub fn with_sessions(self, has_sessions: bool) -> Self {
        Self { has_sessions, ..self }
    }

    /// Sets the form of replies.
    pub fn with_replies(self, replies: Replies) -> Self {
        Self { replies, ..self }
    }

    /// How long an event stream may be quiet before it gets a comment. The default is 15 seconds.
    pub fn with_heartbeat(self, heartbeat: Duration) -> Self {
        Self { heartbeat, ..self }
    }

    /// Serves this `Host`, such as `mcp.example.com`, with or without a port. `*` stands for any.
    ///
    /// Loopback names are always served. Other hosts are refused on a loopback address and in a mounted
    /// service, and anywhere once one is listed.
    pub fn with_allowed_host(mut self, host: impl Into<String>) -> Self {
        self.hosts.push(host.into());
        self
    }

    /// Serves web pages of this `Origin`, such as `https://app.example.com`, with CORS. `*` stands for any.
    ///
    /// Other origins are refused, apart from those on loopback, which get no CORS.
    pub fn with_allowed_origin(mut self, origin: impl Into<String>) -> Self {
        self.origins.push(origin.into());
        self
    }

    /// The secret that signs a call's earlier answers while the client holds them: 32 random bytes or more.
    ///
    /// Replicas must share it. By default each process makes its own, or gets it from a shared store.
    pub fn with_state_key(self, key: impl Into<Vec<u8>>) -> Self {
        Self { state_key: Some(key.into()), ..self }
    }

    /// Also accepts request state that this key has signed, so that the [state key](Self::with_state_key) can change
    /// while rounds are under way. First have every replica accept the new key. Then have them sign with it and accept
    /// the old one, which can go after the [`input_timeout`](Limits::with_input_timeout).
    #[cfg(feature = "router")]
    pub fn with_accepted_state_key(mut self, key: impl Into<Vec<u8>>) -> Self {
        self.accepted_state_keys.push(key.into());
        self
    }

    /// Decides who is calling, on every MCP request over HTTP and before its body is read.
    ///
    /// The hook gives a [`Principal`] or the response to refuse with. It may return a future of those, and
    /// must do so if it has to wait: a plain hook runs in place and must not block.
    ///
    /// Hooks add up: each runs once those before it have accepted, and handlers see the last one's principal.
    pub fn with_authentication<R, M>(
        mut self,
        hook: impl Fn(&RequestHead) -> R + Send + Sync + 'static,
    ) -> Self
    where
        R: Outcome<M, HttpResponse, Value = Principal>,
    {
        let Some(earlier) = self.authenticate.take() else {
            return Self {
                authenticate: Some(Box::new(move |head| Box::pin(hook(head).into_async()))),
                ..self
            };
        };
        let hook = Arc::new(hook);
        let both = move |head: &RequestHead| -> Authentication {
            let (earlier, hook, head) = (earlier(head), Arc::clone(&hook), head.clone());
            Box::pin(async move {
                earlier.await?;
                hook(&head).into_async().await
            })
        };
        Self { authenticate: Some(Box::new(both)), ..self }
    }

    /// Takes only requests with a bearer token that `verify` accepts, and serves the metadata that tells
    /// clients where to get one. It replaces the hooks of earlier calls of
    /// [`with_authentication`](Self::with_authentication); later ones add to it.
    ///
    /// The verifier must check the token's issuer and expiry, and **that its audience is this server**. It
    /// gives the caller [with its scopes](Principal::with_scopes). It may return a future, and must do so if
    /// it has to wait. The request's head is there for what else it depends on, such as a tenant's `Host`.
    ///
    /// ```
    /// # use mcp_proto::server::{Principal, ProtectedResource, Rejection, ServerOptions};
    /// # fn look_up(_: &str) -> Option<(String, Vec<String>)> { None }
    /// let resource = ProtectedResource::new("https://example.com/mcp", "https://id.example.com")
    ///     .with_scopes(["files:read"])
    ///     .with_tool_scopes("delete", ["files:write"]);
    /// let options = ServerOptions::new().with_oauth(resource, |token, _head| {
    ///     let (user, scopes) = look_up(&token).ok_or(Rejection::invalid("the token is unknown"))?;
    ///     Ok(Principal::new(user).with_scopes(scopes))
    /// });
    /// ```
    pub fn with_oauth<R, M>(
        mut self,
        resource: ProtectedResource,
        verify: impl Fn(String, &RequestHead) -> R + Send + Sync + 'static,
    ) -> Self
    where
        R: Outcome<M, Rejection, Value = Principal>,
    {
        let (path, metadata) = (resource.metadata_path(), HttpResponse::json(200, resource.metadata()));
        self.has_oauth_twice |= self.protection.is_some();
        self.authenticate = None;
        let resource = self.protection.insert(Arc::new(resource)).clone();
        self.with_route(path, move |_| metadata.clone()).with_authentication(move |head| {
            #[cfg(feature = "dpop")]
            let presented = resource.token_and_proof(head);
            #[cfg(not(feature = "dpop"))]
            let presented = resource.bearer_token(head).map(|token| (token, ()));
            let verdict = presented.map(|(token, proof)| (verify(token.into(), head).into_async(), proof));
            let resource = resource.clone();
            async move {
                let (verdict, _proof) = verdict?;
                let principal = verdict.await.map_err(|rejection| resource.refuse_token(rejection))?;
                #[cfg(feature = "dpop")]
                resource.check_binding(&principal, _proof)?;
                resource.require(Some(&principal), &[]).map(|()| principal)
            }
        })
    }

    /// Answers `GET` and `HEAD` at another path, such as `/healthz`, without authentication. The handler must
    /// not block.
    pub fn with_route(
        mut self,
        path: impl Into<String>,
        handler: impl Fn(&RequestHead) -> HttpResponse + Send + Sync + 'static,
    ) -> Self {
        self.routes.push((path.into(), Box::new(handler)));
        self
    }

    /// Makes the server one of several replicas, which share tasks, sessions, change notifications and the key that
    /// signs request state. The crate `mcp-redis` has such a store.
    ///
    /// The driver must run the service's [`Timer`](super::Timer), and [take its jobs](super::Timer::take_job).
    #[cfg(feature = "replicas")]
    pub fn with_shared_store(self, store: impl TaskStore + RecordStore + MessageBus) -> Self {
        Self { stores: Some(Arc::new(store)), ..self }
    }

    /// Sets what the spans of calls hold, and how they join a distributed trace.
    #[cfg(feature = "tracing")]
    pub fn with_tracing(mut self, tracing: Tracing) -> Self {
        self.watch.tracing = tracing;
        self
    }

    /// Counts calls, errors, refusals, sessions and streams here.
    #[cfg(feature = "tracing")]
    pub fn with_counters(mut self, counters: Counters) -> Self {
        self.watch.counters = Some(counters);
        self
    }

    /// Where a client starts.
    pub(super) fn main_path(&self) -> Option<&str> {
        self.path.as_deref().or(self.legacy_paths.as_ref().map(|(stream, _)| stream.as_str()))
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        let invalid = |why: String| Err(Error::new(ErrorKind::Invalid, why));
        if self.has_oauth_twice {
            return invalid(
                "with_oauth is used twice; ProtectedResource::with_issuer names more issuers".into(),
            );
        }
        if let Some(why) = self.protection.as_ref().and_then(|resource| resource.mistake()) {
            return invalid(why);
        }
        let legacy = self.legacy_paths.iter().flat_map(|(stream, messages)| [stream, messages]);
        let paths: Vec<_> =
            self.path.iter().chain(legacy).chain(self.routes.iter().map(|(path, _)| path)).collect();
        for (index, path) in paths.iter().enumerate() {
            if !is_path(path) {
                return invalid(format!("the path {path:?} must start with / and need no escapes"));
            }
            if paths[..index].iter().any(|other| same_path(other, path)) {
                return invalid(format!("the path {path:?} is served twice"));
            }
        }
        if let Some(prefix) =
            self.public_prefix.as_ref().filter(|prefix| !prefix.is_empty() && !is_path(prefix))
        {
            return invalid(format!("the prefix {prefix:?} must start with / and need no escapes"));
        }
        if let Some(host) = self.hosts.iter().find(|host| host.is_empty() || host.contains('/')) {
            return invalid(format!("the allowed host {host:?} must be a name, without a scheme or a path"));
        }
        if let Some(origin) =
            self.origins.iter().find(|it| !matches!(it.as_str(), "*" | "null") && !it.contains("://"))
        {
            return invalid(format!(
                "the allowed origin {origin:?} needs a scheme, as in https://example.com"
            ));
        }
        if self.state_key.as_ref().is_some_and(|key| key.len() < 32) {
            return invalid("the state key must have at least 32 bytes".into());
        }
        #[cfg(feature = "router")]
        if self.accepted_state_keys.iter().any(|key| key.len() < 32) {
            return invalid("an accepted state key must have at least 32 bytes".into());
        }
        if self.heartbeat.is_zero() {
            return invalid("the heartbeat interval must be above zero".into());
        }
        Ok(())
    }
}

impl fmt::Debug for ServerOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerOptions")
            .field("path", &self.path)
            .field("legacy_paths", &self.legacy_paths)
            .field("has_sessions", &self.has_sessions)
            .field("replies", &self.replies)
            .field("hosts", &self.hosts)
            .field("origins", &self.origins)
            .field("limits", &self.limits)
            .finish_non_exhaustive()
    }
}
