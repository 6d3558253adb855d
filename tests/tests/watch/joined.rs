use std::collections::HashMap;

use mcp_transport_tokio::watch::Tracing;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing_opentelemetry::OpenTelemetrySpanExt;

pub fn joined() -> Tracing {
    Tracing::new()
        .with_inject(|span| {
            let mut pairs = HashMap::new();
            TraceContextPropagator::new().inject_context(&span.context(), &mut pairs);
            pairs.into_iter().collect()
        })
        .with_extract(|span, context| {
            let pairs: HashMap<_, _> = context.iter().map(|(name, it)| (name.into(), it.into())).collect();
            let _fails_without_the_layer = span.set_parent(TraceContextPropagator::new().extract(&pairs));
        })
}
