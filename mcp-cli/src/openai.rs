//! `mcpctl tools --openai`.

use clap::Args;
use mcp_openai::{Api, Options, Toolbox};
use mcp_transport_blocking::model::Tool;

use crate::failure::Failure;
use crate::output::{self, note};

#[derive(Args, Clone, Copy, Default)]
pub struct Flags {
    /// Print them as OpenAI functions, and on stderr what had to change
    #[arg(long, conflicts_with = "json")]
    pub openai: bool,
    /// Convert them for strict mode
    #[arg(long, requires = "openai")]
    strict: bool,
    /// Use the shape of the Responses API instead of Chat Completions
    #[arg(long, requires = "openai")]
    responses: bool,
}

pub fn print(tools: Vec<Tool>, flags: Flags) -> Result<(), Failure> {
    let api = if flags.responses { Api::Responses } else { Api::Chat };
    let mut toolbox = Toolbox::new(Options::new().with_strict(flags.strict));
    for tool in tools.iter().filter(|tool| !tool.is_visible_to_model()) {
        note(&format!("left out: {:?} is for the server's own interface, not for models", tool.name()));
    }
    let left_out = toolbox.add("", tools);
    for function in toolbox.functions() {
        function.changes().iter().for_each(|change| note(&format!("{}: {change}", function.name())));
    }
    left_out.iter().for_each(|error| note(&format!("warning: left out: {error}")));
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
