use alloc::borrow::Cow;
use alloc::string::String;
use alloc::vec::Vec;

use super::{CacheScope, Content, Icon, record};
use crate::Json;

static NO_ARGUMENTS: Json = Json::literal(r#"{"type":"object","properties":{}}"#);

record! {
    /// A function that a server offers to models.
    pub struct Tool {
        /// The name to call it by.
        name / with_name: [String] = "name",
        /// The name for people.
        title / with_title: [Option<String>] = "title",
        /// What it does, written for a model.
        description / with_description: [Option<String>] = "description",
        input_schema: [Option<Json>] = "inputSchema" by hand,
        output_schema: [Option<Json>] = "outputSchema" by hand,
        /// What the server claims about its effects.
        annotations / with_annotations: [Option<ToolAnnotations>] = "annotations",
        /// Pictures for it.
        icons / with_icons: [Option<Vec<Icon>>] = "icons",
    }

    /// Hints on a tool's effects. They are only as trustworthy as the server.
    pub struct ToolAnnotations {
        /// The name for people.
        title / with_title: [Option<String>] = "title",
        /// Whether it changes nothing.
        read_only / with_read_only: [Option<bool>] = "readOnlyHint",
        /// Whether it may delete or overwrite.
        destructive / with_destructive: [Option<bool>] = "destructiveHint",
        /// Whether a repeated call has no further effect.
        idempotent / with_idempotent: [Option<bool>] = "idempotentHint",
        /// Whether it reaches things outside the server.
        open_world / with_open_world: [Option<bool>] = "openWorldHint",
    }

    /// The result of `tools/list`.
    pub struct ListToolsResult {
        /// The tools.
        tools / with_tools: [Vec<Tool>] = "tools",
        /// Where the next page starts.
        next_cursor / with_next_cursor: [Option<String>] = "nextCursor",
        /// For how many milliseconds this may be cached.
        ttl_ms / with_ttl_ms: [Option<u64>] = "ttlMs",
        /// Who may be given a cached copy.
        cache_scope / with_cache_scope: [Option<CacheScope>] = "cacheScope",
    }

    /// What a tool gave back. A tool that failed gives one too; see [`is_error`](Self::is_error).
    pub struct CallToolResult {
        /// The blocks for the model.
        content / with_content: [Vec<Content>] = "content",
        /// The result as data. An explicit `null` is a value.
        structured_content / with_structured_content: [Option<Json>] = "structuredContent",
        is_error: [Option<bool>] = "isError" by hand,
    }
}

impl Tool {
    /// A tool without arguments.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), input_schema: Some(NO_ARGUMENTS.clone()), ..Self::default() }
    }

    /// The JSON Schema of its arguments. Where the server gave none, that of no arguments.
    pub fn input_schema(&self) -> &Json {
        self.input_schema.as_ref().filter(|schema| !schema.is_null()).unwrap_or(&NO_ARGUMENTS)
    }

    /// Whether it has a schema other than the one that [`new`](Self::new) gives it.
    #[cfg(any(feature = "schemars-alloc", all(feature = "router-alloc", feature = "tracing")))]
    pub(crate) fn has_input_schema(&self) -> bool {
        *self.input_schema() != NO_ARGUMENTS
    }

    /// Sets [`input_schema`](Self::input_schema).
    #[must_use]
    pub fn with_input_schema(self, schema: impl Into<Json>) -> Self {
        Self { input_schema: Some(schema.into()), ..self }
    }

    /// The JSON Schema of its structured content.
    pub fn output_schema(&self) -> Option<&Json> {
        self.output_schema.as_ref().filter(|schema| !schema.is_null())
    }

    /// Sets [`output_schema`](Self::output_schema).
    #[must_use]
    pub fn with_output_schema(self, schema: impl Into<Json>) -> Self {
        Self { output_schema: Some(schema.into()), ..self }
    }

    /// Whether a model may see and call it. It may not if `_meta.ui.visibility` lacks `"model"`, which marks a tool
    /// for the server's own user interface (MCP Apps, "Visibility").
    pub fn is_visible_to_model(&self) -> bool {
        self.is_visible_to("model")
    }
}

impl ListToolsResult {
    /// The tools alone.
    pub fn into_tools(self) -> Vec<Tool> {
        self.tools
    }
}

impl CallToolResult {
    /// A success with these blocks.
    pub fn new(content: impl IntoIterator<Item = impl Into<Content>>) -> Self {
        Self::default().with_content(content)
    }

    /// A failure, in words that a model can act on.
    pub fn error(message: impl Into<String>) -> Self {
        Self::new([message.into()]).with_is_error(true)
    }

    /// Whether the tool failed. The blocks then say why.
    pub fn is_error(&self) -> bool {
        self.is_error == Some(true)
    }

    /// Sets [`is_error`](Self::is_error).
    #[must_use]
    pub fn with_is_error(self, is_error: bool) -> Self {
        Self { is_error: Some(is_error), ..self }
    }

    /// The text blocks, one a line. If there are none, the structured content as JSON.
    pub fn text(&self) -> Cow<'_, str> {
        let mut texts = self.content.iter().filter_map(Content::as_text);
        let Some(first) = texts.next() else {
            return self.structured_content.as_ref().map_or("", Json::as_text).into();
        };
        texts.fold(first.into(), |mut all: Cow<'_, str>, text| {
            all.to_mut().extend(["\n", text]);
            all
        })
    }

    /// The blocks alone.
    pub fn into_content(self) -> Vec<Content> {
        self.content
    }
}
