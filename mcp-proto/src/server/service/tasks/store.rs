use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::pin::Pin;
use core::time::Duration;

use super::millis;
use crate::model::{Task, TaskStatus};
use crate::server::Failure;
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

pub(crate) type StoreFuture<'a, T> = Pin<Box<dyn Future<Output = Result<T, Failure>> + Send + 'a>>;

/// A [`TaskStore`] without its type.
pub(crate) trait AnyStore: Send + Sync {
    fn add<'a>(&'a self, task: &'a StoredTask) -> StoreFuture<'a, ()>;
    fn get<'a>(&'a self, id: &'a str) -> StoreFuture<'a, Option<StoredTask>>;
    fn swap<'a>(&'a self, task: &'a StoredTask) -> StoreFuture<'a, bool>;
}

impl<S: TaskStore> AnyStore for S {
    fn add<'a>(&'a self, task: &'a StoredTask) -> StoreFuture<'a, ()> {
        Box::pin(self.create(task))
    }

    fn get<'a>(&'a self, id: &'a str) -> StoreFuture<'a, Option<StoredTask>> {
        Box::pin(self.load(id))
    }

    fn swap<'a>(&'a self, task: &'a StoredTask) -> StoreFuture<'a, bool> {
        Box::pin(self.replace(task))
    }
}

/// A task as a store keeps it. It holds the call's arguments, the client's answers and the result.
#[derive(Clone)]
pub struct StoredTask {
    pub(crate) task: Task,
    pub(crate) owner: Option<String>,
    /// What its call needed, and so every request about it.
    pub(crate) scopes: Vec<String>,
    pub(crate) version: u64,
    pub(crate) created_at: Duration,
    /// The parameters of `tools/call`, until the task ends.
    pub(crate) call: Object,
    pub(crate) answers: Object,
    pub(crate) rounds: u64,
    /// What a later release has stored, which must survive a change by this one.
    pub(crate) extra: Object,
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

    pub(crate) fn end(&mut self, status: TaskStatus) {
        (self.task.status, self.task.status_message, self.task.input_requests) = (status, None, None);
        (self.call, self.answers) = (Object::new(), Object::new());
    }
}

impl fmt::Debug for StoredTask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("StoredTask");
        fields.field("status", self.task.status()).field("version", &self.version).finish_non_exhaustive()
    }
}
