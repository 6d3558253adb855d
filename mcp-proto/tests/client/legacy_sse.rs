//! The HTTP+SSE transport.

use mcp_proto::client::{Config, Endpoint, ExchangeEnd, Request, Transport};
use mcp_proto::model::{Subscription, Version};
use mcp_proto::{Delivery, ErrorKind};

use crate::scene::*;

fn pinned() -> Endpoint {
    Endpoint::new("http://server.test/prefix/sse").with_transport(Transport::Sse)
}

fn announce(scene: &mut Scene, endpoint: &str) -> Sent {
    let stream = scene.expect("GET");
    scene.head(&stream, 200, &[SSE]);
    scene.body(&stream, format!("event: endpoint\r\ndata: {endpoint}\r\n\r\n"));
    stream
}

/// Gives the stream, and where `initialize` was posted.
fn open(scene: &mut Scene, endpoint: &str) -> (Sent, String) {
    let stream = announce(scene, endpoint);
    let initialize = scene.accept("initialize");
    scene.body(&stream, event(&initialize.result(initialized("2024-11-05"))));
    scene.accept("notifications/initialized");
    (stream, initialize.url)
}

#[test]
fn a_bare_url_falls_back_and_is_never_probed_inside_the_stream() {
    for status in [400, 404, 405] {
        let mut scene = Scene::http(Config::new());
        let call = scene.call(Request::call_tool("greet", ()));
        for method in ["server/discover", "initialize"] {
            let request = scene.expect(method);
            scene.respond(&request, status, &[], "no");
        }
        let (stream, _) = open(&mut scene, "/messages/?session_id=1");
        let request = scene.accept("tools/call");
        scene.body(&stream, event(&request.result(text("hi"))));
        assert_eq!((&*scene.text(call), scene.version()), ("hi", Version::V2024_11_05));
    }
}

#[test]
fn a_server_that_opens_its_stream_for_a_post_is_recognised() {
    let mut scene = Scene::http(Config::new());
    let connect = scene.call(Request::connect());
    let probe = scene.expect("server/discover");
    scene.head(&probe, 200, &[SSE]);
    scene.body(&probe, "event: endpoint\ndata: /messages\n\n");
    open(&mut scene, "/messages");
    scene.result(connect);
    assert_eq!(scene.aborted, [probe.id()]);
}

#[test]
fn a_url_that_is_neither_reports_both_attempts() {
    let mut scene = Scene::http(Config::new());
    let connect = scene.call(Request::connect());
    for (what, status) in [("server/discover", 404), ("initialize", 404), ("GET", 405)] {
        let request = scene.expect(what);
        scene.respond(&request, status, &[], "");
    }
    scene.failure(connect, ErrorKind::Http, "HTTP 404; and as HTTP+SSE, the server answered HTTP 405");
    scene.stateless();
}

#[test]
fn the_endpoint_is_a_url_reference() {
    for (announced, url) in [
        ("/messages?s=1", "http://server.test/messages?s=1"),
        ("messages?s=1", "http://server.test/prefix/messages?s=1"),
        ("?s=1", "http://server.test/prefix/sse?s=1"),
        ("http://server.test:80/m", "http://server.test/m"),
    ] {
        let mut scene = Scene::at(pinned(), Config::new());
        scene.call(Request::connect());
        assert_eq!(open(&mut scene, announced).1, url);
    }
}

#[test]
fn an_endpoint_on_another_origin_is_refused_unless_it_is_overridden() {
    let mut scene = Scene::at(pinned(), Config::new());
    let connect = scene.call(Request::connect());
    announce(&mut scene, "http://internal.test:8000/messages/?s=1");
    scene.failure(connect, ErrorKind::Protocol, "http://internal.test:8000");
    scene.expect_silence();

    let mut scene = Scene::at(pinned().with_message_url("/prefix/messages/"), Config::new());
    scene.call(Request::connect());
    assert_eq!(
        open(&mut scene, "http://internal.test:8000/messages/?s=1").1,
        "http://server.test/prefix/messages/?s=1"
    );
}

#[test]
fn a_new_stream_is_a_new_session() {
    let mut scene = Scene::at(pinned(), Config::new());
    let call = scene.call(Request::call_tool("greet", ()));
    let (stream, _) = open(&mut scene, "/m?s=1");
    scene.accept("tools/call");
    scene.end(&stream, ExchangeEnd::Complete);
    assert_eq!(scene.failure(call, ErrorKind::Disconnected, "").delivery(), Delivery::MaybeRan);
    scene.expect_silence();

    scene.call(Request::list_tools());
    open(&mut scene, "/m?s=2");
    assert_eq!(scene.expect("tools/list").url, "http://server.test/m?s=2");
}

#[test]
fn a_forgotten_session_resends_the_refused_call_and_fails_those_that_were_taken() {
    let mut scene = Scene::at(pinned(), Config::new());
    let taken = scene.call(Request::call_tool("greet", ()));
    open(&mut scene, "/m?s=1");
    scene.accept("tools/call");
    let (refused, request) = scene.call_tool();
    scene.respond(&request, 404, &[], "Could not find session");
    assert_eq!(scene.failure(taken, ErrorKind::Disconnected, "").delivery(), Delivery::MaybeRan);

    let (stream, _) = open(&mut scene, "/m?s=2");
    let request = scene.accept("tools/call");
    scene.body(&stream, event(&request.result(text("hi"))));
    assert_eq!(scene.text(refused), "hi");
}

#[test]
fn a_call_that_outlives_its_stream_leaves_no_cancellation_behind() {
    let mut scene = Scene::at(pinned(), Config::new());
    let unanswered = scene.call(Request::call_tool("greet", ()));
    open(&mut scene, "/m?s=1");
    scene.expect("tools/call");
    let (_, refused) = scene.call_tool();
    scene.respond(&refused, 404, &[], "");
    let stream = scene.expect("GET");
    scene.respond(&stream, 400, &[], "");
    scene.wait(ms(60_000));
    assert!(!scene.is_pending(unanswered) && scene.client.is_idle());
}

#[test]
fn a_subscriber_returns_after_the_streams_retry_and_a_long_life_resets_its_backoff() {
    let mut scene = Scene::at(pinned(), Config::new());
    scene.call(Request::subscribe(Subscription::lists()));
    for (last_words, pause) in [("", 250), ("", 250), ("retry: 60000\n\n", 60_000)] {
        let (stream, _) = open(&mut scene, "/m");
        scene.wait(ms(5000));
        scene.body(&stream, last_words);
        scene.end(&stream, ExchangeEnd::Complete);
        assert_eq!(scene.await_request(), ms(pause));
    }
}

/// A call has timed out on a stream that stayed silent. Gives the stream, and the ping that follows.
fn pinging(scene: &mut Scene) -> (Sent, Sent) {
    scene.call(Request::call_tool("greet", ()).with_timeout(ms(3000)));
    let (stream, _) = open(scene, "/m?s=1");
    scene.accept("tools/call");
    scene.wait(ms(3000));
    scene.accept("notifications/cancelled");
    (stream, scene.expect("ping"))
}

#[test]
fn a_stream_that_does_not_answer_an_accepted_ping_is_replaced() {
    let mut scene = Scene::at(pinned(), Config::new());
    let (stream, ping) = pinging(&mut scene);
    scene.respond(&ping, 202, &[], "");
    let waiting = scene.call(Request::call_tool("greet", ()));
    scene.accept("tools/call");
    scene.wait(ms(5000));
    let error = scene.failure(waiting, ErrorKind::Disconnected, "event stream is dead");
    assert!(error.delivery() == Delivery::MaybeRan && scene.aborted.contains(&stream.id()));

    scene.call(Request::list_tools());
    open(&mut scene, "/m?s=2");
    assert_eq!(scene.expect("tools/list").url, "http://server.test/m?s=2");
}

#[test]
fn a_slow_tool_or_a_busy_server_keeps_its_stream() {
    for is_busy in [false, true] {
        let mut scene = Scene::at(pinned(), Config::new());
        let (stream, ping) = pinging(&mut scene);
        scene.wait(ms(if is_busy { 20_000 } else { 0 }));
        scene.respond(&ping, 202, &[], "");
        scene.body(&stream, event(&ping.result(mcp_proto::json!({}))));
        scene.wait(ms(600_000));
        scene.expect_silence();
        assert!(scene.aborted.is_empty() && scene.client.is_idle());
    }
}

#[test]
fn an_idle_subscriber_finds_out_that_its_stream_is_dead() {
    let mut scene = Scene::at(pinned(), Config::new());
    scene.call(Request::subscribe(Subscription::lists()));
    let (stream, _) = open(&mut scene, "/m?s=1");
    scene.wait(ms(50_000));
    scene.body(&stream, ": still here\n\n");
    assert_eq!(scene.await_request(), ms(60_000));
    scene.accept("ping");
    assert_eq!(scene.await_request(), ms(5250));
    open(&mut scene, "/m?s=2");
}

#[test]
fn a_subscriber_does_not_ping_a_server_that_is_busy_with_its_call() {
    let mut scene = Scene::at(pinned(), Config::new());
    scene.call(Request::subscribe(Subscription::lists()));
    let (stream, _) = open(&mut scene, "/m?s=1");
    let call = scene.call(Request::call_tool("greet", ()).with_timeout(ms(600_000)));
    let post = scene.expect("tools/call");
    scene.respond(&post, 202, &[], "");
    scene.wait(ms(300_000));
    scene.expect_silence();
    scene.body(&stream, event(&post.result(text("hi"))));
    assert_eq!(scene.text(call), "hi");
    assert_eq!(scene.await_request(), ms(60_000));
}

#[test]
fn a_servers_inner_address_gives_only_the_path() {
    for (own, announced) in [
        ("http://127.0.0.1:9000", "http://0.0.0.0:8000"),
        ("http://server.test", "http://[::]:8000"),
        ("http://server.test", "http://localhost:8000"),
        ("http://127.0.0.1:8000", "http://localhost:8000"),
        ("https://server.test", "http://server.test"),
    ] {
        let mut scene =
            Scene::at(Endpoint::new(&format!("{own}/sse")).with_transport(Transport::Sse), Config::new());
        scene.call(Request::connect());
        assert_eq!(open(&mut scene, &format!("{announced}//m/?s=1")).1, format!("{own}//m/?s=1"));
    }
    let mut scene =
        Scene::at(Endpoint::new("http://127.0.0.1:1/sse").with_transport(Transport::Sse), Config::new());
    let connect = scene.call(Request::connect());
    announce(&mut scene, "http://127.0.0.1:2/m");
    let error = scene.failure(connect, ErrorKind::Protocol, "another origin");
    assert_eq!(error.remedy(), Some(mcp_proto::Remedy::MessageUrl));
}

#[test]
fn a_stream_that_announces_nothing_is_named_in_the_timeout() {
    let mut scene = Scene::at(pinned(), Config::new());
    let calls = [scene.call(Request::connect()), scene.call(Request::ping().with_timeout(ms(1000)))];
    let stream = scene.expect("GET");
    scene.head(&stream, 200, &[SSE]);
    scene.wait(ms(120_000));
    for call in calls {
        let error = scene.failure(call, ErrorKind::Timeout, "no endpoint event");
        assert_eq!(error.remedy(), Some(mcp_proto::Remedy::Transport));
    }

    // The next attempt is judged afresh.
    let connect = scene.call(Request::connect());
    scene.wait(ms(120_000));
    assert_eq!(scene.failure(connect, ErrorKind::Timeout, "").remedy(), None);
}
