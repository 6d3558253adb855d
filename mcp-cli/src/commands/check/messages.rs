//! The rules of JSON-RPC for each message (2026-07-28 basic, "Messages"), and which shape a result must have.

use std::collections::{BTreeMap, BTreeSet};

use mcp_transport_blocking::model::{Feature, Version};
use serde_json::Value;

use super::Report;
use super::shapes::{self, Shape};
use crate::fields::list;

#[derive(Default)]
pub struct Messages {
    /// Our requests by their ids. The client's limit on pages bounds them.
    requests: BTreeMap<u64, Sent>,
    /// The revision that `initialize` agreed on.
    version: Option<Version>,
    /// Those of the pages so far.
    tool_names: BTreeSet<String>,
}

#[derive(Clone)]
struct Sent {
    method: String,
    is_stateless: bool,
}

impl Messages {
    pub fn sent(&mut self, text: &str) {
        let message: Value = serde_json::from_str(text).unwrap_or_default();
        let (Some(id), Some(method)) = (message["id"].as_u64(), message["method"].as_str()) else { return };
        if method == "tools/list" && message["params"]["cursor"].is_null() {
            self.tool_names.clear();
        }
        let is_stateless = message["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"].is_string();
        self.requests.insert(id, Sent { method: method.into(), is_stateless });
    }

    /// What is no message at all is left to the client's warning.
    pub fn received(&mut self, text: &str, report: &Report) {
        match serde_json::from_str(text.trim_start_matches('\u{FEFF}')).unwrap_or_default() {
            Value::Array(batch) if batch.iter().any(|message| message.get("jsonrpc").is_some()) => {
                if !self.version.as_ref().is_some_and(|version| version.has(Feature::Batches)) {
                    report.error("output", "the server sends a batch, which only revision 2025-03-26 has");
                }
                for message in &batch {
                    self.message(message, report);
                }
            }
            message => self.message(&message, report),
        }
    }

    fn message(&mut self, message: &Value, report: &Report) {
        match message["method"].as_str() {
            Some(method) if message.get("jsonrpc").is_some() => {
                shapes::check(message, shapes::INVOCATION, method, report);
                if method == "notifications/message" {
                    shapes::check(&message["params"], shapes::LOG, method, report);
                }
            }
            _ if message.get("result").or(message.get("error")).is_some() => self.response(message, report),
            _ => {}
        }
    }

    fn response(&mut self, message: &Value, report: &Report) {
        let id = &message["id"];
        let number = id.as_u64().or_else(|| id.as_str()?.parse().ok());
        let Some(request) = number.and_then(|id| self.requests.get(&id)).cloned() else {
            // An HTTP refusal, or an error about an unreadable request, has no id of ours.
            if message.get("jsonrpc").is_some() && message.get("result").is_some() {
                report.error(
                    "output",
                    "the server sends a result that answers no request, as for a notification",
                );
            }
            return;
        };
        let (method, result) = (&*request.method, &message["result"]);
        // An older server may refuse this probe in any way.
        if method == "server/discover" && result.get("supportedVersions").is_none() {
            return;
        }
        if !id.is_number() {
            report.error("responses", "the request's id was a number, and comes back as a string");
        }
        shapes::check(message, shapes::RESPONSE, "responses", report);
        if message.get("result").is_some() && message.get("error").is_some() {
            report.error("responses", "one has both `result` and `error`");
        }
        if result.is_object() {
            self.result(&request, result, report);
        }
    }

    fn result(&mut self, request: &Sent, result: &Value, report: &Report) {
        let method = &*request.method;
        let check = |shape| shapes::check(result, shape, method, report);
        match method {
            "initialize" => {
                self.version = result["protocolVersion"].as_str().map(Version::from);
                check(shapes::INITIALIZE);
            }
            "server/discover" => check(shapes::DISCOVER),
            "tools/list" => {
                items(result, method, "tools", shapes::TOOL, report);
                for tool in list(&result["tools"]) {
                    self.tool(tool, request.is_stateless, report);
                }
            }
            "prompts/list" => items(result, method, "prompts", shapes::PROMPT, report),
            "resources/list" => items(result, method, "resources", shapes::RESOURCE, report),
            "resources/templates/list" => {
                items(result, method, "resourceTemplates", shapes::TEMPLATE, report)
            }
            _ => return,
        }
        if request.is_stateless {
            check(shapes::CACHEABLE);
        }
    }

    fn tool(&mut self, tool: &Value, is_stateless: bool, report: &Report) {
        let Some(name) = tool["name"].as_str() else { return };
        let subject = format!("tool {name:?}");
        if !self.tool_names.insert(name.into()) {
            report.error(&subject, "it is listed twice, and vendors refuse two functions of one name");
        }
        if !is_stateless {
            shapes::check(tool, shapes::TOOL_WITH_SESSIONS, &subject, report);
        }
    }
}

/// Checks a page of a list. `member` is the name of its array, such as `tools`.
fn items(page: &Value, method: &str, member: &str, shape: Shape, report: &Report) {
    shapes::check(page, shapes::PAGE, method, report);
    if !page[member].is_array() {
        report.error(method, &format!("`{member}` must be an array"));
    }
    for item in list(&page[member]) {
        let name = ["name", "uri", "uriTemplate"].into_iter().find_map(|member| item[member].as_str());
        let subject = format!("{} {:?}", member.trim_end_matches('s'), name.unwrap_or_default());
        shapes::check(item, shape, &subject, report);
    }
}
