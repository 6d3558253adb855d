//! `mcpctl login` and `logout`, and the stored tokens that the other commands use.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use clap::Args;
use mcp_transport_blocking::auth::{FileStore, LoopbackRedirect, OAuth, forget};
use mcp_transport_blocking::{Client, ClientBuilder, Config, Endpoint, Error, ErrorKind, Request, Target};

use crate::arguments::Options;
use crate::failure::Failure;
use crate::{connect, output};

const STORE_VARIABLE: &str = "MCPCTL_CREDENTIALS";

#[derive(Args)]
pub struct Flags {
    /// Ask for this scope; may be repeated
    #[arg(long = "scope", value_name = "SCOPE")]
    scopes: Vec<String>,
    /// Use this registered id or metadata document's URL; MCPCTL_CLIENT_SECRET holds its secret
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// Deal with this authorization server only
    #[arg(long, value_name = "URL")]
    issuer: Option<String>,
    /// Wait for the browser at http://127.0.0.1:PORT/callback instead of on a free port
    #[arg(long)]
    port: Option<u16>,
    /// Only print the page's address
    #[arg(long)]
    no_browser: bool,
}

pub fn log_in(target: Target, flags: Flags, options: &Options) -> Result<(), Failure> {
    let (endpoint, path) = (endpoint(target)?, required_path()?);
    let redirect = LoopbackRedirect::bind(flags.port.unwrap_or(0))?;
    let mut oauth = OAuth::login(redirect.uri()).log_in_again().with_scopes(flags.scopes);
    if let Some(id) = &flags.client_id {
        oauth = oauth.with_client_id(id);
        oauth =
            env::var("MCPCTL_CLIENT_SECRET").iter().fold(oauth, |oauth, secret| oauth.with_secret(secret));
    }
    oauth = flags.issuer.as_deref().into_iter().fold(oauth, OAuth::with_issuer);

    let client = Client::builder()
        .config(connect::config(options, None))
        .credential_store(FileStore::new(&path))
        .on_login(move |login| {
            output::note(&format!("log in at {}", login.url()));
            if !flags.no_browser {
                open_browser(login.url());
            }
            redirect.wait(&login)
        })
        .connect(endpoint.with_oauth(oauth))?;
    // A server that connects without a token has had no login yet, and this request waits for one.
    match client.send(Request::ping().with_timeout(Duration::from_secs(600))) {
        Err(error) if error.kind() != ErrorKind::Rpc => Err(error.into()),
        _ => output::text(&format!("logged in; the token is in {}", path.display())),
    }
}

pub fn log_out(target: Target) -> Result<(), Failure> {
    let was_there = forget(&FileStore::new(required_path()?), endpoint(target)?.url()?.as_str())?;
    output::text(if was_there { "logged out" } else { "no login was stored for this server" })
}

/// A client that uses and refreshes a stored token, unless it was given credentials of its own.
pub fn client(config: Config, target: Target) -> Result<Client, Error> {
    let builder = ClientBuilder::default().config(config);
    match (target, path()) {
        (Target::Http(endpoint), Some(path)) if endpoint.headers().get("authorization").is_none() => {
            builder.credential_store(FileStore::new(path)).build(endpoint.with_oauth(OAuth::stored()))
        }
        (target, _) => builder.build(target),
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

fn path() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let folder = || {
        let named = variable(if cfg!(windows) { "LOCALAPPDATA" } else { "XDG_STATE_HOME" });
        named.filter(|folder| folder.is_absolute()).or_else(|| Some(env::home_dir()?.join(".local/state")))
    };
    variable(STORE_VARIABLE).or_else(|| Some(folder()?.join("mcpctl").join("credentials.json")))
}

fn required_path() -> Result<PathBuf, Failure> {
    path().ok_or_else(|| Failure::Usage(format!("there is no home folder; name a file in {STORE_VARIABLE}")))
}

/// The server chose the URL, so it passes through no shell.
fn open_browser(url: &str) {
    let (program, first) = match env::var_os("BROWSER").filter(|program| !program.is_empty()) {
        Some(program) => (program, None),
        None if cfg!(windows) => ("rundll32".into(), Some("url.dll,FileProtocolHandler")),
        None if cfg!(target_os = "macos") => ("open".into(), None),
        None => ("xdg-open".into(), None),
    };
    let mut browser = Command::new(program);
    browser.args(first).arg(url).env_remove("MCPCTL_CLIENT_SECRET");
    if browser.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().is_err() {
        output::note("no browser could be started; open that page yourself");
    }
}
