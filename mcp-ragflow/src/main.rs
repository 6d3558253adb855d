//! `ragflow-mcp-server` offers RAGFlow's retrieval to MCP clients, in place of RAGFlow's Python server.
//!
//! Each layer uses only those before it:
//!
//! 1. `backend` speaks RAGFlow's REST API.
//! 2. `search` turns one retrieval into backend requests, and adds names and metadata to what it finds.
//! 3. `tools` is what clients see.
//! 4. `settings` and `serve` start and stop it all.

mod backend;
mod search;
mod serve;
mod settings;
mod tools;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::settings::Settings;

fn main() -> ExitCode {
    // Other crates could log headers, and with them keys.
    let ours = Targets::new().with_targets([("mcp", Level::WARN), (module_path!(), Level::INFO)]);
    let log = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false);
    tracing_subscriber::registry().with(log.log_internal_errors(false)).with(ours).init();

    let (status, why) = match Settings::load().map(run) {
        Ok(Ok(())) => return ExitCode::SUCCESS,
        Ok(Err(error)) => (1, error.to_string()),
        Err(why) => (2, why),
    };
    let _nowhere_else_to_say_it = writeln!(io::stderr(), "error: {why}");
    ExitCode::from(status)
}

fn run(settings: Settings) -> Result<(), Box<dyn Error>> {
    // Two threads pass on far more retrievals than a RAGFlow answers, and more would only take memory.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let outcome = runtime.block_on(serve::serve(settings));
    // A read of standard input cannot be interrupted, so nothing waits for it.
    runtime.shutdown_background();
    outcome
}
