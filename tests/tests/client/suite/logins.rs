//! Providers with ways of their own, the device flow, logging out, and logins from a config file.

use std::net::{Ipv6Addr, TcpListener};
use std::sync::mpsc;

use mcp_tests::conformance::open_browser;
use mcp_tests::issuer::Issuer;
use serde_json::{Value, json};

use super::super::{answer, wait, with_browser, within};
use super::driver::auth::{LoopbackRedirect, MemoryStore, OAuth};
use super::driver::config::{ConfigFile, ServerConfig, Variables};
use super::driver::server::{Router, Server};
use super::driver::{Client, Endpoint, ErrorKind, Request};

fn protect(issuer: &Issuer) -> (String, impl Sized + use<>) {
    issuer.protect(|address, router, options| {
        wait(Server::new("notes", "1", router).with_options(options).bind(address.to_owned()))
    })
}

fn entry(members: Value) -> ServerConfig {
    let file = ConfigFile::parse(json!({ "mcpServers": { "s": members } }).to_string()).unwrap();
    file.entries()[0].resolve(&Variables::default()).unwrap()
}

fn call(client: &Client, tool: &str) -> String {
    wait(client.call_tool(tool, ())).unwrap().text().into()
}

#[test]
fn an_entrys_settings_serve_its_login_and_a_later_client_needs_none() {
    let issuer = Issuer::start().depart();
    let (url, _server) = protect(&issuer);
    let redirect = LoopbackRedirect::at("http://localhost/back").unwrap();
    let oauth = json!({ "assumePkce": true, "resource": false, "authParams": { "access_type": "offline" } });
    let stored = Client::builder().credential_store(MemoryStore::new());
    let builder = with_browser(stored.clone().default_redirect_uri(redirect.uri()), redirect, open_browser);
    let client = wait(builder.connect_server(&entry(json!({ "url": url, "oauth": oauth })))).unwrap();
    assert_eq!(call(&client, "erase"), "erased");

    // The login was not made under this entry's id.
    issuer.expire_access_tokens();
    let later =
        entry(json!({ "url": url, "oauth": { "clientId": "an-editor", "clientSecret": "its-secret" } }));
    assert_eq!(call(&wait(stored.connect_server(&later)).unwrap(), "whoami"), "user");
    let state = issuer.state();
    assert_eq!((state.logins, state.refreshes), (2, 1));
    assert!(!state.heads.join("\n").to_lowercase().contains("authorization: basic"));
}

#[test]
fn an_entrys_oauth_gives_way_to_other_credentials() {
    let server = wait(Server::new("open", "1", Router::new()).bind("127.0.0.1:0")).unwrap();
    let plain = entry(json!({ "url": server.url(), "oauth": { "clientId": "app" } }));
    let with_header =
        entry(json!({ "url": server.url(), "oauth": true, "headers": { "Authorization": "Bearer t" } }));
    let builder = Client::builder().credential_store(MemoryStore::new());
    wait(builder.clone().connect_server(&with_header)).unwrap();
    wait(builder.header_callback("Authorization", || answer(Ok("Bearer t".into()))).connect_server(&plain))
        .unwrap();
    wait(Client::builder().connect_server(&plain)).unwrap().set_header("Authorization", "Bearer t").unwrap();
}

#[test]
fn a_device_logs_in_with_a_code_and_a_logout_revokes_its_tokens() {
    let issuer = Issuer::start();
    issuer.state().has_device_flow = true;
    let ((url, _server), (shown, codes)) = (protect(&issuer), mpsc::channel());
    let builder = Client::builder().credential_store(MemoryStore::new());
    let showing = builder
        .clone()
        .on_device_code(move |code| answer(shown.send(code.user_code().to_owned()).map_err(Into::into)));
    let client = wait(showing.connect(Endpoint::new(&url).with_oauth(OAuth::device()))).unwrap();
    assert_eq!((call(&client, "whoami"), codes.try_recv().unwrap()), ("user".into(), "AB-CD".into()));
    assert_eq!(issuer.live_tokens(), 2);

    let later = within(|| builder.build(Endpoint::new(&url).with_oauth(OAuth::stored()))).unwrap();
    let logout = wait(later.send(Request::log_out())).unwrap();
    assert_eq!((logout.was_logged_in(), logout.why_not_revoked(), issuer.live_tokens()), (true, None, 0));
    assert_eq!(wait(later.call_tool("whoami", ())).unwrap_err().kind(), ErrorKind::Unauthorized);
}

#[test]
fn a_redirect_uri_is_listened_at_as_it_is_written() {
    for (uri, head, rest) in [
        ("http://localhost", "http://localhost:", ""),
        ("http://LocalHost:0/a:1?b=c", "http://LocalHost:", "/a:1?b=c"),
        ("http://127.0.0.1?b", "http://127.0.0.1:", "?b"),
    ] {
        let redirect = LoopbackRedirect::at(uri).unwrap();
        let port: u16 =
            redirect.uri().strip_prefix(head).unwrap().strip_suffix(rest).unwrap().parse().unwrap();
        assert_eq!(LoopbackRedirect::at(redirect.uri()).unwrap_err().kind(), ErrorKind::Io);
        assert!(head.contains("127") || TcpListener::bind((Ipv6Addr::LOCALHOST, port)).is_err());
    }
    for uri in ["https://localhost:1/", "http://example.test/", "http://0.0.0.0:0/", "app:/back"] {
        assert_eq!(LoopbackRedirect::at(uri).unwrap_err().kind(), ErrorKind::Invalid);
    }
}

#[test]
fn the_application_signs_the_clients_assertion() {
    let issuer = Issuer::start();
    let ((url, _server), (asked, claims)) = (protect(&issuer), mpsc::channel());
    let redirect = LoopbackRedirect::at("http://localhost/back").unwrap();
    let oauth = OAuth::login(redirect.uri()).with_client_id("app").with_signed_assertion();
    let builder = with_browser(Client::builder(), redirect, open_browser).on_assertion(move |claims| {
        asked.send(claims.decode::<Value>()?)?;
        Ok("a.signed.jwt".into())
    });
    let client = wait(builder.connect(Endpoint::new(&url).with_oauth(oauth))).unwrap();
    assert_eq!((call(&client, "whoami"), &claims.try_recv().unwrap()["sub"]), ("user".into(), &json!("app")));
}
