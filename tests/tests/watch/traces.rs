//! Spans as `tracing-opentelemetry` exports them.

use std::sync::Mutex;

use mcp_proto::model::Tool;
use mcp_proto::server::{Context, Router, ServerOptions};
use mcp_transport_blocking::Config;
use opentelemetry::trace::{SpanKind, Status, TracerProvider};
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SdkTracerProvider, SpanData, SpanExporter, Tracer};

use crate::drivers::{DRIVERS, connect, in_session, router, until};
use crate::joined::joined;
use crate::record::Record;

static EXPORTED: Mutex<Vec<SpanData>> = Mutex::new(Vec::new());

#[derive(Debug)]
struct Exporter;

impl SpanExporter for Exporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        EXPORTED.lock().unwrap().extend(batch);
        Ok(())
    }
}

pub fn tracer() -> Tracer {
    SdkTracerProvider::builder().with_simple_exporter(Exporter).build().tracer("test")
}

/// Waits for the span of this name under `parent`, and takes it.
#[track_caller]
fn exported(parent: Option<&SpanData>, name: &str, kind: SpanKind) -> SpanData {
    let is_it = |span: &SpanData| {
        span.name == name && parent.is_none_or(|parent| parent.span_context.span_id() == span.parent_span_id)
    };
    until(|| EXPORTED.lock().unwrap().iter().any(is_it));
    let span = EXPORTED.lock().unwrap().extract_if(.., |span| is_it(span)).next().unwrap();
    assert_eq!(span.span_kind, kind);
    assert!(parent.is_none_or(|parent| parent.span_context.trace_id() == span.span_context.trace_id()));
    span
}

#[test]
fn one_trace_runs_from_a_client_through_two_servers() {
    let _turn = Record::start();
    let options = || ServerOptions::new().with_tracing(joined());
    let revisions = [(Config::new(), "server/discover"), (in_session(), "initialize")];
    for (driver, (config, handshake)) in
        DRIVERS.into_iter().flat_map(|it| revisions.clone().map(|revision| (it, revision)))
    {
        let config = config.with_tracing(joined());
        let inner = driver.serve(router(), options());
        let downstream = connect(&*inner.url(), config.clone());
        let gateway = Router::new().tool_with(Tool::new("forward"), move |(), _: Context| {
            Ok(downstream.call_tool("break", ()).is_ok())
        });
        let outer = driver.serve(gateway, options());
        tracing::info_span!("whole turn")
            .in_scope(|| connect(&*outer.url(), config).call_tool("forward", ()).unwrap());

        let turn = exported(None, "whole turn", SpanKind::Internal);
        let connecting = exported(Some(&turn), "connect", SpanKind::Client);
        exported(Some(&connecting), handshake, SpanKind::Server);
        let sent = exported(Some(&turn), "tools/call forward", SpanKind::Client);
        let served = exported(Some(&sent), "tools/call forward", SpanKind::Server);
        assert!(served.parent_span_is_remote && served.status == Status::Unset);
        let sent_on = exported(Some(&served), "tools/call break", SpanKind::Client);
        let failed = exported(Some(&sent_on), "tools/call break", SpanKind::Server);
        for span in [sent_on, failed] {
            assert_eq!(span.status, Status::error("it broke"));
            let attribute =
                |key| span.attributes.iter().find(|it| it.key.as_str() == key).unwrap().value.as_str();
            assert_eq!([attribute("error.type"), attribute("gen_ai.tool.name")], ["-32603", "break"]);
        }
        EXPORTED.lock().unwrap().clear();
    }
}

#[test]
fn the_manual_shows_the_lines_that_are_tested() {
    assert!(include_str!("../../../docs/watching.md").contains(include_str!("joined.rs")));
}
