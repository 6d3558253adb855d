//! The log level and the subscription, which are restored after each reconnect.
//!
//! A session is told each setting once (2025-11-25 server/resources, "Subscriptions"). A stateless server
//! sees the log level on every request, and keeps one `subscriptions/listen` open, which is replaced whenever
//! the subscription changes (2026-07-28 basic/patterns/subscriptions).

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::vec::Vec;
use core::mem;
use core::time::Duration;

use super::call::{Owner, Stage};
use super::{Engine, Listening, Phase, TransportKind};
use crate::client::action::Action;
use crate::client::backoff::{Backoff, HEALTHY_LIFETIME};
use crate::client::request::Options;
use crate::client::{CallId, Event};
use crate::model::names::method;
use crate::model::{LogLevel, Notification, Subscription, task};
use crate::{Error, ErrorKind, Instant, Json, Object};

#[derive(Default)]
pub(super) struct Subscriptions {
    pub(super) log_level: Option<LogLevel>,
    pub(super) retry_at: Option<Instant>,
    /// What the `subscribe` calls that succeeded asked for.
    confirmed: Topics,
    /// What each open `subscribe` asks for. It is kept apart so that a failure takes back nothing else.
    pending: BTreeMap<CallId, Topics>,
    /// The listen that was acknowledged, and when.
    current: Option<(CallId, Instant)>,
    /// The lists that the server agreed to report on it.
    acknowledged: [bool; 3],
    /// The listen that will replace it.
    opening: Option<CallId>,
    /// The calls that finish with its acknowledgement.
    waiting: Vec<CallId>,
    connected_at: Option<Instant>,
    backoff: Backoff,
}

/// A [`Subscription`] as a set.
#[derive(Clone, Default)]
struct Topics {
    /// Tools, prompts and resources.
    lists: [bool; 3],
    uris: BTreeSet<String>,
    task_ids: BTreeSet<String>,
    /// The filters of extensions.
    extra: Object,
}

impl Subscriptions {
    pub(super) fn new(log_level: Option<LogLevel>) -> Self {
        Self { log_level, ..Self::default() }
    }

    /// Keeps or forgets what a call asked for. It does nothing for a call that is no `subscribe`.
    pub(super) fn finish_subscribe(&mut self, id: CallId, has_succeeded: bool) {
        if let Some(topics) = self.pending.remove(&id).filter(|_| has_succeeded) {
            self.confirmed.add(&topics);
        }
    }

    /// The state of a stateless server's listen, and the lists that it reports on.
    pub(super) fn listening(&self) -> (Listening, [bool; 3]) {
        let listening = match (self.current, self.opening) {
            (Some(_), _) => Listening::Yes,
            (None, Some(_)) => Listening::Opening,
            (None, None) => Listening::No,
        };
        (listening, self.acknowledged)
    }

    fn unsubscribe(&mut self, topics: &Topics) {
        for held in self.pending.values_mut().chain([&mut self.confirmed]) {
            held.remove(topics);
        }
    }

    /// All that the server is to report.
    fn wanted(&self) -> Topics {
        let mut wanted = self.confirmed.clone();
        for topics in self.pending.values() {
            wanted.add(topics);
        }
        wanted
    }

    fn is_subscribed(&self) -> bool {
        self.pending.values().chain([&self.confirmed]).any(|topics| !topics.is_empty())
    }
}

impl Topics {
    fn add(&mut self, other: &Self) {
        for (held, added) in self.lists.iter_mut().zip(other.lists) {
            *held |= added;
        }
        self.uris.extend(other.uris.iter().cloned());
        self.task_ids.extend(other.task_ids.iter().cloned());
        for (name, value) in other.extra.iter() {
            self.extra.insert(String::from(name), value.clone());
        }
    }

    fn remove(&mut self, other: &Self) {
        for (held, removed) in self.lists.iter_mut().zip(other.lists) {
            *held &= !removed;
        }
        for uri in &other.uris {
            self.uris.remove(uri);
        }
        for id in &other.task_ids {
            self.task_ids.remove(id);
        }
        for (name, _) in other.extra.iter() {
            self.extra.remove(name);
        }
    }

    fn is_empty(&self) -> bool {
        !self.lists.contains(&true)
            && self.uris.is_empty()
            && self.task_ids.is_empty()
            && self.extra.is_empty()
    }
}

impl From<&Subscription> for Topics {
    fn from(changes: &Subscription) -> Self {
        let mut extra = changes.extra.clone();
        let task_ids: Option<Vec<String>> = extra.read(task::FILTER);
        if task_ids.is_some() {
            extra.remove(task::FILTER);
        }
        Self {
            lists: [changes.tools, changes.prompts, changes.resources].map(|asked| asked == Some(true)),
            uris: changes.uris().iter().cloned().collect(),
            task_ids: task_ids.into_iter().flatten().collect(),
            extra,
        }
    }
}

impl From<Topics> for Subscription {
    fn from(Topics { lists, uris, task_ids, mut extra }: Topics) -> Self {
        if !task_ids.is_empty() {
            extra.insert(task::FILTER, task_ids.into_iter().map(Json::from).collect::<Vec<_>>());
        }
        let [tools, prompts, resources] = lists.map(|wanted| wanted.then_some(true));
        let uris = (!uris.is_empty()).then(|| uris.into_iter().collect());
        Self { tools, prompts, resources, uris, extra }
    }
}

impl Engine {
    pub(super) fn subscribe(&mut self, id: CallId, changes: &Subscription) {
        self.subscriptions.pending.entry(id).or_insert_with(|| Topics::from(changes));
        self.change_subscription(id, method::SUBSCRIBE, changes);
    }

    pub(super) fn unsubscribe(&mut self, id: CallId, changes: &Subscription) {
        self.subscriptions.unsubscribe(&Topics::from(changes));
        self.change_subscription(id, method::UNSUBSCRIBE, changes);
    }

    fn change_subscription(&mut self, id: CallId, method: &'static str, changes: &Subscription) {
        if self.is_stateless() {
            self.calls.set_stage(id, Stage::Waiting);
            self.subscriptions.waiting.retain(|&waiting| self.calls.get(waiting).is_some());
            self.subscriptions.waiting.push(id);
            self.listen();
        } else if changes.uris().is_empty() {
            self.finish(id, Ok(self.honoured_by_session()));
        } else {
            for uri in changes.uris() {
                self.add_child(id, method, Object::new().with("uri", &**uri), false);
            }
        }
    }

    /// A session acknowledges nothing, but its capabilities say which lists it reports on.
    pub(super) fn honoured_by_session(&self) -> Object {
        let offered = self.server.as_ref().map(|server| server.capabilities().clone()).unwrap_or_default();
        let mut topics = Topics { extra: Object::new(), ..self.subscriptions.wanted() };
        let settings = [offered.tools, offered.prompts, offered.resources];
        for (wanted, settings) in topics.lists.iter_mut().zip(settings) {
            *wanted &= settings.is_some_and(|settings| settings.read("listChanged") == Some(true));
        }
        Json::from(Subscription::from(topics)).to_object().unwrap_or_default()
    }

    fn listen(&mut self) {
        self.subscriptions.retry_at = None;
        if let Some(outdated) = self.subscriptions.opening.take() {
            self.discard(outdated);
        }
        if !self.subscriptions.is_subscribed() {
            return self.replace_listen(None, Object::new());
        }
        let wanted = Subscription::from(self.subscriptions.wanted());
        let action = Action::Send(method::LISTEN.into(), Object::new().with("notifications", wanted));
        self.subscriptions.opening = Some(self.add_call(Owner::Listen, action, Options::default()));
    }

    pub(super) fn on_acknowledged(&mut self, id: CallId, honoured: Object) {
        #[cfg(feature = "tasks")]
        if let Some(served) = self.call_served_by(id) {
            return self.on_task_acknowledged(id, served, &honoured);
        }
        if self.subscriptions.opening.take_if(|opening| *opening == id).is_some() {
            self.calls.set_deadline(id, self.now + Duration::MAX);
            self.subscriptions.acknowledged = Topics::from(&Subscription::from(honoured.clone())).lists;
            if self.subscriptions.current.is_none() {
                self.report_possible_changes();
            }
            self.replace_listen(Some(id), honoured);
        }
    }

    /// Tells a subscriber that all it follows may have changed, now that notifications can arrive again.
    ///
    /// No server repeats what it would have sent while nothing was listening, and it may be another process.
    pub(in crate::client) fn report_possible_changes(&mut self) {
        let Topics { lists, uris, .. } = self.subscriptions.confirmed.clone();
        let changes = [
            Notification::tools_changed(),
            Notification::prompts_changed(),
            Notification::resources_changed(),
        ];
        let changes = changes.into_iter().zip(lists).filter_map(|(change, wanted)| wanted.then_some(change));
        for change in changes.chain(uris.into_iter().map(Notification::resource_updated)) {
            self.emit(Event::Notification(change));
        }
    }

    /// The old listen ends only now, so that no change falls between the two.
    fn replace_listen(&mut self, new: Option<CallId>, honoured: Object) {
        if let Some((old, _)) = mem::replace(&mut self.subscriptions.current, new.map(|id| (id, self.now))) {
            self.discard(old);
        }
        for id in mem::take(&mut self.subscriptions.waiting) {
            self.finish(id, Ok(honoured.clone()));
        }
    }

    pub(super) fn on_listen_finished(&mut self, id: CallId, result: Result<Object, Error>) {
        // A listen that the connection takes with it comes back with the connection.
        if self.subscriptions.waiting.is_empty() && matches!(self.phase, Phase::Ready) {
            match &result {
                Ok(_) => self.watch_reconnect(None, &"the server ended the subscription"),
                Err(error) => self.watch_reconnect(None, error),
            }
        }
        if let Some((_, since)) = self.subscriptions.current.take_if(|(current, _)| *current == id) {
            if self.now - since >= HEALTHY_LIFETIME {
                self.subscriptions.backoff = Backoff::default();
            }
        } else if self.subscriptions.opening.take_if(|opening| *opening == id).is_some() {
            let unacknowledged =
                || Error::new(ErrorKind::Protocol, "the server ended the subscription at once");
            let error = result.err().unwrap_or_else(unacknowledged);
            if self.subscriptions.waiting.is_empty() {
                self.warn(error.clone());
            }
            for id in mem::take(&mut self.subscriptions.waiting) {
                self.finish(id, Err(error.clone()));
            }
        }
        self.retry_subscriptions_later();
    }

    fn retry_subscriptions_later(&mut self) {
        let Subscriptions { current: None, opening: None, retry_at: None, .. } = self.subscriptions else {
            return;
        };
        if self.subscriptions.is_subscribed() {
            let pause = self.subscriptions.backoff.pause(self.retry_after, &mut self.jitter);
            self.subscriptions.retry_at = Some(self.now + pause);
        }
    }

    #[cfg(feature = "http")]
    pub(in crate::client) fn is_subscribed(&self) -> bool {
        self.subscriptions.is_subscribed()
    }

    /// Sends a ping that no call of the application waits for.
    #[cfg(feature = "http")]
    pub(in crate::client) fn ping(&mut self, timeout: Duration) {
        let options = Options { timeout: Some(timeout), ..Options::default() };
        self.add_call(Owner::Background, Action::Send(method::PING.into(), Object::new()), options);
    }

    /// Keeps a subscriber from reconnecting sooner than this.
    #[cfg(feature = "http")]
    pub(in crate::client) fn postpone_subscriptions(&mut self, pause: Duration) {
        self.subscriptions.retry_at = self.subscriptions.retry_at.map(|at| at.max(self.now + pause));
    }

    pub(super) fn retry_subscriptions(&mut self) {
        match self.phase {
            Phase::Idle if self.subscriptions.is_subscribed() => self.connect(),
            Phase::Ready if self.is_stateless() => self.listen(),
            _ => {}
        }
    }

    /// The connection is gone. A subscriber wants it back even if no call comes.
    pub(super) fn suspend_subscriptions(&mut self) {
        if self.subscriptions.connected_at.take().is_some_and(|since| self.now - since >= HEALTHY_LIFETIME) {
            self.subscriptions.backoff = Backoff::default();
        }
        let listens =
            [self.subscriptions.current.take().map(|(id, _)| id), self.subscriptions.opening.take()];
        for id in listens.into_iter().flatten() {
            self.discard(id);
        }
        for id in self.calls.ids() {
            if self.calls.get(id).is_some_and(|call| call.owner == Owner::Background) {
                self.discard(id);
            }
        }
        for id in mem::take(&mut self.subscriptions.waiting) {
            self.calls.set_stage(id, Stage::AwaitingRevision);
        }
        // A plain stream that failed its handshake has no other server behind it.
        if self.transport != TransportKind::Stream {
            self.retry_subscriptions_later();
        }
    }

    pub(super) fn restore_subscriptions(&mut self) {
        (self.subscriptions.retry_at, self.subscriptions.connected_at) = (None, Some(self.now));
        if self.is_stateless() {
            return self.listen();
        }
        let has_logs = self.server.as_ref().is_some_and(|server| server.capabilities().logging().is_some());
        let level = self.subscriptions.log_level.clone().filter(|_| has_logs);
        let level = level.map(|level| (method::SET_LOG_LEVEL, Object::new().with("level", level)));
        let uris = self.subscriptions.wanted().uris.into_iter();
        let uris = uris.map(|uri| (method::SUBSCRIBE, Object::new().with("uri", uri)));
        for (method, params) in level.into_iter().chain(uris) {
            self.add_call(Owner::Background, Action::Send(method.into(), params), Options::default());
        }
        // Our own calls are sent first, so whatever the application now reads again is already followed.
        self.report_possible_changes();
    }
}
