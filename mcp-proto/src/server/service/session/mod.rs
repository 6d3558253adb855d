//! One client: its protocol state, its calls and its output, behind one lock.

mod handle;
mod outbox;
#[cfg(feature = "replicas")]
mod sharing;

pub use handle::SessionHandle;
pub(crate) use outbox::{Reader, ReplyForm};
#[cfg(feature = "replicas")]
pub(crate) use sharing::{SessionCopy, Sharing};

use alloc::boxed::Box;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::mem;
use core::task::Waker;

use self::outbox::Outbox;
use super::Service;
use super::caller::Caller;
use super::calls::Permit;
use crate::Instant;
use crate::codec::Headers;
use crate::codec::jsonrpc::Invocation;
use crate::model::{Feature, Notification};
use crate::server::machine::{HandlerResult, Notes, Output, Session, SmallQueue, StreamId};
use crate::server::sync::{Mutex, OnceLock};
use crate::server::{CallId, Event, HttpResponse, Identity, Request};

/// What carries a session's messages, which decides how long it lasts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SessionKind {
    /// One HTTP request without a session id. Hanging up cancels it.
    Request,
    /// The same through [`Service::respond`], where nothing may outlast the response.
    OneShot,
    /// Streamable HTTP with a session id. Each request has its own stream, and a call outlives its connection.
    Http,
    /// Legacy HTTP+SSE, which lasts as long as its one event stream.
    Legacy,
    /// A byte stream or a channel of messages.
    Stream,
}

/// A machine's `Session` and its output behind a lock, as transports, jobs and the timer all use it.
#[derive(Debug)]
pub(crate) struct SharedSession {
    pub(super) kind: SessionKind,
    /// The id of the principal that it belongs to.
    pub(super) owner: Option<String>,
    /// Set once it is in the registry.
    pub(super) key: OnceLock<u128>,
    /// The challenge to send in place of the response, if a handler finds that its caller lacks a scope.
    pub(super) challenge: OnceLock<Box<HttpResponse>>,
    state: Mutex<SessionState>,
}

#[derive(Debug)]
pub(crate) struct SessionState {
    pub(super) machine: Session,
    pub(super) outbox: Outbox,
    calls: SmallQueue<ActiveCall>,
    /// The calls that ended under the lock. They hold wakers and the application's data, so they are dropped
    /// after it is released.
    ended: SmallQueue<ActiveCall>,
    /// When a message last came or a stream was last open. The session timeout counts from here.
    last_used: Instant,
    /// When the calls of a stream whose input has ended are given up.
    pub(super) closes_at: Option<Instant>,
    /// New requests are refused, and the main stream ends with the last call in flight.
    is_draining: bool,
    /// The session has ended. It stays only for its output to be read.
    pub(super) is_closed: bool,
    #[cfg(feature = "replicas")]
    pub(super) sharing: Option<Box<Sharing>>,
}

/// A call that someone waits for.
#[derive(Debug)]
struct ActiveCall {
    id: CallId,
    caller: Arc<Caller>,
    /// The senders of the answers that the call keeps. Each holds its answer's share of the body budget.
    answerers: Vec<Arc<Caller>>,
    /// The call's place among those in flight, while it waits for input. Otherwise its job has it.
    permit: Option<Permit>,
    /// Woken when the call is cancelled or over.
    on_end: SmallQueue<Waker>,
}

/// A request that the machine has accepted, and that has no job yet.
pub(crate) struct Accepted {
    pub(super) request: Request,
    pub(super) caller: Arc<Caller>,
    pub(super) permit: Option<Permit>,
}

impl SharedSession {
    pub(super) fn new(
        kind: SessionKind,
        owner: Option<&str>,
        mut machine: Session,
        now: Instant,
    ) -> Arc<Self> {
        machine.set_time(now);
        let state = SessionState {
            machine,
            outbox: Outbox::new(kind),
            calls: SmallQueue::default(),
            ended: SmallQueue::default(),
            last_used: now,
            closes_at: None,
            is_draining: false,
            is_closed: false,
            #[cfg(feature = "replicas")]
            sharing: None,
        };
        Arc::new(Self {
            kind,
            owner: owner.map(Into::into),
            key: OnceLock::new(),
            challenge: OnceLock::new(),
            state: Mutex::new(state),
        })
    }

    /// Runs `access` under the lock, and afterwards wakes and drops what it has set aside.
    pub(super) fn with<T>(&self, access: impl FnOnce(&mut SessionState) -> T) -> T {
        let mut set_aside = None;
        let value = self.state.with(|state| {
            let value = access(state);
            if !(state.ended.is_empty() && state.outbox.deferred.is_empty()) {
                set_aside = Some((mem::take(&mut state.ended), mem::take(&mut state.outbox.deferred)));
            }
            value
        });
        let Some((mut ended, deferred)) = set_aside else { return value };
        while let Some(mut call) = ended.pop() {
            while let Some(waker) = call.on_end.pop() {
                waker.wake();
            }
        }
        deferred.run();
        value
    }

    /// Lets `feed` hand the machine a client's message. Gives the requests and the notifications that are for the
    /// application, whose code must run after the lock is released.
    pub(super) fn accept_input(
        &self,
        service: &Service,
        now: Instant,
        sender: &Arc<Caller>,
        feed: impl FnOnce(&mut Session),
    ) -> (SmallQueue<Accepted>, Vec<Invocation>) {
        let (mut accepted, mut notifications) = (SmallQueue::default(), Vec::new());
        let notes = self.with(|state| {
            state.machine.set_time(now);
            state.last_used = state.last_used.max(now);
            feed(&mut state.machine);
            while let Some(event) = state.machine.events.pop() {
                match event {
                    Event::Request(request) => accepted.push(state.accept(request, sender)),
                    Event::Cancelled(call) => state.end_call(call),
                    Event::Notification(notification) => notifications.push(notification),
                }
            }
            state.deliver(service)
        });
        service.watch_notes(notes, self, Some(sender));
        (accepted, notifications)
    }

    /// Makes a change that comes from the server's side, and so starts no handler.
    pub(super) fn update<T>(&self, service: &Service, change: impl FnOnce(&mut SessionState) -> T) -> T {
        let (value, notes) = self.with(|state| {
            let value = change(state);
            while let Some(event) = state.machine.events.pop() {
                if let Event::Cancelled(call) = event {
                    state.end_call(call);
                }
            }
            let notes = state.deliver(service);
            state.outbox.wake_input();
            (value, notes)
        });
        service.watch_notes(notes, self, None);
        #[cfg(feature = "replicas")]
        if self.kind == SessionKind::Http {
            service.replica().inspect(|replica| replica.forward_output(self));
        }
        value
    }

    /// The headers that must repeat the request's arguments, if any must.
    pub(super) fn mcp_headers<'a>(&self, request: &Request, caller: &'a Caller) -> Option<&'a Headers> {
        let is_http_request = matches!(self.kind, SessionKind::Request | SessionKind::OneShot);
        (is_http_request && request.is_stateless).then_some(&caller.headers)
    }

    /// Ends a call that has no job, or whose job is held up and keeps its place among the calls in flight.
    pub(super) fn respond(&self, service: &Service, call: CallId, handler_result: HandlerResult) {
        self.update(service, |state| {
            state.end_call(call);
            state.machine.finish(&service.0.identity, service.limits(), call, handler_result);
        });
    }

    /// Whether someone waits for the call. If so, `waker` is woken when that ends.
    pub(super) fn is_awaited(&self, id: CallId, waker: Option<&Waker>) -> bool {
        self.state.with(|state| {
            let Some(call) = state.calls.find(|call| call.id == id) else { return false };
            if let Some(waker) = waker
                && !call.on_end.iter().any(|known| known.will_wake(waker))
            {
                call.on_end.push(waker.clone());
            }
            true
        })
    }

    /// Ends the session and its calls. Its output can still be read.
    pub(super) fn close(&self, service: &Service, why: &str) {
        if service.0.registry.remove(self) {
            service.watch_session_end(self, why);
        }
        self.update(service, |state| {
            state.machine.close(&service.0.identity, why);
            state.is_draining = true;
            state.is_closed = true;
        });
    }

    pub(super) fn handle_timeout(&self, service: &Service, now: Instant) {
        let limits = service.limits();
        let reason_to_close = self.update(service, |state| {
            state.machine.handle_timeout(&service.0.identity, now);
            state.outbox.expire(now, limits);
            if state.outbox.has_reader() {
                state.last_used = state.last_used.max(now);
            }
            if state.closes_at.is_some_and(|deadline| deadline <= now) {
                Some("the input ended, and the call did not finish in time")
            } else if self.kind == SessionKind::Http && now - state.last_used >= limits.session_timeout {
                Some("the session expired")
            } else {
                None
            }
        });
        if let Some(why) = reason_to_close {
            self.close(service, why);
        }
    }
}

impl SessionState {
    /// Whether more output waits for the client than it may leave unread.
    pub(super) fn is_backlogged(&self, service: &Service) -> bool {
        self.outbox.backlog() > service.limits().backlog
    }

    /// Takes a notification that all replicas get.
    pub(super) fn notify(&mut self, service: &Service, notification: &Notification) {
        #[cfg(feature = "replicas")]
        if self.is_held_elsewhere() {
            return;
        }
        self.machine.notify(&service.0.identity, notification);
    }

    pub(super) fn drain(&mut self, identity: &Identity) {
        self.machine.drain(identity);
        self.is_draining = true;
    }

    /// Ends a run of a handler, which has no result if its call was cancelled.
    ///
    /// Gives the permit back, to be dropped outside the lock, unless the call keeps it while it waits for input.
    #[must_use]
    pub(super) fn finish(
        &mut self,
        service: &Service,
        id: CallId,
        handler_result: Option<HandlerResult>,
        mut permit: Permit,
    ) -> Option<Permit> {
        let to_drop = match (&handler_result, self.calls.find(|call| call.id == id)) {
            (Some(HandlerResult::Ask(..)), Some(call)) => call.permit.replace(permit),
            _ => {
                permit.release();
                self.end_call(id);
                Some(permit)
            }
        };
        if let Some(handler_result) = handler_result {
            self.machine.finish(&service.0.identity, service.limits(), id, handler_result);
        }
        to_drop
    }

    /// Ends the call's HTTP response early, if its client knows to come back for the rest (2025-11-25,
    /// Transports, "Sending Messages to the Server").
    pub(super) fn release(&mut self, call: CallId) {
        if self.machine.version().is_some_and(|version| version.has(Feature::PrimingEvents))
            && let Some(stream_id) = self.machine.stream_of(call)
        {
            self.outbox.release(stream_id);
        }
    }

    /// Gives the tasks of a listen that is open, and counts its call as awaited again until the listen ends.
    #[cfg(feature = "tasks")]
    pub(super) fn follow_tasks(&mut self, id: CallId, caller: &Arc<Caller>) -> Option<Vec<String>> {
        let tasks = self.machine.tasks_of(id)?;
        let (caller, (answerers, permit, on_end)) = (Arc::clone(caller), Default::default());
        self.calls.push(ActiveCall { id, caller, answerers, permit, on_end });
        Some(tasks)
    }

    fn accept(&mut self, request: Request, sender: &Arc<Caller>) -> Accepted {
        let id = request.call;
        // A later round belongs to whoever began the call, not to whoever posted the answer.
        if let Some(call) = self.calls.find(|call| call.id == id) {
            if !sender.reservation.is_empty() {
                call.answerers.push(Arc::clone(sender));
            }
            return Accepted { request, caller: Arc::clone(&call.caller), permit: call.permit.take() };
        }
        let (caller, (answerers, permit, on_end)) = (Arc::clone(sender), Default::default());
        self.calls.push(ActiveCall { id, caller, answerers, permit, on_end });
        Accepted { request, caller: Arc::clone(sender), permit: None }
    }

    fn end_call(&mut self, id: CallId) {
        if let Some(mut call) = self.calls.take(|call| call.id == id) {
            if let Some(permit) = &mut call.permit {
                permit.release();
            }
            self.ended.push(call);
        }
    }

    /// Moves the machine's output to the outbox, and gives the notes in it.
    fn deliver(&mut self, service: &Service) -> Notes {
        let (now, mut notes) = (self.machine.now, Notes::default());
        while let Some((stream_id, output)) = self.machine.output.pop() {
            if let Some(output) = notes.keep_if_note(output) {
                self.outbox.deliver(stream_id, output, now, service.limits());
            }
        }
        for question in self.machine.questions.iter_mut().filter(|it| it.answer.is_some() || self.is_closed) {
            self.outbox.deferred.wake(&mut question.waker);
        }
        if self.is_draining && self.machine.is_idle() {
            self.outbox.deliver(StreamId::MAIN, Output::End(None), now, service.limits());
        }
        notes
    }
}
