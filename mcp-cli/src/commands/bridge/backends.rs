//! What is behind the bridge: one server, a process of it for each session, or a config file's servers.

use std::path::Path;
use std::time::Duration;
use std::{env, thread};

use mcp_transport_blocking::config::ServerConfig;
use mcp_transport_blocking::plug_ins::block_on;
use mcp_transport_blocking::server::{Forwarder, SessionClients};
use mcp_transport_blocking::servers::Servers;
use mcp_transport_blocking::{Client, ClientBuilder, ErrorKind, Limits, Remedy, Request, Target};

use super::Flags;
use crate::commands::login;
use crate::config::LoadedConfig;
use crate::failure::Failure;
use crate::options::Options;
use crate::session::Server;
use crate::{connect, credentials};

const BRIDGED_VARIABLE: &str = "MCPCTL_BRIDGED_FILES";
/// Callers have their own timeouts, and cancel. This only ends the calls of one that has hung.
const CALL_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
/// How long the servers get to end. It has to fit between the calls' grace and the forced exit after a signal.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(1500);

pub enum Backends {
    One(Client, Option<SessionClients>),
    Many(Servers),
}

impl Backends {
    pub fn start(
        flags: &Flags,
        server: Option<&Server<'_>>,
        options: &Options,
    ) -> Result<(Forwarder, Self), Failure> {
        let (forwarder, backends) = match server {
            Some(server) => one(flags, server.target.clone(), server.entry.as_ref(), options)?,
            None => many(options)?,
        };
        Ok((if flags.listen.is_none() { forwarder.for_one_caller() } else { forwarder }, backends))
    }

    pub fn close(&self) {
        match self {
            Self::One(client, sessions) => thread::scope(|scope| {
                let close_sessions = || {
                    if let Some(sessions) = sessions {
                        block_on(sessions.close());
                    }
                };
                let _else_they_close_in_turn = thread::Builder::new().spawn_scoped(scope, close_sessions);
                client.close();
                close_sessions();
            }),
            Self::Many(servers) => servers.close(),
        }
    }
}

/// It connects first, as callers are told the server's own name and capabilities.
fn one(
    flags: &Flags,
    target: Target,
    entry: Option<&ServerConfig>,
    options: &Options,
) -> Result<(Forwarder, Backends), Failure> {
    let (builder, stored) = (builder(options, entry), credentials::with_stored(target.clone(), entry));
    let mut client = builder.clone().build(stored.clone())?;
    match client.send(Request::connect()) {
        Err(error) if error.kind() == ErrorKind::Unauthorized && error.remedy() == Some(Remedy::Login) => {
            login::ensure(target, entry, options)?;
            client = builder.clone().connect(stored.clone())?;
        }
        connected => drop(connected?),
    }
    if !flags.process_per_session {
        let forwarder =
            Forwarder::new(client.clone()).with_advice("start the bridge with --process-per-session");
        return Ok((forwarder, Backends::One(client, None)));
    }
    let (limit, idle_timeout) = (flags.max_processes.into(), flags.idle_timeout);
    let sessions = SessionClients::new(limit, idle_timeout, move |_| builder.clone().build(stored.clone()));
    Ok((Forwarder::per_session(client.clone(), &sessions), Backends::One(client, Some(sessions))))
}

fn many(options: &Options) -> Result<(Forwarder, Backends), Failure> {
    if options.config.is_none() {
        return Err(Failure::Usage("give a SERVER, or --config FILE for all of its entries".into()));
    }
    if !options.env.is_empty() {
        return Err(Failure::Usage("--env would go to every server; put the variable into its entry".into()));
    }
    let (file, network) = (LoadedConfig::for_all_servers(options)?, options.network.adjustment()?);
    let bridged = with_bridged_file(&file.path)?;
    let servers = file.into_servers().adjust_servers(move |server| {
        server.clone().map_target(|target| match target {
            Target::Http(endpoint) => credentials::with_stored(network(endpoint).into(), Some(&server)),
            Target::Process(command) => command.env(BRIDGED_VARIABLE, &bridged).into(),
            other => other,
        })
    });
    let servers = builder(options, None).start_servers(servers)?;
    let advice = "give this entry a bridge of its own, with --process-per-session";
    Ok((Forwarder::for_servers(servers.clone()).with_advice(advice), Backends::Many(servers)))
}

/// The files that the bridges above this one offer, and this one. An editor's file often has an entry for the bridge
/// itself, which would start bridges without end.
fn with_bridged_file(path: &Path) -> Result<String, Failure> {
    let (above, path) =
        (env::var(BRIDGED_VARIABLE).unwrap_or_default(), path.canonicalize().unwrap_or(path.into()));
    let name = format!("{path:?}");
    if above.lines().any(|line| line == name) {
        return Err(Failure::Usage(format!("this is an entry of {name}, which a bridge offers already")));
    }
    Ok(format!("{above}\n{name}"))
}

fn builder(options: &Options, entry: Option<&ServerConfig>) -> ClientBuilder {
    let entry_timeout = entry.and_then(ServerConfig::timeout);
    let config = connect::config(options, entry_timeout)
        .with_timeout(options.timeout.or(entry_timeout).unwrap_or(CALL_TIMEOUT))
        .with_close_timeout(CLOSE_TIMEOUT)
        // Every caller may be asked something at once, and a few calls that crash a server must not stop it for all.
        .with_limits(Limits::new().with_inputs(1024).with_restarts(60));
    credentials::builder(config).for_forwarding()
}
