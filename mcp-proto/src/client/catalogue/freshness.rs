//! How long a fetched list may be used (2026-07-28 server/utilities/caching).

use core::time::Duration;

/// How long a list is trusted for no other reason than that no change was reported.
pub(super) const UNREPORTED_TTL: Duration = Duration::from_secs(300);

/// How long lists are kept, and how long they are waited for.
#[derive(Clone, Debug)]
pub struct Timing {
    pub(super) max_wait: Duration,
    min_ttl: Duration,
}

/// How we would learn that a list has changed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ChangeSignal {
    /// The server has promised a notification, and one could arrive now.
    Notification,
    /// The server cannot be replaced without its stream ending.
    EndOfStream,
    None,
}

impl Default for Timing {
    fn default() -> Self {
        Self { max_wait: Duration::from_secs(10), min_ttl: Duration::ZERO }
    }
}

impl Timing {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// How long connecting to a server and fetching a list may hold up those who need it. They then go on with
    /// what is known, and the attempt goes on without them. The default is 10 s.
    #[must_use]
    pub fn with_max_wait(self, max_wait: Duration) -> Self {
        Self { max_wait, ..self }
    }

    /// Keeps each list at least this long, whatever its hint. A notification or a reconnection still makes it
    /// stale. The default is zero.
    #[must_use]
    pub fn with_min_ttl(self, min_ttl: Duration) -> Self {
        Self { min_ttl, ..self }
    }

    /// How long after it was fetched a list with this hint is fresh.
    ///
    /// Without a hint a client relies on "heuristics or notifications", and with 0 it need not fetch every time
    /// ("Time-to-Live (TTL) Field"). The hint is required, so 0 is also what servers send by default.
    pub(super) fn ttl(&self, hint: Option<Duration>, change_signal: ChangeSignal) -> Duration {
        let ttl = match (hint, change_signal) {
            (None | Some(Duration::ZERO), ChangeSignal::Notification) | (None, ChangeSignal::EndOfStream) => {
                UNREPORTED_TTL
            }
            (hint, _) => hint.unwrap_or_default(),
        };
        ttl.max(self.min_ttl)
    }
}
