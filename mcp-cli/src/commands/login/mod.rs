//! `mcpctl login` and `logout`.

mod browser;
mod ensure;

use std::env;
use std::path::Path;
use std::time::Duration;

use clap::Args;
pub use ensure::ensure;
use mcp_transport_blocking::auth::{DeviceCode, FileStore, LoopbackRedirect, OAuth, forget};
use mcp_transport_blocking::config::ServerConfig;
use mcp_transport_blocking::{Client, Endpoint, ErrorKind, Request, Target};

use crate::failure::Failure;
use crate::options::Options;
use crate::{connect, credentials, output};

const SECRET_VARIABLE: &str = "MCPCTL_CLIENT_SECRET";

/// Whether a login may read stdin.
#[derive(Clone, Copy, PartialEq)]
enum Stdin {
    Free,
    /// A bridge on stdio reads its messages there.
    UsedByProtocol,
}

#[derive(Args, Default)]
pub struct Flags {
    /// Ask for this scope; may be repeated
    #[arg(long = "scope", value_name = "SCOPE")]
    scopes: Vec<String>,
    /// Use this registered id or metadata document's URL; MCPCTL_CLIENT_SECRET holds its secret
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// Deal with this authorization server only, spelled as its metadata spells it
    #[arg(long, value_name = "URL")]
    issuer: Option<String>,
    /// Wait for the browser at http://127.0.0.1:PORT/callback instead of on a free port
    #[arg(long)]
    port: Option<u16>,
    /// Have the browser come back to this registered URI, such as http://localhost:8400/callback
    #[arg(long, value_name = "URI", conflicts_with = "port")]
    redirect_uri: Option<String>,
    /// Only print the page's address, and wait for the browser or for its last address to be pasted
    #[arg(long)]
    no_browser: bool,
    /// Show a code to enter on another device; where the provider has no such flow, do as --no-browser
    #[arg(long)]
    device: bool,
    /// Trust that the provider checks PKCE with S256, although its metadata does not say so
    #[arg(long)]
    assume_pkce: bool,
    /// Send no `resource` parameter, now or when refreshing
    #[arg(long)]
    no_resource: bool,
    /// Ask for tokens for this resource, such as api://ID, instead of the server's URL
    #[arg(long, value_name = "URI", conflicts_with = "no_resource")]
    resource: Option<String>,
    /// Bind the tokens to a key (DPoP), even if the server does not demand it
    #[arg(long)]
    dpop: bool,
    /// Do not ask for the scope offline_access
    #[arg(long)]
    no_offline_access: bool,
    /// Add this to the authorization request, such as access_type=offline; may be repeated
    #[arg(long = "auth-param", value_name = "NAME=VALUE", value_parser = parameter)]
    parameters: Vec<(String, String)>,
}

fn parameter(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write it as NAME=VALUE")
}

impl Flags {
    /// Puts the flags over an entry's settings.
    fn apply(&self, mut oauth: OAuth) -> OAuth {
        // The entry's secret belongs to the entry's id.
        if let Some(id) = self.client_id.as_deref().filter(|id| oauth.client_id() != Some(id)) {
            oauth = oauth.with_client_id(id).without_secret();
        }
        if let (Some(_), Ok(secret)) = (oauth.client_id(), env::var(SECRET_VARIABLE)) {
            oauth = oauth.with_secret(&secret);
        }
        if let Some(issuer) = &self.issuer {
            oauth = oauth.with_issuer(issuer);
        }
        if let Some(resource) = &self.resource {
            oauth = oauth.with_resource(resource);
        }
        if let Some(uri) = &self.redirect_uri {
            oauth = oauth.with_redirect_uri(uri);
        }
        if self.port.is_some() || oauth.redirect_uri().is_none() {
            oauth = oauth.with_redirect_uri(&format!("http://127.0.0.1:{}/callback", self.port.unwrap_or(0)));
        }
        for (name, value) in &self.parameters {
            oauth = oauth.with_authorization_parameter(name, value);
        }
        if self.device {
            oauth = oauth.with_device_flow(true);
        }
        if self.assume_pkce {
            oauth = oauth.assume_pkce();
        }
        if self.dpop {
            oauth = oauth.with_dpop();
        }
        if self.no_resource {
            oauth = oauth.without_resource();
        }
        if self.no_offline_access {
            oauth = oauth.without_offline_access();
        }
        oauth.with_scopes(&self.scopes)
    }
}

pub fn log_in(
    target: Target,
    entry: Option<&ServerConfig>,
    flags: &Flags,
    options: &Options,
) -> Result<(), Failure> {
    let (endpoint, path) = (endpoint(target)?, credentials::required_path()?);
    run(endpoint, &path, entry, flags, options, Stdin::Free)?;
    output::text(&format!("logged in; the token is in {}", path.display()))
}

fn run(
    endpoint: Endpoint,
    path: &Path,
    entry: Option<&ServerConfig>,
    flags: &Flags,
    options: &Options,
    stdin: Stdin,
) -> Result<(), Failure> {
    // Only a login is stopped by a fault in the entry's `oauth`.
    entry.map(ServerConfig::oauth).transpose()?;
    let mut oauth = flags.apply(credentials::oauth(entry)).allow_login().log_in_again();
    let listener = match LoopbackRedirect::at(oauth.redirect_uri().unwrap_or_default()) {
        // The URI leads elsewhere, so the person pastes the address.
        Err(error) if error.kind() == ErrorKind::Invalid => None,
        listener => Some(listener?),
    };
    if let Some(listener) = &listener {
        oauth = oauth.with_redirect_uri(listener.uri());
    }
    let opens_browser = !flags.no_browser && !oauth.uses_device_flow();
    if opens_browser && flags.port.is_none() && flags.redirect_uri.is_none() && browser::is_unavailable() {
        oauth = oauth.with_device_flow(true);
    }

    let client = Client::builder()
        .config(connect::config(options, None))
        .credential_store(FileStore::new(path))
        .on_login(move |login| browser::log_in(login, listener.clone(), opens_browser, stdin))
        .on_device_code(|code| {
            show(&code);
            Ok(())
        })
        .connect(endpoint.with_oauth(oauth))
        .map_err(Failure::of_login)?;
    // A server that connects without a token has had no login yet, and this request waits for one.
    match client.send(Request::ping().with_timeout(Duration::from_secs(600))) {
        Err(error) if error.kind() != ErrorKind::Rpc => Err(Failure::of_login(error)),
        _ => Ok(()),
    }
}

fn show(code: &DeviceCode) {
    output::note(&format!("on any device, open {} and enter the code {}", code.url(), code.user_code()));
    if let Some(url) = code.complete_url() {
        output::note(&format!("or open {url}"));
    }
}

pub fn log_out(target: Target, entry: Option<&ServerConfig>, options: &Options) -> Result<(), Failure> {
    let (endpoint, store) = (endpoint(target)?, FileStore::new(credentials::required_path()?));
    let builder = Client::builder().config(connect::config(options, None)).credential_store(store.clone());
    let (was_there, why_not_revoked) =
        match builder.build(endpoint.clone().with_oauth(credentials::oauth(entry))) {
            Ok(client) => {
                let logout = client.send(Request::log_out())?;
                (logout.was_logged_in(), logout.why_not_revoked().map(String::from))
            }
            // A setting that keeps a client from starting must not keep the login in the store.
            Err(error) => (forget(&store, endpoint.url()?.as_str())?, Some(error.to_string())),
        };
    match why_not_revoked {
        _ if !was_there => output::text("no login was stored for this server"),
        None => output::text("logged out; the tokens are revoked"),
        Some(why) => {
            output::note(&format!(
                "note: the login is forgotten here, but a copy of a token may work until it expires: {why}"
            ));
            output::text("logged out")
        }
    }
}

fn endpoint(target: Target) -> Result<Endpoint, Failure> {
    match target {
        Target::Http(endpoint) => Ok(endpoint),
        _ => Err(Failure::Usage(
            "only a server at a URL has a login; give a command its secrets with --env".into(),
        )),
    }
}
