//! A complete agent: the servers of a config file, any OpenAI-compatible endpoint, and tool calls in parallel.
//!
//! ```sh
//! cargo run -p mcp-openai --example agent -- --config mcp.json --url BASE_URL --model MODEL "What time is it?"
//! ```
//!
//! The key, if the endpoint needs one, is read from `OPENAI_API_KEY`.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use mcp_openai::{Api, Assembler, Options, Outputs, Reply, Toolbox};
use mcp_proto::codec::{Frame, sse};
use mcp_transport_blocking::config::{ConfigFile, Variables};
use mcp_transport_blocking::{Client, Json, Object, Request, json};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const MAX_TURNS: usize = 20;

/// Answers a question with the tools of MCP servers.
#[derive(Debug, Parser)]
pub struct Task {
    /// A file with `mcpServers`
    #[arg(long)]
    config: PathBuf,
    /// The endpoint's base URL, such as the one that ends in /v1
    #[arg(long)]
    url: String,
    /// The model's name
    #[arg(long)]
    model: String,
    /// Use the Responses API instead of Chat Completions
    #[arg(long)]
    responses: bool,
    /// Offer the tools in plain mode, for endpoints without strict mode
    #[arg(long)]
    plain: bool,
    /// What to ask
    question: String,
}

fn main() -> ExitCode {
    let key = std::env::var("OPENAI_API_KEY").ok();
    let Err(error) = run(&Task::parse(), key.as_deref(), &mut io::stdout()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

/// Runs the loop until the model stops calling tools, and writes what it says to `out`.
pub fn run(task: &Task, key: Option<&str>, out: &mut impl Write) -> Result<()> {
    let mut toolbox = Toolbox::new(Options::new().with_strict(!task.plain));
    let clients = connect(&task.config, &mut toolbox)?;
    let api = if task.responses { Api::Responses } else { Api::Chat };
    let tools = toolbox.definitions(api)?;
    let mut conversation = vec![Json::from(json!({"role": "user", "content": task.question}))];

    for _ in 0..MAX_TURNS {
        let mut request = Object::new().with("model", &*task.model).with("stream", true);
        request.insert(if task.responses { "input" } else { "messages" }, conversation.clone());
        if !tools.is_empty() {
            request.insert("tools", tools.clone());
        }
        let reply = read_reply(api, post(task, key, &request.into())?, out)?;
        conversation.extend_from_slice(reply.messages());
        if reply.calls().is_empty() {
            writeln!(out, "{}", reply.refusal().unwrap_or_default())?;
            return reply
                .cut_short_by()
                .map_or(Ok(()), |reason| Err(format!("the answer was cut: {reason}").into()));
        }

        // Every call is started before any is waited for. A failure is an answer too, which the model can act on.
        let start = |call| {
            let route = toolbox.route(call)?;
            clients[route.server()].start(Request::call_tool(route.tool(), route.arguments()))
        };
        let started: Vec<_> = reply.calls().iter().map(start).collect();
        let mut outputs = Outputs::new(api).with_max_text(50_000).with_audio(false);
        for (call, started) in reply.calls().iter().zip(started) {
            eprintln!("called {:?}", call.name());
            outputs.push(call, &started.and_then(|running| running.wait()));
        }
        conversation.extend(outputs.finish());
    }
    Err(format!("the model still calls tools after {MAX_TURNS} turns").into())
}

/// Fills the toolbox from the servers that answer, and goes on without the others.
fn connect(config: &Path, toolbox: &mut Toolbox) -> Result<BTreeMap<String, Client>> {
    let bytes =
        std::fs::read(config).map_err(|error| format!("cannot read {}: {error}", config.display()))?;
    let mut clients = BTreeMap::new();
    for (entry, outcome) in Client::builder().connect_all(&ConfigFile::parse(bytes)?, &Variables::from_env())
    {
        match outcome.and_then(|(server, client)| Ok((client.list_tools()?, server, client))) {
            Ok((mut tools, server, client)) => {
                tools.retain(|tool| server.allows_tool(tool.name()));
                toolbox.add(entry.name(), tools).iter().for_each(|error| eprintln!("warning: {error}"));
                clients.insert(entry.name().into(), client);
            }
            Err(error) => eprintln!("warning: going on without {}: {error}", entry.name()),
        }
    }
    Ok(clients)
}

fn post(task: &Task, key: Option<&str>, body: &Json) -> Result<impl Read> {
    #[allow(deprecated, reason = "ring is the drivers' provider too")]
    let _installed_already = rustls::crypto::ring::default_provider().install_default();
    let path = if task.responses { "responses" } else { "chat/completions" };
    let url: ureq::http::Uri = format!("{}/{path}", task.url.trim_end_matches('/')).parse()?;
    let is_local = matches!(url.host(), Some("localhost" | "127.0.0.1" | "[::1]"));
    let config =
        ureq::post(url).config().http_status_as_error(false).timeout_global(Some(Duration::from_secs(600)));
    let mut request =
        if is_local { config.proxy(None) } else { config }.build().content_type("application/json");
    if let Some(key) = key {
        request = request.header("authorization", format!("Bearer {key}"));
    }
    let (head, mut body) = request.send(body.as_bytes())?.into_parts();
    if !head.status.is_success() {
        return Err(format!("the endpoint answered {}: {}", head.status, body.read_to_string()?).into());
    }
    Ok(body.into_reader())
}

fn read_reply(api: Api, mut stream: impl Read, out: &mut impl Write) -> Result<Reply> {
    let (mut events, mut assembler, mut buffer) =
        (sse::Parser::new(64 << 20), Assembler::new(api), [0; 8192]);
    loop {
        let length = stream.read(&mut buffer)?;
        if length == 0 {
            return Ok(assembler.finish()?);
        }
        let mut input = buffer[..length].to_vec().into();
        while let Some(event) = events.next(&mut input) {
            let Frame::Whole(data) = event.into_data() else { return Err("an event is too large".into()) };
            write!(out, "{}", assembler.push(std::str::from_utf8(&data)?)?)?;
            out.flush()?;
        }
    }
}
