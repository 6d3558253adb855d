//! What a client reports.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use mcp_proto::server::{HttpResponse, Principal, RequestHead, ServerOptions};
use mcp_transport_blocking::watch::{TraceContext, Tracing};
use mcp_transport_blocking::{Client, Config, Endpoint, Limits, Request, json};
use serde_json::Value;

use crate::drivers::{DRIVERS, Driver, RUNTIME, connect, in_session, router};
use crate::record::{CLIENT, Record, TRACEPARENT};

#[test]
fn a_call_has_a_span_under_the_current_one() {
    let record = Record::start();
    for driver in DRIVERS {
        let server = driver.serve(router(), ServerOptions::new());
        let (url, arguments) = (server.url(), json!({ "word": "confidential" }));
        let _entered = tracing::info_span!("turn").entered();
        let counts = match driver {
            Driver::Blocking => {
                let client = connect(&*url, Config::new());
                client.call_tool("echo", arguments).unwrap();
                client.counts()
            }
            Driver::Tokio => RUNTIME.block_on(async {
                let client = mcp_transport_tokio::Client::connect(&*url).await.unwrap();
                client.call_tool("echo", arguments).await.unwrap();
                client.counts()
            }),
        };
        assert_eq!([counts.calls(), counts.errors(), counts.open_calls(), counts.sessions()], [2, 0, 0, 0]);
        record.span(CLIENT, "connect").has(&[("mcp.method.name", "server/discover")]);
        record.event(CLIENT, "connected", "2026-07-28");
        let span = record.span(CLIENT, "tools/call echo");
        span.lacks(&["confidential", "error.type", "mcp.session.id"]).has(&[
            ("parent", "turn"),
            ("otel.kind", "client"),
            ("mcp.method.name", "tools/call"),
            ("mcp.protocol.version", "2026-07-28"),
            ("gen_ai.operation.name", "execute_tool"),
            ("gen_ai.tool.name", "echo"),
            ("jsonrpc.request.id", "2"),
            ("network.transport", "tcp"),
            ("network.protocol.name", "http"),
            ("server.address", "127.0.0.1"),
        ]);
        assert!(url.contains(&format!(":{}/", span.get("server.port").unwrap())));
    }
}

#[test]
fn a_span_says_how_its_call_failed() {
    let record = Record::start();
    let server = Driver::Blocking.serve(router(), ServerOptions::new());
    let client = connect(&*server.url(), Config::new().with_limits(Limits::new().with_calls(1)));
    let failed = |name, kind| {
        record.span(CLIENT, name).has(&[("error.type", kind), ("otel.status_code", "error")]).clone()
    };

    client.call_tool("fail", ()).unwrap();
    failed("tools/call fail", "tool_error").lacks(&["the disk is full"]);
    client.call_tool("break", ()).unwrap_err();
    failed("tools/call break", "-32603")
        .has(&[("rpc.response.status_code", "-32603"), ("otel.status_description", "it broke")]);
    client.send(Request::call_tool("wait", ()).with_timeout(Duration::ZERO)).unwrap_err();
    failed("tools/call wait", "timeout");

    let mut waiting = client.start(Request::call_tool("wait", ()).with_progress()).unwrap();
    waiting.progress().unwrap();
    assert_eq!([client.counts().open_calls(), client.counts().open_streams()], [1, 1]);
    client.list_tools().unwrap_err();
    failed("tools/list", "limit");
    record.event(CLIENT, "refused", "1 calls in flight").has(&[("parent", "tools/list")]);
    drop(waiting);
    failed("tools/call wait", "cancelled");

    client.send(Request::custom("no/such", ())).unwrap_err();
    record.event(CLIENT, "refused", "Method not found").has(&[("parent", "no/such")]);
    let counts = client.counts();
    assert_eq!([counts.calls(), counts.errors(), counts.refusals(), counts.open_streams()], [7, 5, 2, 0]);
}

#[test]
fn payloads_are_shown_when_asked_for_and_secrets_never() {
    let record = Record::start();
    let server = Driver::Blocking.serve(router(), ServerOptions::new());
    let endpoint = Endpoint::new(&format!("{}?sig=in-the-url", server.url()));
    let tracing = Tracing::new().with_arguments(true).with_results(true);
    let client =
        connect(endpoint.with_header("x-tenant", "in-a-header"), Config::new().with_tracing(tracing));
    let secrets = ["in-the-url", "in-a-header", "in-a-member", "in-a-link"];

    let arguments = json!({
        "word": "plain in-a-header", "more": [{ "api_key": "in-a-member" }], "link": "https://in-a-link@a.test/?in-a-link",
    });
    client.call_tool("echo", arguments).unwrap();
    let span = record.span(CLIENT, "tools/call echo");
    for field in ["gen_ai.tool.call.arguments", "gen_ai.tool.call.result"] {
        assert!(span.lacks(&secrets).get(field).unwrap().contains("plain ***"));
    }
    client.call_tool("echo", json!({ "word": "é".repeat(100_000) })).unwrap();
    assert_eq!(
        record.span(CLIENT, "tools/call echo").get("gen_ai.tool.call.arguments").unwrap().chars().count(),
        4097
    );

    client.call_tool("break", json!({ "message": "a\nWARN\u{2028}in-a-header\u{1b}[2J" })).unwrap_err();
    record.span(CLIENT, "tools/call break").has(&[("otel.status_description", "a WARN *** [2J")]);
    for (uri, shown) in [
        ("db://ann:in-a-link@host/table?key=in-a-link", "db://***@host/table?***"),
        ("urn:a#in-a-link", "urn:a#***"),
        ("data:text/plain,in-a-link", "data:text/plain,***"),
    ] {
        client.read_resource(uri).unwrap_err();
        record.span(CLIENT, "resources/read").lacks(&secrets).has(&[("mcp.resource.uri", shown)]);
    }
}

#[test]
fn the_trace_context_travels_in_meta_and_in_headers() {
    let _record = Record::start();
    let server = Driver::Blocking.serve(router(), ServerOptions::new());
    let other = TRACEPARENT.replace("4bf9", "1234");
    let context =
        |traceparent: &str| TraceContext::from_iter([("traceparent", traceparent), ("baggage", "a=b")]);
    let carried = |client: &Client, request| -> Value {
        let result: mcp_proto::model::CallToolResult = client.send(request).unwrap();
        serde_json::from_str(&result.text()).unwrap()
    };
    let request = || Request::call_tool("carried", ());

    for config in [Config::new(), in_session()] {
        let plain = connect(&*server.url(), config.clone());
        assert_eq!(carried(&plain, request()), json!([[null, null], [null, null]]));
        let passed_on = request().with_trace_context(context(&other));
        assert_eq!(carried(&plain, passed_on.clone()), json!([[other, other], ["a=b", "a=b"]]));

        let tracing = Tracing::new().with_inject(move |span| {
            assert_eq!(span.metadata().unwrap().target(), CLIENT);
            context(TRACEPARENT)
        });
        let hooked = connect(&*server.url(), config.with_tracing(tracing));
        assert_eq!(carried(&hooked, passed_on), json!([[TRACEPARENT, TRACEPARENT], ["a=b", "a=b"]]));
        let own = request().with_meta("traceparent", &*other);
        assert_eq!(carried(&hooked, own), json!([[other, null], [null, null]]));
    }
}

#[test]
fn a_malformed_trace_context_is_dropped() {
    let later = format!("cc{}-more", &TRACEPARENT[2..]);
    let of =
        |traceparent: &str| TraceContext::from_iter([("traceparent", traceparent), ("tracestate", "a=b")]);
    for good in [TRACEPARENT, &later] {
        assert_eq!((of(good).span_id(), of(good).iter().count()), (Some("00f067aa0ba902b7"), 2));
    }
    for bad in [
        TRACEPARENT.to_uppercase(),
        TRACEPARENT.replace("00f067aa0ba902b7", "0000000000000000"),
        format!("00-{}-00f067aa0ba902b7-01", "0".repeat(32)),
        format!("ff{}", &TRACEPARENT[2..]),
        format!("{TRACEPARENT}-more"),
        format!("{later}\nmore"),
        format!("{later}{}", "a".repeat(300)),
        TRACEPARENT[..54].into(),
    ] {
        assert!(of(&bad).is_empty(), "{bad}");
    }
    assert!(TraceContext::from_iter([("traceparent", TRACEPARENT); 2]).is_empty());
    assert!(TraceContext::from_iter([("baggage", "a".repeat(8193))]).is_empty());
}

#[test]
fn retries_reconnections_and_sessions_have_reasons() {
    static IS_BUSY: AtomicBool = AtomicBool::new(false);
    static HAS_FORGOTTEN: AtomicBool = AtomicBool::new(false);
    let record = Record::start();
    let options = ServerOptions::new().with_authentication(|head: &RequestHead| {
        let session = head.headers().get("mcp-session-id").unwrap_or_default();
        match head.method() {
            "POST" if IS_BUSY.swap(false, Ordering::SeqCst) => Err(HttpResponse::text(502, "no upstream")),
            "POST" if HAS_FORGOTTEN.swap(false, Ordering::SeqCst) => {
                Err(HttpResponse::text(404, format!("session {session} not found")))
            }
            _ => Ok(Principal::new("anyone")),
        }
    });
    let server = Driver::Blocking.serve(router(), options);
    let client = connect(&*server.url(), in_session());
    let first = record.event(CLIENT, "session started", "2025-11-25");
    let first = [("mcp.session.id", first.get("mcp.session.id").unwrap())];
    client.list_tools().unwrap();
    record.span(CLIENT, "tools/list").has(&first);

    IS_BUSY.store(true, Ordering::SeqCst);
    client.list_tools().unwrap();
    record.event(CLIENT, "retrying", "no upstream").has(&[("parent", "tools/list")]);

    HAS_FORGOTTEN.store(true, Ordering::SeqCst);
    client.call_tool("echo", ()).unwrap();
    record.event(CLIENT, "session ended", "session *** not found").has(&first);
    record.event(CLIENT, "reconnecting", "not found");
    record.event(CLIENT, "retrying", "not found").has(&[("parent", "tools/call echo")]);
    assert_ne!(record.event(CLIENT, "session started", "").get("mcp.session.id"), Some(first[0].1));
    let counts = client.counts();
    assert_eq!([counts.sessions(), counts.open_sessions(), counts.retries(), counts.errors()], [2, 1, 3, 0]);

    client.close();
    record.event(CLIENT, "session ended", "the client is closed");
    assert_eq!(client.counts().open_sessions(), 0);
    let rest = record.rest();
    assert!(!rest.split(|c: char| !c.is_ascii_hexdigit()).any(|word| word.len() == 32), "{rest}");
}

#[test]
fn a_handshake_says_why_it_falls_back_or_fails() {
    let record = Record::start();
    let server = Driver::Blocking.serve(router(), ServerOptions::new());
    let _client = connect(&*server.url().replace("/mcp", "/sse"), Config::new());
    record.event(CLIENT, "retrying", "does not speak a stateless revision").has(&[("parent", "connect")]);
    record.event(CLIENT, "retrying", "405");
    assert!(record.event(CLIENT, "session started", "").get("mcp.session.id").is_some());
    Client::connect(&*server.url().replace("/mcp", "/nothing")).unwrap_err();
    record.event(CLIENT, "connecting failed", "404").has(&[("parent", "connect")]);
}

#[test]
fn a_client_on_the_core_alone_reports_too() {
    let (record, now) = (Record::start(), mcp_proto::Instant::ZERO);
    let mut client = mcp_proto::client::Client::over_stream(Config::new());
    let call = client.call(now, Request::get_prompt("greet", ())).unwrap();
    client.cancel(now, call);
    record
        .span(CLIENT, "prompts/get greet")
        .has(&[("gen_ai.prompt.name", "greet"), ("error.type", "cancelled")]);
}
