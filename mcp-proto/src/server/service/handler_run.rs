//! One run of a handler. A call has several if it asks its client for input, or goes on as a task.

use alloc::borrow::Cow;
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::mem;
#[cfg(feature = "tracing")]
use core::sync::atomic::AtomicBool;
#[cfg(feature = "tracing")]
use core::sync::atomic::Ordering::Relaxed;
use core::task::Waker;

use super::Service;
use super::caller::Caller;
use super::session::SharedSession;
#[cfg(feature = "tasks")]
use super::tasks::TaskState;
use crate::Instant;
use crate::model::InputRequest;
use crate::server::any_reply::Handled;
use crate::server::machine::{FailureKind, HandlerResult, MEMO};
use crate::server::sync::Mutex;
use crate::server::{Failure, Request};

/// What all the contexts of one run share, whatever middleware and mounted routers change in them.
pub(crate) struct HandlerRun {
    pub(super) service: Service,
    pub(super) session: Arc<SharedSession>,
    pub(super) caller: Arc<Caller>,
    /// The request as the client sent it.
    pub(super) request: Request,
    pub(super) received_at: Instant,
    /// What this run has asked for and not got.
    questions: Mutex<Vec<(String, InputRequest)>>,
    #[cfg(feature = "tasks")]
    pub(super) task: TaskState,
    /// While this holds, middleware or a filter stands before the handler, so an error is reported as a refusal.
    #[cfg(feature = "tracing")]
    pub(super) is_before_handler: AtomicBool,
    /// Whether its span has the outcome already, and so must not be marked as cancelled.
    #[cfg(feature = "tracing")]
    pub(super) is_reported: AtomicBool,
}

impl HandlerRun {
    pub(super) fn new(
        service: Service,
        session: Arc<SharedSession>,
        caller: Arc<Caller>,
        request: Request,
        received_at: Instant,
    ) -> Self {
        Self {
            service,
            session,
            caller,
            request,
            received_at,
            questions: Mutex::default(),
            #[cfg(feature = "tasks")]
            task: TaskState::default(),
            #[cfg(feature = "tracing")]
            is_before_handler: AtomicBool::new(false),
            #[cfg(feature = "tracing")]
            is_reported: AtomicBool::new(false),
        }
    }

    /// The run of a task that this one has begun or resumed.
    #[cfg(feature = "tasks")]
    pub(super) fn for_task(&self, request: Request, task: TaskState) -> Self {
        let (service, session, caller) = (self.service.clone(), self.session.clone(), self.caller.clone());
        Self { task, ..Self::new(service, session, caller, request, self.received_at) }
    }

    pub(super) fn is_task(&self) -> bool {
        #[cfg(feature = "tasks")]
        return self.task.running.is_some();
        #[cfg(not(feature = "tasks"))]
        false
    }

    pub(super) fn set_before_handler(&self, _is_before: bool) {
        #[cfg(feature = "tracing")]
        self.is_before_handler.store(_is_before, Relaxed);
    }

    /// Whether someone waits for the call. If so, `waker` is woken when that ends.
    pub(super) fn is_awaited(&self, waker: Option<&Waker>) -> bool {
        #[cfg(feature = "tasks")]
        match &self.task.running {
            Some(task) => return task.is_wanted(waker),
            None if self.task.is_committed() => return true,
            None => {}
        }
        self.session.is_awaited(self.request.call, waker)
    }

    /// Writes the outcome out, as the answer to the request that the client sent.
    pub(super) fn conclude(&self, mut outcome: Handled) -> HandlerResult {
        let Self { service, caller, request, .. } = self;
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
            *questions = self.questions.with(mem::take);
            for (_, question) in questions.iter_mut().filter(|_| !request.is_stateless) {
                // A session could make one that is unique only to itself.
                if let InputRequest::Elicitation(page) = question
                    && page.url().is_some()
                    && !page.extra.has("elicitationId")
                {
                    page.extra.insert("elicitationId", format!("{:032x}", service.0.registry.unique_key()));
                }
            }
            *state = request.is_stateless.then(|| service.sign_request_state(caller, &request));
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

    /// Keeps questions until the run ends, so that they all go out in one round.
    pub(super) fn remember(&self, new: &[(String, InputRequest)]) {
        self.questions.with(|questions| {
            for question in new {
                if questions.iter().all(|(key, _)| *key != question.0) {
                    questions.push(question.clone());
                }
            }
        });
    }
}
