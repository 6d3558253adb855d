//! One server behind a forwarder: its client, and the settings and subscriptions that its callers share.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use mcp_proto::server::{Context, Failure, Notifier, SessionHandle};

use super::outside_calls::{self, first_of};
use super::tasks::Tasks;
use super::waiting::WaitingCalls;
use crate::model::{Feature, LogLevel, Notification, Subscription, Tool};
use crate::shared::inbox::{Caller, Callers};
use crate::sync::lock;
use crate::{Client, Error, ErrorCode, Instant, Notifications, Request, RpcError};

/// The notifier learns of a subscriber only after we have subscribed, so a subscription this new is never dropped.
const SUBSCRIPTION_GRACE: Duration = Duration::from_secs(5);
/// How long the tools' headers are taken to be known, unless the server reports a change sooner.
const HEADER_TOOLS_TTL: Duration = Duration::from_secs(60);

/// A driver's own handle is kept, as dropping that may close the client for its clones.
pub(super) type AnyClient = Box<dyn AsRef<Client> + Send + Sync>;

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) has_one_caller: bool,
    pub(super) advice: Arc<str>,
    pub(super) notifier: Notifier,
    /// What errors call the server.
    pub(super) label: Arc<str>,
}

pub(super) struct Backend {
    /// Goes into each memo, so that a call is resumed only on the backend where it began.
    pub(super) id: u64,
    client: AnyClient,
    settings: Settings,
    /// The session that has it to itself.
    pub(super) owner: Option<SessionHandle>,
    pub(super) waiting: WaitingCalls,
    pub(super) tasks: Tasks,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    is_relaying: bool,
    /// The most verbose level that any caller has asked for.
    log_level: Option<LogLevel>,
    /// The resources that the client is subscribed to, and when each was last asked for.
    resources: BTreeMap<String, Instant>,
    next_sweep: Instant,
    /// The tools that repeat arguments in headers, and until when that is taken to hold.
    header_tools: Option<Arc<Vec<Tool>>>,
    header_tools_until: Instant,
}

impl Default for Settings {
    fn default() -> Self {
        let advice = "the gateway must give each session a client of its own".into();
        let label = "the server behind the gateway".into();
        Self { has_one_caller: false, advice, notifier: Notifier::new(), label }
    }
}

impl Backend {
    pub(super) fn new(client: AnyClient, settings: Settings, owner: Option<SessionHandle>) -> Arc<Self> {
        let callers = match settings.has_one_caller {
            true => Callers::One(None),
            false => Callers::Many(settings.advice.clone()),
        };
        set_callers((*client).as_ref(), callers);
        let id = RandomState::new().hash_one(0) >> 12;
        Arc::new(Self {
            id,
            client,
            settings,
            owner,
            waiting: WaitingCalls::default(),
            tasks: Tasks::default(),
            state: Mutex::default(),
        })
    }

    pub(super) fn client(&self) -> &Client {
        (*self.client).as_ref()
    }

    /// Notes how the one caller, if there is one, can be asked.
    pub(super) fn note_caller(&self, cx: &Context) {
        if self.settings.has_one_caller {
            let session = cx.session().filter(|_| cx.request().protocol_version().has(Feature::Sessions));
            set_callers(
                self.client(),
                Callers::One(Some(session.map_or(Caller::Stateless, Caller::Session))),
            );
        }
    }

    pub(super) fn has_one_caller(&self) -> bool {
        self.settings.has_one_caller
    }

    /// Whether the server is from before 2026-07-28.
    pub(super) async fn has_sessions(&self) -> Result<bool, Failure> {
        let server = self.client().send(Request::connect()).await.map_err(|error| self.failure(&error))?;
        Ok(server.protocol_version().has(Feature::Sessions))
    }

    /// Whether the server has nothing that a caller would miss if it were started again.
    pub(super) fn is_unused(&self) -> bool {
        self.drop_unused_subscriptions();
        self.waiting.is_empty() && !self.tasks.has_open() && lock(&self.state).resources.is_empty()
    }

    /// Whether the request is in its first round, or its last round was here.
    pub(super) fn may_resume(&self, cx: &Context) -> bool {
        let memo = cx.memo().and_then(|memo| memo.to_object());
        memo.is_none_or(|memo| memo.get("backend").and_then(|id| id.decode().ok()) == Some(self.id))
    }

    /// The server's own error goes back as it is. Any other is the gateway's, and no tool's error.
    pub(super) fn failure(&self, error: &Error) -> Failure {
        match error.rpc().filter(|_| !error.is_from_handshake()) {
            Some(own) => own.clone().into(),
            None => self.server_fault(&format!("failed: {error}")),
        }
    }

    /// A failure that names the server, and says what it did wrong.
    pub(super) fn server_fault(&self, what: &str) -> Failure {
        gateway_failure(format_args!("{} {what}", self.settings.label))
    }

    pub(super) fn now(&self) -> Instant {
        self.client().shared().runtime().now()
    }

    /// Passes on the server's notifications and its questions outside calls, in a task. With `asks_for_lists` it
    /// first subscribes to changes of the lists.
    pub(super) fn start_relaying(self: &Arc<Self>, asks_for_lists: bool) {
        if std::mem::replace(&mut lock(&self.state).is_relaying, true) {
            return;
        }
        let (backend, notifications) = (Arc::downgrade(self), self.client().notifications());
        let lists = asks_for_lists.then(|| self.client().start(Request::subscribe(Subscription::lists())));
        let task = async move {
            if let Some(Ok(subscribing)) = lists {
                let _a_server_need_not_have_any = subscribing.await;
            }
            Self::pass_on_notifications(backend, notifications, asks_for_lists).await;
        };
        let task = first_of(task, outside_calls::pass_on(self.client().shared().clone()));
        if let Err(error) = self.client().shared().runtime().spawn(Box::pin(task)) {
            tracing::warn!(target: "mcp", "a server's notifications cannot be passed on: {error}");
        }
    }

    async fn pass_on_notifications(backend: Weak<Self>, mut notifications: Notifications, has_lists: bool) {
        while let Some((notification, backend)) = notifications.next().await.zip(backend.upgrade()) {
            let is_private = matches!(notification, Notification::Log(_) | Notification::Custom(..));
            match notification {
                Notification::ResourceUpdated(_) => backend.drop_unused_subscriptions(),
                Notification::ToolsChanged(_) => lock(&backend.state).header_tools_until = Instant::ZERO,
                _ => {}
            }
            let is_list = !is_private && !matches!(notification, Notification::ResourceUpdated(_));
            let task_owner = match &notification {
                Notification::Custom(_, params) => backend.tasks.session_of(params),
                _ => None,
            };
            match task_owner.as_ref().or(backend.owner.as_ref()) {
                Some(session) => session.notify(notification),
                None if is_private && !backend.settings.has_one_caller => {
                    tracing::debug!(target: "mcp", "dropped {:?}, which is of no known call", notification.method());
                }
                None if is_list && !has_lists => {}
                None => backend.settings.notifier.notify(notification),
            }
        }
    }

    /// Makes sure that the server reports changes of these resources.
    pub(super) async fn subscribe(self: &Arc<Self>, uris: Vec<String>) -> Result<(), Failure> {
        self.start_relaying(false);
        self.drop_unused_subscriptions();
        let (now, mut new) = (self.now(), uris.clone());
        new.retain(|uri| lock(&self.state).resources.get_mut(uri).map(|asked| *asked = now).is_none());
        if !new.is_empty() {
            let request = Request::subscribe(Subscription::default().with_uris(new));
            self.client().send(request).await.map_err(|error| self.failure(&error))?;
            lock(&self.state).resources.extend(uris.into_iter().map(|uri| (uri, now)));
        }
        Ok(())
    }

    #[cfg(feature = "config")]
    pub(super) fn subscribe_in_background(self: &Arc<Self>, uris: Vec<String>) {
        if !uris.is_empty() {
            let backend = Arc::clone(self);
            let subscribing = async move { drop(backend.subscribe(uris).await) };
            let _then_they_are_lost = self.client().shared().runtime().spawn(Box::pin(subscribing));
        }
    }

    #[cfg(feature = "config")]
    pub(super) fn subscribed_resources(&self) -> Vec<String> {
        lock(&self.state).resources.keys().cloned().collect()
    }

    /// A caller may hang up without unsubscribing, so this asks the notifier who is left instead of counting.
    fn drop_unused_subscriptions(&self) {
        let now = self.now();
        {
            let mut state = lock(&self.state);
            if state.resources.is_empty() || now < state.next_sweep {
                return;
            }
            state.next_sweep = now + SUBSCRIPTION_GRACE;
        }
        let wanted = self.settings.notifier.subscribed_resources();
        let mut unused = Vec::new();
        lock(&self.state).resources.retain(|uri, asked| {
            let is_used = wanted.contains(uri) || now - *asked < SUBSCRIPTION_GRACE;
            unused.extend((!is_used).then(|| uri.clone()));
            is_used
        });
        if !unused.is_empty() {
            self.send_in_background(Request::unsubscribe(Subscription::default().with_uris(unused)));
        }
    }

    pub(super) fn send_in_background<T: From<crate::Object> + 'static>(&self, request: Request<T>) {
        let Ok(call) = self.client().start(request) else { return };
        let _nobody_waits = self.client().shared().runtime().spawn(Box::pin(async { drop(call.await) }));
    }

    /// A session has one level for all callers, so it gets the most verbose. Each caller's own level filters the
    /// messages on the way back.
    pub(super) async fn lower_log_level(&self, level: Option<LogLevel>) {
        let is_more_verbose =
            |level: &LogLevel| lock(&self.state).log_level.as_ref().is_none_or(|set| !level.reaches(set));
        let Some(level) = level.filter(is_more_verbose) else { return };
        let Ok(server) = self.client().send(Request::connect()).await else { return };
        let has_level =
            server.protocol_version().has(Feature::Sessions) && server.capabilities().logging().is_some();
        if has_level {
            let _failure_keeps_its_level = self.client().send(Request::set_log_level(level.clone())).await;
        }
        lock(&self.state).log_level = Some(level);
    }

    /// Checks the headers that must repeat the arguments of the tool `name`.
    pub(super) async fn check_headers(&self, cx: &Context, name: &str) -> Result<(), Failure> {
        if cx.headers().iter().next().is_none() || cx.request().protocol_version().has(Feature::Sessions) {
            return Ok(());
        }
        let tools = self.header_tools().await?;
        tools.iter().find(|tool| tool.name() == name).map_or(Ok(()), |tool| cx.check_headers(tool))
    }

    /// While one call fetches them again, and if that fails, calls go by the last list.
    async fn header_tools(&self) -> Result<Arc<Vec<Tool>>, Failure> {
        let (now, known) = (self.now(), lock(&self.state).header_tools.clone());
        {
            let mut state = lock(&self.state);
            match &known {
                Some(tools) if now < state.header_tools_until => return Ok(Arc::clone(tools)),
                _ => state.header_tools_until = now + HEADER_TOOLS_TTL,
            }
        }
        let mut tools = match self.client().list_tools().await {
            Ok(tools) => tools,
            Err(error) if error.rpc().is_some_and(|it| it.code() == ErrorCode::METHOD_NOT_FOUND) => {
                Vec::new()
            }
            Err(error) => return known.ok_or_else(|| self.failure(&error)),
        };
        tools.retain(|tool| tool.input_schema().as_text().contains("x-mcp-header"));
        Ok(Arc::clone(lock(&self.state).header_tools.insert(Arc::new(tools))))
    }
}

/// The gateway's own failure is a JSON-RPC error, because a caller would take a tool's error for the server's.
pub(super) fn gateway_failure(why: impl Display) -> Failure {
    RpcError::new(ErrorCode::INTERNAL_ERROR, why.to_string()).into()
}

fn set_callers(client: &Client, callers: Callers) {
    let _dropped_after_unlocking = client.shared().update(|state| {
        let earlier = std::mem::replace(&mut state.inboxes.get_or_insert_default().callers, callers);
        state.pass_on_unowned_questions();
        earlier
    });
}
