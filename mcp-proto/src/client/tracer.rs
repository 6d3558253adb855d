//! Begins the span of a call. That runs the subscriber, so a driver does it with no lock held.

use alloc::string::String;
use alloc::sync::Arc;
use core::panic::AssertUnwindSafe;

use tracing::Level;

use super::Request;
use super::action::Action;
use super::report::{CallSpan, Trace};
use crate::watch::span::{call_span, name_of};
use crate::watch::{TraceContext, Tracing, is_wanted};

/// Begins the spans of a client's calls, for a driver that holds the client under a lock. See
/// [`Client::defer_tracing`](super::Client::defer_tracing).
#[derive(Clone, Debug)]
pub struct Tracer {
    pub(super) tracing: Tracing,
    /// `network.transport`, if it is known.
    pub(super) transport: Option<&'static str>,
    /// The host and the port of a server on HTTP.
    pub(super) address: Option<(String, u16)>,
}

impl<T> Request<T> {
    /// Sends this trace context in `_meta` and in HTTP headers, as a server does to pass on the one that it got.
    ///
    /// One from [`Tracing::with_inject`] takes its place, and a `traceparent` from [`with_meta`](Self::with_meta)
    /// takes the place of both.
    pub fn with_trace_context(mut self, context: TraceContext) -> Self {
        self.options.trace.context = (!context.is_empty()).then(|| Arc::new(context));
        self
    }
}

impl Tracer {
    /// Begins the request's span under the current one, if a subscriber wants it.
    #[inline]
    pub fn begin<T>(&self, request: &mut Request<T>) {
        if is_wanted(Level::INFO)
            && let Ok(action) = &request.action
        {
            self.begin_span(action, &mut request.options.trace);
        }
    }

    fn begin_span(&self, action: &Action, trace: &mut Trace) {
        let span = call_span!("mcp::client", "client", span_name(action));
        if span.is_disabled() {
            return;
        }
        span.record("network.transport", self.transport);
        if let Some((host, port)) = &self.address {
            span.record("network.protocol.name", "http").record("server.address", host);
            span.record("server.port", i64::from(*port));
        }
        if let Some(context) = self.tracing.inject.as_ref().map(|inject| inject.0(&span))
            && !context.is_empty()
        {
            trace.context = Some(Arc::new(context));
        }
        let (span, tracing) = (AssertUnwindSafe(span), self.tracing.clone());
        trace.span = Some(Arc::new(CallSpan { span, tracing, action: action.clone() }));
    }
}

fn span_name(action: &Action) -> String {
    match action {
        Action::Send(method, params) | Action::Notify(method, params) => name_of(method, params),
        Action::Connect => "connect".into(),
        Action::Subscribe(_) => "subscribe".into(),
        Action::Unsubscribe(_) => "unsubscribe".into(),
        #[cfg(feature = "auth")]
        Action::LogOut => "log out".into(),
        Action::Ping | Action::SetLogLevel(_) => action.name().into(),
    }
}
