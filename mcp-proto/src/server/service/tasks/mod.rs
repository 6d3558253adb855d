//! The tasks extension: a tool call that answers with a handle and goes on.
//!
//! All that a task is lies in the [`TaskStore`]: its call, the answers so far and how it stands. A process
//! keeps only the handlers that it is running, so any replica can report on a task or resume it.
//!
//! This is what is kept. The handlers that act on it are in `router::tasks`.

#[cfg(feature = "replicas")]
mod lease;
mod listeners;
mod memory_store;
mod running;
mod store;
mod time;

pub(crate) use listeners::{Listeners, Signal};
pub use memory_store::MemoryTaskStore;
pub(crate) use running::{Running, Stop, TaskPermit, TaskRun, TaskState};
pub(crate) use store::AnyStore;
#[cfg(feature = "replicas")]
pub(crate) use store::StoreFuture;
pub use store::{StoredTask, TaskStore};
pub(crate) use time::{millis, timestamp};

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

#[cfg(feature = "replicas")]
use self::lease::Leases;
use super::Service;
use crate::server::Failure;
use crate::server::machine::FailureKind;
use crate::server::sync::Mutex;

/// How often a change is tried again because another came between.
const MAX_RETRIES: usize = 32;

/// How a server keeps its tasks. Give it to [`Router::with_tasks`](crate::server::Router::with_tasks).
#[must_use]
pub struct Tasks {
    pub(super) store: Box<dyn AnyStore>,
    #[cfg(feature = "replicas")]
    pub(super) leases: Leases,
    pub(super) ttl: Duration,
    pub(super) poll_interval: Duration,
    running_limit: usize,
    pub(super) running: Mutex<BTreeMap<u128, Arc<Running>>>,
    pub(super) listeners: Listeners,
}

impl Default for Tasks {
    fn default() -> Self {
        Self {
            store: Box::new(MemoryTaskStore::new()),
            #[cfg(feature = "replicas")]
            leases: Default::default(),
            ttl: Duration::from_secs(3600),
            poll_interval: Duration::from_millis(500),
            running_limit: 256,
            running: Mutex::default(),
            listeners: Listeners::default(),
        }
    }
}

impl Tasks {
    /// Tasks in the server's shared store if it has one, and otherwise in this process's memory.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps them in this store, also if the server has a shared store for the rest.
    pub fn with_store(mut self, store: impl TaskStore) -> Self {
        self.store = Box::new(store);
        #[cfg(feature = "replicas")]
        {
            self.leases.has_own_store = true;
        }
        self
    }

    /// How long after its beginning a task is cancelled and forgotten. The default is an hour.
    pub fn with_ttl(self, ttl: Duration) -> Self {
        Self { ttl, ..self }
    }

    /// How long clients should wait between polls. The default is half a second.
    pub fn with_poll_interval(self, poll_interval: Duration) -> Self {
        Self { poll_interval, ..self }
    }

    /// How many this process runs at once. They count as calls in flight too. The default is 256.
    pub fn with_running_limit(self, running_limit: usize) -> Self {
        Self { running_limit, ..self }
    }

    pub(super) fn find_running(&self, id: &str) -> Option<Arc<Running>> {
        self.running.with(|all| all.values().find(|running| running.id == id).cloned())
    }

    /// Applies `edit` to the latest state of a task, and gives the new one unless `edit` found nothing to do.
    pub(super) async fn change(
        &self,
        service: &Service,
        mut stored: StoredTask,
        mut edit: impl FnMut(&mut StoredTask) -> Result<bool, Failure>,
    ) -> Result<Option<StoredTask>, Failure> {
        for _ in 0..MAX_RETRIES {
            if !edit(&mut stored)? {
                return Ok(None);
            }
            (stored.version, stored.task.last_updated_at) =
                (stored.version.saturating_add(1), timestamp(service.unix_time()));
            if self.store.swap(&stored).await.map_err(store_failure)? {
                self.listeners.wake(stored.id());
                return Ok(Some(stored));
            }
            let Some(latest) = self.store.get(stored.id()).await.map_err(store_failure)? else {
                return Ok(None);
            };
            stored = latest;
        }
        Err(Failure::at_limit("changes to one task at once", MAX_RETRIES))
    }
}

impl Service {
    /// Stops the running tasks that have expired, or at a shutdown all of them.
    pub(super) fn stop_tasks(&self, is_shutdown: bool) {
        let (Some(tasks), now) = (self.0.router.state::<Tasks>(), self.unix_time()) else { return };
        let is_due = |running: &&Arc<Running>| is_shutdown || running.expires_at <= now;
        let due: Vec<_> = tasks.running.with(|running| running.values().filter(is_due).cloned().collect());
        for running in due {
            running.stop(if is_shutdown { Stop::Shutdown } else { Stop::Unwanted });
        }
    }
}

/// A principal's id may be a key, so a store gets only its hash.
pub(super) fn hash_of_id(id: &str) -> String {
    use base64::Engine;
    use sha2::Digest;
    base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(sha2::Sha256::digest(id))
}

/// A store's failure is the server's, and no tool error for a model to correct.
pub(super) fn store_failure(failure: Failure) -> Failure {
    match *failure.0 {
        FailureKind::Message(why) => Failure::internal(format!("the task store failed: {why}")),
        other => Failure::of(other),
    }
}

impl fmt::Debug for Tasks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Tasks");
        fields.field("ttl", &self.ttl).field("running_limit", &self.running_limit).finish_non_exhaustive()
    }
}
