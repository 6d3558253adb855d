//! What waits for the service's [`Timer`](super::Timer). The service has no clock, so the timer is how time passes.

use alloc::vec::Vec;
use core::mem;
use core::task::{Poll, Waker};
use core::time::Duration;

use super::Service;
use crate::Instant;
use crate::server::sync::Mutex;

/// How often the timer looks for what has expired.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Alarms(Mutex<State>);

#[derive(Default)]
struct State {
    /// The time of the timer's last run.
    now: Instant,
    next_sweep: Instant,
    /// When the timer was told to run again.
    next_run: Instant,
    /// Whether something is due before `next_run`.
    is_early: bool,
    timer: Option<Waker>,
    /// Each [`Alarm`] owns one slot.
    slots: Vec<Option<(Instant, Waker)>>,
    free: Vec<usize>,
    /// To be woken by the timer's next run, whatever the time.
    ready: Vec<Waker>,
}

/// One wait until a given time. Dropping it frees its slot.
pub(crate) struct Alarm<'a> {
    alarms: &'a Alarms,
    at: Instant,
    slot: Option<usize>,
}

impl Alarms {
    /// Wakes what is due. Gives the time of the next run, and whether it is time to look for what has expired.
    pub(super) fn wake_due(&self, now: Instant) -> (Instant, bool) {
        let (due, next_run, is_sweep_due) = self.0.with(|state| {
            let is_sweep_due = now >= state.next_sweep;
            if is_sweep_due {
                state.next_sweep = now + SWEEP_INTERVAL;
            }
            (state.now, state.next_run, state.is_early) = (state.now.max(now), state.next_sweep, false);
            let mut due = mem::take(&mut state.ready);
            for slot in &mut state.slots {
                match slot {
                    Some((at, _)) if *at > now => state.next_run = state.next_run.min(*at),
                    _ => due.extend(slot.take().map(|(_, waker)| waker)),
                }
            }
            (due, state.next_run, is_sweep_due)
        });
        due.into_iter().for_each(Waker::wake);
        (if self.0.with(|state| state.is_early) { now } else { next_run }, is_sweep_due)
    }

    /// The time of the timer's last run.
    pub(super) fn now(&self) -> Instant {
        self.0.with(|state| state.now)
    }

    /// When the timer runs again at the latest, which is after its last run.
    #[cfg(feature = "replicas")]
    pub(super) fn next_run(&self) -> Instant {
        self.0.with(|state| state.next_run.max(state.now + Duration::from_nanos(1)))
    }

    pub(super) fn poll_early(&self, waker: &Waker) -> Poll<()> {
        // Cloning and dropping a waker run the executor's code, so both happen outside the lock.
        let mut waker = Some(waker.clone());
        self.0.with(|state| {
            mem::swap(&mut state.timer, &mut waker);
            if state.is_early { Poll::Ready(()) } else { Poll::Pending }
        })
    }

    /// Has the timer wake `waker` as soon as it can.
    pub(super) fn wake_soon(&self, waker: Waker) {
        let timer = self.0.with(|state| {
            state.ready.push(waker);
            state.wake_timer()
        });
        timer.into_iter().for_each(Waker::wake);
    }
}

impl State {
    #[must_use]
    fn wake_timer(&mut self) -> Option<Waker> {
        self.is_early = true;
        self.timer.take()
    }
}

impl<'a> Alarm<'a> {
    pub(super) fn new(service: &'a Service, at: Instant) -> Self {
        Self { alarms: &service.0.alarms, at, slot: None }
    }

    pub(super) fn poll(&mut self, waker: &Waker) -> Poll<()> {
        let (mut entry, mut timer) = (Some((self.at, waker.clone())), None);
        let polled = self.alarms.0.with(|state| {
            if state.now >= self.at {
                return Poll::Ready(());
            }
            let slot = *self.slot.get_or_insert_with(|| {
                state.free.pop().unwrap_or_else(|| {
                    state.slots.push(None);
                    state.slots.len() - 1
                })
            });
            mem::swap(&mut state.slots[slot], &mut entry);
            if self.at < state.next_run {
                timer = state.wake_timer();
            }
            Poll::Pending
        });
        timer.into_iter().for_each(Waker::wake);
        polled
    }
}

impl Drop for Alarm<'_> {
    fn drop(&mut self) {
        let Some(slot) = self.slot else { return };
        let _dropped_after_unlocking = self.alarms.0.with(|state| {
            state.free.push(slot);
            state.slots[slot].take()
        });
    }
}
