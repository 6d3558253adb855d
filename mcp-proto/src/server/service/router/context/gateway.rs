//! What a handler needs to pass on questions and notifications that it did not write.

use alloc::string::String;
use alloc::vec::Vec;

use super::Context;
use crate::model::InputRequest;
use crate::server::machine::{FailureKind, MEMO};
use crate::server::{Failure, SessionHandle};
use crate::{Json, RpcError};

/// For gateways.
impl Context {
    /// The caller's session. A stateless HTTP request has none.
    pub fn session(&self) -> Option<SessionHandle> {
        SessionHandle::of(&self.run.service, &self.run.session)
    }

    /// Fails unless the caller can be asked this.
    pub fn check_question(&self, question: &InputRequest) -> Result<(), Failure> {
        self.request().check_question(question)
    }

    /// Ends the round with these questions, each under its key, also if a key was answered before. Return the
    /// failure. When the handler runs again, it finds each [`answer`](Self::answer) and its [`memo`](Self::memo).
    ///
    /// A client can read the memo, and cannot change it. A task cannot ask in this way.
    #[must_use]
    pub fn end_round(&self, questions: Vec<(String, InputRequest)>, memo: impl Into<Json>) -> Failure {
        if self.run.is_task() || questions.is_empty() || questions.iter().any(|(key, _)| key == MEMO) {
            return Failure::internal("these questions cannot be put to the client");
        }
        match questions.iter().try_for_each(|(_, question)| self.check_question(question)) {
            Ok(()) => Failure::of(FailureKind::Input { questions, state: None, memo: Some(memo.into()) }),
            Err(failure) => failure,
        }
    }

    /// What the client has answered under this key. Only one on a session can answer with an error.
    pub fn answer(&self, key: &str) -> Option<Result<Json, RpcError>> {
        let answer = self.request().answers.get(key).filter(|_| key != MEMO)?;
        let error = answer.to_object().and_then(|answer| answer.read(MEMO));
        Some(error.map_or_else(|| Ok(answer.clone()), Err))
    }

    /// What the last [`end_round`](Self::end_round) of this call was given.
    pub fn memo(&self) -> Option<&Json> {
        self.request().answers.get(MEMO)
    }
}
