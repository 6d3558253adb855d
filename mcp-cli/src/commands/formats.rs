//! `mcpctl tools --openai`, `--anthropic` and `--gemini`.

use clap::Args;
use mcp_llm::{Api, Options, Toolbox};
use mcp_transport_blocking::model::Tool;

use crate::failure::Failure;
use crate::output::{self, note};

#[derive(Args, Clone, Copy, Default)]
pub struct Flags {
    /// Print them as OpenAI functions, and on stderr what had to change
    #[arg(long, group = "format", conflicts_with = "json")]
    openai: bool,
    /// Print them as the `tools` of a request to Claude, and on stderr what had to change
    #[arg(long, group = "format", conflicts_with = "json")]
    anthropic: bool,
    /// Print them as Gemini's function declarations, and on stderr what had to change
    #[arg(long, group = "format", conflicts_with = "json")]
    gemini: bool,
    /// Convert them for the strict mode of OpenAI or Claude
    #[arg(long, requires = "format", conflicts_with = "gemini")]
    strict: bool,
    /// Use the shape of the Responses API instead of Chat Completions
    #[arg(long, requires = "openai", conflicts_with_all = ["anthropic", "gemini"])]
    responses: bool,
    /// Move what makes llama.cpp drop its grammar into descriptions
    #[arg(long, requires = "format")]
    llama_cpp: bool,
}

impl Flags {
    pub fn api(self) -> Option<Api> {
        match self {
            Self { responses: true, .. } => Some(Api::Responses),
            Self { openai: true, .. } => Some(Api::Chat),
            Self { anthropic: true, .. } => Some(Api::Anthropic),
            Self { gemini: true, .. } => Some(Api::Gemini),
            _ => None,
        }
    }
}

pub fn print(tools: Vec<Tool>, flags: Flags) -> Result<(), Failure> {
    let api = flags.api().unwrap_or(Api::Chat);
    let options = if flags.llama_cpp { Options::llama_cpp() } else { Options::new() };
    let mut toolbox = Toolbox::new(options.with_api(api).with_strict(flags.strict));
    for tool in tools.iter().filter(|tool| !tool.is_visible_to_model()) {
        note(&format!("left out: {:?} is for the server's own interface, not for models", tool.name()));
    }
    let left_out = toolbox.add("", tools);
    for function in toolbox.functions() {
        for change in function.changes() {
            note(&format!("{}: {change}", function.name()));
        }
    }
    for error in &left_out {
        note(&format!("warning: left out: {error}"));
    }
    // Too many for one request are still worth printing, to choose from.
    if let Err(error) = toolbox.definitions(api) {
        note(&format!("warning: {error}"));
    }
    let definitions: Vec<_> = toolbox.functions().map(|function| function.definition(api)).collect();
    if flags.strict {
        let strict = toolbox.functions().filter(|function| function.is_strict()).count();
        note(&format!("{strict} of {} tools are strict", definitions.len() + left_out.len()));
    }
    output::json(definitions)
}
