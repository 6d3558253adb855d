//! From the command line to a client.

use std::thread;
use std::time::Duration;

use mcp_transport_blocking::config::ServerConfig;
use mcp_transport_blocking::model::Implementation;
use mcp_transport_blocking::{Client, Command, Config, Endpoint, Target};

use crate::failure::Failure;
use crate::options::{Options, TransportChoice};
use crate::signals;

pub fn target(server: &str, entry: Option<&ServerConfig>, options: &Options) -> Result<Target, Failure> {
    let target = match entry {
        Some(entry) => entry.target().clone(),
        None if server.split_whitespace().next().is_some_and(|word| word.contains("://")) => server.into(),
        None => Command::parse(server)?.into(),
    };
    with_options(target, options)
}

/// A server is in a process group of its own, which Ctrl-C does not reach. A second Ctrl-C does not wait for it.
pub fn close_on_interrupt(clients: Vec<Client>) {
    let _without_it_stdin_still_closes = signals::on_signal(move |is_repeated| {
        close_all(&clients, if is_repeated { |it| it.close_within(Duration::ZERO) } else { Client::close });
    });
}

/// Closes side by side, as each may take its whole timeout.
pub fn close_all(clients: &[Client], close: fn(&Client)) {
    thread::scope(|scope| {
        for client in clients {
            if thread::Builder::new().spawn_scoped(scope, move || close(client)).is_err() {
                close(client);
            }
        }
    });
}

pub fn config(options: &Options, entry_timeout: Option<Duration>) -> Config {
    let timeout = options.timeout.or(entry_timeout).unwrap_or(Duration::from_secs(60));
    let config = Config::new()
        .with_implementation(Implementation::new("mcpctl", env!("CARGO_PKG_VERSION")))
        .with_timeout(timeout)
        .with_connect_timeout(timeout)
        .with_task_notifications(true);
    match &options.protocol {
        Some(version) => config.with_protocol_version(version.clone()),
        None => config,
    }
}

fn with_options(target: Target, options: &Options) -> Result<Target, Failure> {
    match (target, options.transport) {
        (Target::Http(_), TransportChoice::Stdio) => {
            Err(usage("--transport stdio needs a command line, and SERVER is a URL"))
        }
        (Target::Http(_), _) if !options.env.is_empty() => {
            Err(usage("--env needs a command line, and SERVER is a URL"))
        }
        (Target::Http(url), _) => endpoint(url, options).map(Target::from),
        (_, TransportChoice::Http(_)) => {
            Err(usage("this --transport needs a URL that starts with http:// or https://"))
        }
        _ if !options.headers.is_empty() => {
            Err(usage("-H needs a URL; give a command its secrets with --env"))
        }
        _ if options.message_url.is_some() => {
            Err(usage("--message-url needs a URL, and SERVER is a command line"))
        }
        (Target::Process(program), _) => command(program, options).map(Target::from),
        (other, _) => Ok(other),
    }
}

fn endpoint(mut endpoint: Endpoint, options: &Options) -> Result<Endpoint, Failure> {
    for header in &options.headers {
        let (name, value) =
            header.split_once(':').ok_or_else(|| usage("write a header as -H 'Name: value'"))?;
        endpoint = endpoint.with_header(name, value);
    }
    if let TransportChoice::Http(transport) = options.transport {
        endpoint = endpoint.with_transport(transport);
    }
    if let Some(reference) = &options.message_url {
        endpoint = endpoint.with_message_url(reference);
    }
    Ok(options.network.apply(endpoint)?)
}

fn command(command: Command, options: &Options) -> Result<Command, Failure> {
    options.env.iter().try_fold(command, |command, variable| match variable.split_once('=') {
        Some((name, value)) => Ok(command.env(name, value)),
        None => match std::env::var(variable) {
            Ok(value) => Ok(command.env(variable, value)),
            Err(_) => Err(usage(&format!("{variable} is not set here; write --env {variable}=VALUE"))),
        },
    })
}

fn usage(message: &str) -> Failure {
    Failure::Usage(message.into())
}
