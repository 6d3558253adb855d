//! What is sent a second time, and what a lost session costs.

use mcp_proto::client::{Config, ExchangeEnd, Request};
use mcp_proto::model::{LogLevel, Subscription};
use mcp_proto::{Delivery, ErrorKind, json};

use crate::scene::*;

type Fault = fn(&mut Scene, &Sent);

const UNKNOWN_OUTCOMES: [Fault; 4] = [
    |scene, request| scene.end(request, ExchangeEnd::Broken(broken())),
    |scene, request| scene.respond(request, 200, &[SSE], ": working\n\n"),
    |scene, request| scene.respond(request, 502, &[], ""),
    |scene, request| {
        scene.head(request, 200, &[JSON]);
        scene.body(request, r#"{"jsonrpc":"#);
        scene.end(request, ExchangeEnd::Broken(broken()));
    },
];

#[test]
fn a_tool_is_not_sent_again_after_an_unknown_outcome() {
    for (fault, kind) in UNKNOWN_OUTCOMES.into_iter().zip([
        ErrorKind::Disconnected,
        ErrorKind::Disconnected,
        ErrorKind::Http,
        ErrorKind::Disconnected,
    ]) {
        for mut scene in [Scene::http(Config::new()).stateless(), Scene::http(Config::new()).in_session()] {
            let (call, request) = scene.call_tool();
            fault(&mut scene, &request);
            assert_eq!(scene.failure(call, kind, "").delivery(), Delivery::MaybeRan);
            scene.wait(ms(120_000));
            scene.expect_silence();
        }
    }
}

#[test]
fn reads_and_tools_that_opted_in_are_sent_once_more_with_a_new_id() {
    for fault in UNKNOWN_OUTCOMES {
        let mut scene = Scene::http(Config::new()).stateless();
        let call = scene.call(Request::call_tool("greet", ()).idempotent());
        let first = scene.expect("tools/call");
        fault(&mut scene, &first);
        assert_ne!(scene.answer("tools/call", text("again")).message["id"], first.message["id"]);
        assert_eq!(scene.text(call), "again");

        let read = scene.call(Request::read_resource("file:///a"));
        for _ in 0..2 {
            let request = scene.expect("resources/read");
            fault(&mut scene, &request);
        }
        assert!(!scene.is_pending(read));
        scene.expect_silence();
    }
}

#[test]
fn an_error_says_whether_the_request_may_have_run() {
    let cases: [(Fault, ErrorKind, Delivery); 5] = [
        (
            |scene, request| scene.end(request, ExchangeEnd::NotSent(broken())),
            ErrorKind::Disconnected,
            Delivery::NotSent,
        ),
        (|scene, request| scene.respond(request, 429, &[], ""), ErrorKind::Http, Delivery::Refused),
        (|scene, request| scene.respond(request, 500, &[], ""), ErrorKind::Http, Delivery::MaybeRan),
        (
            |scene, request| scene.reply(request, request.error(-32601, "no")),
            ErrorKind::Rpc,
            Delivery::Refused,
        ),
        (
            |scene, request| scene.reply(request, request.error(-32603, "no")),
            ErrorKind::Rpc,
            Delivery::MaybeRan,
        ),
    ];
    let mut scene = Scene::http(Config::new()).in_session();
    for (fault, kind, delivery) in cases {
        let (call, request) = scene.call_tool();
        fault(&mut scene, &request);
        assert_eq!(scene.failure(call, kind, "").delivery(), delivery);
    }
}

#[test]
fn each_form_of_expiry_gets_a_new_session_and_one_resend() {
    let forms = [
        (404, String::new()),
        (404, error(json!(null), -32001, "Session not found").to_string()),
        (400, error(json!(null), -32000, "Bad Request: No valid session ID provided").to_string()),
        (400, r#"{"error": "Invalid SESSION"}"#.into()),
        (401, "Unauthorized: Session not found".into()),
    ];
    for (status, body) in forms {
        let mut scene = Scene::http(Config::new()).in_session();
        let (call, request) = scene.call_tool();
        scene.respond(&request, status, &[], &body);
        scene.accept_initialize("s2");
        let again = scene.expect("tools/call");
        assert_eq!(again.headers.get("mcp-session-id"), Some("s2"));
        scene.respond(&again, status, &[], &body);
        assert_eq!(scene.failure(call, ErrorKind::SessionLost, "").delivery(), Delivery::Refused);
        scene.expect_silence();
    }
}

#[test]
fn other_refusals_end_no_session() {
    let mut scene = Scene::http(Config::new()).in_session();
    let (call, request) = scene.call_tool();
    scene.respond(&request, 401, &[("WWW-Authenticate", "Bearer")], "your session has expired");
    scene.failure(call, ErrorKind::Unauthorized, "401");
    let (call, request) = scene.call_tool();
    scene.respond(&request, 400, &[JSON], request.error(-32602, "session_name is required").to_string());
    scene.failure(call, ErrorKind::Rpc, "session_name");
    let (call, request) = scene.call_tool();
    scene.respond(&request, 404, &[JSON], request.error(-32601, "Method not found").to_string());
    scene.failure(call, ErrorKind::Rpc, "Method not found");
    assert_eq!(scene.call_tool().1.headers.get("mcp-session-id"), Some("s1"));
}

#[test]
fn calls_share_one_new_handshake_which_restores_their_settings() {
    let mut scene = Scene::http(Config::new()).in_session();
    scene.call(Request::subscribe(Subscription::resource("file:///a")));
    scene.answer("resources/subscribe", json!({}));
    scene.call(Request::set_log_level(LogLevel::Warning));
    scene.answer("logging/setLevel", json!({}));

    let calls = [scene.call_tool(), scene.call_tool(), scene.call_tool()];
    scene.respond(&calls[0].1, 404, &[], "");
    scene.respond(&calls[1].1, 404, &[], "");
    scene.accept_initialize("s2");
    assert_eq!(scene.answer("logging/setLevel", json!({})).params()["level"], "warning");
    assert_eq!(scene.answer("resources/subscribe", json!({})).params()["uri"], "file:///a");
    // A late refusal of the old session does not end the new one.
    scene.respond(&calls[2].1, 404, &[], "");
    for (call, _) in calls {
        assert_eq!(scene.answer("tools/call", text("done")).headers.get("mcp-session-id"), Some("s2"));
        assert_eq!(scene.text(call), "done");
    }
    assert!(scene.client.is_idle());
}

#[test]
fn a_cut_stream_is_resumed_after_the_servers_pause() {
    for (retry, pause) in [("retry: 1\n", 250), ("", 250), ("retry: 3000\n", 3000)] {
        let mut scene = Scene::http(Config::new()).in_session();
        let (call, request) = scene.call_tool();
        scene.respond(&request, 200, &[SSE], format!("id: e1\n{retry}data:\n\nid: unfinished\n"));
        assert_eq!(scene.await_request(), ms(pause));
        let get = scene.expect("GET");
        assert_eq!(
            (get.headers.get("last-event-id"), get.headers.get("mcp-session-id")),
            (Some("e1"), Some("s1"))
        );
        scene.respond(&get, 200, &[SSE], event(&request.result(text("resumed"))));
        assert_eq!(scene.text(call), "resumed");
    }
}

#[test]
fn a_resumption_that_is_refused_or_brings_nothing_fails_the_call() {
    for (status, attempts) in [(404, 1), (405, 1), (503, 3), (200, 3)] {
        let mut scene = Scene::http(Config::new()).in_session();
        let (call, request) = scene.call_tool();
        scene.respond(&request, 200, &[SSE], "id: e1\ndata:\n\n");
        for _ in 0..attempts {
            scene.await_request();
            let get = scene.expect("GET");
            scene.respond(&get, status, &[SSE], "");
        }
        assert_eq!(
            scene.failure(call, ErrorKind::Disconnected, "could not be resumed").delivery(),
            Delivery::MaybeRan
        );
        scene.expect_silence();
    }
}

#[test]
fn a_stateless_stream_is_never_resumed() {
    let mut scene = Scene::http(Config::new()).stateless();
    let (call, request) = scene.call_tool();
    scene.respond(&request, 200, &[SSE], "id: e1\ndata:\n\n");
    scene.failure(call, ErrorKind::Disconnected, "before its reply");
}

#[test]
fn a_parse_error_on_a_shared_stream_proves_no_refusal_even_with_the_calls_id() {
    let mut scene = Scene::stream(Config::new()).in_session();
    let (call, request) = scene.call_tool();
    scene.line(request.error(-32700, "Parse error"));
    assert_eq!(scene.failure(call, ErrorKind::Rpc, "Parse error").delivery(), Delivery::MaybeRan);
}

#[test]
fn a_lost_initialized_is_sent_again_and_a_session_that_never_takes_it_is_dropped() {
    let mut scene = Scene::http(Config::new().with_protocol_version("2025-11-25".into()));
    let lose_initialized = |scene: &mut Scene, status| {
        let initialize = scene.expect("initialize");
        let reply = initialize.result(initialized("2025-11-25")).to_string();
        scene.respond(&initialize, 200, &[JSON, ("Mcp-Session-Id", "s1")], reply);
        let notice = scene.expect("notifications/initialized");
        scene.respond(&notice, status, &[], "");
    };
    scene.call(Request::connect());
    lose_initialized(&mut scene, 502);
    let mut repeats = 0;
    loop {
        scene.await_request();
        let request = scene.next();
        match request.verb {
            "POST" => repeats += 1,
            "GET" => continue,
            _ => break,
        }
        scene.respond(&request, 502, &[], "");
    }
    assert_eq!((repeats, scene.warnings().len()), (4, 1));

    scene.call(Request::list_tools());
    lose_initialized(&mut scene, 429);
    assert_eq!(scene.await_request(), ms(250));
    scene.accept("notifications/initialized");
    scene.expect("GET");
    scene.expect("tools/list");

    // A server that cannot take notifications at all is used as it is.
    for status in [400, 404, 500] {
        let mut scene = Scene::http(Config::new().with_protocol_version("2025-11-25".into()));
        scene.call(Request::list_tools());
        lose_initialized(&mut scene, status);
        scene.expect("GET");
        assert_eq!(scene.expect("tools/list").headers.get("mcp-session-id"), Some("s1"));
    }
}

#[test]
fn an_answer_is_repeated_after_an_unknown_outcome_and_a_notification_only_after_a_refusal() {
    let mut scene = Scene::http(Config::new());
    let get = scene.open_session().unwrap();
    scene.head(&get, 200, &[SSE]);
    scene.body(&get, event(&json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" })));
    let answer = scene.expect("response");
    scene.respond(&answer, 502, &[], "");
    assert_eq!(scene.await_request(), ms(250));
    assert_eq!(scene.accept("response").text, answer.text);

    scene.call(Request::notification("x/ring", ()));
    for status in [429, 502] {
        let notice = scene.expect("x/ring");
        scene.respond(&notice, status, &[], "");
        scene.wait(ms(5000));
    }
    scene.expect_silence();
}

#[test]
fn retries_wait_as_long_as_the_server_asks() {
    let mut scene = Scene::http(Config::new());
    let mut get = scene.open_session().unwrap();
    for (asked, pause) in [("20", 20_000), ("Fri, 31 Dec 1999 23:59:59 GMT", 0)] {
        scene.call(Request::list_tools());
        let request = scene.expect("tools/list");
        scene.respond(&request, 503, &[("Retry-After", asked)], "");
        assert_eq!(scene.await_request(), ms(pause));
        scene.answer("tools/list", json!({}));
    }
    let call = scene.call(Request::list_tools());
    let request = scene.expect("tools/list");
    scene.respond(&request, 503, &[("Retry-After", "120")], "");
    scene.failure(call, ErrorKind::Http, "503");

    for (asked, pause) in [("120", 120_000), ("99999999", 600_000)] {
        scene.respond(&get, 503, &[("Retry-After", asked)], "");
        assert!((ms(pause)..ms(pause + 250)).contains(&scene.await_request()));
        get = scene.expect("GET");
    }
}

#[test]
fn a_new_session_hears_of_no_cancellation_for_the_last() {
    let mut scene = Scene::http(Config::new()).in_session();
    let [(old, request), (_, refused)] = [scene.call_tool(), scene.call_tool()];
    scene.respond(&refused, 404, &[], "");
    scene.accept_initialize("s2");
    scene.expect("tools/call");
    scene.drive(|client, now| client.cancel(now, old));
    assert!(scene.aborted.contains(&request.id()));
    scene.expect_silence();
}

#[test]
fn a_call_on_a_lost_session_ends_soon_unless_its_stream_shows_life() {
    let mut scene = Scene::http(Config::new()).in_session();
    let [(silent, stream), (unanswered, _), (alive, live_stream), (_, refused)] =
        [(); 4].map(|()| scene.call_tool());
    scene.head(&stream, 200, &[SSE]);
    scene.head(&live_stream, 200, &[SSE]);
    scene.respond(&refused, 404, &[], "");
    let get = scene.accept_initialize("s2").unwrap();
    scene.respond(&get, 405, &[], "");
    scene.answer("tools/call", text("again"));

    scene.wait(ms(7000));
    scene.body(&live_stream, ": working\n\n");
    assert!(scene.is_pending(silent));
    scene.wait(ms(1000));
    for call in [silent, unanswered] {
        let error = scene.failure(call, ErrorKind::Disconnected, "the session ended");
        assert_eq!(error.delivery(), Delivery::MaybeRan);
    }
    scene.body(&live_stream, event(&live_stream.result(text("late"))));
    assert!(scene.text(alive) == "late" && scene.aborted.contains(&stream.id()));
    scene.expect_silence();
}
