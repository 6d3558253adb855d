//! A replica on the store at `REDIS_URL`, whose tools note each of their runs in a file that all replicas share.
//!
//! Usage: replica-server tokio|blocking ADDRESS FILE

use std::fs::File;
use std::io::Write;
use std::time::{Duration, Instant};
use std::{env, process, thread};

use mcp_tests::fixture;
use mcp_transport_blocking::model::{Progress, Tool, ToolAnnotations};
use mcp_transport_blocking::server::{Context, Failure, Router, Tasks};

#[derive(serde::Deserialize)]
struct Work {
    number: u64,
    seconds: f64,
}

/// Writes a line when it starts, and one if it is cancelled.
fn work(Work { number, seconds }: Work, cx: Context) -> Result<String, Failure> {
    cx.require_task()?;
    let (mut file, start) = (cx.state::<File>()?, Instant::now());
    file.write_all(format!("run {number} {}\n", process::id()).as_bytes())?;
    cx.progress(Progress::new(1.0).with_message("started"));
    while start.elapsed().as_secs_f64() < seconds {
        if cx.is_cancelled() {
            file.write_all(format!("cancelled {number} {}\n", process::id()).as_bytes())?;
            break;
        }
        thread::sleep(Duration::from_millis(20));
    }
    Ok(number.to_string())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [driver, address, file] = &arguments[..] else { return Err("it takes three arguments".into()) };
    let router = Router::new()
        .with_tasks(Tasks::new())
        .with_state(File::options().append(true).create(true).open(file)?)
        .tool_with(Tool::new("echo"), |(), _| Ok("echo"))
        .tool_with(Tool::new("once"), work)
        .tool_with(
            Tool::new("again").with_annotations(ToolAnnotations::default().with_idempotent(true)),
            work,
        );
    if driver == "blocking" {
        let server = mcp_transport_blocking::server::Server::new("replica", "1.0", router);
        return Ok(server.with_options(fixture::options()).serve_http(address)?);
    }
    let server = mcp_transport_tokio::server::Server::new("replica", "1.0", router);
    Ok(tokio::runtime::Runtime::new()?
        .block_on(server.with_options(fixture::options()).serve_http(address))?)
}
