//! What a session has to report to `tracing`. It is written under the session's lock, and reported after it.

use alloc::boxed::Box;
use alloc::vec::Vec;

use tracing::Level;

use super::{Output, Session, StreamId};
use crate::RpcError;
use crate::server::machine::{Counter, Response, Watch};
use crate::server::{Identity, Request};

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
pub(crate) struct Notes(pub(crate) Vec<Note>);

impl Watch {
    /// A call has ended with this response.
    pub(crate) fn count_response(&self, response: &Response) {
        if response.is_error {
            self.count(Counter::Errors);
        }
    }
}

impl Session {
    /// The session has answered a request itself, or has opened a subscription.
    pub(crate) fn note_answer(
        &mut self,
        identity: &Identity,
        request: &Request,
        response: Option<&Response>,
    ) {
        let is_refusal = response.is_some_and(|response| response.is_error);
        self.note_end(identity, request, response, is_refusal);
    }

    /// The session has acted on a request that a handler approved, and that has its span already.
    pub(crate) fn note_approved(&mut self, identity: &Identity, request: &Request, response: &Response) {
        if response.is_error {
            self.note_end(identity, request, Some(response), true);
        }
    }

    /// A call has failed while it waited for its client's input.
    pub(crate) fn note_lost_round(&mut self, identity: &Identity, request: &Request, response: &Response) {
        self.note_end(identity, request, Some(response), false);
    }

    pub(crate) fn note_refusal(&mut self, identity: &Identity, error: &RpcError) {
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
    pub(crate) fn keep_if_note(&mut self, output: Output) -> Option<Output> {
        let Output::Note(note) = output else { return Some(output) };
        self.0.push(*note);
        None
    }
}
