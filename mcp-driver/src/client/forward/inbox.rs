//! What a server sends for forwarded calls, kept under the client's lock until each call reads it.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::Arc;
use std::task::{Context, Poll};

use mcp_proto::client::{CallId, Event, InputId};

use crate::client::State;
use crate::model::{InputRequest, Notification, Progress};
use crate::{Error, ErrorCode, Object, RpcError};

/// Present in a client that a forwarder uses.
#[derive(Default)]
pub(in crate::client) struct Inboxes {
    /// Whether all that the server sends is for one caller.
    pub(super) has_one_caller: bool,
    pub(super) advice: Arc<str>,
    by_call: BTreeMap<CallId, VecDeque<Message>>,
    /// The questions for that one caller which name no call. The core's limit on open inputs bounds them.
    unowned: VecDeque<(InputId, InputRequest)>,
}

pub(super) enum Message {
    Progress(Progress),
    Notification(Notification),
    Question(InputId, InputRequest),
    Finished(Result<Object, Error>),
}

impl State {
    /// Gives the event back unless it is for a forwarded call.
    pub(in crate::client) fn sort_into_inboxes(&mut self, event: Event) -> Option<Event> {
        let Some(inboxes) = &mut self.inboxes else { return Some(event) };
        let has = |id: &CallId| inboxes.by_call.contains_key(id);
        let (id, message) = match event {
            Event::Progress(id, progress) if has(&id) => (id, Message::Progress(progress)),
            Event::CallNotification(id, notification) if has(&id) => {
                (id, Message::Notification(notification))
            }
            // A stateless caller can hear a log message only within a call.
            Event::Notification(log @ Notification::Log(_)) if inboxes.has_one_caller => {
                match inboxes.by_call.last_key_value() {
                    Some((&id, _)) => (id, Message::Notification(log)),
                    None => return Some(Event::Notification(log)),
                }
            }
            Event::InputRequested(input, question) => match self.machine.input_call(input) {
                Some(call) if has(&call.id()) => (call.id(), Message::Question(input, question)),
                Some(_) => return Some(Event::InputRequested(input, question)),
                None => return self.on_unowned_question(input, question),
            },
            Event::InputWithdrawn(input) => {
                inboxes.unowned.retain(|(held, _)| *held != input);
                return Some(event);
            }
            other => return Some(other),
        };
        let (inbox, mailbox) = inboxes.by_call.get_mut(&id).zip(self.calls.get_mut(&id))?;
        if inbox.len() < self.limits.events() || matches!(message, Message::Question(..)) {
            inbox.push_back(message);
        }
        self.effects.wake(&mut mailbox.progress.reader);
        None
    }

    fn on_unowned_question(&mut self, input: InputId, question: InputRequest) -> Option<Event> {
        let inboxes = self.inboxes.as_mut()?;
        if self.plug_ins.as_ref()?.handlers.by_method.contains_key(question.method()) {
            return Some(Event::InputRequested(input, question));
        }
        if inboxes.has_one_caller {
            inboxes.unowned.push_back((input, question));
            self.calls.values_mut().for_each(|mailbox| self.effects.wake(&mut mailbox.progress.reader));
            return None;
        }
        let why = format!(
            "the server has many callers, and does not say which of them its question is for; {}",
            inboxes.advice
        );
        self.refuse(input, &why);
        self.effects.run_later(move |_| tracing::warn!(target: "mcp", "refused a question: {why}"));
        None
    }

    pub(super) fn open_inbox(&mut self, id: CallId) {
        self.inboxes.get_or_insert_default().by_call.insert(id, VecDeque::new());
    }

    /// Ends a forwarded call, and refuses the questions that it has not read.
    pub(super) fn close_inbox(&mut self, id: CallId) {
        let inbox = self.inboxes.as_mut().and_then(|inboxes| inboxes.by_call.remove(&id));
        for message in inbox.unwrap_or_default() {
            if let Message::Question(input, _) = message {
                self.refuse(input, "the caller has left");
            }
        }
    }

    /// Keeps what one caller was to be asked from reaching the next.
    pub(super) fn refuse_unowned_questions(&mut self) {
        let unowned = self.inboxes.as_mut().map(|inboxes| mem::take(&mut inboxes.unowned));
        unowned.into_iter().flatten().for_each(|(input, _)| self.refuse(input, "the caller has left"));
    }

    pub(super) fn refuse(&mut self, input: InputId, why: &str) {
        self.machine.answer(self.now, input, Err(RpcError::new(ErrorCode::INTERNAL_ERROR, why)));
    }
}

impl super::Client {
    /// The call's next message. With `can_ask` it also takes the questions that name no call.
    pub(super) fn poll_inbox(&self, id: CallId, can_ask: bool, task: &Context<'_>) -> Poll<Option<Message>> {
        let mut waker = Some(task.waker().clone());
        self.shared().read(|state| {
            let Some((inboxes, mailbox)) = state.inboxes.as_mut().zip(state.calls.get_mut(&id)) else {
                return Poll::Ready(None);
            };
            let own = inboxes.by_call.get_mut(&id).and_then(VecDeque::pop_front);
            let mut unowned = || inboxes.unowned.pop_front().map(|(input, it)| Message::Question(input, it));
            let message = own.or_else(|| can_ask.then(&mut unowned)?);
            let message = message.or_else(|| mailbox.result.take().map(Message::Finished));
            if message.is_none() {
                mem::swap(&mut mailbox.progress.reader, &mut waker);
                return Poll::Pending;
            }
            Poll::Ready(message)
        })
    }
}
