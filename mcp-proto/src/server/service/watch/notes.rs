//! Turns the notes that a session's machine has left into spans and events.

use super::{CallSpan, Origin};
use crate::server::machine::{Note, Notes};
use crate::server::service::Service;
use crate::server::service::caller::Caller;
use crate::server::service::session::SharedSession;

impl Service {
    /// `sender` is missing if no message caused them.
    #[inline]
    pub(crate) fn watch_notes(&self, notes: Notes, session: &SharedSession, sender: Option<&Caller>) {
        if !notes.0.is_empty() {
            Origin::new(self, Some(session), sender.unwrap_or(&Caller::default())).report_notes(notes);
        }
    }
}

impl Origin<'_> {
    fn report_notes(self, notes: Notes) {
        for note in notes.0 {
            match note {
                Note::Answered { request, response, is_refusal } => {
                    let span = CallSpan::of_request(self, &request);
                    if let Some(response) = &response {
                        span.record_response(self, &request, response, is_refusal);
                    }
                }
                Note::Refused(error) => self.report_rpc_refusal(None, &error, None),
            }
        }
    }
}
