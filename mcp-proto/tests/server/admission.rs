//! What is served and what is refused: loose clients, rebinding, authentication and the limits on a request.

use std::future::pending;
use std::task::Poll;

use mcp_proto::codec::http1::{Decoder, Part, RequestHead};
use mcp_proto::server::service::*;
use mcp_proto::server::*;
use mcp_proto::{Bytes, json};

use crate::harness::*;

fn echo() -> Http {
    Http::stateless(call("echo"))
}

#[test]
fn any_accept_that_allows_one_of_our_types_is_served() {
    let mut server = Harness::new(ServerOptions::new());
    for (accept, is_stream) in [
        ("application/json, text/event-stream", false),
        ("*/*", false),
        ("", false),
        ("Application/JSON; charset=utf-8", false),
        ("application/*;q=0.1", false),
        ("text/html, text/*", true),
        ("text/event-stream", true),
        ("*/*, application/json;q=0.0", true),
    ] {
        let reply = server.send(echo().with("accept", accept));
        assert_eq!((text_of(&reply.last()), reply.is_stream()), ("hi", is_stream), "{accept}");
    }
    assert_eq!(text_of(&server.send(echo().also("accept", "text/html").also("accept", "*/*")).last()), "hi");
    for accept in ["text/html", "*/*;q=0"] {
        assert_eq!(server.send(echo().with("accept", accept)).refusal("Accept"), (406, -32600));
    }
}

#[test]
fn loose_requests_are_served() {
    let mut server = Harness::new(ServerOptions::new());
    for http in [
        echo().with("content-type", "Application/Json; charset=UTF-8"),
        echo().at("/mcp/"),
        echo().at("/mcp?key=1"),
        echo().at("http://localhost:8000/mcp"),
        echo().map_body(|body| format!("\u{feff}{body}")),
        echo().map_body(|body| body.replace("tools/call", "tools\\/call").replace(',', " ,\r\n")),
    ] {
        assert_eq!(text_of(&server.send(http).last()), "hi");
    }
}

#[test]
fn ids_go_back_exactly_as_they_came() {
    let mut server = Harness::new(ServerOptions::new());
    for id in ["0", "-7", "1.0", "123456789012345678901234567890", r#""""#, r#""\u0041 é""#] {
        let member = format!(r#""id":{id}"#);
        let reply = server.send(echo().map_body(|body| body.replace(r#""id":1"#, &member)));
        assert!(reply.text.contains(&format!("{member},\"result\"")), "{}", reply.text);
    }
}

#[test]
fn broken_bodies_get_their_status_and_code() {
    let mut server = Harness::new(ServerOptions::new());
    for (body, code) in [
        ("", -32700),
        ("{\"jsonrpc\":", -32700),
        ("{} {}", -32700),
        ("7", -32600),
        ("[]", -32600),
        (r#"{"id":1,"method":"ping"}"#, -32600),
        (r#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#, -32600),
        (r#"{"jsonrpc":"2.0","id":1,"method":"ping","params":[]}"#, -32600),
    ] {
        assert_eq!(server.send(Http::post(body)).refusal(""), (400, code), "{body}");
    }
    assert_eq!(server.send(echo().body(&b"\"\xff\""[..])).refusal("UTF-8"), (400, -32700));
    for http in [
        echo().with("content-type", "text/plain"),
        echo().without("content-type"),
        echo().with("content-encoding", "gzip"),
    ] {
        let reply = server.send(http);
        assert_eq!((reply.refusal("Content-"), reply.was_body_read), ((415, -32600), false));
    }
}

#[test]
fn nesting_is_limited_to_128_levels() {
    let mut server = Harness::new(ServerOptions::new());
    // The message, its parameters and its arguments are three levels.
    let nested = |depth: usize| {
        let value = "[".repeat(depth - 3) + &"]".repeat(depth - 3);
        echo().map_body(|body| body.replace(r#""text""#, &format!(r#""deep":{value},"text""#)))
    };
    assert_eq!(text_of(&server.send(nested(128)).last()), "hi");
    for depth in [129, 1_000_000] {
        assert_eq!(server.send(nested(depth)).refusal("128 levels"), (400, -32700));
    }
}

#[test]
fn a_request_is_limited_to_16_mib() {
    let mut server = Harness::new(ServerOptions::new());
    let padded = |size: usize| echo().map_body(|body| body.to_owned() + &" ".repeat(size - body.len()));
    assert_eq!(text_of(&server.send(padded(16 << 20)).last()), "hi");
    assert_eq!(server.send(padded((16 << 20) + 1)).refusal("16777216 bytes"), (413, -32600));
    let announced = server.send(echo().with("content-length", "16777217"));
    assert_eq!((announced.refusal("16777216 bytes"), announced.was_body_read), ((413, -32600), false));
}

#[test]
fn a_head_is_limited_to_64_kib() {
    let mut server = Harness::new(ServerOptions::new());
    assert_eq!(server.send(echo().with("cookie", &"a".repeat(63 << 10))).status, Some(200));
    assert_eq!(server.send(echo().with("cookie", &"a".repeat(64 << 10))).refusal("65536").0, 431);
    assert_eq!(server.send(echo().at(&format!("/mcp?{}", "a".repeat(64 << 10)))).refusal("65536").0, 414);
}

#[test]
fn a_slow_sender_times_out_and_a_steady_one_does_not() {
    // The bytes that come every ten seconds, and how many such steps are waited for.
    for (piece, steps) in [(0, 3), (1, 3), (80 << 10, 5), (160 << 10, 50)] {
        let server = Harness::new(ServerOptions::new());
        let (mut exchange, mut now, mut waited) = (server.exchange(&echo()), server.now, 0);
        while waited < 50 {
            match exchange.poll(now, &mut task()) {
                Poll::Ready(HttpStep::ReadBody) if piece > 0 && waited > 0 => {
                    exchange.handle_body(now, Bytes::from(vec![b' '; piece]))
                }
                Poll::Ready(HttpStep::ReadBody) => {}
                Poll::Ready(HttpStep::Respond(response)) => {
                    assert_eq!(response.into_parts().0.status(), 408);
                    break;
                }
                other => panic!("{other:?}"),
            }
            (now, waited) = (now + seconds(10), waited + 1);
        }
        assert_eq!(waited, steps, "{piece} bytes");
    }
}

fn every_route() -> [Http; 7] {
    [
        echo(),
        Http::new("GET", "/mcp"),
        Http::new("DELETE", "/mcp"),
        Http::new("GET", "/sse"),
        echo().at("/messages/?session_id=1"),
        Http::new("GET", "/healthz"),
        Http::new("GET", "/other"),
    ]
}

fn with_health(options: ServerOptions) -> ServerOptions {
    options.with_route("/healthz", |_| HttpResponse::text(200, "ok"))
}

#[test]
fn a_foreign_host_or_origin_is_refused_on_every_route() {
    let mut server = Harness::new(with_health(ServerOptions::new()));
    for http in every_route() {
        for host in [
            "evil.example",
            "localhost.evil.example",
            "127.0.0.1.evil.example:80",
            "localhost:80@evil.example",
        ] {
            let (words, status) =
                if host.contains('@') { ("malformed", 400) } else { ("with_allowed_host", 403) };
            assert_eq!(server.send(http.clone().with("host", host)).refusal(words).0, status);
            let origin = format!("http://{host}");
            assert_eq!(
                server.send(http.clone().with("origin", &origin)).refusal("with_allowed_origin").0,
                403
            );
        }
        assert_eq!(server.send(http.clone().with("origin", "null")).status, Some(403));
        assert_eq!(server.send(http.clone().also("host", "evil.example")).refusal("one Host").0, 400);
        assert_eq!(server.send(http.without("host")).refusal("one Host").0, 400);
    }
    for host in ["localhost", "LOCALHOST:1", "127.0.0.1:80", "[::1]", "[::1]:80"] {
        let reply = server.send(echo().with("host", host).with("origin", &format!("https://{host}")));
        assert_eq!(
            (reply.status, reply.headers.get("access-control-allow-origin")),
            (Some(200), None),
            "{host}"
        );
    }
}

#[test]
fn hosts_are_checked_where_the_server_can_know_its_names() {
    let listed = || ServerOptions::new().with_allowed_host("mcp.example");
    for (peer, options, host, status) in [
        (Peer::bound_to([0, 0, 0, 0].into()), ServerOptions::new(), "any.example", 200),
        (Peer::bound_to([0, 0, 0, 0].into()), listed(), "any.example", 403),
        (Peer::bound_to([0, 0, 0, 0].into()), listed(), "MCP.example:443", 200),
        (Peer::mounted(), ServerOptions::new(), "any.example", 403),
        (Peer::local(), listed(), "mcp.example", 200),
        (Peer::local(), ServerOptions::new().with_allowed_host("*"), "any.example", 200),
    ] {
        let mut server = Harness { peer: peer.clone(), ..Harness::new(options) };
        assert_eq!(server.send(echo().with("host", host)).status, Some(status), "{peer:?} {host}");
        assert_eq!(server.send(echo().with("origin", &format!("http://{host}"))).status, Some(403));
    }
}

#[test]
fn a_listed_origin_gets_cors_even_when_refused() {
    let mut server = Harness::new(with_tokens().with_allowed_origin("https://app.example"));
    let preflight = Http::new("OPTIONS", "/mcp").with("access-control-request-method", "POST");
    let preflight = preflight.with("access-control-request-headers", "mcp-param-region");
    for (http, status) in [(preflight, 204), (echo(), 401), (echo().by("ann"), 200)] {
        let reply = server.send(http.with("origin", "https://app.example"));
        assert_eq!(reply.status, Some(status));
        assert_eq!(reply.headers.get("access-control-allow-origin"), Some("https://app.example"));
        assert_eq!(
            reply.headers.get("access-control-allow-headers"),
            (status == 204).then_some("mcp-param-region")
        );
    }
}

#[test]
fn authentication_comes_before_the_body_and_answers_in_its_own_words() {
    let mut server = Harness::new(with_health(with_tokens()));
    for http in &every_route()[..5] {
        let reply = server.send(http.clone());
        assert_eq!(
            (reply.status, reply.last(), reply.was_body_read),
            (Some(401), json!({ "error": "who?" }), false)
        );
        assert_eq!(reply.headers.get("www-authenticate"), Some("Bearer"));
    }
    assert_eq!(server.send(Http::new("GET", "/healthz")).text, "ok");
    assert_eq!(text_of(&server.send(Http::stateless(call("whoami")).by("ann")).last()), "ann");
}

#[test]
fn a_hook_that_hangs_or_panics_fails_only_its_request() {
    let mut server = Harness::new(ServerOptions::new().with_authentication(|head| {
        let token = head.bearer_token().expect("a token").to_owned();
        async move {
            if token == "slow" {
                pending::<()>().await;
            }
            Ok(Principal::new(token))
        }
    }));
    let mut slow = server.send(echo().by("slow"));
    assert_eq!(server.send(echo()).refusal("panicked"), (500, -32603));
    assert_eq!(server.send(echo().by("ann")).status, Some(200));
    server.advance(seconds(30));
    server.read(&mut slow);
    assert_eq!(slow.refusal("too long").0, 503);
}

#[test]
fn a_header_cannot_add_a_line() {
    let (head, _) = HttpResponse::new(401).with_header("realm", "a\r\nset-cookie: b").into_parts();
    assert_eq!((head.status(), head.headers().get("realm")), (500, None));
}

#[test]
fn paths_and_methods_are_checked() {
    let mut server = Harness::new(ServerOptions::new().with_path("/v1/tools").without_legacy_sse());
    assert_eq!(server.send(echo().at("/v1/tools/")).status, Some(200));
    for target in ["/mcp", "/sse", "/", "/v1/tools/x"] {
        assert_eq!(server.send(echo().at(target)).refusal("MCP is at /v1/tools").0, 404);
    }
    let put = server.send(Http::new("PUT", "/v1/tools"));
    assert_eq!((put.status, put.headers.get("allow")), (Some(405), Some("GET, POST, DELETE")));
    server.peer = Peer::mounted();
    assert_eq!(server.send(echo().at("/")).status, Some(200));
}

#[test]
fn wrong_options_are_reported_at_the_start() {
    for (options, words) in [
        (ServerOptions::new().with_path("mcp"), "must start with /"),
        (ServerOptions::new().with_path("/sse/"), "served twice"),
        (ServerOptions::new().with_public_prefix("/a\nb"), "prefix"),
        (ServerOptions::new().with_state_key("short"), "32 bytes"),
        (ServerOptions::new().with_allowed_host("https://a.example"), "without a scheme"),
        (ServerOptions::new().with_allowed_origin("a.example"), "needs a scheme"),
        (ServerOptions::new().with_heartbeat(seconds(0)), "above zero"),
    ] {
        let error = service(Router::new(), options).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_verifier_sees_the_head() {
    let mut server = Harness::new(ServerOptions::new().with_oauth(resource(), |token, head| {
        Ok(Principal::new(format!("{token} at {}", head.headers().get("host").unwrap())))
    }));
    assert_eq!(
        text_of(&server.send(Http::stateless(call("whoami")).by("ann")).last()),
        "ann at localhost:8000"
    );
}

#[test]
fn a_refusal_has_the_id_of_a_request_that_was_read() {
    let mut server = Harness::new(with_scopes(resource().with_tool_scopes("log", ["write"])));
    let listen = Http::stateless(request("subscriptions/listen", json!({ "notifications": {} })));
    for (http, status) in [
        (Http::post(call("echo")), 400),
        (Http::stateless(call("log")), 403),
        (Http::post(call("echo")).on("expired"), 404),
        (echo().with("accept", "text/html"), 406),
        (listen.with("accept", "application/json"), 406),
    ] {
        let reply = server.send(http.by("read"));
        assert_eq!((reply.refusal(""), &reply.last()["id"]), ((status, -32600), &json!(1)));
    }
    assert_eq!(server.send(Http::post(cancel(1)).on("expired").by("read")).last().get("id"), None);
}

#[test]
fn neither_of_two_tokens_is_taken() {
    let twice = || echo().by("ann").also("authorization", "Bearer bob");
    assert_eq!(Harness::new(with_tokens()).send(twice()).status, Some(401));
    let reply = Harness::new(with_scopes(resource())).send(twice());
    assert_eq!(reply.refusal("Authorization").0, 400);
    assert!(reply.headers.get("www-authenticate").unwrap().contains(r#"error="invalid_request""#));
}

#[test]
fn the_host_is_read_as_http_says() {
    let server = Harness::new(with_health(ServerOptions::new()));
    for (peer, text, status) in [
        (Peer::bound_to([0, 0, 0, 0].into()), "/healthz HTTP/1.0", 200),
        (Peer::local(), "/healthz HTTP/1.0", 400),
        (Peer::bound_to([0, 0, 0, 0].into()), "/healthz HTTP/1.1", 400),
        (Peer::bound_to([0, 0, 0, 0].into()), "http://localhost/healthz HTTP/1.1", 400),
        (Peer::bound_to([0, 0, 0, 0].into()), "/healthz HTTP/1.1\r\nHost: a b/c", 400),
        (Peer::bound_to([0, 0, 0, 0].into()), "/healthz HTTP/1.1\r\nHost: [2001:db8::1]:80", 200),
        (Peer::local(), "http://other.example/healthz HTTP/1.1\r\nHost: localhost", 403),
        (Peer::local(), "http://localhost/healthz HTTP/1.1\r\nHost: other.example", 200),
    ] {
        let part = Decoder::<RequestHead>::new(1024).next(&mut format!("GET {text}\r\n\r\n").into());
        let Ok(Some(Part::Head(head))) = part else { panic!("{part:?}") };
        let duty = server.service.http(server.now, head, peer).poll(server.now, &mut task());
        let Poll::Ready(HttpStep::Respond(response)) = duty else { panic!("{duty:?}") };
        assert_eq!(response.into_parts().0.status(), status, "{text}");
    }
}

#[test]
fn a_token_that_cannot_be_checked_just_now_is_not_called_invalid() {
    let options =
        ServerOptions::new().with_oauth(resource(), |_, _| Err(Rejection::unavailable("the keys are gone")));
    let reply = Harness::new(options).send(Http::stateless(call("whoami")).by("token"));
    assert_eq!((reply.status, reply.headers.get("www-authenticate")), (Some(503), None));
}

#[test]
fn the_metadata_can_name_more_issuers_and_members() {
    let resource = resource().with_issuer("https://other.test").with_extra("resource_name", "Notes");
    let document: serde_json::Value = resource.metadata().decode().unwrap();
    assert_eq!(document["authorization_servers"], json!(["https://id.example.com", "https://other.test"]));
    assert_eq!(document["resource_name"], "Notes");
}
