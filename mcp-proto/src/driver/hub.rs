use std::boxed::Box;
use std::collections::BTreeMap;
use std::fmt;
use std::future::poll_fn;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Poll, Waker};
use std::time::Duration;
use std::vec::Vec;

use super::answering::Answering;
use super::call::{Inbox, Mailbox};
use super::{Link, ProcessDuty, Task, lock};
use crate::client::{CallId, Client, Event, ExchangeEnd, ExchangeId, HttpAction, HttpRequest, ProcessAction};
use crate::{Error, Instant};

/// The driver's half of a client.
pub trait Io: Send + 'static {
    /// Reads the clock.
    fn now(&self) -> Instant;

    /// Begins a duty. The hub is locked meanwhile, so this must neither block nor call back.
    fn perform(&mut self, hub: &Hub, duty: Duty) -> Result<(), Error>;

    /// Offers an exchange to the thread that will wait for its call anyway. A request that is given
    /// back becomes a duty.
    fn lend(&mut self, _: &Hub, _: ExchangeId, request: HttpRequest) -> Result<Errand, HttpRequest> {
        Err(request)
    }
}

/// An exchange for the caller's own thread to run.
pub type Errand = Box<dyn FnOnce()>;

/// What a driver does for a hub.
#[expect(clippy::exhaustive_enums, reason = "a driver must not ignore a duty")]
#[expect(missing_debug_implementations, reason = "it holds a future")]
pub enum Duty {
    /// Starts or aborts an exchange.
    Http(HttpAction),
    /// Starts or signals the server's process.
    Process(ProcessDuty),
    /// Runs an application's handler.
    Run(Task),
    /// Runs an application's code that may block.
    Block(Box<dyn FnOnce() + Send>),
}

/// A client that many threads or tasks share.
#[derive(Clone)]
pub struct Hub(Arc<Mutex<State>>);

#[derive(Clone, Debug)]
pub(super) struct WeakHub(Weak<Mutex<State>>);

pub(super) struct State {
    pub(super) client: Client,
    /// Dropped once the client has closed, which frees what the driver holds.
    io: Option<Box<dyn Io>>,
    pub(super) now: Instant,
    pub(super) queue_limit: usize,
    pub(super) mailboxes: BTreeMap<CallId, Mailbox>,
    pub(super) inboxes: BTreeMap<u64, Inbox>,
    pub(super) answering: Answering,
    /// Counts processes, so that what a dead one still says is ignored.
    pub(super) generation: u64,
    pub(super) is_input_closed: bool,
    pub(super) writer: Option<Waker>,
    /// The timer, and when it will wake by itself.
    timer: Option<(Waker, Instant)>,
    awaiting_close: Vec<Waker>,
}

impl Hub {
    pub(super) fn new(client: Client, io: Box<dyn Io>, answering: Answering, queue_limit: usize) -> Self {
        Self(Arc::new(Mutex::new(State {
            client,
            io: Some(io),
            now: Instant::ZERO,
            queue_limit,
            mailboxes: BTreeMap::new(),
            inboxes: BTreeMap::new(),
            answering,
            generation: 0,
            is_input_closed: false,
            writer: None,
            timer: None,
            awaiting_close: Vec::new(),
        })))
    }

    /// Puts something into the client, and passes on all that comes out.
    pub fn feed<T>(&self, work: impl FnOnce(&mut Client, Instant) -> T) -> T {
        self.update(|state| work(&mut state.client, state.now))
    }

    pub(super) fn update<T>(&self, work: impl FnOnce(&mut State) -> T) -> T {
        let mut state = lock(&self.0);
        state.now = state.io.as_ref().map_or(state.now, |io| io.now());
        let result = work(&mut state);
        state.pump(self);
        // The application's handlers may own anything, so they are dropped with no lock held.
        let _leftovers = state.client.is_closed().then(|| state.wind_up());
        drop(state);
        result
    }

    /// For work that gives the client nothing new.
    pub(super) fn peek<T>(&self, work: impl FnOnce(&mut State) -> T) -> T {
        work(&mut lock(&self.0))
    }

    /// Handles what is due, and says how long the timer may sleep unless `waker` cuts it short.
    /// `None` ends the timer.
    pub fn tick(&self, waker: &Waker) -> Option<Duration> {
        self.update(|state| {
            state.timer = None;
            state.client.handle_timeout(state.now);
        });
        self.peek(|state| {
            let at = state.client.poll_timeout().unwrap_or(state.now + Duration::MAX);
            let at = at.min(state.now + Duration::from_secs(3600));
            state.timer = Some((waker.clone(), at));
            state.io.is_some().then(|| at - state.now)
        })
    }

    /// Begins to close.
    pub fn close(&self, timeout: Option<Duration>) {
        self.feed(|client, now| client.close(now, timeout));
    }

    /// Ends at once, because nothing drives the client any more.
    pub fn abandon(&self) {
        self.update(|state| {
            state.client.close(state.now, Some(Duration::ZERO));
            state.client.handle_timeout(state.now + Duration::MAX);
        });
    }

    /// Waits until the client has ended.
    pub async fn closed(&self) {
        poll_fn(|cx| {
            self.peek(|state| {
                if state.io.is_none() {
                    return Poll::Ready(());
                }
                if !state.awaiting_close.iter().any(|waker| waker.will_wake(cx.waker())) {
                    state.awaiting_close.push(cx.waker().clone());
                }
                Poll::Pending
            })
        })
        .await;
    }

    pub(super) fn downgrade(&self) -> WeakHub {
        WeakHub(Arc::downgrade(&self.0))
    }
}

impl WeakHub {
    pub(super) fn upgrade(&self) -> Option<Hub> {
        self.0.upgrade().map(Hub)
    }
}

impl State {
    pub(super) fn is_over(&self) -> bool {
        self.io.is_none()
    }

    pub(super) fn perform(&mut self, hub: &Hub, duty: Duty) -> Result<(), Error> {
        self.io.as_mut().map_or(Ok(()), |io| io.perform(hub, duty))
    }

    /// Starts the exchanges that are due, and offers that of `call` to its caller.
    pub(super) fn lend(&mut self, hub: &Hub, call: CallId) -> Option<Errand> {
        while let Some(action) = self.client.poll_http() {
            let action = match action {
                HttpAction::Start(id, request) if self.client.exchange_of(call) == Some(id) => {
                    match self.io.as_mut()?.lend(hub, id, request) {
                        Ok(errand) => return Some(errand),
                        Err(request) => HttpAction::Start(id, request),
                    }
                }
                other => other,
            };
            self.on_http(hub, action);
        }
        None
    }

    fn pump(&mut self, hub: &Hub) {
        loop {
            if let Some(action) = self.client.poll_http() {
                self.on_http(hub, action);
            } else if let Some(action) = self.client.poll_process() {
                self.on_process(hub, action);
            } else if let Some(event) = self.client.poll_event() {
                self.on_event(hub, event);
            } else {
                #[cfg(feature = "_driver-auth")]
                if let Some(action) = self.client.poll_auth() {
                    self.on_auth(hub, action);
                    continue;
                }
                break;
            }
        }
        if self.is_input_closed || self.client.wants_write() {
            wake(&mut self.writer);
        }
        let next = self.client.poll_timeout();
        if let Some((timer, _)) = self.timer.take_if(|(_, armed)| next.is_some_and(|next| next < *armed)) {
            timer.wake();
        }
    }

    fn on_http(&mut self, hub: &Hub, action: HttpAction) {
        let (HttpAction::Start(id, _) | HttpAction::Abort(id)) = action;
        if let Err(error) = self.perform(hub, Duty::Http(action)) {
            self.client.handle_end(self.now, id, ExchangeEnd::NotSent(error));
        }
    }

    fn on_process(&mut self, hub: &Hub, action: ProcessAction) {
        let duty = match action {
            ProcessAction::Start => {
                (self.generation, self.is_input_closed) = (self.generation + 1, false);
                wake(&mut self.writer);
                ProcessDuty::Start(Link::new(hub.clone(), self.generation))
            }
            ProcessAction::CloseInput => return self.is_input_closed = true,
            ProcessAction::Terminate => ProcessDuty::Terminate,
            ProcessAction::Kill => ProcessDuty::Kill,
        };
        if let Err(error) = self.perform(hub, Duty::Process(duty)) {
            self.client.handle_disconnect(self.now, error);
        }
    }

    fn on_event(&mut self, hub: &Hub, event: Event) {
        match event {
            Event::Finished(id, result) => {
                if let Some(mailbox) = self.mailboxes.get_mut(&id) {
                    mailbox.finish(result);
                }
            }
            Event::Progress(id, progress) => {
                if let Some(mailbox) = self.mailboxes.get_mut(&id) {
                    mailbox.progress.push(progress, self.queue_limit);
                }
            }
            Event::Notification(notification) => {
                self.inboxes
                    .values_mut()
                    .for_each(|inbox| inbox.push(notification.clone(), self.queue_limit));
            }
            Event::InputRequested(id, request) => self.start_answering(hub, id, request),
            Event::InputWithdrawn(id) => self.answering.withdraw(id),
            Event::Warning(warning) => tracing::warn!(target: "mcp", "{warning}"),
        }
    }

    fn wind_up(&mut self) -> impl Sized + use<> {
        self.is_input_closed = true;
        wake(&mut self.writer);
        self.timer.take().into_iter().for_each(|(timer, _)| timer.wake());
        self.awaiting_close.drain(..).for_each(Waker::wake);
        self.inboxes.values_mut().for_each(Inbox::wake);
        (self.io.take(), self.answering.take_handlers())
    }
}

pub(super) fn wake(waker: &mut Option<Waker>) {
    waker.take().into_iter().for_each(Waker::wake);
}

impl fmt::Debug for Hub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.peek(|state| std::format!("{:?}", state.client)))
    }
}
