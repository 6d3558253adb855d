//! The attempts at one list.

use core::time::Duration;

use super::Timing;
use crate::Instant;
use crate::client::backoff::{Backoff, HEALTHY_LIFETIME, Jitter};

/// What is known of one list.
#[derive(Debug, Default)]
pub(super) struct Slot {
    pub(super) is_followed: bool,
    /// When it came, with its hint. Missing once it is known to be stale.
    pub(super) fetched: Option<(Instant, Option<Duration>)>,
    /// Whether the items are from an earlier entry or from other headers, and so may be another server's or user's.
    pub(super) is_inherited: bool,
    pub(super) attempt: Option<Attempt>,
    pub(super) attempts_ended: u64,
    last_ended: Instant,
    /// When to fetch it unasked.
    pub(super) due: Option<Instant>,
    /// After a failure, the earliest time of the next attempt.
    pub(super) retry_at: Option<Instant>,
    /// Whether the last attempt took longer than anyone waits.
    pub(super) is_slow: bool,
    /// Grows while a server keeps reporting changes, and the list turns out the same.
    pub(super) refetch_backoff: Backoff,
}

/// Connecting if need be, and fetching.
#[derive(Debug)]
pub(super) struct Attempt {
    pub(super) began: Instant,
    pub(super) is_sent: bool,
    /// Whether a change was reported after it was sent.
    pub(super) is_outdated: bool,
}

impl Slot {
    pub(super) fn is_unsent(&self) -> bool {
        self.attempt.as_ref().is_some_and(|attempt| !attempt.is_sent)
    }

    pub(super) fn next_start(&self) -> Option<Instant> {
        self.due.filter(|_| self.attempt.is_none())
    }

    /// Gives the attempt that is under way, or a new one.
    pub(super) fn begin(&mut self, now: Instant) -> &mut Attempt {
        if self.attempt.is_none() {
            self.due = None;
        }
        self.attempt.get_or_insert(Attempt { began: now, is_sent: false, is_outdated: false })
    }

    pub(super) fn end(&mut self, now: Instant, timing: &Timing) -> Option<Attempt> {
        let attempt = self.attempt.take()?;
        (self.attempts_ended, self.last_ended) = (self.attempts_ended + 1, now);
        // A slow start, as when a package is downloaded, says nothing of later fetches.
        self.is_slow = self.attempts_ended > 1 && now - attempt.began > timing.max_wait;
        Some(attempt)
    }

    /// Leaves a pause after the last attempt, so that no server can keep us fetching.
    pub(super) fn fetch_soon(&mut self, now: Instant, jitter: &mut Jitter) {
        if now - self.last_ended >= HEALTHY_LIFETIME {
            self.refetch_backoff = Backoff::default();
        }
        self.due.get_or_insert_with(|| self.last_ended + self.refetch_backoff.pause(None, jitter));
    }
}
