//! Requests of the tasks extension.

use super::{Following, Request};
use crate::Object;
use crate::model::names::method;
use crate::model::{CallToolResult, Task, ToolOutcome};

impl Request<CallToolResult> {
    /// Ends the call as soon as the server turns it into a task, and gives the task's handle.
    pub fn detached(mut self) -> Request<ToolOutcome> {
        self.options.following = Following::Never;
        self.expecting()
    }

    /// Follows a task to its result, and answers its requests for input. If this call is cancelled or
    /// times out, the task goes on.
    pub fn await_task(id: &str) -> Self {
        let mut request = Request::get_task(id);
        request.options.following = Following::ByHandle;
        request.expecting()
    }
}

impl Request<Task> {
    /// Asks how a task stands.
    pub fn get_task(id: &str) -> Self {
        Self::send(method::GET_TASK, Ok(Object::new().with("taskId", id))).idempotent()
    }
}

impl Request<()> {
    /// Answers some of a task's [requests for input](Task::input_requests), each under its key.
    pub fn update_task(id: &str, answers: Object) -> Self {
        let params = Object::new().with("taskId", id).with("inputResponses", answers);
        Self::send(method::UPDATE_TASK, Ok(params)).idempotent()
    }

    /// Asks the server to stop a task. It may finish all the same.
    pub fn cancel_task(id: &str) -> Self {
        Self::send(method::CANCEL_TASK, Ok(Object::new().with("taskId", id))).idempotent()
    }
}
