use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

use super::{StoredTask, TaskStore};
use crate::server::Failure;
use crate::server::sync::Mutex;

/// A store in this process's memory. Clones share it.
#[derive(Clone)]
#[must_use]
pub struct MemoryTaskStore {
    table: Arc<Mutex<Table>>,
    tasks: usize,
    tasks_per_caller: usize,
    bytes: usize,
}

#[derive(Default)]
struct Table {
    rows: BTreeMap<String, Row>,
    bytes: usize,
}

struct Row {
    owner: Option<String>,
    version: u64,
    expires_at: Duration,
    bytes: Vec<u8>,
}

impl Default for MemoryTaskStore {
    fn default() -> Self {
        Self { table: Arc::default(), tasks: 16_384, tasks_per_caller: 1024, bytes: 256 << 20 }
    }
}

impl MemoryTaskStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    /// The tasks that it holds, ended ones included until they expire. The default is 16,384.
    pub fn with_task_limit(self, tasks: usize) -> Self {
        Self { tasks, ..self }
    }

    /// The same for each principal. The default is 1,024.
    pub fn with_caller_limit(self, tasks_per_caller: usize) -> Self {
        Self { tasks_per_caller, ..self }
    }

    /// The bytes of all tasks. The default is 256 MiB.
    pub fn with_size_limit(self, bytes: usize) -> Self {
        Self { bytes, ..self }
    }

    fn put(&self, table: &mut Table, task: &StoredTask) -> Result<(), Failure> {
        /// A task that is there already can always say that it failed.
        const SMALL: usize = 1024;
        let (bytes, old) = (task.to_bytes(), table.rows.get(task.id()).map(|row| row.bytes.len()));
        let total = table.bytes - old.unwrap_or(0) + bytes.len();
        if total > self.bytes && old.is_none_or(|old| bytes.len() > old.max(SMALL)) {
            return Err(Failure::at_limit("bytes of tasks", self.bytes));
        }
        let row =
            Row { owner: task.owner.clone(), version: task.version, expires_at: task.expires_at(), bytes };
        table.rows.insert(task.id().into(), row);
        table.bytes = total;
        Ok(())
    }
}

impl TaskStore for MemoryTaskStore {
    async fn create(&self, task: &StoredTask) -> Result<(), Failure> {
        self.table.with(|table| {
            table.rows.retain(|_, row| row.expires_at > task.created_at);
            table.bytes = table.rows.values().map(|row| row.bytes.len()).sum();
            if table.rows.len() >= self.tasks {
                return Err(Failure::at_limit("tasks", self.tasks));
            }
            let own = table.rows.values().filter(|row| row.owner == task.owner);
            if task.owner.is_some() && own.count() >= self.tasks_per_caller {
                return Err(Failure::at_limit("tasks for one caller", self.tasks_per_caller));
            }
            self.put(table, task)
        })
    }

    async fn load(&self, id: &str) -> Result<Option<StoredTask>, Failure> {
        let bytes = self.table.with(|table| table.rows.get(id).map(|row| row.bytes.clone()));
        Ok(bytes.as_deref().map(StoredTask::from_bytes).transpose()?)
    }

    async fn replace(&self, task: &StoredTask) -> Result<bool, Failure> {
        self.table.with(|table| {
            if table.rows.get(task.id()).is_none_or(|row| row.version.checked_add(1) != Some(task.version)) {
                return Ok(false);
            }
            self.put(table, task).map(|()| true)
        })
    }
}

impl fmt::Debug for MemoryTaskStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryTaskStore")
            .field("tasks", &self.table.with(|table| table.rows.len()))
            .finish_non_exhaustive()
    }
}
