//! Counts what the engine does, and turns it into [`Report`]s. Nothing here runs a subscriber while reports are
//! deferred. `unwatched.rs` stands in for this file where there is no `tracing`.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::string::{String, ToString};
use alloc::sync::Arc;
use core::fmt::Display;

use tracing::Level;

use super::call::{Call, Owner};
use super::{Engine, TransportKind};
use crate::base::secrets::Secrets;
use crate::client::action::Action;
use crate::client::report::{CallEnd, CallSpan, ReportKind};
use crate::client::request::Options;
use crate::client::{CallId, Report, Tracer};
use crate::model::names::method;
use crate::watch::span::{is_tool_error, words_of};
use crate::watch::{Counts, TRACEPARENT, TraceContext, is_wanted, redact};
use crate::{Delivery, Error, ErrorKind, Object};

#[derive(Default)]
pub(in crate::client) struct Watch {
    counts: Counts,
    /// Reports that wait for the driver, if it has deferred them.
    pub(in crate::client) reports: Option<VecDeque<Report>>,
    address: Option<(String, u16)>,
    is_on_unix_socket: bool,
    /// The id of the latest HTTP session, to mask it and to name the session by.
    session: Option<Box<[u8]>>,
    /// Why the last connection ended, until there is another.
    loss: Option<Error>,
}

impl Engine {
    pub(in crate::client) fn counts(&self, open_streams: usize) -> Counts {
        Counts { open_calls: self.open_calls as u64, open_streams: open_streams as u64, ..self.watch.counts }
    }

    pub(in crate::client) fn tracer(&self) -> Tracer {
        let transport = match self.transport {
            _ if self.watch.is_on_unix_socket => Some("unix"),
            TransportKind::Process => Some("pipe"),
            TransportKind::StreamableHttp | TransportKind::LegacySse => Some("tcp"),
            TransportKind::Stream | TransportKind::Dialed => None,
        };
        Tracer { tracing: self.config.tracing.clone(), transport, address: self.watch.address.clone() }
    }

    #[cfg(feature = "http")]
    pub(in crate::client) fn watch_address(&mut self, url: &crate::codec::Url, is_on_unix_socket: bool) {
        self.watch.address = Some((url.host().into(), url.port()));
        self.watch.is_on_unix_socket = is_on_unix_socket;
    }

    /// Puts the trace context into a new call's `_meta` (2026-07-28 basic, "`_meta`"). A call of our own takes
    /// that of the application's call which it serves.
    pub(super) fn watch_new_call(&mut self, owner: Owner, action: &mut Action, options: &mut Options) {
        let served = match owner {
            Owner::Application | Owner::Background => None,
            Owner::Parent(parent) => self.calls.get(parent),
            Owner::Probe | Owner::Initialize => self.oldest_call(),
            #[cfg(feature = "tasks")]
            Owner::Listen if options.task_call.is_some() => {
                options.task_call.and_then(|id| self.calls.get(id))
            }
            Owner::Listen => self.calls.iter().find(|call| matches!(call.action, Action::Subscribe(_))),
        };
        if let Some(served) = served {
            options.trace.context = served.options.trace.context.clone();
        }
        let Some(context) = &options.trace.context else { return };
        if let Action::Notify(_, params) = action {
            let mut meta = params.take("_meta").unwrap_or_default();
            add_context(&mut meta, context);
            params.insert("_meta", meta);
        } else if !add_context(&mut options.meta, context) {
            options.trace.context = None;
        }
    }

    /// Repeats a call's trace context in its headers, for proxies. One that the application set stays.
    #[cfg(feature = "http")]
    pub(super) fn add_trace_headers(&self, call: &Call, headers: &mut crate::codec::Headers) {
        let Some(context) = &call.options.trace.context else { return };
        if headers.get(TRACEPARENT).is_none() {
            for (name, value) in context.iter() {
                if headers.get(name).is_none() {
                    headers.push(name, String::from(value));
                }
            }
        }
    }

    /// The application makes a call. Gives the span for `watch_unsent`, in case the call is turned away.
    pub(in crate::client) fn watch_call(&mut self, options: &Options) -> Option<Arc<CallSpan>> {
        self.watch.counts.calls += 1;
        options.trace.span.clone()
    }

    /// The client has turned a call away.
    pub(in crate::client) fn watch_unsent(&mut self, span: Option<Arc<CallSpan>>, error: &Error) {
        self.watch_refusal_of(span.clone(), error);
        self.end_span(span, 0, &Err(error.clone()));
    }

    pub(super) fn watch_end(&mut self, call: &mut Call, result: &Result<Object, Error>) {
        let span = call.options.trace.span.take();
        match result {
            Ok(result) => self.watch.counts.errors += u64::from(is_tool_error(result)),
            Err(error) if error.delivery() == Delivery::Refused => self.watch_refusal_of(span.clone(), error),
            Err(_) => {}
        }
        self.end_span(span, call.wire, result);
    }

    fn end_span(&mut self, span: Option<Arc<CallSpan>>, wire: u64, result: &Result<Object, Error>) {
        let is_error = result.as_ref().is_err_and(|error| error.kind() != ErrorKind::Cancelled);
        self.watch.counts.errors += u64::from(is_error);
        let Some(span) = span else { return };
        let call_end = CallEnd {
            result: result.clone(),
            method: self.method_of(&span.action),
            wire: (wire > 0).then_some(wire),
            version: self.version().cloned(),
            session: self.session_name(),
            secrets: self.all_secrets(),
        };
        self.report(ReportKind::End(span, call_end));
    }

    /// The method that an action has in the revision in use.
    fn method_of(&self, action: &Action) -> Option<&'static str> {
        Some(match (action, self.is_stateless()) {
            (Action::Connect | Action::Ping, true) => method::DISCOVER,
            (Action::Subscribe(_) | Action::Unsubscribe(_), true) => method::LISTEN,
            (Action::Connect, false) => method::INITIALIZE,
            (Action::Ping, false) => method::PING,
            (Action::Subscribe(_), false) => method::SUBSCRIBE,
            (Action::Unsubscribe(_), false) => method::UNSUBSCRIBE,
            (Action::SetLogLevel(_), _) => method::SET_LOG_LEVEL,
            _ => return None,
        })
    }

    /// We have turned away a request of the server's.
    pub(super) fn watch_refusal(&mut self, error: &Error) {
        self.watch_refusal_of(None, error);
    }

    fn watch_refusal_of(&mut self, call: Option<Arc<CallSpan>>, error: &Error) {
        self.watch.counts.refusals += 1;
        match error.rpc().filter(|_| is_wanted(Level::INFO)) {
            Some(rpc) => {
                self.event("refused", call, &words_of(rpc.message(), Some(rpc.code()), &self.config.tracing))
            }
            None => self.event("refused", call, error),
        }
    }

    /// A message will be sent again, or another in its place.
    pub(in crate::client) fn watch_retry(&mut self, call: Option<CallId>, reason: &dyn Display) {
        self.watch.counts.retries += 1;
        self.event("retrying", self.span_of(call), reason);
    }

    /// A stream will be opened again.
    pub(in crate::client) fn watch_reconnect(&mut self, call: Option<CallId>, reason: &dyn Display) {
        self.watch.counts.retries += 1;
        self.event("reconnecting", self.span_of(call), reason);
    }

    pub(super) fn watch_connecting(&mut self) {
        if let Some(loss) = self.watch.loss.take() {
            self.watch_reconnect(None, &loss);
        }
        self.watch.session = None;
    }

    #[cfg(feature = "http")]
    pub(in crate::client) fn watch_session_id(&mut self, id: Option<&[u8]>) {
        self.watch.session = id.map(Into::into);
    }

    pub(super) fn watch_connected(&mut self) {
        let has_session = !(self.is_stateless() && self.transport == TransportKind::StreamableHttp);
        self.watch.counts.sessions += u64::from(has_session);
        self.watch.counts.open_sessions = u64::from(has_session);
        let Some(version) = self.version().cloned() else { return };
        let message = if has_session { "session started" } else { "connected" };
        self.event(message, None, &format_args!("the server speaks {version}"));
    }

    pub(super) fn watch_failed_handshake(&mut self, error: &Error) {
        self.event("connecting failed", self.span_of(None), error);
        self.watch.loss = Some(error.clone());
    }

    pub(super) fn watch_disconnected(&mut self, error: &Error) {
        if core::mem::take(&mut self.watch.counts.open_sessions) > 0 {
            self.event("session ended", None, error);
        }
        self.watch.loss = Some(error.clone());
    }

    fn oldest_call(&self) -> Option<&Call> {
        self.calls.iter().find(|call| call.owner == Owner::Application)
    }

    /// The span of a call, or of the application's call that it serves.
    fn span_of(&self, call: Option<CallId>) -> Option<Arc<CallSpan>> {
        match call.and_then(|id| self.calls.get(id)) {
            Some(&Call { owner: Owner::Parent(parent), .. }) => self.span_of(Some(parent)),
            Some(call) if call.owner == Owner::Application => call.options.trace.span.clone(),
            _ if self.is_connecting() => self.oldest_call()?.options.trace.span.clone(),
            _ => None,
        }
    }

    fn session_name(&self) -> Option<String> {
        #[cfg(feature = "http")]
        return self.watch.session.as_deref().map(redact::session_id);
        #[cfg(not(feature = "http"))]
        None
    }

    fn all_secrets(&self) -> Secrets {
        let mut secrets = self.secrets.clone();
        if let Some(id) = &self.watch.session {
            secrets.add(&String::from_utf8_lossy(id));
        }
        secrets
    }

    fn event(&mut self, message: &'static str, call: Option<Arc<CallSpan>>, reason: &dyn Display) {
        if is_wanted(Level::INFO) {
            let reason = redact::text(&reason.to_string(), &self.all_secrets());
            self.report(ReportKind::Event { message, reason, session: self.session_name(), call });
        }
    }

    fn report(&mut self, kind: ReportKind) {
        let report = Report(Box::new(kind));
        match &mut self.watch.reports {
            Some(reports) => reports.push_back(report),
            None => report.emit(),
        }
    }
}

/// Gives false if the application has put a trace context there itself.
fn add_context(meta: &mut Object, context: &TraceContext) -> bool {
    if meta.has(TRACEPARENT) {
        return false;
    }
    for (name, value) in context.iter() {
        if !meta.has(name) {
            meta.insert(name, value);
        }
    }
    true
}
