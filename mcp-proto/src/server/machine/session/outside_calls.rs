//! Questions that belong to no call. Only a session has them (2025-11-25, Roots, "Message Flow").

use core::task::Waker;

use super::{Session, StreamId};
use crate::model::InputRequest;
use crate::model::names::method;
use crate::server::Failure;
use crate::{Object, RpcError};

/// A question that was sent and has not been ended. The answer waits here until the one who asked takes it.
#[derive(Debug)]
pub(crate) struct Question {
    pub(crate) id: u64,
    pub(crate) answer: Option<Result<Object, RpcError>>,
    pub(crate) waker: Option<Waker>,
}

impl Session {
    /// Gives the question's id.
    pub(crate) fn ask_outside_calls(&mut self, question: InputRequest) -> Result<u64, Failure> {
        let client = self.client.as_ref().filter(|_| !self.is_per_request);
        let client = client.ok_or_else(|| Failure::new("this client can be asked only within a call"))?;
        client.check_question(&question)?;
        let id = self.send_question(StreamId::MAIN, &client.version.clone(), "question", question);
        self.questions.push(Question { id, answer: None, waker: None });
        Ok(id)
    }

    /// Forgets the question, and lets the client close its form if that is still open.
    pub(crate) fn end_question(&mut self, id: u64) -> Option<Question> {
        let question = self.questions.swap_remove(self.questions.iter().position(|it| it.id == id)?);
        if question.answer.is_none() {
            let id = self.question_id(id);
            self.send_notification(StreamId::MAIN, method::CANCELLED, |params| {
                params.member("requestId", &id)
            });
        }
        Some(question)
    }
}
