//! Nothing hangs: timeouts, cancellation and closing.

use mcp_proto::client::{Config, Event, Request};
use mcp_proto::{Delivery, ErrorKind, Instant, json};

use crate::scene::*;

#[test]
fn an_exchange_that_ends_without_the_reply_fails_its_call_at_once() {
    let cases = [
        (
            200,
            error(json!("server-error"), -32603, "database is down").to_string(),
            ErrorKind::Rpc,
            "database is down",
        ),
        (
            200,
            json!({ "jsonrpc": "2.0", "id": 999, "result": {} }).to_string(),
            ErrorKind::Protocol,
            "without the reply",
        ),
        (202, String::new(), ErrorKind::Protocol, "HTTP 202"),
        (200, "<html><title>Sign in</title></html>".into(), ErrorKind::Protocol, "Sign in"),
        (
            502,
            "<html><style>h1 {}</style><h1>Bad Gateway</h1>".into(),
            ErrorKind::Http,
            "HTTP 502: Bad Gateway",
        ),
        (500, event(&error(json!(null), -32603, "framed")), ErrorKind::Http, "framed"),
    ];
    let mut scene = Scene::http(Config::new()).in_session();
    for (status, body, kind, words) in cases {
        let (call, request) = scene.call_tool();
        scene.respond(&request, status, &[], body);
        scene.failure(call, kind, words);
    }
}

#[test]
fn an_error_whose_body_never_ends_still_fails_the_call() {
    let mut scene = Scene::http(Config::new()).stateless();
    let (call, request) = scene.call_tool();
    scene.head(&request, 500, &[]);
    scene.body(&request, "it went");
    scene.wait(ms(1000));
    scene.failure(call, ErrorKind::Http, "HTTP 500: it went");
    assert_eq!(scene.aborted, [request.id()]);
}

#[test]
fn a_call_returns_on_its_reply_and_its_stream_is_soon_closed() {
    let mut scene = Scene::http(Config::new()).stateless();
    let (call, request) = scene.call_tool();
    scene.head(&request, 200, &[SSE]);
    scene.body(&request, event(&request.result(text("hi"))));
    assert_eq!((&*scene.text(call), scene.aborted.len()), ("hi", 0));
    scene.wait(ms(1000));
    assert_eq!(scene.aborted, [request.id()]);
}

#[test]
fn keep_alives_and_unbidden_progress_extend_no_deadline() {
    let mut scene = Scene::http(Config::new()).in_session();
    let call = scene.call(Request::call_tool("greet", ()).with_timeout(ms(1000)).with_progress());
    let request = scene.expect("tools/call");
    let progress = json!({ "progressToken": request.params()["_meta"]["progressToken"], "progress": 1 });
    scene.head(&request, 200, &[SSE]);
    for _ in 0..4 {
        assert!(scene.is_pending(call));
        scene.body(
            &request,
            ": alive\n\n".to_owned() + &event(&notification("notifications/progress", progress.clone())),
        );
        scene.wait(ms(250));
    }
    assert_eq!(
        scene.failure(call, ErrorKind::Timeout, "\"greet\" timed out after 1s").delivery(),
        Delivery::MaybeRan
    );
    assert_eq!(scene.expect("notifications/cancelled").params()["requestId"], request.message["id"]);
    assert_eq!(scene.aborted, [request.id()]);
}

#[test]
fn progress_extends_a_deadline_up_to_the_ceiling() {
    let mut scene = Scene::stream(Config::new()).stateless();
    let call = scene.call(Request::call_tool("greet", ()).with_timeout(ms(1000)).with_max_timeout(ms(2500)));
    let token = scene.expect("tools/call").params()["_meta"]["progressToken"].to_string();
    for step in 1..=3 {
        scene.wait(ms(800));
        scene.line(notification(
            "notifications/progress",
            json!({ "progressToken": token, "progress": step }),
        ));
    }
    assert!(scene.is_pending(call));
    assert!(
        matches!(&scene.events[..], [.., Event::Progress(id, last)] if *id == call && last.progress() == 3.0)
    );
    scene.wait(ms(100));
    scene.failure(call, ErrorKind::Timeout, "2.5s");
}

#[test]
fn a_stateless_call_is_cancelled_by_hanging_up_on_http_and_by_a_message_on_a_stream() {
    let mut scene = Scene::http(Config::new()).stateless();
    let (call, request) = scene.call_tool();
    scene.drive(|client, now| client.cancel(now, call));
    scene.failure(call, ErrorKind::Cancelled, "");
    assert_eq!(scene.aborted, [request.id()]);
    scene.expect_silence();

    let mut scene = Scene::stream(Config::new()).stateless();
    let (call, request) = scene.call_tool();
    scene.drive(|client, now| client.cancel(now, call));
    assert_eq!(scene.expect("notifications/cancelled").params()["requestId"], request.message["id"]);
    scene.line(request.result(text("too late")));
    scene.failure(call, ErrorKind::Cancelled, "");
    assert!(scene.client.is_idle() && scene.events.is_empty());
}

#[test]
fn a_call_that_times_out_in_a_queue_is_never_sent() {
    let hasty = || Request::call_tool("greet", ()).with_timeout(ms(100));
    let mut scene = Scene::http(Config::new());
    let call = scene.call(hasty());
    scene.wait(ms(100));
    scene.answer("server/discover", discovered());
    assert_eq!(scene.failure(call, ErrorKind::Timeout, "while connecting").delivery(), Delivery::NotSent);
    scene.expect_silence();

    // Here it waits for a writer that is busy.
    let mut scene = Scene::stream(Config::new()).stateless();
    let call = scene.client.call(scene.now, hasty()).unwrap();
    scene.wait(ms(100));
    assert_eq!(scene.failure(call, ErrorKind::Timeout, "").delivery(), Delivery::NotSent);
    scene.expect_silence();
}

#[test]
fn connecting_is_bounded() {
    let mut scene = Scene::http(Config::new().with_connect_timeout(ms(5000)));
    let connect = scene.call(Request::connect());
    scene.wait(ms(5000));
    scene.failure(connect, ErrorKind::Timeout, "connecting timed out after 5s");
    assert_eq!(scene.aborted.len(), 2);
}

#[test]
fn closing_cancels_then_deletes_and_is_bounded() {
    let mut scene = Scene::http(Config::new()).in_session();
    let (call, _) = scene.call_tool();
    scene.drive(|client, now| client.close(now, None));
    scene.failure(call, ErrorKind::Closed, "");
    scene.accept("notifications/cancelled");
    assert_eq!(scene.expect("DELETE").headers.get("mcp-session-id"), Some("s1"));
    scene.wait(ms(4999));
    assert!(!scene.client.is_closed());
    scene.wait(ms(1));
    assert!(scene.client.is_closed() && scene.client.poll_timeout().is_none());
    assert_eq!(scene.client.call(scene.now, Request::ping()).unwrap_err().kind(), ErrorKind::Closed);
}

#[test]
fn the_end_of_a_stream_fails_its_calls_and_all_later_ones() {
    let mut scene = Scene::stream(Config::new()).in_session();
    let (answered, request) = scene.call_tool();
    let (call, _) = scene.call_tool();
    scene.drive(|client, now| client.handle_input(now, request.result(text("no line feed")).to_string()));
    scene.exit();
    assert_eq!(scene.text(answered), "no line feed");
    assert_eq!(scene.failure(call, ErrorKind::Disconnected, "it broke").delivery(), Delivery::MaybeRan);
    assert_eq!(scene.client.call(scene.now, Request::ping()).unwrap_err().delivery(), Delivery::NotSent);
}

#[test]
fn time_that_runs_backwards_stands_still() {
    let mut scene = Scene::stream(Config::new()).stateless();
    scene.client.handle_timeout(Instant::ZERO + ms(10_000));
    scene.client.call(Instant::ZERO, Request::ping().with_timeout(ms(5))).unwrap();
    assert_eq!(scene.client.poll_timeout(), Some(Instant::ZERO + ms(10_005)));
}

#[test]
fn the_earliest_deadline_of_several_closes_counts() {
    for timeouts in [[60_000, 10], [10, 60_000]] {
        for mut scene in [Scene::http(Config::new()).in_session(), Scene::stream(Config::new()).in_session()]
        {
            // Nothing is polled, so neither the DELETE nor the last lines ever leave.
            for timeout in timeouts {
                scene.client.close(scene.now, Some(ms(timeout)));
            }
            assert!(!scene.client.is_closed());
            scene.client.handle_timeout(scene.now + ms(10));
            assert!(scene.client.is_closed());
        }
    }
}
