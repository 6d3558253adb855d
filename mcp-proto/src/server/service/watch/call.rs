//! The span of a request, of a task and of a notification.

use alloc::string::String;
use alloc::sync::{Arc, Weak};
use core::cell::LazyCell;
use core::sync::atomic::Ordering::Relaxed;

use tracing::{Level, Span};

use super::Origin;
use crate::base::secrets::Secrets;
use crate::codec::Headers;
use crate::codec::jsonrpc::Invocation;
use crate::model::CallToolResult;
use crate::model::names::method;
use crate::server::any_reply::Handled;
use crate::server::machine::{Counter, FailureKind, HandlerResult, Response};
use crate::server::service::Service;
use crate::server::service::caller::Caller;
use crate::server::service::handler_run::HandlerRun;
use crate::server::service::session::{SessionKind, SharedSession};
use crate::server::sync::catch_panic;
use crate::server::{Failure, Request};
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
pub(crate) struct CallSpan(Option<Arc<Span>>);

/// For the timer, which polls middleware outside its job. It does not keep the span open.
pub(crate) struct WeakCallSpan(Option<Weak<Span>>);

/// `_meta` comes first, as one HTTP request may carry several messages (OpenTelemetry's conventions for MCP,
/// "Context propagation").
pub(crate) fn incoming_trace_context(meta: &Object, headers: &Headers) -> TraceContext {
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
    pub(crate) fn begin(run: &HandlerRun) -> Self {
        if is_wanted(Level::INFO) { Self::of_request(Origin::of(run), &run.request) } else { Self(None) }
    }

    /// The span of the task that this span's call has begun or resumed.
    #[cfg(feature = "tasks")]
    pub(crate) fn begin_task(&self, run: &HandlerRun) -> Self {
        let (Some(parent), origin, request) = (&self.0, Origin::of(run), &run.request) else {
            return Self(None);
        };
        let is_known = origin.service.0.router.knows(request.method(), request.params());
        let name = alloc::format!("task {}", span_name(request.method(), request.params(), is_known));
        let span = parent.in_scope(|| call_span!("mcp::server", "internal", name));
        origin.describe(&span, request.method(), request.params(), is_known);
        Self(Some(Arc::new(span)))
    }

    #[inline]
    pub(crate) fn of_notification(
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
        let context = incoming_trace_context(meta, origin.headers);
        if let Some(extract) = origin.watch().tracing.extract.as_ref().filter(|_| !context.is_empty()) {
            catch_panic(|| extract.0(&span, &context));
            // The remote parent has taken the place of the transport's span, if there is one.
            span.follows_from(Span::current());
        }
        span.record("trace_id", context.trace_id()).record("parent_span_id", context.span_id());
        origin.describe(&span, method, params, *is_known);
        Self(Some(Arc::new(span)))
    }

    pub(crate) fn downgrade(&self) -> WeakCallSpan {
        WeakCallSpan(self.0.as_ref().map(Arc::downgrade))
    }

    /// Runs `work` with this as the current span.
    #[inline]
    pub(crate) fn in_scope<T>(&self, work: impl FnOnce() -> T) -> T {
        let _entered = self.0.as_deref().map(Span::enter);
        work()
    }

    /// A request got no job, and has this response.
    pub(crate) fn of_refusal(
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
    pub(crate) fn conclude(&self, run: &HandlerRun, outcome: Handled) -> HandlerResult {
        let is_refused =
            |failure: &Failure| matches!(*failure.0, FailureKind::Refusal(..) | FailureKind::RateLimited(_));
        let is_refusal = outcome.as_ref().is_err_and(is_refused) || run.is_before_handler.load(Relaxed);
        let handler_result = run.conclude(outcome);
        if let HandlerResult::Respond(response) = &handler_result {
            self.end(run, response, response.is_error && is_refusal);
        }
        handler_result
    }

    fn end(&self, run: &HandlerRun, response: &Response, is_refusal: bool) {
        if is_refusal {
            Origin::of(run).watch().count(Counter::Refusals);
        }
        if self.0.is_some() || is_refusal && is_wanted(Level::WARN) {
            run.is_reported.store(true, Relaxed);
            self.record_response(Origin::of(run), &run.request, response, is_refusal);
        }
    }

    /// To its job, a call that middleware has answered ahead of it looks cancelled too.
    pub(crate) fn end_cancelled(&self, run: &HandlerRun) {
        if !run.is_reported.load(Relaxed) {
            Origin::of(run).record(self, |record| record.failure("cancelled", None));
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

impl WeakCallSpan {
    pub(crate) fn upgrade(&self) -> CallSpan {
        CallSpan(self.0.as_ref().and_then(Weak::upgrade))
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
    pub(super) fn of(run: &'a HandlerRun) -> Self {
        Self::new(&run.service, Some(&run.session), &run.caller)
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
