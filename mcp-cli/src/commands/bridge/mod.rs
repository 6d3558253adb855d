//! `mcpctl bridge`: offers a server, or all of a config file's, over stdio or HTTP.

mod access;
mod backends;
mod patterns;

use std::io;
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use clap::{ArgGroup, Args};
use mcp_transport_blocking::server::{Peer, Router, Server};

use self::backends::Backends;
use self::patterns::Patterns;
use crate::failure::Failure;
use crate::options::{Options, seconds};
use crate::{output, session, signals};

/// How long calls may take to finish after a signal. The rest of the 6 s that `signals` allows is for ending the
/// servers' processes.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(4);

#[derive(Args)]
#[command(group(ArgGroup::new("access").requires("listen")))]
pub struct Flags {
    /// A URL or a command line; without one, every entry of --config FILE
    server: Option<String>,
    /// Serve HTTP at this address, such as 127.0.0.1:8000, instead of stdio
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<String>,
    /// Offer only the tools whose names match, with * and ?; may be repeated
    #[arg(long, value_name = "PATTERN")]
    allow: Vec<String>,
    /// Keep these tools from callers, even if they are allowed; may be repeated
    #[arg(long, value_name = "PATTERN")]
    deny: Vec<String>,
    /// Start SERVER anew for each session, so that an older one can ask its caller questions
    #[arg(long, requires_all = ["listen", "server"])]
    process_per_session: bool,
    /// Refuse new sessions while this many of those processes run
    #[arg(long, value_name = "N", default_value_t = 32, requires = "process_per_session", value_parser = clap::value_parser!(u16).range(1..))]
    max_processes: u16,
    /// End a session's process when it has had no call for this long
    #[arg(long, value_name = "SECONDS", default_value = "600", requires = "process_per_session", value_parser = seconds)]
    idle_timeout: Duration,
    /// Demand the bearer token that this variable holds
    #[arg(long, value_name = "NAME", group = "access")]
    listen_token_env: Option<String>,
    /// Demand the bearer token that this file holds
    #[arg(long, value_name = "FILE", group = "access")]
    listen_token_file: Option<std::path::PathBuf>,
    /// Serve anyone who can reach an address that is not loopback
    #[arg(long, group = "access")]
    no_listen_token: bool,
    /// Take requests for this host name too, as from a proxy in front; may be repeated
    #[arg(long = "allowed-host", value_name = "HOST", requires = "listen")]
    allowed_hosts: Vec<String>,
}

pub fn run(flags: &Flags, options: &Options) -> Result<(), Failure> {
    // These checks come first, so that a wrong flag starts no program.
    let token = access::token(flags)?;
    let addresses = flags.listen.as_deref().map(|address| access::addresses(address, flags, token.is_some()));
    let addresses = addresses.transpose()?;

    let backend = flags.server.as_deref().map(|server| session::Server::find(server, options)).transpose()?;
    let (forwarder, backends) = Backends::start(flags, backend.as_ref(), options)?;
    let entry = backend.as_ref().and_then(|server| server.entry.as_ref());
    let settings = access::restrict(forwarder.options(), flags, token);
    let mut router = Router::from(forwarder);
    if let Some(patterns) = Patterns::new(flags, entry) {
        router = router.with_middleware(patterns);
    }
    let server = Server::new("mcpctl", env!("CARGO_PKG_VERSION"), router).with_options(settings);
    let outcome = match addresses {
        Some(addresses) => serve_http(server, &addresses),
        None => serve_stdio(server),
    };
    backends.close();
    outcome
}

fn serve_stdio(server: Server) -> Result<(), Failure> {
    let server = server.share()?;
    let for_signal = server.clone();
    on_signal(move |grace| drop(for_signal.shutdown(grace)))?;
    Ok(server.serve_stream(io::stdin(), io::stdout(), Peer::local())?)
}

fn serve_http(server: Server, addresses: &[std::net::SocketAddr]) -> Result<(), Failure> {
    let listener = server.bind(addresses)?;
    // The signal's thread shuts the server down, and this one waits to report how that went.
    let (url, listener, (report, outcome)) = (listener.url(), Mutex::new(Some(listener)), mpsc::channel());
    on_signal(move |grace| {
        if let Some(listener) = listener.try_lock().ok().and_then(|mut listener| listener.take()) {
            let _only_fails_at_exit = report.send(listener.shutdown(grace));
        }
    })?;
    output::text(&url)?;
    outcome.recv().unwrap_or(Ok(())).map_err(|error| Failure::Other(error.to_string()))
}

/// A second signal leaves the calls no time.
fn on_signal(stop: impl Fn(Duration) + Send + Sync + 'static) -> Result<(), Failure> {
    signals::on_signal(move |is_repeated| stop(if is_repeated { Duration::ZERO } else { SHUTDOWN_GRACE }))
        .map_err(|error| Failure::Other(format!("cannot listen for signals: {error}")))
}
