//! A server that takes the JWT access tokens of one authorization server.
//!
//! ```sh
//! curl -o keys.json https://id.example.com/.well-known/jwks.json
//! cargo run --example jwt_server -- http://127.0.0.1:8000/mcp https://id.example.com keys.json
//! mcpctl login http://127.0.0.1:8000/mcp
//! ```
//!
//! Microsoft Entra knows a server by its application's id. Add that id, which is the audience, and `api://ID/`, which
//! goes before the name of each scope.
//!
//! The keys are read once. A server that outlives them must fetch them again, in an async verifier.

use jsonwebtoken::jwk::JwkSet;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use mcp_transport_tokio::Json;
use mcp_transport_tokio::server::{Principal, ProtectedResource, Rejection, Router, Server, ServerOptions};
use serde::Deserialize;

struct Verifier {
    keys: JwkSet,
    issuer: String,
    audience: String,
}

#[derive(Deserialize)]
struct Claims {
    sub: String,
    /// Entra calls it `scp`.
    #[serde(default, alias = "scp")]
    scope: String,
    /// The key that the token is bound to.
    cnf: Option<Json>,
}

impl Verifier {
    fn verify(&self, token: &str) -> Result<Principal, Rejection> {
        let id = jsonwebtoken::decode_header(token).map_err(Rejection::invalid)?.kid.unwrap_or_default();
        let key = self.keys.find(&id).ok_or(Rejection::invalid("the token's key is unknown"))?;
        // The key decides the algorithm. A forger would choose the one in the token's header.
        let algorithm =
            key.common.key_algorithm.map_or(Ok(Algorithm::RS256), |name| name.to_string().parse());

        let mut validation = Validation::new(algorithm.map_err(Rejection::invalid)?);
        validation.set_issuer(&[&self.issuer]);
        // Without this, a token that the user gave to any other service would be good here too.
        validation.set_audience(&[&self.audience]);
        validation.set_required_spec_claims(&["iss", "aud", "exp", "sub"]);
        validation.validate_nbf = true;

        let key = DecodingKey::from_jwk(key).map_err(Rejection::invalid)?;
        let claims: Claims =
            jsonwebtoken::decode(token, &key, &validation).map_err(Rejection::invalid)?.claims;
        // Whoever stole such a token could use it here, as this server asks for no proof of the key.
        if claims.cnf.is_some() {
            return Err(Rejection::invalid("the token is bound to a key"));
        }
        Ok(Principal::new(claims.sub).with_scopes(claims.scope.split_whitespace()))
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (url, issuer, keys, audience, scope_prefix) = match &arguments[..] {
        [url, issuer, keys] => (url, issuer.clone(), keys, url.clone(), ""),
        [url, issuer, keys, audience, prefix] => (url, issuer.clone(), keys, audience.clone(), &**prefix),
        _ => return Err("usage: jwt_server URL ISSUER JWKS_FILE [AUDIENCE SCOPE_PREFIX]".into()),
    };
    let resource = ProtectedResource::new(url, &issuer)
        .with_scope_prefix(scope_prefix)
        .with_scopes(["notes:read"])
        .with_tool_scopes("erase", ["notes:write"]);
    let verifier = Verifier { keys: Json::parse(std::fs::read(keys)?)?.decode()?, issuer, audience };

    let router = Router::new()
        .tool("whoami", "Says who is calling", |(), cx| Ok(cx.principal().ok_or("nobody")?.id().to_owned()))
        .tool("erase", "Pretends to erase the notes", |(), _| Ok("erased"));
    let options = ServerOptions::new().with_oauth(resource, move |token, _head| verifier.verify(&token));
    Ok(Server::new("notes", "1.0", router).with_options(options).serve_http("127.0.0.1:8000").await?)
}

#[test]
fn only_a_signed_and_current_token_for_this_server_passes() -> Result<(), Box<dyn std::error::Error>> {
    use jsonwebtoken::{EncodingKey, Header, get_current_timestamp};
    use mcp_transport_tokio::{Object, json};

    let keys = Json::from(json!({ "keys": [{ "kty": "oct", "kid": "k", "alg": "HS256", "k": "c2VjcmV0" }] }));
    let verifier = Verifier { keys: keys.decode()?, issuer: "issuer".into(), audience: "us".into() };
    let sign = |claims: &Object, secret: &[u8]| {
        let header = Header { kid: Some("k".into()), ..Header::default() };
        jsonwebtoken::encode(&header, claims, &EncodingKey::from_secret(secret))
    };
    let now = get_current_timestamp();
    let good = Object::encode(
        &json!({ "iss": "issuer", "aud": "us", "sub": "u1", "exp": now + 600, "scope": "a b" }),
    )?;

    let caller = verifier.verify(&sign(&good, b"secret")?).map_err(|why| format!("{why:?}"))?;
    assert!(caller.id() == "u1" && caller.has_scope("b") && !caller.has_scope("c"));
    assert!(verifier.verify(&sign(&good, b"forged")?).is_err());
    let mut of_entra = good.clone().with("scp", "c");
    of_entra.remove("scope");
    assert!(verifier.verify(&sign(&of_entra, b"secret")?).is_ok_and(|caller| caller.has_scope("c")));
    let faults: [(_, Json); 6] = [
        ("cnf", json!({ "jkt": "a-thumbprint" }).into()),
        ("aud", "them".into()),
        ("aud", Json::NULL),
        ("iss", "another".into()),
        ("exp", (now - 600).into()),
        ("nbf", (now + 600).into()),
    ];
    for (name, value) in faults {
        assert!(verifier.verify(&sign(&good.clone().with(name, value), b"secret")?).is_err(), "{name}");
    }
    Ok(())
}
