//! A task store that waits and fails when the script says so.

use std::cell::Cell;
use std::future::poll_fn;
use std::task::Poll;

use mcp_proto::server::{Failure, MemoryTaskStore, StoredTask, TaskStore};

#[derive(Clone, Copy, PartialEq)]
pub enum Health {
    Good,
    /// No request is served until the health changes.
    Stalled,
    LosesRequests,
    LosesReplies,
}

thread_local! {
    pub static HEALTH: Cell<Health> = const { Cell::new(Health::Good) };
}

pub struct Store(pub MemoryTaskStore);

/// It needs no waker, as the fuzzers poll every job after every step.
async fn serve<T>(operation: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    poll_fn(|_| if HEALTH.get() == Health::Stalled { Poll::Pending } else { Poll::Ready(()) }).await;
    match HEALTH.get() {
        Health::LosesRequests => Err("the request was lost".into()),
        Health::LosesReplies => operation.await.and(Err("the reply was lost".into())),
        Health::Good | Health::Stalled => operation.await,
    }
}

impl TaskStore for Store {
    async fn create(&self, task: &StoredTask) -> Result<(), Failure> {
        serve(self.0.create(task)).await
    }

    async fn load(&self, id: &str) -> Result<Option<StoredTask>, Failure> {
        serve(self.0.load(id)).await
    }

    async fn replace(&self, task: &StoredTask) -> Result<bool, Failure> {
        serve(self.0.replace(task)).await
    }
}
