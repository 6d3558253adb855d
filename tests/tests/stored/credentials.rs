//! A credential file with the grants of two servers.

use std::fs;
use std::path::Path;

use mcp_proto::client::auth::Credentials;
use mcp_tests::issuer::Issuer;
use mcp_transport_blocking::auth::{FileStore, OAuth};
use mcp_transport_blocking::server::Server;
use mcp_transport_blocking::{Client, Endpoint};
use serde_json::Value;

const FILE: &str = include_str!("credentials.json");

fn parse(bytes: impl AsRef<[u8]>) -> Value {
    serde_json::from_slice(bytes.as_ref()).unwrap()
}

#[test]
fn no_member_is_lost() {
    assert_eq!(parse(Credentials::from_bytes(FILE.as_bytes()).unwrap().to_bytes()), parse(FILE));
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
