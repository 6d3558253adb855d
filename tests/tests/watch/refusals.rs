//! Each way in which a server turns something away is one event, and is counted once.

use std::io::Cursor;
use std::time::Duration;

use mcp_proto::model::{GetPromptResult, Prompt};
use mcp_proto::server::{
    Context, Counters, Failure, HttpResponse, Limits, Next, Principal, ProtectedResource, RateLimit,
    Rejection, RequestHead, Router, ServerOptions,
};
use mcp_transport_blocking::server::Server;
use mcp_transport_blocking::{Config, json};

use crate::drivers::{DRIVERS, Driver, connect, in_session, router};
use crate::raw::{self, Raw};
use crate::record::{Record, SERVER};
use crate::server::initialize;

#[test]
fn before_any_handler() {
    let record = Record::start();
    for driver in DRIVERS {
        let resource = ProtectedResource::new("http://localhost/mcp", "https://id.test")
            .with_tool_scopes("fail", ["admin"]);
        let counters = Counters::new();
        let options = ServerOptions::new()
            .with_counters(counters.clone())
            .with_limits(Limits::default().with_message_size(1000).with_sessions(0))
            .with_route("/ready", |_| HttpResponse::new(503))
            .with_oauth(resource, |token: String, _: &RequestHead| match &*token {
                "good-token" => Ok(Principal::new("ann")),
                _ => Err(Rejection::invalid(format!("{token} has expired"))),
            });
        let server = driver.serve(router(), options);
        let token = "Authorization: Bearer good-token\r\n";
        let post = |headers: &str, body: &str| raw::post(&format!("{token}{headers}"), body);
        let (call_headers, call) = raw::call_parts("fail");
        let (session, ping) = ("ab".repeat(16), r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#);
        let cases = [
            (post("", "{}").replace("localhost", "other.test"), 403, "the host other.test"),
            (post("Origin: https://other.test\r\n", "{}"), 403, "the origin https://other.test"),
            (post("", "{}").replace("/mcp", "/nothing?key=stale-token"), 404, "nothing is at this path"),
            (raw::post("", "{}"), 401, "a bearer token is needed"),
            (raw::post("Authorization: Bearer stale-token\r\n", "{}"), 401, "*** has expired"),
            (post(&call_headers, &call), 403, "lacks the scope admin"),
            (post("", "{}").replace("application/json", "text/plain"), 415, "Content-Type"),
            (post("", &" ".repeat(1001)), 413, "1000"),
            (post("", "{"), 400, "JSON"),
            (post("Accept: text/html\r\n", ping), 406, "Accept"),
            (post(&format!("Mcp-Session-Id: {session}\r\n"), ping), 404, "the session is unknown"),
            (post("", &initialize()), 429, "limit of 0 sessions"),
            ("POST /mcp HTTP/1.1\r\nno colon\r\n\r\n".into(), 400, ""),
        ];
        for (request, status, words) in &cases {
            assert_eq!(Raw::send(server.address(), request).head().status(), *status, "{request}");
            record.event(SERVER, "refused", words).lacks(&["-token", &session]).has(&[
                ("level", "WARN"),
                ("http.response.status_code", &status.to_string()),
                ("client.address", "127.0.0.1"),
            ]);
        }
        // What a route of the application's answers is no refusal.
        Raw::send(server.address(), "GET /ready HTTP/1.1\r\nHost: localhost\r\n\r\n").response();
        assert_eq!(counters.counts().refusals(), cases.len() as u64);
        assert!(!record.rest().contains("refused"), "{}", record.rest());
    }
}

#[test]
fn at_the_limit_of_connections() {
    let record = Record::start();
    let server = Driver::Blocking
        .serve(router(), ServerOptions::new().with_limits(Limits::default().with_connections(1)));
    let mut busy = Raw::send(server.address(), raw::call("wait"));
    busy.head();
    assert_eq!(Raw::send(server.address(), "").response().0, 503);
    record.event(SERVER, "refused", "limit of 1 connections").has(&[("client.address", "127.0.0.1")]);
}

#[test]
fn on_a_stream() {
    let (record, counters) = (Record::start(), Counters::new());
    let options = ServerOptions::new()
        .with_counters(counters.clone())
        .with_limits(Limits::default().with_message_size(200));
    let early = r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#;
    let input = format!("{early}\nnot JSON\n[{early}]\n\"{}\"\n", "a".repeat(200));
    Server::new("test", "1", router())
        .with_options(options)
        .serve_stream(Cursor::new(input), Vec::new())
        .unwrap();
    record.event(SERVER, "refused", "no initialize came first").has(&[("parent", "tools/list")]);
    record.event(SERVER, "refused", "JSON").has(&[("rpc.response.status_code", "-32700")]);
    record.event(SERVER, "refused", "batches");
    record.event(SERVER, "refused", "200");
    assert_eq!(counters.counts().refusals(), 4);
}

#[test]
fn by_the_router_a_filter_or_middleware() {
    let record = Record::start();
    for (driver, config) in DRIVERS.into_iter().zip([Config::new(), in_session()]) {
        let router = router()
            .with_tool_filter(|tool, _| tool.name() != "carried")
            .with_middleware(async |cx: Context, next: Next| match &*cx.request().name() {
                "wait" => Err(Failure::refused("only administrators may wait")),
                "break" => Err(Failure::new("the tool is switched off")),
                _ => next.run(cx).await,
            })
            .with_middleware(RateLimit::new(3, Duration::from_secs(3600)));
        let counters = Counters::new();
        let server = driver.serve(router, ServerOptions::new().with_counters(counters.clone()));
        let client = connect(&*server.url(), config);
        // A handler's own failure is none.
        client.call_tool("fail", ()).unwrap();
        for (tool, span, words) in [
            ("wait", "tools/call wait", "only administrators"),
            ("break", "tools/call break", "switched off"),
            ("carried", "tools/call carried", "Unknown tool"),
            ("unknown", "tools/call", "Unknown tool"),
            ("echo", "tools/call echo", "rate limit"),
        ] {
            assert!(client.call_tool(tool, ()).map_or(true, |result| result.is_error()));
            record.event(SERVER, "refused", words).has(&[("gen_ai.tool.name", tool), ("parent", span)]);
        }
        assert_eq!([counters.counts().refusals(), counters.counts().errors()], [5, 6]);
    }
}

#[test]
fn the_words_on_bad_arguments_do_not_quote_them() {
    #[derive(serde::Deserialize)]
    struct Arguments {
        #[expect(dead_code)]
        count: u8,
    }
    let record = Record::start();
    let router =
        Router::new().prompt(Prompt::new("repeat"), |_: Arguments, _| Ok(GetPromptResult::default()));
    let server = Driver::Blocking.serve(router, ServerOptions::new());
    let error =
        connect(&*server.url(), Config::new()).get_prompt("repeat", json!({ "count": "confidential" }));
    assert!(error.unwrap_err().to_string().contains("confidential"));
    record.span(SERVER, "prompts/get repeat").has(&[("error.type", "-32602")]).lacks(&["confidential"]);
    assert!(!record.rest().contains("confidential"), "{}", record.rest());
}
