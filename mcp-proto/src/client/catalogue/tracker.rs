//! Deciding when a server is connected to, subscribed to and asked for a list.

use core::time::Duration;

use super::freshness::{ChangeSignal, Timing, UNREPORTED_TTL};
use super::slot::{Attempt, Slot};
use super::subscriber::Subscriber;
use super::{List, Lists};
use crate::client::backoff::{Backoff, Jitter};
use crate::client::server_config::ServerConfig;
use crate::client::{Client, Link, Request};
use crate::model::{Feature, Notification, ServerInfo};
use crate::{Error, ErrorCode, ErrorKind, Instant, Object};

/// Keeps the lists of one server up to date.
///
/// It follows a list from the first time that someone [needs](Self::need) it. From then on it fetches the list
/// when it is needed and stale, and unasked after a notification, a lost connection or a failure.
///
/// | Out | In |
/// |---|---|
/// | [`poll_request`](Self::poll_request), to be sent by the client | [`handle_result`](Self::handle_result) |
/// | [`poll_timeout`](Self::poll_timeout), when to poll again | [`handle_client`](Self::handle_client), [`handle_notification`](Self::handle_notification) |
#[derive(Debug)]
pub struct Tracker {
    config: ServerConfig,
    timing: Timing,
    lists: Lists,
    slots: [Slot; 4],
    link: Link,
    server: Option<ServerInfo>,
    last_error: Option<Error>,
    is_connecting: bool,
    subscriber: Subscriber,
    failures: Backoff,
    jitter: Jitter,
    version: u64,
}

/// How a server is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// Its entry is switched off.
    Disabled,
    /// Nobody has needed it yet.
    Idle,
    /// It is being connected to, or a list is being fetched for the first time.
    Connecting,
    /// It is connected.
    Ready,
    /// Its entry is wrong, or the last attempt to connect or to fetch a list failed.
    Failed,
}

/// Names a request of a [`Tracker`] until its result is back.
#[derive(Clone, Copy, Debug)]
pub struct Step(Purpose);

#[derive(Clone, Copy, Debug)]
enum Purpose {
    Connect,
    Subscribe,
    Fetch(List),
}

/// What someone who needs a list has to wait for.
#[derive(Clone, Copy, Debug)]
pub struct Wait {
    list: List,
    /// How many attempts have to have ended.
    attempts: u64,
    until: Instant,
}

impl Tracker {
    /// A tracker that follows nothing yet. `seed` spreads its retries.
    pub fn new(config: ServerConfig, timing: Timing, seed: u64) -> Self {
        Self {
            config,
            timing,
            lists: Lists::default(),
            slots: Default::default(),
            link: Link::default(),
            server: None,
            last_error: None,
            is_connecting: false,
            subscriber: Subscriber::default(),
            failures: Backoff::default(),
            jitter: Jitter(seed),
            version: 0,
        }
    }

    /// Follows the lists that `old` did, and shows its items until they are fetched again. So a changed entry
    /// whose server has the same tools changes no tool.
    pub fn take_over(&mut self, now: Instant, old: &Self) {
        self.lists = old.lists.clone();
        self.lists.set_tools(old.lists.tools().into(), &self.config);
        self.slots.iter_mut().for_each(|slot| slot.is_inherited = true);
        for list in List::ALL.into_iter().filter(|&list| old.slot(list).is_followed) {
            self.need(now, list);
        }
    }

    /// The lists. Those of a server that cannot be reached are empty.
    pub fn lists(&self) -> &Lists {
        &self.lists
    }

    /// What the server last said of itself.
    pub fn server(&self) -> Option<&ServerInfo> {
        self.server.as_ref()
    }

    /// The last failure or lost connection. It stays when the server has recovered.
    pub fn last_error(&self) -> Option<&Error> {
        self.last_error.as_ref()
    }

    /// How the server is doing.
    pub fn state(&self) -> State {
        let followed = || self.slots.iter().filter(|slot| slot.is_followed);
        match (self.link.is_ready, followed().next()) {
            _ if followed().any(|slot| slot.retry_at.is_some()) => State::Failed,
            (true, _) if followed().all(|slot| slot.attempts_ended > 0) => State::Ready,
            (false, None) if self.last_error.is_some() => State::Failed,
            (false, None) => State::Idle,
            _ => State::Connecting,
        }
    }

    /// Grows whenever the lists, the last error or what the server says of itself change.
    pub fn version(&self) -> u64 {
        self.version
    }

    fn slot(&self, list: List) -> &Slot {
        &self.slots[list as usize]
    }
}

/// Those who use the lists.
impl Tracker {
    /// Says that someone is about to use a list, and gives what they should wait for, if anything.
    ///
    /// Nobody waits for a server that failed or was too slow last time.
    pub fn need(&mut self, now: Instant, list: List) -> Option<Wait> {
        let change_signal = self.change_signal(list);
        let slot = &mut self.slots[list as usize];
        slot.is_followed = true;
        let is_fresh = slot.fetched.is_some_and(|(at, hint)| now < at + self.timing.ttl(hint, change_signal));
        if is_fresh || slot.retry_at.is_some_and(|at| now < at) {
            return None;
        }
        let &mut Attempt { began, is_outdated, .. } = slot.begin(now);
        if is_outdated {
            slot.due = Some(now);
        }
        let attempts = slot.attempts_ended + 1 + u64::from(is_outdated);
        let wait = Wait { list, attempts, until: began + self.timing.max_wait };
        self.waits_until(now, wait).map(|_| wait)
    }

    /// The time at which a wait ends at the latest, or `None` if it is over.
    pub fn waits_until(&self, now: Instant, wait: Wait) -> Option<Instant> {
        let slot = self.slot(wait.list);
        let is_worth_it = slot.retry_at.is_none() && !slot.is_slow;
        (is_worth_it && slot.attempts_ended < wait.attempts && now < wait.until).then_some(wait.until)
    }

    /// Takes the error of a call that was made by a list. Some show that the list is stale, or the server gone
    /// (2026-07-28 server/utilities/caching, "Freshness Calculation").
    pub fn handle_call_error(&mut self, now: Instant, list: List, error: &Error) {
        let is_unknown =
            matches!(error.code(), Some(ErrorCode::METHOD_NOT_FOUND | ErrorCode::INVALID_PARAMS));
        if is_unknown || is_unreachable(error) {
            self.invalidate(now, list);
        }
    }
}

/// The client.
impl Tracker {
    /// Looks at the client. Call it before the other inputs whenever [`Client::link`] has changed.
    pub fn handle_client(&mut self, now: Instant, client: &Client) {
        let old = core::mem::replace(&mut self.link, client.link());
        if self.link.losses != old.losses {
            self.last_error = client.last_loss();
            self.version += 1;
        }
        let is_new = self.link.connections != old.connections;
        if is_new {
            self.server = client.server().cloned();
            self.subscriber.start_over(now);
            self.version += 1;
        }
        // Other headers may be another user's (2026-07-28 server/utilities/caching, "Cache Scope Field").
        let has_other_headers = self.link.header_changes != old.header_changes;
        let is_all_stale = is_new || self.link.is_ready != old.is_ready || has_other_headers;
        for list in List::ALL {
            if is_all_stale || self.link.reported_lists[list.topic()] != old.reported_lists[list.topic()] {
                self.invalidate(now, list);
            }
            // The client found the server by itself, so there is no reason to wait out the pause.
            let slot = &mut self.slots[list as usize];
            slot.is_inherited |= has_other_headers;
            if is_new && slot.retry_at.is_some() && slot.attempt.is_none() {
                slot.due = Some(now);
            }
        }
    }

    /// Takes one of the client's notifications.
    pub fn handle_notification(&mut self, now: Instant, notification: &Notification) {
        match notification {
            Notification::ToolsChanged(_) => self.invalidate(now, List::Tools),
            Notification::PromptsChanged(_) => self.invalidate(now, List::Prompts),
            Notification::ResourcesChanged(_) => {
                self.invalidate(now, List::Resources);
                self.invalidate(now, List::ResourceTemplates);
            }
            _ => {}
        }
    }

    /// The next request for the client to send.
    pub fn poll_request(&mut self, now: Instant) -> Option<(Step, Request<Object>)> {
        let subscribe = |changes| (Step(Purpose::Subscribe), Request::subscribe(changes).expecting());
        if let Some(changes) = self.subscriber.poll_retry(now, self.topics()) {
            return Some(subscribe(changes));
        }
        for slot in self.slots.iter_mut().filter(|slot| slot.next_start().is_some_and(|at| at <= now)) {
            slot.begin(now);
        }
        while let Some(list) = List::ALL.into_iter().find(|&list| self.slot(list).is_unsent()) {
            if self.is_connecting {
                return None;
            }
            if !self.link.is_ready {
                self.is_connecting = true;
                return Some((Step(Purpose::Connect), Request::connect().expecting()));
            }
            if let Some(changes) = self.subscriber.poll_new(now, self.topics()) {
                return Some(subscribe(changes));
            }
            let will_be_notified =
                self.is_promised(list) && (self.subscriber.is_asking || self.link.is_opening);
            if will_be_notified && self.subscriber.listen_by.is_some() {
                return None;
            }
            if self.may_ask_for(list) {
                self.slots[list as usize].begin(now).is_sent = true;
                return Some((Step(Purpose::Fetch(list)), list.request()));
            }
            self.on_fetched(now, list, no_items());
        }
        None
    }

    /// Takes the result of a request.
    pub fn handle_result(&mut self, now: Instant, step: Step, result: Result<Object, Error>) {
        match (step.0, result) {
            (Purpose::Connect, result) => {
                self.is_connecting = false;
                // A server that dies after each handshake must not be started again without a pause.
                let gone = || Error::new(ErrorKind::Disconnected, "the connection was lost at once");
                let lost = (!self.link.is_ready).then(|| self.last_error.clone().unwrap_or_else(gone));
                if let Some(error) = result.err().or(lost) {
                    self.on_failed(now, None, error);
                }
            }
            (Purpose::Subscribe, result) => {
                self.subscriber.handle_result(now, result.err(), &mut self.jitter)
            }
            (Purpose::Fetch(list), Ok(result)) => self.on_fetched(now, list, result),
            (Purpose::Fetch(list), Err(error)) if self.means_no_such_list(list, &error) => {
                self.on_fetched(now, list, no_items());
            }
            (Purpose::Fetch(list), Err(error)) => self.on_failed(now, Some(list), error),
        }
    }

    /// When [`poll_request`](Self::poll_request) next has to be called.
    pub fn poll_timeout(&self) -> Option<Instant> {
        let listen_by = self.subscriber.listen_by.filter(|_| self.slots.iter().any(Slot::is_unsent));
        self.slots.iter().filter_map(Slot::next_start).chain(listen_by).chain(self.subscriber.retry_at).min()
    }

    fn capability(&self, list: List) -> Option<&Object> {
        list.capability(self.server.as_ref()?.capabilities())
    }

    fn is_promised(&self, list: List) -> bool {
        self.capability(list).is_some_and(|settings| settings.read("listChanged") == Some(true))
    }

    /// A session may use only what was negotiated (2025-11-25 basic/lifecycle, "Operation"), but some servers
    /// forget to declare their tools. A stateless server may have been replaced since it described itself.
    fn may_ask_for(&self, list: List) -> bool {
        let is_stateless =
            self.server.as_ref().is_some_and(|it| it.protocol_version().has(Feature::Stateless));
        list == List::Tools || is_stateless || self.capability(list).is_some()
    }

    fn means_no_such_list(&self, list: List, error: &Error) -> bool {
        error.code() == Some(ErrorCode::METHOD_NOT_FOUND)
            || (error.kind() == ErrorKind::Rpc
                && !error.is_from_handshake()
                && self.capability(list).is_none())
    }

    fn change_signal(&self, list: List) -> ChangeSignal {
        match self.link {
            Link { reported_lists, .. } if reported_lists[list.topic()] => ChangeSignal::Notification,
            Link { is_stream: true, .. } => ChangeSignal::EndOfStream,
            _ => ChangeSignal::None,
        }
    }

    /// Which of tools, prompts and resources to subscribe to now.
    fn topics(&self) -> [bool; 3] {
        let mut topics = [false; 3];
        for list in List::ALL {
            topics[list.topic()] |=
                self.link.is_ready && self.slot(list).is_followed && self.is_promised(list);
        }
        topics
    }

    fn invalidate(&mut self, now: Instant, list: List) {
        let slot = &mut self.slots[list as usize];
        slot.fetched = None;
        match &mut slot.attempt {
            Some(attempt) => attempt.is_outdated |= attempt.is_sent,
            None if slot.is_followed && slot.retry_at.is_none() => slot.fetch_soon(now, &mut self.jitter),
            None => {}
        }
    }

    fn on_fetched(&mut self, now: Instant, list: List, result: Object) {
        let hint = result.get("ttlMs").filter(|hint| !hint.is_null());
        let hint = hint.map(|_| Duration::from_millis(result.read("ttlMs").unwrap_or(0)));
        let slot = &mut self.slots[list as usize];
        if self.lists.set(list, result, &self.config) {
            slot.refetch_backoff = Backoff::default();
            self.version += 1;
        }
        (slot.retry_at, slot.is_inherited) = (None, false);
        match slot.end(now, &self.timing) {
            Some(Attempt { is_outdated: true, .. }) => slot.fetch_soon(now, &mut self.jitter),
            _ => slot.fetched = Some((now, hint)),
        }
        if self.slots.iter().all(|slot| slot.retry_at.is_none()) {
            self.failures = Backoff::default();
        }
    }

    /// A server that answers keeps the list that it gave before (2026-07-28 server/utilities/caching, "Freshness
    /// Calculation"). One that cannot be reached loses all, as calls would fail too.
    fn on_failed(&mut self, now: Instant, list: Option<List>, error: Error) {
        // A list may need a scope that the others do not.
        let is_forbidden = error.status() == Some(403) && !error.is_from_handshake();
        let is_gone = list.is_none() || is_unreachable(&error) && !is_forbidden;
        if let Some(list) = list.filter(|&list| is_forbidden || self.slot(list).is_inherited) {
            self.lists.set(list, no_items(), &self.config);
        }
        let retry_at = now + self.failures.pause(None, &mut self.jitter);
        for (slot, own) in self.slots.iter_mut().zip(List::ALL) {
            if Some(own) == list || (is_gone && slot.is_unsent()) {
                slot.end(now, &self.timing);
            } else if !is_gone || !slot.is_followed || slot.attempt.is_some() {
                continue;
            }
            (slot.fetched, slot.retry_at) = (None, Some(retry_at));
            // Another attempt may open a browser for a login, so it waits until someone needs the list.
            slot.due = slot.retry_at.filter(|_| error.kind() != ErrorKind::Unauthorized);
        }
        if is_gone {
            self.lists = Lists::default();
            self.subscriber.start_over(now);
        }
        self.last_error = Some(error);
        self.version += 1;
    }
}

/// The result for a list that the server does not have.
fn no_items() -> Object {
    Object::new().with("ttlMs", UNREPORTED_TTL.as_secs() * 1000)
}

fn is_unreachable(error: &Error) -> bool {
    use ErrorKind::{Connect, Disconnected, Dns, SessionLost, Spawn, Tls, Unauthorized};
    error.is_from_handshake()
        || matches!(error.kind(), Connect | Disconnected | Dns | SessionLost | Spawn | Tls | Unauthorized)
        || (error.rpc().is_none() && matches!(error.status(), Some(404 | 502..=504)))
}
