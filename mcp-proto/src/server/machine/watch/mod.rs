//! What a server is told to report, and what it counts. `unwatched.rs` stands in where there is no `tracing`.

mod counters;

pub use counters::Counters;
pub(crate) use counters::{CallsInFlight, Counter};

use alloc::sync::Weak;

use tracing::Level;

use crate::watch::{Tracing, is_wanted};

/// A server's settings for being watched.
#[derive(Clone, Debug, Default)]
pub(crate) struct Watch {
    /// False for a bare [`Connection`](crate::server::Connection), whose application sees everything itself.
    is_in_service: bool,
    pub(crate) tracing: Tracing,
    pub(crate) counters: Option<Counters>,
}

impl Watch {
    /// These settings, for the service that has these calls.
    pub(crate) fn for_service(&self, calls: Weak<dyn CallsInFlight>) -> Self {
        if let Some(counters) = &self.counters {
            counters.attach(calls);
        }
        Self { is_in_service: true, ..self.clone() }
    }

    pub(crate) fn takes_notes(&self, level: Level) -> bool {
        is_wanted(level) && self.is_in_service
    }

    pub(crate) fn count_call(&self) {
        self.count(Counter::Calls);
    }

    pub(crate) fn count_open_stream(&self) {
        self.count(Counter::OpenStreams);
    }

    pub(crate) fn count_closed_stream(&self) {
        self.counters.as_ref().inspect(|counters| counters.subtract(Counter::OpenStreams));
    }

    pub(crate) fn count(&self, counter: Counter) {
        self.counters.as_ref().inspect(|counters| counters.add(counter));
    }
}
