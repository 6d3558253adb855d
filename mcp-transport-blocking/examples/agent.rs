//! A complete agent: the servers of a config file, kept live, for a model of OpenAI, Anthropic or Google, or on
//! any endpoint that speaks one of their APIs.
//!
//! ```sh
//! cargo run -p mcp-transport-blocking --features agent --example agent -- \
//!     --config mcp.json --url BASE_URL --model MODEL "What time is it?"
//! ```
//!
//! The key, if the endpoint needs one, is read from `OPENAI_API_KEY`, `ANTHROPIC_API_KEY` or `GEMINI_API_KEY`.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use mcp_proto::codec::{Frame, sse};
use mcp_transport_blocking::agent::{Api, Assembler, Options, Reply, Tools, Turn};
use mcp_transport_blocking::servers::{CatalogueChange, Servers, State};
use mcp_transport_blocking::{Json, Object, json};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const MAX_TURNS: usize = 20;
/// Anthropic's API wants to be told.
const MAX_TOKENS: u64 = 8192;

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
    #[arg(long, group = "api")]
    responses: bool,
    /// Use Anthropic's Messages API
    #[arg(long, group = "api")]
    anthropic: bool,
    /// Use Google's Gemini API, whose base URL ends in /v1beta
    #[arg(long, group = "api")]
    gemini: bool,
    /// Write the tools so that llama.cpp can make a grammar of each
    #[arg(long, conflicts_with = "gemini")]
    llama_cpp: bool,
    /// Offer the tools in plain mode, for endpoints without strict mode
    #[arg(long)]
    plain: bool,
    /// What to ask
    question: String,
}

fn main() -> ExitCode {
    let Err(error) = run(&Task::parse(), |name| std::env::var(name).ok(), &mut io::stdout()) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

/// Runs the loop until the model stops calling tools, and writes what it says to `out`.
pub fn run(task: &Task, variable: impl Fn(&str) -> Option<String>, out: &mut impl Write) -> Result<()> {
    let mut tools = Tools::new(&Servers::open(&task.config)?, task.options())
        .adjust_outputs(|outputs| outputs.with_max_text(50_000).with_audio(false));
    let mut conversation = vec![task.first_message()];

    for _ in 0..MAX_TURNS {
        let turn = tools.turn()?;
        warn_of_failures(&turn);
        let response = post(task, &variable, &task.body(&conversation, turn.definitions()))?;
        let reply = read_reply(task.api(), response, out)?;
        conversation.extend_from_slice(reply.messages());
        if reply.calls().is_empty() {
            writeln!(out, "{}", reply.refusal().unwrap_or_default())?;
            return reply
                .cut_short_by()
                .map_or(Ok(()), |reason| Err(format!("the answer was cut: {reason}").into()));
        }
        reply.calls().iter().for_each(|call| eprintln!("called {:?}", call.name()));
        conversation.extend(tools.run(&turn, reply.calls()));
    }
    Err(format!("the model still calls tools after {MAX_TURNS} turns").into())
}

/// The agent goes on without a server or a tool that fails.
fn warn_of_failures(turn: &Turn) {
    for change in turn.changes() {
        match change {
            CatalogueChange::Failed(..) | CatalogueChange::FileError(_) => eprintln!("warning: {change}"),
            CatalogueChange::State(name, State::Connecting) => {
                eprintln!("warning: going on without {name:?} for now")
            }
            CatalogueChange::Tools(name, _) => {
                let skipped = turn.skipped().iter().filter(|(server, _)| server == name);
                skipped.for_each(|(_, error)| eprintln!("warning: {error}"));
            }
            _ => {}
        }
    }
}

/// What differs between the vendors.
impl Task {
    fn api(&self) -> Api {
        match self {
            Self { responses: true, .. } => Api::Responses,
            Self { anthropic: true, .. } => Api::Anthropic,
            Self { gemini: true, .. } => Api::Gemini,
            _ => Api::Chat,
        }
    }

    fn options(&self) -> Options {
        let options = if self.llama_cpp { Options::llama_cpp() } else { Options::new() };
        options.with_api(self.api()).with_strict(!self.plain)
    }

    fn first_message(&self) -> Json {
        match self.api() {
            Api::Gemini => json!({"role": "user", "parts": [{"text": self.question}]}).into(),
            _ => json!({"role": "user", "content": self.question}).into(),
        }
    }

    fn body(&self, conversation: &[Json], tools: Option<&Json>) -> Json {
        let (streamed, conversation) =
            (Object::new().with("model", &*self.model).with("stream", true), conversation.to_vec());
        let mut body = match self.api() {
            Api::Responses => streamed.with("input", conversation),
            Api::Anthropic => streamed.with("max_tokens", MAX_TOKENS).with("messages", conversation),
            Api::Gemini => Object::new().with("contents", conversation),
            _ => streamed.with("messages", conversation),
        };
        if let Some(tools) = tools {
            body.insert("tools", tools.clone());
        }
        body.into()
    }

    fn path(&self) -> String {
        let model = self.model.strip_prefix("models/").unwrap_or(&self.model);
        match self.api() {
            Api::Responses => "responses".into(),
            Api::Anthropic => "messages".into(),
            Api::Gemini => format!("models/{model}:streamGenerateContent?alt=sse"),
            _ => "chat/completions".into(),
        }
    }

    /// Each vendor gets only its own key.
    fn headers(&self, variable: impl Fn(&str) -> Option<String>) -> Vec<(&'static str, Option<String>)> {
        match self.api() {
            Api::Anthropic => {
                vec![
                    ("x-api-key", variable("ANTHROPIC_API_KEY")),
                    ("anthropic-version", Some("2023-06-01".into())),
                ]
            }
            Api::Gemini => vec![("x-goog-api-key", variable("GEMINI_API_KEY"))],
            _ => vec![("authorization", variable("OPENAI_API_KEY").map(|key| format!("Bearer {key}")))],
        }
    }
}

fn post(
    task: &Task,
    variable: &impl Fn(&str) -> Option<String>,
    body: &Json,
) -> Result<ureq::BodyReader<'static>> {
    #[allow(deprecated, reason = "ring is the drivers' provider too")]
    let _installed_already = rustls::crypto::ring::default_provider().install_default();
    let url: ureq::http::Uri = format!("{}/{}", task.url.trim_end_matches('/'), task.path()).parse()?;
    let is_local = matches!(url.host(), Some("localhost" | "127.0.0.1" | "[::1]"));
    // A redirect would take a key in a header of the vendor's own along to another host.
    let config = ureq::post(url).config().max_redirects(0).http_status_as_error(false);
    let config = config.timeout_global(Some(Duration::from_secs(600)));
    let mut request =
        if is_local { config.proxy(None) } else { config }.build().content_type("application/json");
    for (name, value) in task.headers(variable) {
        if let Some(value) = value {
            request = request.header(name, value);
        }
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
