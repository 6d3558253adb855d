//! What the server knows of a client, and which questions that client can be asked.

use alloc::format;
use alloc::string::String;

use super::downgrade::fields;
use super::{Failure, FailureKind};
use crate::Json;
use crate::base::FromJson;
use crate::model::{Capabilities, Feature, InputRequest, Version};

/// What `_meta` says on each stateless request, and what a session remembers in its place.
#[derive(Clone, Debug)]
pub(super) struct Client {
    pub(super) version: Version,
    pub(super) capabilities: Json,
    pub(super) info: Json,
    /// The mildest severity that the client wants to hear of.
    pub(super) log_level: Option<u8>,
}

impl Client {
    pub(super) fn check_question(&self, question: &InputRequest) -> Result<(), Failure> {
        let (feature, capability) = needs(question);
        if feature.is_some_and(|feature| !self.version.has(feature)) {
            let (method, version) = (question.method(), &self.version);
            return Err(Failure::new(format!(
                "this call needs a kind of {method} that revision {version} lacks"
            )));
        }
        // A client is asked only what it has declared (2026-07-28, Multi Round-Trip Requests, "Server
        // Requirements").
        if question.is_offered_by(&Capabilities::from_json(&self.capabilities).unwrap_or_default()) {
            return Ok(());
        }
        Err(Failure::of(FailureKind::MissingCapability(
            Json::literal(capability).to_object().unwrap_or_default(),
        )))
    }

    pub(super) fn anonymous(version: Version) -> Self {
        Self { version, capabilities: Json::NULL, info: Json::NULL, log_level: None }
    }
}

/// What a revision must have, and what a client must declare, to be asked this.
fn needs(question: &InputRequest) -> (Option<Feature>, &'static str) {
    match question {
        InputRequest::Elicitation(form) if form.url().is_none() => {
            let is_list = |field: &Json| {
                field.to_object().and_then(|it| it.read::<String>("type")).is_some_and(|it| it == "array")
            };
            let has_list = fields(form).iter().any(|(_, field)| is_list(field));
            (
                Some(if has_list { Feature::RichChoices } else { Feature::Elicitation }),
                r#"{"elicitation":{"form":{}}}"#,
            )
        }
        InputRequest::Elicitation(_) => (Some(Feature::UrlElicitation), r#"{"elicitation":{"url":{}}}"#),
        InputRequest::Sampling(plain) if !plain.involves_tools() => (None, r#"{"sampling":{}}"#),
        InputRequest::Sampling(_) => (Some(Feature::SamplingTools), r#"{"sampling":{"tools":{}}}"#),
        InputRequest::Roots(_) => (None, r#"{"roots":{}}"#),
        InputRequest::Custom(..) => (None, "{}"),
    }
}
