//! `mcpctl`: lists and calls the tools, resources and prompts of MCP servers.

mod arguments;
mod commands;
mod config;
mod connect;
mod demo;
mod failure;
mod formats;
mod log;
mod login;
mod network;
mod output;
mod separator;
mod servers;
mod signals;

use std::process::ExitCode;

use arguments::Arguments;

fn main() -> ExitCode {
    let (Arguments { action, options }, server) = Arguments::read().unwrap_or_else(|error| error.exit());
    log::start(options.verbose);
    match commands::run(action, server.as_deref(), &options) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(&options.network),
    }
}
