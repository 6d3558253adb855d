//! Tokens that are bound to a key. Signatures are checked where the client meets a server.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mcp_proto::Remedy;
use sha2::{Digest, Sha256};

use super::*;

const WANTS_NONCE: (&str, &str) = ("WWW-Authenticate", r#"DPoP error="use_dpop_nonce""#);

fn offers_dpop() -> Value {
    json!({ "dpop_signing_alg_values_supported": ["ES256"] })
}

fn bound(token: &str) -> Value {
    let mut tokens = tokens(token);
    tokens["token_type"] = "dpop".into();
    tokens
}

fn hash(text: &str) -> String {
    URL_SAFE_NO_PAD.encode(Sha256::digest(text))
}

fn part(request: &Sent, index: usize) -> Value {
    let part = request.headers.get("dpop").expect("there is no proof").split('.').nth(index).unwrap();
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(part).unwrap()).unwrap()
}

fn claims(request: &Sent) -> Value {
    part(request, 1)
}

fn key(request: &Sent) -> Value {
    part(request, 0)["jwk"].take()
}

/// The key of RFC 9449's examples.
fn other_key() -> Value {
    json!({
        "kty": "EC", "kid": "ignored", "crv": "P-256",
        "x": "l8tFrhx-34tV3hRICRDY9zCkDlpBhF42UQUfWVAWBFs", "y": "9VE4jf_Ok_o64zbTTlcuNJajHmt6v9TDVrU0CdvGRDA",
    })
}

impl Stage {
    /// Logged in with a bound token, and the request that brought it.
    fn bound() -> (Self, Sent) {
        let (mut stage, connect) = Self::at_provider(oauth().with_dpop(), "Bearer", offers_dpop());
        stage.approve();
        let request = stage.serve("POST", 200, bound("first-token"));
        stage.scene.answer("server/discover", discovered());
        stage.scene.result(connect);
        (stage, request)
    }

    fn demand_nonce_at_issuer(&mut self, nonce: &str) -> Sent {
        let request = self.expect("POST");
        self.scene.respond(&request, 400, &[JSON, ("DPoP-Nonce", nonce)], r#"{"error":"use_dpop_nonce"}"#);
        request
    }
}

#[test]
fn each_request_has_a_proof_of_its_own() {
    let endpoint = Endpoint::new(&format!("{SERVER}?key=secret")).with_oauth(oauth().with_dpop());
    let (mut stage, _) = Stage::refused(endpoint, "Bearer");
    stage.serve("GET", 200, resource(SERVER, ISSUER));
    assert_eq!(stage.serve("GET", 200, metadata_with(offers_dpop())).headers.get("dpop"), None);
    let page = stage.page().to_owned();
    stage.approve();
    let grant = stage.serve("POST", 200, bound("first-token"));
    let (x, y) = (&key(&grant)["x"], &key(&grant)["y"]);
    let jwk = format!(r#"{{"crv":"P-256","kty":"EC","x":{x},"y":{y}}}"#);
    assert!(page.contains(&format!("&dpop_jkt={}", hash(&jwk))));
    assert_eq!(
        part(&grant, 0),
        json!({ "typ": "dpop+jwt", "alg": "ES256", "jwk": jwk.parse::<Value>().unwrap() })
    );
    let id = &claims(&grant)["jti"];
    assert_eq!(
        claims(&grant),
        json!({ "jti": id, "htm": "POST", "htu": "https://issuer.test/token", "iat": 1_800_000_000 })
    );

    stage.scene.answer("server/discover", discovered());
    stage.scene.wait(ms(7000));
    let [(_, first), (_, second)] = [(); 2].map(|()| stage.call());
    assert_eq!(first.headers.get("authorization"), Some("DPoP first-token"));
    let own = &claims(&first)["jti"];
    assert!(own != id && *own != claims(&second)["jti"] && key(&first) == key(&grant));
    assert_eq!(
        claims(&first),
        json!({ "jti": own, "htm": "POST", "htu": SERVER, "iat": 1_800_000_007, "ath": hash("first-token") })
    );
}

#[test]
fn a_servers_nonce_is_used_until_it_gives_another_and_a_demand_is_met_a_few_times() {
    let (mut stage, _) = Stage::bound();
    let (call, request) = stage.call();
    stage.scene.respond(&request, 401, &[WANTS_NONCE, ("DPoP-Nonce", "one")], "");
    let again = stage.expect("tools/call");
    assert_eq!((&claims(&again)["nonce"], &again.text), (&json!("one"), &request.text));
    stage.scene.respond(&again, 200, &[JSON, ("DPoP-Nonce", "two")], again.result(text("hi")).to_string());
    assert_eq!(stage.scene.text(call), "hi");

    let call = stage.scene.call(Request::call_tool("greet", ()));
    for _ in 0..6 {
        let request = stage.expect("tools/call");
        assert_eq!(claims(&request)["nonce"], "two");
        stage.scene.respond(&request, 401, &[WANTS_NONCE, ("DPoP-Nonce", "two")], "");
    }
    assert_eq!(stage.scene.failure(call, ErrorKind::Unauthorized, "401").delivery(), Delivery::Refused);
    stage.expect_rest();
}

#[test]
fn a_sessions_stream_and_its_end_meet_a_demand_for_a_nonce_too() {
    let mut stage = Stage::bound().0.later(OAuth::stored());
    stage.scene.call(Request::connect());
    let probe = stage.expect("server/discover");
    stage.scene.reply(&probe, probe.error(-32601, "Method not found"));
    let get = stage.scene.accept_initialize("s1").unwrap();
    let repeat = |stage: &mut Stage, request: Sent, method: &str| {
        stage.scene.respond(&request, 401, &[WANTS_NONCE, ("DPoP-Nonce", method)], "");
        let again = stage.expect(method);
        assert!(claims(&again)["htm"] == method && claims(&again)["nonce"] == method);
        assert_eq!(again.headers.get("mcp-session-id"), Some("s1"));
        again
    };
    repeat(&mut stage, get, "GET");
    stage.scene.drive(|client, now| client.close(now, None));
    let delete = stage.expect("DELETE");
    let delete = repeat(&mut stage, delete, "DELETE");
    assert!(!stage.scene.client.is_closed());
    stage.scene.respond(&delete, 204, &[], "");
    assert!(stage.scene.client.is_closed());
}

#[test]
fn the_issuers_nonce_is_its_own_and_lasts_until_the_refresh() {
    let (mut stage, _) = Stage::at_provider(oauth().with_dpop(), "Bearer", offers_dpop());
    stage.approve();
    let first = stage.demand_nonce_at_issuer("of-the-issuer");
    let second = stage.serve("POST", 200, bound("first-token"));
    assert_eq!((&claims(&second)["nonce"], &second.text), (&json!("of-the-issuer"), &first.text));
    assert_eq!(claims(&stage.scene.answer("server/discover", discovered()))["nonce"], Value::Null);

    // A nonce does not count as a refusal of the token, which can still be renewed.
    let (call, request) = stage.call();
    stage.scene.respond(&request, 401, &[WANTS_NONCE, ("DPoP-Nonce", "of-the-server")], "");
    let request = stage.expect("tools/call");
    stage.refuse(&request, 401, r#"DPoP error="invalid_token""#);
    stage.discover();
    assert_eq!(claims(&stage.demand_nonce_at_issuer("next"))["nonce"], "of-the-issuer");
    (0..2).for_each(|_| _ = stage.demand_nonce_at_issuer("next"));
    stage.attend();
    stage.scene.failure(call, ErrorKind::Unauthorized, "use_dpop_nonce");
    stage.expect_rest();
}

#[test]
fn a_refused_proof_sets_the_clock_and_opens_no_browser() {
    let (mut stage, _) = Stage::bound();
    let call = stage.scene.call(Request::call_tool("greet", ()));
    for slept in 0..4 {
        let request = stage.expect("tools/call");
        assert_eq!(claims(&request)["iat"], 1_800_000_000 + slept);
        stage.epoch += ms(1000);
        stage.refuse(&request, 401, r#"Bearer, DPoP error="invalid_dpop_proof""#);
    }
    stage.scene.failure(call, ErrorKind::Unauthorized, "401");
    stage.expect_rest();
}

#[test]
fn more_scopes_are_read_from_the_dpop_challenge() {
    let (mut stage, _) = Stage::bound();
    let (_, request) = stage.call();
    stage.refuse(&request, 403, r#"Bearer, DPoP error="insufficient_scope", scope="write""#);
    stage.discover();
    assert!(stage.page().contains("&scope=write&") && stage.page().contains("&dpop_jkt="));
}

#[test]
fn the_key_is_stored_with_its_tokens_where_an_older_release_does_not_look() {
    let (stage, first) = Stage::bound();
    let mut document: Value = serde_json::from_slice(&stage.store.to_bytes()).unwrap();
    assert_eq!((&document["version"], &document["grants"]), (&json!(1), &json!([])));

    let mut later = stage.later_refused(OAuth::stored());
    later.discover();
    assert_eq!(key(&later.serve("POST", 200, bound("second-token"))), key(&first));
    assert_eq!(later.expect("server/discover").headers.get("authorization"), Some("DPoP second-token"));

    // That release logs in, and leaves the list that it does not know.
    document["grants"] =
        serde_json::from_slice::<Value>(&Stage::logged_in().store.to_bytes()).unwrap()["grants"].take();
    let mut later = stage.later(OAuth::stored());
    later.store = Credentials::from_bytes(document.to_string().as_bytes()).unwrap();
    later.scene.call(Request::connect());
    later.succeed("server/discover", "first-token", discovered());
    assert!(later.store.forget(&SERVER.parse().unwrap()) && !later.holds("token"));
}

#[test]
fn a_token_is_not_sent_without_its_key() {
    let (stage, _) = Stage::bound();
    let mut later = stage.later(OAuth::stored().with_dpop_key("ES256", other_key()));
    let connect = later.scene.call(Request::connect());
    let probe = later.expect("server/discover");
    assert_eq!(probe.headers.get("authorization"), None);
    later.refuse(&probe, 401, "DPoP");
    later.scene.failure(
        connect,
        ErrorKind::Unauthorized,
        "bound to a DPoP key that this client does not have",
    );

    let mut later = stage.later_refused(oauth().with_dpop_key("ES256", other_key()));
    later.serve("GET", 200, resource(SERVER, ISSUER));
    later.serve("GET", 200, metadata_with(offers_dpop()));
    // The thumbprint of RFC 9449 section 6.1.
    assert!(later.page().contains("&dpop_jkt=0ZcOCORZNYy-DWpqq30jZyJGHTN0d2HglBV3uiguA4I"));
}

#[test]
fn a_client_that_wants_dpop_uses_no_bearer_token() {
    let (mut stage, connect) = Stage::at_provider(oauth().with_dpop(), "Bearer", json!({}));
    stage.scene.failure(connect, ErrorKind::Unauthorized, "does not offer DPoP with ES256");
    stage.expect_rest();

    let (mut stage, connect) = Stage::at_provider(oauth().with_dpop(), "Bearer", offers_dpop());
    stage.approve();
    stage.grant("first-token");
    stage.scene.failure(connect, ErrorKind::Unauthorized, "not bound");
    assert!(!stage.holds("first-token"));
}

#[test]
fn a_stored_bearer_login_is_replaced_by_a_new_login_and_not_spent_on_a_refresh() {
    for oauth in [OAuth::stored(), oauth()] {
        let may_log_in = oauth.redirect_uri().is_some();
        let mut later = Stage::logged_in().later(oauth.with_dpop().with_dpop_if_required());
        let discover = |later: &mut Stage| {
            later.serve("GET", 200, resource(SERVER, ISSUER));
            later.serve("GET", 200, metadata_with(offers_dpop()));
        };
        let connect = later.scene.call(Request::connect());
        let probe = later.expect("server/discover");
        assert_eq!(probe.headers.get("authorization"), None);
        later.refuse(&probe, 401, "Bearer, DPoP");
        if may_log_in {
            discover(&mut later);
            later.approve();
            later.serve("POST", 200, bound("second-token"));
            assert_eq!(
                later.expect("server/discover").headers.get("authorization"),
                Some("DPoP second-token")
            );
        } else {
            let older = later.expect("initialize");
            later.refuse(&older, 401, "Bearer, DPoP");
            let error = later.scene.failure(connect, ErrorKind::Unauthorized, "401");
            assert!(error.remedy() == Some(Remedy::Login) && later.holds("renew-first-token"));
        }
    }
}

#[test]
fn a_client_gives_up_its_key_at_a_server_that_takes_only_bearer_tokens() {
    for (challenge, stays_bound) in [("Bearer", false), ("Bearer, DPoP", true)] {
        let mut later = Stage::bound().0.later_refused(oauth());
        later.discover();
        later.serve("POST", 200, bound("second-token"));
        let refreshed = later.expect("server/discover");
        later.refuse(&refreshed, 401, challenge);
        later.discover();
        assert_eq!(later.page().contains("dpop_jkt"), stays_bound, "{challenge}");
    }
}

#[test]
fn a_server_can_require_it_in_its_challenge_or_its_metadata() {
    for (challenge, is_required, is_bound) in
        [("Bearer, DPoP", false, false), ("Bearer", true, true), ("DPoP", false, true)]
    {
        let (mut stage, _) =
            Stage::refused(Endpoint::new(SERVER).with_oauth(oauth().with_dpop_if_required()), challenge);
        let mut resource = resource(SERVER, ISSUER);
        resource["dpop_bound_access_tokens_required"] = is_required.into();
        stage.serve("GET", 200, resource);
        stage.serve("GET", 200, metadata_with(offers_dpop()));
        assert_eq!(stage.page().contains("dpop_jkt"), is_bound, "{challenge}");
    }
    for (challenge, is_required) in [("DPoP", false), ("Bearer, DPoP", true)] {
        let (mut stage, connect) = Stage::refused(endpoint(), challenge);
        let mut resource = resource(SERVER, ISSUER);
        resource["dpop_bound_access_tokens_required"] = is_required.into();
        stage.serve("GET", 200, resource);
        stage.serve("GET", 200, metadata_with(offers_dpop()));
        assert_eq!(
            stage.scene.failure(connect, ErrorKind::Unauthorized, "with_dpop").remedy(),
            Some(Remedy::Dpop)
        );
    }
}

#[test]
fn a_key_must_be_public_and_asymmetric() {
    let mut private = other_key();
    private["d"] = "secret".into();
    for (algorithm, jwk) in
        [("ES256", private), ("HS256", other_key()), ("none", other_key()), ("ES256", json!({ "kty": "EC" }))]
    {
        let endpoint = Endpoint::new(SERVER).with_oauth(oauth().with_dpop_key(algorithm, jwk));
        assert_eq!(Client::over_http(Config::new(), &endpoint).unwrap_err().kind(), ErrorKind::Invalid);
    }
}
