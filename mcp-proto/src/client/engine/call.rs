//! One call, and what it keeps between its attempts.

use alloc::boxed::Box;
use alloc::collections::BTreeSet;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use super::WireId;
use super::followed_task::FollowedTask;
use crate::base::ObjectWriter;
use crate::client::CallId;
use crate::client::action::Action;
use crate::client::request::Options;
use crate::{Instant, Json, Object};

/// A request from its start to its result, however often it is sent.
pub(super) struct Call {
    pub(super) owner: Owner,
    pub(super) action: Action,
    pub(super) options: Options,
    pub(super) stage: Stage,
    pub(super) started: Instant,
    pub(super) timeout: Duration,
    pub(super) deadline: Instant,
    /// Whether an earlier attempt or round may have had an effect.
    pub(super) may_have_run: bool,
    /// Whether its last attempt was stateless. The connection may have changed by the time of the reply.
    pub(super) was_stateless: bool,
    /// The id of its last attempt.
    pub(super) wire: WireId,
    pub(super) retried: Retried,
    /// The calls that serve this one, and end with it.
    pub(super) children: BTreeSet<CallId>,
    pub(super) round: Round,
    pub(super) pages: Option<Box<Pages>>,
    pub(super) task: Option<Box<FollowedTask>>,
}

/// The reasons for which a call has been sent again. Each allows one retry.
#[derive(Default)]
pub(super) struct Retried {
    /// The session was lost, or the revision changed.
    pub(super) session: bool,
    /// The `Mcp-Param-*` headers did not match.
    pub(super) headers: bool,
    /// The outcome was unknown, and the call is idempotent.
    pub(super) outcome: bool,
    /// How often its token was refused since its last answer.
    #[cfg(feature = "auth")]
    pub(super) refusals: u8,
}

/// Who is told when a call ends. Calls are sent in the order of these variants.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Owner {
    /// The handshake, for its `server/discover`.
    Probe,
    /// The handshake, for its `initialize`.
    Initialize,
    /// Nobody waits for it: it repeats a setting to a new session, cancels a task or tests a stream.
    Background,
    /// The subscription, or a call that follows a task.
    Listen,
    /// A call that needs this one first, such as a tool call that needs a fresh list of tools.
    Parent(CallId),
    Application,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    /// Its messages depend on a revision that is not known yet.
    AwaitingRevision,
    /// It is sent as soon as the connection is ready and the transport can take it.
    Queued,
    /// It waits for the reply with this id.
    Sent(WireId),
    /// It waits for its children, for input or for an acknowledgement.
    Waiting,
    /// It is queued again at this moment: for a retry, another round or the next poll of its task.
    Sleeping(Instant),
    /// It was refused, and waits for another token.
    #[cfg(feature = "auth")]
    Unauthorized,
}

/// What a call carries into its next attempt, when a stateless server has asked for input.
#[derive(Default)]
pub(super) struct Round {
    pub(super) number: usize,
    pub(super) unanswered: usize,
    pub(super) answers: Object,
    pub(super) state: Option<String>,
}

/// The pages of a list that have come so far.
#[derive(Default)]
pub(super) struct Pages {
    pub(super) items: Vec<Json>,
    /// The names or URIs of the items, to leave out repeated ones.
    pub(super) identities: BTreeSet<String>,
    /// The cursors that were followed, to notice a list that goes in a circle.
    pub(super) cursors: BTreeSet<String>,
    pub(super) count: usize,
    pub(super) size: usize,
    pub(super) shortest_ttl: Option<u64>,
    pub(super) has_restarted: bool,
}

impl Owner {
    pub(super) fn is_handshake(self) -> bool {
        self <= Self::Initialize
    }
}

impl Call {
    pub(super) fn new(
        owner: Owner,
        action: Action,
        options: Options,
        now: Instant,
        timeout: Duration,
    ) -> Self {
        Self {
            owner,
            stage: match action {
                #[cfg(feature = "skills")]
                Action::Send(..) if options.is_of_skills => Stage::AwaitingRevision,
                Action::Send(..) => Stage::Queued,
                #[cfg(feature = "auth")]
                Action::LogOut => Stage::Waiting,
                _ => Stage::AwaitingRevision,
            },
            started: now,
            timeout,
            deadline: now + timeout.min(options.max_timeout.unwrap_or(Duration::MAX)),
            may_have_run: false,
            was_stateless: false,
            wire: 0,
            retried: Retried::default(),
            children: BTreeSet::new(),
            round: Round::default(),
            pages: None,
            task: None,
            action,
            options,
        }
    }

    /// The subject of an error message, such as `tools/call "search"`.
    pub(super) fn describe(&self) -> String {
        if let Some(task) = &self.task {
            return task.subject.clone();
        }
        match &self.action {
            Action::Send(method, params) => match params.get("name") {
                Some(name) => format!("{method} {name}"),
                None => String::from(&**method),
            },
            other => other.name().into(),
        }
    }

    /// Starts the list again from its first page, as a cursor is valid only in its own session.
    pub(super) fn restart_list(&mut self) {
        if let (Some(pages), Action::Send(_, params)) = (&mut self.pages, &mut self.action) {
            **pages = Pages { has_restarted: true, ..Pages::default() };
            params.remove("cursor");
        }
    }

    /// When the call next needs attention: at its deadline, or at the end of a sleep.
    pub(super) fn wake(&self) -> Instant {
        if let Stage::Sleeping(until) = self.stage { until.min(self.deadline) } else { self.deadline }
    }
}

impl Round {
    pub(super) fn after(number: usize) -> Self {
        Self { number, ..Self::default() }
    }

    /// The state goes back exactly as it came ("Client Requirements").
    pub(super) fn write_members(&self, params: &mut ObjectWriter<'_>) {
        params.member("inputResponses", &(!self.answers.is_empty()).then_some(&self.answers));
        params.member("requestState", &self.state);
    }
}
