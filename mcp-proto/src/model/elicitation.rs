use alloc::string::String;

use super::{open_enum, record};
use crate::{Json, Object};

record! {
    /// A server's question to the user: a form to fill in, or a page to visit.
    pub struct ElicitRequest {
        /// `form` or `url`. A form need not say so.
        mode: [Option<String>] = "mode",
        /// Why the server asks.
        message: [String] = "message",
        /// A form's fields, as a flat JSON Schema.
        requested_schema: [Option<Json>] = "requestedSchema",
        /// The page to visit. Show it to the user, and open it only with their consent.
        url: [Option<String>] = "url",
    }

    /// The user's answer.
    pub struct ElicitResult {
        /// What the user did.
        action: [ElicitAction] = "action",
        /// The fields of an accepted form.
        content / with_content: [Option<Object>] = "content",
    }
}

open_enum! {
    /// What a user did with a question.
    pub enum ElicitAction {
        /// Submitted the form, or agreed to visit the page.
        Accept = "accept",
        /// Said no.
        Decline = "decline",
        /// Dismissed it without choosing.
        #[default]
        Cancel = "cancel",
    }
}

impl ElicitRequest {
    /// Asks for the fields of `schema`.
    pub fn form(message: impl Into<String>, schema: impl Into<Json>) -> Self {
        Self { message: message.into(), requested_schema: Some(schema.into()), ..Self::default() }
    }

    /// Asks the user to visit a page, for what must not pass through the client.
    pub fn visit(message: impl Into<String>, url: impl Into<String>) -> Self {
        Self { mode: Some("url".into()), message: message.into(), url: Some(url.into()), ..Self::default() }
    }

    /// Accepts with these fields. Those left out get the form's defaults.
    pub fn accept(&self, mut content: Object) -> ElicitResult {
        let accepted = ElicitResult::new(ElicitAction::Accept);
        let Some(schema) = self.requested_schema.as_ref().and_then(Json::to_object) else { return accepted };
        for (name, field) in schema.read::<Object>("properties").unwrap_or_default().iter() {
            let default = field.to_object().and_then(|mut field| field.remove("default"));
            if let Some(default) = default.filter(|default| !default.is_null() && !content.has(name)) {
                content.insert(String::from(name), default);
            }
        }
        accepted.with_content(content)
    }
}

impl ElicitResult {
    /// An answer without fields.
    pub fn new(action: ElicitAction) -> Self {
        Self { action, ..Self::default() }
    }
}
