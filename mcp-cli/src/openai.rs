//! `mcpctl tools --openai`.

use mcp_openai::{Api, Function, Options};
use mcp_transport_blocking::model::Tool;

use crate::failure::Failure;
use crate::output;

pub fn print(tools: &[Tool]) -> Result<(), Failure> {
    let definitions = tools.iter().filter_map(|tool| match Function::new(tool, &Options::new()) {
        Ok(function) => Some(function.definition(Api::Chat)),
        Err(error) => {
            output::note(&format!("warning: left out {}: {error}", tool.name()));
            None
        }
    });
    output::json(definitions.collect::<Vec<_>>())
}
