//! Revision 2026-07-28 over HTTP.

use std::sync::atomic::Ordering::SeqCst;

use mcp_proto::json;
use mcp_proto::model::{LogLevel, LogMessage, Notification, Tool};
use mcp_proto::server::*;

use crate::harness::*;

#[test]
fn a_quick_result_is_json_that_names_its_server() {
    let reply = Harness::new(ServerOptions::new()).send(Http::stateless(call("echo")).on("ignored"));
    assert_eq!((reply.is_stream(), reply.headers.get("mcp-session-id")), (false, None));
    let meta = json!({ "io.modelcontextprotocol/serverInfo": { "name": "test", "version": "1" } });
    let result =
        json!({ "resultType": "complete", "content": [{ "type": "text", "text": "hi" }], "_meta": meta });
    assert_eq!(reply.last(), json!({ "jsonrpc": "2.0", "id": 1, "result": result }));
}

#[test]
fn a_slow_call_turns_into_a_stream_with_heartbeats() {
    let mut server = Harness::new(ServerOptions::new());
    let mut reply = server.send(Http::stateless(call("never")));
    let mut json_only = server.send(Http::stateless(call("never")).with("accept", "application/json"));
    assert_eq!(reply.status, None);
    for (wait, heartbeats) in [(1, 1), (14, 1), (1, 2), (15, 3)] {
        server.advance(seconds(wait));
        server.read(&mut reply);
        assert_eq!(reply.text, ": keep-alive\n".repeat(heartbeats));
    }
    assert_eq!((reply.is_stream(), reply.headers.get("x-accel-buffering")), (true, Some("no")));
    server.read(&mut json_only);
    assert_eq!(json_only.status, None);
}

#[test]
fn the_form_of_replies_can_be_fixed() {
    for (replies, tool, is_stream, messages) in
        [(Replies::Auto, "gate", true, 3), (Replies::Json, "gate", false, 1), (Replies::Sse, "echo", true, 1)]
    {
        let mut server = Harness::new(ServerOptions::new().with_replies(replies));
        server.open_gate();
        let reply = server.send(Http::stateless(call(tool)));
        assert_eq!(
            (reply.is_stream(), reply.messages().len(), reply.is_open()),
            (is_stream, messages, false)
        );
        assert!(reply.event_ids().is_empty());
        assert_eq!(
            server.send(Http::stateless(request("no/such", json!({})))).refusal("no/such"),
            (404, -32601)
        );
    }
}

#[test]
fn hanging_up_cancels_that_call_alone() {
    let mut server = Harness::new(ServerOptions::new());
    let [left, mut stayed] = [(); 2].map(|()| server.send(Http::stateless(call("gate"))));
    drop(left);
    // The same id from anyone else means nothing.
    assert_eq!(server.send(Http::post(cancel(1)).with("mcp-protocol-version", STATELESS)).status, Some(202));
    assert_eq!(server.jobs.len(), 1);
    server.open_gate();
    server.read(&mut stayed);
    assert_eq!((stayed.messages().len(), text_of(&stayed.last())), (3, "1"));
    assert!(server.gate.passed.load(SeqCst) == 1 && server.service.is_idle());
}

#[test]
fn headers_must_repeat_the_body() {
    let properties = json!({
        "region": { "type": "string", "x-mcp-header": "Region" },
        "n": { "type": "integer", "x-mcp-header": "N" },
        "target": { "type": "object", "properties": { "zone": { "type": "string", "x-mcp-header": "Zone" } } },
    });
    let tool = Tool::new("routed").with_input_schema(json!({ "type": "object", "properties": properties }));
    let mut server = Harness::of(Router::new().tool_with(tool, |(), _| Ok("ran")));
    let routed = |arguments| {
        Http::stateless(request("tools/call", json!({ "name": "routed", "arguments": arguments })))
    };
    let plain = || routed(json!({ "region": null }));
    for http in [
        plain(),
        routed(json!({ "target": null })),
        routed(json!({ "target": {} })),
        routed(json!({ "target": { "zone": "a" } })).with("mcp-param-zone", "a"),
        plain().with("mcp-name", "=?base64?cm91dGVk?="),
        routed(json!({ "region": "é", "n": 42 }))
            .with("mcp-param-region", "=?base64?w6k=?=")
            .with("mcp-param-n", "42.0"),
    ] {
        assert_eq!(text_of(&server.send(http).last()), "ran");
    }
    for http in [
        plain().without("mcp-protocol-version"),
        plain().with("mcp-protocol-version", SESSIONS),
        plain().without("mcp-method"),
        plain().with("mcp-method", "TOOLS/CALL"),
        plain().without("mcp-name"),
        plain().also("mcp-name", "other"),
        plain().with("mcp-param-region", "eu"),
        routed(json!({ "region": "eu" })),
        routed(json!({ "region": "é" })).with("mcp-param-region", "é"),
        routed(json!({ "n": 42 })).with("mcp-param-n", "42.5"),
        routed(json!({ "region": "42" })).with("mcp-param-region", "42.0"),
        routed(json!({ "region": "42" })).with("mcp-param-region", "42."),
        routed(json!({ "region": { "Eu": null } })),
        routed(json!({ "region": ["eu"] })),
        routed(json!({ "target": ["a"] })),
        routed(json!({ "target": { "zone": { "A": null } } })),
    ] {
        let reply = server.send(http);
        assert_eq!((reply.refusal("Header mismatch"), &reply.last()["id"]), ((400, -32020), &json!(1)));
    }
}

#[test]
fn a_request_must_describe_its_client() {
    let mut server = Harness::new(ServerOptions::new());
    let list = || Http::stateless(request("tools/list", json!({})));
    let future = list()
        .map_body(|body| body.replace(STATELESS, "2030-01-01"))
        .with("mcp-protocol-version", "2030-01-01");
    let reply = server.send(future);
    assert_eq!(reply.refusal("Unsupported"), (400, -32022));
    assert_eq!(reply.last()["error"]["data"]["supported"].as_array().unwrap().len(), 5);
    for member in ["protocolVersion", "clientCapabilities"] {
        assert_eq!(
            server.send(list().map_body(|body| body.replace(member, "other"))).refusal(member),
            (400, -32602)
        );
    }
    for method in ["initialize", "ping", "logging/setLevel", "resources/subscribe", "prompts/list"] {
        assert_eq!(server.send(Http::stateless(request(method, json!({})))).refusal(method), (404, -32601));
    }
}

#[test]
fn log_messages_go_only_to_a_request_that_asks() {
    let mut server = Harness::new(ServerOptions::new());
    for (level, messages) in [(json!(null), 1), (json!("debug"), 3), (json!("error"), 2), (json!("alert"), 1)]
    {
        let params = json!({ "name": "log", "_meta": { "io.modelcontextprotocol/logLevel": level } });
        assert_eq!(server.send(Http::stateless(request("tools/call", params))).messages().len(), messages);
    }
    let params = json!({ "_meta": { "io.modelcontextprotocol/logLevel": "loud" } });
    assert_eq!(server.ask("tools/list", params)["error"]["code"], -32602);
}

#[test]
fn a_panic_fails_its_own_call_and_tells_nothing() {
    let mut server = Harness::new(ServerOptions::new());
    let mut other = server.send(Http::stateless(call("gate")));
    let reply = server.send(Http::stateless(call("panic")));
    assert!(reply.refusal("panicked") == (200, -32603) && !reply.text.contains("secret"));
    server.open_gate();
    server.read(&mut other);
    assert!(text_of(&other.last()) == "1" && server.service.is_idle());
}

#[test]
fn a_dropped_job_fails_its_call() {
    let mut server = Harness::new(ServerOptions::new());
    let mut reply = server.send(Http::stateless(call("never")));
    server.jobs.clear();
    server.read(&mut reply);
    assert_eq!(reply.refusal("dropped"), (200, -32603));
}

#[test]
fn calls_in_flight_are_limited_to_1024() {
    let mut server = Harness::new(ServerOptions::new());
    // The jobs are put aside, so that they are not all polled again for each request.
    let mut waiting: Vec<_> =
        (0..1024).map(|_| (server.send(Http::stateless(call("never"))), server.jobs.pop())).collect();
    assert!(waiting.iter().all(|(reply, _)| reply.is_open()));
    let refused = server.send(Http::stateless(call("echo")));
    assert_eq!((refused.refusal("1024 calls").0, refused.headers.get("retry-after")), (429, Some("1")));
    waiting.pop();
    assert_eq!(text_of(&server.send(Http::stateless(call("echo"))).last()), "hi");
}

#[test]
fn notifications_past_the_backlog_are_dropped_and_the_result_is_not() {
    let options = limited(Limits::new().with_backlog(10_000));
    let mut server = Harness::build(options, |router| {
        router.tool("flood", "", |(), cx| {
            (0..1000).for_each(|_| cx.log(LogMessage::new(LogLevel::Error, "x".repeat(1000))));
            Ok("done")
        })
    });
    let params = json!({ "name": "flood", "_meta": { "io.modelcontextprotocol/logLevel": "info" } });
    let reply = server.send(Http::stateless(request("tools/call", params)));
    assert_eq!((reply.messages().len(), text_of(&reply.last())), (11, "done"));
}

fn listen(wants: serde_json::Value) -> Http {
    Http::stateless(request("subscriptions/listen", json!({ "notifications": wants })))
}

#[test]
fn a_listener_hears_what_it_asked_for_and_what_is_meant_for_it() {
    let notifier = Notifier::new();
    let mut server =
        Harness::build(with_tokens().with_replies(Replies::Json), |it| it.with_notifier(notifier.clone()));
    let wants = json!({ "toolsListChanged": true, "promptsListChanged": true, "resourceSubscriptions": ["test://a"] });
    let [mut ann, mut bob] = ["ann", "bob"].map(|caller| server.send(listen(wants.clone()).by(caller)));
    let honoured = json!({ "toolsListChanged": true, "resourceSubscriptions": ["test://a"] });
    assert_eq!(ann.last()["params"]["notifications"], honoured);

    notifier.notify(Notification::resources_changed());
    notifier.notify(Notification::resource_updated("test://b"));
    notifier.notify(Notification::tools_changed());
    notifier.notify_caller("ann", Notification::resource_updated("test://a"));
    server.read(&mut ann);
    server.read(&mut bob);
    assert_eq!((ann.messages().len(), &ann.last()["params"]["uri"]), (3, &json!("test://a")));
    let tag = json!({ "_meta": { "io.modelcontextprotocol/subscriptionId": 1 } });
    assert_eq!(
        bob.messages()[1..],
        [json!({ "jsonrpc": "2.0", "method": "notifications/tools/list_changed", "params": tag })]
    );
}

#[test]
fn listeners_are_limited_apart_from_calls() {
    let options = limited(Limits::new().with_listeners(2).with_calls(1));
    let mut server = Harness::build(options, |router| router.with_notifier(Notifier::new()));
    let [first, _second] = [(); 2].map(|()| server.send(listen(json!({}))));
    assert_eq!(server.send(listen(json!({}))).refusal("2 subscription streams").0, 429);
    assert_eq!(server.send(Http::stateless(call("echo"))).status, Some(200));
    drop(first);
    let greedy = server.send(listen(json!({ "resourceSubscriptions": ["x".repeat(64 << 10)] })));
    assert_eq!(greedy.refusal("65536 bytes").1, -32602);
    assert!(server.send(listen(json!({}))).is_open());
}

#[test]
fn draining_ends_listeners_and_refuses_new_work_while_calls_finish() {
    let mut server = Harness::new(ServerOptions::new());
    let (mut listener, mut running) =
        (server.send(listen(json!({}))), server.send(Http::stateless(call("gate"))));
    server.service.drain();
    server.read(&mut listener);
    assert_eq!((listener.is_open(), &listener.last()["result"]["resultType"]), (false, &json!("complete")));
    for http in [
        Http::stateless(call("echo")),
        listen(json!({})),
        Http::post(initialize(SESSIONS)),
        Http::new("GET", "/sse"),
    ] {
        assert_eq!(server.send(http).refusal("shutting down").0, 503);
    }
    assert!(!server.service.is_idle());
    server.open_gate();
    server.read(&mut running);
    assert!(text_of(&running.last()) == "1" && server.service.abort().is_ok());
}

#[test]
fn a_ping_needs_meta_too() {
    let ping = Http::post(request("ping", json!({}))).with("mcp-protocol-version", STATELESS);
    assert_eq!(Harness::new(ServerOptions::new()).send(ping).refusal("protocolVersion"), (400, -32602));
}

#[test]
fn a_change_carries_its_own_members_beside_the_subscriptions_id() {
    let notifier = Notifier::new();
    let mut server = Harness::build(with_tokens(), |it| it.with_notifier(notifier.clone()));
    let mut ann = server.send(listen(json!({ "toolsListChanged": true })).by("ann"));
    let stale = json!({ "io.modelcontextprotocol/subscriptionId": 9, "x/trace": "t" });
    let change = mcp_proto::model::ListChange::default().with_extra("_meta", stale).with_extra("tool", "add");
    notifier.notify(Notification::ToolsChanged(change));
    server.read(&mut ann);
    let meta = json!({ "io.modelcontextprotocol/subscriptionId": 1, "x/trace": "t" });
    assert_eq!(ann.last()["params"], json!({ "_meta": meta, "tool": "add" }));
}
