//! The device flow, on the virtual clock.

use mcp_proto::client::ExchangeEnd;

use super::*;

fn offer() -> Value {
    json!({ "device_authorization_endpoint": "https://issuer.test/device" })
}

fn codes() -> Value {
    json!({ "device_code": "hidden-code", "user_code": "AB-CD", "verification_uri": "https://issuer.test/go", "expires_in": 120 })
}

impl Stage {
    fn with_code(codes: Value) -> (Self, CallId) {
        let (mut stage, connect) =
            Self::at_provider(OAuth::device().with_client_id("app"), "Bearer scope=a", offer());
        let request = stage.serve("POST", 200, codes);
        assert_eq!(request.text, "scope=a&resource=https%3A%2F%2Fserver.test%2Fmcp&client_id=app");
        (stage, connect)
    }

    /// The next poll, which comes after exactly this many seconds.
    #[track_caller]
    fn poll_after(&mut self, seconds: u64) -> Sent {
        self.scene.wait(ms(seconds * 1000 - 1));
        self.expect_rest();
        self.scene.wait(ms(1));
        let poll = self.expect("POST");
        assert!(poll.text.contains("device_code=hidden-code") && !self.is_locked);
        poll
    }

    fn answer_poll(&mut self, poll: &Sent, status: u16, body: Value) {
        self.scene.respond(poll, status, &[JSON], body.to_string());
        self.attend();
    }
}

#[test]
fn polling_keeps_its_interval_slows_down_and_outlasts_outages() {
    let (mut stage, connect) = Stage::with_code(codes());
    let code = stage.code.take().unwrap();
    assert_eq!(
        (code.user_code(), code.url(), code.complete_url()),
        ("AB-CD", "https://issuer.test/go", None)
    );
    for (seconds, status, error) in [
        (5, 400, "authorization_pending"),
        (5, 200, "authorization_pending"),
        (5, 429, "slow_down"),
        (10, 503, "down"),
    ] {
        let poll = stage.poll_after(seconds);
        stage.answer_poll(&poll, status, json!({ "error": error }));
    }
    let poll = stage.poll_after(20);
    stage
        .scene
        .drive(|client, now| client.handle_end(now, poll.id(), ExchangeEnd::NotSent(crate::scene::broken())));
    let poll = stage.poll_after(40);

    // Someone else wrote to the store meanwhile.
    stage.store = Credentials::from_bytes(br#"{"version":1,"grants":[],"other":"their-entry"}"#).unwrap();
    stage.answer_poll(&poll, 200, tokens("first-token"));
    stage.succeed("server/discover", "first-token", discovered());
    stage.scene.result(connect);
    assert!(stage.holds("renew-first-token") && stage.holds("their-entry"));
    stage.expect_rest();
}

#[test]
fn a_poll_that_gets_no_answer_is_dropped_and_sent_again() {
    let (mut stage, _) = Stage::with_code(codes());
    let poll = stage.poll_after(5);
    stage.poll_after(30 + 10);
    assert!(stage.scene.aborted.contains(&poll.id()));
}

#[test]
fn the_flow_ends_when_the_code_expires_or_the_person_refuses() {
    for (error, kind) in [("expired_token", ErrorKind::Timeout), ("access_denied", ErrorKind::Unauthorized)] {
        let (mut stage, connect) = Stage::with_code(codes());
        let poll = stage.poll_after(5);
        stage.answer_poll(&poll, 400, json!({ "error": error, "error_description": "hidden-code" }));
        assert!(!stage.scene.failure(connect, kind, "log").to_string().contains("hidden-code"));
        stage.expect_rest();
    }
    // The login timeout bounds a code that lasts longer.
    for (life, seconds) in [(120, 120), (u64::MAX, 300)] {
        let mut codes = codes();
        (codes["interval"], codes["expires_in"]) = (json!(u64::MAX), json!(life));
        let (mut stage, connect) = Stage::with_code(codes);
        stage.scene.wait(ms(seconds * 1000 - 1));
        assert!(stage.scene.is_pending(connect));
        stage.scene.wait(ms(1));
        stage.scene.failure(connect, ErrorKind::Timeout, "expired");
        stage.expect_rest();
    }
}

#[test]
fn an_odd_answer_is_read_or_refused() {
    let googles = json!({ "device_code": "hidden-code", "user_code": "A", "verification_url": "https://g.test/d", "interval": 0 });
    let (mut stage, _) = Stage::with_code(googles);
    assert_eq!(stage.code.take().unwrap().url(), "https://g.test/d");
    stage.poll_after(1);

    for (member, value, words) in [
        ("verification_uri", "http://issuer.test/go", "must be on HTTPS"),
        ("verification_uri_complete", "file:///go", "invalid URL"),
        ("user_code", "A\nerror: B", "cannot be shown"),
    ] {
        let mut codes = codes();
        codes[member] = json!(value);
        let (stage, connect) = Stage::with_code(codes);
        stage.scene.failure(connect, ErrorKind::Unauthorized, words);
        assert!(stage.code.is_none());
    }
}

#[test]
fn the_browser_serves_unless_the_device_flow_is_wanted_offered_and_allowed() {
    assert!(Stage::at_provider(oauth(), "Bearer", offer()).0.login.is_some());
    assert!(Stage::at_provider(oauth().with_device_flow(true), "Bearer", json!({})).0.login.is_some());
    let (mut stage, _) = Stage::at_provider(oauth().with_device_flow(true), "Bearer", offer());
    stage.serve("POST", 400, json!({ "error": "unauthorized_client" }));
    assert!(stage.login.is_some());

    let (stage, connect) = Stage::at_provider(OAuth::device(), "Bearer", json!({}));
    stage.scene.failure(connect, ErrorKind::Unauthorized, "no device flow");

    let mut only_device = offer();
    only_device["authorization_endpoint"] = Value::Null;
    let (stage, connect) = Stage::at_provider(oauth(), "Bearer", only_device);
    let error = stage.scene.failure(connect, ErrorKind::Unauthorized, "with_device_flow");
    assert_eq!(error.remedy(), Some(mcp_proto::Remedy::DeviceFlow));
}

#[test]
fn closing_does_not_wait_for_the_person() {
    let (mut stage, _) = Stage::with_code(codes());
    stage.poll_after(5);
    stage.scene.drive(|client, now| client.close(now, None));
    assert!(stage.scene.client.is_closed());
}

#[test]
fn a_page_keeps_its_fragment_if_that_can_be_shown() {
    let mut codes = codes();
    codes["verification_uri"] = "https://issuer.test/start/#/device".into();
    codes["verification_uri_complete"] = "https://issuer.test/start/#/device?user_code=AB-CD".into();
    let code = Stage::with_code(codes.clone()).0.code.unwrap();
    assert_eq!(
        json!([code.url(), code.complete_url()]),
        json!([codes["verification_uri"], codes["verification_uri_complete"]])
    );

    codes["verification_uri"] = "https://issuer.test/#\u{1b}[2J".into();
    let (stage, connect) = Stage::with_code(codes);
    stage.scene.failure(connect, ErrorKind::Unauthorized, "verification_uri");
    assert!(stage.code.is_none());
}

#[test]
fn a_secret_that_is_refused_in_the_header_is_sent_in_the_form() {
    let oauth = OAuth::device().with_client_id("app").with_secret("hidden");
    let (mut stage, _) = Stage::at_provider(oauth, "Bearer", offer());
    assert!(
        stage.serve("POST", 401, json!({ "error": "invalid_client" })).headers.get("authorization").is_some()
    );
    assert!(stage.serve("POST", 200, codes()).text.ends_with("client_secret=hidden"));
    assert!(stage.poll_after(5).text.ends_with("client_secret=hidden"));
}
