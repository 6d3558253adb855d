use alloc::string::String;
use alloc::vec::Vec;

use super::{Content, Role, Tool, record};
use crate::base::{FromJson, ToJson};
use crate::{Json, Object};

record! {
    /// A server's request to run the client's model.
    pub struct SamplingRequest {
        /// The conversation so far.
        messages: [Vec<SamplingMessage>] = "messages",
        /// The most tokens to produce.
        max_tokens: [Option<u64>] = "maxTokens",
        /// The system prompt that the server would like.
        system_prompt / with_system_prompt: [Option<String>] = "systemPrompt",
        /// What matters in choosing a model.
        model_preferences / with_model_preferences: [Option<ModelPreferences>] = "modelPreferences",
        /// How random the output may be.
        temperature / with_temperature: [Option<f64>] = "temperature",
        /// Texts that end the output.
        stop_sequences / with_stop_sequences: [Option<Vec<String>>] = "stopSequences",
        /// Tools that the model may call.
        tools / with_tools: [Option<Vec<Tool>>] = "tools",
        /// Whether it must: `{"mode": "auto"}`, `"required"` or `"none"`.
        tool_choice / with_tool_choice: [Option<Object>] = "toolChoice",
    }

    /// One turn of a conversation.
    pub struct SamplingMessage {
        /// Who speaks.
        role: [Role] = "role",
        content: [Blocks] = "content" by hand,
    }

    /// What matters to a server in choosing a model. Priorities run from 0 to 1.
    pub struct ModelPreferences {
        /// Parts of model names, best first, each as `{"name": …}`.
        hints / with_hints: [Option<Vec<Object>>] = "hints",
        /// How much a low price matters.
        cost_priority / with_cost_priority: [Option<f64>] = "costPriority",
        /// How much speed matters.
        speed_priority / with_speed_priority: [Option<f64>] = "speedPriority",
        /// How much ability matters.
        intelligence_priority / with_intelligence_priority: [Option<f64>] = "intelligencePriority",
    }

    /// What the client's model said.
    pub struct SamplingResult {
        /// Who speaks.
        role: [Role] = "role",
        content: [Blocks] = "content" by hand,
        /// The model that ran.
        model: [String] = "model",
        /// Why it stopped, such as `endTurn`, `maxTokens` or `toolUse`.
        stop_reason / with_stop_reason: [Option<String>] = "stopReason",
    }
}

impl SamplingRequest {
    /// Asks for at most `max_tokens` after these messages.
    pub fn new(messages: impl IntoIterator<Item = SamplingMessage>, max_tokens: u64) -> Self {
        Self { messages: messages.into_iter().collect(), max_tokens: Some(max_tokens), ..Self::default() }
    }

    /// Whether it is only for a client that declares `sampling.tools`.
    pub(crate) fn involves_tools(&self) -> bool {
        let mut blocks = self.messages.iter().flat_map(SamplingMessage::content);
        self.tools.is_some()
            || self.tool_choice.is_some()
            || blocks.any(|block| matches!(block, Content::ToolUse(_) | Content::ToolResult(_)))
    }
}

impl SamplingMessage {
    /// A turn with these blocks.
    pub fn new(role: Role, content: impl IntoIterator<Item = impl Into<Content>>) -> Self {
        Self { role, content: Blocks::new(content), ..Self::default() }
    }

    /// What is said.
    pub fn content(&self) -> &[Content] {
        &self.content.blocks
    }
}

impl SamplingResult {
    /// The answer of `model`.
    pub fn new(model: impl Into<String>, content: impl IntoIterator<Item = impl Into<Content>>) -> Self {
        Self { role: Role::Assistant, content: Blocks::new(content), model: model.into(), ..Self::default() }
    }

    /// What is said.
    pub fn content(&self) -> &[Content] {
        &self.content.blocks
    }
}

/// One block or a list. A lone block is written bare, the only form that older revisions know.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Blocks {
    blocks: Vec<Content>,
    came_as_list: bool,
}

impl Blocks {
    fn new(blocks: impl IntoIterator<Item = impl Into<Content>>) -> Self {
        Self { blocks: blocks.into_iter().map(Into::into).collect(), came_as_list: false }
    }
}

impl FromJson for Blocks {
    fn from_json(json: &Json) -> Option<Self> {
        Some(Self { blocks: Vec::from_json(json)?, came_as_list: json.as_bytes().starts_with(b"[") })
    }
}

impl ToJson for Blocks {
    fn write(&self, out: &mut Vec<u8>) {
        match &*self.blocks {
            [block] if !self.came_as_list => block.write(out),
            blocks => blocks.write(out),
        }
    }
}
