//! The log and the metrics.

use std::io;

use mcp_transport_tokio::server::HttpResponse;
use mcp_transport_tokio::watch::Counts;
use tracing::{Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;

/// The log on stderr. With `has_calls` it has a line for the end of each call, and for sessions.
pub fn log(has_calls: bool) -> impl Subscriber + Send + Sync {
    let of_library = if has_calls { Level::INFO } else { Level::WARN };
    // Other crates could log headers, and with them keys.
    let ours = Targets::new().with_targets([("mcp", of_library), (env!("CARGO_CRATE_NAME"), Level::INFO)]);
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_span_events(FmtSpan::CLOSE);
    tracing_subscriber::registry().with(lines.with_target(false).log_internal_errors(false)).with(ours)
}

/// The counts in Prometheus's text format.
pub fn metrics(counts: Counts) -> HttpResponse {
    let metrics = [
        ("calls_total", "counter", counts.calls()),
        ("errors_total", "counter", counts.errors()),
        ("refusals_total", "counter", counts.refusals()),
        ("sessions_total", "counter", counts.sessions()),
        ("open_calls", "gauge", counts.open_calls()),
        ("open_sessions", "gauge", counts.open_sessions()),
        ("open_streams", "gauge", counts.open_streams()),
    ];
    let lines = metrics.map(|(name, kind, value)| format!("# TYPE mcp_{name} {kind}\nmcp_{name} {value}\n"));
    HttpResponse::new(200).with_body("text/plain; version=0.0.4", lines.concat())
}
