//! Requests whose messages depend on the revision, and the wishes among them that outlive a connection:
//! the log level and the subscription.
//!
//! A session is told each wish once. A stateless server sees the log level on every request, and keeps
//! one `subscriptions/listen` open that is replaced whenever the subscription changes.

use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::vec::Vec;
use core::mem;
use core::time::Duration;

use super::call::{Owner, Stage};
use super::{Engine, Link, Phase};
use crate::client::CallId;
use crate::client::backoff::{Backoff, HEALTHY_LIFETIME};
use crate::client::request::{Action, Options};
use crate::codec::jsonrpc::encode;
use crate::model::names::method;
use crate::model::{LogLevel, Subscription};
use crate::{Error, ErrorKind, Instant, Json, Object};

#[derive(Default)]
pub(super) struct Standing {
    pub(super) log_level: Option<LogLevel>,
    pub(super) retry_at: Option<Instant>,
    /// Tools, prompts and resources.
    lists: [bool; 3],
    uris: BTreeSet<String>,
    /// The filters of extensions.
    extra: Object,
    /// The listen that was acknowledged, and when.
    current: Option<(CallId, Instant)>,
    /// The listen that will replace it.
    opening: Option<CallId>,
    /// The calls that finish with its acknowledgement.
    waiting: Vec<CallId>,
    connected_at: Option<Instant>,
    backoff: Backoff,
}

impl Standing {
    pub(super) fn new(log_level: Option<LogLevel>) -> Self {
        Self { log_level, ..Self::default() }
    }

    /// Gives the part that was new, so that a failure takes back no more.
    fn add(&mut self, changes: &Subscription) -> Subscription {
        let mut lists = lists_of(changes);
        for (wanted, asked) in self.lists.iter_mut().zip(&mut lists) {
            *asked = *asked && !mem::replace(wanted, true);
        }
        changes.extra.iter().for_each(|(name, value)| self.extra.insert(String::from(name), value.clone()));
        let uris = changes.uris().iter().filter(|uri| self.uris.insert((*uri).clone()));
        subscription(lists, uris, &changes.extra)
    }

    pub(super) fn remove(&mut self, changes: &Subscription) {
        self.lists.iter_mut().zip(lists_of(changes)).for_each(|(wanted, dropped)| *wanted &= !dropped);
        for uri in changes.uris() {
            self.uris.remove(uri);
        }
        changes.extra.iter().for_each(|(name, _)| drop(self.extra.remove(name)));
    }

    fn is_subscribed(&self) -> bool {
        self.lists.contains(&true) || !self.uris.is_empty() || !self.extra.is_empty()
    }
}

fn lists_of(changes: &Subscription) -> [bool; 3] {
    [changes.tools, changes.prompts, changes.resources].map(|asked| asked == Some(true))
}

fn subscription<'a>(
    lists: [bool; 3],
    uris: impl Iterator<Item = &'a String>,
    extra: &Object,
) -> Subscription {
    let [tools, prompts, resources] = lists.map(|wanted| wanted.then_some(true));
    let uris = Some(uris.cloned().collect::<Vec<_>>()).filter(|uris| !uris.is_empty());
    Subscription { tools, prompts, resources, uris, extra: extra.clone() }
}

impl Engine {
    /// Gives a parked call its messages, now that the revision is known.
    pub(super) fn dispatch(&mut self, id: CallId) {
        let is_stateless = self.is_stateless();
        let Some(call) = self.calls.get_mut(id).filter(|call| call.stage == Stage::Parked) else { return };
        match call.action.clone() {
            Action::Send(..) => {}
            Action::Connect => {
                let server = self.server.as_ref().map(|server| server.as_object().clone());
                self.finish(id, Ok(server.unwrap_or_default()));
            }
            Action::Ping => {
                call.action = Action::Send(
                    if is_stateless { method::DISCOVER } else { method::PING }.into(),
                    Object::new(),
                );
                self.send_again(id);
            }
            Action::Notify(method, _) if is_stateless && method == method::ROOTS_CHANGED => {
                self.finish(id, Ok(Object::new()))
            }
            Action::Notify(method, params) => {
                let queued = self.queue_notice(|message| encode::invocation(message, &method, &params));
                self.finish(id, queued.map(|()| Object::new()));
            }
            Action::SetLogLevel(level) => {
                self.standing.log_level = Some(level.clone());
                if is_stateless {
                    return self.finish(id, Ok(Object::new()));
                }
                call.action = Action::Send(method::SET_LOG_LEVEL.into(), Object::new().with("level", level));
                self.send_again(id);
            }
            Action::Subscribe(changes) => {
                let added = self.standing.add(&changes);
                call.undo.get_or_insert(added.into());
                self.change_subscription(id, method::SUBSCRIBE, &changes);
            }
            Action::Unsubscribe(changes) => {
                self.standing.remove(&changes);
                self.change_subscription(id, method::UNSUBSCRIBE, &changes);
            }
        }
    }

    fn change_subscription(&mut self, id: CallId, method: &'static str, changes: &Subscription) {
        if self.is_stateless() {
            self.calls.set_stage(id, Stage::Waiting);
            self.standing.waiting.retain(|&waiting| self.calls.get(waiting).is_some());
            self.standing.waiting.push(id);
            self.listen();
        } else if changes.uris().is_empty() {
            self.finish(id, Ok(self.honoured_by_session()));
        } else {
            changes
                .uris()
                .iter()
                .for_each(|uri| self.add_child(id, method, Object::new().with("uri", &**uri), false));
        }
    }

    /// A session acknowledges nothing, but its capabilities say which lists it reports on.
    pub(super) fn honoured_by_session(&self) -> Object {
        let offered = self.server.as_ref().map(|server| server.capabilities().clone()).unwrap_or_default();
        let mut lists = self.standing.lists;
        for (wanted, settings) in lists.iter_mut().zip([offered.tools, offered.prompts, offered.resources]) {
            *wanted &= settings.is_some_and(|settings| settings.read("listChanged") == Some(true));
        }
        Json::from(subscription(lists, self.standing.uris.iter(), &Object::new()))
            .to_object()
            .unwrap_or_default()
    }

    fn listen(&mut self) {
        self.standing.retry_at = None;
        if let Some(outdated) = self.standing.opening.take() {
            self.discard(outdated);
        }
        if !self.standing.is_subscribed() {
            return self.replace_listen(None, Object::new());
        }
        let wanted = subscription(self.standing.lists, self.standing.uris.iter(), &self.standing.extra);
        let action = Action::Send(method::LISTEN.into(), Object::new().with("notifications", wanted));
        self.standing.opening = Some(self.add_call(Owner::Listen, action, Options::default()));
    }

    pub(super) fn on_acknowledged(&mut self, id: CallId, honoured: Object) {
        if self.standing.opening.take_if(|opening| *opening == id).is_some() {
            self.calls.set_deadline(id, self.now + Duration::MAX);
            self.replace_listen(Some(id), honoured);
        }
    }

    /// The old listen ends only now, so that no change falls between the two.
    fn replace_listen(&mut self, new: Option<CallId>, honoured: Object) {
        if let Some((old, _)) = mem::replace(&mut self.standing.current, new.map(|id| (id, self.now))) {
            self.discard(old);
        }
        mem::take(&mut self.standing.waiting)
            .into_iter()
            .for_each(|id| self.finish(id, Ok(honoured.clone())));
    }

    pub(super) fn on_listen_finished(&mut self, id: CallId, result: Result<Object, Error>) {
        if let Some((_, since)) = self.standing.current.take_if(|(current, _)| *current == id) {
            if self.now - since >= HEALTHY_LIFETIME {
                self.standing.backoff = Backoff::default();
            }
        } else if self.standing.opening.take_if(|opening| *opening == id).is_some() {
            let unacknowledged =
                || Error::new(ErrorKind::Protocol, "the server ended the subscription at once");
            let error = result.err().unwrap_or_else(unacknowledged);
            if self.standing.waiting.is_empty() {
                self.warn(error.clone());
            }
            mem::take(&mut self.standing.waiting)
                .into_iter()
                .for_each(|id| self.finish(id, Err(error.clone())));
        }
        self.retry_standing_later();
    }

    fn retry_standing_later(&mut self) {
        let Standing { current: None, opening: None, retry_at: None, .. } = self.standing else { return };
        if self.standing.is_subscribed() {
            let pause = self.standing.backoff.pause(self.retry_after, &mut self.jitter);
            self.standing.retry_at = Some(self.now + pause);
        }
    }

    /// Keeps a subscriber from reconnecting sooner than this.
    #[cfg(feature = "http")]
    pub(in crate::client) fn postpone_standing(&mut self, pause: Duration) {
        self.standing.retry_at = self.standing.retry_at.map(|at| at.max(self.now + pause));
    }

    pub(super) fn retry_standing(&mut self) {
        match self.phase {
            Phase::Idle if self.standing.is_subscribed() => self.connect(),
            Phase::Ready if self.is_stateless() => self.listen(),
            _ => {}
        }
    }

    /// The connection is gone. A subscriber wants it back even if no call comes.
    pub(super) fn suspend_standing(&mut self) {
        if self.standing.connected_at.take().is_some_and(|since| self.now - since >= HEALTHY_LIFETIME) {
            self.standing.backoff = Backoff::default();
        }
        let listens = [self.standing.current.take().map(|(id, _)| id), self.standing.opening.take()];
        for id in listens.into_iter().flatten() {
            self.discard(id);
        }
        for id in self.calls.ids() {
            if self.calls.get(id).is_some_and(|call| call.owner == Owner::Restore) {
                self.discard(id);
            }
        }
        mem::take(&mut self.standing.waiting)
            .into_iter()
            .for_each(|id| self.calls.set_stage(id, Stage::Parked));
        // A plain stream that failed its handshake has no other server behind it.
        if self.link != Link::Stream {
            self.retry_standing_later();
        }
    }

    pub(super) fn restore_standing(&mut self) {
        (self.standing.retry_at, self.standing.connected_at) = (None, Some(self.now));
        if self.is_stateless() {
            return self.listen();
        }
        let has_logs = self.server.as_ref().is_some_and(|server| server.capabilities().logging().is_some());
        let level = self.standing.log_level.clone().filter(|_| has_logs);
        let level = level.map(|level| (method::SET_LOG_LEVEL, Object::new().with("level", level)));
        let uris =
            self.standing.uris.iter().map(|uri| (method::SUBSCRIBE, Object::new().with("uri", &**uri)));
        for (method, params) in level.into_iter().chain(uris).collect::<Vec<_>>() {
            self.add_call(Owner::Restore, Action::Send(method.into(), params), Options::default());
        }
    }
}
