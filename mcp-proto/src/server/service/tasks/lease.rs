//! The lease that a run has on its task, where replicas share the tasks. `router::tasks::lease` renews it.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::string::String;
use core::time::Duration;

use super::{AnyStore, MemoryTaskStore, StoredTask, TaskPermit, Tasks, millis};
use crate::Object;
use crate::model::TaskStatus;
use crate::server::sync::Mutex;

const KEPT_UNUSED: usize = 1024;

/// What a replica adds to [`Tasks`].
pub(crate) struct Leases {
    /// How long a lease lasts unless it is renewed.
    pub(crate) duration: Duration,
    /// The keys of the latest runs that never began. If the reply to a write was lost, one may have a lease.
    pub(crate) unused: Mutex<VecDeque<u128>>,
    pub(super) has_own_store: bool,
}

impl Default for Leases {
    fn default() -> Self {
        Self { duration: Duration::from_secs(10), unused: Mutex::default(), has_own_store: false }
    }
}

#[derive(PartialEq)]
pub(crate) struct Lease {
    /// The run's tag.
    pub(crate) run: String,
    pub(crate) until: Duration,
}

impl Tasks {
    /// With a [shared store](crate::server::ServerOptions::with_shared_store), how long a task stays `working` after
    /// its replica was last heard of. It is renewed after a third of that. The default is 10 seconds, and the least 2.
    pub fn with_lease(mut self, lease: Duration) -> Self {
        self.leases.duration = lease.max(Duration::from_secs(2));
        self
    }

    /// `wrap` gets the store that the application has named, if it has.
    pub(crate) fn wrap_store(&mut self, wrap: impl FnOnce(Option<Box<dyn AnyStore>>) -> Box<dyn AnyStore>) {
        let store = core::mem::replace(&mut self.store, Box::new(MemoryTaskStore::new()));
        self.store = wrap(self.leases.has_own_store.then_some(store));
    }
}

impl StoredTask {
    /// Only a task that is working has one.
    pub(crate) fn lease(&self) -> Option<Lease> {
        let lease: Object = self.extra.read("lease").filter(|_| self.task.status == TaskStatus::Working)?;
        Some(Lease { run: lease.read("run")?, until: Duration::from_millis(lease.read("untilMs")?) })
    }

    pub(crate) fn set_lease(&mut self, run: &str, until: Duration) {
        self.extra.insert("lease", Object::new().with("run", run).with("untilMs", millis(until)));
    }

    pub(crate) fn is_leased_to(&self, run: &str) -> bool {
        self.lease().is_some_and(|lease| lease.run == run)
    }

    pub(crate) fn restarts(&self) -> u64 {
        self.extra.read("restarts").unwrap_or(0)
    }
}

impl TaskPermit {
    pub(super) fn note_if_unused(&self, tasks: &Tasks) {
        if self.service.0.has_store() && self.running.latest.with(|latest| latest.is_none()) {
            tasks.leases.unused.with(|unused| {
                unused.push_front(self.key);
                unused.truncate(KEPT_UNUSED);
            });
        }
    }
}
