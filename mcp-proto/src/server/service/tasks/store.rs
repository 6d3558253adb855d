use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
use core::pin::Pin;
use core::time::Duration;

use super::time::millis;
use crate::model::{Task, TaskStatus};
use crate::server::Failure;
use crate::server::sync::Mutex;
use crate::{Error, ErrorKind, Json, Object};

const FORMAT: u64 = 1;

/// Where tasks are kept. A database needs one table: id, version, expiry and bytes.
///
/// The methods run on the executor of async handlers, so they must not block. The words of a failure reach
/// the client.
pub trait TaskStore: Send + Sync + 'static {
    /// Adds a task, so that every replica can load it from then on. It may be dropped once it has expired.
    /// This is the place to refuse a caller who has too many.
    fn create(&self, task: &StoredTask) -> impl Future<Output = Result<(), Failure>> + Send;

    /// The task with this id.
    fn load(&self, id: &str) -> impl Future<Output = Result<Option<StoredTask>, Failure>> + Send;

    /// Replaces a task in one step if the stored [version](StoredTask::version) is one below this one's,
    /// and says whether it was.
    fn replace(&self, task: &StoredTask) -> impl Future<Output = Result<bool, Failure>> + Send;
}

pub(in crate::server) type Reply<'a, T> = Pin<Box<dyn Future<Output = Result<T, Failure>> + Send + 'a>>;

/// A [`TaskStore`] without its type.
pub(in crate::server) trait AnyStore: Send + Sync {
    fn add<'a>(&'a self, task: &'a StoredTask) -> Reply<'a, ()>;
    fn get<'a>(&'a self, id: &'a str) -> Reply<'a, Option<StoredTask>>;
    fn swap<'a>(&'a self, task: &'a StoredTask) -> Reply<'a, bool>;
}

impl<S: TaskStore> AnyStore for S {
    fn add<'a>(&'a self, task: &'a StoredTask) -> Reply<'a, ()> {
        Box::pin(self.create(task))
    }

    fn get<'a>(&'a self, id: &'a str) -> Reply<'a, Option<StoredTask>> {
        Box::pin(self.load(id))
    }

    fn swap<'a>(&'a self, task: &'a StoredTask) -> Reply<'a, bool> {
        Box::pin(self.replace(task))
    }
}

/// A task as a store keeps it. It holds the call's arguments, the client's answers and the result.
#[derive(Clone)]
pub struct StoredTask {
    pub(super) task: Task,
    pub(super) owner: Option<String>,
    /// What its call needed, and so every request about it.
    pub(super) scopes: Vec<String>,
    pub(super) version: u64,
    pub(super) created_at: Duration,
    /// The parameters of `tools/call`, until the task ends.
    pub(super) call: Object,
    pub(super) answers: Object,
    pub(super) rounds: u64,
    /// What a later release has stored, which must survive a change by this one.
    pub(super) extra: Object,
}

impl StoredTask {
    /// The id, which nobody can guess.
    pub fn id(&self) -> &str {
        self.task.id()
    }

    /// A hash of the id of the principal that it belongs to.
    pub fn owner(&self) -> Option<&str> {
        self.owner.as_deref()
    }

    /// Counts its changes, from 0.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// When it may be dropped, as the time since 1970.
    pub fn expires_at(&self) -> Duration {
        self.created_at.saturating_add(Duration::from_millis(self.task.ttl_ms().unwrap_or(u64::MAX)))
    }

    /// All of it, as JSON with a format number.
    pub fn to_bytes(&self) -> Vec<u8> {
        let members = self
            .extra
            .clone()
            .with("format", FORMAT)
            .with("task", self.task.clone())
            .with("owner", Json::of(&self.owner))
            .with("scopes", Json::of(&self.scopes))
            .with("version", self.version)
            .with("createdAtMs", millis(self.created_at))
            .with("call", self.call.clone())
            .with("answers", self.answers.clone())
            .with("rounds", self.rounds);
        Json::from(members).as_bytes().to_vec()
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let read = |mut members: Object| {
            members.take::<u64>("format").filter(|&format| format == FORMAT)?;
            Some(Self {
                task: members.take("task")?,
                owner: members.take("owner"),
                scopes: members.take("scopes").unwrap_or_default(),
                version: members.take("version")?,
                created_at: Duration::from_millis(members.take("createdAtMs")?),
                call: members.take("call")?,
                answers: members.take("answers")?,
                rounds: members.take("rounds")?,
                extra: members,
            })
        };
        let stored = Json::parse(bytes.to_vec()).ok().and_then(|json| read(json.to_object()?));
        stored
            .ok_or_else(|| Error::new(ErrorKind::Invalid, "the stored task is damaged or of another format"))
    }

    pub(super) fn end(&mut self, status: TaskStatus) {
        (self.task.status, self.task.status_message, self.task.input_requests) = (status, None, None);
        (self.call, self.answers) = (Object::new(), Object::new());
    }
}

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
            return Err(Failure::busy("bytes of tasks", self.bytes));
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
                return Err(Failure::busy("tasks", self.tasks));
            }
            let own = table.rows.values().filter(|row| row.owner == task.owner);
            if task.owner.is_some() && own.count() >= self.tasks_per_caller {
                return Err(Failure::busy("tasks for one caller", self.tasks_per_caller));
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

impl fmt::Debug for StoredTask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("StoredTask");
        fields.field("status", self.task.status()).field("version", &self.version).finish_non_exhaustive()
    }
}

impl fmt::Debug for MemoryTaskStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryTaskStore")
            .field("tasks", &self.table.with(|table| table.rows.len()))
            .finish_non_exhaustive()
    }
}
