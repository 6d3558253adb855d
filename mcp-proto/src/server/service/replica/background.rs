//! Runs futures on the service's timer, which is all that a service has to run anything on.
//!
//! Each holds the service, so each must end by itself. What goes on for ever is started again by the sweep.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::sync::{Arc, Weak};
use alloc::task::Wake;
use core::future::poll_fn;
use core::mem;
use core::pin::pin;
use core::task::{self, Poll, Waker};
use core::time::Duration;

use super::{Replica, ReplicaState};
use crate::Instant;
use crate::server::service::BoxFuture;
use crate::server::service::alarms::Alarm;
use crate::server::sync::{Mutex, catch_panic};

#[derive(Default)]
pub(super) struct Futures(Mutex<Table>);

#[derive(Default)]
struct Table {
    /// One that is being polled is not here.
    waiting: BTreeMap<u64, BoxFuture<()>>,
    serial: u64,
    is_closed: bool,
}

/// The waker of a future, which calls the timer.
struct WakeTimer(Weak<ReplicaState>, u64);

/// The waker that the timer is given, which polls the future on the spot.
struct PollOnTimer(Arc<WakeTimer>);

impl Futures {
    pub(super) fn close(&self) {
        let closed = Table { is_closed: true, ..Table::default() };
        let _dropped_after_unlocking = self.0.with(|table| mem::replace(table, closed));
    }

    pub(super) fn is_closed(&self) -> bool {
        self.0.with(|table| table.is_closed)
    }

    fn keep(&self, id: Option<u64>, future: BoxFuture<()>) -> u64 {
        let mut future = Some(future);
        self.0.with(|table| {
            table.serial += 1;
            let id = id.unwrap_or(table.serial);
            table.waiting.extend(future.take_if(|_| !table.is_closed).map(|future| (id, future)));
            id
        })
    }
}

impl Replica {
    /// Futures have their first poll in the order in which they were spawned.
    pub(crate) fn spawn<F>(&self, work: impl FnOnce(Self) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let id = self.state.background.keep(None, Box::pin(work(self.clone())));
        Arc::new(WakeTimer(Arc::downgrade(&self.state), id)).wake();
    }

    /// The time of the timer's last run. That is the present in a spawned future, and up to a second ago elsewhere.
    pub(crate) fn now(&self) -> Instant {
        self.service.0.alarms.now()
    }

    pub(crate) async fn sleep_until(&self, at: Instant) {
        let mut alarm = Alarm::new(&self.service, at);
        poll_fn(|task| alarm.poll(task.waker())).await;
    }

    /// Takes `time`, and up to a second more: it counts from the timer's next run, when the present is known.
    pub(crate) async fn sleep(&self, time: Duration) {
        self.sleep_until(self.service.0.alarms.next_run()).await;
        self.sleep_until(self.now() + time).await;
    }

    /// The output of `work`, unless a [`sleep`](Self::sleep) for `time` ends first.
    pub(super) async fn within<T>(&self, time: Duration, work: impl Future<Output = T>) -> Option<T> {
        let (mut work, mut sleep) = (pin!(work), pin!(self.sleep(time)));
        poll_fn(|task| match work.as_mut().poll(task) {
            Poll::Ready(output) => Poll::Ready(Some(output)),
            Poll::Pending => sleep.as_mut().poll(task).map(|()| None),
        })
        .await
    }
}

impl Wake for WakeTimer {
    fn wake(self: Arc<Self>) {
        if let Some(replica) = self.0.upgrade().and_then(|state| state.replica()) {
            replica.service.0.alarms.wake_soon(Arc::new(PollOnTimer(self)).into());
        }
    }
}

impl Wake for PollOnTimer {
    fn wake(self: Arc<Self>) {
        let (Some(state), id) = (self.0.0.upgrade(), self.0.1) else { return };
        let Some(mut future) = state.background.0.with(|table| table.waiting.remove(&id)) else { return };
        let waker = Waker::from(Arc::clone(&self.0));
        if catch_panic(|| future.as_mut().poll(&mut task::Context::from_waker(&waker))) == Some(Poll::Pending)
        {
            state.background.keep(Some(id), future);
        }
    }
}
