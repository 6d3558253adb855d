//! What middleware and mounted routers change in a [`Context`], for whatever runs inside them.

use alloc::borrow::Cow;
use alloc::boxed::Box;
use alloc::format;
use alloc::sync::Arc;
use core::any::Any;
use core::future::poll_fn;
use core::iter;

use super::Context;
use crate::codec::Headers;
use crate::model::Tool;
use crate::server::service::alarms::Alarm;
use crate::server::{Request, Router};
use crate::{Instant, Json, Object};

/// A linked list, with the innermost change first. A context shares the rest with the one that it was made from.
#[derive(Clone, Default)]
pub(super) struct Changes(Option<Arc<(Change, Changes)>>);

enum Change {
    Request(Box<Request>),
    Router(Arc<Router>),
    State(Box<dyn Any + Send + Sync>),
}

impl Changes {
    pub(crate) fn request(&self) -> Option<&Request> {
        self.iter()
            .find_map(|change| if let Change::Request(request) = change { Some(&**request) } else { None })
    }

    fn iter(&self) -> impl Iterator<Item = &Change> {
        iter::successors(self.0.as_deref(), |(_, outer)| outer.0.as_deref()).map(|(change, _)| change)
    }
}

/// For middleware.
impl Context {
    /// The definition of the tool that is called, if it was added to this router or to one inside it.
    pub fn tool(&self) -> Option<Tool> {
        let request = Some(self.request()).filter(|request| request.is_tool_call())?;
        self.router().added_tool(&request.name()).map(Cow::into_owned)
    }

    /// A context whose request has these parameters.
    #[must_use]
    pub fn with_params(self, params: Object) -> Self {
        let request = self.request().with_params(params);
        self.with_request(request)
    }

    /// A context whose tool or prompt has these arguments.
    #[must_use]
    pub fn with_arguments(self, arguments: impl Into<Json>) -> Self {
        let params = self.request().params().clone().with("arguments", arguments);
        self.with_params(params)
    }

    /// A context in which [`state`](Self::state) finds this value too.
    #[must_use]
    pub fn with_state<T: Any + Send + Sync>(self, state: T) -> Self {
        self.with_change(Change::State(Box::new(state)))
    }

    /// When the message that started this run of the handler came in, on the driver's clock.
    pub fn received_at(&self) -> Instant {
        self.run.received_at
    }

    /// Completes once the driver's clock has reached `at`, on any runtime. Under
    /// [`Service::respond`](crate::server::service::Service::respond), which has no timer, it never does.
    pub async fn sleep_until(&self, at: Instant) {
        let mut alarm = Alarm::new(&self.run.service, at);
        poll_fn(|task| alarm.poll(task.waker())).await;
    }

    pub(crate) fn with_request(self, request: Request) -> Self {
        self.with_change(Change::Request(Box::new(request)))
    }

    /// The context inside a mounted router.
    pub(crate) fn with_router(self, router: Arc<Router>) -> Self {
        self.with_change(Change::Router(router))
    }

    /// The context of the router's middleware at this position, or with `None` that of its handlers.
    pub(crate) fn for_middleware(self, index: Option<usize>) -> Self {
        Self { middleware: index.map(|index| index as u32), ..self }
    }

    /// Adds the position of the middleware to the key of its question, so that a handler or other middleware with the
    /// same key does not get its answer.
    pub(super) fn scoped_key<'a>(&self, key: &'a str) -> Cow<'a, str> {
        self.middleware.map_or(key.into(), |index| format!("{key}@{}.{index}", self.routers().count()).into())
    }

    /// The latest time that the service has been told of. Middleware counts a wait of its own from this.
    pub fn latest_time(&self) -> Instant {
        self.run.service.0.alarms.now().max(self.run.received_at)
    }

    pub(crate) fn find_state<T: Any>(&self) -> Option<&T> {
        let inner = self.changes.iter().find_map(|change| match change {
            Change::State(state) => state.downcast_ref(),
            Change::Router(router) => router.state(),
            Change::Request(_) => None,
        });
        inner.or_else(|| self.run.service.0.router.state())
    }

    /// The routers that the call has entered, the innermost first.
    pub(crate) fn routers(&self) -> impl Iterator<Item = &Router> {
        let mounted = self
            .changes
            .iter()
            .filter_map(|it| if let Change::Router(router) = it { Some(&**router) } else { None });
        mounted.chain([&self.run.service.0.router])
    }

    pub(crate) fn router(&self) -> &Router {
        self.routers().next().unwrap_or(&self.run.service.0.router)
    }

    /// The request before any change, and the headers that must repeat its arguments, if any must.
    pub(crate) fn as_sent(&self) -> (&Request, Option<&Headers>) {
        let headers = self.run.session.mcp_headers(&self.run.request, &self.run.caller);
        // Those of a task were checked when it began.
        (&self.run.request, headers.filter(|_| !self.run.is_task()))
    }

    fn with_change(self, change: Change) -> Self {
        Self { changes: Changes(Some(Arc::new((change, self.changes)))), ..self }
    }
}
