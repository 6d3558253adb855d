//! The open connections, and the watch that keeps them attended.
//!
//! A handler runs on its connection's thread, as a hand-over would cost more than a quick call does.
//! Meanwhile the connection waits in its seat. If it is still there a few milliseconds later, the watch
//! gives it to another thread, which streams progress and heartbeats and notices a hang-up.

use std::collections::HashMap;
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use crate::sync::lock;
use mcp_proto::Instant;
use mcp_proto::server::service::{Job, Peer, Service};

use super::connection::Connection;
use super::now;
use super::pool::Pool;

/// How long a connection goes unattended before another thread takes it.
const ATTENTION: Duration = Duration::from_millis(5);
/// A connection that has waited less for its next request may be about to get it.
const EVICTION_AGE: Duration = Duration::from_millis(500);

pub(super) struct Seats {
    pub(super) service: Service,
    pub(super) peer: Peer,
    pub(super) pool: Pool,
    taken: Mutex<HashMap<u64, Arc<Seat>>>,
    next_number: AtomicU64,
    watch: OnceLock<Thread>,
    /// Whether the watch is making its rounds. It sleeps while no handler runs.
    is_watched: AtomicBool,
    is_draining: AtomicBool,
    is_closed: AtomicBool,
}

pub(super) struct Seat {
    number: u64,
    pub(super) socket: TcpStream,
    state: Mutex<State>,
}

enum State {
    /// Waiting for a request's head since then.
    Idle(Instant),
    Attended,
    /// Left at that time by a thread that runs a handler.
    Unattended(Instant, Box<Connection>),
    Evicted,
}

impl Seats {
    pub(super) fn new(service: Service, peer: Peer) -> Self {
        Self {
            service,
            peer,
            pool: Pool::default(),
            taken: Mutex::default(),
            next_number: AtomicU64::new(0),
            watch: OnceLock::new(),
            is_watched: AtomicBool::new(false),
            is_draining: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
        }
    }

    pub(super) fn capacity(&self) -> usize {
        self.service.limits().connections().min(self.service.limits().connection_threads())
    }

    /// Serves a connection, if need be in the seat and on the thread of the one that has waited longest for
    /// a request. Gives the socket back if there is no room.
    pub(super) fn admit(self: &Arc<Self>, socket: TcpStream) -> Result<(), TcpStream> {
        let mut taken = lock(&self.taken);
        let is_full = taken.len() >= self.capacity();
        if is_full {
            let oldest =
                taken.values().filter_map(|seat| Some((seat.idle_since()?, seat))).min_by_key(|it| it.0);
            let evicted = oldest.filter(|(since, seat)| now() - *since >= EVICTION_AGE && seat.evict());
            let Some(number) = evicted.map(|(_, seat)| seat.number) else { return Err(socket) };
            taken.remove(&number);
        }
        let number = self.next_number.fetch_add(1, Ordering::Relaxed);
        let seat = Arc::new(Seat { number, socket, state: Mutex::new(State::Idle(now())) });
        taken.insert(number, Arc::clone(&seat));
        drop(taken);
        let connection = Connection::new(Arc::clone(self), seat);
        if is_full {
            self.pool.hand_on(|| connection.serve());
        } else {
            self.pool.spawn(|| connection.serve());
        }
        Ok(())
    }

    pub(super) fn leave(&self, seat: &Seat) {
        lock(&self.taken).remove(&seat.number);
    }

    pub(super) fn is_empty(&self) -> bool {
        lock(&self.taken).is_empty()
    }

    pub(super) fn is_draining(&self) -> bool {
        self.is_draining.load(Ordering::SeqCst)
    }

    /// Runs the job here, and gives the connection back unless another thread has taken it over.
    pub(super) fn run(&self, seat: &Seat, connection: Box<Connection>, job: Job) -> Option<Box<Connection>> {
        *lock(&seat.state) = State::Unattended(now(), connection);
        if !self.is_watched.load(Ordering::SeqCst) && !self.is_watched.swap(true, Ordering::SeqCst) {
            self.watch.get().into_iter().for_each(Thread::unpark);
        }
        super::run_job(job);
        seat.claim(|_| true)
    }

    /// The watch's thread, which also does the housekeeping.
    pub(super) fn watch(&self) {
        self.watch.get_or_init(thread::current);
        let (timer, mut next_sweep) = (self.service.timer(), Instant::ZERO);
        while !self.is_closed.load(Ordering::SeqCst) {
            if now() >= next_sweep {
                next_sweep = timer.handle_timeout(now()).unwrap_or(next_sweep);
            }
            // Cleared before the round, so that a connection which the round misses sets it again.
            let was_watched = self.is_watched.swap(false, Ordering::SeqCst);
            let mut has_unattended = false;
            for seat in self.all() {
                match seat.claim(|since| now() - since >= ATTENTION) {
                    Some(connection) => self.pool.spawn(|| connection.serve()),
                    None => has_unattended |= matches!(*lock(&seat.state), State::Unattended(..)),
                }
            }
            if was_watched || has_unattended {
                thread::sleep(ATTENTION);
            } else {
                thread::park_timeout(next_sweep - now());
            }
        }
    }

    /// Closes the connections that wait for a request. The others close after their response.
    pub(super) fn drain(&self) {
        self.is_draining.store(true, Ordering::SeqCst);
        self.service.drain();
        self.all().iter().for_each(|seat| _ = seat.evict());
    }

    pub(super) fn close(&self) {
        self.is_closed.store(true, Ordering::SeqCst);
        let _nobody_to_tell = self.service.abort();
        for seat in self.all() {
            let _may_be_closed = seat.socket.shutdown(Shutdown::Both);
            drop(seat.claim(|_| true));
        }
        self.watch.get().into_iter().for_each(Thread::unpark);
    }

    fn all(&self) -> Vec<Arc<Seat>> {
        lock(&self.taken).values().cloned().collect()
    }
}

impl Seat {
    pub(super) fn await_request(&self) {
        *lock(&self.state) = State::Idle(now());
    }

    /// Whether the request that has come may run. It may not if its connection was closed meanwhile.
    pub(super) fn begin_request(&self) -> bool {
        !matches!(std::mem::replace(&mut *lock(&self.state), State::Attended), State::Evicted)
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

    fn claim(&self, is_due: impl Fn(Instant) -> bool) -> Option<Box<Connection>> {
        let mut state = lock(&self.state);
        match std::mem::replace(&mut *state, State::Attended) {
            State::Unattended(since, connection) if is_due(since) => Some(connection),
            other => {
                *state = other;
                None
            }
        }
    }
}
