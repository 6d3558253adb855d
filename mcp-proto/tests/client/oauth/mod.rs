//! What the conformance suite does not see of OAuth: time, concurrency, and peers that mislead.

mod device;
#[cfg(feature = "dpop")]
mod dpop;
mod identity;
mod logout;
mod providers;

use std::time::Duration;

use mcp_proto::client::auth::{
    AuthAction, AuthAnswer, AuthStep, Credentials, DeviceCode, IdentityRequest, OAuth,
};
use mcp_proto::client::{CallId, Client, Config, Endpoint, Request, Transport};
use mcp_proto::{Delivery, ErrorKind, Instant, json};
use serde_json::Value;

use crate::scene::{JSON, Scene, Sent, discovered, ms, text};

const SERVER: &str = "https://server.test/mcp";
const ISSUER: &str = "https://issuer.test";

/// A scene with a store, and a person who has yet to act.
struct Stage {
    scene: Scene,
    store: Credentials,
    is_locked: bool,
    is_full: bool,
    /// The time since 1970 at which the scene began.
    epoch: Duration,
    login: Option<(AuthStep, String)>,
    code: Option<DeviceCode>,
    identity: Option<(AuthStep, IdentityRequest)>,
}

impl Stage {
    fn new(endpoint: Endpoint) -> Self {
        Self {
            scene: Scene::at(endpoint, Config::new()),
            store: Credentials::new(),
            is_locked: false,
            is_full: false,
            epoch: Duration::from_secs(1_800_000_000),
            login: None,
            code: None,
            identity: None,
        }
    }

    /// Connecting, and just refused.
    fn refused(endpoint: Endpoint, challenge: &str) -> (Self, CallId) {
        let mut stage = Self::new(endpoint);
        let connect = stage.scene.call(Request::connect());
        let probe = stage.expect("server/discover");
        stage.refuse(&probe, 401, challenge);
        (stage, connect)
    }

    /// Connecting with these settings, at an issuer whose metadata has these members besides the usual ones.
    fn at_provider(oauth: OAuth, challenge: &str, members: Value) -> (Self, CallId) {
        let (mut stage, connect) = Self::refused(Endpoint::new(SERVER).with_oauth(oauth), challenge);
        stage.serve("GET", 200, resource(SERVER, ISSUER));
        stage.serve("GET", 200, metadata_with(members));
        (stage, connect)
    }

    /// Another client with the same store.
    fn later(&self, oauth: OAuth) -> Self {
        Self { store: self.store.clone(), ..Self::new(Endpoint::new(SERVER).with_oauth(oauth)) }
    }

    /// Such a client, whose first request was just refused.
    fn later_refused(&self, oauth: OAuth) -> Self {
        let mut stage = self.later(oauth);
        stage.scene.call(Request::connect());
        let probe = stage.expect("server/discover");
        stage.refuse(&probe, 401, "Bearer");
        stage
    }

    fn page(&self) -> &str {
        &self.login.as_ref().expect("no login was asked for").1
    }

    fn logged_in() -> Self {
        let (mut stage, connect) = Self::refused(endpoint(), "Bearer");
        stage.discover();
        stage.approve();
        stage.grant("first-token");
        stage.succeed("server/discover", "first-token", discovered());
        stage.scene.result(connect);
        stage
    }

    fn attend(&mut self) {
        while let Some(action) = self.scene.client.poll_auth() {
            let unix_time = self.epoch + (self.scene.now - Instant::ZERO);
            self.is_locked |= matches!(action, AuthAction::Lock(_));
            let (step, answer) = match action {
                AuthAction::Read(step) | AuthAction::Lock(step) => {
                    (step, AuthAnswer::stored(self.store.clone(), unix_time, [7; 32]))
                }
                AuthAction::Save(step, _) if self.is_full => {
                    let full = mcp_proto::Error::new(ErrorKind::Io, "the disk is full");
                    self.scene.drive(|client, now| client.handle_auth(now, step, Err(full)));
                    continue;
                }
                AuthAction::Save(step, credentials) => {
                    assert!(self.is_locked);
                    self.store = Credentials::from_bytes(&credentials.to_bytes()).unwrap();
                    (step, AuthAnswer::saved())
                }
                AuthAction::LogIn(step, request) => {
                    assert!(!self.is_locked, "a person keeps others out of the store");
                    self.login = Some((step, request.url().into()));
                    continue;
                }
                AuthAction::ShowCode(step, code) => {
                    assert!(!self.is_locked, "a person keeps others out of the store");
                    self.code = Some(code);
                    (step, AuthAnswer::shown())
                }
                AuthAction::Identify(step, request) => {
                    self.identity = Some((step, request));
                    continue;
                }
                // The claims stand for their JWT, so that tests can read them in the form.
                AuthAction::Sign(step, claims) => {
                    (step, AuthAnswer::signed(mcp_proto::Json::from(claims).as_text()))
                }
                _ => {
                    (self.is_locked, self.login) = (false, None);
                    continue;
                }
            };
            self.scene.drive(|client, now| client.handle_auth(now, step, Ok(answer)));
        }
    }

    #[track_caller]
    fn expect(&mut self, what: &str) -> Sent {
        self.attend();
        self.scene.expect(what)
    }

    fn refuse(&mut self, request: &Sent, status: u16, challenge: &str) {
        self.scene.respond(request, status, &[("WWW-Authenticate", challenge)], "");
        self.attend();
    }

    #[track_caller]
    fn serve(&mut self, verb: &str, status: u16, body: Value) -> Sent {
        let request = self.expect(verb);
        self.scene.respond(&request, status, &[JSON], body.to_string());
        self.attend();
        request
    }

    #[track_caller]
    fn succeed(&mut self, method: &str, token: &str, result: Value) {
        let request = self.expect(method);
        assert_eq!(request.headers.get("authorization"), Some(&*format!("Bearer {token}")));
        self.scene.reply(&request, request.result(result));
    }

    fn discover(&mut self) {
        self.serve("GET", 200, resource(SERVER, ISSUER));
        self.serve("GET", 200, metadata(ISSUER));
    }

    fn come_back(&mut self, query: &str) {
        let (step, page) = self.login.take().expect("no login was asked for");
        let state = page.split('&').find(|pair| pair.starts_with("state=")).unwrap();
        let answer = AuthAnswer::redirected(format!("/callback?{query}&{state}"));
        self.scene.drive(|client, now| client.handle_auth(now, step, Ok(answer)));
        self.attend();
    }

    fn approve(&mut self) {
        self.come_back("code=the-code");
    }

    #[track_caller]
    fn grant(&mut self, token: &str) -> Sent {
        self.serve("POST", 200, tokens(token))
    }

    fn call(&mut self) -> (CallId, Sent) {
        (self.scene.call(Request::call_tool("greet", ())), self.expect("tools/call"))
    }

    /// A call was refused, and the refresh token is on its way to the issuer.
    fn refreshing() -> (Self, CallId) {
        let mut stage = Self::logged_in();
        let (call, request) = stage.call();
        stage.refuse(&request, 401, "Bearer");
        stage.discover();
        (stage, call)
    }

    fn holds(&self, token: &str) -> bool {
        String::from_utf8(self.store.to_bytes()).unwrap().contains(token)
    }

    fn expect_rest(&mut self) {
        self.attend();
        self.scene.expect_silence();
        assert!(self.login.is_none() && !self.is_locked);
    }
}

fn oauth() -> OAuth {
    OAuth::login("http://127.0.0.1:1/callback").with_client_id("app")
}

fn endpoint() -> Endpoint {
    Endpoint::new(SERVER).with_oauth(oauth())
}

fn resource(resource: &str, issuer: &str) -> Value {
    json!({ "resource": resource, "authorization_servers": [issuer] })
}

fn metadata(issuer: &str) -> Value {
    json!({
        "issuer": issuer,
        "authorization_endpoint": format!("{issuer}/authorize"),
        "token_endpoint": format!("{issuer}/token"),
        "code_challenge_methods_supported": ["S256"],
    })
}

fn metadata_with(members: Value) -> Value {
    let mut document = metadata(ISSUER);
    document.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
    document
}

fn tokens(token: &str) -> Value {
    json!({ "access_token": token, "refresh_token": format!("renew-{token}"), "expires_in": 600 })
}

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
fn early_and_late_refusals_share_one_refresh() {
    let mut stage = Stage::logged_in();
    let [(a, first), (b, second), (c, third)] = [(); 3].map(|()| stage.call());
    stage.refuse(&first, 401, "Bearer");
    stage.refuse(&second, 401, "Bearer");
    let d = stage.scene.call(Request::call_tool("greet", ()));
    stage.discover();
    assert!(stage.grant("second-token").text.contains("refresh_token=renew-first-token"));
    stage.refuse(&third, 401, "Bearer");
    (0..4).for_each(|_| stage.succeed("tools/call", "second-token", text("hi")));
    assert!([a, b, c, d].iter().all(|&call| stage.scene.text(call) == "hi"));
    stage.expect_rest();
}

#[test]
fn a_token_is_renewed_before_it_expires_and_waiting_calls_keep_their_deadlines() {
    let mut stage = Stage::logged_in();
    stage.scene.wait(ms(570_000));
    stage.expect_rest();
    let hasty = stage.scene.call(Request::call_tool("greet", ()).with_timeout(ms(1000)));
    let patient = stage.scene.call(Request::call_tool("greet", ()));
    stage.discover();
    stage.scene.wait(ms(1000));
    let error = stage.scene.failure(hasty, ErrorKind::Timeout, "while waiting for a token");
    assert_eq!(error.delivery(), Delivery::NotSent);
    stage.grant("second-token");
    stage.succeed("tools/call", "second-token", text("hi"));
    assert_eq!(stage.scene.text(patient), "hi");
    stage.expect_rest();
}

#[test]
fn an_outage_of_the_issuer_opens_no_browser_and_loses_no_token() {
    let mut stage = Stage::logged_in();
    stage.scene.wait(ms(570_000));
    let early = stage.scene.call(Request::call_tool("greet", ()));
    stage.serve("GET", 503, json!({}));
    stage.succeed("tools/call", "first-token", text("hi"));
    stage.scene.result(early);

    let (call, request) = stage.call();
    stage.refuse(&request, 401, "Bearer");
    stage.discover();
    stage.serve("POST", 503, json!({ "error": "no renew-first-token now" }));
    assert_eq!(
        stage.scene.failure(call, ErrorKind::Http, "HTTP 503: no *** now").delivery(),
        Delivery::Refused
    );
    stage.expect_rest();

    let (_, request) = stage.call();
    stage.refuse(&request, 401, "Bearer");
    stage.discover();
    assert!(stage.grant("second-token").text.contains("renew-first-token"));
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
fn closing_waits_for_a_rotated_token_to_be_stored() {
    let mut stage = Stage::logged_in();
    let (_, request) = stage.call();
    stage.refuse(&request, 401, "Bearer");
    stage.discover();
    stage.scene.drive(|client, now| client.close(now, None));
    stage.grant("second-token");
    assert!(stage.scene.client.is_closed());
    assert!(String::from_utf8(stage.store.to_bytes()).unwrap().contains("renew-second-token"));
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

#[test]
fn a_refresh_keeps_the_members_that_a_later_release_stored() {
    let read = |store: &Credentials| serde_json::from_slice::<Value>(&store.to_bytes()).unwrap();
    let mut stage = Stage::logged_in();
    let mut document = read(&stage.store);
    document["later"] = json!(1);
    document["grants"][0]["later"] = json!(2);
    stage.store = Credentials::from_bytes(document.to_string().as_bytes()).unwrap();

    let (_, request) = stage.call();
    stage.refuse(&request, 401, "Bearer");
    stage.discover();
    stage.serve("POST", 200, json!({ "access_token": "second-token" }));
    document["grants"][0]["access_token"] = json!("second-token");
    document["grants"][0].as_object_mut().unwrap().remove("renew_at_ms");
    assert_eq!(read(&stage.store), document);
}

#[test]
fn a_refresh_token_is_not_spent_while_the_store_cannot_be_written() {
    let mut stage = Stage::logged_in();
    stage.is_full = true;
    let (call, request) = stage.call();
    stage.refuse(&request, 401, "Bearer");
    stage.discover();
    stage.scene.failure(call, ErrorKind::Io, "the disk is full");
    stage.expect_rest();

    stage.is_full = false;
    let (_, request) = stage.call();
    stage.refuse(&request, 401, "Bearer");
    stage.discover();
    assert!(stage.grant("second-token").text.contains("renew-first-token"));
}

#[test]
fn a_rotated_token_that_the_store_did_not_take_is_offered_again() {
    for occasion in ["timer", "close", "refresh", "logout"] {
        let (mut stage, call) = Stage::refreshing();
        stage.is_full = true;
        stage.grant("second-token");
        stage.scene.failure(call, ErrorKind::Io, "the disk is full");
        stage.is_full = false;
        match occasion {
            "close" => stage.scene.drive(|client, now| client.close(now, None)),
            "refresh" => {
                let (_, request) = stage.call();
                stage.refuse(&request, 401, "Bearer");
                stage.discover();
                assert!(stage.serve("POST", 503, json!({})).text.contains("renew-second-token"));
            }
            _ => {
                assert!(occasion == "timer" || stage.store.forget(&SERVER.parse().unwrap()));
                stage.scene.wait(ms(250));
            }
        }
        stage.expect_rest();
        assert_eq!(stage.holds("renew-second-token"), occasion != "logout", "{occasion}");
        assert_eq!(
            (stage.scene.client.poll_timeout(), stage.scene.client.is_closed()),
            (None, occasion == "close")
        );
    }
}

#[test]
fn a_slow_refresh_outlasts_its_call_and_the_default_close() {
    for is_cancelled in [true, false] {
        let mut stage = Stage::logged_in();
        stage.scene.wait(ms(570_000));
        let call = stage.scene.call(Request::call_tool("greet", ()).with_timeout(ms(1000)));
        stage.discover();
        if is_cancelled {
            stage.scene.drive(|client, now| client.cancel(now, call));
        }
        stage.scene.wait(ms(1000));
        assert!(!stage.scene.is_pending(call));
        stage.scene.drive(|client, now| client.close(now, None));
        stage.scene.wait(ms(20_000));
        assert!(!stage.scene.client.is_closed());
        stage.grant("second-token");
        assert!(stage.scene.client.is_closed() && stage.holds("renew-second-token"));
    }
}

#[test]
fn closing_waits_for_a_refresh_no_longer_than_it_was_told_to() {
    for (timeout, waits) in [(Some(ms(100)), 100), (None, 30_000)] {
        let (mut stage, _) = Stage::refreshing();
        let refresh = stage.expect("POST");
        stage.scene.drive(|client, now| client.close(now, timeout));
        stage.scene.wait(ms(waits - 1));
        assert!(!stage.scene.client.is_closed());
        stage.scene.wait(ms(1));
        assert!(stage.scene.client.is_closed() && stage.scene.aborted.contains(&refresh.id()));
        stage.expect_rest();
    }
}

#[test]
fn scopes_add_up() {
    let oauth = oauth().with_scopes(["a"]).with_scopes(["b"]);
    let (mut stage, _) = Stage::refused(Endpoint::new(SERVER).with_oauth(oauth), "Bearer");
    stage.discover();
    assert!(stage.login.unwrap().1.contains("&scope=a%20b&"));
}
