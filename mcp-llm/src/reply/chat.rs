//! Chat Completions. A whole message reads like one large delta.

use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::vec::Vec;

use mcp_proto::Error;

use super::arguments::{Streamed, for_history};
use super::ending::Ending;
use super::{
    MAX_ITEMS, Progress, Reply, ToolCall, arguments_text, non_empty, position, too_many_items, unique_id,
};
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
    arguments: Streamed,
    /// Whether its name has come again since its arguments ended.
    is_named_again: bool,
    echoed: Members,
}

impl Call {
    /// Whether a fragment that is addressed like this call begins another one.
    fn is_followed_by(&self, id: Option<&str>, name: Option<&str>, piece: &str) -> bool {
        if !self.arguments.has_ended() {
            return false;
        }
        if name.is_some_and(|name| !self.name.is_empty() && name != self.name) {
            return true;
        }
        // Under one id and name, this may be one call that is sent twice, or `{}` and then the real arguments.
        // To run two would do what the model did not ask for.
        let has_same_id = !self.id.is_empty() && id.is_none_or(|id| id == self.id);
        let may_be_same_call = has_same_id && (self.arguments.text == "{}" || self.arguments.text == piece);
        (name.is_some() || self.is_named_again) && piece.trim_start().starts_with('{') && !may_be_same_call
    }
}

impl Message {
    pub(super) fn read(&mut self, chunk: &Value, progress: &mut Progress) -> Result<(), Error> {
        let mut choices = chunk.list("choices").iter();
        let Some(choice) = choices.find(|choice| position(choice, "index").unwrap_or(0) == 0) else {
            return Ok(());
        };
        if let Some(reason) = non_empty(choice, "finish_reason") {
            progress.finished = true;
            progress.end(Ending::of(reason), reason);
        }
        let streamed = choice.get("delta").filter(|delta| delta.is_object());
        let Some(delta) = streamed.or(choice.get("message")) else { return Ok(()) };
        progress.finished |= streamed.is_none();
        progress.size += delta.size();

        let parts = delta.list("content").iter().filter_map(|part| part.str("text"));
        progress.reply.text.extend(delta.str("content").into_iter().chain(parts));
        if let Some(refusal) = non_empty(delta, "refusal") {
            progress.reply.refusal.get_or_insert_default().push_str(refusal);
        }
        echo(&mut self.echoed, delta);
        for fragment in delta.list("tool_calls") {
            self.read_call(fragment, streamed.is_none(), progress)?;
        }
        Ok(())
    }

    fn read_call(&mut self, fragment: &Value, whole: bool, progress: &mut Progress) -> Result<(), Error> {
        let function = fragment.get("function").unwrap_or(&Value::Null);
        let (index, id, name) =
            (position(fragment, "index"), non_empty(fragment, "id"), non_empty(function, "name"));
        let piece = arguments_text(function);
        let found = match self.addressed(index, id, name).filter(|_| !whole) {
            Some(found) if !self.calls[found].is_followed_by(id, name, &piece) => found,
            _ if self.calls.len() == MAX_ITEMS => return Err(too_many_items()),
            earlier => {
                // Its name came in an earlier fragment, where it looked like a repetition.
                let name = earlier.filter(|_| name.is_none()).map(|earlier| self.calls[earlier].name.clone());
                progress.size += name.as_ref().map_or(0, String::len);
                self.calls.push(Call { index, name: name.unwrap_or_default(), ..Call::default() });
                self.calls.len() - 1
            }
        };
        let call = &mut self.calls[found];
        if call.id.is_empty() {
            call.id = id.unwrap_or_default().into();
        }
        // A name may come in pieces, or whole with every fragment.
        call.name.extend(name.filter(|name| *name != call.name));
        call.is_named_again |= name.is_some() && call.arguments.has_ended();
        call.arguments.push(&piece);
        echo(&mut call.echoed, fragment);
        Ok(())
    }

    /// The last call with a fragment's index and id. Some endpoints give no `index`, or the same one to every call.
    fn addressed(&self, index: Option<usize>, id: Option<&str>, name: Option<&str>) -> Option<usize> {
        let at_index = |call: &Call| index.is_none() || call.index == index;
        if let Some(found) =
            self.calls.iter().rposition(|call| at_index(call) && Some(call.id.as_str()) == id)
        {
            return Some(found);
        }
        let last = self.calls.iter().rposition(at_index)?;
        let call = &self.calls[last];
        let other_id = id.is_some() && !call.id.is_empty();
        let is_repeated_name = name == Some(&call.name) && call.arguments.is_open();
        let starts_anew =
            name.is_some() && (other_id || (index.is_none() && !call.name.is_empty() && !is_repeated_name));
        (!starts_anew).then_some(last)
    }

    pub(super) fn finish(mut self, reply: &mut Reply) {
        self.calls.sort_by_key(|call| call.index);
        let (mut ids, mut calls) = (BTreeSet::new(), Vec::new());
        for (number, Call { id, name, arguments, echoed, .. }) in self.calls.into_iter().enumerate() {
            let id = unique_id(id, number, &mut ids);
            let function = object! {"name": name.as_str(), "arguments": for_history(&arguments.text)};
            let call = object! {"id": id.as_str(), "type": "function", "function": function};
            calls.push(Value::Object(call.into_members().into_iter().chain(echoed).collect()));
            reply.calls.push(ToolCall::new(id, name, arguments.text));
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
