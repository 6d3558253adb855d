//! Cookies, which keep a session on its replica.

use mcp_proto::ErrorKind;
use mcp_proto::client::{Config, Endpoint, Request};

use crate::scene::*;

/// Makes a call whose response has these headers, and gives the cookies that it was sent with.
fn exchange(scene: &mut Scene, headers: &[(&str, &str)]) -> String {
    let (_, request) = scene.call_tool();
    scene.respond(&request, 200, &[&[JSON], headers].concat(), request.result(text("hi")).to_string());
    request.headers.get("cookie").unwrap_or_default().into()
}

fn set(scene: &mut Scene, cookies: &[&str]) -> String {
    exchange(scene, &cookies.iter().map(|cookie| ("Set-Cookie", *cookie)).collect::<Vec<_>>());
    exchange(scene, &[])
}

fn connected(url: &str) -> Scene {
    Scene::at(Endpoint::new(url), Config::new()).stateless()
}

#[test]
fn the_handshakes_cookie_goes_with_every_request_of_the_session() {
    let mut scene = Scene::http(Config::new());
    scene.call(Request::connect());
    let probe = scene.expect("server/discover");
    scene.respond(&probe, 400, &[("set-cookie", "route=a; Path=/; HttpOnly")], "");
    let get = scene.accept_initialize("s1").unwrap();
    scene.drive(|client, now| client.close(now, None));
    for request in [get, scene.expect("DELETE")] {
        assert_eq!(request.headers.get("cookie"), Some("route=a"));
    }
}

#[test]
fn a_cookie_is_kept_for_its_path_and_replaced_by_name() {
    let mut scene = connected("http://server.test/api/mcp");
    let cookies =
        ["a=1; path=/", "b = \"2\"", "c=3; Path=/ap", "d=4; Path=/api/mcp; Domain=other.test", "e=5; Secure"];
    assert_eq!(set(&mut scene, &cookies), "d=4; b=\"2\"; a=1");
    assert_eq!(set(&mut scene, &["a=6; Path=/", "no value", "=7", "f=\u{1}"]), "d=4; b=\"2\"; a=6");
    for url in ["https://server.test/mcp", "http://localhost/mcp"] {
        assert_eq!(set(&mut connected(url), &["e=5; Secure"]), "e=5");
    }
}

#[test]
fn a_cookie_expires_by_the_servers_own_calendar() {
    let mut scene = connected(URL);
    set(&mut scene, &["a=1", "b=2", "c=3"]);
    let deletions = ["a=; Max-Age=0", "b=; expires=Thu, 01-Jan-70 00:00:01 GMT", "c=; Max-Age=-1"];
    assert_eq!(set(&mut scene, &deletions), "");

    let headers = [
        ("Date", "Mon, 28 Feb 2028 23:59:50 GMT"),
        ("Set-Cookie", "a=1; Expires=Wed, 01 Mar 2028 00:00:00 GMT"),
        ("Set-Cookie", "b=2; Max-Age=5; Expires=Sat Jan  1 00:00:00 2000"),
        ("Set-Cookie", "c=3; Expires=Sun, 27 Feb 2028 00:00:00 GMT"),
        ("Set-Cookie", "d=4; Expires=soon; Max-Age=9223372036854775807"),
    ];
    exchange(&mut scene, &headers);
    for (seconds, left) in [(4, "a=1; b=2; d=4"), (1, "a=1; d=4"), (86_404, "a=1; d=4"), (1, "d=4")] {
        scene.wait(ms(seconds * 1000));
        assert_eq!(exchange(&mut scene, &[]), left);
    }
}

#[test]
fn the_oldest_cookies_make_way() {
    let mut scene = connected(URL);
    let many: Vec<_> = (0..60).map(|number| format!("c{number}=1")).collect();
    let kept = set(&mut scene, &many.iter().map(String::as_str).collect::<Vec<_>>());
    assert_eq!(kept, many[10..].join("; "));
    let [first, second, huge] =
        [("x", 4000), ("y", 4000), ("z", 8000)].map(|(name, size)| format!("{name}={}", "v".repeat(size)));
    assert_eq!(set(&mut scene, &[&first, &second, &huge]), second);
}

#[test]
fn the_applications_cookies_come_first_and_one_callers_reach_no_other() {
    let mut scene =
        Scene::at(Endpoint::new(URL).with_header("Cookie", "user=own"), Config::new()).stateless();
    assert_eq!(set(&mut scene, &["user=theirs", "route=a"]), "user=own; route=a");

    scene.call(Request::call_tool("greet", ()).with_header("Authorization", "Bearer of-one-user"));
    let request = scene.expect("tools/call");
    assert_eq!(request.headers.get("cookie"), Some("user=own"));
    scene.respond(
        &request,
        200,
        &[JSON, ("Set-Cookie", "login=of-one-user")],
        request.result(text("")).to_string(),
    );
    assert_eq!(exchange(&mut scene, &[]), "user=own; route=a");
}

#[test]
fn a_cookie_is_masked_where_the_server_echoes_it() {
    let mut scene = connected(URL);
    set(&mut scene, &["session=very-secret"]);
    let (call, request) = scene.call_tool();
    scene.respond(&request, 403, &[("Set-Cookie", "session=; Max-Age=0")], "bad cookie very-secret");
    scene.failure(call, ErrorKind::Unauthorized, "bad cookie ***");
}

#[test]
fn a_new_token_drops_the_cookies_unless_a_session_needs_them() {
    let scene = || Scene::at(Endpoint::new(URL).with_header("Authorization", "Bearer old"), Config::new());
    for (mut scene, left) in [(scene().stateless(), ""), (scene().in_session(), "a=1")] {
        assert_eq!(set(&mut scene, &["a=1"]), "a=1");
        scene.client.set_header("Authorization", "Bearer new").unwrap();
        assert_eq!(exchange(&mut scene, &[]), left);
    }
}

#[test]
fn another_origins_cookie_is_not_kept() {
    let endpoint = Endpoint::new(URL).with_transport(mcp_proto::client::Transport::Sse);
    let mut scene = Scene::at(endpoint.with_message_url("http://other.test/m"), Config::new());
    scene.call(Request::connect());
    let stream = scene.expect("GET");
    scene.head(&stream, 200, &[SSE, ("Set-Cookie", "own=1")]);
    scene.body(&stream, "event: endpoint\ndata: http://:0/m?s=1\n\n");
    let post = scene.expect("initialize");
    assert_eq!((&*post.url, post.headers.get("cookie")), ("http://other.test/m?s=1", None));
    scene.respond(&post, 202, &[("Set-Cookie", "other=1")], "");
    scene.end(&stream, mcp_proto::client::ExchangeEnd::Complete);
    scene.call(Request::connect());
    assert_eq!(scene.expect("GET").headers.get("cookie"), Some("own=1"));
}
