//! Chat Completions. A whole message reads like one large delta.

use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::vec::Vec;

use mcp_proto::Error;

use super::{MAX_ITEMS, Progress, Reply, ToolCall, arguments_text, filled, own_id, position, too_many_items};
use crate::value::{Members, Value, object, set};

/// What some endpoints demand back with the message. Others refuse members that they do not know.
const ECHOED: [&str; 4] = ["reasoning_content", "reasoning", "reasoning_details", "extra_content"];

#[derive(Debug, Default)]
pub(super) struct Message {
    calls: Vec<Call>,
    echoed: Members,
}

#[derive(Debug, Default)]
struct Call {
    index: Option<usize>,
    id: String,
    name: String,
    arguments: String,
    echoed: Members,
}

impl Message {
    pub(super) fn read(&mut self, chunk: &Value, progress: &mut Progress) -> Result<(), Error> {
        let mut choices = chunk.list("choices").iter();
        let Some(choice) = choices.find(|choice| position(choice, "index").unwrap_or(0) == 0) else {
            return Ok(());
        };
        if let Some(reason) = filled(choice, "finish_reason") {
            progress.finished = true;
            progress.reply.cut_short_by =
                matches!(reason, "length" | "content_filter" | "error").then(|| reason.into());
        }
        let streamed = choice.get("delta").filter(|delta| delta.is_object());
        let Some(delta) = streamed.or(choice.get("message")) else { return Ok(()) };
        progress.finished |= streamed.is_none();
        progress.size += delta.weight();

        let parts = delta.list("content").iter().filter_map(|part| part.str("text"));
        progress.reply.text.extend(delta.str("content").into_iter().chain(parts));
        if let Some(refusal) = filled(delta, "refusal") {
            progress.reply.refusal.get_or_insert_default().push_str(refusal);
        }
        echo(&mut self.echoed, delta);
        delta.list("tool_calls").iter().try_for_each(|fragment| self.read_call(fragment, streamed.is_none()))
    }

    fn read_call(&mut self, fragment: &Value, whole: bool) -> Result<(), Error> {
        let function = fragment.get("function").unwrap_or(&Value::Null);
        let (index, id, name) =
            (position(fragment, "index"), filled(fragment, "id"), filled(function, "name"));
        let found = match self.continued(index, id, name).filter(|_| !whole) {
            Some(found) => found,
            None if self.calls.len() == MAX_ITEMS => return Err(too_many_items()),
            None => {
                self.calls.push(Call { index, ..Call::default() });
                self.calls.len() - 1
            }
        };
        let call = &mut self.calls[found];
        if call.id.is_empty() {
            call.id = id.unwrap_or_default().into();
        }
        // A name may come in pieces, or whole with every fragment.
        call.name.extend(name.filter(|name| *name != call.name));
        call.arguments += &arguments_text(function);
        echo(&mut call.echoed, fragment);
        Ok(())
    }

    /// The call that a fragment belongs to. Some endpoints give no `index`, or the same one to every call.
    fn continued(&self, index: Option<usize>, id: Option<&str>, name: Option<&str>) -> Option<usize> {
        let at_index = |call: &Call| index.is_none() || call.index == index;
        if let Some(found) =
            self.calls.iter().rposition(|call| at_index(call) && Some(call.id.as_str()) == id)
        {
            return Some(found);
        }
        let last = self.calls.iter().rposition(at_index)?;
        let call = &self.calls[last];
        let other_id = id.is_some() && !call.id.is_empty();
        let starts_anew = name.is_some() && (other_id || (index.is_none() && !call.name.is_empty()));
        (!starts_anew).then_some(last)
    }

    pub(super) fn finish(mut self, reply: &mut Reply) {
        self.calls.sort_by_key(|call| call.index);
        let (mut ids, mut calls) = (BTreeSet::new(), Vec::new());
        for (number, Call { id, name, arguments, echoed, .. }) in self.calls.into_iter().enumerate() {
            let id = own_id(id, number, &mut ids);
            let written = if arguments.trim().is_empty() { "{}" } else { &arguments };
            let function = object! {"name": name.as_str(), "arguments": written};
            let call = object! {"id": id.as_str(), "type": "function", "function": function};
            calls.push(Value::Object(call.into_members().into_iter().chain(echoed).collect()));
            reply.calls.push(ToolCall::new(id, name, arguments));
        }
        let content =
            if reply.text.is_empty() && !calls.is_empty() { Value::Null } else { reply.text.as_str().into() };
        let mut message = object! {"role": "assistant", "content": content}.into_members();
        if let Some(refusal) = reply.refusal() {
            set(&mut message, "refusal", refusal);
        }
        if !calls.is_empty() {
            set(&mut message, "tool_calls", calls);
        }
        message.extend(self.echoed);
        reply.messages.push(Value::from_members(message).to_json());
    }
}

fn echo(kept: &mut Members, delta: &Value) {
    for key in ECHOED {
        match (kept.iter_mut().find(|(name, _)| name == key), delta.get(key)) {
            (_, None | Some(Value::Null)) => {}
            (Some((_, Value::String(text))), Some(Value::String(more))) => text.push_str(more),
            (Some((_, Value::Array(items))), Some(Value::Array(more))) => items.extend_from_slice(more),
            (_, Some(value)) => set(kept, key, value.clone()),
        }
    }
}
