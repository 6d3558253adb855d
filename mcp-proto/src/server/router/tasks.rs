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
    pub fn with_tasks(mut self, tasks: Tasks) -> Self {
        let get = self.add(|_| Ok(()), get, |result, _| Ok(result));
        let cancel = self.add(|_| Ok(()), cancel, |result, _| Ok(result));
        let update = self.add(|_| Ok(()), update, |result, _| Ok(result));
        self.with_state(tasks)
            .with_extension(EXTENSION, Object::new())
            .serve_by_default(method::GET_TASK, get)
            .serve_by_default(method::CANCEL_TASK, cancel)
            .serve_by_default(method::UPDATE_TASK, update)
    }

    #[cfg(feature = "replicas")]
    pub(in crate::server) fn tasks_mut(&mut self) -> Option<&mut Tasks> {
        self.state.iter_mut().rev().find_map(|state| state.downcast_mut())
    }

    /// Takes out what [`with_tasks`](Self::with_tasks) was last given.
    pub(super) fn take_tasks(&mut self) -> Option<Tasks> {
        let index = self.state.iter().rposition(|state| state.is::<Tasks>())?;
        self.state.remove(index).downcast().ok().map(|tasks| *tasks)
    }
}
