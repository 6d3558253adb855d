//! `ragflow-mcp-server` offers RAGFlow's retrieval to MCP clients, in place of RAGFlow's Python server.
//!
//! Each layer uses only those before it:
//!
//! 1. `backend` speaks RAGFlow's REST API.
//! 2. `search` turns one retrieval into backend requests, and adds names and metadata to what it finds.
//! 3. `tools` is what clients see.
//! 4. `settings` and `serve` start and stop it all, and `watch` tells the operator.

mod backend;
mod search;
mod serve;
mod settings;
mod tools;
mod watch;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use crate::settings::Settings;

fn main() -> ExitCode {
    let settings = tracing::subscriber::with_default(watch::log(false), Settings::load);
    let (status, why) = match settings.map(run) {
        Ok(Ok(())) => return ExitCode::SUCCESS,
        Ok(Err(error)) => (1, error.to_string()),
        Err(why) => (2, why),
    };
    let _cannot_be_reported = writeln!(io::stderr(), "error: {why}");
    ExitCode::from(status)
}

fn run(settings: Settings) -> Result<(), Box<dyn Error>> {
    tracing::subscriber::set_global_default(watch::log(settings.logs_calls))?;
    // Two threads pass on far more retrievals than a RAGFlow answers, and more would only take memory.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let outcome = runtime.block_on(serve::serve(settings));
    // A read of standard input cannot be interrupted, so nothing waits for it.
    runtime.shutdown_background();
    outcome
}
