//! What a model answered, read from a whole response or from a stream of deltas.

mod anthropic;
mod arguments;
mod chat;
mod ending;
mod gemini;
mod responses;

use alloc::collections::BTreeSet;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use mcp_proto::{Delivery, Error, ErrorKind, Json};

use self::ending::Ending;
use crate::Api;
use crate::value::Value;

/// The most calls, or output items, in one reply.
const MAX_ITEMS: usize = 4096;

/// A model's call of a function.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolCall {
    id: String,
    name: String,
    arguments: String,
    cut_short: bool,
    /// Whether the API gave no id, so that the result must quote none.
    has_made_up_id: bool,
}

impl ToolCall {
    /// A call that your own client has read. For Responses, `id` is the item's `call_id`. For a call of Gemini that
    /// has none, it is empty.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: impl Into<String>) -> Self {
        let (id, name, arguments) = (id.into(), name.into(), arguments.into());
        Self { id, name, arguments, cut_short: false, has_made_up_id: false }
    }

    /// What the result has to quote. Where the API gave none, it is made up, and unique within the reply.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The id, if it is the API's.
    pub(crate) fn given_id(&self) -> Option<&str> {
        Some(self.id()).filter(|id| !id.is_empty() && !self.has_made_up_id)
    }

    /// The function's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The arguments as the model wrote them, which may not be JSON.
    pub fn arguments(&self) -> &str {
        &self.arguments
    }

    /// Whether the model was stopped, as by its token limit, before it had written the arguments.
    pub fn is_cut_short(&self) -> bool {
        self.cut_short
    }
}

/// One complete answer of a model.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    text: String,
    refusal: Option<String>,
    calls: Vec<ToolCall>,
    messages: Vec<Json>,
    cut_short_by: Option<String>,
    usage: Option<Json>,
}

impl Reply {
    /// Reads the body of a response that was not streamed.
    pub fn parse(api: Api, body: &str) -> Result<Self, Error> {
        let mut assembler = Assembler::new(api);
        assembler.push(body)?;
        assembler
            .finish()
            .map_err(|_| failure(ErrorKind::Protocol, "the body is no finished response of this API"))
    }

    /// What the model said.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Why the model declined, if it did.
    pub fn refusal(&self) -> Option<&str> {
        self.refusal.as_deref()
    }

    /// The functions that it called, in order.
    pub fn calls(&self) -> &[ToolCall] {
        &self.calls
    }

    /// What to add to the conversation before the results: the model's message, or for Responses the
    /// output items. Reasoning and signatures that an endpoint wants back are in it.
    /// Arguments that are no JSON object, such as those that were cut off, are `{}` here.
    pub fn messages(&self) -> &[Json] {
        &self.messages
    }

    /// What stopped the model early, in the API's words, such as `length`, `content_filter` or `abort`.
    pub fn cut_short_by(&self) -> Option<&str> {
        self.cut_short_by.as_deref()
    }

    /// The token counts, as the API gave them.
    pub fn usage(&self) -> Option<&Json> {
        self.usage.as_ref()
    }
}

/// Puts a streamed [`Reply`] together.
///
/// ```
/// use mcp_llm::{Api, Assembler};
///
/// let mut assembler = Assembler::new(Api::Chat);
/// for data in [r#"{"choices": [{"delta": {"content": "Hel"}}]}"#, r#"{"choices": [{"delta": {"content": "lo"}}]}"#, "[DONE]"] {
///     print!("{}", assembler.push(data)?);
/// }
/// assert_eq!(assembler.finish()?.text(), "Hello");
/// # Ok::<(), mcp_proto::Error>(())
/// ```
#[derive(Debug)]
pub struct Assembler {
    state: State,
    progress: Progress,
    limit: usize,
    failure: Option<Error>,
}

#[derive(Debug)]
enum State {
    Chat(chat::Message),
    Responses(responses::Output),
    Anthropic(anthropic::Message),
    Gemini(gemini::Turn),
}

/// What every API reports.
#[derive(Debug, Default)]
struct Progress {
    reply: Reply,
    finished: bool,
    ending: Ending,
    /// Roughly the bytes that are held.
    size: usize,
}

impl Assembler {
    /// Starts on a stream. Of several choices only the first is read.
    pub fn new(api: Api) -> Self {
        let state = match api {
            Api::Chat => State::Chat(chat::Message::default()),
            Api::Responses => State::Responses(responses::Output::default()),
            Api::Anthropic => State::Anthropic(anthropic::Message::default()),
            Api::Gemini => State::Gemini(gemini::Turn::default()),
        };
        Self { state, progress: Progress::default(), limit: 64 << 20, failure: None }
    }

    /// The most bytes that a reply may hold; 64 MiB by default.
    #[must_use]
    pub fn with_max_size(mut self, bytes: usize) -> Self {
        self.limit = bytes;
        self
    }

    /// Takes the data of one server-sent event, and returns the text that it added, for showing at once.
    ///
    /// An error, be it the API's or a malformed event, is final: [`finish`](Self::finish) returns it too.
    pub fn push(&mut self, data: &str) -> Result<&str, Error> {
        let start = self.progress.reply.text.len();
        if self.failure.is_none() {
            self.failure = self.read(data.trim()).err();
        }
        match &self.failure {
            Some(error) => Err(error.clone()),
            None => Ok(self.progress.reply.text.get(start..).unwrap_or_default()),
        }
    }

    fn read(&mut self, data: &str) -> Result<(), Error> {
        if data.is_empty() || data == "[DONE]" {
            self.progress.finished |= !data.is_empty() && matches!(self.state, State::Chat(_));
            return Ok(());
        }
        let event = Value::parse(data).map_err(|cause| {
            failure(ErrorKind::Protocol, format!("cannot read the model's reply: {cause}"))
        })?;
        let response = event.get("response").unwrap_or(&event);
        check_for_error(&event)?;
        if let Some(usage) = response.get("usage").filter(|usage| usage.is_object()) {
            self.progress.reply.usage = Some(usage.to_json());
        }
        match &mut self.state {
            State::Chat(message) => message.read(&event, &mut self.progress)?,
            State::Responses(output) => output.read(&event, &mut self.progress)?,
            State::Anthropic(message) => message.read(&event, &mut self.progress)?,
            State::Gemini(turn) => turn.read(&event, &mut self.progress)?,
        }
        if self.progress.size > self.limit {
            return Err(failure(
                ErrorKind::Limit,
                format!("the model's reply is over the limit of {} bytes", self.limit),
            ));
        }
        Ok(())
    }

    /// Ends the stream. It fails if the stream broke off, so that no half-written call is run.
    pub fn finish(self) -> Result<Reply, Error> {
        if let Some(error) = self.failure {
            return Err(error);
        }
        if !self.progress.finished {
            return Err(failure(ErrorKind::Disconnected, "the stream ended before the model's reply did"));
        }
        let mut reply = self.progress.reply;
        match self.state {
            State::Chat(message) => message.finish(&mut reply),
            State::Responses(output) => output.finish(&mut reply),
            State::Anthropic(message) => message.finish(&mut reply, self.progress.ending),
            State::Gemini(turn) => turn.finish(&mut reply),
        }
        // The pieces of parallel calls may be interleaved, so an early end can cut any of them.
        if self.progress.ending != Ending::Normal {
            for call in &mut reply.calls {
                call.cut_short |= !arguments::is_json(&call.arguments);
            }
        }
        Ok(reply)
    }
}

impl Progress {
    /// Records an ending. A normal one does not undo an early one.
    fn end(&mut self, ending: Ending, reason: &str) {
        if ending == Ending::Early {
            self.reply.cut_short_by.get_or_insert_with(|| reason.into());
        }
        self.ending = self.ending.max(ending);
    }
}

fn check_for_error(event: &Value) -> Result<(), Error> {
    let Some(error) = reported_error(event) else { return Ok(()) };
    let message = error.str("message").or(error.as_str()).map_or_else(|| error.to_string(), String::from);
    Err(failure(ErrorKind::Http, format!("the model's API reports an error: {message}")))
}

/// The error in an event, wherever the endpoint puts it.
fn reported_error(event: &Value) -> Option<&Value> {
    // Gemini wraps an error in a list.
    let event = if let Value::Array(items) = event { items.first()? } else { event };
    let holders = [Some(event), event.get("response"), event.list("choices").first()];
    let nested =
        holders.into_iter().flatten().filter_map(|it| it.get("error")).find(|it| **it != Value::Null);
    let is_flat = match event.str("type").filter(|_| !event.has("object")).or(event.str("object")) {
        Some(kind) => kind.ends_with("error") || kind.ends_with("Error"),
        // Web frameworks and gateways write only these.
        None => {
            !event.has("choices")
                && !event.has("output")
                && (event.str("message").is_some() || event.has("detail"))
        }
    };
    nested.or(is_flat.then_some(event))
}

fn failure(kind: ErrorKind, message: impl Into<String>) -> Error {
    Error::new(kind, message).with_delivery(Delivery::MaybeRan)
}

/// Each result has to quote an id of its own, and some endpoints give none or the same to every call.
fn unique_id(mut id: String, number: usize, taken: &mut BTreeSet<String>) -> String {
    while id.is_empty() || !taken.insert(id.clone()) {
        id = format!("{}_{number}", if id.is_empty() { "call" } else { &id });
    }
    id
}

fn too_many_items() -> Error {
    failure(ErrorKind::Limit, format!("the model's reply is over the limit of {MAX_ITEMS} calls and items"))
}

/// Arguments are JSON text, but some endpoints send the object itself.
fn arguments_text(holder: &Value) -> String {
    match holder.get("arguments") {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
    }
}

/// The string under `key`, unless it is empty, which endpoints write for absent.
fn non_empty<'a>(holder: &'a Value, key: &str) -> Option<&'a str> {
    holder.str(key).filter(|text| !text.is_empty())
}

fn position(holder: &Value, key: &str) -> Option<usize> {
    holder.get(key)?.as_f64().map(|number| number as usize)
}
