//! A DPoP proof passes only if it is signed and says what it must, and only once.
//!
//! The input is sent as it is. Then its first line is taken for the header and the rest for the claims, and they are signed.

#![no_main]

use std::task::{Context, Poll, Waker};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mcp_proto::Instant;
use mcp_proto::model::Implementation;
use mcp_proto::server::service::{Environment, HttpStep, Peer, Service};
use mcp_proto::server::{Dpop, Principal, ProtectedResource, RequestHead, Router, ServerOptions};
use p256::ecdsa::signature::Signer;
use p256::ecdsa::{Signature, SigningKey};
use serde_json::Value;

/// Of the key whose secret is 1, and of the token `token`.
const THUMBPRINT: &str = "xx0BcA-wMohw8atYDJOe6peGModklG2wRHBlXHMvl0M";
const TOKEN_HASH: &str = "PEaenWxYddN6Q_NT1PiOYfz4EsZu7jRXRlpAsNpBU-A";

fn service() -> Service {
    let resource = ProtectedResource::new("https://mcp.example/mcp", "https://login.example");
    let options = ServerOptions::new().with_oauth(resource.with_dpop(Dpop::required()), |_, _| {
        Ok(Principal::new("a").with_bound_key(THUMBPRINT))
    });
    let environment = Environment::new([0; 32], || Duration::from_secs(1000));
    Service::new(Implementation::new("fuzz", "1"), Router::new(), options, environment).unwrap()
}

fn passes(service: &Service, proof: &[u8]) -> bool {
    let headers = [("host", &b"localhost"[..]), ("authorization", b"DPoP token"), ("dpop", proof)];
    let mut exchange =
        service.http(Instant::ZERO, RequestHead::new("DELETE", "/mcp", headers), Peer::local());
    let Poll::Ready(HttpStep::Respond(response)) =
        exchange.poll(Instant::ZERO, &mut Context::from_waker(Waker::noop()))
    else {
        panic!("there is no answer");
    };
    match response.into_parts().0.status() {
        // The request names no session.
        400 => true,
        401 | 431 => false,
        status => panic!("HTTP {status}"),
    }
}

thread_local! {
    static KEY: SigningKey = SigningKey::from_slice(&[&[0; 31][..], &[1]].concat()).unwrap();
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let service = service();
    assert!(!passes(&service, input));
    let parts: Vec<_> = input.splitn(2, |&byte| byte == b'\n').collect();
    let signed = parts.iter().map(|part| URL_SAFE_NO_PAD.encode(part)).collect::<Vec<_>>().join(".");
    let signature: Signature = KEY.with(|key| key.sign(signed.as_bytes()));
    let proof = format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature.to_bytes()));
    if !passes(&service, proof.as_bytes()) {
        return;
    }
    assert!(!passes(&service, proof.as_bytes()), "a proof passed twice");
    // serde_json refuses a few texts that we read, such as numbers past its range.
    if let [Ok(header), Ok(claims)] = [0, 1].map(|at| serde_json::from_slice::<Value>(parts[at])) {
        assert!(header["typ"] == "dpop+jwt" && header["alg"] == "ES256", "{header}");
        assert!(claims["htm"] == "DELETE" && claims["ath"] == TOKEN_HASH, "{claims}");
        assert!((700.0..1301.0).contains(&claims["iat"].as_f64().unwrap()), "{claims}");
        assert!(claims["htu"].as_str().unwrap().to_lowercase().contains("mcp.example"), "{claims}");
    }
});
