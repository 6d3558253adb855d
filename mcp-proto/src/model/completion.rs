use alloc::string::String;
use alloc::vec::Vec;

use super::record;
use crate::Object;

record! {
    /// Asks what a half-typed argument could be.
    pub struct CompleteRequest {
        /// The prompt or resource template that has the argument.
        reference: [Reference] = "ref",
        /// The argument, as typed so far.
        argument: [CompletionArgument] = "argument",
        context: [Option<Object>] = "context" by hand,
    }

    /// Names a prompt or a resource template.
    pub struct Reference {
        kind: [String] = "type" by hand,
        /// The prompt's name, if it names a prompt.
        name: [Option<String>] = "name",
        /// The template, if it names one.
        uri: [Option<String>] = "uri",
    }

    /// An argument that is being typed.
    pub struct CompletionArgument {
        /// Its name.
        name: [String] = "name",
        /// What was typed so far.
        value: [String] = "value",
    }

    /// The result of `completion/complete`.
    pub struct CompleteResult {
        /// The suggestions.
        completion / with_completion: [Completion] = "completion",
    }

    /// Suggestions for an argument.
    pub struct Completion {
        /// At most 100 values, best first.
        values / with_values: [Vec<String>] = "values",
        /// How many there are in all.
        total / with_total: [Option<u64>] = "total",
        /// Whether there are more than these.
        has_more / with_has_more: [Option<bool>] = "hasMore",
    }
}

impl CompleteRequest {
    /// Asks about the argument `name`, of which `value` was typed so far.
    pub fn new(reference: Reference, name: impl Into<String>, value: impl Into<String>) -> Self {
        let argument = CompletionArgument { name: name.into(), value: value.into(), extra: Object::new() };
        Self { reference, argument, ..Self::default() }
    }

    /// The other arguments, which are filled in already.
    pub fn known_arguments(&self) -> Object {
        self.context.as_ref().and_then(|context| context.read("arguments")).unwrap_or_default()
    }

    /// Adds to [`known_arguments`](Self::known_arguments).
    #[must_use]
    pub fn with_known_argument(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        let arguments = self.known_arguments().with(name.into(), value.into());
        self.context.get_or_insert_default().insert("arguments", arguments);
        self
    }
}

impl Reference {
    /// The prompt with this name.
    pub fn prompt(name: impl Into<String>) -> Self {
        Self { kind: "ref/prompt".into(), name: Some(name.into()), ..Self::default() }
    }

    /// The resource template with this pattern.
    pub fn resource(uri_template: impl Into<String>) -> Self {
        Self { kind: "ref/resource".into(), uri: Some(uri_template.into()), ..Self::default() }
    }
}
