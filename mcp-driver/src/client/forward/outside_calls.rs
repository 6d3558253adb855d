//! Questions that a server asks its one caller while no call could carry them, such as its first request for roots.

use std::future::poll_fn;
use std::mem;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use mcp_proto::server::SessionHandle;

use crate::shared::SharedClient;
use crate::shared::inbox::{Caller, Callers, Inboxes};

/// How long a request may go unanswered beside a question before it is taken to wait for that.
const STALL_TIMEOUT: Duration = Duration::from_secs(2);

/// Runs until it is dropped.
pub(super) async fn pass_on(client: SharedClient) {
    loop {
        let caller = wait_for(&client, |inboxes| match &inboxes.callers {
            Callers::One(caller) if inboxes.has_question_outside_calls() => caller.clone(),
            _ => None,
        });
        match caller.await {
            Caller::Session(session) => ask(&client, &session).await,
            Caller::Stateless => hold_for_next_call(&client).await,
        }
    }
}

async fn ask(client: &SharedClient, session: &SessionHandle) {
    let taken = client.read(|state| {
        let inboxes = state.inboxes.as_mut()?;
        inboxes.unowned.pop_front().inspect(|(input, _)| inboxes.asked = Some(*input))
    });
    let Some((input, question)) = taken else { return };
    let answering = async {
        let answer = session.ask(question).await;
        client.feed(|machine, now| machine.answer(now, input, answer));
    };
    first_of(answering, wait_for(client, |inboxes| inboxes.asked.is_none().then_some(()))).await;
}

/// A stateless caller can be asked only in a call. If the server answers no request until it has its answer, that
/// call never comes, so the question is refused once a request has stalled.
async fn hold_for_next_call(client: &SharedClient) {
    let oldest = client.read(|state| state.calls.keys().next().copied());
    client.runtime().sleep_until(client.runtime().now() + STALL_TIMEOUT).await;
    client.update(|state| {
        let is_stalled = oldest.is_some_and(|id| state.calls.contains_key(&id));
        if is_stalled && state.inboxes.as_deref().is_some_and(Inboxes::has_question_outside_calls) {
            state.refuse_unowned_questions("the caller can be asked only by a tool, a prompt or a resource");
        }
    });
}

async fn wait_for<T>(client: &SharedClient, find: impl Fn(&Inboxes) -> Option<T>) -> T {
    poll_fn(|task| {
        let mut waker = Some(task.waker().clone());
        client.read(|state| {
            let inboxes = state.inboxes.get_or_insert_default();
            mem::swap(&mut inboxes.asker, &mut waker);
            find(inboxes).map_or(Poll::Pending, Poll::Ready)
        })
    })
    .await
}

/// Runs both until one ends.
pub(super) async fn first_of(first: impl Future<Output = ()>, second: impl Future<Output = ()>) {
    let (mut first, mut second) = (pin!(first), pin!(second));
    poll_fn(|task| match first.as_mut().poll(task) {
        Poll::Pending => second.as_mut().poll(task),
        ended => ended,
    })
    .await;
}
