//! Wakes those who listen for a task as soon as this process changes it.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::sync::atomic::{AtomicBool, Ordering};
use core::task::{Poll, Waker};

use crate::server::service::wakers::Waiters;
use crate::server::sync::Mutex;

/// The signals of those who listen, by their task's id and their own address.
#[derive(Default)]
pub(crate) struct Listeners(pub(crate) Mutex<BTreeMap<(String, usize), Arc<Signal>>>);

pub(crate) struct Signal {
    has_changed: AtomicBool,
    waiters: Waiters,
}

impl Listeners {
    /// Has those who listen for this task look at it now.
    pub(crate) fn wake(&self, id: &str) {
        let range = (id.into(), 0)..=(id.into(), usize::MAX);
        let signals: Vec<_> = self.0.with(|all| all.range(range).map(|(_, it)| Arc::clone(it)).collect());
        for signal in signals {
            signal.has_changed.store(true, Ordering::SeqCst);
            signal.waiters.wake_all();
        }
    }
}

impl Signal {
    /// One that is ready at its first poll.
    pub(crate) fn changed() -> Self {
        Self { has_changed: true.into(), waiters: Waiters::default() }
    }

    pub(crate) fn poll(&self, waker: &Waker) -> Poll<()> {
        self.waiters.poll(waker, || self.has_changed.swap(false, Ordering::SeqCst))
    }
}
