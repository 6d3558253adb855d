//! Answers another replica that asks about the run of a task.

use alloc::string::String;
use alloc::sync::Arc;

use super::{Replica, kind};
use crate::Object;
use crate::server::Tasks;
use crate::server::service::tasks::{Running, Stop};

impl Replica {
    pub(super) fn handle_run_message(&self, message: &Object) -> Option<()> {
        let (tasks, run) = (self.service.0.router.state::<Tasks>()?, message.read::<String>("run")?);
        let running = tasks.find_run(self, &run);
        if message.read::<String>("kind")? == kind::STOP_RUN {
            running?.stop(Stop::Unwanted);
            return Some(());
        }
        let is_running = running.is_some_and(|running| running.is_wanted(None));
        let never_began = tasks.leases.unused.with(|unused| unused.iter().any(|key| self.tag(*key) == run));
        self.reply(message, Object::new().with("isRunning", is_running).with("neverBegan", never_began));
        Some(())
    }
}

impl Tasks {
    fn find_run(&self, replica: &Replica, run: &str) -> Option<Arc<Running>> {
        self.running
            .with(|all| all.iter().find(|(key, _)| replica.tag(**key) == run).map(|(_, it)| Arc::clone(it)))
    }
}
