//! Input rounds on a session. The client is sent requests, and the handler runs again with their results,
//! just as it does when a stateless client repeats its request.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::{Call, Output, Session, StreamId};
use crate::codec::jsonrpc::{RequestId, encode};
use crate::model::names::method;
use crate::model::{InputRequest, Version};
use crate::server::machine::HandlerResult;
use crate::server::machine::downgrade::Downgrade;
#[cfg(feature = "router-alloc")]
use crate::server::machine::request::MEMO;
use crate::server::{Event, Failure, Identity, Limits, Request};
use crate::{Instant, Object, RpcError};

/// A call that waits for its client's answers. No handler runs meanwhile, so the request is kept here.
#[derive(Debug)]
pub(super) struct Round {
    request: Request,
    /// The wire id and the key of each question that has no answer yet.
    open: Vec<(u64, String)>,
    deadline: Instant,
}

impl Session {
    pub(super) fn ask(
        &mut self,
        identity: &Identity,
        limits: &Limits,
        request: Request,
        questions: Vec<(String, InputRequest)>,
    ) {
        let is_running = |call: &Call| call.id == request.call && call.round.is_none();
        let Some(mut call) = self.calls.take(is_running) else { return };
        call.rounds += 1;
        if self.is_input_closed {
            return self.fail_call(
                identity,
                call,
                &request,
                "the client left without giving the input".into(),
            );
        }
        if call.rounds > limits.input_rounds {
            let why = format!("the call is past the limit of {} input rounds", limits.input_rounds);
            return self.fail_call(identity, call, &request, why);
        }
        let mut open = Vec::new();
        for (key, question) in questions {
            open.push((self.send_question(call.stream_id, request.protocol_version(), &key, question), key));
        }
        call.round = Some(Box::new(Round { request, open, deadline: self.now + limits.input_timeout }));
        self.calls.push(call);
    }

    /// Gives the question's wire id.
    pub(super) fn send_question(
        &mut self,
        stream_id: StreamId,
        version: &Version,
        key: &str,
        mut question: InputRequest,
    ) -> u64 {
        let id = self.next_serial();
        match &mut question {
            InputRequest::Sampling(sampling) => sampling.downgrade(version),
            InputRequest::Elicitation(page) if page.url().is_some() && !page.extra.has("elicitationId") => {
                page.extra.insert("elicitationId", format!("{key}-{id}"));
            }
            InputRequest::Elicitation(form) => form.downgrade(version),
            _ => {}
        }
        let text = encode::message(0, |message| {
            message.member("id", &self.question_id(id));
            question.write_members(message);
        });
        self.output.push((stream_id, Output::Essential(text)));
        id
    }

    pub(super) fn handle_answer(
        &mut self,
        identity: &Identity,
        id: Option<&RequestId>,
        answer: Result<Object, RpcError>,
    ) {
        let Some(id) = id.and_then(|id| self.question_number(id)) else { return };
        #[cfg(feature = "router-alloc")]
        if let Some(question) = self.questions.iter_mut().find(|question| question.id == id) {
            question.answer.get_or_insert(answer);
            return;
        }
        let place = |round: &Round| round.open.iter().position(|(open, _)| *open == id);
        let Some(mut call) = self.calls.take(|call| call.round.as_deref().and_then(place).is_some()) else {
            return;
        };
        let Some((index, mut round)) = call.round.take().and_then(|round| Some((place(&round)?, round)))
        else {
            return;
        };
        let (_, key) = round.open.swap_remove(index);
        match answer {
            Ok(answer) => round.request.answers.insert(key, answer),
            // A gateway passes it on, as the server that asked may have another way.
            #[cfg(feature = "router-alloc")]
            Err(error) if round.request.answers.has(MEMO) => {
                round.request.answers.insert(key, Object::new().with(MEMO, crate::Json::of(&error)));
            }
            Err(error) => {
                let (request, why) = (round.request.clone(), format!("the client gave no {key:?}: {error}"));
                call.round = Some(round);
                return self.fail_call(identity, call, &request, why);
            }
        }
        if round.open.is_empty() {
            self.events.push(Event::Request(round.request));
        } else {
            call.round = Some(round);
        }
        self.calls.push(call);
    }

    pub(crate) fn poll_timeout(&self) -> Option<Instant> {
        self.calls.iter().filter_map(|call| Some(call.round.as_ref()?.deadline)).min()
    }

    pub(crate) fn handle_timeout(&mut self, identity: &Identity, now: Instant) {
        self.set_time(now);
        let why = "the client did not give the input within the time limit";
        self.fail_rounds(identity, why, |round| round.deadline <= now);
    }

    pub(super) fn fail_rounds(&mut self, identity: &Identity, why: &str, is_over: impl Fn(&Round) -> bool) {
        while let Some(call) = self.calls.take(|call| call.round.as_deref().is_some_and(&is_over)) {
            if let Some(request) = call.round.as_ref().map(|round| round.request.clone()) {
                self.fail_call(identity, call, &request, why.into());
            }
        }
    }

    fn fail_call(&mut self, identity: &Identity, call: Call, request: &Request, why: String) {
        if let HandlerResult::Respond(response) = request.fail(identity, Failure::new(why)) {
            self.note_lost_round(identity, request, &response);
            self.abandon(call, Some(response));
        }
    }

    /// Lets the client close the forms that nobody waits for any more.
    pub(super) fn withdraw_questions(&mut self, call: &mut Call) {
        let Some(round) = call.round.take() else { return };
        for (id, _) in round.open {
            let id = self.question_id(id);
            self.send_notification(call.stream_id, method::CANCELLED, |params| {
                params.member("requestId", &id)
            });
        }
    }
}

/// Without replicas, a question's id on the wire is its number.
#[cfg(not(feature = "replicas"))]
impl Session {
    pub(super) fn question_id(&self, number: u64) -> u64 {
        number
    }

    fn question_number(&self, id: &RequestId) -> Option<u64> {
        id.to_u64()
    }
}
