//! The two tools. They borrow the board for a call, so nothing needs a lock or a registry.

use alloc::string::ToString;

use mcp_proto::model::{CallToolResult, ListToolsResult, Tool, ToolAnnotations};
use mcp_proto::server::{Connection, Failure, Request};
use mcp_proto::{Instant, Json, Object};
use serde::de::DeserializeOwned;

use crate::board::{self, Board};

const COUNT_SCHEMA: &str = r#"{"type":"object","properties":{"by":{"type":"integer"}},"required":["by"]}"#;

#[derive(serde::Deserialize)]
struct Count {
    by: i32,
}

#[derive(Default)]
pub struct Tools {
    counter: i32,
}

impl Tools {
    pub fn answer(&mut self, board: &mut Board, connection: &mut Connection, request: &Request) {
        let now = board.now();
        match (request.method(), &*request.name()) {
            ("tools/list", _) => connection.respond(now, request, list()),
            ("tools/call", "count") => connection.respond(now, request, self.count(request)),
            ("tools/call", "status") => connection.respond(now, request, Ok(self.status(board))),
            ("tools/call", _) => connection.fail(now, request, Failure::invalid_params("Unknown tool")),
            (method, _) => connection.fail(now, request, Failure::method_not_found(method)),
        }
    }

    fn count(&mut self, request: &Request) -> Result<CallToolResult, Failure> {
        let Count { by } = arguments(request)?;
        self.counter = self.counter.checked_add(by).ok_or("the counter would overflow")?;
        Ok(CallToolResult::new([self.counter.to_string()]))
    }

    fn status(&self, board: &mut Board) -> CallToolResult {
        let heap_used = board::heap_used() as u32;
        let uptime = (board.now() - Instant::ZERO).as_millis() as u64;
        let status = Object::new().with("counter", self.counter).with("uptime_ms", uptime);
        let status = Json::from(status.with("heap_used", heap_used));
        CallToolResult::new([status.as_text()]).with_structured_content(status)
    }
}

/// serde's error quotes a misplaced string in full, at up to six times its size, which the heap must hold.
fn arguments<T: DeserializeOwned>(request: &Request) -> Result<T, Failure> {
    match request.params().get("arguments") {
        Some(text) if text.as_bytes().len() > 256 => Err("the arguments are longer than 256 bytes".into()),
        _ => request.arguments(),
    }
}

fn list() -> Result<ListToolsResult, Failure> {
    let count = Tool::new("count")
        .with_description("Add to the board's counter, and get its new value")
        .with_input_schema(Json::parse(COUNT_SCHEMA)?);
    let status = Tool::new("status")
        .with_description("Read the board's counter, its uptime and the bytes of heap in use")
        .with_annotations(ToolAnnotations::default().with_read_only(true));
    Ok(ListToolsResult::default().with_tools([count, status]))
}
