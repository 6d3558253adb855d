//! The checks of RFC 9449 section 4.3, and the challenges.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mcp_proto::json;
use mcp_proto::server::*;
use p256::ecdsa::signature::Signer;
use p256::ecdsa::{Signature, SigningKey};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::harness::*;

const URL: &str = "https://example.com/mcp";

/// A proof that can be changed before it is signed.
#[derive(Clone)]
struct Proof {
    key: SigningKey,
    token: String,
    header: Value,
    claims: Value,
}

fn hash(text: &str) -> String {
    URL_SAFE_NO_PAD.encode(Sha256::digest(text))
}

impl Proof {
    /// With a token that is bound to the key.
    fn by(caller: &str) -> Self {
        let key = SigningKey::from_slice(&Sha256::digest(caller)).unwrap();
        let point = key.verifying_key().to_sec1_point(false);
        let [x, y] = [1, 33].map(|at| URL_SAFE_NO_PAD.encode(&point.as_bytes()[at..at + 32]));
        let jwk = format!(r#"{{"crv":"P-256","kty":"EC","x":"{x}","y":"{y}"}}"#);
        let token = format!("{caller}.{}", hash(&jwk));
        let header = json!({ "typ": "dpop+jwt", "alg": "ES256", "jwk": jwk.parse::<Value>().unwrap() });
        let claims = json!({ "jti": "1", "htm": "POST", "htu": URL, "iat": now(), "ath": hash(&token) });
        Self { key, token, header, claims }
    }

    fn with(mut self, claim: &str, value: impl Into<Value>) -> Self {
        self.claims[claim] = value.into();
        self
    }

    fn with_header(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.header[name] = value.into();
        self
    }

    fn with_token(self, token: &str) -> Self {
        Self { token: token.into(), ..self.with("ath", hash(token)) }
    }

    fn jwt(&self) -> String {
        let signed =
            [&self.header, &self.claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature: Signature = self.key.sign(signed.as_bytes());
        format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature.to_bytes()))
    }

    fn on(&self, http: Http) -> Http {
        http.with("authorization", &format!("dpop {}", self.token)).with("dpop", &self.jwt())
    }

    fn call(&self) -> Http {
        self.on(whoami())
    }
}

fn now() -> u64 {
    UNIX_TIME.get().as_secs()
}

fn whoami() -> Http {
    Http::stateless(call("whoami"))
}

/// A token is its caller's name, and after a dot the thumbprint if it is bound.
fn options(resource: ProtectedResource) -> ServerOptions {
    ServerOptions::new().with_oauth(resource, |token, _| match token.split_once('.') {
        Some((caller, thumbprint)) => Ok(Principal::new(caller).with_bound_key(thumbprint)),
        None => Ok(Principal::new(token)),
    })
}

fn server(dpop: Dpop) -> Harness {
    Harness::new(options(resource().with_dpop(dpop)))
}

fn challenge(reply: &Received) -> &str {
    reply.headers.get("www-authenticate").unwrap()
}

#[track_caller]
fn assert_refused(reply: Received, error: &str, words: &str) {
    assert_eq!(reply.refusal(words).0, 401);
    assert!(challenge(&reply).contains(&format!(r#"DPoP error="{error}""#)), "{}", challenge(&reply));
    assert!(!reply.was_body_read);
}

#[test]
fn the_request_of_the_rfc_passes() {
    // Figure 13, and the thumbprint of section 6.1.
    let proof = "eyJ0eXAiOiJkcG9wK2p3dCIsImFsZyI6IkVTMjU2IiwiandrIjp7Imt0eSI6IkVDIiwieCI6Imw4dEZyaHgtMzR0VjNoUklDUkRZOXpDa0RscEJo\
        RjQyVVFVZldWQVdCRnMiLCJ5IjoiOVZFNGpmX09rX282NHpiVFRsY3VOSmFqSG10NnY5VERWclUwQ2R2R1JEQSIsImNydiI6IlAtMjU2In19.eyJqdGkiOiJl\
        MWozVl9iS2ljOC1MQUVCIiwiaHRtIjoiR0VUIiwiaHR1IjoiaHR0cHM6Ly9yZXNvdXJjZS5leGFtcGxlLm9yZy9wcm90ZWN0ZWRyZXNvdXJjZSIsImlhdCI6\
        MTU2MjI2MjYxOCwiYXRoIjoiZlVIeU8ycjJaM0RaNTNFc05yV0JiMHhXWG9hTnk1OUlpS0NBcWtzbVFFbyJ9.2oW9RP35yRqzhrtNP86L-Ey71EOptxRimPPT\
        oA1plemAgR6pxHF8y6-yqyVnmcw6Fy1dqd-jfxSYoMxhAJpLjA";
    UNIX_TIME.set(seconds(1_562_262_618));
    let resource = ProtectedResource::new("https://resource.example.org", "https://server.example.com");
    let options = ServerOptions::new()
        .with_legacy_paths("/protectedresource", "/messages")
        .with_oauth(resource.with_dpop(Dpop::required()), |_, _| {
            Ok(Principal::new("ann").with_bound_key("0ZcOCORZNYy-DWpqq30jZyJGHTN0d2HglBV3uiguA4I"))
        });
    let request = Http::new("GET", "/protectedresource")
        .with("authorization", "DPoP Kz~8mXK1EalYznwH-LC-1fBAo.4Ljp~zsPE_NeO.gxU");
    assert!(Harness::new(options).send(request.with("dpop", proof)).is_stream());
}

#[test]
fn each_fault_of_a_proof_is_named() {
    let (mut server, good) = (server(Dpop::required()), || Proof::by("ann"));
    let jwk = |name: &str, value: &str| {
        let mut proof = good();
        proof.header["jwk"][name] = value.into();
        proof.call()
    };
    let mut faults = vec![
        (good().call().without("dpop"), "one DPoP proof"),
        (good().call().also("dpop", &good().jwt()), "one DPoP proof"),
        (good().call().with("dpop", "a.b"), "no signed JWT"),
        (good().with_header("typ", "JWT").call(), "typ"),
        (good().with_header("alg", "none").call(), "alg"),
        (good().with_header("alg", "HS256").call(), "alg"),
        (good().with_header("crit", json!(["b64"])).call(), "extension"),
        (jwk("d", "private"), "public key"),
        (jwk("crv", "P-384"), "signature"),
        (jwk("x", "AA"), "signature"),
        (Proof { key: Proof::by("eve").key, ..good() }.call(), "signature"),
        (good().with("htm", "GET").call(), "another method"),
        (good().with("ath", hash("other")).call(), "another token"),
        (good().with("iat", now() - 301).call(), "clocks"),
        (good().with("iat", now() + 301).call(), "clocks"),
        (good().with("iat", -1e300).call(), "clocks"),
    ];
    faults.extend(
        ["jti", "htm", "htu", "iat", "ath"]
            .map(|claim| (good().with(claim, Value::Null).call(), "needs a jti")),
    );
    for (request, words) in faults {
        assert_refused(server.send(request), "invalid_dpop_proof", words);
    }
    assert_eq!(text_of(&server.send(good().with("iat", now() as f64 - 299.5).call()).last()), "ann");
}

#[test]
fn a_token_passes_only_with_the_key_that_it_is_bound_to() {
    let (mut server, ann) = (server(Dpop::optional()), Proof::by("ann"));
    assert_refused(
        server.send(Proof::by("eve").with_token(&ann.token).call()),
        "invalid_token",
        "another key",
    );
    assert_refused(server.send(ann.clone().with_token("bob").call()), "invalid_token", "not bound");
    assert_refused(server.send(ann.call().by(&ann.token)), "invalid_token", "no bearer token");
    assert_eq!(server.send(ann.call().also("authorization", "Bearer bob")).refusal("several").0, 400);
    assert_eq!(text_of(&server.send(whoami().by("bob")).last()), "bob");
    assert_eq!(text_of(&server.send(ann.call()).last()), "ann");

    let mut without_dpop = Harness::new(options(resource()));
    assert_eq!(without_dpop.send(whoami().by(&ann.token)).refusal("no bearer token").0, 401);
    assert_eq!(without_dpop.send(ann.call()).refusal("bearer token is needed").0, 401);
}

#[test]
fn clients_are_told_whether_it_is_required() {
    let metadata = "resource_metadata=\"https://example.com/.well-known/oauth-protected-resource/mcp\"";
    let own = format!(r#"DPoP {metadata}, algs="ES256""#);
    for (dpop, required, expected) in [
        (Dpop::required(), json!(true), own.clone()),
        (Dpop::optional(), Value::Null, format!("Bearer {metadata}, {own}")),
    ] {
        let resource = resource().with_dpop(dpop).with_tool_scopes("echo", ["write"]);
        let document: Value = resource.metadata().decode().unwrap();
        assert_eq!(document["dpop_signing_alg_values_supported"], json!(["ES256"]));
        assert_eq!(document["dpop_bound_access_tokens_required"], required);
        assert_eq!(
            document["bearer_methods_supported"],
            if required == true { json!([]) } else { json!(["header"]) }
        );
        let mut server = Harness::new(options(resource));
        assert_eq!(challenge(&server.send(whoami())), expected);
        let reply = server.send(Proof::by("ann").on(Http::stateless(call("echo"))));
        assert!(
            reply.status == Some(403) && challenge(&reply).contains(r#"DPoP error="insufficient_scope""#)
        );
    }
    assert_refused(server(Dpop::required()).send(whoami().by("bob")), "invalid_token", "proof is needed");
}

#[test]
fn the_url_is_the_public_one_whatever_the_request_says() {
    let resource = ProtectedResource::new("https://example.com/team/notes", "https://id.example.com");
    let mut server =
        Harness::new(options(resource.with_dpop(Dpop::required().with_public_url("https://b.example/api"))));
    for (url, is_meant) in [
        ("https://example.com/team/notes", true),
        ("HTTPS://Example.com:443/team/x/../%6Eotes/?a#b", true),
        ("https://b.example/api/mcp", true),
        ("http://example.com/team/notes", false),
        ("https://example.com/team", false),
        ("https://example.com/team/other", false),
        ("http://localhost:8000/mcp", false),
        ("https://evil.example/mcp", false),
    ] {
        let request = Proof::by("ann")
            .with("htu", url)
            .with("jti", url)
            .call()
            .with("x-forwarded-host", "evil.example");
        assert_eq!(server.send(request).status, Some(if is_meant { 200 } else { 401 }), "{url}");
    }
    let stream =
        |url: &str| Proof::by("ann").with("htm", "GET").with("htu", url).on(Http::new("GET", "/sse"));
    assert_refused(
        server.send(stream("https://example.com/team/notes")),
        "invalid_dpop_proof",
        "another URL",
    );
    assert!(server.send(stream("https://b.example/api/sse")).is_stream());
}

#[test]
fn a_proof_works_once_even_after_it_was_forgotten() {
    let mut server = server(Dpop::required().with_replay_limit(2));
    let first = Proof::by("ann").with("iat", now() - 1).call();
    assert_eq!(server.send(first.clone()).status, Some(200));
    assert_refused(server.send(first.clone()), "invalid_dpop_proof", "used before");
    // Another caller fills the memory with proofs that are dated ahead.
    for id in ["a", "b", "c"] {
        assert_eq!(
            server.send(Proof::by("eve").with("jti", id).with("iat", now() + 300).call()).status,
            Some(200)
        );
    }
    assert_refused(server.send(first), "invalid_dpop_proof", "used before");
    assert_eq!(server.send(Proof::by("ann").with("jti", "2").call()).status, Some(200));
}

#[test]
fn a_nonce_is_good_at_each_replica_for_a_while() {
    let replica = |key: u8| {
        let dpop = Dpop::required().with_nonces().with_window(seconds(60));
        Harness::new(options(resource().with_dpop(dpop)).with_state_key([key; 32]).with_allowed_origin("*"))
    };
    let demand = replica(1).send(Proof::by("ann").call().with("origin", "https://app.example"));
    assert!(demand.headers.iter().any(|header| header == ("access-control-expose-headers", b"dpop-nonce")));
    let nonce = demand.headers.get("dpop-nonce").unwrap().to_owned();
    assert_refused(demand, "use_dpop_nonce", "nonce");

    let request = || Proof::by("ann").with("nonce", &*nonce).call();
    assert_refused(replica(2).send(request()), "use_dpop_nonce", "nonce");
    UNIX_TIME.set(UNIX_TIME.get() + seconds(60));
    assert_eq!(replica(1).send(request()).status, Some(200));
    UNIX_TIME.set(UNIX_TIME.get() + seconds(60));
    assert_refused(replica(1).send(request()), "use_dpop_nonce", "nonce");
}

#[test]
fn a_wrong_setting_stops_the_server() {
    for (dpop, words) in [
        (Dpop::required().with_window(seconds(301)), "window"),
        (Dpop::required().with_window(seconds(0)), "window"),
        (Dpop::required().with_replay_limit(0), "limit"),
        (Dpop::required().with_public_url("example.com"), "public URL"),
    ] {
        let error = service(Router::new(), options(resource().with_dpop(dpop))).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}
