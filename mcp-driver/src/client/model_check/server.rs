//! A server behind each kind of transport. Its tool `silent` never answers, and any other answers with its own name.

use std::future::pending;

use shuttle::thread;

use super::runtime::block_on;
use crate::http::{ExchangeEnd, HttpRequest};
use crate::{Bytes, Channel, HttpClient, Json, ResponseSink, json};

#[derive(Clone)]
pub(super) struct HttpServer;

impl HttpClient for HttpServer {
    fn start(&self, request: HttpRequest, response: ResponseSink) {
        thread::spawn(move || Self.run_inline(request, response));
    }

    fn run_inline(&self, request: HttpRequest, response: ResponseSink) {
        let Some(reply) = reply_to(request.body().clone()) else {
            block_on(response.unless_aborted(pending::<()>()));
            return;
        };
        response.head(200, [("content-type", &b"application/json"[..])]);
        response.body(reply);
        response.end(ExchangeEnd::Complete);
    }
}

/// Each reply comes from a thread of its own, and so in any order. The channel ends when the last has dropped it.
pub(super) fn serve_channel(channel: Channel) {
    thread::spawn(move || {
        while let Some(message) = block_on(channel.next_message()) {
            if let Some(reply) = reply_to(message) {
                let channel = channel.clone();
                thread::spawn(move || channel.handle_message(reply));
            }
        }
    });
}

fn reply_to(message: Bytes) -> Option<String> {
    let message = Json::parse(message).ok()?.to_object()?;
    let params = message.get("params")?.to_object()?;
    let result = match params.get("name").and_then(Json::to_str).as_deref() {
        Some("silent") => return None,
        Some(tool) => json!({ "content": [{ "type": "text", "text": tool }] }),
        None => json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} } }),
    };
    let id = message.get("id")?;
    Some(json!({ "jsonrpc": "2.0", "id": id, "result": result }).to_string())
}
