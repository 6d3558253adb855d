//! What is behind the bridge: one server, a process of it for each session, or a config file's servers.

use std::thread;
use std::time::Duration;

use mcp_transport_blocking::config::ServerConfig;
use mcp_transport_blocking::plug_ins::block_on;
use mcp_transport_blocking::server::{Forwarder, SessionClients};
use mcp_transport_blocking::servers::Servers;
use mcp_transport_blocking::{Client, ClientBuilder, ErrorKind, Limits, Remedy, Request, Target};

use super::Flags;
use crate::arguments::Options;
use crate::failure::Failure;
use crate::{config, connect, login};

/// Callers have their own timeouts, and cancel. This only ends the calls of one that has hung.
const CALL_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
/// What is left of a signal's time once the calls have had theirs.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(1500);

pub enum Backends {
    One(Client, Option<SessionClients>),
    Many(Servers),
}

impl Backends {
    pub fn start(
        flags: &Flags,
        server: Option<&str>,
        entry: Option<&ServerConfig>,
        options: &Options,
    ) -> Result<(Forwarder, Self), Failure> {
        let (forwarder, backends) = match server {
            Some(server) => one(flags, connect::target(server, entry, options)?, entry, options)?,
            None => many(options)?,
        };
        Ok((if flags.listen.is_none() { forwarder.for_one_caller() } else { forwarder }, backends))
    }

    pub fn close(&self) {
        match self {
            Self::One(client, sessions) => thread::scope(|scope| {
                let close_sessions = || sessions.iter().for_each(|sessions| block_on(sessions.close()));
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
    let (builder, stored) = (builder(options, entry), login::with_stored(target.clone(), entry));
    let mut client = builder.clone().build(stored.clone())?;
    match client.send(Request::connect()) {
        Err(error) if error.kind() == ErrorKind::Unauthorized && error.remedy() == Some(Remedy::Login) => {
            login::ensure(target, entry, options)?;
            client = builder.clone().connect(stored.clone())?;
        }
        connected => drop(connected?),
    }
    let forwarder = Forwarder::new(client.clone()).with_advice("start the bridge with --process-per-session");
    if !flags.process_per_session {
        return Ok((forwarder, Backends::One(client, None)));
    }
    let start = move || builder.clone().build(stored.clone());
    let sessions = SessionClients::new(flags.max_processes.into(), flags.idle_timeout, start);
    Ok((forwarder.with_client_per_session(&sessions), Backends::One(client, Some(sessions))))
}

fn many(options: &Options) -> Result<(Forwarder, Backends), Failure> {
    let (servers, network) = (config::for_all_servers(options)?, options.network.clone());
    let servers = servers.adjust_servers(move |server| {
        server.clone().map_target(|target| {
            let target = match target {
                // The options have been checked, so an entry that they do not fit fails when it connects.
                Target::Http(endpoint) => network.apply(endpoint.clone()).unwrap_or(endpoint).into(),
                other => other,
            };
            login::with_stored(target, Some(&server))
        })
    });
    let servers = builder(options, None).start_servers(servers)?;
    let advice = "give this entry a bridge of its own, with --process-per-session";
    Ok((Forwarder::for_servers(servers.clone()).with_advice(advice), Backends::Many(servers)))
}

fn builder(options: &Options, entry: Option<&ServerConfig>) -> ClientBuilder {
    let entry_timeout = entry.and_then(ServerConfig::timeout);
    let config = connect::config(options, entry_timeout)
        .with_timeout(options.timeout.or(entry_timeout).unwrap_or(CALL_TIMEOUT))
        .with_close_timeout(CLOSE_TIMEOUT)
        // Every caller may be asked something at once.
        .with_limits(Limits::new().with_inputs(1024));
    login::builder(config).for_forwarding()
}
