//! Spans, events and counts of clients and servers.
//!
//! Install a `tracing` subscriber, and each call has a span that follows OpenTelemetry's semantic conventions for
//! MCP. Refusals, retries, reconnections and sessions are events with a `reason`. The targets are `mcp::client`
//! and `mcp::server`.
//!
//! [`Tracing`] joins those spans to the other side's, and [`Counts`] needs no subscriber.

mod context;
mod counts;
pub(crate) mod redact;
pub(crate) mod span;

use alloc::boxed::Box;
use alloc::sync::Arc;
use core::fmt;
use core::panic::AssertUnwindSafe;

pub(crate) use context::TRACEPARENT;
pub use context::TraceContext;
pub use counts::Counts;
use tracing::level_filters::{LevelFilter, STATIC_MAX_LEVEL};
use tracing::{Level, Span};

/// A hook is only ever called, so its panic leaves nothing of ours half done.
type Hook<F> = Option<Arc<AssertUnwindSafe<Box<F>>>>;
type Inject = dyn Fn(&Span) -> TraceContext + Send + Sync;
#[cfg(feature = "router-alloc")]
type Extract = dyn Fn(&Span, &TraceContext) + Send + Sync;

/// What spans hold, and how they join a distributed trace. Clients and servers take the same value.
///
/// ```
/// # use mcp_proto::{client::Config, watch::Tracing};
/// let config = Config::new().with_tracing(Tracing::new().with_arguments(true));
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Tracing {
    pub(crate) inject: Hook<Inject>,
    #[cfg(feature = "router-alloc")]
    pub(crate) extract: Hook<Extract>,
    pub(crate) has_arguments: bool,
    pub(crate) has_results: bool,
}

impl Tracing {
    /// Spans without arguments or results, that join no other process's.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives the trace context of a client's new span. The request carries it in `_meta` and in its headers.
    pub fn with_inject(self, inject: impl Fn(&Span) -> TraceContext + Send + Sync + 'static) -> Self {
        Self { inject: Some(Arc::new(AssertUnwindSafe(Box::new(inject)))), ..self }
    }

    /// Makes the trace context that came with a request the parent of a server's new span, which has not been
    /// entered yet. It is not called for a request without one.
    #[cfg(feature = "router-alloc")]
    pub fn with_extract(self, extract: impl Fn(&Span, &TraceContext) + Send + Sync + 'static) -> Self {
        Self { extract: Some(Arc::new(AssertUnwindSafe(Box::new(extract)))), ..self }
    }

    /// Whether spans hold the start of a tool's arguments, with secrets masked. The default is no.
    pub fn with_arguments(self, has_arguments: bool) -> Self {
        Self { has_arguments, ..self }
    }

    /// Whether spans hold the start of a tool's result or error, with secrets masked. The default is no.
    pub fn with_results(self, has_results: bool) -> Self {
        Self { has_results, ..self }
    }
}

impl fmt::Debug for Tracing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tracing")
            .field("has_arguments", &self.has_arguments)
            .field("has_results", &self.has_results)
            .finish_non_exhaustive()
    }
}

/// Whether any subscriber may want this level. It loads one number and runs no subscriber, so it can be asked
/// under a lock.
#[inline]
pub(crate) fn is_wanted(level: Level) -> bool {
    level <= STATIC_MAX_LEVEL && level <= LevelFilter::current()
}
