//! One client: its session, its running handlers and its output, behind one lock.

use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::task::Waker;
use std::sync::{Mutex, MutexGuard, OnceLock};

use super::stream::Streams;
use super::{Caller, Context, Job, NotificationContext, Permit, Service, contain, lock};
use crate::Instant;
use crate::model::Feature;
use crate::server::machine::{Ending, Few, Lane, Output, Session};
use crate::server::{CallId, Event, HttpResponse, Identity, Request};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::server) enum Kind {
    /// One HTTP request without a session. Hanging up cancels it.
    Request,
    /// A Streamable HTTP session. Each request has its own stream, and a call outlives its connection.
    Session,
    /// A legacy HTTP+SSE session, which lasts as long as its one stream.
    Legacy,
    /// A byte stream.
    Pipe,
}

#[derive(Debug)]
pub(in crate::server) struct Link {
    pub(in crate::server) kind: Kind,
    /// The id of the principal that it belongs to.
    pub(in crate::server) owner: Option<String>,
    /// Set once it is in the registry.
    pub(super) key: OnceLock<u128>,
    /// The challenge to send in place of the response, if a handler finds that its caller lacks a scope.
    pub(in crate::server) challenge: OnceLock<HttpResponse>,
    state: Mutex<State>,
}

#[derive(Debug)]
pub(in crate::server) struct State {
    pub(in crate::server) session: Session,
    pub(super) streams: Streams,
    runs: Few<Run>,
    pub(super) last_used: Instant,
    /// Wakes a pipe that has stopped reading.
    pub(super) intake: Option<Waker>,
    /// When the calls of a pipe whose input has ended are given up.
    pub(super) closes_at: Option<Instant>,
    is_winding_down: bool,
    pub(super) is_closed: bool,
}

/// A call that someone waits for.
#[derive(Debug)]
struct Run {
    call: CallId,
    caller: Arc<Caller>,
    /// The call's place among those in flight, while it waits for input. Otherwise its job has it.
    permit: Option<Permit>,
    on_cancel: Few<Waker>,
}

impl Link {
    pub(in crate::server) fn new(
        kind: Kind,
        owner: Option<&str>,
        mut session: Session,
        now: Instant,
    ) -> Arc<Self> {
        session.set_time(now);
        let state = State {
            session,
            streams: Streams::new(kind),
            runs: Few::default(),
            last_used: now,
            intake: None,
            closes_at: None,
            is_winding_down: false,
            is_closed: false,
        };
        Arc::new(Self {
            kind,
            owner: owner.map(Into::into),
            key: OnceLock::new(),
            challenge: OnceLock::new(),
            state: Mutex::new(state),
        })
    }

    pub(in crate::server) fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Lets `feed` hand the session a client's message, and gives the jobs that it starts.
    pub(in crate::server) fn receive(
        self: &Arc<Self>,
        service: &Service,
        now: Instant,
        caller: &Arc<Caller>,
        feed: impl FnOnce(&mut State),
    ) -> Few<Job> {
        let (mut jobs, mut notifications) = (Few::default(), Vec::new());
        let mut state = self.lock();
        state.session.set_time(now);
        state.last_used = state.last_used.max(now);
        feed(&mut state);
        while let Some(event) = state.session.events.pop() {
            match event {
                Event::Request(request) => self.start(service, &mut state, caller, request, &mut jobs),
                Event::Cancelled(call) => state.forget(call),
                Event::Notification(notification) => notifications.push(notification),
            }
        }
        state.deliver(service);
        drop(state);
        for notification in notifications {
            for handler in &service.0.router.on_notification {
                contain(|| handler(&notification, &NotificationContext(Arc::clone(caller))));
            }
        }
        jobs
    }

    /// Makes a change that comes from the server's side, and so starts no handler.
    pub(in crate::server) fn update(&self, service: &Service, change: impl FnOnce(&mut State)) {
        let mut state = self.lock();
        change(&mut state);
        while let Some(event) = state.session.events.pop() {
            if let Event::Cancelled(call) = event {
                state.forget(call);
            }
        }
        state.deliver(service);
        state.intake.take().into_iter().for_each(Waker::wake);
    }

    fn start(
        self: &Arc<Self>,
        service: &Service,
        state: &mut State,
        sender: &Arc<Caller>,
        mut request: Request,
        jobs: &mut Few<Job>,
    ) {
        // A later round belongs to whoever began the call, not to whoever posted the answer.
        let call = request.call;
        let mut run = state.runs.take(|run| run.call == call).unwrap_or_else(|| Run {
            call,
            caller: Arc::clone(sender),
            permit: None,
            on_cancel: Few::default(),
        });
        let mirror = (self.kind == Kind::Request && request.is_stateless).then_some(&run.caller.headers);
        let admitted = service.0.router.route(&request, mirror).and_then(|handler| {
            if request.is_stateless {
                service.unseal(&run.caller, &mut request)?;
            }
            Ok((handler, run.permit.take().map_or_else(|| service.permit(), Ok)?))
        });
        match admitted {
            Ok((handler, permit)) => {
                let cx = Context::new(service.clone(), Arc::clone(self), Arc::clone(&run.caller), request);
                jobs.push(Job::new(cx, handler, permit));
                state.runs.push(run);
            }
            Err(failure) => {
                let identity = &service.0.identity;
                state.session.finish(identity, service.limits(), call, request.fail(identity, failure));
            }
        }
    }

    /// Whether someone waits for the call. If so, `waker` is woken when that ends.
    pub(super) fn is_awaited(&self, call: CallId, waker: Option<&Waker>) -> bool {
        let mut state = self.lock();
        let Some(run) = state.runs.find(|run| run.call == call) else { return false };
        if let Some(waker) = waker.filter(|waker| !run.on_cancel.iter().any(|known| known.will_wake(waker))) {
            run.on_cancel.push(waker.clone());
        }
        true
    }

    /// Ends the link and its calls. What it has said can still be read.
    pub(in crate::server) fn close(&self, service: &Service, why: &str) {
        service.0.registry.remove(self);
        self.update(service, |state| {
            state.session.close(&service.0.identity, why);
            state.is_winding_down = true;
            state.is_closed = true;
        });
    }

    pub(super) fn sweep(&self, service: &Service, now: Instant) {
        let (limits, mut verdict) = (service.limits(), None);
        self.update(service, |state| {
            state.session.handle_timeout(&service.0.identity, now);
            state.streams.expire(now, limits);
            if state.streams.has_reader() {
                state.last_used = state.last_used.max(now);
            }
            if state.closes_at.is_some_and(|deadline| deadline <= now) {
                verdict = Some("the input ended, and the call did not finish in time");
            } else if self.kind == Kind::Session && now - state.last_used >= limits.session_timeout {
                verdict = Some("the session expired");
            }
        });
        if let Some(why) = verdict {
            self.close(service, why);
        }
    }
}

impl State {
    /// Whether more output waits for the client than it may leave unread.
    pub(in crate::server) fn is_backed_up(&self, service: &Service) -> bool {
        self.streams.backlog() > service.limits().backlog
    }

    pub(super) fn wind_down(&mut self, identity: &Identity) {
        self.session.wind_down(identity);
        self.is_winding_down = true;
    }

    /// Ends a job. It has no `ending` if its call was cancelled.
    pub(super) fn finish(&mut self, service: &Service, call: CallId, ending: Option<Ending>, permit: Permit) {
        match (&ending, self.runs.find(|run| run.call == call)) {
            (Some(Ending::Ask(..)), Some(run)) => run.permit = Some(permit),
            _ => self.forget(call),
        }
        if let Some(ending) = ending {
            self.session.finish(&service.0.identity, service.limits(), call, ending);
        }
    }

    pub(super) fn release(&mut self, call: CallId) {
        if self.session.version().is_some_and(|version| version.has(Feature::PrimingEvents))
            && let Some(lane) = self.session.lane_of(call)
        {
            self.streams.release(lane);
        }
    }

    fn forget(&mut self, call: CallId) {
        if let Some(run) = self.runs.take(|run| run.call == call) {
            run.on_cancel.iter().for_each(Waker::wake_by_ref);
        }
    }

    fn deliver(&mut self, service: &Service) {
        let now = self.session.now;
        while let Some((lane, output)) = self.session.output.pop() {
            self.streams.deliver(lane, output, now, service.limits());
        }
        if self.is_winding_down && self.session.is_idle() {
            self.streams.deliver(Lane::MAIN, Output::End(None), now, service.limits());
        }
    }
}
