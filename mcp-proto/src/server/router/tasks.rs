use super::Router;
use crate::Object;
use crate::model::names::method;
use crate::model::task::EXTENSION;
use crate::server::Tasks;
use crate::server::service::tasks::{cancel, get, update};

impl Router {
    /// Offers the tasks extension. A tool then becomes a task by calling
    /// [`Context::prefer_task`](crate::server::Context::prefer_task).
    ///
    /// ```
    /// # use mcp_proto::{model::Tool, server::{Router, Tasks}};
    /// let router = Router::new().with_tasks(Tasks::new()).tool_with(Tool::new("reindex"), |(), cx| {
    ///     cx.prefer_task()?;
    ///     // The long work.
    ///     Ok("done")
    /// });
    /// ```
    pub fn with_tasks(self, tasks: Tasks) -> Self {
        self.with_state(tasks)
            .with_extension(EXTENSION, Object::new())
            .method(method::GET_TASK, get)
            .method(method::CANCEL_TASK, cancel)
            .method(method::UPDATE_TASK, update)
    }
}
