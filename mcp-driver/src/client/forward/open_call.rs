//! A forwarded call that its server has not yet answered.

use std::future::poll_fn;
use std::time::Duration;

use mcp_proto::client::{CallId, InputId};
use mcp_proto::server::Context;

use crate::model::InputRequest;
use crate::shared::inbox::Message;
use crate::{Call, Client, Error, Object, Request};

/// How long a caller may take over its answers, in all. A server's own default limit is the same.
pub(super) const INPUT_TIMEOUT: Duration = Duration::from_secs(600);

/// Dropping it cancels the call.
pub(super) struct OpenCall {
    client: Client,
    id: CallId,
    _cancels: Call<Object>,
    /// The question that the caller was asked, and its key.
    question: Option<(String, InputId, InputRequest)>,
    /// Numbers the keys of its questions.
    questions_asked: usize,
}

impl OpenCall {
    pub(super) fn start(client: &Client, cx: &Context, params: Object) -> Result<Self, Error> {
        let request = Request::forwarded(cx.request(), params);
        let mut request = request.with_input_timeout(INPUT_TIMEOUT).with_trace_context(cx.trace_context());
        client.shared().tracer().begin(&mut request);
        let id = client
            .shared()
            .update(|state| state.start_call(request).inspect(|&id| state.open_inbox(id, can_ask(cx))))?;
        Ok(Self {
            client: client.clone(),
            id,
            _cancels: Call::new(client.clone(), id),
            question: None,
            questions_asked: 0,
        })
    }

    pub(super) async fn next_message(&self) -> Option<Message> {
        poll_fn(|task| {
            let mut waker = Some(task.waker().clone());
            self.client.shared().read(|state| state.poll_inbox(self.id, &mut waker))
        })
        .await
    }

    /// Keeps a question of the server until the caller has answered it.
    pub(super) fn set_question(&mut self, input: InputId, question: InputRequest) {
        self.questions_asked += 1;
        self.question = Some((format!("question-{}", self.questions_asked), input, question));
    }

    /// The question that is kept, if any, with its key.
    pub(super) fn questions(&self) -> Vec<(String, InputRequest)> {
        self.question.iter().map(|(key, _, question)| (key.clone(), question.clone())).collect()
    }

    /// Passes the caller's answer on to the server, and returns false if there is none yet.
    pub(super) fn pass_on_answer(&mut self, cx: &Context) -> bool {
        let Some((key, input, _)) = &self.question else { return true };
        let Some(answer) = cx.answer(key) else { return false };
        self.client.shared().feed(|machine, now| machine.answer(now, *input, answer));
        self.question = None;
        true
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        self.client.shared().update(|state| {
            if let Some((_, input, _)) = self.question.take() {
                state.refuse(input, "the caller gave no answer");
            }
            state.close_inbox(self.id);
        });
    }
}

/// Whether the request may end in a question (2026-07-28, Multi Round-Trip Requests, "Supported Requests").
pub(super) fn can_ask(cx: &Context) -> bool {
    matches!(cx.request().method(), "tools/call" | "prompts/get" | "resources/read")
}
