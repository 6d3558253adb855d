//! Whatever a peer sends, a trace context fits a header, and each field of a span is one short line without the
//! client's secret.

#![no_main]

use std::fmt::Debug;

use mcp_proto::client::{Client, Command, Config, Request};
use mcp_proto::codec::Headers;
use mcp_proto::watch::{TraceContext, Tracing};
use mcp_proto::{Instant, json};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};

const SECRET: &str = "secret";

struct Check;

impl Visit for Check {
    fn record_str(&mut self, field: &Field, value: &str) {
        assert!(value.chars().count() <= 4097, "{field}");
        assert!(!value.contains(char::is_control) && !value.contains(SECRET), "{field}: {value:?}");
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

impl tracing::Subscriber for Check {
    fn enabled(&self, metadata: &tracing::Metadata<'_>) -> bool {
        metadata.target() == "mcp::client"
    }
    fn new_span(&self, attributes: &Attributes<'_>) -> Id {
        attributes.record(&mut Check);
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, values: &Record<'_>) {
        values.record(&mut Check);
    }
    fn event(&self, event: &tracing::Event<'_>) {
        event.record(&mut Check);
    }
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

fn check_context(text: &str) {
    let names = ["traceparent", "tracestate", "baggage"].into_iter().cycle();
    let context: TraceContext = names.zip(text.split('\n')).collect();
    for (name, value) in context.iter() {
        Headers::new().append(name, value).unwrap();
    }
    assert_eq!(context.iter().collect::<TraceContext>(), context);
    assert_eq!(context.trace_id().map(str::len), context.span_id().map(|id| 2 * id.len()));
}

fn check_spans(text: &str) {
    let config = Config::new().with_tracing(Tracing::new().with_arguments(true).with_results(true));
    let mut client = Client::over_process(config, &Command::new("server").env("API_KEY", SECRET));
    let now = Instant::ZERO;
    client.call(now, Request::call_tool("tool", json!({ "text": text }))).unwrap();
    client.call(now, Request::read_resource(text)).unwrap();
    for reply in [
        json!({ "jsonrpc": "2.0", "id": 1, "result": { "supportedVersions": ["2026-07-28"], "capabilities": {} } }),
        json!({ "jsonrpc": "2.0", "id": 2, "result": { "content": [{ "type": "text", "text": text }] } }),
        json!({ "jsonrpc": "2.0", "id": 3, "error": { "code": -32600, "message": text } }),
    ] {
        while client.poll_process().is_some() || client.poll_transmit().is_some() {}
        client.handle_input(now, format!("{reply}\n"));
    }
    assert!(client.is_idle() && client.counts().refusals() == 1);
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _set_by_the_first_input = tracing::subscriber::set_global_default(Check);
    check_context(text);
    check_spans(text);
});
