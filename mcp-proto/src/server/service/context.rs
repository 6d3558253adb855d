use alloc::borrow::Cow;
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::{Any, type_name};
use core::future::poll_fn;
use core::{fmt, mem};

use super::budget::Reservation;
use super::changes::Changes;
use super::{Service, SharedSession};
use crate::codec::Headers;
use crate::model::{
    ElicitRequest, ElicitResult, InputRequest, ListRootsResult, LogMessage, Progress, SamplingRequest,
    SamplingResult,
};
use crate::server::machine::{FailureKind, HandlerResult, MEMO};
use crate::server::router::Handled;
use crate::server::sync::Mutex;
use crate::server::watch::{CallSpan, CallState, ClientAddress};
use crate::server::{Failure, Request};
use crate::{Instant, Object};

/// Who is calling, as the authentication hook decided.
///
/// Sessions and signed request state belong to the id, so it must tell callers apart and stay the same when
/// a caller's token is renewed. `Debug` does not show it, so it may be a key.
#[derive(Clone)]
pub struct Principal {
    id: String,
    pub(super) scopes: Vec<String>,
    data: Vec<Arc<dyn Any + Send + Sync>>,
}

impl Principal {
    /// The caller with this id.
    pub fn new(id: impl Into<String>) -> Self {
        Self { id: id.into(), scopes: Vec::new(), data: Vec::new() }
    }

    /// Attaches whatever else handlers should know, such as a token's claims. It keeps one value of each
    /// type: the last.
    #[must_use]
    pub fn with_data(mut self, data: impl Any + Send + Sync) -> Self {
        self.data.push(Arc::new(data));
        self
    }

    /// Sets the scopes that the caller holds. List the narrower ones that a broad one implies, too.
    #[must_use]
    pub fn with_scopes(self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { scopes: scopes.into_iter().map(Into::into).collect(), ..self }
    }

    /// Whether the caller holds this scope.
    pub fn has_scope(&self, scope: &str) -> bool {
        self.scopes.iter().any(|held| held == scope)
    }

    /// The id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The `T` that was attached.
    pub fn data<T: Any>(&self) -> Option<&T> {
        self.data.iter().rev().find_map(|data| data.downcast_ref())
    }
}

impl fmt::Debug for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Principal").finish_non_exhaustive()
    }
}

/// What the transport knows about a message's sender.
#[derive(Debug, Default)]
pub(in crate::server) struct Caller {
    pub(in crate::server) principal: Option<Principal>,
    pub(in crate::server) headers: Headers,
    pub(in crate::server) address: ClientAddress,
    /// The message's share of the body budget, held for as long as anything works on it.
    pub(in crate::server) reservation: Reservation,
}

impl Caller {
    pub(in crate::server) fn id(&self) -> Option<&str> {
        self.principal.as_ref().map(Principal::id)
    }
}

/// What [`Router::on_notification`](crate::server::Router::on_notification) knows about a notification.
#[derive(Debug)]
pub struct NotificationContext(pub(super) Arc<Caller>, pub(in crate::server) Option<super::SessionHandle>);

impl NotificationContext {
    /// Who sent it. `None` unless an authentication hook or the [`Peer`](super::Peer) says.
    pub fn principal(&self) -> Option<&Principal> {
        self.0.principal.as_ref()
    }
}

/// A handler's view of its call. It is cheap to clone, and works from any thread.
#[derive(Clone)]
pub struct Context(
    pub(in crate::server) Arc<Inner>,
    pub(super) Changes,
    /// The position of the middleware that it was given to.
    pub(super) Option<u32>,
);

pub(in crate::server) struct Inner {
    pub(in crate::server) service: Service,
    pub(in crate::server) session: Arc<SharedSession>,
    pub(in crate::server) caller: Arc<Caller>,
    /// The request as the client sent it.
    pub(in crate::server) request: Request,
    pub(super) received_at: Instant,
    pub(in crate::server) watch: CallState,
    /// What this run has asked for and not got.
    questions: Mutex<Vec<(String, InputRequest)>>,
    #[cfg(feature = "tasks")]
    pub(super) task: super::tasks::TaskState,
}

impl Context {
    /// The request, with its parameters and what the client says of itself. In a mounted router, the name of a
    /// tool or a prompt is without the prefix.
    pub fn request(&self) -> &Request {
        self.1.request().unwrap_or(&self.0.request)
    }

    /// Who is calling. `None` unless an authentication hook or the [`Peer`](super::Peer) says.
    pub fn principal(&self) -> Option<&Principal> {
        self.0.caller.principal.as_ref()
    }

    /// The headers of the HTTP request that started the call. Empty on byte streams.
    pub fn headers(&self) -> &Headers {
        &self.0.caller.headers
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
        if let Some(task) = &self.0.task.running {
            return task.report(progress.message());
        }
        self.0.session.update(&self.0.service, |state| state.machine.progress(self.request(), progress));
    }

    /// Sends a log message, if the client wants that severity. It never waits.
    pub fn log(&self, message: LogMessage) {
        self.0.session.update(&self.0.service, |state| state.machine.log(self.request(), &message));
    }

    /// Sends an extension's notification about this call.
    pub fn notify(&self, method: &str, params: Object) {
        self.0.session.update(&self.0.service, |state| {
            state
                .machine
                .notify_about_call(self.request(), method, |members| members.extend(&params, |_| true));
        });
    }

    /// Whether nobody waits for the call any more, because it was cancelled or is over.
    pub fn is_cancelled(&self) -> bool {
        !self.is_awaited(None)
    }

    /// Completes once [`is_cancelled`](Self::is_cancelled) holds, for work that the handler has spawned.
    pub async fn cancelled(&self) {
        poll_fn(|cx| match self.is_awaited(Some(cx.waker())) {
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
        self.note(self.request().elicit(&self.own_key(key), question))
    }

    /// What the client's model says. See [`elicit`](Self::elicit) for how it arrives.
    pub fn sample(&self, key: &str, request: SamplingRequest) -> Result<SamplingResult, Failure> {
        self.note(self.request().sample(&self.own_key(key), request))
    }

    /// The client's folders. See [`elicit`](Self::elicit) for how they arrive.
    pub fn roots(&self, key: &str) -> Result<ListRootsResult, Failure> {
        self.note(self.request().roots(&self.own_key(key)))
    }

    /// Lets go of the HTTP connection while the call goes on, if the client can come back for the rest.
    ///
    /// Only a session of revision 2025-11-25 can. Elsewhere this does nothing.
    pub fn release_connection(&self) {
        self.0.session.update(&self.0.service, |state| state.release(self.request().call));
    }

    pub(super) fn new(
        service: Service,
        session: Arc<SharedSession>,
        caller: Arc<Caller>,
        request: Request,
        received_at: Instant,
    ) -> Self {
        let inner = Inner {
            service,
            session,
            caller,
            request,
            received_at,
            watch: CallState::default(),
            questions: Mutex::default(),
            #[cfg(feature = "tasks")]
            task: Default::default(),
        };
        Self(Arc::new(inner), Changes::default(), None)
    }

    #[cfg(feature = "tasks")]
    pub(super) fn for_task(&self, request: Request, task: super::tasks::TaskState) -> Self {
        let (service, session, caller) =
            (self.0.service.clone(), self.0.session.clone(), self.0.caller.clone());
        let (received_at, questions) = (self.0.received_at, Mutex::default());
        let inner = Inner {
            service,
            session,
            caller,
            request,
            received_at,
            watch: CallState::default(),
            questions,
            task,
        };
        Self(Arc::new(inner), Changes::default(), None)
    }

    pub(in crate::server) fn is_task(&self) -> bool {
        #[cfg(feature = "tasks")]
        return self.task_id().is_some();
        #[cfg(not(feature = "tasks"))]
        false
    }

    /// Whether someone waits for the call. If so, `waker` is woken when that ends.
    pub(super) fn is_awaited(&self, waker: Option<&core::task::Waker>) -> bool {
        #[cfg(feature = "tasks")]
        match &self.0.task.running {
            Some(task) => return task.is_wanted(waker),
            None if self.0.task.is_committed() => return true,
            None => {}
        }
        self.0.session.is_awaited(self.request().call, waker)
    }

    /// Ends the call while a plain handler still holds its job. Gives back an outcome that only the job can act on.
    pub(super) fn respond_ahead_of_job(&self, span: &CallSpan, outcome: Handled) -> Option<Handled> {
        if self.is_task() || outcome.as_ref().is_err_and(|it| it.is_input_required() || it.is_task_request())
        {
            return Some(outcome);
        }
        self.0.session.respond(&self.0.service, self.0.request.call, span.conclude(self, outcome));
        None
    }

    /// Writes the outcome out, as the answer to the request that the client sent.
    pub(in crate::server) fn conclude(&self, mut outcome: Handled) -> HandlerResult {
        let Inner { service, caller, request, .. } = &*self.0;
        let mut request = Cow::Borrowed(request);
        #[cfg(feature = "replicas")]
        if request.is_stateless
            && outcome.as_ref().is_err_and(Failure::is_input_required)
            && !self.is_task()
            && let Err(failure) = service.shared_secrets()
        {
            outcome = Err(failure);
        }
        if let Err(Failure(kind)) = &mut outcome
            && let FailureKind::Input { questions, state, memo } = &mut **kind
        {
            if let Some(memo) = memo.take() {
                let answers = &mut request.to_mut().answers;
                questions.iter().for_each(|(key, _)| drop(answers.remove(key)));
                answers.insert(MEMO, memo);
            }
            self.remember(questions);
            *questions = self.0.questions.with(mem::take);
            for (_, question) in questions.iter_mut().filter(|_| !request.is_stateless) {
                // A session could make one that is unique only to itself.
                if let InputRequest::Elicitation(page) = question
                    && page.url().is_some()
                    && !page.extra.has("elicitationId")
                {
                    page.extra.insert("elicitationId", format!("{:032x}", service.0.registry.unique_key()));
                }
            }
            *state = request.is_stateless.then(|| service.seal(caller, &request));
        }
        let identity = &service.0.identity;
        match outcome {
            Ok(reply) if identity.has_handler(request.method()) || identity.follows_tasks_of(&request) => {
                request.approve(reply.parts())
            }
            Ok(mut reply) => HandlerResult::Respond(request.succeed(identity, reply.parts_mut())),
            Err(failure) => request.fail(identity, failure),
        }
    }

    fn note<T>(&self, answer: Result<T, Failure>) -> Result<T, Failure> {
        answer.inspect_err(|failure| {
            if let FailureKind::Input { questions, .. } = &*failure.0 {
                self.remember(questions);
            }
        })
    }

    fn remember(&self, new: &[(String, InputRequest)]) {
        self.0.questions.with(|questions| {
            for question in new {
                if questions.iter().all(|(key, _)| *key != question.0) {
                    questions.push(question.clone());
                }
            }
        });
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("method", &self.request().method()).finish_non_exhaustive()
    }
}
