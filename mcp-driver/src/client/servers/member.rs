//! One entry of a set: a client, joined to the tracker that decides what to ask of it.

use std::hash::{BuildHasher, RandomState};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use mcp_proto::client::catalogue::{Step, Tracker};

use super::source::Plan;
use super::{Listing, Lists, State, Timing};
use crate::client::timer::Timer;
use crate::config::ServerConfig;
use crate::shared::SharedClient;
use crate::sync::catch_panic;
use crate::{Call, Client, ClientBuilder, Error, ErrorKind, Instant, Notifications, Object, Runtime};

/// After this many, the other members get their turn.
const NOTIFICATIONS_AT_ONCE: usize = 4096;

pub(super) struct Member {
    pub(super) plan: Arc<Plan>,
    pub(super) listing: Arc<Listing>,
    /// The error says why the entry has no client.
    running: Result<Running, Error>,
}

struct Running {
    tracker: Tracker,
    /// That of the tracker when the listing was made.
    version: u64,
    client: Client,
    notifications: Notifications,
    calls: Vec<(Step, Call<Object>)>,
    timer: MemberTimer,
}

/// A client's timer, run by the set's task. It outlives its member until the client has closed.
pub(super) struct MemberTimer {
    client: SharedClient,
    timer: Timer,
    waker: Arc<MemberWaker>,
    /// When to come back unless woken. `None` once the client has closed.
    pub(super) next: Option<Instant>,
}

/// Wakes the set's task, and tells it which member to look at.
struct MemberWaker {
    is_woken: AtomicBool,
    task: Waker,
}

/// What it takes to make a member.
pub(super) struct Factory {
    pub(super) builder: ClientBuilder,
    pub(super) runtime: Arc<dyn Runtime>,
    pub(super) timing: Timing,
}

impl Factory {
    /// `task` wakes the set's task.
    pub(super) fn member(&self, plan: Arc<Plan>, task: &Waker) -> Member {
        let running = match &plan.server {
            Some(Ok(server)) => self.running(server, task),
            Some(Err(error)) => Err(error.clone()),
            None => Err(Error::new(ErrorKind::Invalid, format!("the server {:?} is disabled", plan.name))),
        };
        Member { listing: listing(&plan, &running), plan, running }
    }

    fn running(&self, server: &ServerConfig, task: &Waker) -> Result<Running, Error> {
        let (builder, target) = (self.builder.clone().for_server(server), self.builder.target_of(server));
        let (client, timer) = catch_panic(|| builder.build_with_timer(self.runtime.clone(), target))
            .unwrap_or_else(|| Err(Error::new(ErrorKind::Invalid, "the HTTP client panicked")))?;
        let waker = Arc::new(MemberWaker { is_woken: true.into(), task: task.clone() });
        Ok(Running {
            tracker: Tracker::new(server.clone(), self.timing.clone(), RandomState::new().hash_one(0)),
            version: 0,
            notifications: client.notifications(),
            calls: Vec::new(),
            timer: MemberTimer { client: client.shared().clone(), timer, waker, next: Some(Instant::ZERO) },
            client,
        })
    }
}

impl Member {
    pub(super) fn client(&self) -> Result<Client, Error> {
        self.running.as_ref().map(|running| running.client.clone()).map_err(Error::clone)
    }

    pub(super) fn tracker(&self) -> Option<&Tracker> {
        self.running.as_ref().ok().map(|running| &running.tracker)
    }

    /// Gives the tracker an input, after the client's pending results and notifications.
    pub(super) fn update_tracker<T>(
        &mut self,
        now: Instant,
        input: impl FnOnce(&mut Tracker) -> T,
    ) -> Option<T> {
        let running = self.running.as_mut().ok()?;
        running.timer.waker.is_woken.store(true, Ordering::Release);
        running.receive(now);
        Some(input(&mut running.tracker))
    }

    /// Does what is due, and says whether the listing has changed.
    pub(super) fn poll(&mut self, now: Instant) -> bool {
        let Ok(running) = &mut self.running else { return false };
        if !running.timer.take_wakeup(now) && running.tracker.poll_timeout().is_none_or(|at| at > now) {
            return false;
        }
        running.timer.handle_timeout();
        running.receive(now);
        running.send(now);
        let version = std::mem::replace(&mut running.version, running.tracker.version());
        let has_changed = version != running.version || running.tracker.state() != self.listing.state;
        if has_changed {
            self.listing = listing(&self.plan, &self.running);
        }
        has_changed
    }

    /// When to poll again unless woken.
    pub(super) fn next(&self) -> Option<Instant> {
        let running = self.running.as_ref().ok()?;
        running.timer.next.into_iter().chain(running.tracker.poll_timeout()).min()
    }

    /// Lets go of the client, which closes once the application has no call and no clone of it left.
    pub(super) fn retire(self) -> Option<MemberTimer> {
        self.running.ok().map(|running| running.timer)
    }

    /// Goes on from where the member that it replaces was.
    pub(super) fn take_over(&mut self, now: Instant, old: &Self) {
        if let (Ok(running), Some(old)) = (&mut self.running, old.tracker()) {
            running.tracker.take_over(now, old);
            self.listing = listing(&self.plan, &self.running);
        }
    }
}

impl Running {
    /// Results are collected first and handed over last, so that whatever happened before one is known by then.
    fn receive(&mut self, now: Instant) {
        let waker = Waker::from(self.timer.waker.clone());
        let cx = &mut Context::from_waker(&waker);
        let mut results = Vec::new();
        self.calls.retain_mut(|(step, call)| {
            let Poll::Ready(result) = Pin::new(call).poll(cx) else { return true };
            results.push((*step, result));
            false
        });
        self.client.shared().read(|state| {
            state.link = Some(state.machine.link());
            self.tracker.handle_client(now, &state.machine);
        });
        let mut count = 0;
        while let Poll::Ready(Some(notification)) = self.notifications.poll_next(cx) {
            self.tracker.handle_notification(now, &notification);
            count += 1;
            if count == NOTIFICATIONS_AT_ONCE {
                waker.wake_by_ref();
                break;
            }
        }
        for (step, result) in results {
            self.tracker.handle_result(now, step, result);
        }
    }

    fn send(&mut self, now: Instant) {
        while let Some((step, request)) = self.tracker.poll_request(now) {
            match self.client.start(request) {
                Ok(call) => self.calls.push((step, call)),
                Err(error) => self.tracker.handle_result(now, step, Err(error)),
            }
            // The call has yet to be polled.
            self.timer.waker.wake_by_ref();
        }
    }
}

impl MemberTimer {
    /// Runs the timer of a client that has left the set.
    pub(super) fn poll(&mut self, now: Instant) {
        if self.take_wakeup(now) {
            self.client.read(|state| state.link = None);
            self.handle_timeout();
        }
    }

    pub(super) fn close(&self) {
        self.client.close(None);
    }

    /// Whether it was woken since the last call, or its deadline has come.
    fn take_wakeup(&self, now: Instant) -> bool {
        self.waker.is_woken.swap(false, Ordering::AcqRel) || self.next.is_some_and(|at| at <= now)
    }

    fn handle_timeout(&mut self) {
        self.next = self.timer.handle_timeout(&Context::from_waker(&self.waker.clone().into()));
    }
}

impl Wake for MemberWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.is_woken.store(true, Ordering::Release);
        self.task.wake_by_ref();
    }
}

fn listing(plan: &Plan, running: &Result<Running, Error>) -> Arc<Listing> {
    let (name, config) = (plan.name.clone(), plan.server.clone().and_then(Result::ok));
    let (state, last_error, info, lists) = match running {
        Ok(Running { tracker, .. }) => (
            tracker.state(),
            tracker.last_error().cloned(),
            tracker.server().cloned(),
            tracker.lists().clone(),
        ),
        Err(_) if plan.server.is_none() => (State::Disabled, None, None, Lists::default()),
        Err(error) => (State::Failed, Some(error.clone()), None, Lists::default()),
    };
    Arc::new(Listing { name, state, last_error, config, info, lists })
}
