//! What a handler sees of its call.

mod changes;
mod gateway;
mod notification;

pub use notification::NotificationContext;

use alloc::format;
use alloc::sync::Arc;
use core::any::{Any, type_name};
use core::fmt;
use core::future::poll_fn;

use self::changes::Changes;
use crate::Object;
use crate::codec::Headers;
use crate::model::{
    ElicitRequest, ElicitResult, ListRootsResult, LogMessage, Progress, SamplingRequest, SamplingResult,
};
use crate::server::machine::FailureKind;
use crate::server::service::handler_run::HandlerRun;
#[cfg(feature = "tracing")]
use crate::server::service::watch::incoming_trace_context;
use crate::server::{Failure, Principal, Request};
#[cfg(feature = "tracing")]
use crate::watch::TraceContext;

/// A handler's view of its call. It is cheap to clone, and works from any thread.
#[derive(Clone)]
pub struct Context {
    pub(crate) run: Arc<HandlerRun>,
    changes: Changes,
    /// The position of the middleware that it was given to.
    middleware: Option<u32>,
}

impl Context {
    /// The request, with its parameters and what the client says of itself. In a mounted router, the name of a
    /// tool or a prompt is without the prefix.
    pub fn request(&self) -> &Request {
        self.changes.request().unwrap_or(&self.run.request)
    }

    /// Who is calling. `None` unless an authentication hook or the [`Peer`](crate::server::service::Peer) says.
    pub fn principal(&self) -> Option<&Principal> {
        self.run.caller.principal.as_ref()
    }

    /// The headers of the HTTP request that started the call. Empty on byte streams.
    pub fn headers(&self) -> &Headers {
        &self.run.caller.headers
    }

    /// The trace context that came with the request, in its `_meta` or else in its HTTP headers. Give it to
    /// [`Request::with_trace_context`](crate::client::Request::with_trace_context) to pass it on.
    #[cfg(feature = "tracing")]
    pub fn trace_context(&self) -> TraceContext {
        incoming_trace_context(self.request().meta(), self.headers())
    }

    /// The value of this type that [`Router::with_state`](crate::server::Router::with_state) or [middleware](Self::with_state) has given. The innermost
    /// counts, so a mounted router sees its own state, and that of the routers around it where it has none.
    pub fn state<T: Any>(&self) -> Result<&T, Failure> {
        let missing = || Failure::internal(format!("the router has no state of type {}", type_name::<T>()));
        self.find_state().ok_or_else(missing)
    }

    /// Says how far the call has come, if the client asked to know and the amount has risen. It never waits.
    pub fn progress(&self, progress: Progress) {
        #[cfg(feature = "tasks")]
        if let Some(task) = &self.run.task.running {
            return task.report(progress.message());
        }
        self.run.session.update(&self.run.service, |state| state.machine.progress(self.request(), progress));
    }

    /// Sends a log message, if the client wants that severity. It never waits.
    pub fn log(&self, message: LogMessage) {
        self.run.session.update(&self.run.service, |state| state.machine.log(self.request(), &message));
    }

    /// Sends an extension's notification about this call.
    pub fn notify(&self, method: &str, params: Object) {
        self.run.session.update(&self.run.service, |state| {
            state
                .machine
                .notify_about_call(self.request(), method, |members| members.extend(&params, |_| true));
        });
    }

    /// Whether nobody waits for the call any more, because it was cancelled or is over.
    pub fn is_cancelled(&self) -> bool {
        !self.run.is_awaited(None)
    }

    /// Completes once [`is_cancelled`](Self::is_cancelled) holds, for work that the handler has spawned.
    pub async fn cancelled(&self) {
        poll_fn(|cx| match self.run.is_awaited(Some(cx.waker())) {
            true => core::task::Poll::Pending,
            false => core::task::Poll::Ready(()),
        })
        .await;
    }

    /// The user's answer to a question, which `key` names within this call.
    ///
    /// Until there is one this fails. Pass the failure on with `?`: the client is asked, and **the handler
    /// runs again from its start**, in every revision. So ask before you act. To ask several things in one
    /// round, make all the calls before the first `?`.
    ///
    /// The answer is the client's word. Check it like any argument.
    pub fn elicit(&self, key: &str, question: ElicitRequest) -> Result<ElicitResult, Failure> {
        self.remember_question(self.request().elicit(&self.scoped_key(key), question))
    }

    /// What the client's model says. See [`elicit`](Self::elicit) for how it arrives.
    pub fn sample(&self, key: &str, request: SamplingRequest) -> Result<SamplingResult, Failure> {
        self.remember_question(self.request().sample(&self.scoped_key(key), request))
    }

    /// The client's folders. See [`elicit`](Self::elicit) for how they arrive.
    pub fn roots(&self, key: &str) -> Result<ListRootsResult, Failure> {
        self.remember_question(self.request().roots(&self.scoped_key(key)))
    }

    /// Lets go of the HTTP connection while the call goes on, if the client can come back for the rest.
    ///
    /// Only a session of revision 2025-11-25 can. Elsewhere this does nothing.
    pub fn release_connection(&self) {
        self.run.session.update(&self.run.service, |state| state.release(self.request().call));
    }

    pub(crate) fn new(run: HandlerRun) -> Self {
        Self { run: Arc::new(run), changes: Changes::default(), middleware: None }
    }

    fn remember_question<T>(&self, answer: Result<T, Failure>) -> Result<T, Failure> {
        answer.inspect_err(|failure| {
            if let FailureKind::Input { questions, .. } = &*failure.0 {
                self.run.remember(questions);
            }
        })
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("method", &self.request().method()).finish_non_exhaustive()
    }
}
