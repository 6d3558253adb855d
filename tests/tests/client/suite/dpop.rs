//! Bound tokens at our own server, which demands proofs and nonces.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mcp_tests::conformance::open_browser;
use mcp_tests::issuer::Issuer;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair};

use super::super::{answer, wait, with_browser};
use super::driver::auth::{CredentialStore, LoopbackRedirect, MemoryStore, OAuth};
use super::driver::model::Version;
use super::driver::server::Server;
use super::driver::{Client, Config, Delivery, Endpoint, Transport, json};

fn protected() -> (Issuer, String, impl Sized) {
    let issuer = Issuer::start();
    issuer.state().requires_dpop = true;
    let (url, listener) = issuer.protect(|address, router, options| {
        wait(Server::new("notes", "1", router).with_options(options).bind(address.to_owned()))
    });
    (issuer, url, listener)
}

#[test]
fn a_bound_login_is_stepped_up_stored_and_refreshed() {
    for version in [Version::V2026_07_28, Version::V2025_11_25] {
        let ((issuer, url, _server), store) = (protected(), MemoryStore::new());
        let builder =
            Client::builder().config(Config::new().with_protocol_version(version)).credential_store(store);
        let redirect = LoopbackRedirect::bind(0).unwrap();
        let endpoint = Endpoint::new(&url);
        let oauth = OAuth::login(redirect.uri()).with_dpop_if_required();
        let first =
            with_browser(builder.clone(), redirect, open_browser).connect(endpoint.clone().with_oauth(oauth));
        assert_eq!(wait(wait(first).unwrap().call_tool("erase", ())).unwrap().text(), "erased");

        issuer.expire_access_tokens();
        let later = wait(builder.connect(endpoint.with_oauth(OAuth::stored()))).unwrap();
        assert_eq!(wait(later.call_tool("erase", ())).unwrap().text(), "erased");
        let state = issuer.state();
        assert_eq!((state.logins, state.refreshes), (2, 1));
    }
}

#[test]
fn http_with_sse_has_proofs_for_both_of_its_urls() {
    let issuer = Issuer::start();
    issuer.state().requires_dpop = true;
    issuer.state().workload_jwt = Some("a.signed.jwt".into());
    let (url, _server) = issuer.protect(|address, router, options| {
        let options = options.without_streamable_http().with_legacy_paths("/mcp", "/messages");
        wait(Server::new("notes", "1", router).with_options(options).bind(address.to_owned()))
    });
    let endpoint =
        Endpoint::new(&url).with_transport(Transport::Sse).with_oauth(OAuth::workload().with_dpop());
    let builder = Client::builder().on_identity(|_| answer(Ok("a.signed.jwt".into())));
    let client = wait(builder.connect(endpoint)).unwrap();
    assert_eq!(wait(client.call_tool("whoami", ())).unwrap().text(), "user");
}

#[test]
fn the_application_can_hold_the_key() {
    let ((issuer, url, _server), store, random) = (protected(), MemoryStore::new(), SystemRandom::new());
    issuer.state().workload_jwt = Some("a.signed.jwt".into());
    let key = EcdsaKeyPair::generate_pkcs8(&ES256, &random).unwrap();
    let key = EcdsaKeyPair::from_pkcs8(&ES256, key.as_ref(), &random).unwrap();
    let [x, y] = [1, 33].map(|at| URL_SAFE_NO_PAD.encode(&key.public_key().as_ref()[at..at + 32]));
    let oauth =
        OAuth::workload().with_dpop_key("ES256", json!({ "kty": "EC", "crv": "P-256", "x": x, "y": y }));
    let endpoint = Endpoint::new(&url).with_oauth(oauth);
    let builder =
        Client::builder().credential_store(store.clone()).on_identity(|_| answer(Ok("a.signed.jwt".into())));
    let error = wait(builder.clone().connect(endpoint.clone())).unwrap_err();
    assert!(error.to_string().contains("without `on_dpop_proof`"), "{error}");

    let is_locked = Arc::new(AtomicBool::new(false));
    let lock = is_locked.clone();
    let builder = builder.on_dpop_proof(move |message| {
        answer(match is_locked.load(Ordering::SeqCst) {
            true => Err("the key is locked".into()),
            false => Ok(key.sign(&random, &message).unwrap().as_ref().to_vec()),
        })
    });
    let client = wait(builder.connect(endpoint)).unwrap();
    assert_eq!(wait(client.call_tool("whoami", ())).unwrap().text(), "user");
    let document = String::from_utf8(store.load().unwrap().unwrap()).unwrap();
    assert!(document.contains("dpop_jkt") && !document.contains("dpop_es256_key"));

    lock.store(true, Ordering::SeqCst);
    let error = wait(client.call_tool("whoami", ())).unwrap_err();
    assert!(error.to_string().contains("not signed") && error.delivery() == Delivery::NotSent, "{error}");
}
