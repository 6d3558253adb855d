//! What HTTP servers get loosely right.

use mcp_proto::client::{Config, Endpoint, ExchangeEnd, Request};
use mcp_proto::codec::Url;
use mcp_proto::{Delivery, ErrorKind};

use crate::scene::*;

pub fn gzip(data: &[u8]) -> Vec<u8> {
    let with_a_name = b"\x1f\x8b\x08\x08\0\0\0\0\0\x03reply.json\0";
    [with_a_name, &*miniz_oxide::deflate::compress_to_vec(data, 6), &[0; 8]].concat()
}

#[test]
fn any_success_takes_a_notification_and_requests_wait_for_initialized() {
    for (status, body) in [(200, "{}"), (200, "OK"), (202, "Accepted"), (204, "")] {
        let mut scene = Scene::http(Config::new().with_protocol_version("2025-11-25".into()));
        scene.call(Request::list_tools());
        scene.answer("initialize", initialized("2025-11-25"));
        let notice = scene.expect("notifications/initialized");
        scene.expect_silence();
        scene.respond(&notice, status, &[JSON], body);
        scene.expect("GET");
        scene.expect("tools/list");
        assert!(scene.warnings().is_empty());
    }
}

#[test]
fn media_types_compare_without_case_or_parameters_and_may_be_wrong() {
    let mut scene = Scene::http(Config::new()).stateless();
    for (media_type, is_framed) in [
        ("Text/Event-Stream ; charset=UTF-8", true),
        ("APPLICATION/JSON;charset=utf-8", false),
        ("text/plain", false),
        ("application/json", true),
    ] {
        let (call, request) = scene.call_tool();
        let reply = request.result(text("hi"));
        scene.respond(
            &request,
            200,
            &[("CONTENT-TYPE", media_type)],
            if is_framed { event(&reply) } else { reply.to_string() },
        );
        assert_eq!(scene.text(call), "hi");
    }
}

#[test]
fn json_under_the_media_type_of_a_stream_is_read() {
    let mut scene = Scene::http(Config::new()).stateless();
    let (call, request) = scene.call_tool();
    scene.respond(&request, 200, &[SSE], format!("{}\n", request.result(text("hi"))));
    assert_eq!(scene.text(call), "hi");
}

#[test]
fn gzip_is_decoded_and_other_encodings_are_named() {
    let mut scene = Scene::http(Config::new()).stateless();
    let (call, request) = scene.call_tool();
    let reply = event(&request.result(text("unpacked")));
    let two_members = [gzip(&reply.as_bytes()[..9]), gzip(&reply.as_bytes()[9..])].concat();
    scene.respond(&request, 200, &[SSE, ("Content-Encoding", "GZIP")], two_members);
    assert_eq!(scene.text(call), "unpacked");

    for (encoding, words) in [("br", "\"br\""), ("gzip", "damaged")] {
        let (call, request) = scene.call_tool();
        scene.respond(&request, 200, &[JSON, ("Content-Encoding", encoding)], "not compressed");
        scene.failure(call, ErrorKind::Protocol, words);
    }
}

#[test]
fn every_request_has_a_user_agent_and_the_callers_headers_but_the_protocols_win() {
    let endpoint = Endpoint::new(URL)
        .with_header(" X-Key ", " k ")
        .with_header("Accept", "text/html")
        .with_header("content-type", "a/b");
    let mut scene = Scene::at(endpoint, Config::new());
    let get = scene.open_session().unwrap();
    let (_, post) = scene.call_tool();
    for request in [&get, &post] {
        assert!(request.headers.get("user-agent").unwrap().starts_with("mcp-proto/"));
        assert_eq!(request.headers.get("x-key"), Some("k"));
        assert_eq!(request.headers.get("accept-encoding"), Some("identity"));
    }
    assert_eq!(post.headers.get("accept"), Some("application/json, text/event-stream"));
    assert_eq!(post.headers.get("content-type"), Some("application/json"));
}

#[test]
fn a_redirect_on_the_same_origin_keeps_the_request() {
    for (status, location, target, is_remembered) in [
        (307, "/mcp/", "http://server.test/mcp/", true),
        (307, "HTTP://Server.test:80/v2/../elsewhere", "http://server.test/elsewhere", false),
        (308, "moved?x=1", "http://server.test/moved?x=1", true),
    ] {
        let mut scene = Scene::http(Config::new()).in_session();
        let (call, first) = scene.call_tool();
        scene.respond(&first, status, &[("Location", location)], "");
        let second = scene.answer("tools/call", text("there"));
        assert_eq!((&*second.url, &second.text, &second.headers), (target, &first.text, &first.headers));
        assert_eq!(scene.text(call), "there");
        assert_eq!(scene.call_tool().1.url, if is_remembered { target } else { URL });
    }
}

#[test]
fn other_redirects_are_refused_by_name() {
    let mut scene = Scene::http(Config::new()).in_session();
    for (status, location, words) in [
        (307, "http://other.test/mcp", "http://other.test"),
        (307, "//server.test:81/mcp", "http://server.test:81"),
        (308, "https://server.test/mcp", "https://server.test"),
        (307, "http://server.test@other.test/", "http://other.test"),
        (307, "file:///etc/passwd", "invalid URL"),
        (302, "/login", "/login"),
    ] {
        let (call, request) = scene.call_tool();
        scene.respond(&request, status, &[("Location", location)], "");
        assert_eq!(scene.failure(call, ErrorKind::Http, words).delivery(), Delivery::Refused);
        scene.expect_silence();
    }

    let call = scene.call(Request::call_tool("greet", ()));
    for _ in 0..6 {
        let request = scene.expect("tools/call");
        scene.respond(&request, 307, &[("Location", "/round")], "");
    }
    scene.failure(call, ErrorKind::Http, "limit of 5 redirects");
}

#[test]
fn events_that_are_no_messages_are_skipped() {
    let mut scene = Scene::http(Config::new()).in_session();
    let (call, request) = scene.call_tool();
    let noise =
        ": hi\n\nid: 0\ndata:\n\nevent: ping\ndata: 12:00\n\ndata: [DONE]\n\ndata: {\"status\":1}\n\n";
    scene.respond(&request, 200, &[SSE], noise.to_owned() + &event(&request.result(text("hi"))));
    assert_eq!(scene.text(call), "hi");
}

#[test]
fn reports_about_stale_exchanges_are_ignored() {
    let mut scene = Scene::http(Config::new()).in_session();
    let (call, request) = scene.call_tool();
    scene.reply(&request, request.result(text("once")));
    scene.respond(&request, 404, &[], "");
    scene.end(&request, ExchangeEnd::Broken(broken()));
    scene.line("for another transport");
    assert_eq!(scene.text(call), "once");
    scene.expect_silence();
}

#[test]
fn urls_are_normalised_or_refused_with_the_cause() {
    for (text, normal) in [
        (" HTTP://Example.COM:80 ", "http://example.com/"),
        ("https://u:p@[::1]:8443/a b/é?q=[1]|50%#part", "https://[::1]:8443/a%20b/%C3%A9?q=%5B1%5D%7C50%25"),
        ("http://h/a\r\nHost: b", "http://h/a%0D%0AHost:%20b"),
    ] {
        assert_eq!(text.parse::<Url>().unwrap().as_str(), normal);
    }
    for (text, words) in [
        ("localhost:80/mcp", "http://"),
        ("ws://h", "http://"),
        ("http:///mcp", "no host"),
        ("http://h:99999", "port"),
        ("http://bücher.test", "xn--"),
    ] {
        assert!(text.parse::<Url>().unwrap_err().to_string().contains(words), "{text}");
    }
}

#[test]
fn a_redirect_that_only_changes_the_slash_stays_on_the_origin() {
    for (from, status, location, to) in [
        ("/mcp", 307, "http://server.test/mcp/", "/mcp/"),
        ("/mcp/?a=1", 308, "http://10.0.0.7:8000/mcp?a=1", "/mcp?a=1"),
        ("/mcp", 301, "/mcp/", "/mcp/"),
    ] {
        let url = |target| format!("https://server.test{target}");
        let mut scene = Scene::at(mcp_proto::client::Endpoint::new(&url(from)), Config::new()).stateless();
        let (_, first) = scene.call_tool();
        scene.respond(&first, status, &[("Location", location)], "");
        let second = scene.expect("tools/call");
        assert_eq!((&second.url, second.verb, &second.text), (&url(to), "POST", &first.text));

        let (call, request) = scene.call_tool();
        scene.respond(&request, 307, &[("Location", "http://server.test/elsewhere")], "");
        assert!(!scene.failure(call, ErrorKind::Http, "plain HTTP").to_string().contains("http://"));
    }
}
