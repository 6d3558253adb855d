//! `mcpctl call`.

use mcp_transport_blocking::model::CallToolResult;
use mcp_transport_blocking::{Client, Delivery, ErrorKind, Object, Request};

use super::Outcome;
use super::content::{describe_block, send_with_progress};
use crate::failure::{Failure, mentions_forms};
use crate::fields::Schema;
use crate::output::{self, note};
use crate::save::Folder;
use crate::values::Values;

pub fn run(client: &Client, tool: &str, values: Values, folder: Option<Folder>, json: bool) -> Outcome {
    let request = Request::call_tool(tool, arguments(client, tool, values)?);
    let result = send_with_progress(client, request).map_err(|error| Failure::of_tool(tool, error))?;
    show(&result, folder, json)?;
    if result.is_error() {
        return Err(Failure::Tool { name: tool.into(), mentions_forms: mentions_forms(&result.text()) });
    }
    Ok(())
}

/// The tools are listed only if a value needs its type.
fn arguments(client: &Client, tool: &str, values: Values) -> Result<Object, Failure> {
    let schema = if values.needs_schema() { input_schema(client, tool)? } else { None };
    if let Some(fields) =
        schema.as_ref().filter(|it| it.keyword("additionalProperties").is_none()).map(Schema::fields)
    {
        for name in values.names().filter(|name| fields.iter().all(|field| field.name != *name)) {
            note(&format!("warning: the tool's schema has no argument {name:?}"));
        }
    }
    let wrong = |why| Failure::Usage(format!("{why}; `mcpctl tools SERVER {tool}` shows the arguments"));
    values.typed(&schema.unwrap_or_default()).map_err(wrong)
}

fn input_schema(client: &Client, name: &str) -> Result<Option<Schema>, Failure> {
    let tools = match client.list_tools() {
        Err(error) if error.kind() == ErrorKind::Rpc && !error.is_from_handshake() => Vec::new(),
        // Whatever became of the list, the call was not sent.
        tools => tools.map_err(|error| Failure::of_tool(name, error.with_delivery(Delivery::NotSent)))?,
    };
    let schema = tools.iter().find(|tool| tool.name() == name).map(|tool| Schema::new(tool.input_schema()));
    if schema.is_none() {
        note(&format!("warning: the server lists no tool {name:?}, so each value's type is guessed"));
    }
    Ok(schema)
}

fn show(result: &CallToolResult, mut folder: Option<Folder>, json: bool) -> Outcome {
    if json {
        output::json(result.clone())?;
    } else if !result.text().is_empty() {
        output::text(&result.text())?;
    }
    for block in result.content().iter().filter(|block| block.as_text().is_none()) {
        let saves = if Folder::can_save(block) { ", and --save FOLDER saves it" } else { "" };
        match &mut folder {
            Some(folder) if Folder::can_save(block) => folder.save_block(block),
            _ if json => {}
            _ => note(&format!("not shown: {}; --json prints it{saves}", describe_block(block))),
        }
    }
    folder.map_or(Ok(()), Folder::finish)
}
