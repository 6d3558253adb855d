//! An authorization server whose user agrees to everything, and our own server behind it.
//!
//! It is strict where a client could go wrong: it checks PKCE, `resource` and a DPoP key, and a refresh token works once.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mcp_transport_blocking::server::{Dpop, Principal, ProtectedResource, Rejection, Router, ServerOptions};
use ring::digest::{SHA256, digest};
use ring::signature::{ECDSA_P256_SHA256_FIXED, UnparsedPublicKey};
use serde_json::{Value, json};

type Form = BTreeMap<String, String>;

#[derive(Clone)]
pub struct Issuer {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    pub logins: usize,
    pub refreshes: usize,
    /// Tokens that the resource server turned down.
    pub rejections: usize,
    /// Whether it behaves as [`Issuer::depart`] says.
    departs: bool,
    /// Whether it has the device flow, in which the user enters the code at once.
    pub has_device_flow: bool,
    /// Whether the servers of [`Issuer::protect`] take only bound tokens, with nonces.
    pub requires_dpop: bool,
    /// The one JWT that it takes from a workload.
    pub workload_jwt: Option<String>,
    /// The head of every request.
    pub heads: Vec<String>,
    /// Each leads to the request that the user agreed to.
    codes: BTreeMap<String, Form>,
    refresh_tokens: BTreeMap<String, Form>,
    access_tokens: BTreeMap<String, Form>,
    /// Every secret that was ever given out.
    pub secrets: BTreeSet<String>,
}

impl Issuer {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let issuer =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let server = issuer.clone();
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let server = server.clone();
                thread::spawn(move || server.serve(socket));
            }
        });
        issuer
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Honours tokens that were given out in an earlier run, as a stored grant describes them.
    pub fn remember(&self, stored: &Value) {
        let text = |name: &str| stored[name].as_str().unwrap().to_owned();
        let scopes: Vec<_> = stored["scopes"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
        let mut grant =
            Form::from(["resource", "client_id", "client_secret"].map(|name| (name.into(), text(name))));
        grant.insert("scope".into(), scopes.join(" "));
        grant.extend(stored["dpop_jkt"].as_str().map(|thumbprint| ("dpop_jkt".into(), thumbprint.into())));
        let mut state = self.state();
        state.access_tokens.insert(text("access_token"), grant.clone());
        state.refresh_tokens.insert(text("refresh_token"), grant);
    }

    /// Takes on the ways of real providers. It spells its name with a final slash, lists no PKCE, refuses `resource`,
    /// labels its tokens `user`, and wants `access_type=offline` and a redirect URI on `localhost`. It knows
    /// the scopes of [`protect`](Self::protect) as `api://notes/NAME`.
    pub fn depart(self) -> Self {
        self.state().departs = true;
        self
    }

    /// How many tokens would still work.
    pub fn live_tokens(&self) -> usize {
        let state = self.state();
        state.access_tokens.len() + state.refresh_tokens.len()
    }

    pub fn expire_access_tokens(&self) {
        self.state().access_tokens.clear();
    }

    pub fn revoke_everything(&self) {
        self.expire_access_tokens();
        self.state().refresh_tokens.clear();
    }

    /// Has `bind` start a protected server at the address that it is given, and gives the server's URL.
    /// Every request needs the scope `read`, and the tool `erase` needs `write`.
    pub fn protect<L, E>(&self, bind: impl Fn(&str, Router, ServerOptions) -> Result<L, E>) -> (String, L) {
        // The server must know its URL before it binds, and another test may take the port in between.
        let attempt = |_| {
            let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
            let url = format!("http://{address}/mcp");
            let mut resource = ProtectedResource::new(&url, &self.url)
                .with_scopes(["read"])
                .with_scope_prefix(self.state().scope_prefix());
            if self.state().requires_dpop {
                resource = resource.with_dpop(Dpop::required().with_nonces());
            }
            let (issuer, audience) = (self.clone(), url.clone());
            let options = ServerOptions::new()
                .with_oauth(resource.with_tool_scopes("erase", ["write"]), move |token, _| {
                    issuer.verify(&token, &audience)
                });
            let router = Router::new()
                .tool("whoami", "Names the caller", async |(), cx| {
                    Ok(cx.principal().unwrap().id().to_owned())
                })
                .tool("erase", "Needs more", async |(), _| Ok("erased"));
            Some((url, bind(&address, router, options).ok()?))
        };
        (0..10).find_map(attempt).expect("no port is free")
    }

    fn verify(&self, token: &str, audience: &str) -> Result<Principal, Rejection> {
        let mut state = self.state();
        let is_for_us = |grant: &&Form| state.departs || grant["resource"] == audience;
        if let Some(grant) = state.access_tokens.get(token).filter(is_for_us) {
            let scopes =
                grant["scope"].split(' ').filter_map(|scope| scope.strip_prefix(state.scope_prefix()));
            let principal = Principal::new("user").with_scopes(scopes);
            return Ok(grant.get("dpop_jkt").into_iter().fold(principal, Principal::with_bound_key));
        }
        state.rejections += 1;
        // A careless server, which clients must not repeat.
        Err(Rejection::invalid(format!("{token} has expired")))
    }

    fn serve(&self, socket: TcpStream) {
        let mut reader = BufReader::new(&socket);
        let lines: Vec<_> =
            (&mut reader).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
        let Some(target) = lines.first().and_then(|line| line.split(' ').nth(1)) else { return };
        let length =
            lines.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let mut body = String::new();
        reader.take(length.unwrap_or(0)).read_to_string(&mut body).unwrap();

        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let mut state = self.state();
        state.heads.push(lines.join("\n"));
        let (status, body) = match path {
            "/.well-known/oauth-authorization-server" => ("200 OK".into(), self.metadata(&state)),
            "/register" => ("201 Created".into(), json!({ "client_id": "registered" })),
            "/authorize" => {
                (format!("302 Found\r\nlocation: {}", state.authorize(form(query), &self.url)), json!({}))
            }
            "/device" => ("200 OK".into(), state.device_code(form(&body), &self.url)),
            "/revoke" => ("200 OK".into(), state.revoke(&form(&body)["token"])),
            "/token" => match state.token(&form(&body), lines.iter().find_map(|line| key_of(line))) {
                Some(tokens) => ("200 OK".into(), tokens),
                None => ("400 Bad Request".into(), json!({ "error": "invalid_grant" })),
            },
            _ => ("404 Not Found".into(), json!({})),
        };
        let length = body.to_string().len();
        let response =
            format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}");
        let _client_may_have_left = (&socket).write_all(response.as_bytes());
    }

    fn metadata(&self, state: &State) -> Value {
        let mut metadata = json!({
            "issuer": state.name(&self.url),
            "revocation_endpoint": format!("{}/revoke", self.url),
            "authorization_endpoint": format!("{}/authorize", self.url),
            "token_endpoint": format!("{}/token", self.url),
            "registration_endpoint": format!("{}/register", self.url),
            "code_challenge_methods_supported": ["S256"],
            "dpop_signing_alg_values_supported": ["ES256"],
            "authorization_response_iss_parameter_supported": true,
        });
        if state.departs {
            metadata["code_challenge_methods_supported"].take();
        }
        if state.has_device_flow {
            metadata["device_authorization_endpoint"] = format!("{}/device", self.url).into();
        }
        metadata
    }
}

impl State {
    fn name(&self, url: &str) -> String {
        format!("{url}{}", if self.departs { "/" } else { "" })
    }

    fn scope_prefix(&self) -> &'static str {
        if self.departs { "api://notes/" } else { "" }
    }

    fn mint(&mut self, kind: &str) -> String {
        let secret = format!("{kind}-secret-{}-end", self.secrets.len());
        self.secrets.insert(secret.clone());
        secret
    }

    fn authorize(&mut self, request: Form, issuer: &str) -> String {
        let code = self.mint("code");
        let is_as_wanted = request.get("access_type").is_some_and(|it| it == "offline")
            && request["redirect_uri"].starts_with("http://localhost:");
        let outcome = match self.departs {
            true if request.contains_key("resource") => "error=invalid_target".into(),
            true if !is_as_wanted => "error=invalid_request".into(),
            _ => format!("code={code}"),
        };
        let location = format!(
            "{}?{outcome}&state={}&iss={}",
            request["redirect_uri"],
            request["state"],
            self.name(issuer)
        );
        self.logins += 1;
        self.codes.insert(code, request);
        location
    }

    fn device_code(&mut self, request: Form, issuer: &str) -> Value {
        let code = self.mint("device");
        self.logins += 1;
        self.codes.insert(code.clone(), request);
        json!({ "device_code": code, "user_code": "AB-CD", "verification_uri": issuer, "expires_in": 60, "interval": 1 })
    }

    fn revoke(&mut self, token: &str) -> Value {
        self.access_tokens.remove(token);
        self.refresh_tokens.remove(token);
        json!({})
    }

    fn token(&mut self, request: &Form, key: Option<String>) -> Option<Value> {
        let mut grant = if request["grant_type"] == "refresh_token" {
            self.refreshes += 1;
            self.refresh_tokens.remove(&request["refresh_token"])?
        } else if let Some(jwt) = request.get("assertion") {
            (Some(jwt) == self.workload_jwt.as_ref()).then(|| request.clone())?
        } else if let Some(code) = request.get("device_code") {
            self.codes.remove(code)?
        } else {
            let challenge = URL_SAFE_NO_PAD.encode(digest(&SHA256, request["code_verifier"].as_bytes()));
            self.codes.remove(&request["code"]).filter(|grant| grant["code_challenge"] == challenge)?
        };
        ["resource", "client_id"].iter().all(|name| grant.get(*name) == request.get(*name)).then_some(())?;
        if grant.get("client_secret").is_some_and(|secret| request.get("client_secret") != Some(secret)) {
            return None;
        }
        if grant.get("dpop_jkt").is_some_and(|bound| Some(bound) != key.as_ref()) {
            return None;
        }
        let kind = match key {
            Some(_) => "DPoP",
            None if self.departs => "user",
            None => "Bearer",
        };
        grant.extend(key.map(|key| ("dpop_jkt".into(), key)));
        let (access, refresh) = (self.mint("access"), self.mint("refresh"));
        self.access_tokens.insert(access.clone(), grant.clone());
        self.refresh_tokens.insert(refresh.clone(), grant);
        Some(
            json!({ "access_token": access, "token_type": kind, "refresh_token": refresh, "expires_in": 3600 }),
        )
    }
}

/// The thumbprint of the key, if this header is a DPoP proof whose signature is right.
fn key_of(header: &str) -> Option<String> {
    let (_, proof) = header.split_once(": ").filter(|(name, _)| name.eq_ignore_ascii_case("dpop"))?;
    let decode = |text: &str| URL_SAFE_NO_PAD.decode(text).ok();
    let (signed, signature) = proof.rsplit_once('.')?;
    let header: Value = serde_json::from_slice(&decode(signed.split_once('.')?.0)?).ok()?;
    let (x, y) = (header["jwk"]["x"].as_str()?, header["jwk"]["y"].as_str()?);
    let key = UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, [vec![4], decode(x)?, decode(y)?].concat());
    key.verify(signed.as_bytes(), &decode(signature)?).ok()?;
    let members = format!(r#"{{"crv":"P-256","kty":"EC","x":"{x}","y":"{y}"}}"#);
    Some(URL_SAFE_NO_PAD.encode(digest(&SHA256, members.as_bytes())))
}

/// It knows only the escapes that these tests give rise to.
fn form(text: &str) -> Form {
    let decode = |value: &str| value.replace("%3A", ":").replace("%2F", "/").replace("%20", " ");
    text.split('&')
        .filter_map(|pair| pair.split_once('='))
        .map(|(name, value)| (name.into(), decode(value)))
        .collect()
}
