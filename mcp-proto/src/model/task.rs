//! The tasks extension, `io.modelcontextprotocol/tasks`.

use alloc::string::String;
use core::time::Duration;

use super::{CallToolResult, open_enum, record};
use crate::{Object, RpcError};

pub(crate) const EXTENSION: &str = "io.modelcontextprotocol/tasks";
/// The member of a subscription that names tasks.
pub(crate) const FILTER: &str = "taskIds";

const DEFAULT_PAUSE: Duration = Duration::from_millis(500);
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);

record! {
    /// A tool call that goes on at the server after its request has been answered.
    pub struct Task {
        /// The handle by which to ask for it, from any connection of the same caller.
        id: [String] = "taskId",
        /// How it stands.
        status: [TaskStatus] = "status",
        /// The same for people.
        status_message: [Option<String>] = "statusMessage",
        /// When it began, in ISO 8601.
        created_at: [String] = "createdAt",
        /// When it last changed, in ISO 8601.
        last_updated_at: [String] = "lastUpdatedAt",
        /// For how many milliseconds from its beginning the server keeps it, if not for ever.
        ttl_ms: [Option<u64>] = "ttlMs",
        /// How many milliseconds to wait between polls.
        poll_interval_ms: [Option<u64>] = "pollIntervalMs",
        /// The [`InputRequest`](super::InputRequest)s that it waits on, each under a key.
        input_requests: [Option<Object>] = "inputRequests",
        /// What the call gave, once it is completed. It converts into a [`CallToolResult`].
        result: [Option<Object>] = "result",
        /// Why it failed.
        error: [Option<RpcError>] = "error",
    }
}

open_enum! {
    /// How a [`Task`] stands.
    pub enum TaskStatus {
        /// It runs.
        #[default]
        Working = "working",
        /// It waits for the client.
        InputRequired = "input_required",
        /// It has a result, which may be a tool's error.
        Completed = "completed",
        /// It ended with a JSON-RPC error.
        Failed = "failed",
        /// It was stopped.
        Cancelled = "cancelled",
    }
}

impl TaskStatus {
    /// Whether the task will not change any more.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled)
    }
}

/// How a tool call ends if it does not follow a task. The server chooses.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ToolOutcome {
    /// The tool ran within the request.
    Complete(CallToolResult),
    /// It goes on.
    Task(Task),
}

impl From<Object> for ToolOutcome {
    fn from(result: Object) -> Self {
        if is_task(&result) { Self::Task(result.into()) } else { Self::Complete(result.into()) }
    }
}

pub(crate) fn is_task(result: &Object) -> bool {
    result.get("resultType").is_some_and(|kind| kind.to_str().as_deref() == Some("task"))
}

pub(crate) fn pause_between_polls(poll_interval_ms: Option<u64>) -> Duration {
    poll_interval_ms.map_or(DEFAULT_PAUSE, Duration::from_millis).max(SHORTEST_PAUSE)
}
