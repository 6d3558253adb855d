//! The core's three traits in the server's commands. Each method is one request.
//!
//! | Key, after the prefix and the format | Holds |
//! |---|---|
//! | `task:ID`, and those of records | The version in decimal, a space, and the bytes |
//! | `tasks`, `tasks:OWNER` | The ids of all tasks and of one caller's, sorted by expiry, for the limits |

use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, SystemTime};

use mcp_proto::server::{Failure, Inbox, MessageBus, RecordStore, StoredTask, TaskStore};
use mcp_proto::{Error, ErrorKind};
use redis::{Cmd, Script, Value, cmd};

use crate::{Redis, subscriber};

/// Lua writes a larger number with an exponent, which no command takes. It is 31 years.
const LONGEST_TTL_MS: u128 = 1_000_000_000_000;

/// The keys are the task's and those of its lists. The arguments are its value, its time to live, its id and the
/// limit of each list. It gives 0, or the number of the list that is full.
///
/// A server that is out of memory refuses only a script's first write, so that must be the task.
static CREATE_TASK: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local time = redis.call('TIME')
        local now, ttl = time[1] * 1000 + math.floor(time[2] / 1000), tonumber(ARGV[2])
        for list = 2, #KEYS do
            if redis.call('ZCOUNT', KEYS[list], now + 1, '+inf') >= tonumber(ARGV[list + 2]) then return list - 1 end
        end
        redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
        for list = 2, #KEYS do
            redis.call('ZREMRANGEBYSCORE', KEYS[list], '-inf', now)
            redis.call('ZADD', KEYS[list], now + ttl, ARGV[3])
            if redis.call('PTTL', KEYS[list]) < ttl then redis.call('PEXPIRE', KEYS[list], ARGV[2]) end
        end
        return 0",
    )
});

/// The arguments are how the stored value must begin, the new value, and the options of `SET`.
static REPLACE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "if redis.call('GETRANGE', KEYS[1], 0, #ARGV[1] - 1) ~= ARGV[1] then return 0 end
        redis.call('SET', KEYS[1], unpack(ARGV, 2))
        return 1",
    )
});

impl TaskStore for Redis {
    async fn create(&self, task: &StoredTask) -> Result<(), Failure> {
        let ttl = task.expires_at().saturating_sub(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        let mut script = CREATE_TASK.key(self.task_key(task.id()));
        script.key(self.key("tasks")).key(task.owner().map(|owner| self.key(format_args!("tasks:{owner}"))));
        script.arg(value(task.version(), &task.to_bytes())).arg(millis(ttl)).arg(task.id());
        script.arg(self.tasks).arg(self.tasks_per_caller);
        match self.pool().run(move |connection| script.invoke(connection)).await? {
            Value::Int(0) => Ok(()),
            Value::Int(1) => Err(Failure::at_limit("tasks", self.tasks)),
            _ => Err(Failure::at_limit("tasks for one caller", self.tasks_per_caller)),
        }
    }

    async fn load(&self, id: &str) -> Result<Option<StoredTask>, Failure> {
        let stored = versioned(self.send(cmd("GET").arg(self.task_key(id))).await?)?;
        Ok(stored.map(|(_, bytes)| StoredTask::from_bytes(&bytes)).transpose()?)
    }

    async fn replace(&self, task: &StoredTask) -> Result<bool, Failure> {
        self.swap(self.task_key(task.id()), task.version(), &task.to_bytes(), &["KEEPTTL"]).await
    }
}

impl RecordStore for Redis {
    async fn read(&self, key: &str, ttl: Duration) -> Result<Option<(u64, Vec<u8>)>, Failure> {
        versioned(self.send(cmd("GETEX").arg(self.key(key)).arg("PX").arg(millis(ttl))).await?)
    }

    async fn write(&self, key: &str, version: u64, bytes: &[u8], ttl: Duration) -> Result<bool, Failure> {
        let (key, expiry) = (self.key(key), ["PX", &millis(ttl)]);
        if version > 0 {
            return self.swap(key, version, bytes, &expiry).await;
        }
        Ok(self.send(cmd("SET").arg(key).arg(value(0, bytes)).arg("NX").arg(&expiry)).await? != Value::Nil)
    }

    async fn delete(&self, key: &str) -> Result<(), Failure> {
        self.send(cmd("DEL").arg(self.key(key))).await.map(drop)
    }
}

impl MessageBus for Redis {
    async fn publish(&self, channel: &str, message: &[u8]) -> Result<(), Failure> {
        self.send(cmd("PUBLISH").arg(self.channel(channel)).arg(message)).await.map(drop)
    }

    fn subscribe(&self, inbox: Inbox) -> Result<(), Error> {
        let (connector, channels) =
            (self.pool().connector(), Vec::from_iter(inbox.channels().map(|it| self.channel(it))));
        let thread = thread::Builder::new().name("mcp-redis-inbox".into());
        let spawned = thread.spawn(move || subscriber::run(&connector, &channels, &inbox));
        spawned
            .map(drop)
            .map_err(|cause| Error::new(ErrorKind::Io, "cannot start a thread").with_source(cause))
    }
}

impl Redis {
    async fn send(&self, command: &mut Cmd) -> Result<Value, Failure> {
        let command = std::mem::take(command);
        self.pool().run(move |connection| command.query(connection)).await
    }

    async fn swap(&self, key: String, version: u64, bytes: &[u8], expiry: &[&str]) -> Result<bool, Failure> {
        let Some(before) = version.checked_sub(1) else { return Ok(false) };
        let mut script = REPLACE.key(key);
        script.arg(value(before, b"")).arg(value(version, bytes)).arg(expiry);
        Ok(self.pool().run(move |connection| script.invoke(connection)).await? == Value::Int(1))
    }

    fn task_key(&self, id: &str) -> String {
        self.key(format_args!("task:{id}"))
    }
}

fn value(version: u64, bytes: &[u8]) -> Vec<u8> {
    [format!("{version} ").as_bytes(), bytes].concat()
}

fn versioned(reply: Value) -> Result<Option<(u64, Vec<u8>)>, Failure> {
    let Value::BulkString(mut bytes) = reply else { return Ok(None) };
    let digits = bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let version =
        String::from_utf8_lossy(&bytes[..digits]).parse().ok().filter(|_| bytes.get(digits) == Some(&b' '));
    let version =
        version.ok_or_else(|| Failure::new("a key with this server's prefix holds something else"))?;
    bytes.drain(..=digits);
    Ok(Some((version, bytes)))
}

fn millis(ttl: Duration) -> String {
    ttl.as_millis().clamp(1, LONGEST_TTL_MS).to_string()
}
