use alloc::sync::{Arc, Weak};
use core::fmt;
use core::future::poll_fn;
use core::task::Poll;

use super::{SessionKind, SessionState, SharedSession};
use crate::model::{InputRequest, Notification};
use crate::server::service::{Core, Service};
use crate::{ErrorCode, Json, RpcError};

/// A handle to a client whose session lasts beyond one request: an HTTP session, or a byte stream of any revision. Two
/// handles are equal if they are of the same client.
#[derive(Clone)]
pub struct SessionHandle {
    service: Weak<Core>,
    session: Arc<SharedSession>,
}

impl SessionHandle {
    pub(crate) fn of(service: &Service, session: &Arc<SharedSession>) -> Option<Self> {
        let stays = !matches!(session.kind, SessionKind::Request | SessionKind::OneShot);
        stays.then(|| Self { service: Arc::downgrade(&service.0), session: Arc::clone(session) })
    }

    /// Tells this client alone, if it has asked to hear of this. It never waits.
    pub fn notify(&self, notification: Notification) {
        if let Some(service) = self.service.upgrade().map(Service) {
            self.session.update(&service, |state| state.machine.notify(&service.0.identity, &notification));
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

    fn update<T>(&self, change: impl FnOnce(&mut SessionState) -> T) -> Option<T> {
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
