//! A credential file with the grants of two servers, and one with a grant that is bound to a key.

use std::fs;
use std::path::Path;

use mcp_proto::client::auth::Credentials;
use mcp_tests::issuer::Issuer;
use mcp_transport_blocking::auth::{CredentialStore, FileStore, MemoryStore, OAuth};
use mcp_transport_blocking::server::Server;
use mcp_transport_blocking::{Client, Endpoint};
use serde_json::Value;

const FILE: &str = include_str!("credentials.json");
const BOUND: &str = include_str!("credentials-dpop.json");

fn parse(bytes: impl AsRef<[u8]>) -> Value {
    serde_json::from_slice(bytes.as_ref()).unwrap()
}

#[test]
fn no_member_is_lost() {
    for file in [FILE, BOUND] {
        assert_eq!(parse(Credentials::from_bytes(file.as_bytes()).unwrap().to_bytes()), parse(file));
    }
}

#[test]
fn a_grant_is_used_and_refreshed_without_a_login() {
    let issuer = Issuer::start();
    let (url, _server) = issuer.protect(|address, router, options| {
        Server::new("notes", "1", router).with_options(options).bind(address)
    });
    // The file names the ports of the run that wrote it.
    let old = &parse(FILE)["grants"][0];
    let origin = |url: &str| url.trim_end_matches("/mcp").to_owned();
    let text = FILE
        .replace(&origin(old["server"].as_str().unwrap()), "SERVER")
        .replace(old["issuer"].as_str().unwrap(), &issuer.url)
        .replace("SERVER", &origin(&url));
    let before = parse(&text)["grants"].take();
    issuer.remember(&before[0]);
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("stored-{}.json", std::process::id()));
    fs::write(&path, text).unwrap();

    let builder = Client::builder().credential_store(FileStore::new(&path));
    let client = builder.connect(Endpoint::new(&url).with_oauth(OAuth::stored())).unwrap();
    for refreshes in [0, 1] {
        assert_eq!(client.call_tool("erase", ()).unwrap().text(), "erased");
        assert_eq!(issuer.state().refreshes, refreshes);
        issuer.expire_access_tokens();
    }
    client.close();

    let after = parse(fs::read(&path).unwrap())["grants"].take();
    let after = after.as_array().unwrap();
    assert!(after.len() == 2 && after.contains(&before[1]), "the other server's grant has changed");
    let renewed = after.iter().find(|grant| grant["server"] == url).unwrap();
    for (name, value) in before[0].as_object().unwrap() {
        let is_new = ["access_token", "refresh_token", "renew_at_ms"].contains(&name.as_str());
        assert_eq!(renewed[name] != *value, is_new, "{name}");
    }
    fs::remove_file(path).unwrap();
}

#[test]
fn a_bound_grant_is_used_and_refreshed_with_its_key() {
    let issuer = Issuer::start();
    issuer.state().requires_dpop = true;
    let (url, _server) = issuer.protect(|address, router, options| {
        Server::new("notes", "1", router).with_options(options).bind(address)
    });
    let (mut document, store) = (parse(BOUND), MemoryStore::new());
    let grant = &mut document["dpop_grants"][0];
    (grant["server"], grant["resource"], grant["issuer"]) =
        (url.clone().into(), url.clone().into(), issuer.url.clone().into());
    grant["resource_metadata"].take();
    issuer.remember(grant);
    store.save(document.to_string().as_bytes()).unwrap();

    let client = Client::builder()
        .credential_store(store)
        .connect(Endpoint::new(&url).with_oauth(OAuth::stored()))
        .unwrap();
    for refreshes in [0, 1] {
        assert_eq!(client.call_tool("whoami", ()).unwrap().text(), "user");
        assert_eq!(issuer.state().refreshes, refreshes);
        issuer.expire_access_tokens();
    }
}
