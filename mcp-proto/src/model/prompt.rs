use alloc::string::String;
use alloc::vec::Vec;

use super::{CacheScope, Content, Icon, Role, record};

record! {
    /// A template for messages, which a user picks.
    pub struct Prompt {
        /// The name to get it by.
        name / with_name: [String] = "name",
        /// The name for people.
        title / with_title: [Option<String>] = "title",
        /// What it is for.
        description / with_description: [Option<String>] = "description",
        /// What fills it in.
        arguments / with_arguments: [Option<Vec<PromptArgument>>] = "arguments",
        /// Pictures for it.
        icons / with_icons: [Option<Vec<Icon>>] = "icons",
    }

    /// A string that fills in a prompt.
    pub struct PromptArgument {
        /// The name for programs.
        name: [String] = "name",
        /// The name for people.
        title / with_title: [Option<String>] = "title",
        /// What it means.
        description / with_description: [Option<String>] = "description",
        /// Whether it must be given.
        required / with_required: [Option<bool>] = "required",
    }

    /// One message of a prompt.
    pub struct PromptMessage {
        /// Who says it.
        role: [Role] = "role",
        /// What is said.
        content: [Content] = "content",
    }

    /// The result of `prompts/list`.
    pub struct ListPromptsResult {
        /// The prompts.
        prompts / with_prompts: [Vec<Prompt>] = "prompts",
        /// Where the next page starts.
        next_cursor / with_next_cursor: [Option<String>] = "nextCursor",
        /// For how many milliseconds this may be cached.
        ttl_ms / with_ttl_ms: [Option<u64>] = "ttlMs",
        /// Who may be given a cached copy.
        cache_scope / with_cache_scope: [Option<CacheScope>] = "cacheScope",
    }

    /// The result of `prompts/get`.
    pub struct GetPromptResult {
        /// What the prompt is for.
        description / with_description: [Option<String>] = "description",
        /// The messages.
        messages / with_messages: [Vec<PromptMessage>] = "messages",
    }
}

impl Prompt {
    /// A prompt without arguments.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

impl PromptArgument {
    /// An optional argument.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

impl PromptMessage {
    /// A message of one block.
    pub fn new(role: Role, content: impl Into<Content>) -> Self {
        Self { role, content: content.into(), ..Self::default() }
    }
}

impl ListPromptsResult {
    /// The prompts alone.
    pub fn into_prompts(self) -> Vec<Prompt> {
        self.prompts
    }
}

impl GetPromptResult {
    /// A result with these messages.
    pub fn new(messages: impl IntoIterator<Item = PromptMessage>) -> Self {
        Self::default().with_messages(messages)
    }
}
