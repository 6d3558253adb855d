//! An authorization server, and the gate that checks its tokens. The second user's are bound to a key, and both demand
//! a nonce of that user, which changes when tokens expire.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mcp_proto::client::HttpRequest;
use mcp_proto::client::auth::OAuth;
use mcp_proto::server::HttpResponse;
use mcp_proto::{Json, json};

pub const ORIGIN: &str = "http://localhost";

const RESOURCE: &str = r#"{"resource":"http://localhost/mcp","authorization_servers":["http://localhost"]}"#;
const ISSUER: &str = r#"{"issuer":"http://localhost","token_endpoint":"http://localhost/token",
    "dpop_signing_alg_values_supported":["Ed25519"]}"#;
const SCHEMES: [&str; 2] = ["Bearer", "DPoP"];

pub fn oauth(who: usize) -> OAuth {
    match who {
        0 => OAuth::client_credentials("client").with_secret("secret").with_issuer(ORIGIN),
        _ => OAuth::workload().with_dpop_key("Ed25519", json!({ "kty": "OKP", "crv": "Ed25519", "x": "AA" })),
    }
}

#[derive(Default)]
pub struct Authority {
    issued: usize,
    /// Tokens up to this serial number have expired.
    expired: usize,
    proofs: BTreeSet<String>,
}

impl Authority {
    pub fn expire_tokens(&mut self) {
        self.expired = self.issued;
    }

    /// Answers the request, unless it is for the server and has a good token.
    pub fn intercept(&mut self, who: usize, request: &HttpRequest) -> Option<HttpResponse> {
        let json = |text: &str| Some(HttpResponse::json(200, text.parse::<Json>().unwrap()));
        if let Some(demand) = self.demand_nonce(request) {
            return Some(demand);
        }
        let scheme = SCHEMES[who];
        match request.url().target() {
            "/.well-known/oauth-protected-resource/mcp" | "/.well-known/oauth-protected-resource" => {
                json(RESOURCE)
            }
            "/.well-known/oauth-authorization-server" | "/.well-known/openid-configuration" => json(ISSUER),
            "/token" => {
                self.issued += 1;
                json(&format!(r#"{{"access_token":"token-{who}-{}","token_type":"{scheme}"}}"#, self.issued))
            }
            _ => {
                let token = request.headers().get("authorization").unwrap_or_default();
                assert_eq!(token.starts_with("DPoP"), request.headers().get("dpop").is_some());
                let serial =
                    token.strip_prefix(&format!("{scheme} token-{who}-")).and_then(|it| it.parse().ok());
                let challenge = || {
                    HttpResponse::new(401)
                        .with_header("www-authenticate", format!(r#"{scheme} error="invalid_token""#))
                };
                serial.is_none_or(|serial: usize| serial <= self.expired).then(challenge)
            }
        }
    }

    fn demand_nonce(&mut self, request: &HttpRequest) -> Option<HttpResponse> {
        let claims = request.headers().get("dpop")?.split('.').nth(1).unwrap();
        assert!(self.proofs.insert(claims.into()), "a proof was sent twice");
        let claims = String::from_utf8(URL_SAFE_NO_PAD.decode(claims).unwrap()).unwrap();
        let (status, challenge) =
            (if request.is_for_oauth() { 400 } else { 401 }, r#"DPoP error="use_dpop_nonce""#);
        let nonce = format!("{status}-{}", self.expired);
        let demand = HttpResponse::json(status, json!({ "error": "use_dpop_nonce" }));
        let demand = demand.with_header("www-authenticate", challenge).with_header("dpop-nonce", &nonce);
        (!claims.contains(&format!(r#""nonce":"{nonce}""#))).then_some(demand)
    }
}
