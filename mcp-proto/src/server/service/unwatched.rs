//! Stands in for `watch` where there is no `tracing`, and compiles to nothing.

use super::Service;
use super::caller::Caller;
use super::handler_run::HandlerRun;
use super::peer::ClientAddress;
use super::session::SharedSession;
use crate::codec::Headers;
use crate::server::any_reply::Handled;
use crate::server::machine::{HandlerResult, Notes};
use crate::server::{HttpResponse, Invocation, Principal, Request};

#[derive(Clone, Default)]
pub(crate) struct CallSpan {}

pub(crate) struct WeakCallSpan {}

impl Service {
    pub(super) fn watch_http_refusal(
        &self,
        _: &HttpResponse,
        _: &Headers,
        _: Option<&Principal>,
        _: &ClientAddress,
    ) {
    }

    pub(super) fn watch_session_start(&self, _: &SharedSession, _: &Caller) {}

    pub(super) fn watch_session_end(&self, _: &SharedSession, _: &str) {}

    pub(super) fn watch_notes(&self, _: Notes, _: &SharedSession, _: Option<&Caller>) {}
}

impl CallSpan {
    pub(super) fn begin(_: &HandlerRun) -> Self {
        Self {}
    }

    #[cfg(feature = "tasks")]
    pub(super) fn begin_task(&self, _: &HandlerRun) -> Self {
        Self {}
    }

    pub(super) fn of_notification(_: &Service, _: &SharedSession, _: &Caller, _: &Invocation) -> Self {
        Self {}
    }

    pub(super) fn downgrade(&self) -> WeakCallSpan {
        WeakCallSpan {}
    }

    pub(super) fn in_scope<T>(&self, work: impl FnOnce() -> T) -> T {
        work()
    }

    pub(super) fn of_refusal(_: &Service, _: &SharedSession, _: &Caller, _: &Request, _: &HandlerResult) {}

    pub(super) fn conclude(&self, run: &HandlerRun, outcome: Handled) -> HandlerResult {
        run.conclude(outcome)
    }

    pub(super) fn end_cancelled(&self, _: &HandlerRun) {}
}

impl WeakCallSpan {
    pub(super) fn upgrade(&self) -> CallSpan {
        CallSpan {}
    }
}
