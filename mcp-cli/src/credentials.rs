//! Where `mcpctl login` stores tokens, and the clients that use them.

use std::env;
use std::path::PathBuf;

use mcp_transport_blocking::auth::{FileStore, OAuth};
use mcp_transport_blocking::config::ServerConfig;
use mcp_transport_blocking::{Client, ClientBuilder, Config, Error, Target};

use crate::failure::Failure;

const STORE_VARIABLE: &str = "MCPCTL_CREDENTIALS";

/// A client that uses and refreshes a stored token, unless it was given credentials of its own.
pub fn client(config: Config, target: Target, entry: Option<&ServerConfig>) -> Result<Client, Error> {
    builder(config).build(with_stored(target, entry))
}

/// A builder whose clients find the logins of `mcpctl login`.
pub fn builder(config: Config) -> ClientBuilder {
    let builder = Client::builder().config(config);
    match path() {
        Some(path) => builder.credential_store(FileStore::new(path)),
        None => builder,
    }
}

/// Makes a URL use its stored login, unless it has credentials of its own.
pub fn with_stored(target: Target, entry: Option<&ServerConfig>) -> Target {
    match target {
        Target::Http(endpoint) if path().is_some() && endpoint.headers().get("authorization").is_none() => {
            endpoint.with_oauth(oauth(entry)).into()
        }
        target => target,
    }
}

/// The entry's `oauth`, if it has one that can be used.
pub fn oauth(entry: Option<&ServerConfig>) -> OAuth {
    entry.and_then(|entry| entry.oauth().ok()?.cloned()).unwrap_or_else(OAuth::stored).with_dpop_if_required()
}

fn path() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let folder = || {
        let named = variable(if cfg!(windows) { "LOCALAPPDATA" } else { "XDG_STATE_HOME" });
        named.filter(|folder| folder.is_absolute()).or_else(|| Some(env::home_dir()?.join(".local/state")))
    };
    variable(STORE_VARIABLE).or_else(|| Some(folder()?.join("mcpctl").join("credentials.json")))
}

pub fn required_path() -> Result<PathBuf, Failure> {
    path().ok_or_else(|| Failure::Usage(format!("there is no home folder; name a file in {STORE_VARIABLE}")))
}
