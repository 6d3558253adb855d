//! Logging out, whatever the issuer makes of it.

use mcp_proto::client::auth::Logout;

use super::*;

fn revoking() -> Value {
    metadata_with(json!({ "revocation_endpoint": "https://issuer.test/revoke" }))
}

impl Stage {
    fn logout(&mut self, call: CallId) -> Logout {
        self.expect_rest();
        assert!(!self.holds("first-token"));
        Logout::from(self.scene.result(call))
    }
}

#[test]
fn both_tokens_are_revoked_at_their_issuer_and_not_sent_again() {
    let mut stage = Stage::logged_in();
    let call = stage.scene.call(Request::log_out());
    assert!(stage.serve("GET", 200, revoking()).url.starts_with(ISSUER));
    for form in [
        "token=renew-first-token&token_type_hint=refresh_token",
        "token=first-token&token_type_hint=access_token",
    ] {
        let request = stage.serve("POST", 200, json!(""));
        assert_eq!(
            (&*request.url, request.text),
            ("https://issuer.test/revoke", format!("{form}&client_id=app"))
        );
    }
    let logout = stage.logout(call);
    assert!(logout.was_logged_in() && logout.why_not_revoked().is_none());

    let again = stage.scene.call(Request::log_out());
    assert!(!stage.logout(again).was_logged_in());
    assert_eq!(stage.call().1.headers.get("authorization"), None);
}

#[test]
fn the_login_is_forgotten_however_revoking_fails() {
    for words in
        ["offers no revocation", "HTTP 503", "refresh token was refused: HTTP 400: no ***", "timed out"]
    {
        let mut stage = Stage::logged_in().later(OAuth::stored());
        let call = stage.scene.call(Request::log_out().with_timeout(ms(2000)));
        match words {
            "offers no revocation" => drop(stage.serve("GET", 200, metadata(ISSUER))),
            "HTTP 503" => drop(stage.serve("GET", 503, json!({}))),
            "timed out" => {
                stage.serve("GET", 200, revoking());
                stage.expect("POST");
                stage.scene.wait(ms(2000));
            }
            _ => {
                stage.serve("GET", 200, revoking());
                stage.serve("POST", 400, json!({ "error": "no renew-first-token" }));
                stage.serve("POST", 200, json!({}));
            }
        }
        let logout = stage.logout(call);
        assert!(logout.was_logged_in() && logout.why_not_revoked().unwrap().contains(words), "{logout:?}");
    }
}

#[test]
fn a_secret_goes_along_only_for_its_own_client_and_issuer() {
    for (id, issuer, is_sent) in
        [("app", ISSUER, true), ("other", ISSUER, false), ("app", "https://other.test", false)]
    {
        let mut stage = Stage::logged_in()
            .later(OAuth::stored().with_client_id(id).with_secret("hidden").with_issuer(issuer));
        stage.scene.call(Request::log_out());
        stage.serve("GET", 200, revoking());
        assert_eq!(stage.expect("POST").headers.get("authorization").is_some(), is_sent);
    }
}

#[test]
fn a_logout_waits_for_a_refresh_and_revokes_what_it_brought() {
    let (mut stage, _) = Stage::refreshing();
    stage.scene.call(Request::log_out());
    stage.grant("second-token");
    stage.serve("GET", 200, revoking());
    assert!(stage.expect("POST").text.starts_with("token=renew-second-token&"));
}

#[test]
fn a_logout_fails_without_oauth_or_a_store_that_can_be_written() {
    let mut scene = Scene::http(Config::new());
    assert_eq!(
        scene.drive(|client, now| client.call(now, Request::log_out())).unwrap_err().kind(),
        ErrorKind::Invalid
    );

    let mut stage = Stage::logged_in();
    stage.is_full = true;
    let call = stage.scene.call(Request::log_out());
    stage.expect_rest();
    stage.scene.failure(call, ErrorKind::Io, "the disk is full");
}

#[test]
fn an_invalid_token_counts_as_revoked_only_after_its_refresh_token() {
    let refusal = || json!({ "error": "invalid_token" });
    for (status, body, is_revoked) in [(200, json!({}), true), (401, refusal(), false)] {
        let mut stage = Stage::logged_in();
        let call = stage.scene.call(Request::log_out());
        stage.serve("GET", 200, revoking());
        stage.serve("POST", status, body);
        stage.serve("POST", 401, refusal());
        assert_eq!(stage.logout(call).why_not_revoked().is_none(), is_revoked);
    }
}

#[test]
fn a_secret_that_is_refused_in_the_header_is_sent_in_the_form() {
    let mut stage = Stage::logged_in().later(OAuth::stored().with_client_id("app").with_secret("hidden"));
    let call = stage.scene.call(Request::log_out());
    stage.serve("GET", 200, revoking());
    stage.serve("POST", 401, json!({ "error": "invalid_client" }));
    for token in ["token=renew-first-token&", "token=first-token&"] {
        let form = stage.serve("POST", 200, json!("")).text;
        assert!(form.starts_with(token) && form.ends_with("client_secret=hidden"), "{form}");
    }
    assert_eq!(stage.logout(call).why_not_revoked(), None);
}

#[test]
fn lists_do_not_outlast_a_logout_or_a_login() {
    let mut stage = Stage::logged_in();
    let logged_in = stage.scene.client.link();
    let call = stage.scene.call(Request::log_out());
    stage.serve("GET", 200, metadata(ISSUER));
    stage.logout(call);
    let logged_out = stage.scene.client.link();
    assert_ne!(logged_out, logged_in);

    let (_, request) = stage.call();
    stage.refuse(&request, 401, "Bearer");
    stage.discover();
    stage.approve();
    assert_eq!(stage.scene.client.link(), logged_out);
    stage.grant("second-token");
    assert_ne!(stage.scene.client.link(), logged_out);
}
