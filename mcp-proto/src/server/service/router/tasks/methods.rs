//! Creating a task, and the three methods that clients manage one with.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use crate::codec::jsonrpc::Invocation;
use crate::model::names::method;
use crate::model::{Task, TaskStatus};
use crate::server::any_reply::Handled;
use crate::server::service::BoxFuture;
use crate::server::service::tasks::{Stop, TaskPermit, millis, store_failure, timestamp};
use crate::server::{AnyReply, Context, Failure, ProtectedResource, StoredTask};
use crate::{ErrorCode, Json, Object};

impl Context {
    /// Stores a new task, and gives its handle.
    pub(crate) fn create_task(&self) -> BoxFuture<Handled> {
        let cx = self.clone();
        Box::pin(async move { create(&cx).await.map(AnyReply::new) })
    }
}

async fn create(cx: &Context) -> Result<Object, Failure> {
    let (tasks, now) = (cx.tasks()?, cx.unix_time());
    let task = Task {
        id: format!("{:032x}", cx.run.service.0.registry.unique_key()),
        created_at: timestamp(now),
        last_updated_at: timestamp(now),
        ttl_ms: Some(millis(tasks.ttl)),
        poll_interval_ms: Some(millis(tasks.poll_interval)),
        ..Task::default()
    };
    let mut call = cx.request().params().clone();
    for name in ["_meta", "inputResponses", "requestState"] {
        call.remove(name);
    }
    let answers = cx.request().answers.clone();
    let stored = StoredTask {
        task,
        owner: cx.owner(),
        scopes: scopes_of(cx, method::CALL_TOOL),
        version: 0,
        created_at: now,
        call,
        answers,
        rounds: 0,
        extra: Object::new(),
    };
    let permit = TaskPermit::acquire(&cx.run.service, tasks, &stored)?;
    #[cfg(feature = "replicas")]
    let mut stored = stored;
    #[cfg(feature = "replicas")]
    permit.take_lease(cx, tasks, &mut stored);
    // The handle goes out only once any replica can load the task (Tasks extension, "Task Creation").
    tasks.store.add(&stored).await.map_err(store_failure)?;
    let result = members(&stored.task).with("resultType", "task");
    permit.run_after_response(&cx.run.task, stored);
    Ok(result)
}

pub(super) async fn get((): (), cx: Context) -> Result<Object, Failure> {
    let stored = find(&cx).await?;
    #[cfg(feature = "replicas")]
    let stored = match super::lease::recover(&cx, stored).await? {
        Some(stored) => stored,
        None => find(&cx).await?,
    };
    let mut task = stored.task;
    match cx.tasks()?.find_running(task.id()) {
        // Another replica has cancelled it.
        Some(running) if task.status.is_final() => running.stop(Stop::Unwanted),
        Some(running) if task.status == TaskStatus::Working => task.status_message = running.message(),
        _ => {}
    }
    Ok(members(&task))
}

pub(super) async fn cancel((): (), cx: Context) -> Result<Object, Failure> {
    let (tasks, stored) = (cx.tasks()?, find(&cx).await?);
    let id = String::from(stored.id());
    let cancel = |stored: &mut StoredTask| {
        let is_open = !stored.task.status.is_final();
        stored.end(TaskStatus::Cancelled);
        Ok(is_open)
    };
    let _cancelled = tasks.change(&cx.run.service, stored, cancel).await?;
    #[cfg(feature = "replicas")]
    _cancelled.inspect(|stored| super::lease::stop_run(&cx, stored));
    if let Some(running) = tasks.find_running(&id) {
        running.stop(Stop::Unwanted);
    }
    Ok(Object::new())
}

pub(super) async fn update((): (), cx: Context) -> Result<Object, Failure> {
    let (tasks, stored) = (cx.tasks()?, find(&cx).await?);
    if !cx.request().params().has("inputResponses") {
        return Err(Failure::invalid_params("params.inputResponses must be an object"));
    }
    // Once the store has the last answer, nobody but this request will resume the task.
    cx.run.task.commit();
    let mut permit = None;
    let answer = |stored: &mut StoredTask| {
        // Answers to keys that are not open are ignored (Tasks extension, "Task Update Requests").
        let mut open = stored.task.input_requests.take().unwrap_or_default();
        let before = open.len();
        for (key, answer) in cx.request().answers.iter() {
            if open.remove(key).is_some() {
                stored.answers.insert(String::from(key), answer.clone());
            }
        }
        let has_answers = open.len() < before;
        if !open.is_empty() {
            stored.task.input_requests = Some(open);
        } else if has_answers {
            stored.task.status = TaskStatus::Working;
            permit =
                Some(permit.take().map_or_else(|| TaskPermit::acquire(&cx.run.service, tasks, stored), Ok)?);
            #[cfg(feature = "replicas")]
            permit.iter().for_each(|permit| permit.take_lease(&cx, tasks, stored));
        }
        Ok(has_answers)
    };
    let changed = tasks.change(&cx.run.service, stored, answer).await?;
    if let Some((stored, permit)) = changed.filter(|it| it.task.status == TaskStatus::Working).zip(permit) {
        permit.run_after_response(&cx.run.task, stored);
    }
    Ok(Object::new())
}

/// Every request about a task is authorized anew (Tasks extension, "Security Considerations"). To any other
/// caller, a task looks like one that does not exist.
async fn find(cx: &Context) -> Result<StoredTask, Failure> {
    let (tasks, id) = (cx.tasks()?, cx.request().params().read::<String>("taskId"));
    let id = id.ok_or_else(|| Failure::invalid_params("params.taskId must be a string"))?;
    let is_ours = id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    let stored = if is_ours { tasks.store.get(&id).await.map_err(store_failure)? } else { None };
    let stored = stored
        .filter(|stored| stored.owner == cx.owner() && cx.unix_time() < stored.expires_at())
        .ok_or_else(|| Failure::invalid_params("the task is unknown or has expired"))?;
    require_scopes(cx, &stored.scopes).map(|()| stored)
}

pub(super) fn require_scopes(cx: &Context, scopes: &[String]) -> Result<(), Failure> {
    if let Some(Err(challenge)) = protection(cx).map(|it| it.require(cx.principal(), scopes)) {
        cx.run.session.challenge.get_or_init(|| challenge.with_request_id(Some(&cx.request().id)).into());
        // For a reply that is a stream already.
        let why = format!("the task needs the scopes {}", scopes.join(" "));
        return Err(Failure::refusal(403, ErrorCode::INVALID_REQUEST, why));
    }
    Ok(())
}

/// What a request with this method and the parameters of `cx` needs.
pub(super) fn scopes_of(cx: &Context, method: &'static str) -> Vec<String> {
    let Some(resource) = protection(cx) else { return Vec::new() };
    resource.scopes_for(&Invocation::new(method, cx.request().params().clone())).collect()
}

/// A byte stream has no principal, and is not protected.
fn protection(cx: &Context) -> Option<&ProtectedResource> {
    cx.principal().and(cx.run.service.0.options.protection.as_deref())
}

fn members(task: &Task) -> Object {
    Json::of(task).to_object().unwrap_or_default()
}
