//! `mcpctl demo`: a small server inside this process, and a client's walk through it.

use std::sync::{Mutex, mpsc};
use std::time::Duration;

use mcp_transport_blocking::model::Progress;
use mcp_transport_blocking::server::{Context, Failure as ToolFailure, Listener, Router, Server, Structured};
use mcp_transport_blocking::{Client, Json, Object};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{call, formats, info, tools};
use crate::failure::Failure;
use crate::options::Options;
use crate::values::Values;
use crate::{connect, output, session, signals};

const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

#[derive(Deserialize, JsonSchema)]
struct Add {
    /// The first number.
    a: f64,
    /// The second number.
    b: f64,
}

#[derive(Deserialize, JsonSchema)]
struct Text {
    /// Any text.
    text: String,
}

#[derive(Serialize, JsonSchema)]
struct Counts {
    words: usize,
    characters: usize,
}

#[derive(Deserialize, JsonSchema)]
struct Countdown {
    /// How long to count.
    seconds: u8,
}

/// Starts the server on a free port, and uses it as any client would.
pub fn tour(options: &Options) -> Result<(), Failure> {
    let server = start("127.0.0.1:0")?;
    let target = connect::target(&server.url(), None, options)?;
    session::Server { target, entry: None, options }.run(|client| show(client, &server.url()))?;
    server.shutdown(SHUTDOWN_GRACE)?;
    output::text("\nClosed. To keep this server up for other clients: mcpctl demo --serve 127.0.0.1:8000")
}

/// Serves until the process is stopped.
pub fn serve(address: &str) -> Result<(), Failure> {
    let server = start(address)?;
    // The signal's thread shuts the server down, and this one waits to report how that went.
    let (url, server) = (server.url(), Mutex::new(Some(server)));
    let (report, outcome) = mpsc::channel();
    let stop = move |_| {
        if let Some(server) = server.try_lock().ok().and_then(|mut server| server.take()) {
            let _only_fails_at_exit = report.send(server.shutdown(SHUTDOWN_GRACE));
        }
    };
    signals::on_signal(stop)
        .map_err(|error| Failure::Other(format!("cannot listen for signals: {error}")))?;
    output::text(&format!("Serving {url} until Ctrl-C. Try: mcpctl tools {url}"))?;
    outcome.recv().unwrap_or(Ok(())).map_err(|error| Failure::Other(error.to_string()))
}

fn show(client: &Client, url: &str) -> Result<(), Failure> {
    output::text(&format!("Started a server in this process.\n\n$ mcpctl info {url}"))?;
    info::show(client, false)?;
    output::text(&format!("\n$ mcpctl tools {url}"))?;
    tools::list(&client.list_tools()?)?;
    output::text("\nThe first of them as an OpenAI function, as --openai prints it:")?;
    formats::print(client.list_tools()?.into_iter().take(1).collect(), formats::Flags::default())?;
    let arguments = Json::from(Object::new().with("a", 2).with("b", 3)).to_string();
    output::text(&format!("\n$ mcpctl call {url} add '{arguments}'"))?;
    call::run(client, "add", Values::read([&arguments])?, None, false)
}

fn start(address: &str) -> Result<Listener, Failure> {
    let router = Router::new()
        .tool("add", "Add two numbers", |Add { a, b }, _| Ok(a + b))
        .tool("echo", "Send a text back", |Text { text }, _| Ok(text))
        .tool("count", "Count the words and characters of a text", |Text { text }, _| {
            Ok(Structured(Counts {
                words: text.split_whitespace().count(),
                characters: text.chars().count(),
            }))
        })
        .tool("countdown", "Count down, reporting progress", countdown);
    Ok(Server::new("mcpctl-demo", env!("CARGO_PKG_VERSION"), router).bind(address)?)
}

fn countdown(Countdown { seconds }: Countdown, cx: Context) -> Result<&'static str, ToolFailure> {
    for elapsed in (0..seconds).take_while(|_| !cx.is_cancelled()) {
        let progress = Progress::new(elapsed.into()).with_total(seconds.into());
        cx.progress(progress.with_message(format!("{} to go", seconds - elapsed)));
        std::thread::sleep(Duration::from_secs(1));
    }
    Ok("Lift-off")
}
