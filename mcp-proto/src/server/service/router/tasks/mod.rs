//! The handlers of the tasks extension. What they keep is in `service::tasks`.

#[cfg(feature = "replicas")]
mod lease;
mod listen;
mod methods;
mod run;

pub(crate) use listen::{approve_listen, report_tasks};

use alloc::string::String;
use core::time::Duration;

use self::methods::{cancel, get, update};
use super::{Context, Router};
use crate::Object;
use crate::model::names::method;
use crate::model::task::EXTENSION;
use crate::server::machine::FailureKind;
use crate::server::service::session::SessionKind;
use crate::server::service::tasks::hash_of_id;
use crate::server::{Failure, Tasks};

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
    pub(crate) fn tasks_mut(&mut self) -> Option<&mut Tasks> {
        self.state.iter_mut().rev().find_map(|state| state.downcast_mut())
    }

    /// Takes out what [`with_tasks`](Self::with_tasks) was last given.
    pub(super) fn take_tasks(&mut self) -> Option<Tasks> {
        let index = self.state.iter().rposition(|state| state.is::<Tasks>())?;
        self.state.remove(index).downcast().ok().map(|tasks| *tasks)
    }
}

impl Context {
    /// Goes on as a task if the client can follow one, and as a plain call if not.
    ///
    /// Pass the failure on with `?`: the client gets a handle, and **the handler runs again from its
    /// start** as the task, where this succeeds. So call it before you act. What you
    /// [`elicit`](Self::elicit) before it is asked within the call, and what you elicit after it within the
    /// task. In a task, the message of a [`progress`](Self::progress) report becomes its status message.
    pub fn prefer_task(&self) -> Result<(), Failure> {
        if self.takes_tasks() { self.require_task() } else { Ok(()) }
    }

    /// Like [`prefer_task`](Self::prefer_task), but refuses a client that cannot follow a task.
    pub fn require_task(&self) -> Result<(), Failure> {
        if self.task_id().is_some() {
            return Ok(());
        }
        if self.request().method() != method::CALL_TOOL {
            return Err(Failure::internal("only a tool call can become a task"));
        }
        self.tasks()?;
        Err(Failure::of(FailureKind::Task))
    }

    /// The id of the task that this run of the handler is.
    pub fn task_id(&self) -> Option<&str> {
        self.run.task.running.as_ref().map(|running| &*running.id)
    }

    fn takes_tasks(&self) -> bool {
        self.run.session.kind != SessionKind::OneShot
            && self.request().is_stateless
            && self.request().client_capabilities().has_extension(EXTENSION)
    }

    /// The server's tasks, for a client that has the extension.
    fn tasks(&self) -> Result<&Tasks, Failure> {
        let tasks = self.run.service.0.router.state();
        let tasks = tasks.ok_or_else(|| Failure::internal("the router was built without tasks"))?;
        if !self.request().is_stateless && self.request().method() != method::CALL_TOOL {
            return Err(Failure::method_not_found(self.request().method()));
        }
        if self.run.session.kind == SessionKind::OneShot {
            return Err(Failure::internal("this server runs nothing after a response, so it has no tasks"));
        }
        if self.takes_tasks() { Ok(tasks) } else { Err(Failure::needs_extension(EXTENSION)) }
    }

    /// Who a task of this caller belongs to.
    fn owner(&self) -> Option<String> {
        Some(hash_of_id(self.principal()?.id()))
    }

    fn unix_time(&self) -> Duration {
        self.run.service.unix_time()
    }
}
