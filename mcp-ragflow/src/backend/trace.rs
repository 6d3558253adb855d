//! Passes a caller's trace on to RAGFlow, so that the proxies before and behind this server can join it.

use hyper::http::request::Builder;
use mcp_transport_tokio::server::{AnyReply, Context, Failure, Next};
use mcp_transport_tokio::watch::TraceContext;

tokio::task_local!(static CALLER_TRACE: TraceContext);

/// Middleware under which the backend's requests carry the caller's trace.
pub async fn propagate_trace(cx: Context, next: Next) -> Result<AnyReply, Failure> {
    CALLER_TRACE.scope(cx.trace_context(), next.run(cx)).await
}

/// The `baggage` header is not passed on. It is the caller's data, which RAGFlow's side might trust as ours.
pub(super) fn add_headers(request: Builder) -> Builder {
    let context = CALLER_TRACE.try_get().unwrap_or_default();
    let headers = context.iter().filter(|(name, _)| *name != "baggage");
    headers.fold(request, |request, (name, value)| request.header(name, value))
}
