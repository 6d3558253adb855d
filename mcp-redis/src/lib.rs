//! Lets the replicas of an MCP server share tasks, sessions, change notifications and their state key, through Valkey
//! or Redis 6.2 and later.
//!
//! ```
//! use mcp_proto::server::ServerOptions;
//! use mcp_redis::Redis;
//!
//! let options = ServerOptions::new().with_shared_store(Redis::new("redis://127.0.0.1:6379")?);
//! # Ok::<(), mcp_proto::Error>(())
//! ```
//!
//! It works on threads of its own, and so with any driver and without an async runtime.

mod connector;
mod pool;
mod stores;
mod subscriber;
mod sync;
#[cfg(any(feature = "ring", feature = "aws-lc-rs"))]
mod tls;

use std::fmt;
use std::sync::{Arc, OnceLock};

use mcp_proto::{Error, ErrorKind};
use redis::io::tcp::TcpSettings;
use redis::{Client, IntoConnectionInfo, ProtocolVersion};

use self::connector::Connector;
use self::pool::Pool;

/// The version of the keys' names and contents. Another version would have keys of its own.
const FORMAT: u32 = 1;

/// A Valkey or Redis server, for [`ServerOptions::with_shared_store`](mcp_proto::server::ServerOptions::with_shared_store).
///
/// `Debug` and the log show its host and port, and never a user or a password.
#[must_use]
pub struct Redis {
    client: Client,
    prefix: String,
    tasks: usize,
    tasks_per_caller: usize,
    connections: usize,
    #[cfg(any(feature = "ring", feature = "aws-lc-rs"))]
    certificates: redis::TlsCertificates,
    /// Made at the first request, when the settings are complete.
    pool: OnceLock<Pool>,
}

impl Redis {
    /// The server at `redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]`, with `rediss://` for TLS, or at
    /// `unix:///PATH`.
    ///
    /// It fails only for a mistake in the URL. It connects once the MCP server starts, which does not need the store
    /// to be there.
    pub fn new(url: impl AsRef<str>) -> Result<Self, Error> {
        let url = url.as_ref().trim();
        // Part of such a password would be taken for the host, and logged.
        let authority = url.split_once("://").map_or("", |(_, rest)| rest);
        if authority
            .rsplit_once('@')
            .is_some_and(|(user, _)| !user.starts_with('/') && user.contains(['/', '?', '#']))
        {
            return Err(invalid(
                "the store's URL has /, ? or # in its password; write them as %2F, %3F and %23",
            ));
        }
        let wrong = |cause: redis::RedisError| {
            invalid(format!("the store's URL must be like redis://:password@host:6379/0 ({cause})"))
        };
        let info = url.into_connection_info().map_err(wrong)?;
        let settings = info.redis_settings().clone().set_protocol(ProtocolVersion::RESP2);
        let info =
            info.set_redis_settings(settings).set_tcp_settings(TcpSettings::default().set_nodelay(true));
        #[cfg(any(feature = "ring", feature = "aws-lc-rs"))]
        tls::prepare(info.addr())?;
        Ok(Self {
            client: Client::open(info).map_err(wrong)?,
            prefix: "mcp".into(),
            tasks: 262_144,
            tasks_per_caller: 1024,
            connections: 8,
            #[cfg(any(feature = "ring", feature = "aws-lc-rs"))]
            certificates: redis::TlsCertificates { client_tls: None, root_cert: None },
            pool: OnceLock::new(),
        })
    }

    /// Begins every key and channel. The default is `mcp`. **Servers with the same prefix are replicas of each
    /// other**, so each application in one database needs its own.
    pub fn with_prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), ..self }
    }

    /// The tasks of all replicas, ended ones included until they expire. The default is 262,144.
    pub fn with_task_limit(self, tasks: usize) -> Self {
        Self { tasks, ..self }
    }

    /// The same for each principal. The default is 1,024.
    pub fn with_caller_limit(self, tasks_per_caller: usize) -> Self {
        Self { tasks_per_caller, ..self }
    }

    /// How many requests this replica has under way at once, each with a connection and a thread. The default is 8.
    /// One more of each waits for messages.
    pub fn with_connections(self, connections: usize) -> Self {
        Self { connections: connections.max(1), ..self }
    }

    fn key(&self, name: impl fmt::Display) -> String {
        format!("{}:{FORMAT}:{name}", self.prefix)
    }

    /// Unlike keys, channels are common to all databases of a server.
    fn channel(&self, name: &str) -> String {
        self.key(format_args!("{}:{name}", self.client.get_connection_info().redis_settings().db()))
    }

    fn pool(&self) -> &Pool {
        self.pool.get_or_init(|| Pool::new(Arc::new(Connector::new(self.client.clone())), self.connections))
    }
}

impl fmt::Debug for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Redis");
        fields
            .field("address", &connector::address(&self.client))
            .field("prefix", &self.prefix)
            .finish_non_exhaustive()
    }
}

fn invalid(why: impl Into<String>) -> Error {
    Error::new(ErrorKind::Invalid, why.into())
}
