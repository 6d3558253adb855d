//! Counts the calls in flight, over all clients.

use alloc::sync::Arc;
use core::mem;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use core::task::{Poll, Waker};

use super::wakers::Waiters;
use crate::server::Failure;
#[cfg(feature = "tracing")]
use crate::server::machine::CallsInFlight;

#[derive(Debug)]
pub(crate) struct Calls {
    limit: usize,
    in_flight: AtomicUsize,
    is_closed: AtomicBool,
    /// Woken whenever a call ends.
    pub(super) waiters: Waiters,
}

/// One place among the calls in flight. Dropping it wakes the waiters, so drop it with no lock held.
#[derive(Debug)]
pub(crate) struct Permit {
    calls: Arc<Calls>,
    is_counted: bool,
}

impl Calls {
    pub(super) fn new(limit: usize) -> Self {
        let (in_flight, is_closed, waiters) = Default::default();
        Self { limit, in_flight, is_closed, waiters }
    }

    pub(super) fn permit(self: &Arc<Self>) -> Result<Permit, Failure> {
        // Counting first means that whoever sees a closed service idle has missed no call.
        let others = self.in_flight.fetch_add(1, Ordering::SeqCst);
        let permit = Permit { calls: Arc::clone(self), is_counted: true };
        if self.is_closed.load(Ordering::SeqCst) {
            return Err(Failure::shutting_down());
        }
        if others >= self.limit {
            return Err(Failure::at_limit("calls in flight", self.limit));
        }
        Ok(permit)
    }

    /// Gives no more permits.
    pub(super) fn close(&self) {
        self.is_closed.store(true, Ordering::SeqCst);
    }

    #[cfg(feature = "tracing")]
    pub(super) fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::SeqCst)
    }

    pub(super) fn in_flight(&self) -> usize {
        self.in_flight.load(Ordering::SeqCst)
    }

    /// Ready when there is room for another call.
    pub(super) fn poll_room(&self, waker: &Waker) -> Poll<()> {
        self.waiters.poll(waker, || self.in_flight() < self.limit)
    }
}

#[cfg(feature = "tracing")]
impl CallsInFlight for Calls {
    fn count(&self) -> usize {
        self.in_flight()
    }
}

impl Permit {
    /// Frees the place without waking anyone, so that it is free before the call's response can be read.
    pub(super) fn release(&mut self) {
        if mem::take(&mut self.is_counted) {
            self.calls.in_flight.fetch_sub(1, Ordering::SeqCst);
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.release();
        self.calls.waiters.wake_all();
    }
}
