//! The tasks extension: a tool call that answers with a handle and goes on.
//!
//! All that a task is lies in the [`TaskStore`]: its call, the answers so far and how it stands. A process
//! keeps only the handlers that it is running, so any replica can report on a task or resume it.

#[cfg(feature = "replicas")]
mod lease;
pub(super) mod listen;
mod methods;
mod run;
mod store;
mod time;

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

pub(in crate::server) use methods::{cancel, get, update};
use run::{Running, Stop};
pub(super) use run::{TaskRun, TaskState};
pub(super) use store::AnyStore;
#[cfg(feature = "replicas")]
pub(super) use store::Reply;
pub use store::{MemoryTaskStore, StoredTask, TaskStore};

use super::{Context, Service, SessionKind};
use crate::model::names::method;
use crate::model::task::EXTENSION;
use crate::server::Failure;
use crate::server::machine::FailureKind;
use crate::server::sync::Mutex;

/// How a server keeps its tasks. Give it to [`Router::with_tasks`](crate::server::Router::with_tasks).
#[must_use]
pub struct Tasks {
    store: Box<dyn AnyStore>,
    #[cfg(feature = "replicas")]
    replicas: lease::Leases,
    ttl: Duration,
    poll_interval: Duration,
    running_limit: usize,
    running: Mutex<BTreeMap<u128, Arc<Running>>>,
    listeners: listen::Listeners,
}

impl Default for Tasks {
    fn default() -> Self {
        Self {
            store: Box::new(MemoryTaskStore::new()),
            #[cfg(feature = "replicas")]
            replicas: Default::default(),
            ttl: Duration::from_secs(3600),
            poll_interval: Duration::from_millis(500),
            running_limit: 256,
            running: Mutex::default(),
            listeners: listen::Listeners::default(),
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
            self.replicas.has_own_store = true;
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

    fn local(&self, id: &str) -> Option<Arc<Running>> {
        self.running.with(|all| all.values().find(|running| running.id == id).cloned())
    }
}

impl Service {
    /// Stops the running tasks that have expired, or all of them.
    pub(super) fn stop_tasks(&self, all: bool) {
        let (Some(tasks), now) = (self.0.router.state::<Tasks>(), (self.0.unix_time)()) else { return };
        let is_due = |running: &&Arc<Running>| all || running.expires_at <= now;
        let due: Vec<_> = tasks.running.with(|running| running.values().filter(is_due).cloned().collect());
        for running in due {
            running.stop(if all { Stop::Shutdown } else { Stop::Unwanted });
        }
    }
}

impl Context {
    /// Goes on as a task if the client can follow one, and as a plain call if not.
    ///
    /// Pass the failure on with `?`: the client gets a handle, and **the handler runs again from its
    /// start** as the task, where this succeeds. So call it before you act. What you
    /// [`elicit`](Self::elicit) before it is asked within the call, and what you elicit after it within the
    /// task. In a task, the message of a [`progress`](Self::progress) report becomes its status message.
    pub fn prefer_task(&self) -> Result<(), Failure> {
        if self.takes_tasks() { self.require_task() } else { Ok(()) }
    }

    /// Like [`prefer_task`](Self::prefer_task), but refuses a client that cannot follow a task.
    pub fn require_task(&self) -> Result<(), Failure> {
        if self.task_id().is_some() {
            return Ok(());
        }
        if self.request().method() != method::CALL_TOOL {
            return Err(Failure::internal("only a tool call can become a task"));
        }
        self.tasks()?;
        Err(Failure::of(FailureKind::Task))
    }

    /// The id of the task that this run of the handler is.
    pub fn task_id(&self) -> Option<&str> {
        self.0.task.running.as_ref().map(|running| &*running.id)
    }

    fn takes_tasks(&self) -> bool {
        self.0.session.kind != SessionKind::OneShot
            && self.request().is_stateless
            && self.request().client_capabilities().has_extension(EXTENSION)
    }

    /// The server's tasks, for a client that has the extension.
    fn tasks(&self) -> Result<&Tasks, Failure> {
        let tasks = self.0.service.0.router.state();
        let tasks = tasks.ok_or_else(|| Failure::internal("the router was built without tasks"))?;
        if !self.request().is_stateless && self.request().method() != method::CALL_TOOL {
            return Err(Failure::method_not_found(self.request().method()));
        }
        if self.0.session.kind == SessionKind::OneShot {
            return Err(Failure::internal("this server runs nothing after a response, so it has no tasks"));
        }
        if self.takes_tasks() { Ok(tasks) } else { Err(Failure::needs_extension(EXTENSION)) }
    }

    /// Who a task of this caller belongs to.
    fn owner(&self) -> Option<String> {
        Some(hash_of_id(self.principal()?.id()))
    }

    fn unix_time(&self) -> Duration {
        (self.0.service.0.unix_time)()
    }
}

/// A principal's id may be a key, so a store gets only its hash.
pub(super) fn hash_of_id(id: &str) -> String {
    use base64::Engine;
    use sha2::Digest;
    base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(sha2::Sha256::digest(id))
}

impl fmt::Debug for Tasks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Tasks");
        fields.field("ttl", &self.ttl).field("running_limit", &self.running_limit).finish_non_exhaustive()
    }
}
