//! Whose tasks a server has. It sees one client, and so cannot keep a gateway's callers apart itself (2025-11-25, Tasks,
//! "Task Isolation and Access Control", and the Tasks extension, "Security Considerations").

use std::collections::BTreeMap;
use std::sync::Mutex;

use mcp_proto::server::{Context, Failure, SessionHandle};

use crate::sync::lock;
use crate::{Json, Object};

const MAX_TASKS: usize = 10_000;

#[derive(Default)]
pub(super) struct Tasks(Mutex<BTreeMap<String, Task>>);

#[derive(Clone)]
struct Task {
    owner: Owner,
    /// Whether its result has yet to be fetched.
    is_open: bool,
}

#[derive(Clone)]
enum Owner {
    /// Of a task of 2025-11-25.
    Session(SessionHandle),
    /// Of a task of the extension, by id. A task of an anonymous caller is not noted, as it is for whoever knows its id.
    Principal(String),
}

impl Tasks {
    /// Fails if the parameters name a task that is not the caller's.
    pub(super) fn check(&self, cx: &Context, params: &Object, has_sessions: bool) -> Result<(), Failure> {
        let is_anonymous = !has_sessions && cx.principal().is_none() && self.owner(params).is_none();
        match cx.request().method() == "tasks/list" || is_anonymous || self.is_callers(cx, params) {
            true => Ok(()),
            false => Err(Failure::invalid_params("the task is unknown or has expired")),
        }
    }

    /// Takes the tasks of other callers out of a result of `tasks/list`.
    pub(super) fn only_callers(&self, cx: &Context, result: Object) -> Object {
        let mut tasks: Vec<Json> = result.get("tasks").and_then(|it| it.decode().ok()).unwrap_or_default();
        tasks.retain(|task| task.to_object().is_some_and(|task| self.is_callers(cx, &task)));
        result.with("tasks", tasks)
    }

    /// Notes a task that a result begins or ends.
    pub(super) fn note(&self, cx: &Context, params: &Object, result: &Object) {
        let has_ended = match cx.request().method() {
            "tasks/result" | "tasks/cancel" => true,
            // The extension has no request for the result.
            "tasks/get" => result.get("result").or(result.get("error")).is_some(),
            _ => false,
        };
        if has_ended
            && let Some(id) = id_in(params)
            && let Some(task) = lock(&self.0).get_mut(&id)
        {
            task.is_open = false;
        }
        if let Some((id, owner)) = begun(cx, params, result) {
            self.make_room();
            let _dropped_after_unlocking = lock(&self.0).insert(id, Task { owner, is_open: true });
        }
    }

    /// The session of the task that these members name.
    pub(super) fn session_of(&self, members: &Object) -> Option<SessionHandle> {
        match self.owner(members)? {
            Owner::Session(session) => Some(session),
            Owner::Principal(_) => None,
        }
    }

    pub(super) fn has_open(&self) -> bool {
        lock(&self.0).values().any(|task| task.is_open)
    }

    fn owner(&self, members: &Object) -> Option<Owner> {
        lock(&self.0).get(&id_in(members)?).map(|task| task.owner.clone())
    }

    fn is_callers(&self, cx: &Context, members: &Object) -> bool {
        match self.owner(members) {
            Some(Owner::Session(session)) => Some(session) == cx.session(),
            Some(Owner::Principal(id)) => cx.principal().is_some_and(|principal| principal.id() == id),
            None => false,
        }
    }

    /// Forgets half of a full table, beginning with the tasks that nobody will ask about again.
    fn make_room(&self) {
        let Some(full) = Some(lock(&self.0)).filter(|it| it.len() >= MAX_TASKS).map(|it| it.clone()) else {
            return;
        };
        let has_left = |owner: &Owner| matches!(owner, Owner::Session(session) if session.is_closed());
        let mut full = Vec::from_iter(full);
        full.sort_by_cached_key(|(_, task)| (!has_left(&task.owner), task.is_open));
        let mut tasks = lock(&self.0);
        for (id, _) in full.iter().take(MAX_TASKS / 2) {
            tasks.remove(id);
        }
    }
}

/// The id and the owner of the task that a result begins, if it begins one.
fn begun(cx: &Context, params: &Object, result: &Object) -> Option<(String, Owner)> {
    if result.get("resultType").and_then(Json::to_str).as_deref() == Some("task") {
        return Some((id_in(result)?, Owner::Principal(cx.principal()?.id().into())));
    }
    let task = params.get("task").and(result.get("task"))?.to_object()?;
    Some((id_in(&task)?, Owner::Session(cx.session()?)))
}

fn id_in(members: &Object) -> Option<String> {
    members.get("taskId")?.to_str().map(Into::into)
}
