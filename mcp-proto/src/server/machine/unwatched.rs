//! Stands in for `watch` and a session's `notes` where there is no `tracing` or no service, and compiles to nothing.

#[cfg(feature = "router-alloc")]
use super::Output;
use super::{Identity, ReplyParts, Request, Response, Session};
use crate::RpcError;

#[derive(Clone, Debug, Default)]
pub(crate) struct Watch {}

#[cfg(feature = "router-alloc")]
#[derive(Default)]
pub(crate) struct Notes {}

impl Watch {
    pub(super) fn count_call(&self) {}

    pub(super) fn count_response(&self, _: &Response) {}

    #[cfg(feature = "router-alloc")]
    pub(crate) fn count_open_stream(&self) {}
}

impl Response {
    pub(crate) fn marked_as_error(self) -> Self {
        self
    }

    pub(crate) fn marked_by(self, _: &dyn ReplyParts) -> Self {
        self
    }
}

impl Session {
    #[cfg(feature = "router-alloc")]
    pub(crate) fn note_approved(&mut self, _: &Identity, _: &Request, _: &Response) {}

    pub(crate) fn note_answer(&mut self, _: &Identity, _: &Request, _: Option<&Response>) {}

    pub(crate) fn note_lost_round(&mut self, _: &Identity, _: &Request, _: &Response) {}

    pub(crate) fn note_refusal(&mut self, _: &Identity, _: &RpcError) {}
}

#[cfg(feature = "router-alloc")]
impl Notes {
    pub(crate) fn keep_if_note(&mut self, output: Output) -> Option<Output> {
        Some(output)
    }
}
