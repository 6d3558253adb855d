//! Workload identity and enterprise-managed authorization.

use mcp_proto::client::auth::IdentityProvider;

use super::*;

const IDP: &str = "https://idp.test";
const JWT: &str = "header.claims.signature";
const ID_JAG: &str = "urn:ietf:params:oauth:token-type:id-jag";

impl Stage {
    fn identify(&mut self, token: &str) -> IdentityRequest {
        let (step, request) = self.identity.take().expect("no identity was asked for");
        self.scene.drive(|client, now| client.handle_auth(now, step, Ok(AuthAnswer::identified(token))));
        self.attend();
        request
    }

    /// An enterprise login whose exchange is on its way to the identity provider.
    fn exchanging(provider: IdentityProvider) -> (Self, CallId) {
        let oauth = OAuth::enterprise("app", provider).with_secret("for-the-issuer");
        let (mut stage, connect) = Self::at_provider(oauth, "Bearer scope=read", json!({}));
        stage.serve("GET", 404, json!({}));
        assert_eq!(
            stage.serve("GET", 200, metadata(IDP)).url,
            "https://idp.test/.well-known/openid-configuration"
        );
        stage.identify("the-id-token");
        (stage, connect)
    }
}

fn idp() -> IdentityProvider {
    IdentityProvider::new(IDP, "sso").with_secret("for-the-idp")
}

fn id_jag() -> Value {
    json!({ "access_token": "the-grant", "issued_token_type": ID_JAG, "token_type": "N_A" })
}

/// The form, with the escapes that these tests give rise to undone.
fn form(request: &Sent) -> String {
    request.text.replace("%3A", ":").replace("%2F", "/").replace("%22", "'")
}

#[test]
fn a_workload_presents_a_fresh_jwt_for_each_token() {
    let (mut stage, connect) = Stage::at_provider(OAuth::workload(), "Bearer scope=read", json!({}));
    let asked = stage.identify("\u{feff}header.claims.signature\r\n");
    assert_eq!(
        (asked.issuer(), asked.token_endpoint(), asked.resource(), asked.file()),
        (ISSUER, "https://issuer.test/token", SERVER, None)
    );
    assert_eq!(
        form(&stage.grant("first-token")),
        format!(
            "grant_type=urn:ietf:params:oauth:grant-type:jwt-bearer&assertion={JWT}&scope=read&resource={SERVER}"
        )
    );
    stage.succeed("server/discover", "first-token", discovered());
    stage.scene.result(connect);

    stage.scene.wait(ms(570_000));
    stage.scene.call(Request::call_tool("greet", ()));
    stage.discover();
    stage.identify("header.rotated.signature");
    assert!(stage.grant("second-token").text.contains("&assertion=header.rotated.signature&"));
    stage.succeed("tools/call", "second-token", text("hi"));
    assert!(!stage.holds("signature"));
}

#[test]
fn a_refused_jwt_is_neither_sent_again_nor_shown() {
    let (mut stage, connect) = Stage::at_provider(OAuth::workload(), "Bearer", json!({}));
    stage.identify(JWT);
    stage.serve(
        "POST",
        400,
        json!({ "error": "invalid_grant", "error_description": format!("{JWT} is old") }),
    );
    stage.scene.failure(connect, ErrorKind::Unauthorized, "invalid_grant: *** is old");
    stage.expect_rest();
}

#[test]
fn what_is_no_jwt_is_not_sent() {
    let oauth = OAuth::workload().with_issuer(ISSUER).with_identity_file("/run/jwt");
    for (token, words) in
        [("\n", "is empty"), ("a.b.c\nd", "must be one word"), ("a-password", "is no signed JWT")]
    {
        let (mut stage, connect) = Stage::at_provider(oauth.clone(), "Bearer", json!({}));
        assert_eq!(stage.identify(token).file(), Some("/run/jwt"));
        stage.scene.failure(connect, ErrorKind::Unauthorized, &format!(r#"in "/run/jwt" {words}"#));
        stage.expect_rest();
    }
}

#[test]
fn a_file_goes_only_to_the_issuer_that_is_named_with_it() {
    let oauth = OAuth::workload().with_identity_file("/run/jwt");
    let unpinned = Client::over_http(Config::new(), &Endpoint::new(SERVER).with_oauth(oauth.clone()));
    assert!(unpinned.unwrap_err().to_string().contains("needs the issuer"));

    let (mut stage, connect) =
        Stage::refused(Endpoint::new(SERVER).with_oauth(oauth.with_issuer(ISSUER)), "Bearer");
    stage.serve("GET", 200, resource(SERVER, "https://other.test"));
    stage.scene.failure(connect, ErrorKind::Unauthorized, "instead of");
    assert!(stage.identity.is_none());
}

#[test]
fn a_workload_does_not_use_a_persons_login() {
    let mut stage = Stage::logged_in().later(OAuth::workload());
    stage.scene.call(Request::connect());
    assert_eq!(stage.expect("server/discover").headers.get("authorization"), None);
}

#[test]
fn a_stored_token_serves_only_the_identity_that_it_was_given_for() {
    let workload =
        |file| OAuth::workload().with_client_id("app").with_issuer(ISSUER).with_identity_file(file);
    let (mut stage, _) = Stage::at_provider(workload("/run/admin"), "Bearer", json!({}));
    stage.identify(JWT);
    stage.grant("first-token");
    for (oauth, authorization) in [
        (workload("/run/admin"), Some("Bearer first-token")),
        (workload("/run/guest"), None),
        (OAuth::stored(), None),
        (OAuth::enterprise("app", idp()).with_identity_file("/run/admin"), None),
        (OAuth::client_credentials("app").with_secret("secret").with_issuer(ISSUER), None),
    ] {
        let mut later = stage.later(oauth);
        later.scene.call(Request::connect());
        assert_eq!(later.expect("server/discover").headers.get("authorization"), authorization);
    }
}

#[test]
fn each_party_of_an_enterprise_login_sees_only_its_own_secrets() {
    let (mut stage, connect) = Stage::exchanging(idp());
    let exchange = stage.serve("POST", 200, id_jag());
    assert_eq!(exchange.url, "https://idp.test/token");
    assert_eq!(exchange.headers.get("authorization"), Some("Basic c3NvOmZvci10aGUtaWRw"));
    assert_eq!(
        form(&exchange),
        format!(
            "grant_type=urn:ietf:params:oauth:grant-type:token-exchange&requested_token_type={ID_JAG}&audience={ISSUER}\
             &subject_token=the-id-token&subject_token_type=urn:ietf:params:oauth:token-type:id_token\
             &scope=read&resource={SERVER}"
        )
    );
    let grant = stage.grant("first-token");
    assert_eq!(grant.url, "https://issuer.test/token");
    assert_eq!(grant.headers.get("authorization"), Some("Basic YXBwOmZvci10aGUtaXNzdWVy"));
    assert_eq!(
        form(&grant),
        format!(
            "grant_type=urn:ietf:params:oauth:grant-type:jwt-bearer&assertion=the-grant&resource={SERVER}"
        )
    );
    let probe = stage.expect("server/discover");
    assert!(probe.text.contains(r#""io.modelcontextprotocol/enterprise-managed-authorization":{}"#));
    stage.scene.reply(&probe, probe.result(discovered()));
    stage.scene.result(connect);
    assert!(!stage.holds("the-id-token") && !stage.holds("for-the"));
}

#[test]
fn an_identity_provider_may_want_its_secret_in_the_form() {
    let (mut stage, _) = Stage::exchanging(idp());
    stage.serve("POST", 401, json!({ "error": "invalid_client" }));
    assert!(stage.serve("POST", 200, id_jag()).text.ends_with("&client_id=sso&client_secret=for-the-idp"));
    assert!(stage.grant("first-token").headers.get("authorization").is_some());
}

#[test]
fn an_identity_provider_can_be_described_in_full() {
    let provider = IdentityProvider::new(IDP, "sso")
        .with_signed_assertion()
        .with_token_endpoint("https://idp.test/v1/exchange")
        .with_token_type("urn:ietf:params:oauth:token-type:refresh_token");
    let (mut stage, _) = Stage::at_provider(OAuth::enterprise("app", provider), "Bearer", json!({}));
    stage.identify("a-refresh-token");
    let exchange = stage.serve("POST", 200, id_jag());
    assert_eq!(exchange.url, "https://idp.test/v1/exchange");
    for part in ["token-type:refresh_token&", "'sub':'sso'", "'aud':'https://idp.test'"] {
        assert!(form(&exchange).contains(part), "{exchange:?}");
    }
    assert!(stage.grant("first-token").text.ends_with("&client_id=app"));
}

#[test]
fn without_the_identity_providers_grant_nothing_goes_to_the_issuer() {
    for (status, reply, words) in [
        (400, json!({ "error": "access_denied", "error_description": "the-id-token" }), "access_denied: ***"),
        (200, tokens("for-the-idps-own-api"), "no ID-JAG"),
    ] {
        let (mut stage, connect) = Stage::exchanging(idp());
        stage.serve("POST", status, reply);
        let remedy = stage.scene.failure(connect, ErrorKind::Unauthorized, words).remedy();
        assert_eq!(remedy, (status == 400).then_some(mcp_proto::Remedy::Identity));
        stage.expect_rest();
    }

    let (mut stage, connect) = Stage::at_provider(OAuth::enterprise("app", idp()), "Bearer", json!({}));
    stage.serve("GET", 200, metadata("https://other.test"));
    stage.scene.failure(connect, ErrorKind::Unauthorized, "another issuer");
    assert!(stage.identity.is_none());
}
