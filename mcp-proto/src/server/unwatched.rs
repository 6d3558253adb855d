//! Stands in for `watch` where there is no `tracing` or no service, and compiles to nothing.

use super::machine::{ReplyParts, Response, Session};
use super::{Identity, Request};
use crate::RpcError;

#[derive(Clone, Debug, Default)]
pub(crate) struct Watch {}

impl Watch {
    pub(super) fn count_call(&self) {}

    pub(super) fn count_response(&self, _: &Response) {}
}

impl Response {
    pub(super) fn marked_as_error(self) -> Self {
        self
    }

    pub(super) fn marked_by(self, _: &dyn ReplyParts) -> Self {
        self
    }
}

impl Session {
    #[cfg(feature = "router-alloc")]
    pub(super) fn note_approved(&mut self, _: &Identity, _: &Request, _: &Response) {}

    pub(super) fn note_answer(&mut self, _: &Identity, _: &Request, _: Option<&Response>) {}

    pub(super) fn note_lost_round(&mut self, _: &Identity, _: &Request, _: &Response) {}

    pub(super) fn note_refusal(&mut self, _: &Identity, _: &RpcError) {}
}

#[cfg(feature = "router-alloc")]
pub(super) use in_service::{CallSpan, CallState, ClientAddress, Notes};

#[cfg(feature = "router-alloc")]
mod in_service {
    use alloc::sync::Arc;

    use super::{Request, Watch};
    use crate::codec::Headers;
    use crate::server::machine::{HandlerResult, Output};
    use crate::server::router::Handled;
    use crate::server::service::Service;
    use crate::server::service::calls::Calls;
    use crate::server::service::context::Caller;
    use crate::server::service::session::SharedSession;
    use crate::server::{Context, HttpResponse, Invocation, Principal, ServerOptions};

    #[derive(Clone, Debug, Default)]
    pub(in crate::server) struct ClientAddress {}

    #[derive(Default)]
    pub(in crate::server) struct Notes {}

    #[derive(Clone, Default)]
    pub(in crate::server) struct CallSpan {}

    #[derive(Default)]
    pub(in crate::server) struct CallState {}

    impl CallState {
        pub(in crate::server) fn set_short_of_handler(&self, _: bool) {}
    }

    impl Watch {
        pub(in crate::server) fn of_service(_: &ServerOptions, _: &Arc<Calls>) -> Self {
            Self {}
        }

        pub(in crate::server) fn count_open_stream(&self) {}
    }

    impl Notes {
        pub(in crate::server) fn sift(&mut self, output: Output) -> Option<Output> {
            Some(output)
        }

        pub(in crate::server) fn report(self, _: &Service, _: &SharedSession, _: Option<&Caller>) {}
    }

    impl Service {
        pub(in crate::server) fn watch_http_refusal(
            &self,
            _: &HttpResponse,
            _: &Headers,
            _: Option<&Principal>,
            _: &ClientAddress,
        ) {
        }

        pub(in crate::server) fn watch_session_start(&self, _: &SharedSession, _: &Caller) {}

        pub(in crate::server) fn watch_session_end(&self, _: &SharedSession, _: &str) {}
    }

    impl CallSpan {
        pub(in crate::server) fn begin(_: &Context) -> Self {
            Self {}
        }

        #[cfg(feature = "tasks")]
        pub(in crate::server) fn begin_task(&self, _: &Context) -> Self {
            Self {}
        }

        pub(in crate::server) fn of_notification(
            _: &Service,
            _: &SharedSession,
            _: &Caller,
            _: &Invocation,
        ) -> Self {
            Self {}
        }

        pub(in crate::server) fn in_scope<T>(&self, work: impl FnOnce() -> T) -> T {
            work()
        }

        pub(in crate::server) fn of_refusal(
            _: &Service,
            _: &SharedSession,
            _: &Caller,
            _: &Request,
            _: &HandlerResult,
        ) {
        }

        pub(in crate::server) fn lend_to(&self, cx: Context) -> Context {
            cx
        }

        pub(in crate::server) fn lent_to(_: &Context) -> Self {
            Self {}
        }

        pub(in crate::server) fn conclude(&self, cx: &Context, outcome: Handled) -> HandlerResult {
            cx.conclude(outcome)
        }

        pub(in crate::server) fn end_cancelled(&self, _: &Context) {}
    }
}
