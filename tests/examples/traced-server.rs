//! A server that appends its OpenTelemetry spans to a file, one JSON object a line: `traced-server FILE [ADDRESS]`.
//!
//! With an address it serves HTTP on tokio and prints its URL. Without, it serves stdio on the blocking driver.

#[path = "../tests/watch/joined.rs"]
mod joined;

use std::fs::File;
use std::io::Write;

use mcp_proto::json;
use mcp_proto::model::Tool;
use mcp_proto::server::{Router, ServerOptions};
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SdkTracerProvider, SpanData, SpanExporter};
use tracing_subscriber::prelude::*;

#[derive(Debug)]
struct Lines(File);

impl SpanExporter for Lines {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        for span in batch {
            let line = json!({
                "name": span.name,
                "kind": format!("{:?}", span.span_kind),
                "trace": span.span_context.trace_id().to_string(),
                "id": span.span_context.span_id().to_string(),
                "parent": span.parent_span_id.to_string(),
            });
            (&self.0).write_all(format!("{line}\n").as_bytes()).unwrap();
        }
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let file = File::options().append(true).open(arguments.next().ok_or("name a file")?)?;
    let tracer = SdkTracerProvider::builder().with_simple_exporter(Lines(file)).build().tracer("test");
    let layer = tracing_opentelemetry::layer().with_tracer(tracer);
    tracing_subscriber::registry().with(layer).with(tracing::level_filters::LevelFilter::INFO).init();

    let router = Router::new()
        .tool_with(Tool::new("work"), |(), _| Ok(tracing::info_span!("inside").in_scope(|| "done")));
    let options = ServerOptions::new().with_tracing(joined::joined());
    let Some(address) = arguments.next() else {
        return Ok(mcp_transport_blocking::server::Server::new("traced", "1", router)
            .with_options(options)
            .serve_stdio()?);
    };
    tokio::runtime::Runtime::new()?.block_on(async {
        let listener = mcp_transport_tokio::server::Server::new("traced", "1", router)
            .with_options(options)
            .bind(address)
            .await?;
        println!("{}", listener.url());
        Ok(listener.wait().await?)
    })
}
