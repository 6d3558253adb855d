//! `mcpctl prompts`.

use mcp_transport_blocking::{Client, Json, Request, json};

use super::Outcome;
use super::content::{describe_block, signature};
use crate::failure::Failure;
use crate::fields::Schema;
use crate::output;
use crate::save::Folder;
use crate::session::INPUT_TIMEOUT;
use crate::values::Values;

pub fn list(client: &Client, json: bool) -> Outcome {
    let prompts = client.list_prompts()?;
    if json {
        return output::json(Json::encode(&prompts)?);
    }
    let rows = prompts.iter().map(|prompt| {
        let arguments =
            prompt.arguments().iter().map(|argument| (argument.name(), argument.required() == Some(true)));
        [prompt.name().into(), signature(arguments), prompt.description().unwrap_or_default().into()]
    });
    output::list(["NAME", "ARGUMENTS", "DESCRIPTION"], rows, "prompts")
}

pub fn get(client: &Client, name: &str, values: Values, folder: Option<Folder>, json: bool) -> Outcome {
    let only_strings = Schema::new(&json!({ "additionalProperties": { "type": "string" } }).into());
    let arguments = values.typed(&only_strings).map_err(Failure::Usage)?;
    let result = client.send(Request::get_prompt(name, arguments).with_input_timeout(INPUT_TIMEOUT))?;
    if json {
        output::json(result.clone())?;
    } else {
        for message in result.messages() {
            output::text(&format!("{}: {}", message.role(), describe_block(message.content())))?;
        }
    }
    let Some(mut folder) = folder else { return Ok(()) };
    for message in result.messages() {
        folder.save_block(message.content());
    }
    folder.finish()
}
