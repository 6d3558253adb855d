//! What a server sends for forwarded calls, kept under the client's lock until each call reads it.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::Arc;
use std::task::{Poll, Waker};

use mcp_proto::client::{CallId, Event, InputId};
use mcp_proto::server::SessionHandle;

use super::State;
use crate::model::{InputRequest, Notification, Progress};
use crate::{Error, ErrorCode, Object, RpcError};

/// Present in a client that a forwarder uses.
#[derive(Default)]
pub(crate) struct Inboxes {
    pub(crate) callers: Callers,
    by_call: BTreeMap<CallId, Inbox>,
    /// The questions that name no call, and are not refused. The core's limit on open inputs bounds them.
    pub(crate) unowned: VecDeque<(InputId, InputRequest)>,
    /// The one of them that has been put to the caller's session, until the server withdraws it.
    pub(crate) asked: Option<InputId>,
    /// The task that puts them there.
    pub(crate) asker: Option<Waker>,
}

/// Who gets a question or a log message that names no call.
#[derive(Default)]
pub(crate) enum Callers {
    /// No forwarder has the client yet.
    #[default]
    Unknown,
    /// There is one caller, once it has sent a request.
    One(Option<Caller>),
    /// With advice for whoever runs the gateway.
    Many(Arc<str>),
}

#[derive(Clone, PartialEq)]
pub(crate) enum Caller {
    Session(SessionHandle),
    Stateless,
}

struct Inbox {
    messages: VecDeque<Message>,
    /// Whether the call's method can end in a question.
    can_ask: bool,
}

pub(crate) enum Message {
    Progress(Progress),
    Notification(Notification),
    Question(InputId, InputRequest),
    Finished(Result<Object, Error>),
}

impl State {
    pub(crate) fn with_inboxes(self) -> Self {
        Self { inboxes: Some(Box::default()), ..self }
    }

    /// Gives the event back unless it is for a forwarded call.
    pub(super) fn sort_into_inboxes(&mut self, event: Event) -> Option<Event> {
        let Some(inboxes) = &mut self.inboxes else { return Some(event) };
        let has = |id: &CallId| inboxes.by_call.contains_key(id);
        let (id, message) = match event {
            Event::Progress(id, progress) if has(&id) => (id, Message::Progress(progress)),
            Event::CallNotification(id, notification) if has(&id) => {
                (id, Message::Notification(notification))
            }
            // A stateless caller can hear a log message only within a call.
            Event::Notification(log @ Notification::Log(_)) if matches!(inboxes.callers, Callers::One(_)) => {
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
                if inboxes.asked.take_if(|asked| *asked == input).is_some() {
                    self.effects.wake(&mut inboxes.asker);
                }
                return Some(event);
            }
            other => return Some(other),
        };
        let (inbox, call) = inboxes.by_call.get_mut(&id).zip(self.calls.get_mut(&id))?;
        if inbox.messages.len() < self.limits.events() || matches!(message, Message::Question(..)) {
            inbox.messages.push_back(message);
        }
        self.effects.wake(&mut call.progress.reader);
        None
    }

    fn on_unowned_question(&mut self, input: InputId, question: InputRequest) -> Option<Event> {
        let inboxes = self.inboxes.as_mut()?;
        if self.plug_ins.as_ref()?.handlers.by_method.contains_key(question.method()) {
            return Some(Event::InputRequested(input, question));
        }
        inboxes.unowned.push_back((input, question));
        self.pass_on_unowned_questions();
        None
    }

    /// Wakes those who may take one, or refuses all if their caller cannot be known.
    pub(crate) fn pass_on_unowned_questions(&mut self) {
        let Some(inboxes) = self.inboxes.as_mut().filter(|inboxes| !inboxes.unowned.is_empty()) else {
            return;
        };
        let Callers::Many(advice) = &inboxes.callers else {
            for call in self.calls.values_mut() {
                self.effects.wake(&mut call.progress.reader);
            }
            return self.effects.wake(&mut inboxes.asker);
        };
        let why = format!(
            "the server has many callers, and does not say which of them its question is for; {advice}"
        );
        self.refuse_unowned_questions(&why);
        self.effects.run_later(move |_| tracing::warn!(target: "mcp", "refused a question: {why}"));
    }

    pub(crate) fn open_inbox(&mut self, id: CallId, can_ask: bool) {
        self.inboxes.get_or_insert_default().by_call.insert(id, Inbox { messages: VecDeque::new(), can_ask });
    }

    /// The call's next message. One that can ask also takes the questions that name no call.
    pub(crate) fn poll_inbox(&mut self, id: CallId, waker: &mut Option<Waker>) -> Poll<Option<Message>> {
        let Some((inboxes, call)) = self.inboxes.as_mut().zip(self.calls.get_mut(&id)) else {
            return Poll::Ready(None);
        };
        let inbox = inboxes.by_call.get_mut(&id);
        let (own, can_ask) =
            inbox.map(|inbox| (inbox.messages.pop_front(), inbox.can_ask)).unwrap_or_default();
        let mut unowned = || inboxes.unowned.pop_front().map(|(input, it)| Message::Question(input, it));
        let message = own.or_else(|| can_ask.then(&mut unowned)?);
        let message = message.or_else(|| call.result.take().map(Message::Finished));
        if message.is_none() {
            mem::swap(&mut call.progress.reader, waker);
            return Poll::Pending;
        }
        Poll::Ready(message)
    }

    /// Ends a forwarded call, and refuses the questions that it has not read.
    pub(crate) fn close_inbox(&mut self, id: CallId) {
        let inbox = self.inboxes.as_mut().and_then(|inboxes| inboxes.by_call.remove(&id));
        for message in inbox.into_iter().flat_map(|inbox| inbox.messages) {
            if let Message::Question(input, _) = message {
                self.refuse(input, "the caller has left");
            }
        }
        self.pass_on_unowned_questions();
    }

    pub(crate) fn refuse_unowned_questions(&mut self, why: &str) {
        let unowned = self.inboxes.as_mut().map(|inboxes| mem::take(&mut inboxes.unowned));
        for (input, _) in unowned.into_iter().flatten() {
            self.refuse(input, why);
        }
    }

    pub(crate) fn refuse(&mut self, input: InputId, why: &str) {
        self.machine.answer(self.now, input, Err(RpcError::new(ErrorCode::INTERNAL_ERROR, why)));
    }
}

impl Inboxes {
    /// Whether a question waits that no call will take.
    pub(crate) fn has_question_outside_calls(&self) -> bool {
        !self.unowned.is_empty() && !self.by_call.values().any(|inbox| inbox.can_ask)
    }
}
