use std::future::ready;
use std::sync::{Arc, Mutex};

use mcp_proto::server::Principal;
use mcp_proto::server::service::Peer;

use crate::model::{ElicitAction, ElicitRequest, ElicitResult, Root, SamplingResult, Version};
use crate::sync::lock;
use crate::{ClientBuilder, Config, ErrorCode, Json, RpcError};

/// Who calls a server in a test, in which revision, and what they answer. Give it to a driver's `test_client`.
///
/// It can be asked anything. Each answer is used once, and a question that has none left fails its call with words
/// that say so.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TestCaller {
    config: Config,
    version: Option<Version>,
    principal: Option<Principal>,
    /// Each with the words that its question must hold.
    answers: Vec<(String, Answer)>,
    samples: Vec<SamplingResult>,
    roots: Vec<Root>,
}

#[derive(Clone, Debug)]
enum Answer {
    Accept(Json),
    Other(ElicitAction),
}

impl TestCaller {
    /// An anonymous caller of the newest revision, with no answers.
    pub fn new() -> Self {
        Self::default()
    }

    /// Calls as this principal. No authentication hook runs, but the scopes of a `ProtectedResource` apply.
    pub fn with_principal(self, principal: Principal) -> Self {
        Self { principal: Some(principal), ..self }
    }

    /// Speaks this revision.
    pub fn with_protocol_version(self, version: Version) -> Self {
        Self { version: Some(version), ..self }
    }

    /// Replaces the client's configuration. A [revision](Self::with_protocol_version) that is set here holds all the same.
    pub fn with_config(self, config: Config) -> Self {
        Self { config, ..self }
    }

    /// Accepts the next question whose message holds `words`, with these fields and the form's defaults.
    pub fn accepting(mut self, words: impl Into<String>, fields: impl Into<Json>) -> Self {
        self.answers.push((words.into(), Answer::Accept(fields.into())));
        self
    }

    /// Declines the next question whose message holds `words`.
    pub fn declining(mut self, words: impl Into<String>) -> Self {
        self.answers.push((words.into(), Answer::Other(ElicitAction::Decline)));
        self
    }

    /// Dismisses the next question whose message holds `words`.
    pub fn cancelling(mut self, words: impl Into<String>) -> Self {
        self.answers.push((words.into(), Answer::Other(ElicitAction::Cancel)));
        self
    }

    /// Answers the next request for sampling with this.
    pub fn sampling(mut self, answer: SamplingResult) -> Self {
        self.samples.push(answer);
        self
    }

    /// Has these folders too, whenever it is asked.
    pub fn with_roots(mut self, roots: impl IntoIterator<Item = Root>) -> Self {
        self.roots.extend(roots);
        self
    }

    /// For a driver: the builder of this caller's client, and the peer to serve its stream as.
    pub fn into_parts(self) -> (ClientBuilder, Peer) {
        let Self { mut config, version, principal, answers, samples, roots } = self;
        if let Some(version) = version {
            config = config.with_protocol_version(version);
        }
        let (answers, samples) = (Arc::new(Mutex::new(answers)), Arc::new(Mutex::new(samples.into_iter())));
        let builder = ClientBuilder::default()
            .config(config)
            .for_forwarding()
            .on_elicitation(move |question, _| ready(answer(&mut lock(&answers), &question)))
            .on_sampling(move |_, _| {
                ready(lock(&samples).next().ok_or_else(|| unscripted("the request for sampling")))
            })
            .on_roots(move |_| ready(Ok(roots.clone())));
        let peer = match principal {
            Some(principal) => Peer::local().with_principal(principal),
            None => Peer::local(),
        };
        (builder, peer)
    }
}

fn answer(answers: &mut Vec<(String, Answer)>, question: &ElicitRequest) -> Result<ElicitResult, RpcError> {
    let asked = || format!("the question {:?}", question.message());
    let index = answers.iter().position(|(words, _)| question.message().contains(words));
    match answers.remove(index.ok_or_else(|| unscripted(&asked()))?).1 {
        Answer::Accept(fields) => {
            let fields =
                fields.to_object().ok_or_else(|| unscripted(&format!("{} that is an object", asked())))?;
            Ok(question.accept(fields))
        }
        Answer::Other(action) => Ok(ElicitResult::new(action)),
    }
}

fn unscripted(what: &str) -> RpcError {
    RpcError::new(ErrorCode::INTERNAL_ERROR, format!("the test has no answer to {what}"))
}
