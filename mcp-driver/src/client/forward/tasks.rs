//! Whose tasks a server of 2025-11-25 has. It sees one session, and so cannot keep a gateway's callers apart itself
//! (2025-11-25, Tasks, "Task Isolation and Access Control").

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
    owner: SessionHandle,
    /// Whether its result has yet to be fetched.
    is_open: bool,
}

impl Tasks {
    /// Fails if the parameters name a task that is not the caller's.
    pub(super) fn check(&self, cx: &Context, params: &Object) -> Result<(), Failure> {
        match cx.request().method() == "tasks/list" || self.is_callers(cx, params) {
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
        if matches!(cx.request().method(), "tasks/result" | "tasks/cancel")
            && let Some(id) = id_in(params)
            && let Some(task) = lock(&self.0).get_mut(&id)
        {
            task.is_open = false;
        }
        let begun = params.get("task").and(result.get("task")).and_then(Json::to_object);
        if let Some((id, owner)) = begun.as_ref().and_then(id_in).and_then(|id| Some((id, cx.session()?))) {
            self.make_room();
            let _dropped_after_unlocking = lock(&self.0).insert(id, Task { owner, is_open: true });
        }
    }

    /// The session of the task that these members name.
    pub(super) fn owner(&self, members: &Object) -> Option<SessionHandle> {
        lock(&self.0).get(&id_in(members)?).map(|task| task.owner.clone())
    }

    pub(super) fn has_open(&self) -> bool {
        lock(&self.0).values().any(|task| task.is_open)
    }

    fn is_callers(&self, cx: &Context, members: &Object) -> bool {
        self.owner(members).is_some_and(|owner| Some(owner) == cx.session())
    }

    /// Forgets half of a full table, beginning with the tasks that nobody will ask about again.
    fn make_room(&self) {
        let Some(full) = Some(lock(&self.0)).filter(|it| it.len() >= MAX_TASKS).map(|it| it.clone()) else {
            return;
        };
        let mut full = Vec::from_iter(full);
        full.sort_by_cached_key(|(_, task)| (!task.owner.is_closed(), task.is_open));
        let mut tasks = lock(&self.0);
        for (id, _) in full.iter().take(MAX_TASKS / 2) {
            tasks.remove(id);
        }
    }
}

fn id_in(members: &Object) -> Option<String> {
    members.get("taskId")?.to_str().map(Into::into)
}
