//! Keeps wakers away from locks. Waking or dropping one runs the executor's code, which may poll or drop a
//! task on the spot, and so come back for the same lock.

use alloc::vec::Vec;
use core::mem;
use core::sync::atomic::{AtomicBool, Ordering};
use core::task::{Poll, Waker};

use crate::server::machine::SmallQueue;
use crate::server::sync::Mutex;

/// The wakers that were set aside under a lock, until it is released.
#[derive(Debug, Default)]
pub(crate) struct Deferred {
    to_wake: SmallQueue<Waker>,
    to_drop: SmallQueue<Waker>,
}

impl Deferred {
    pub(super) fn wake(&mut self, slot: &mut Option<Waker>) {
        if let Some(waker) = slot.take() {
            self.to_wake.push(waker);
        }
    }

    pub(super) fn clear(&mut self, slot: &mut Option<Waker>) {
        if let Some(waker) = slot.take() {
            self.to_drop.push(waker);
        }
    }

    pub(super) fn register(&mut self, slot: &mut Option<Waker>, waker: &Waker) {
        if !slot.as_ref().is_some_and(|known| known.will_wake(waker)) {
            self.clear(slot);
            *slot = Some(waker.clone());
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.to_wake.is_empty() && self.to_drop.is_empty()
    }

    /// Call this with no lock held.
    pub(super) fn run(mut self) {
        while let Some(waker) = self.to_wake.pop() {
            waker.wake();
        }
    }
}

/// The tasks that wait for something which all clients share.
#[derive(Debug, Default)]
pub(crate) struct Waiters {
    /// Spares `wake_all` the lock while nobody waits.
    has_any: AtomicBool,
    wakers: Mutex<Vec<Waker>>,
}

impl Waiters {
    /// Ready if `attempt` succeeds. If it fails, `waker` is woken by the next [`wake_all`](Self::wake_all).
    pub(super) fn poll(&self, waker: &Waker, mut attempt: impl FnMut() -> bool) -> Poll<()> {
        if attempt() {
            return Poll::Ready(());
        }
        self.wakers.with(|wakers| {
            if !wakers.iter().any(|known| known.will_wake(waker)) {
                wakers.push(waker.clone());
            }
            self.has_any.store(true, Ordering::SeqCst);
        });
        // A change between the first attempt and the registration woke nobody.
        if attempt() { Poll::Ready(()) } else { Poll::Pending }
    }

    pub(super) fn wake_all(&self) {
        if !self.has_any.load(Ordering::SeqCst) {
            return;
        }
        let wakers = self.wakers.with(|wakers| {
            self.has_any.store(false, Ordering::SeqCst);
            mem::take(wakers)
        });
        for waker in wakers {
            waker.wake();
        }
    }
}
