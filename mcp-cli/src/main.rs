//! `mcpctl`: lists and calls the tools, resources and prompts of MCP servers.
//!
//! `arguments` reads the command line, and `dispatch` passes it to one of the `commands`. Most of those get their client
//! from `session`, and print through `output`. A command's `Failure` comes back here, and `exit` reports it.

mod arguments;
mod commands;
mod config;
mod connect;
mod credentials;
mod dispatch;
mod exit;
mod failure;
mod fields;
mod forms;
mod hints;
mod log;
mod network;
mod options;
mod output;
mod save;
mod separator;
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
            return exit::report(&Failure::Usage(output::shorten(cause, usize::MAX)), None, true);
        }
        Err(error) => error.exit(),
    };
    log::start(options.verbose);
    match dispatch::run(action, &options) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => exit::report(&failure, Some(&options.network), options.json),
    }
}
