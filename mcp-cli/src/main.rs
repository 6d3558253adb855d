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
mod servers;
mod signals;

use std::process::ExitCode;

use arguments::Arguments;
use clap::Parser;

fn main() -> ExitCode {
    let Arguments { action, options } = Arguments::parse();
    log::start(options.verbose);
    match commands::run(action, &options) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(&options.network),
    }
}
