//! Subscribing to the changes that a server promises. Once that has succeeded, the client keeps it up.

use core::time::Duration;

use crate::client::backoff::{Backoff, Jitter};
use crate::model::Subscription;
use crate::{Error, ErrorCode, ErrorKind, Instant};

/// How long a list is put off for notifications to be able to arrive, so that no change falls between the two.
const LISTEN_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(super) struct Subscriber {
    /// Which of tools, prompts and resources were asked for on this connection.
    asked: [bool; 3],
    pub(super) is_asking: bool,
    /// Until when lists wait for notifications to be able to arrive.
    pub(super) listen_by: Option<Instant>,
    pub(super) retry_at: Option<Instant>,
    failures: Backoff,
}

impl Subscriber {
    /// The server may be another one now.
    pub(super) fn start_over(&mut self, now: Instant) {
        (self.asked, self.listen_by, self.retry_at) = ([false; 3], Some(now + LISTEN_TIMEOUT), None);
    }

    /// What has yet to be asked for of `wanted`, before a list is fetched.
    pub(super) fn poll_new(&mut self, now: Instant, wanted: [bool; 3]) -> Option<Subscription> {
        let subscription = self.ask(wanted)?;
        self.listen_by = Some(now + LISTEN_TIMEOUT);
        Some(subscription)
    }

    /// Another try after a failure. No list waits for it.
    pub(super) fn poll_retry(&mut self, now: Instant, wanted: [bool; 3]) -> Option<Subscription> {
        self.listen_by.take_if(|at| *at <= now);
        self.retry_at.take_if(|at| *at <= now)?;
        self.asked = [false; 3];
        self.ask(wanted)
    }

    /// Until one succeeds, the lists go by their hints.
    pub(super) fn handle_result(&mut self, now: Instant, error: Option<Error>, jitter: &mut Jitter) {
        self.is_asking = false;
        match error {
            None => self.failures = Backoff::default(),
            Some(error) if error.code() == Some(ErrorCode::METHOD_NOT_FOUND) => {}
            Some(error) if error.kind() == ErrorKind::Unauthorized => {}
            Some(_) => self.retry_at = Some(now + self.failures.pause(None, jitter)),
        }
    }

    fn ask(&mut self, wanted: [bool; 3]) -> Option<Subscription> {
        if self.is_asking || wanted == self.asked || !wanted.contains(&true) {
            return None;
        }
        (self.asked, self.is_asking, self.retry_at) = (wanted, true, None);
        let [tools, prompts, resources] = wanted.map(|is_wanted| is_wanted.then_some(true));
        Some(Subscription { tools, prompts, resources, ..Subscription::default() })
    }
}
