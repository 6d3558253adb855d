//! `mcpctl request`: any method.

use mcp_transport_blocking::{Json, Request};

use super::Outcome;
use super::content::send_with_progress;
use crate::failure::Failure;
use crate::fields::Schema;
use crate::output;
use crate::session::{Flags, INPUT_TIMEOUT, Server};
use crate::values::Values;

pub fn run(server: &Server<'_>, method: String, values: Values, flags: &Flags) -> Outcome {
    let params = values.typed(&Schema::default()).map_err(Failure::Usage)?;
    let is_tool = method == "tools/call";
    if let Some(tool) = params.get("name").and_then(Json::to_str).filter(|_| is_tool) {
        server.require_tool(&tool)?;
    }
    server.run_interactive(flags, |client| {
        if method.starts_with("notifications/") {
            return Ok(client.send(Request::notification(method, params))?);
        }
        let request = Request::custom(method, params).with_input_timeout(INPUT_TIMEOUT);
        output::json(if is_tool { send_with_progress(client, request) } else { client.send(request) }?)
    })
}
