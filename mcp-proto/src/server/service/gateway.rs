//! What a handler needs to pass on questions and notifications that it did not write.

use alloc::string::String;
use alloc::sync::{Arc, Weak};
use alloc::vec::Vec;
use core::fmt;
use core::future::poll_fn;
use core::task::Poll;

use super::session::State;
use super::{Context, Core, Service, SessionKind, SharedSession};
use crate::model::{InputRequest, Notification};
use crate::server::machine::{FailureKind, MEMO};
use crate::server::{Failure, NotificationContext};
use crate::{ErrorCode, Json, RpcError};

/// One client that stays: an HTTP session, or a byte stream of any revision. Two handles are equal if they are of
/// the same client.
#[derive(Clone)]
pub struct SessionHandle {
    service: Weak<Core>,
    session: Arc<SharedSession>,
}

/// For gateways.
impl Context {
    /// The caller's session. A stateless HTTP request has none.
    pub fn session(&self) -> Option<SessionHandle> {
        SessionHandle::of(&self.0.service, &self.0.session)
    }

    /// Fails unless the caller can be asked this.
    pub fn check_question(&self, question: &InputRequest) -> Result<(), Failure> {
        self.request().check_question(question)
    }

    /// Ends the round with these questions, each under its key, also if a key was answered before. Return the
    /// failure. When the handler runs again, it finds each [`answer`](Self::answer) and its [`memo`](Self::memo).
    ///
    /// A client can read the memo, and cannot change it. A task cannot ask in this way.
    pub fn ask(&self, questions: Vec<(String, InputRequest)>, memo: impl Into<Json>) -> Failure {
        if self.is_task() || questions.is_empty() || questions.iter().any(|(key, _)| key == MEMO) {
            return Failure::internal("these questions cannot be put to the client");
        }
        match questions.iter().try_for_each(|(_, question)| self.check_question(question)) {
            Ok(()) => Failure::of(FailureKind::Input { questions, state: None, memo: Some(memo.into()) }),
            Err(failure) => failure,
        }
    }

    /// What the client has answered under this key. Only one on a session can answer with an error.
    pub fn answer(&self, key: &str) -> Option<Result<Json, RpcError>> {
        let answer = self.request().answers.get(key).filter(|_| key != MEMO)?;
        let error = answer.to_object().and_then(|answer| answer.read(MEMO));
        Some(error.map_or_else(|| Ok(answer.clone()), Err))
    }

    /// What the last [`ask`](Self::ask) of this call was given.
    pub fn memo(&self) -> Option<&Json> {
        self.request().answers.get(MEMO)
    }
}

impl NotificationContext {
    /// The sender's session. A stateless HTTP request has none.
    pub fn session(&self) -> Option<SessionHandle> {
        self.1.as_ref().cloned()
    }
}

impl SessionHandle {
    pub(in crate::server) fn of(service: &Service, session: &Arc<SharedSession>) -> Option<Self> {
        let stays = !matches!(session.kind, SessionKind::Request | SessionKind::OneShot);
        stays.then(|| Self { service: Arc::downgrade(&service.0), session: Arc::clone(session) })
    }

    /// Tells this client alone, if it has asked to hear of this. It never waits.
    pub fn notify(&self, notification: &Notification) {
        if let Some(service) = self.service.upgrade().map(Service) {
            self.session.update(&service, |state| state.machine.notify(&service.0.identity, notification));
        }
    }

    /// Asks a question that belongs to no call, and gives the client's answer or error. It fails for a client of
    /// 2026-07-28, and for one that has not offered such questions. Dropping the future withdraws the question.
    pub async fn ask(&self, question: InputRequest) -> Result<Json, RpcError> {
        let failed = |why: &str| RpcError::new(ErrorCode::INTERNAL_ERROR, why);
        let has_left = || failed("the client has left");
        let id = self.update(|state| state.machine.ask_outside_calls(question)).ok_or_else(has_left)?;
        let open = OpenQuestion(self, id.map_err(|why| failed(&why.message()))?);
        poll_fn(|task| {
            self.session.with(|state| match state.machine.questions.iter_mut().find(|it| it.id == open.1) {
                Some(question) if question.answer.is_none() && !state.is_closed => {
                    state.outbox.deferred.register(&mut question.waker, task.waker());
                    Poll::Pending
                }
                question => Poll::Ready(question.and_then(|it| it.answer.clone())),
            })
        })
        .await
        .map_or_else(|| Err(has_left()), |answer| answer.map(Json::from))
    }

    /// Whether the client has left, or its session has expired.
    pub fn is_closed(&self) -> bool {
        self.service.strong_count() == 0 || self.session.with(|state| state.is_closed)
    }

    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> Option<T> {
        Some(self.session.update(&Service(self.service.upgrade()?), change))
    }
}

/// Ends the question of this id when it is dropped.
struct OpenQuestion<'a>(&'a SessionHandle, u64);

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        let _dropped_after_unlocking = self.0.update(|state| state.machine.end_question(self.1));
    }
}

impl PartialEq for SessionHandle {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.session, &other.session)
    }
}

impl Eq for SessionHandle {}

impl fmt::Debug for SessionHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SessionHandle").finish_non_exhaustive()
    }
}
