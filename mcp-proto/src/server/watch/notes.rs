//! What a session's machine has to report. It is written under the session's lock, and reported after it.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::any::Any;

use tracing::Level;

use super::{CallSpan, Counter, Origin, Watch};
use crate::RpcError;
use crate::model::CallToolResult;
use crate::server::machine::{Output, ReplyParts, Response, Session, StreamId};
use crate::server::service::Service;
use crate::server::service::context::Caller;
use crate::server::service::session::SharedSession;
use crate::server::{Identity, Request};
use crate::watch::is_wanted;
use crate::watch::span::is_tool_error;

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "a queue holds it in a box")]
pub(crate) enum Note {
    /// The session ended a request with no handler running. A subscription has no response.
    Answered { request: Request, response: Option<Response>, is_refusal: bool },
    /// It turned away a message that it could not take for a request.
    Refused(RpcError),
}

/// The notes that were taken from a machine's output.
#[derive(Default)]
pub(in crate::server) struct Notes(Vec<Note>);

impl Watch {
    fn takes_notes(&self, level: Level) -> bool {
        is_wanted(level) && self.is_in_service
    }

    /// A call has ended with this response.
    pub(in crate::server) fn count_response(&self, response: &Response) {
        if response.is_error {
            self.count(Counter::Errors);
        }
    }
}

impl Response {
    pub(in crate::server) fn marked_as_error(self) -> Self {
        Self { is_error: true, ..self }
    }

    /// Marks it as an error if the result is a tool's error.
    pub(in crate::server) fn marked_by(self, result: &dyn ReplyParts) -> Self {
        let result: &dyn Any = result;
        let is_error = match result.downcast_ref::<CallToolResult>() {
            Some(result) => result.is_error(),
            None => result.downcast_ref().is_some_and(is_tool_error),
        };
        Self { is_error, ..self }
    }
}

impl Session {
    /// The session has answered a request itself, or has opened a subscription.
    pub(in crate::server) fn note_answer(
        &mut self,
        identity: &Identity,
        request: &Request,
        response: Option<&Response>,
    ) {
        let is_refusal = response.is_some_and(|response| response.is_error);
        self.note_end(identity, request, response, is_refusal);
    }

    /// The session has acted on a request that a handler approved, and that has its span already.
    pub(in crate::server) fn note_approved(
        &mut self,
        identity: &Identity,
        request: &Request,
        response: &Response,
    ) {
        if response.is_error {
            self.note_end(identity, request, Some(response), true);
        }
    }

    /// A call has failed while it waited for its client's input.
    pub(in crate::server) fn note_lost_round(
        &mut self,
        identity: &Identity,
        request: &Request,
        response: &Response,
    ) {
        self.note_end(identity, request, Some(response), false);
    }

    pub(in crate::server) fn note_refusal(&mut self, identity: &Identity, error: &RpcError) {
        identity.watch.count(Counter::Refusals);
        if identity.watch.takes_notes(Level::WARN) {
            self.output.push((StreamId::MAIN, Output::Note(Box::new(Note::Refused(error.clone())))));
        }
    }

    fn note_end(
        &mut self,
        identity: &Identity,
        request: &Request,
        response: Option<&Response>,
        is_refusal: bool,
    ) {
        let watch = &identity.watch;
        response.inspect(|response| watch.count_response(response));
        if is_refusal {
            watch.count(Counter::Refusals);
        }
        if watch.takes_notes(if is_refusal { Level::WARN } else { Level::INFO }) {
            let note = Note::Answered { request: request.clone(), response: response.cloned(), is_refusal };
            self.output.push((StreamId::MAIN, Output::Note(Box::new(note))));
        }
    }
}

impl Notes {
    /// Keeps a note, and gives any other output back.
    pub(in crate::server) fn sift(&mut self, output: Output) -> Option<Output> {
        let Output::Note(note) = output else { return Some(output) };
        self.0.push(*note);
        None
    }

    /// `sender` is missing if no message caused them.
    #[inline]
    pub(in crate::server) fn report(
        self,
        service: &Service,
        session: &SharedSession,
        sender: Option<&Caller>,
    ) {
        if !self.0.is_empty() {
            self.report_each(Origin::new(service, Some(session), sender.unwrap_or(&Caller::default())));
        }
    }

    fn report_each(self, origin: Origin<'_>) {
        for note in self.0 {
            match note {
                Note::Answered { request, response, is_refusal } => {
                    let span = CallSpan::of_request(origin, &request);
                    if let Some(response) = &response {
                        span.record_response(origin, &request, response, is_refusal);
                    }
                }
                Note::Refused(error) => origin.report_rpc_refusal(None, &error, None),
            }
        }
    }
}
