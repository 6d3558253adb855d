//! Gemini's `generateContent`. Each event is a response with further parts, and a call comes whole.

use alloc::collections::BTreeSet;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use mcp_proto::{Error, ErrorKind};

use super::arguments::as_object;
use super::ending::Ending;
use super::{
    MAX_ITEMS, Progress, Reply, ToolCall, check_for_error, failure, non_empty, position, too_many_items,
    unique_id,
};
use crate::value::{Members, Value, object, set};

/// The finish reasons with which the API withholds an answer.
const REFUSALS: [&str; 5] = ["SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"];

#[derive(Debug, Default)]
pub(super) struct Turn {
    parts: Vec<Part>,
}

#[derive(Debug)]
enum Part {
    /// Text with no signature, whose pieces can be joined.
    Text { text: String, is_thought: bool },
    /// It goes back as it came, since a signature belongs to its own part.
    Whole(Value),
}

impl Turn {
    pub(super) fn read(&mut self, event: &Value, progress: &mut Progress) -> Result<(), Error> {
        // Without `alt=sse`, a stream is one array of responses.
        let responses = if let Value::Array(all) = event { all } else { core::slice::from_ref(event) };
        responses.iter().try_for_each(|response| self.read_response(response, progress))
    }

    fn read_response(&mut self, response: &Value, progress: &mut Progress) -> Result<(), Error> {
        check_for_error(response)?;
        if let Some(usage) = response.get("usageMetadata").filter(|usage| usage.is_object()) {
            progress.reply.usage = Some(usage.to_json());
        }
        if let Some(feedback) = response.get("promptFeedback")
            && let Some(reason) = non_empty(feedback, "blockReason")
        {
            progress.finished = true;
            progress.end(Ending::Early, reason);
            progress.reply.refusal = Some(refusal(reason, non_empty(feedback, "blockReasonMessage")));
        }
        let mut candidates = response.list("candidates").iter();
        let Some(candidate) = candidates.find(|it| position(it, "index").unwrap_or(0) == 0) else {
            return Ok(());
        };
        for part in candidate.get("content").map_or(&[][..], |content| content.list("parts")) {
            self.read_part(part, progress)?;
        }
        if let Some(reason) =
            non_empty(candidate, "finishReason").filter(|it| *it != "FINISH_REASON_UNSPECIFIED")
        {
            progress.finished = true;
            progress.end(if reason == "STOP" { Ending::Normal } else { Ending::Early }, reason);
            if REFUSALS.iter().any(|it| reason.ends_with(it)) {
                progress.reply.refusal = Some(refusal(reason, non_empty(candidate, "finishMessage")));
            }
        }
        Ok(())
    }

    fn read_part(&mut self, part: &Value, progress: &mut Progress) -> Result<(), Error> {
        let is_in_pieces = |call: &Value| {
            !call.list("partialArgs").is_empty() || call.get("willContinue") == Some(&Value::Bool(true))
        };
        if part.get("functionCall").is_some_and(is_in_pieces) {
            let message = "the model's reply has a call in pieces: turn `streamFunctionCallArguments` off";
            return Err(failure(ErrorKind::Protocol, message));
        }
        progress.size += part.size();
        let is_thought = part.get("thought") == Some(&Value::Bool(true));
        progress.reply.text.extend(part.str("text").filter(|_| !is_thought));

        let is_only_text = part.members().iter().all(|(key, _)| key == "text" || key == "thought");
        let piece = part.str("text").unwrap_or_default();
        let is_full = self.parts.len() == MAX_ITEMS;
        match self.parts.last_mut() {
            _ if is_only_text && piece.is_empty() => {}
            Some(Part::Text { text, is_thought: was }) if is_only_text && *was == is_thought => {
                *text += piece
            }
            _ if is_full => return Err(too_many_items()),
            _ if is_only_text => self.parts.push(Part::Text { text: piece.into(), is_thought }),
            _ => self.parts.push(Part::Whole(part.clone())),
        }
        Ok(())
    }

    pub(super) fn finish(self, reply: &mut Reply) {
        let mut ids = BTreeSet::new();
        let parts = self.parts.into_iter().map(|part| match part {
            Part::Text { text, is_thought: false } => object! {"text": text},
            Part::Text { text, is_thought: true } => object! {"text": text, "thought": true},
            Part::Whole(part) => match part.get("functionCall").filter(|call| call.is_object()) {
                Some(call) => {
                    let mut members = part.members().to_vec();
                    set(&mut members, "functionCall", Value::from_members(read_call(call, &mut ids, reply)));
                    Value::from_members(members)
                }
                None => part,
            },
        });
        let parts: Vec<Value> = parts.collect();
        // A turn without parts would fail every later one.
        if !parts.is_empty() {
            reply.messages.push(object! {"role": "model", "parts": parts}.to_json());
        }
    }
}

/// Adds a call to the reply, and gives what goes back for it.
fn read_call(call: &Value, ids: &mut BTreeSet<String>, reply: &mut Reply) -> Members {
    let mut members = call.members().to_vec();
    let given = non_empty(call, "id");
    let id = unique_id(given.unwrap_or_default().into(), reply.calls.len(), ids);
    if given.is_some() {
        set(&mut members, "id", id.as_str());
    }
    let arguments = call.get("args").filter(|it| **it != Value::Null).map(Value::to_string);
    if let Some(arguments) = &arguments {
        set(&mut members, "args", as_object(arguments));
    }
    let call =
        ToolCall::new(id, call.str("name").unwrap_or_default(), arguments.unwrap_or_else(|| "{}".into()));
    reply.calls.push(ToolCall { has_made_up_id: given.is_none(), ..call });
    members
}

fn refusal(reason: &str, message: Option<&str>) -> String {
    message.map_or_else(|| format!("The API withheld the answer: {reason}."), String::from)
}
