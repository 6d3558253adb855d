//! Responses. Deltas fill in the items that other events announce, and a finished item replaces its deltas.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;

use mcp_proto::{Error, ErrorKind};

use super::arguments::{for_history, is_json};
use super::ending::Ending;
use super::{
    MAX_ITEMS, Progress, Reply, ToolCall, arguments_text, failure, non_empty, position, too_many_items,
    unique_id,
};
use crate::value::{Value, object, set};

#[derive(Debug, Default)]
pub(super) struct Output {
    /// By `output_index`.
    items: BTreeMap<usize, Item>,
}

#[derive(Debug, Default)]
struct Item {
    value: Option<Value>,
    /// The deltas of a call's arguments or of a message's text.
    streamed: String,
    /// Whether an event has said that the arguments are whole.
    is_done: bool,
}

impl Output {
    pub(super) fn read(&mut self, event: &Value, progress: &mut Progress) -> Result<(), Error> {
        let delta = event.str("delta").unwrap_or_default();
        progress.size += delta.len();
        match event.str("type") {
            Some("response.output_item.added" | "response.output_item.done") => {
                let value = event.get("item").filter(|item| item.is_object());
                progress.size += value.map_or(0, Value::size);
                self.item(event)?.value = value.cloned();
            }
            Some("response.function_call_arguments.delta") => self.item(event)?.streamed += delta,
            Some("response.function_call_arguments.done") if event.has("arguments") => {
                let arguments = arguments_text(event);
                progress.size += arguments.len();
                let item = self.item(event)?;
                (item.streamed, item.is_done) = (arguments, true);
            }
            Some("response.output_text.delta") => {
                self.item(event)?.streamed += delta;
                progress.reply.text += delta;
            }
            Some(
                kind @ ("response.completed"
                | "response.incomplete"
                | "response.failed"
                | "response.cancelled"),
            ) => {
                let response = event.get("response").unwrap_or(&Value::Null);
                // The event's type and the response's status each count, as only one of them may show the ending.
                read_status(kind.strip_prefix("response."), response, progress)?;
                self.conclude(response, progress)?;
            }
            None if event.has("output") && !matches!(event.str("status"), Some("queued" | "in_progress")) => {
                self.conclude(event, progress)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// The item that an event is about: by its index, or else by its id.
    fn item(&mut self, event: &Value) -> Result<&mut Item, Error> {
        let id = event.str("item_id").or_else(|| event.get("item")?.str("id"));
        let has_id =
            |item: &Item| id.is_some() && item.value.as_ref().and_then(|value| value.str("id")) == id;
        let last = self.items.keys().next_back().copied();
        let next = last.map_or(0, |last| last.saturating_add(1));
        let index = position(event, "output_index")
            .or_else(|| self.items.iter().rev().find(|(_, item)| has_id(item)).map(|(index, _)| *index))
            .unwrap_or(if event.has("item") { next } else { last.unwrap_or(0) });
        if self.items.len() == MAX_ITEMS && !self.items.contains_key(&index) {
            return Err(too_many_items());
        }
        Ok(self.items.entry(index).or_default())
    }

    fn conclude(&mut self, response: &Value, progress: &mut Progress) -> Result<(), Error> {
        read_status(response.str("status"), response, progress)?;
        progress.finished = true;
        let output = response.list("output");
        if output.len() > MAX_ITEMS {
            return Err(too_many_items());
        }
        // Some endpoints leave the list empty once they have streamed its items.
        if !output.is_empty() {
            progress.size = response.size();
            let item = |value: &Value| Item { value: Some(value.clone()), ..Item::default() };
            self.items = output.iter().map(item).enumerate().collect();
        }
        if self
            .items
            .values()
            .flat_map(|item| &item.value)
            .any(|item| item.str("status") == Some("incomplete"))
        {
            progress.end(Ending::Early, "incomplete");
        }
        if progress.reply.text.is_empty() {
            progress.reply.text = self.parts("text").collect();
        }
        Ok(())
    }

    /// The strings under `key` in the parts of all messages.
    fn parts(&self, key: &str) -> impl Iterator<Item = &str> {
        let messages =
            self.items.values().flat_map(|item| &item.value).filter(|v| v.str("type") == Some("message"));
        messages.flat_map(|message| message.list("content")).filter_map(move |part| part.str(key))
    }

    pub(super) fn finish(self, reply: &mut Reply) {
        reply.refusal = Some(self.parts("refusal").collect()).filter(|refusal: &String| !refusal.is_empty());
        let mut ids = BTreeSet::new();
        for Item { value, streamed, is_done } in self.items.into_values() {
            let Some(value) = value else { continue };
            let mut members = value.members().to_vec();
            match value.str("type") {
                Some("function_call") => {
                    let own = arguments_text(&value);
                    let is_in_progress = value.str("status") == Some("in_progress");
                    let unfinished = own.is_empty() || is_in_progress;
                    let arguments = if unfinished && !streamed.is_empty() { streamed } else { own };
                    let id = non_empty(&value, "call_id").or(value.str("id")).unwrap_or_default();
                    let id = unique_id(id.into(), reply.calls.len(), &mut ids);
                    set(&mut members, "call_id", id.as_str());
                    set(&mut members, "arguments", for_history(&arguments));
                    let cut_short = is_in_progress && !is_done && !is_json(&arguments);
                    let call = ToolCall::new(id, value.str("name").unwrap_or_default(), arguments);
                    reply.calls.push(ToolCall { cut_short, ..call });
                }
                Some("message") if value.list("content").is_empty() => {
                    let part = object! {"type": "output_text", "text": streamed, "annotations": Value::Array([].into())};
                    set(&mut members, "content", Value::Array([part].into()));
                }
                _ => {}
            }
            reply.messages.push(Value::from_members(members).to_json());
        }
    }
}

fn read_status(status: Option<&str>, response: &Value, progress: &mut Progress) -> Result<(), Error> {
    match status {
        Some(status @ ("failed" | "cancelled")) => {
            let message = alloc::format!("the model's response has the status {status}");
            return Err(failure(ErrorKind::Http, message));
        }
        Some(status) => progress.end(Ending::of(status), early_reason(response).unwrap_or(status)),
        None => {}
    }
    if let Some(reason) = early_reason(response) {
        progress.end(Ending::Early, reason);
    }
    Ok(())
}

fn early_reason(response: &Value) -> Option<&str> {
    non_empty(response.get("incomplete_details")?, "reason")
}
