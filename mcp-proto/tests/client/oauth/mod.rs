//! What the conformance suite does not see of OAuth: time, concurrency, and peers that mislead.
//!
//! This file holds what the tests in its folder share.

mod device;
mod discovery;
#[cfg(feature = "dpop")]
mod dpop;
mod identity;
mod login;
mod logout;
mod providers;
mod refresh;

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
                    assert!(request.url().contains("&redirect_uri=") && !request.redirect_uri().is_empty());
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
