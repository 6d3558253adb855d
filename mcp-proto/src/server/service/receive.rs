//! From a client's message to the jobs that it starts. Every transport comes through here.

use alloc::sync::Arc;

use super::caller::Caller;
use super::handler_run::HandlerRun;
#[cfg(feature = "tasks")]
use super::router::approve_listen;
use super::router::{Context, NotificationContext, Route};
use super::session::{Accepted, SessionHandle, SharedSession};
use super::watch::CallSpan;
use super::{Job, Service};
use crate::Instant;
use crate::codec::Headers;
use crate::codec::jsonrpc::Invocation;
use crate::server::machine::{Session, SmallQueue};
use crate::server::sync::catch_panic;
use crate::server::{Failure, Request};

impl Service {
    /// Lets `feed` hand the session's machine a client's message, and gives the jobs that it starts.
    pub(super) fn receive(
        &self,
        session: &Arc<SharedSession>,
        now: Instant,
        sender: &Arc<Caller>,
        feed: impl FnOnce(&mut Session),
    ) -> SmallQueue<Job> {
        let (mut accepted, notifications) = session.accept_input(self, now, sender, feed);
        let mut jobs = SmallQueue::default();
        while let Some(accepted) = accepted.pop() {
            if let Some(job) = self.start_job(session, now, accepted) {
                jobs.push(job);
            }
        }
        for notification in notifications {
            self.run_notification_handlers(session, sender, &notification);
        }
        jobs
    }

    /// Makes the job of a request, or else answers with the reason that it has none.
    fn start_job(&self, session: &Arc<SharedSession>, now: Instant, accepted: Accepted) -> Option<Job> {
        let Accepted { mut request, caller, permit } = accepted;
        let mcp_headers = session.mcp_headers(&request, &caller);
        let admitted = self.route(&request, mcp_headers).and_then(|route| {
            if request.is_stateless {
                self.restore_answers(&caller, &mut request)?;
            }
            Ok((route, permit.map_or_else(|| self.permit(), Ok)?))
        });
        match admitted {
            Ok((route, permit)) => {
                let cx =
                    Context::new(HandlerRun::new(self.clone(), Arc::clone(session), caller, request, now));
                Some(Job::new(cx, route, permit))
            }
            Err(failure) => {
                let handler_result = request.fail(&self.0.identity, failure);
                CallSpan::of_refusal(self, session, &caller, &request, &handler_result);
                session.respond(self, request.call, handler_result);
                None
            }
        }
    }

    fn route(&self, request: &Request, mcp_headers: Option<&Headers>) -> Result<Route, Failure> {
        #[cfg(feature = "tasks")]
        if self.0.identity.follows_tasks_of(request) {
            return Ok(Route::Layers(approve_listen));
        }
        self.0.router.route(request, mcp_headers)
    }

    fn run_notification_handlers(
        &self,
        session: &Arc<SharedSession>,
        sender: &Arc<Caller>,
        notification: &Invocation,
    ) {
        CallSpan::of_notification(self, session, sender, notification).in_scope(|| {
            for handler in &self.0.router.on_notification {
                let cx = NotificationContext(Arc::clone(sender), SessionHandle::of(self, session));
                catch_panic(move || handler(notification, &cx));
            }
        });
    }
}
