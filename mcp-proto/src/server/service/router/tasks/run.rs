//! Starting the run of a task's handler, and saving its outcome.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;

use crate::base::excerpt;
use crate::model::TaskStatus;
use crate::model::names::method;
use crate::server::machine::{FailureKind, HandlerResult};
use crate::server::service::tasks::{Stop, TaskRun, TaskState};
use crate::server::{Context, StoredTask};
use crate::{ErrorCode, Json, Object, RpcError};

impl Context {
    /// The task that this request has begun or resumed, with the context for its handler.
    pub(crate) fn take_task(&self) -> Option<(Self, Box<TaskRun>)> {
        let run = self.run.task.take_next()?;
        #[cfg(feature = "replicas")]
        run.keep_lease(self);
        let request =
            self.request().as_method(method::CALL_TOOL, run.stored.call.clone(), run.stored.answers.clone());
        Some((Self::new(self.run.for_task(request, TaskState::new(Some(run.permit.running.clone())))), run))
    }
}

impl TaskRun {
    /// Writes to the store how the handler ended. It has no result if it was stopped.
    pub(crate) async fn save_outcome(self, cx: Context, handler_result: Option<HandlerResult>) {
        let (Some(response), Ok(tasks)) = (self.response(handler_result), cx.tasks()) else { return };
        let rounds = cx.run.service.limits().input_rounds;
        let save = async |response: Result<Object, RpcError>| {
            let edit = |stored: &mut StoredTask| Ok(apply_response(stored, response.clone(), rounds));
            #[cfg(feature = "replicas")]
            if let Some(replica) = cx.run.service.replica() {
                return self.change_if_leased(&replica, &cx, edit).await;
            }
            tasks.change(&cx.run.service, self.stored.clone(), edit).await
        };
        if let Err(failure) = save(response).await {
            // The result may be too large for the store, and this is not.
            let why = match *failure.0 {
                FailureKind::Rpc(error) | FailureKind::Refusal(error, _) => {
                    excerpt(error.message().as_bytes())
                }
                _ => "the store refused it".into(),
            };
            let _then_it_expires = save(Err(internal(format!("the task's outcome was lost: {why}")))).await;
        }
    }

    /// What the call would have answered, unless nobody wants to know.
    fn response(&self, handler_result: Option<HandlerResult>) -> Option<Result<Object, RpcError>> {
        match (self.permit.running.stop_reason(), handler_result) {
            (Some(Stop::Unwanted), _) => None,
            // What a handler gives once it is told to stop may be half of its work.
            (Some(Stop::Shutdown), _) => Some(Err(internal("the server shut down before the task was done"))),
            (None, Some(HandlerResult::Respond(response))) => {
                let members =
                    Json::parse(response.text).ok().and_then(|json| json.to_object()).unwrap_or_default();
                Some(
                    members
                        .read("result")
                        .ok_or_else(|| members.read("error").unwrap_or(internal("no result"))),
                )
            }
            (None, _) => Some(Err(internal("no result"))),
        }
    }
}

/// Says whether the task still waited for this response.
pub(super) fn apply_response(
    stored: &mut StoredTask,
    response: Result<Object, RpcError>,
    round_limit: usize,
) -> bool {
    if stored.task.status != TaskStatus::Working {
        return false;
    }
    let is_question =
        |result: &Object| result.read::<String>("resultType").as_deref() == Some("input_required");
    match response {
        // A tool error completes a task, and only a JSON-RPC error fails it (Tasks extension, "Task Execution
        // Errors").
        Ok(result) if !is_question(&result) => {
            stored.end(TaskStatus::Completed);
            stored.task.result = Some(result);
        }
        Ok(_) if stored.rounds >= round_limit as u64 => {
            let error = internal(format!("the task is past the limit of {round_limit} input rounds"));
            return apply_response(stored, Err(error), round_limit);
        }
        Ok(result) => {
            (stored.task.status, stored.rounds) = (TaskStatus::InputRequired, stored.rounds + 1);
            (stored.task.input_requests, stored.task.status_message) = (result.read("inputRequests"), None);
        }
        Err(error) => {
            stored.end(TaskStatus::Failed);
            (stored.task.status_message, stored.task.error) =
                (Some(excerpt(error.message().as_bytes())), Some(error));
        }
    }
    true
}

pub(super) fn internal(why: impl Into<String>) -> RpcError {
    RpcError::new(ErrorCode::INTERNAL_ERROR, why)
}
