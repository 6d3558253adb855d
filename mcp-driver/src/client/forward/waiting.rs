//! Forwarded calls that stay open while their callers are asked a question.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{self, Wake, Waker};

use mcp_proto::server::Context;

use super::open_call::{INPUT_TIMEOUT, OpenCall};
use crate::Instant;
use crate::model::Feature;
use crate::sync::lock;

/// The calls by their numbers. The client's limit on calls bounds them.
#[derive(Default)]
pub(super) struct WaitingCalls(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    /// Each with the moment when it expires.
    calls: BTreeMap<u64, (OpenCall, Instant)>,
    last_number: u64,
}

impl WaitingCalls {
    /// Keeps the call until it is taken or expires, and gives its number.
    pub(super) fn insert(&self, now: Instant, cx: &Context, call: OpenCall) -> u64 {
        self.drop_expired(now);
        let number = {
            let mut table = lock(&self.0);
            table.last_number += 1;
            let number = table.last_number;
            table.calls.insert(number, (call, now + INPUT_TIMEOUT));
            number
        };
        // On a session the caller's call goes on while it is asked, so its end can cancel ours at once.
        if cx.request().protocol_version().has(Feature::Sessions) {
            let waker = Waker::from(Arc::new(DropOnWake(Arc::downgrade(&self.0), number)));
            if pin!(cx.cancelled()).poll(&mut task::Context::from_waker(&waker)).is_ready() {
                waker.wake();
            }
        }
        number
    }

    pub(super) fn take(&self, number: u64) -> Option<OpenCall> {
        lock(&self.0).calls.remove(&number).map(|(call, _)| call)
    }

    pub(super) fn is_empty(&self) -> bool {
        lock(&self.0).calls.is_empty()
    }

    /// Calls must expire, as a stateless caller sends nothing when it gives up.
    pub(super) fn drop_expired(&self, now: Instant) {
        loop {
            let expired =
                lock(&self.0).calls.first_entry().filter(|it| it.get().1 <= now).map(|it| it.remove());
            if expired.is_none() {
                return;
            }
        }
    }
}

/// Drops a waiting call when it is woken.
struct DropOnWake(Weak<Mutex<Table>>, u64);

impl Wake for DropOnWake {
    fn wake(self: Arc<Self>) {
        let _dropped_after_unlocking = self.0.upgrade().and_then(|table| lock(&table).calls.remove(&self.1));
    }
}
