//! `mcpctl`: lists and calls the tools, resources and prompts of MCP servers.

mod arguments;
mod bridge;
mod check;
mod commands;
mod config;
mod connect;
mod demo;
mod failure;
mod fields;
mod formats;
mod forms;
mod log;
mod login;
mod network;
mod output;
mod save;
mod separator;
mod servers;
mod session;
mod signals;
mod values;

use std::process::ExitCode;

use arguments::Arguments;
use failure::Failure;

fn main() -> ExitCode {
    let Arguments { action, options } = match Arguments::read() {
        Ok(arguments) => arguments,
        Err(error) if error.use_stderr() && Arguments::mention_json() => {
            let words = error.to_string();
            let cause = words.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
            return Failure::Usage(output::shorten(cause, usize::MAX)).report(None, true);
        }
        Err(error) => error.exit(),
    };
    log::start(options.verbose);
    match commands::run(action, &options) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(Some(&options.network), options.json),
    }
}
