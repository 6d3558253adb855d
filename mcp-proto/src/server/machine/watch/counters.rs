use alloc::sync::{Arc, Weak};
use alloc::vec::Vec;
use core::fmt;
use core::sync::atomic::{AtomicUsize, Ordering};

use crate::server::sync::Mutex;
use crate::watch::Counts;

/// Counts what a server does, for metrics. Clones share the numbers, and servers that share them add up.
///
/// ```
/// # use mcp_proto::server::{Counters, HttpResponse, ServerOptions};
/// let counters = Counters::new();
/// let options = ServerOptions::new().with_counters(counters.clone()).with_route("/metrics", move |_| {
///     HttpResponse::text(200, format!("mcp_calls_total {}\n", counters.counts().calls()))
/// });
/// ```
#[derive(Clone, Default)]
pub struct Counters(Arc<Inner>);

#[derive(Default)]
struct Inner {
    /// By [`Counter`]. Some chips have no wider atomics.
    numbers: [AtomicUsize; 6],
    /// Each server counts its calls in flight anyway.
    in_flight: Mutex<Vec<Weak<dyn CallsInFlight>>>,
}

/// A service's own count of its calls.
pub(crate) trait CallsInFlight: Send + Sync {
    fn count(&self) -> usize;
}

#[derive(Clone, Copy)]
pub(crate) enum Counter {
    Calls,
    Errors,
    Refusals,
    Sessions,
    OpenSessions,
    OpenStreams,
}

impl Counters {
    /// All at zero.
    pub fn new() -> Self {
        Self::default()
    }

    /// The numbers now. Each is read by itself, so two of them may be a moment apart.
    pub fn counts(&self) -> Counts {
        let read = |counter| self.0.numbers[counter as usize].load(Ordering::Relaxed) as u64;
        let servers = self.0.in_flight.with(|servers| servers.clone());
        Counts {
            calls: read(Counter::Calls),
            errors: read(Counter::Errors),
            refusals: read(Counter::Refusals),
            retries: 0,
            sessions: read(Counter::Sessions),
            open_calls: servers.iter().filter_map(Weak::upgrade).map(|calls| calls.count() as u64).sum(),
            // A shutdown may end a session a moment before its start is counted.
            open_sessions: (read(Counter::OpenSessions) as isize).max(0) as u64,
            open_streams: read(Counter::OpenStreams),
        }
    }

    pub(super) fn attach(&self, calls: Weak<dyn CallsInFlight>) {
        self.0.in_flight.with(|servers| {
            servers.retain(|server| server.strong_count() > 0);
            servers.push(calls);
        });
    }

    pub(super) fn add(&self, counter: Counter) {
        self.0.numbers[counter as usize].fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn subtract(&self, counter: Counter) {
        self.0.numbers[counter as usize].fetch_sub(1, Ordering::Relaxed);
    }
}

impl fmt::Debug for Counters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.counts().fmt(f)
    }
}
