//! Whatever the challenge and the metadata say, a secret goes only to the issuer that it belongs to, a token
//! only to the server, nothing travels without TLS, and the call ends.
//!
//! The input's first byte picks the grant, whether DPoP may be used, whether a logout follows the call, and which writes of the store fail. Each line after it is the
//! response to the next request: a status, and after a space the challenge of a 401 or 403, or else the body.

#![no_main]

use std::time::Duration;

use mcp_proto::client::auth::{AuthAction, AuthAnswer, Credentials, IdentityProvider, OAuth};
use mcp_proto::client::{Client, Config, Endpoint, Event, ExchangeEnd, HttpAction, HttpRequest, Request};
use mcp_proto::codec::Url;
use mcp_proto::{Error, ErrorKind, Instant, Json};

const ISSUER: &str = "https://login.example";
const SERVER: &str = "https://mcp.example/mcp";

fn oauth(grant: u8) -> OAuth {
    let oauth = match grant % 2 {
        0 if grant & 4 != 0 => OAuth::login("http://127.0.0.1/callback").with_device_flow(true),
        0 => OAuth::login("http://127.0.0.1/callback"),
        _ if grant & 4 != 0 => OAuth::enterprise("id", IdentityProvider::new(ISSUER, "sso"))
            .with_secret("secret")
            .with_issuer(ISSUER),
        _ => OAuth::client_credentials("id").with_secret("secret").with_issuer(ISSUER),
    };
    if grant & 2 != 0 { oauth.with_dpop_if_required() } else { oauth }
}

/// `vouched` holds the token and revocation endpoints that metadata from the issuer's own origin has named.
fn check(request: &HttpRequest, has_secret: bool, vouched: &[Url]) {
    let url = request.url();
    assert!(url.is_https(), "a request went to {}", url.as_str());
    let authorization = request.headers().get("authorization").unwrap_or_default();
    let is_bound = authorization.starts_with("DPoP ");
    assert!(!is_bound || request.headers().get("dpop").is_some(), "a bound token has no proof");
    if is_bound || authorization.starts_with("Bearer ") || request.headers().get("x-api-key").is_some() {
        assert_eq!(url.origin(), "https://mcp.example", "the server's credentials went elsewhere");
    }
    let has_field = |name: &[u8]| request.body().windows(name.len()).any(|it| it == name);
    if has_secret
        && (authorization.starts_with("Basic ") || has_field(b"secret=") || has_field(b"subject_token="))
    {
        assert!(url.origin() == ISSUER || vouched.contains(url), "the secret went to {}", url.as_str());
    }
}

fn endpoints(body: &[u8]) -> Vec<Url> {
    let metadata = Json::parse(body.to_vec()).ok().and_then(|json| json.to_object()).unwrap_or_default();
    ["token_endpoint", "revocation_endpoint"]
        .iter()
        .filter_map(|name| metadata.get(name)?.to_str()?.parse().ok())
        .collect()
}

fn answer(client: &mut Client, now: Instant, action: AuthAction, store: &mut Credentials, failures: &mut u8) {
    let (step, answer) = match action {
        AuthAction::Read(step) | AuthAction::Lock(step) => {
            (step, AuthAnswer::stored(store.clone(), now - Instant::ZERO, [0; 32]))
        }
        AuthAction::Save(step, credentials) => {
            *failures >>= 1;
            if *failures & 1 == 1 {
                return client.handle_auth(now, step, Err(Error::new(ErrorKind::Io, "the disk is full")));
            }
            *store = credentials;
            (step, AuthAnswer::saved())
        }
        AuthAction::LogIn(step, login) => {
            let page = login.url();
            assert!(
                page.starts_with("https://") && page.bytes().all(|byte| byte.is_ascii_graphic()),
                "{page}"
            );
            assert!(page.contains("code_challenge_method=S256"), "{page}");
            let state = page.rsplit(['?', '&']).find(|pair| pair.starts_with("state=")).unwrap();
            (step, AuthAnswer::redirected(format!("http://127.0.0.1/callback?code=c&{state}")))
        }
        AuthAction::ShowCode(step, code) => {
            assert!(
                [code.url()].into_iter().chain(code.complete_url()).all(|page| page.starts_with("https://"))
            );
            assert!(!code.user_code().contains(char::is_control));
            (step, AuthAnswer::shown())
        }
        AuthAction::Identify(step, _) => (step, AuthAnswer::identified("a.b.c")),
        _ => return,
    };
    client.handle_auth(now, step, Ok(answer));
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&grant, responses)) = input.split_first() else { return };
    let mut responses = responses.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
    let endpoint = Endpoint::new(SERVER).with_header("x-api-key", "key").with_oauth(oauth(grant));
    let (mut client, mut now) = (Client::over_http(Config::new(), &endpoint).unwrap(), Instant::ZERO);
    let (mut store, mut vouched, mut failures) = (Credentials::new(), Vec::new(), grant >> 6 << 1);
    client.call(now, Request::call_tool("t", ())).unwrap();
    let (mut logs_out, mut deadline) = (grant & 8 != 0, now + Duration::from_secs(60));

    loop {
        if let Some(action) = client.poll_auth() {
            answer(&mut client, now, action, &mut store, &mut failures);
        } else if let Some(action) = client.poll_http() {
            let HttpAction::Start(id, request) = action else { continue };
            check(&request, grant % 2 == 1, &vouched);
            let Some(response) = responses.next() else { continue };
            let (status, text) = (mcp_fuzz::number(response) as u16, response.get(4..).unwrap_or_default());
            let name = if matches!(status, 401 | 403) { "www-authenticate" } else { "location" };
            vouched.extend(endpoints(text).into_iter().filter(|_| request.url().origin() == ISSUER));
            client.handle_head(
                now,
                id,
                status,
                [
                    (name, text),
                    ("dpop-nonce", text.get(..4).unwrap_or_default()),
                    ("content-type", b"application/json"),
                ],
            );
            client.handle_body(now, id, text.to_vec());
            client.handle_end(now, id, ExchangeEnd::Complete);
        } else if let Some(event) = client.poll_event() {
            if let Event::Finished(..) = event {
                if !std::mem::take(&mut logs_out) {
                    return;
                }
                client.call(now, Request::log_out()).unwrap();
                // It waits for a login that is under way.
                deadline = now + Duration::from_secs(900);
            }
        } else {
            now = client.poll_timeout().expect("the call hangs");
            assert!(now <= deadline, "the call outlives its deadline");
            client.handle_timeout(now);
        }
    }
});
