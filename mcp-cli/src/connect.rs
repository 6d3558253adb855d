//! From the command line to a client.

use mcp_transport_blocking::model::Implementation;
use mcp_transport_blocking::{Client, Command, Config, Endpoint, Target};

use crate::arguments::{Options, Route};
use crate::failure::Failure;

/// A client that connects with its first call, so that one timeout covers both.
pub fn client(server: &str, options: &Options) -> Result<Client, Failure> {
    let client = Client::builder().config(config(options)).build(target(server, options)?)?;
    // The server is in a process group of its own, which Ctrl-C does not reach.
    let interrupted = client.clone();
    let _without_it_stdin_still_closes = ctrlc::set_handler(move || interrupted.close());
    Ok(client)
}

fn config(options: &Options) -> Config {
    let config = Config::new()
        .with_info(Implementation::new("mcpctl", env!("CARGO_PKG_VERSION")))
        .with_timeout(options.timeout)
        .with_connect_timeout(options.timeout);
    options.protocol.iter().cloned().fold(config, Config::with_protocol_version)
}

fn target(server: &str, options: &Options) -> Result<Target, Failure> {
    let first_word = server.split_whitespace().next().unwrap_or_default();
    match (first_word.contains("://"), options.transport) {
        (true, Route::Stdio) => Err(usage("--transport stdio needs a command line, and SERVER is a URL")),
        (true, _) if !options.env.is_empty() => Err(usage("--env needs a command line, and SERVER is a URL")),
        (true, _) => endpoint(server, options).map(Target::from),
        (false, Route::Http(_)) => {
            Err(usage("this --transport needs a URL that starts with http:// or https://"))
        }
        (false, _) if !options.headers.is_empty() => {
            Err(usage("-H needs a URL; give a command its secrets with --env"))
        }
        (false, _) => command(server, options).map(Target::from),
    }
}

fn endpoint(url: &str, options: &Options) -> Result<Endpoint, Failure> {
    let mut endpoint = Endpoint::new(url);
    for header in &options.headers {
        let (name, value) =
            header.split_once(':').ok_or_else(|| usage("write a header as -H 'Name: value'"))?;
        endpoint = endpoint.header(name, value);
    }
    if let Route::Http(transport) = options.transport {
        endpoint = endpoint.transport(transport);
    }
    if let Some(path) = &options.ca_cert {
        let pem = std::fs::read(path)
            .map_err(|error| usage(&format!("cannot read {}: {error}", path.display())))?;
        endpoint = endpoint.root_certificates(pem);
    }
    Ok(endpoint)
}

fn command(line: &str, options: &Options) -> Result<Command, Failure> {
    options.env.iter().try_fold(Command::parse(line)?, |command, variable| match variable.split_once('=') {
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
