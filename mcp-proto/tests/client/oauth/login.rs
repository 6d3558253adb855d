//! Logging in: its settings, its time, its scopes, and where its token goes.

use super::*;

#[test]
fn time_in_the_browser_does_not_count_against_the_connect_timeout() {
    let (mut stage, connect) = Stage::refused(endpoint(), "Bearer");
    stage.scene.wait(ms(15_000));
    stage.discover();
    stage.scene.wait(ms(290_000));
    stage.scene.expect_silence();
    stage.approve();
    stage.grant("first-token");
    stage.succeed("server/discover", "first-token", discovered());
    stage.scene.result(connect);
    stage.expect_rest();
}

#[test]
fn a_refused_or_forgotten_login_is_not_asked_for_again() {
    let (mut stage, connect) = Stage::refused(endpoint(), "Bearer");
    stage.discover();
    stage.come_back("error=access_denied&error_description=Not+today");
    stage.scene.failure(connect, ErrorKind::Unauthorized, "access_denied: Not today");
    stage.expect_rest();

    let (mut stage, connect) = Stage::refused(endpoint(), "Bearer");
    stage.discover();
    stage.scene.wait(ms(300_000));
    stage.scene.failure(connect, ErrorKind::Timeout, "logging in timed out");
    stage.expect_rest();
}

#[test]
fn another_issuers_error_is_not_shown() {
    let (mut stage, connect) = Stage::refused(endpoint(), "Bearer");
    stage.discover();
    stage.come_back("error=call-this-number&iss=https://issuer.test&iss=https://other.test");
    let error = stage.scene.failure(connect, ErrorKind::Unauthorized, "another issuer");
    assert!(!error.to_string().contains("call-this"));
}

#[test]
fn a_server_that_refuses_every_token_gets_one_login() {
    let (mut stage, connect) = Stage::refused(endpoint(), "Bearer");
    stage.discover();
    stage.approve();
    stage.grant("first-token");
    stage.serve("server/discover", 401, json!("first-token is no good"));
    stage.scene.failure(connect, ErrorKind::Unauthorized, "*** is no good");
    stage.expect_rest();
}

#[test]
fn other_calls_go_on_during_a_step_up_which_is_tried_once() {
    let challenge = r#"Bearer error="insufficient_scope", scope="write""#;
    let mut stage = Stage::logged_in();
    let (call, request) = stage.call();
    stage.refuse(&request, 403, challenge);
    stage.discover();
    stage.scene.call(Request::ping());
    stage.succeed("server/discover", "first-token", discovered());
    stage.approve();
    stage.grant("second-token");
    let request = stage.expect("tools/call");
    stage.refuse(&request, 403, challenge);
    stage.scene.failure(call, ErrorKind::Unauthorized, "403");
    stage.expect_rest();
}

#[test]
fn a_stored_token_opens_a_legacy_stream_and_goes_to_no_other_server() {
    let store = Stage::logged_in().store;
    for (url, token) in [(SERVER, Some("Bearer first-token")), ("https://server.test/other", None)] {
        let mut stage =
            Stage::new(Endpoint::new(url).with_transport(Transport::Sse).with_oauth(OAuth::stored()));
        stage.store = store.clone();
        stage.scene.call(Request::connect());
        assert_eq!(stage.expect("GET").headers.get("authorization"), token);
    }
}

#[test]
fn wrong_settings_are_refused_and_secrets_stay_out_of_debug() {
    for endpoint in [
        endpoint().with_header("Authorization", "Bearer x"),
        Endpoint::new(SERVER).with_oauth(OAuth::login("http://example.test/callback")),
        Endpoint::new(SERVER).with_oauth(OAuth::client_credentials("app")),
        Endpoint::new(SERVER).with_oauth(oauth().with_metadata_document("https://example.test")),
    ] {
        assert_eq!(Client::over_http(Config::new(), &endpoint).unwrap_err().kind(), ErrorKind::Invalid);
    }
    let shown = format!("{:?} {:?}", oauth().with_secret("hidden-word"), Stage::logged_in().store);
    assert!(!shown.contains("hidden-word") && !shown.contains("first-token"));
}

#[test]
fn a_new_login_keeps_the_scopes_and_the_issuer_of_the_last() {
    let log_in = |store: Credentials, scope: &str, issuer: &str| {
        let mut stage =
            Stage::new(Endpoint::new(SERVER).with_oauth(oauth().log_in_again().with_scopes([scope])));
        stage.store = store;
        let connect = stage.scene.call(Request::connect());
        let probe = stage.expect("server/discover");
        stage.refuse(&probe, 401, "Bearer");
        stage.serve("GET", 200, resource(SERVER, issuer));
        stage.serve("GET", 200, metadata(issuer));
        (stage, connect)
    };
    let (mut first, _) = log_in(Credentials::new(), "a", ISSUER);
    first.approve();
    first.grant("first-token");

    let (_, page) = log_in(first.store.clone(), "b", ISSUER).0.login.unwrap();
    assert!(page.contains("&scope=b%20a&"), "{page}");
    let (mut stage, connect) = log_in(first.store, "b", "https://other.test");
    stage.scene.failure(connect, ErrorKind::Unauthorized, "belongs to");
    stage.expect_rest();
}

#[test]
fn a_get_stream_that_wanted_a_token_opens_after_the_next_login() {
    let mut stage = Stage::new(endpoint());
    stage.scene.call(Request::connect());
    let probe = stage.expect("server/discover");
    stage.scene.reply(&probe, probe.error(-32601, "Method not found"));
    let get = stage.scene.accept_initialize("s1").unwrap();
    stage.refuse(&get, 401, "Bearer");
    let get = stage.expect("GET");
    stage.refuse(&get, 401, "Bearer");
    stage.expect_rest();

    let (_, request) = stage.call();
    stage.refuse(&request, 401, "Bearer");
    stage.discover();
    stage.approve();
    stage.grant("first-token");
    let get = stage.expect("GET");
    let headers = ["authorization", "mcp-session-id"].map(|name| get.headers.get(name));
    assert_eq!(headers, [Some("Bearer first-token"), Some("s1")]);
}

#[test]
fn scopes_add_up() {
    let oauth = oauth().with_scopes(["a"]).with_scopes(["b"]);
    let (mut stage, _) = Stage::refused(Endpoint::new(SERVER).with_oauth(oauth), "Bearer");
    stage.discover();
    assert!(stage.login.unwrap().1.contains("&scope=a%20b&"));
}

#[test]
fn a_client_without_a_stored_login_is_told_to_log_in() {
    let (mut stage, connect) = Stage::refused(Endpoint::new(SERVER).with_oauth(OAuth::stored()), "Bearer");
    let older = stage.expect("initialize");
    stage.refuse(&older, 401, "Bearer");
    let error = stage.scene.failure(connect, ErrorKind::Unauthorized, "401");
    assert_eq!(error.remedy(), Some(mcp_proto::Remedy::Login));
}

#[test]
fn only_a_documents_url_is_a_client_id_at_another_issuer_too() {
    const OTHER: &str = "https://other.test";
    for (id, moves) in [("https://app.test/client.json", true), ("app", false)] {
        let oauth = OAuth::login("http://127.0.0.1:1/callback").with_client_id(id);
        let (mut stage, _) = Stage::at_provider(oauth.clone(), "Bearer", json!({}));
        stage.approve();
        stage.grant("first-token");

        let mut later = stage.later_refused(oauth);
        let mut other = metadata(OTHER);
        other["client_id_metadata_document_supported"] = true.into();
        later.serve("GET", 200, resource(SERVER, OTHER));
        later.serve("GET", 200, other);
        assert_eq!(later.login.is_some_and(|(_, page)| page.starts_with(OTHER)), moves, "{id}");
    }
}

#[test]
fn the_last_way_to_prove_the_client_id_counts() {
    let with_secret = || oauth().with_secret("hidden");
    for (oauth, signs) in
        [(with_secret().without_secret(), false), (with_secret().with_signed_assertion(), true)]
    {
        let (mut stage, _) = Stage::at_provider(oauth, "Bearer", json!({}));
        stage.approve();
        let request = stage.grant("first-token");
        assert!(request.headers.get("authorization").is_none() && !request.text.contains("hidden"));
        assert_eq!(request.text.contains("&client_assertion="), signs);
    }
}

#[test]
fn a_registration_has_the_applications_own_members() {
    let oauth = OAuth::login("http://127.0.0.1:1/callback")
        .with_registration_member("logo_uri", "https://app.test/a.png");
    let (mut stage, _) = Stage::at_provider(
        oauth,
        "Bearer",
        json!({ "registration_endpoint": "https://issuer.test/register" }),
    );
    let registration = stage.serve("POST", 201, json!({ "client_id": "new" }));
    assert_eq!(registration.text.parse::<Value>().unwrap()["logo_uri"], "https://app.test/a.png");
}
