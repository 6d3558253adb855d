//! Requests as text, for the load on servers and for the floor's clients.

use crate::work::{Ask, Echo, Query};

/// What a stateless request says of its client.
pub const META: &str = r#""_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientInfo":{"name":"bench","version":"1.0"},"io.modelcontextprotocol/clientCapabilities":{}}"#;
pub const MEDIA_TYPES: [(&str, &str); 2] =
    [("content-type", "application/json"), ("accept", "application/json, text/event-stream")];
pub const VERSION: (&str, &str) = ("mcp-protocol-version", "2026-07-28");

/// Those of a stateless request.
pub fn headers(ask: Ask) -> impl Iterator<Item = (&'static str, &'static str)> {
    let name = tool(ask).map(|name| ("mcp-name", name));
    MEDIA_TYPES.into_iter().chain([VERSION, ("mcp-method", method(ask))]).chain(name)
}

/// `meta` is the last member of the parameters.
pub fn request(ask: Ask, number: usize, meta: &str) -> String {
    let arguments = match ask {
        Ask::Search => serde_json::to_string(&Query::new(number)),
        _ => serde_json::to_string(&Echo::word(number)),
    };
    let (method, arguments) = (method(ask), arguments.unwrap());
    match tool(ask) {
        Some(name) => format!(
            r#"{{"jsonrpc":"2.0","id":{number},"method":"{method}","params":{{"name":"{name}","arguments":{arguments},{meta}}}}}"#
        ),
        None => format!(r#"{{"jsonrpc":"2.0","id":{number},"method":"{method}","params":{{{meta}}}}}"#),
    }
}

fn method(ask: Ask) -> &'static str {
    if ask == Ask::List { "tools/list" } else { "tools/call" }
}

fn tool(ask: Ask) -> Option<&'static str> {
    match ask {
        Ask::Word | Ask::Prose(_) => Some("echo"),
        Ask::Image => Some("image"),
        Ask::Search => Some("search"),
        Ask::List => None,
    }
}
