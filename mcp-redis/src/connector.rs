//! Connecting, and what all of a replica's connections know of the server's health.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use mcp_proto::server::Failure;
use redis::{Client, Connection, ErrorKind, RedisError, RedisResult};

use crate::sync::lock;

/// How long a connection may be silent before it is given up. A caller has its error long before.
pub(crate) const IO_TIMEOUT: Duration = Duration::from_secs(5);
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

pub(crate) struct Connector {
    client: Client,
    /// Counts the connections that broke. The others that were open then are likely to be broken too.
    breaks: AtomicU64,
    /// When a failure was last logged, and whether a success has been since.
    warned: Mutex<Option<(Instant, bool)>>,
}

impl Connector {
    pub(crate) fn new(client: Client) -> Self {
        Self { client, breaks: AtomicU64::new(0), warned: Mutex::new(None) }
    }

    pub(crate) fn connect(&self) -> RedisResult<Connection> {
        let connection = self.client.get_connection_with_timeout(IO_TIMEOUT)?;
        connection.set_read_timeout(Some(IO_TIMEOUT))?;
        connection.set_write_timeout(Some(IO_TIMEOUT))?;
        Ok(connection)
    }

    pub(crate) fn breaks(&self) -> u64 {
        self.breaks.load(Ordering::SeqCst)
    }

    pub(crate) fn report_success(&self) {
        let has_recovered =
            lock(&self.warned).as_mut().is_some_and(|(_, is_over)| !std::mem::replace(is_over, true));
        if has_recovered {
            tracing::info!(target: "mcp::store", address = address(&self.client), "the store answers again");
        }
    }

    /// Logs the cause, and gives what a client may know of it.
    pub(crate) fn report_failure(&self, error: &RedisError) -> Failure {
        // After a failover, the connections lead to a server that only reads.
        if error.is_io_error() || error.is_unrecoverable_error() || error.code() == Some("READONLY") {
            self.breaks.fetch_add(1, Ordering::SeqCst);
        }
        let is_due = {
            let mut warned = lock(&self.warned);
            let is_due = warned.is_none_or(|(at, _)| at.elapsed() >= WARNING_INTERVAL);
            if is_due {
                *warned = Some((Instant::now(), false));
            }
            is_due
        };
        if is_due {
            let (address, reason) = (address(&self.client), error.to_string());
            tracing::warn!(target: "mcp::store", address, reason, "the store failed");
        }
        Failure::new(match error.code() {
            Some("OOM") => "it is out of memory",
            Some("LOADING") => "it is loading its data",
            Some("READONLY") => "it takes no writes",
            Some("NOAUTH" | "WRONGPASS" | "NOPERM") => "it refuses this server's credentials",
            _ if error.kind() == ErrorKind::AuthenticationFailed => "it refuses this server's credentials",
            _ if error.is_timeout() => "it does not answer in time",
            _ if error.is_connection_refusal() => "it takes no connections",
            _ if error.is_io_error() => "the connection to it failed",
            _ => "it gave an error, which is in this server's log",
        })
    }
}

/// The host, the port and the database: the URL without its secrets.
pub(crate) fn address(client: &Client) -> String {
    let info = client.get_connection_info();
    format!("{}/{}", info.addr(), info.redis_settings().db())
}
