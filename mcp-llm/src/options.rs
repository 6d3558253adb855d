//! What the endpoint takes.

use alloc::string::String;
use alloc::vec::Vec;

use crate::Api;
use crate::rules::Rules;

/// How tools are converted. The defaults are plain mode and OpenAI's own limits.
///
/// ```
/// use mcp_llm::Options;
///
/// let options = Options::new().with_strict(true).with_max_description(1024).without_keywords(["pattern"]);
/// ```
#[derive(Clone, Debug)]
pub struct Options {
    pub(crate) api: Api,
    pub(crate) strict: bool,
    pub(crate) max_tools: Option<usize>,
    pub(crate) max_name: usize,
    pub(crate) max_description: usize,
    pub(crate) max_properties: usize,
    pub(crate) max_depth: usize,
    pub(crate) max_enum_values: usize,
    pub(crate) without_keywords: Vec<String>,
    pub(crate) formats: Option<Vec<String>>,
    pub(crate) inline_refs: bool,
    pub(crate) string_enums_only: bool,
    pub(crate) names_start_with_letter: bool,
    /// Whether `{}` stands in for the schema `true`, and a definition for the reference `#`.
    pub(crate) avoids_shorthands: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

impl Options {
    /// Plain mode within OpenAI's limits.
    pub fn new() -> Self {
        Self {
            api: Api::Chat,
            strict: false,
            max_tools: None,
            max_name: 64,
            max_description: usize::MAX,
            max_properties: 5000,
            max_depth: 10,
            max_enum_values: 1000,
            without_keywords: Vec::new(),
            formats: None,
            inline_refs: false,
            string_enums_only: false,
            names_start_with_letter: false,
            avoids_shorthands: false,
        }
    }

    /// Azure OpenAI's documented limits: descriptions of 1024 characters and, for strict mode, 100
    /// properties, 5 levels and no constraints on strings, numbers or arrays.
    pub fn azure() -> Self {
        let numbers = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"];
        Self::new()
            .with_max_description(1024)
            .with_max_properties(100)
            .with_max_depth(5)
            .without_keywords(numbers)
            .without_keywords(["pattern", "format", "minItems", "maxItems"])
    }

    /// For Gemini's endpoint that speaks Chat Completions; its own API is [`Api::Gemini`]. Avoids what is reported to
    /// be refused: `$schema`, references, enums of anything but strings, and names that start with a digit or a hyphen.
    pub fn gemini() -> Self {
        Self::new()
            .without_keywords(["$schema"])
            .with_inline_refs(true)
            .with_string_enums_only(true)
            .with_names_start_with_letter(true)
    }

    /// Avoids what makes llama.cpp drop its grammar, after which nothing keeps the model to the schema. It goes with
    /// [any API](Self::with_api) that llama.cpp speaks.
    pub fn llama_cpp() -> Self {
        let options = Self { avoids_shorthands: true, ..Self::new() };
        options.without_keywords(["pattern", "minLength", "maxLength", "minItems", "maxItems"])
    }

    /// The API whose rules the tools have to keep, and which an [`Offer`](crate::Offer) is for. Chat Completions by
    /// default; Responses has the same rules.
    #[must_use]
    pub fn with_api(mut self, api: Api) -> Self {
        self.api = api;
        self
    }

    /// The API that the tools are converted for.
    pub fn api(&self) -> Api {
        self.api
    }

    pub(crate) fn rules(&self) -> &'static Rules {
        self.api.rules()
    }

    /// Asks for strict mode, in which the API makes the model keep to the schema. Gemini has none.
    #[must_use]
    pub fn with_strict(mut self, strict: bool) -> Self {
        self.strict = strict;
        self
    }

    /// The most tools in a request. By default 128 for Chat Completions, 512 for Gemini, and otherwise no limit.
    #[must_use]
    pub fn with_max_tools(mut self, tools: usize) -> Self {
        self.max_tools = Some(tools);
        self
    }

    /// The longest function name: 64 by default, and never less than 16.
    #[must_use]
    pub fn with_max_name(mut self, characters: usize) -> Self {
        self.max_name = characters.max(16);
        self
    }

    /// The longest description of a function; a longer one is cut. No limit by default.
    #[must_use]
    pub fn with_max_description(mut self, characters: usize) -> Self {
        self.max_description = characters;
        self
    }

    /// The most properties in a strict schema, 5000 by default. A tool with more is offered in plain mode.
    #[must_use]
    pub fn with_max_properties(mut self, properties: usize) -> Self {
        self.max_properties = properties;
        self
    }

    /// The most levels of objects in a strict schema, 10 by default. Deeper ones become definitions.
    #[must_use]
    pub fn with_max_depth(mut self, levels: usize) -> Self {
        self.max_depth = levels.max(1);
        self
    }

    /// The most enum values in a strict schema, 1000 by default. Past it, the largest enums move into
    /// descriptions.
    #[must_use]
    pub fn with_max_enum_values(mut self, values: usize) -> Self {
        self.max_enum_values = values;
        self
    }

    /// Adds constraints or annotations that the endpoint refuses, such as `pattern`. They move into
    /// descriptions in both modes. Keywords that give a schema its structure are not affected.
    #[must_use]
    pub fn without_keywords(mut self, keywords: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.without_keywords.extend(keywords.into_iter().map(Into::into));
        self
    }

    /// The only values of `format` that the endpoint takes; others move into descriptions in both modes.
    /// This is the whole list, so a second call replaces the first.
    #[must_use]
    pub fn with_formats(mut self, formats: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.formats = Some(formats.into_iter().map(Into::into).collect());
        self
    }

    /// Writes out every `$ref`. A recursive tool is then plain, with any value allowed where it recurs.
    #[must_use]
    pub fn with_inline_refs(mut self, inline: bool) -> Self {
        self.inline_refs = inline;
        self
    }

    /// Moves an `enum` or `const` that holds anything but strings into the description.
    #[must_use]
    pub fn with_string_enums_only(mut self, only: bool) -> Self {
        self.string_enums_only = only;
        self
    }

    /// Puts `_` before a name that starts with a digit or a hyphen.
    #[must_use]
    pub fn with_names_start_with_letter(mut self, required: bool) -> Self {
        self.names_start_with_letter = required;
        self
    }
}
