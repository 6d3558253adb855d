//! What a call keeps while it follows a task. `tasks` polls the task, and `task_listens` listens to it.

use alloc::collections::BTreeSet;
use alloc::string::String;
use core::time::Duration;

use crate::client::backoff::Backoff;

#[derive(Default)]
pub(super) struct FollowedTask {
    pub(super) id: String,
    /// What the caller asked for, for error messages.
    pub(super) subject: String,
    /// The keys of the inputs that were asked for. A poll may show them again.
    pub(super) asked: BTreeSet<String>,
    /// How often it has asked for input, which counts against the limit on rounds.
    pub(super) rounds: usize,
    /// The last status message. Each new one is reported as progress.
    pub(super) message: Option<String>,
    /// How many were reported, which serves as the amount of progress.
    pub(super) reports: u64,
    /// The time between two polls.
    pub(super) pause: Duration,
    /// Grows while polls fail.
    pub(super) backoff: Backoff,
    #[cfg(feature = "tasks")]
    pub(super) listen: ListenState,
    /// A status that was notified while the call was busy with a request or with input.
    #[cfg(feature = "tasks")]
    pub(super) pending_status: Option<crate::model::Task>,
}

/// The state of the task's own `subscriptions/listen`.
#[cfg(feature = "tasks")]
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum ListenState {
    /// There is none, and the next pause between polls may open one.
    #[default]
    Closed,
    /// It awaits the server's acknowledgement, and polling goes on.
    Opening,
    /// The task may have changed just before the acknowledgement, so one more poll is due unless a status comes first.
    Acknowledged,
    /// Changes are notified, so polls are rare.
    Open,
    /// The server did not agree, and is not asked again.
    Declined,
}
