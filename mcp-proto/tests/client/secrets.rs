//! Secrets stay out of errors and `Debug`, and text stays text.

use mcp_proto::ErrorKind;
use mcp_proto::client::{Client, Command, Config, Endpoint, Request};

use crate::scene::*;

#[test]
fn what_a_server_echoes_is_masked() {
    let url = "http://user:hunter2secret@server.test/mcp?api_key=query%2Bsecret";
    let endpoint = Endpoint::new(url).with_header("X-Token", "Bearer header-secret");
    let mut scene = Scene::at(endpoint.clone(), Config::new()).stateless();
    let echo = "bad header-secret, hunter2secret, query+secret, dXNlcjpodW50ZXIyc2VjcmV0";

    let (call, request) = scene.call_tool();
    assert_eq!(request.headers.get("authorization"), Some("Basic dXNlcjpodW50ZXIyc2VjcmV0"));
    scene.respond(&request, 401, &[], echo);
    scene.failure(call, ErrorKind::Unauthorized, "bad ***, ***, ***, ***");
    let (call, request) = scene.call_tool();
    scene.reply(&request, request.error(-32603, echo));
    let error = scene.failure(call, ErrorKind::Rpc, "bad ***");

    let shown = format!("{endpoint:?} {:?} {error:?} {:?} {:?}", scene.client, error.rpc(), request.headers);
    assert!(!shown.contains("secret"), "{shown}");
}

#[test]
fn a_process_that_prints_its_key_is_masked() {
    let command = Command::new("server")
        .args(["--token", "flag-secret", "--root=/some/folder"])
        .env("API_KEY", "env-secret");
    let mut scene = Scene::new(Client::over_process(Config::new(), &command)).in_session();
    let (call, _) = scene.call_tool();
    scene.drive(|client, now| client.handle_stderr(now, b"env-secret and flag-secret fail in /some/folder"));
    scene.exit();
    scene.failure(call, ErrorKind::Disconnected, "*** and *** fail in /some/folder");
    assert!(!format!("{command:?} {:?}", Request::call_tool("t", [("k", "secret")])).contains("secret"));
}

#[test]
fn no_header_can_add_a_line() {
    for (name, value) in [
        ("X-A", "one\r\nX-B: secret"),
        ("X-A", "one\nsecret"),
        ("X-A", "secret\0"),
        ("X-A: secret", "v"),
        ("", "v"),
    ] {
        let error =
            Client::over_http(Config::new(), &Endpoint::new(URL).with_header(name, value)).unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && !error.to_string().contains("secret"), "{error}");
    }
}

#[test]
fn a_login_that_the_client_was_never_told_is_masked_by_its_form() {
    let scene = Scene::process(Config::new());
    for (text, masked) in [
        (
            "via http://me:p@ss@proxy:3128/ and socks5://a:b@c",
            "via http://me:***@proxy:3128/ and socks5://a:***@c",
        ),
        ("Proxy-Authorization: Basic bWU6c2VjcmV0\"", "Proxy-Authorization: Basic ***\""),
        ("Basic plan at http://a:80/b@c, ssh://git@d", "Basic plan at http://a:80/b@c, ssh://git@d"),
    ] {
        assert_eq!(scene.client.mask(text.as_bytes()), masked);
    }
}
