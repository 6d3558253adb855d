//! Anthropic's Messages. A block starts, grows by deltas and stops; a whole message has its blocks complete.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use mcp_proto::{Error, ErrorKind};

use super::arguments::as_object;
use super::ending::Ending;
use super::{MAX_ITEMS, Progress, Reply, ToolCall, failure, non_empty, position, too_many_items, unique_id};
use crate::value::{Members, Value, object, set};
use crate::words::is_blank;

#[derive(Debug, Default)]
pub(super) struct Message {
    /// By `index`.
    blocks: BTreeMap<usize, Block>,
    usage: Members,
    has_stop_reason: bool,
    refusal: Option<String>,
}

#[derive(Debug, Default)]
struct Block {
    members: Members,
    /// The pieces of a call's `input`.
    streamed: String,
}

impl Message {
    pub(super) fn read(&mut self, event: &Value, progress: &mut Progress) -> Result<(), Error> {
        let member = |key| event.get(key).unwrap_or(&Value::Null);
        match event.str("type") {
            Some("message_start") if !self.blocks.is_empty() => {
                return Err(failure(ErrorKind::Protocol, "the model's reply starts a second time"));
            }
            Some("message_start") => self.read_message(member("message"), progress)?,
            Some("content_block_start") => {
                self.start(position(event, "index"), member("content_block"), progress)?;
            }
            Some("content_block_delta") => {
                self.apply_delta(position(event, "index"), member("delta"), progress)?
            }
            Some("message_delta") => {
                self.read_usage(event, progress);
                self.read_stop(member("delta"), progress);
                progress.finished |= self.has_stop_reason;
            }
            Some("message_stop") => self.conclude(progress),
            Some("message") | None if matches!(member("content"), Value::Array(_)) => {
                self.read_message(event, progress)?;
                self.conclude(progress);
            }
            _ => {}
        }
        Ok(())
    }

    fn read_message(&mut self, message: &Value, progress: &mut Progress) -> Result<(), Error> {
        self.read_usage(message, progress);
        self.read_stop(message, progress);
        message.list("content").iter().try_for_each(|block| self.start(None, block, progress))
    }

    /// The counts of a stream come in two events, and the second has null for what it does not repeat.
    fn read_usage(&mut self, holder: &Value, progress: &mut Progress) {
        let counts = holder.entries("usage").iter().filter(|(_, count)| *count != Value::Null);
        progress.size += holder.get("usage").map_or(0, Value::size);
        self.usage.extend(counts.cloned());
    }

    fn read_stop(&mut self, holder: &Value, progress: &mut Progress) {
        let Some(reason) = non_empty(holder, "stop_reason") else { return };
        self.has_stop_reason = true;
        // After `pause_turn` the model goes on if it is sent its message, so the answer is not yet whole.
        progress.end(if reason == "pause_turn" { Ending::Early } else { Ending::of(reason) }, reason);
        if reason == "refusal" {
            let explanation =
                holder.get("stop_details").and_then(|details| non_empty(details, "explanation"));
            self.refusal = Some(explanation.unwrap_or("The model declined to answer.").into());
        }
    }

    fn conclude(&mut self, progress: &mut Progress) {
        progress.finished = true;
        if !self.has_stop_reason {
            progress.end(Ending::Unknown, "");
        }
    }

    fn start(&mut self, index: Option<usize>, block: &Value, progress: &mut Progress) -> Result<(), Error> {
        if self.blocks.len() == MAX_ITEMS {
            return Err(too_many_items());
        }
        let next = self.blocks.keys().next_back().map_or(0, |last| last.saturating_add(1));
        let new = Block { members: block.members().to_vec(), streamed: String::new() };
        if block.str("type").is_none() || self.blocks.insert(index.unwrap_or(next), new).is_some() {
            return Err(failure(
                ErrorKind::Protocol,
                "a block of the model's reply has no type or starts twice",
            ));
        }
        progress.size += block.size();
        progress.reply.text.extend(block.str("text").filter(|_| block.str("type") == Some("text")));
        Ok(())
    }

    fn apply_delta(
        &mut self,
        index: Option<usize>,
        delta: &Value,
        progress: &mut Progress,
    ) -> Result<(), Error> {
        let index = index.or(self.blocks.keys().next_back().copied());
        let Some(block) = index.and_then(|index| self.blocks.get_mut(&index)) else {
            return Err(failure(
                ErrorKind::Protocol,
                "the model's reply adds to a block that has not started",
            ));
        };
        let piece = |key| delta.str(key).unwrap_or_default();
        progress.size += match delta.str("type") {
            Some("text_delta") => {
                progress.reply.text += piece("text");
                block.append("text", piece("text"))
            }
            Some("thinking_delta") => block.append("thinking", piece("thinking")),
            Some("signature_delta") => block.append("signature", piece("signature")),
            Some("input_json_delta") => {
                block.streamed += piece("partial_json");
                piece("partial_json").len()
            }
            Some("citations_delta") => delta.get("citation").map_or(0, |citation| block.cite(citation)),
            _ => 0,
        };
        Ok(())
    }

    pub(super) fn finish(self, reply: &mut Reply, ending: Ending) {
        let (mut content, mut ids, count) = (Vec::new(), BTreeSet::new(), self.blocks.len());
        for (number, Block { members, streamed }) in (1..).zip(self.blocks.into_values()) {
            let block = Value::from_members(members);
            let mut members = block.members().to_vec();
            match block.str("type") {
                // The API sends these, and refuses them when they come back.
                Some("text") if block.str("text").is_none_or(is_blank) => continue,
                Some("thinking") if ending == Ending::Early && non_empty(&block, "signature").is_none() => {
                    continue;
                }
                Some("tool_use") => {
                    let is_streamed = !streamed.trim().is_empty();
                    let arguments = if is_streamed { streamed } else { whole_input(&block) };
                    let id =
                        unique_id(block.str("id").unwrap_or_default().into(), reply.calls.len(), &mut ids);
                    set(&mut members, "id", id.as_str());
                    set(&mut members, "input", as_object(&arguments));
                    // An `input` that the API has parsed is an object even if the model was stopped inside it.
                    let may_be_same_call =
                        ending == Ending::Early || (ending == Ending::Unknown && arguments == "{}");
                    let cut_short = may_be_same_call && !is_streamed && number == count;
                    let call = ToolCall::new(id, block.str("name").unwrap_or_default(), arguments);
                    reply.calls.push(ToolCall { cut_short, ..call });
                }
                // A call of one of the API's own tools.
                _ if !streamed.is_empty() => set(&mut members, "input", as_object(&streamed)),
                _ => {}
            }
            content.push(Value::from_members(members));
        }
        reply.refusal = self.refusal;
        reply.usage = (!self.usage.is_empty()).then(|| Value::from_members(self.usage).to_json());
        // A message without content would fail every later turn.
        if !content.is_empty() {
            reply.messages.push(object! {"role": "assistant", "content": content}.to_json());
        }
    }
}

fn whole_input(block: &Value) -> String {
    match block.get("input") {
        None | Some(Value::Null) => "{}".into(),
        Some(Value::String(text)) => text.clone(),
        Some(input) => input.to_string(),
    }
}

impl Block {
    /// Returns the bytes that it added, as does [`cite`](Self::cite).
    fn append(&mut self, key: &str, piece: &str) -> usize {
        match self.members.iter_mut().find(|(name, _)| name == key) {
            Some((_, Value::String(text))) => text.push_str(piece),
            _ => set(&mut self.members, key, piece),
        }
        piece.len()
    }

    fn cite(&mut self, citation: &Value) -> usize {
        match self.members.iter_mut().find(|(name, _)| name == "citations") {
            Some((_, Value::Array(citations))) => citations.push(citation.clone()),
            _ => set(&mut self.members, "citations", Vec::from([citation.clone()])),
        }
        citation.size()
    }
}
