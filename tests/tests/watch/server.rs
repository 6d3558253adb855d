//! What a server reports.

use std::io::Cursor;
use std::sync::mpsc;
use std::time::Duration;

use mcp_proto::model::{CallToolResult, Notification, Subscription, Tool};
use mcp_proto::server::service::Peer;
use mcp_proto::server::{
    Context, Counters, Limits, Next, Notifier, Principal, Router, ServerOptions, Tasks, Timeout,
};
use mcp_transport_blocking::server::Server;
use mcp_transport_blocking::watch::{TraceContext, Tracing};
use mcp_transport_blocking::{Config, Endpoint, Request, json};

use crate::drivers::{DRIVERS, Driver, PATIENCE, connect, in_session, router, until};
use crate::raw::{self, Raw};
use crate::record::{CLIENT, Record, SERVER, TRACE_ID, TRACEPARENT};

fn traced<T>(request: Request<T>) -> Request<T> {
    request.with_trace_context(TraceContext::from_iter([("traceparent", TRACEPARENT)]))
}

#[test]
fn a_request_has_a_span() {
    let record = Record::start();
    for driver in DRIVERS {
        let server = driver.serve(router(), ServerOptions::new());
        let client = connect(&*server.url(), Config::new());
        record.span(SERVER, "server/discover").lacks(&["trace_id"]);
        client.send(traced(Request::call_tool("echo", json!({ "word": "confidential" })))).unwrap();
        record.span(SERVER, "tools/call echo").lacks(&["confidential", "error.type", "mcp.session.id"]).has(
            &[
                ("otel.kind", "server"),
                ("mcp.method.name", "tools/call"),
                ("mcp.protocol.version", "2026-07-28"),
                ("gen_ai.operation.name", "execute_tool"),
                ("gen_ai.tool.name", "echo"),
                ("jsonrpc.request.id", "2"),
                ("network.transport", "tcp"),
                ("network.protocol.name", "http"),
                ("client.address", "127.0.0.1"),
                ("trace_id", TRACE_ID),
                ("parent_span_id", "00f067aa0ba902b7"),
            ],
        );

        client.call_tool("fail", ()).unwrap();
        record
            .span(SERVER, "tools/call fail")
            .has(&[("error.type", "tool_error")])
            .lacks(&["the disk is full"]);
        client.call_tool("break", ()).unwrap_err();
        record.span(SERVER, "tools/call break").has(&[
            ("error.type", "-32603"),
            ("rpc.response.status_code", "-32603"),
            ("otel.status_code", "error"),
            ("otel.status_description", "it broke"),
        ]);
        client.start(Request::call_tool("wait", ()).with_progress()).unwrap().progress().unwrap();
        record.span(SERVER, "tools/call wait").has(&[("error.type", "cancelled")]);
        assert!(!record.rest().contains("refused"), "{}", record.rest());

        let (headers, body) = raw::call_parts("echo");
        Raw::send(server.address(), raw::post(&format!("{headers}TraceParent: {TRACEPARENT}\r\n"), &body))
            .response();
        record.span(SERVER, "tools/call echo").has(&[("trace_id", TRACE_ID)]);
    }
}

#[test]
fn a_peer_cannot_name_a_span_or_forge_a_line() {
    let record = Record::start();
    let server = Driver::Blocking.serve(router(), ServerOptions::new());
    let client = connect(Endpoint::new(&server.url()).with_header("x-key", "carried"), in_session());
    let made_up = format!("a\nWARN {}", "b".repeat(10_000));
    let shown = format!("a WARN {}…", "b".repeat(121));
    client.call_tool(&made_up, ()).unwrap_err();
    record.span(SERVER, "tools/call").has(&[("gen_ai.tool.name", &shown)]);
    client.send(Request::custom(made_up, ())).unwrap_err();
    record.span(SERVER, "other").has(&[("mcp.method.name", &shown)]);
    assert!(!record.rest().contains("\\n"));
    // Nor can it hide a call by making the tool's name a secret.
    client.call_tool("carried", ()).unwrap();
    record.span(SERVER, "tools/call carried").has(&[("gen_ai.tool.name", "carried")]);
}

#[test]
fn payloads_are_shown_when_asked_for_and_secrets_never() {
    let record = Record::start();
    let options = ServerOptions::new()
        .with_tracing(Tracing::new().with_arguments(true).with_results(true))
        .with_authentication(|_| Ok(Principal::new("the-principal")));
    let router = router().tool_with(Tool::new("leak"), |(), cx: Context| {
        let header = |name| cx.headers().get(name).unwrap();
        let known = [cx.principal().unwrap().id(), header("authorization"), header("mcp-session-id")];
        Ok(format!("plain {}", known.join(" ")))
    });
    let server = Driver::Tokio.serve(router, options);
    let client =
        connect(Endpoint::new(&server.url()).with_header("authorization", "Bearer the-token"), in_session());
    client.call_tool("leak", json!({ "word": "plain the-token", "password": "hunter" })).unwrap();
    record.span(SERVER, "tools/call leak").has(&[
        ("gen_ai.tool.call.arguments", r#"{"password":"***","word":"plain ***"}"#),
        ("gen_ai.tool.call.result", r#"{"content":[{"type":"text","text":"plain *** *** ***"}]}"#),
    ]);
}

#[test]
fn the_span_is_current_in_every_kind_of_handler() {
    let record = Record::start();
    let inner = Driver::Blocking.serve(router(), ServerOptions::new());
    for driver in DRIVERS {
        let downstream = connect(&*inner.url(), Config::new());
        let router = Router::new()
            .with_tasks(Tasks::new())
            .tool_with(Tool::new("plain"), move |(), cx: Context| {
                Ok(downstream
                    .send(Request::call_tool("carried", ()).with_trace_context(cx.trace_context()))?)
            })
            .tool_with(Tool::new("async"), async |(), cx: Context| {
                cx.sleep_until(cx.received_at() + Duration::from_millis(20)).await;
                tracing::info!("in the async handler");
                Ok(())
            })
            .tool_with(Tool::new("slow"), |(), cx: Context| {
                cx.require_task()?;
                tracing::info!("in the task");
                Ok(())
            })
            .on_notification(|_, _| tracing::info!("in the notification's handler"));
        let server = driver.serve(router, ServerOptions::new());
        let client = connect(&*server.url(), Config::new());

        let carried: CallToolResult = client.send(traced(Request::call_tool("plain", ()))).unwrap();
        assert!(carried.text().contains(TRACEPARENT));
        record.span(CLIENT, "tools/call carried").has(&[("parent", "tools/call plain")]);
        client.call_tool("async", ()).unwrap();
        record.event("watch::server", "in the async handler", "").has(&[("parent", "tools/call async")]);
        client.call_tool("slow", ()).unwrap();
        record.event("watch::server", "in the task", "").has(&[("parent", "task tools/call slow")]);
        record.span(SERVER, "task tools/call slow").has(&[("parent", "tools/call slow")]);

        let client = connect(&*server.url(), in_session());
        client.send(traced(Request::roots_changed())).unwrap();
        let name = "notifications/roots/list_changed";
        record.event("watch::server", "in the notification's handler", "").has(&[("parent", name)]);
        record.span(SERVER, name).has(&[("trace_id", TRACE_ID)]);
    }
}

#[test]
fn a_call_that_times_out_ahead_of_its_handler_has_that_outcome() {
    let record = Record::start();
    let router = Router::new()
        .with_middleware(async |cx: Context, next: Next| {
            next.run(cx).await.inspect_err(|_| tracing::info!("it failed"))
        })
        .with_middleware(Timeout::new(Duration::from_millis(50)))
        .tool_with(Tool::new("stuck"), |(), cx: Context| {
            until(|| cx.is_cancelled());
            Ok(())
        });
    let server = Driver::Tokio.serve(router, ServerOptions::new());
    assert!(connect(&*server.url(), Config::new()).call_tool("stuck", ()).unwrap().is_error());
    record.event("watch::server", "it failed", "").has(&[("parent", "tools/call stuck")]);
    record.span(SERVER, "tools/call stuck").has(&[("error.type", "tool_error")]);
}

#[test]
fn sessions_start_and_end_with_a_reason() {
    let record = Record::start();
    for driver in DRIVERS {
        let server = driver.serve(router(), ServerOptions::new());
        for (path, start, end) in
            [("/mcp", "initialize", "ended the session"), ("/sse", "HTTP+SSE", "hung up")]
        {
            let client = connect(&*server.url().replace("/mcp", path), in_session());
            let ours = record.event(CLIENT, "session started", "");
            let session = [("mcp.session.id", ours.get("mcp.session.id").unwrap())];
            record
                .event(SERVER, "session started", start)
                .has(&session)
                .has(&[("client.address", "127.0.0.1")]);
            record.span(SERVER, "initialize").has(&[("mcp.protocol.version", "2025-11-25")]);
            client.call_tool("echo", ()).unwrap();
            record.span(SERVER, "tools/call echo").has(&session);
            client.close();
            record.event(SERVER, "session ended", end).has(&session);
        }
        Raw::send(server.address(), raw::post("", &initialize())).response();
        record.event(SERVER, "session started", "initialize");
        drop(server);
        record.event(SERVER, "session ended", "the server shut down");
    }

    let limits = Limits::default().with_session_timeout(Duration::ZERO);
    let server = Driver::Tokio.serve(router(), ServerOptions::new().with_limits(limits));
    Raw::send(server.address(), raw::post("", &initialize())).response();
    record.event(SERVER, "session ended", "expired");

    Server::new("test", "1", router()).serve_stream(Cursor::new(initialize()), Vec::new()).unwrap();
    record.event(SERVER, "session started", "a stream was opened");
    record.event(SERVER, "session ended", "the input ended");
}

pub fn initialize() -> String {
    let client = json!({ "name": "test", "version": "1" });
    let params = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
    json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params }).to_string()
}

#[test]
fn counters_follow_calls_sessions_and_streams() {
    let _turn = Record::start();
    for driver in DRIVERS {
        let counters = Counters::new();
        let server = driver.serve(router(), ServerOptions::new().with_counters(counters.clone()));
        let open = || {
            let counts = counters.counts();
            [counts.open_calls(), counts.open_sessions(), counts.open_streams()]
        };
        let client = connect(&*server.url(), in_session());
        client.call_tool("echo", ()).unwrap();
        client.call_tool("fail", ()).unwrap();
        client.call_tool("break", ()).unwrap_err();
        client.call_tool("unknown", ()).unwrap_err();
        assert_eq!(Raw::send(server.address(), raw::post("", "{")).response().0, 400);
        let mut waiting = client.start(Request::call_tool("wait", ()).with_progress()).unwrap();
        waiting.progress().unwrap();
        until(|| open() == [1, 1, 2]);
        drop(waiting);
        client.close();
        until(|| open() == [0, 0, 0]);
        let counts = counters.counts();
        assert_eq!([counts.calls(), counts.errors(), counts.refusals(), counts.sessions()], [6, 3, 2, 1]);
    }
}

/// A notifier takes the registry's lock and that of every session, so under one of them this would never return.
#[test]
fn the_subscriber_runs_under_no_lock() {
    let (record, notifier, counters) = (Record::start(), Notifier::new(), Counters::new());
    let router = router().with_notifier(notifier.clone());
    let options = ServerOptions::new().with_counters(counters.clone());
    let server = Server::new("test", "1", router).with_options(options).share().unwrap();
    record.call_back(move || {
        notifier.notify(Notification::resource_updated("test://nobody-listens"));
        counters.counts();
    });
    let call =
        |id, name| json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": { "name": name } });
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let listen = json!({ "notifications": Subscription::default(), "_meta": meta });
    let messages = [
        call(2, "echo"),
        call(3, "unknown"),
        call(4, "wait"),
        json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 4 } }),
        json!({ "jsonrpc": "2.0", "id": 5, "method": "subscriptions/listen", "params": listen }),
        json!({ "jsonrpc": "2.0", "id": 6, "method": "logging/setLevel" }),
        json!("no message"),
    ];
    let input = messages.iter().fold(initialize(), |lines, message| format!("{lines}\n{message}"));
    let (report, ended) = mpsc::channel();
    std::thread::spawn(move || {
        report.send(server.serve_stream(Cursor::new(input), Vec::new(), Peer::local()))
    });
    ended.recv_timeout(PATIENCE).expect("it deadlocked").unwrap();
    for name in ["initialize", "tools/call echo", "tools/call", "tools/call wait", "subscriptions/listen"] {
        record.span(SERVER, name);
    }
    record.event(SERVER, "refused", "params.level");
    record.event(SERVER, "session ended", "");
}
