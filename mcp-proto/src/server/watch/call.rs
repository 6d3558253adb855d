//! The span of a request, of a task and of a notification.

use alloc::string::String;
use alloc::sync::{Arc, Weak};
use core::cell::LazyCell;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use tracing::{Level, Span};

use super::{Counter, Origin};
use crate::client::secrets::Secrets;
use crate::codec::Headers;
use crate::model::CallToolResult;
use crate::model::names::method;
use crate::server::machine::{FailureKind, HandlerResult, Response};
use crate::server::router::Handled;
use crate::server::service::Service;
use crate::server::service::context::Caller;
use crate::server::service::session::{SessionKind, SharedSession};
use crate::server::sync::catch_panic;
use crate::server::{Context, Failure, Invocation, Request};
use crate::watch::span::{Recorder, call_span, name_of};
use crate::watch::{TraceContext, is_wanted};
use crate::{Json, Object, RpcError};

/// The methods that can name a span even if the router has no handler for them.
const BUILT_IN: &[&str] = &[
    method::CALL_TOOL,
    method::COMPLETE,
    method::DISCOVER,
    method::GET_PROMPT,
    method::INITIALIZE,
    method::LIST_PROMPTS,
    method::LIST_RESOURCES,
    method::LIST_TEMPLATES,
    method::LIST_TOOLS,
    method::LISTEN,
    method::PING,
    method::READ_RESOURCE,
    method::SET_LOG_LEVEL,
    method::SUBSCRIBE,
    method::UNSUBSCRIBE,
    method::CANCEL_TASK,
    method::GET_TASK,
    method::UPDATE_TASK,
    #[cfg(feature = "skills")]
    method::GET_SKILL,
    #[cfg(feature = "skills")]
    method::LIST_SKILLS,
    #[cfg(feature = "skills")]
    method::READ_DIRECTORY,
    method::PROGRESS,
    method::ROOTS_CHANGED,
];

/// A span that a subscriber wants, or nothing. It closes with its last clone, so drop it with no lock held.
#[derive(Clone, Default)]
pub(in crate::server) struct CallSpan(Option<Arc<Span>>);

/// A span that a context knows of. Work that a handler spawns with its context does not keep it open.
struct Lent(Weak<Span>);

/// What it takes to tell how a run of a handler has ended.
#[derive(Default)]
pub(in crate::server) struct CallState {
    is_short_of_handler: AtomicBool,
    has_ended: AtomicBool,
}

impl CallState {
    /// While this holds, middleware or a filter stands before the handler, so an error is a refusal.
    pub(in crate::server) fn set_short_of_handler(&self, holds: bool) {
        self.is_short_of_handler.store(holds, Relaxed);
    }
}

impl Context {
    /// The trace context that came with the request, in its `_meta` or else in its HTTP headers. Give it to
    /// [`Request::with_trace_context`](crate::client::Request::with_trace_context) to pass it on.
    pub fn trace_context(&self) -> TraceContext {
        incoming(self.request().meta(), self.headers())
    }
}

/// `_meta` comes first, as one HTTP request may carry several messages (OpenTelemetry's conventions for MCP,
/// "Context propagation").
fn incoming(meta: &Object, headers: &Headers) -> TraceContext {
    let in_meta: TraceContext =
        meta.iter().filter_map(|(name, value)| Some((name, value.to_str()?))).collect();
    if in_meta.trace_id().is_some() {
        return in_meta;
    }
    let in_headers: TraceContext =
        headers.iter().filter_map(|(name, value)| Some((name, core::str::from_utf8(value).ok()?))).collect();
    if in_headers.trace_id().is_some() || in_meta.is_empty() { in_headers } else { in_meta }
}

impl CallSpan {
    /// The span of one run of a request's handler.
    #[inline]
    pub(in crate::server) fn begin(cx: &Context) -> Self {
        if is_wanted(Level::INFO) { Self::of_request(Origin::of(cx), cx.request()) } else { Self(None) }
    }

    /// The span of the task that this span's call has begun or resumed.
    #[cfg(feature = "tasks")]
    pub(in crate::server) fn begin_task(&self, cx: &Context) -> Self {
        let (Some(parent), origin, request) = (&self.0, Origin::of(cx), cx.request()) else {
            return Self(None);
        };
        let is_known = origin.service.0.router.knows(request.method(), request.params());
        let name = alloc::format!("task {}", span_name(request.method(), request.params(), is_known));
        let span = parent.in_scope(|| call_span!("mcp::server", "internal", name));
        origin.describe(&span, request.method(), request.params(), is_known);
        Self(Some(Arc::new(span)))
    }

    #[inline]
    pub(in crate::server) fn of_notification(
        service: &Service,
        session: &SharedSession,
        sender: &Caller,
        notification: &Invocation,
    ) -> Self {
        if !is_wanted(Level::INFO) {
            return Self(None);
        }
        let (origin, params) = (Origin::new(service, Some(session), sender), notification.params());
        Self::of_message(origin, notification.method(), params, &params.read("_meta").unwrap_or_default())
    }

    pub(super) fn of_request(origin: Origin<'_>, request: &Request) -> Self {
        let span = Self::of_message(origin, request.method(), request.params(), request.meta());
        origin.record(&span, |record| {
            let id = request.id.as_json();
            record.name("jsonrpc.request.id", &id.to_str().unwrap_or_else(|| id.as_text().into()));
            // What `initialize` agrees on is in its result.
            let version = match request.method() {
                method::INITIALIZE => {
                    origin.session.and_then(|it| it.with(|state| state.machine.version().cloned()))
                }
                _ => Some(request.protocol_version().clone()),
            };
            version.inspect(|version| record.name("mcp.protocol.version", version.as_str()));
        });
        span
    }

    fn of_message(origin: Origin<'_>, method: &str, params: &Object, meta: &Object) -> Self {
        let is_known = LazyCell::new(|| origin.service.0.router.knows(method, params));
        let span = call_span!("mcp::server", "server", span_name(method, params, *is_known));
        if span.is_disabled() {
            return Self(None);
        }
        let context = incoming(meta, origin.headers);
        if let Some(extract) = origin.watch().tracing.extract.as_ref().filter(|_| !context.is_empty()) {
            catch_panic(|| extract.0(&span, &context));
            // The remote parent has taken the place of the transport's span, if there is one.
            span.follows_from(Span::current());
        }
        span.record("trace_id", context.trace_id()).record("parent_span_id", context.span_id());
        origin.describe(&span, method, params, *is_known);
        Self(Some(Arc::new(span)))
    }

    /// Lets [`lent_to`](Self::lent_to) find it, for the timer, which polls middleware outside its job.
    pub(in crate::server) fn lend_to(&self, cx: Context) -> Context {
        match &self.0 {
            Some(span) => cx.with_state(Lent(Arc::downgrade(span))),
            None => cx,
        }
    }

    pub(in crate::server) fn lent_to(cx: &Context) -> Self {
        Self(cx.find_state::<Lent>().and_then(|lent| lent.0.upgrade()))
    }

    /// Runs `work` with this as the current span.
    #[inline]
    pub(in crate::server) fn in_scope<T>(&self, work: impl FnOnce() -> T) -> T {
        let _entered = self.0.as_deref().map(Span::enter);
        work()
    }

    /// A request got no job, and has this response.
    pub(in crate::server) fn of_refusal(
        service: &Service,
        session: &SharedSession,
        caller: &Caller,
        request: &Request,
        handler_result: &HandlerResult,
    ) {
        let HandlerResult::Respond(response) = handler_result else { return };
        let origin = Origin::new(service, Some(session), caller);
        origin.watch().count(Counter::Refusals);
        if is_wanted(Level::WARN) {
            Self::of_request(origin, request).record_response(origin, request, response, true);
        }
    }

    /// Writes the outcome of a handler's run out, and reports it.
    #[inline]
    pub(in crate::server) fn conclude(&self, cx: &Context, outcome: Handled) -> HandlerResult {
        let is_refused =
            |failure: &Failure| matches!(*failure.0, FailureKind::Refusal(..) | FailureKind::RateLimited(_));
        let is_turned_away =
            outcome.as_ref().is_err_and(is_refused) || cx.0.watch.is_short_of_handler.load(Relaxed);
        let handler_result = cx.conclude(outcome);
        if let HandlerResult::Respond(response) = &handler_result {
            self.end(cx, response, response.is_error && is_turned_away);
        }
        handler_result
    }

    fn end(&self, cx: &Context, response: &Response, is_refusal: bool) {
        if is_refusal {
            Origin::of(cx).watch().count(Counter::Refusals);
        }
        if self.0.is_some() || is_refusal && is_wanted(Level::WARN) {
            cx.0.watch.has_ended.store(true, Relaxed);
            self.record_response(Origin::of(cx), &cx.0.request, response, is_refusal);
        }
    }

    /// To its job, a call that middleware has answered ahead of it looks cancelled too.
    pub(in crate::server) fn end_cancelled(&self, cx: &Context) {
        if !cx.0.watch.has_ended.load(Relaxed) {
            Origin::of(cx).record(self, |record| record.failure("cancelled", None));
        }
    }

    /// The outcome is read back from the response, which is where all ways of ending a call meet.
    pub(super) fn record_response(
        &self,
        origin: Origin<'_>,
        request: &Request,
        response: &Response,
        is_refusal: bool,
    ) {
        let is_tool_call = request.method() == method::CALL_TOOL;
        if !(response.is_error || is_tool_call && origin.watch().tracing.has_results) {
            return;
        }
        let message =
            Json::parse(response.text.clone()).ok().and_then(|json| json.to_object()).unwrap_or_default();
        if let Some(error) = message.read::<RpcError>("error") {
            origin.record(self, |record| record.rpc_error(&error));
            if is_refusal {
                self.in_scope(|| origin.report_rpc_refusal(Some(request), &error, None));
            }
        } else if let Some(result) = message.read::<Object>("result") {
            origin.record(self, |record| record.tool_result(&result));
            if is_refusal {
                self.in_scope(|| origin.report_tool_refusal(request, &CallToolResult::from(result).text()));
            }
        }
    }
}

/// A peer must not be able to make up names, so a span has only those that the router knows.
fn span_name(method: &str, params: &Object, is_known: bool) -> String {
    match method {
        _ if is_known => name_of(method, params),
        _ if BUILT_IN.contains(&method) => method.into(),
        _ => "other".into(),
    }
}

impl<'a> Origin<'a> {
    pub(super) fn of(cx: &'a Context) -> Self {
        Self::new(&cx.0.service, Some(&cx.0.session), &cx.0.caller)
    }

    fn record(&self, span: &CallSpan, write: impl FnOnce(Recorder<'_>)) {
        if let Some(span) = &span.0 {
            write(Recorder { span, tracing: &self.watch().tracing, secrets: &self.secrets() });
        }
    }

    fn describe(&self, span: &Span, method: &str, params: &Object, is_known: bool) {
        let (tracing, secrets) = (&self.watch().tracing, &self.secrets());
        // Or a peer could hide which tool it calls, by sending the name in a secret header too.
        let in_names = if is_known { &Secrets::default() } else { secrets };
        Recorder { span, tracing, secrets: in_names }.names(method, params);
        Recorder { span, tracing, secrets }.params(method, params);
        span.record("mcp.session.id", self.session_name());
        if self.session.is_some_and(|session| session.kind != SessionKind::Stream) {
            span.record("network.protocol.name", "http");
        }
        if let Some(address) = &self.address.0 {
            span.record("network.transport", "tcp").record("client.address", self.address.ip());
            span.record("client.port", i64::from(address.port()));
        }
    }
}
