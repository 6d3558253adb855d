//! The open connections, and the monitor that hands one to another thread while its own is busy.
//!
//! A handler runs on its connection's thread, as a hand-over would cost more than a quick call does.
//! Meanwhile the connection waits in its slot. If it is still there a few milliseconds later, the monitor
//! gives it to another thread, which streams progress and heartbeats and notices a hang-up.

mod connection;

use std::collections::HashMap;
use std::net::Shutdown;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use mcp_proto::codec::http1::ResponseHead;
use mcp_proto::server::HttpResponse;
use mcp_proto::server::service::{Job, Peer, Service};
use mcp_proto::{Bytes, Error, Instant};
use socket2::Socket;

use self::connection::Connection;
use super::now;
use super::pool::Pool;
use crate::sync::lock;

/// How long a connection waits for its thread before another one takes it.
const HANDOFF_DELAY: Duration = Duration::from_millis(5);
/// A connection that has waited less for its next request may be about to get it.
const EVICTION_AGE: Duration = Duration::from_millis(500);

pub(super) struct Connections {
    pub(super) service: Service,
    peer: Peer,
    pool: Pool,
    /// Locked before a slot's state, never after.
    slots: Mutex<HashMap<u64, Arc<Slot>>>,
    next_number: AtomicU64,
    monitor: OnceLock<Thread>,
    /// Whether the monitor is checking the slots. It sleeps while no handler runs.
    is_monitored: AtomicBool,
    is_draining: AtomicBool,
    is_closed: AtomicBool,
}

/// What other threads can reach of one connection.
struct Slot {
    number: u64,
    socket: Socket,
    state: Mutex<State>,
}

enum State {
    /// Waiting for a request's head since then.
    Idle(Instant),
    /// A thread is reading the request or writing the response.
    Active,
    /// Left here at that time by its thread, which runs a handler.
    Parked(Instant, Box<Connection>),
    Evicted,
}

impl Connections {
    pub(super) fn new(service: Service, peer: Peer) -> Self {
        Self {
            service,
            peer,
            pool: Pool::default(),
            slots: Mutex::default(),
            next_number: AtomicU64::new(0),
            monitor: OnceLock::new(),
            is_monitored: AtomicBool::new(false),
            is_draining: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
        }
    }

    /// Serves a connection, if need be in place of the one that has waited longest for a request. Gives the
    /// socket back if there is no room.
    pub(super) fn admit(self: &Arc<Self>, socket: Socket) -> Result<(), Socket> {
        let limits = self.service.limits();
        let is_at_limit = self.len() >= limits.connections().min(limits.connection_threads());
        // The system's limit may be the lower one. A descriptor has to stay free for the next `accept`.
        let is_full = is_at_limit || socket.try_clone().is_err();
        let reservation = is_full.then(|| self.pool.reserve());
        if is_full && !self.evict_longest_idle() {
            return Err(socket);
        }
        let number = self.next_number.fetch_add(1, Ordering::Relaxed);
        let slot = Arc::new(Slot { number, socket, state: Mutex::new(State::Idle(now())) });
        lock(&self.slots).insert(number, Arc::clone(&slot));
        let connection = Connection::new(Arc::clone(self), slot);
        match reservation {
            Some(reservation) => reservation.enqueue(|| connection.serve()),
            None => self.pool.spawn(|| connection.serve()),
        }
        Ok(())
    }

    fn peer_on(&self, socket: &Socket) -> Peer {
        let address = socket.peer_addr().ok().and_then(|address| address.as_socket());
        match address {
            Some(address) => self.peer.clone().with_client_address(address),
            None => self.peer.clone(),
        }
    }

    /// The response to a request that the service never sees.
    pub(super) fn refuse(&self, socket: &Socket, error: Error) -> (ResponseHead, Bytes) {
        let (head, body) = HttpResponse::from(error.clone()).into_parts();
        self.service.report_refusal(&self.peer_on(socket), head.status(), &error.to_string());
        (head, body)
    }

    /// Says whether there was a connection to close.
    pub(super) fn evict_longest_idle(&self) -> bool {
        let mut slots = lock(&self.slots);
        let longest =
            slots.values().filter_map(|slot| Some((slot.idle_since()?, slot))).min_by_key(|it| it.0);
        let evicted = longest.filter(|(since, slot)| now() - *since >= EVICTION_AGE && slot.evict());
        evicted.map(|(_, slot)| slot.number).and_then(|number| slots.remove(&number)).is_some()
    }

    fn remove(&self, slot: &Slot) {
        lock(&self.slots).remove(&slot.number);
    }

    pub(super) fn len(&self) -> usize {
        lock(&self.slots).len()
    }

    pub(super) fn is_draining(&self) -> bool {
        self.is_draining.load(Ordering::SeqCst)
    }

    /// Runs the job here, and gives the connection back unless another thread has taken it over.
    fn run(&self, slot: &Slot, connection: Box<Connection>, job: Job) -> Option<Box<Connection>> {
        *lock(&slot.state) = State::Parked(now(), connection);
        if !self.is_monitored.load(Ordering::SeqCst) && !self.is_monitored.swap(true, Ordering::SeqCst) {
            self.wake_monitor();
        }
        super::run_job(job);
        slot.take_parked(|_| true)
    }

    /// The monitor's thread, which also runs the service's timer.
    pub(super) fn run_monitor(&self) {
        self.monitor.get_or_init(thread::current);
        let (timer, mut next_timeout) = (self.service.timer(), Instant::ZERO);
        while !self.is_closed.load(Ordering::SeqCst) {
            let is_early = || super::poll_once(|task| timer.poll_early(task)).is_ready();
            if now() >= next_timeout || is_early() {
                next_timeout = timer.handle_timeout(now()).unwrap_or(next_timeout);
                while let Some(job) = timer.take_job() {
                    self.pool.spawn(|| super::run_job(job));
                }
            }
            // Cleared before the check, so that a connection which the check misses sets it again.
            let was_monitored = self.is_monitored.swap(false, Ordering::SeqCst);
            let mut has_parked = false;
            for slot in self.all() {
                match slot.take_parked(|since| now() - since >= HANDOFF_DELAY) {
                    Some(connection) => self.pool.spawn(|| connection.serve()),
                    None => has_parked |= matches!(*lock(&slot.state), State::Parked(..)),
                }
            }
            if was_monitored || has_parked {
                thread::sleep(HANDOFF_DELAY);
            } else if !is_early() {
                thread::park_timeout(next_timeout - now());
            }
        }
    }

    /// Closes the connections that wait for a request. The others close after their response.
    pub(super) fn drain(&self) {
        self.is_draining.store(true, Ordering::SeqCst);
        self.service.drain();
        for slot in self.all() {
            slot.evict();
        }
    }

    pub(super) fn close(&self) {
        self.is_closed.store(true, Ordering::SeqCst);
        let _nobody_to_tell = self.service.abort();
        for slot in self.all() {
            let _may_be_closed = slot.socket.shutdown(Shutdown::Both);
            drop(slot.take_parked(|_| true));
        }
        self.wake_monitor();
    }

    fn wake_monitor(&self) {
        if let Some(monitor) = self.monitor.get() {
            monitor.unpark();
        }
    }

    fn all(&self) -> Vec<Arc<Slot>> {
        lock(&self.slots).values().cloned().collect()
    }
}

impl Slot {
    fn await_request(&self) {
        *lock(&self.state) = State::Idle(now());
    }

    /// Whether the request that has come may run. It may not if its connection was closed meanwhile.
    fn begin_request(&self) -> bool {
        !matches!(std::mem::replace(&mut *lock(&self.state), State::Active), State::Evicted)
    }

    fn idle_since(&self) -> Option<Instant> {
        if let State::Idle(since) = *lock(&self.state) { Some(since) } else { None }
    }

    fn evict(&self) -> bool {
        let mut state = lock(&self.state);
        let is_idle = matches!(*state, State::Idle(_));
        if is_idle {
            *state = State::Evicted;
            let _may_be_closed = self.socket.shutdown(Shutdown::Both);
        }
        is_idle
    }

    /// Takes the parked connection out, if `is_due` accepts the time at which it was parked.
    fn take_parked(&self, is_due: impl Fn(Instant) -> bool) -> Option<Box<Connection>> {
        let mut state = lock(&self.state);
        match std::mem::replace(&mut *state, State::Active) {
            State::Parked(since, connection) if is_due(since) => Some(connection),
            other => {
                *state = other;
                None
            }
        }
    }
}
