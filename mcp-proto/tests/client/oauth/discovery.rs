//! Finding the issuer, and not being led to another.

use super::*;

#[test]
fn a_registered_id_and_its_tokens_never_go_to_another_issuer() {
    let mut stage = Stage::logged_in();
    let (call, request) = stage.call();
    stage.refuse(&request, 401, "Bearer");
    stage.serve("GET", 200, resource(SERVER, "https://other.test"));
    stage.serve("GET", 200, metadata("https://other.test"));
    stage.scene.failure(call, ErrorKind::Unauthorized, "belongs to");
    stage.expect_rest();
}

#[test]
fn misleading_metadata_ends_the_flow_before_anything_is_sent_there() {
    for (document, words) in [
        (resource("https://server.test/m", ISSUER), "another resource"),
        (resource("https://server.test.other.test", ISSUER), "another resource"),
        (resource(SERVER, "http://issuer.test"), "must be on HTTPS"),
        (resource(SERVER, "http://127.0.0.1:1"), "must be on HTTPS"),
        (json!({ "resource": SERVER }), "names no authorization server"),
    ] {
        let (mut stage, connect) = Stage::refused(endpoint(), "Bearer");
        stage.serve("GET", 200, document);
        stage.scene.failure(connect, ErrorKind::Unauthorized, words);
        stage.expect_rest();
    }
    for (member, value, words) in [
        ("authorization_endpoint", json!("javascript:alert(1)"), "invalid URL"),
        ("token_endpoint", json!("http://issuer.test/token"), "must be on HTTPS"),
        ("code_challenge_methods_supported", json!(["plain"]), "PKCE"),
    ] {
        let (mut stage, connect) = Stage::refused(endpoint(), "Bearer");
        let mut document = metadata(ISSUER);
        document[member] = value;
        stage.serve("GET", 200, resource(SERVER, ISSUER));
        stage.serve("GET", 200, document);
        stage.scene.failure(connect, ErrorKind::Unauthorized, words);
        stage.expect_rest();
    }
    let (mut stage, connect) =
        Stage::refused(Endpoint::new(SERVER).with_oauth(oauth().with_issuer("https://own.test")), "");
    stage.serve("GET", 200, resource(SERVER, ISSUER));
    stage.scene.failure(connect, ErrorKind::Unauthorized, "instead of");

    let (stage, connect) =
        Stage::refused(Endpoint::new("http://server.test/mcp").with_oauth(oauth()), "Bearer");
    stage.scene.failure(connect, ErrorKind::Unauthorized, "plain HTTP");
}

#[test]
fn a_server_of_2025_03_26_gets_the_default_endpoints() {
    let (mut stage, _) = Stage::refused(endpoint(), "");
    (0..4).for_each(|_| drop(stage.serve("GET", 404, json!({}))));
    assert!(stage.login.as_ref().unwrap().1.starts_with("https://server.test/authorize?"));
    stage.approve();
    assert_eq!(stage.grant("first-token").url, "https://server.test/token");
}

#[test]
fn a_redirect_does_not_free_a_registered_id_from_its_issuer() {
    const MOVED: &str = "https://server.test/moved";
    for issuer in [ISSUER, "https://other.test"] {
        let mut stage = Stage::logged_in();
        let (call, request) = stage.call();
        stage.scene.respond(&request, 308, &[("Location", MOVED)], "");
        let request = stage.expect("tools/call");
        stage.refuse(&request, 401, "Bearer");
        stage.serve("GET", 200, resource(MOVED, issuer));
        stage.serve("GET", 200, metadata(issuer));
        if issuer == ISSUER {
            stage.approve();
            stage.grant("second-token");
            stage.succeed("tools/call", "second-token", text("hi"));
        } else {
            stage.scene.failure(call, ErrorKind::Unauthorized, "belongs to");
        }
        stage.expect_rest();
        assert!(stage.store.forget(&SERVER.parse().unwrap()));
        assert_eq!(stage.store.to_bytes(), Credentials::new().to_bytes());
    }
}

#[test]
fn discovery_moves_on_from_a_foreign_redirect_and_from_a_huge_page() {
    for (status, header, size) in [
        (302, ("Location", "https://www.issuer.test/"), 0),
        (200, ("Content-Type", "text/html"), 100_000),
        (200, ("Content-Length", "100000"), 100_000),
    ] {
        let (mut stage, _) = Stage::refused(endpoint(), "Bearer");
        stage.serve("GET", 200, resource(SERVER, ISSUER));
        let first = stage.expect("GET");
        stage.scene.respond(&first, status, &[header], "x".repeat(size));
        let second = stage.serve("GET", 200, metadata(ISSUER));
        assert_eq!(second.url, "https://issuer.test/.well-known/openid-configuration");
        assert!(stage.login.is_some());
    }
}
