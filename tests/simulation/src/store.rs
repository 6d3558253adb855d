//! The task store. It outlives restarts, like a database, and is as slow and unreliable as the plan says.

use std::time::Duration;

use mcp_proto::server::{Failure, MemoryTaskStore, StoredTask, TaskStore};

use crate::ledger::Ledger;
use crate::plan::StoreFault;

#[derive(Clone)]
pub struct Store {
    tasks: MemoryTaskStore,
    ledger: Ledger,
}

impl Store {
    pub fn new(ledger: &Ledger) -> Self {
        Self { tasks: MemoryTaskStore::new(), ledger: ledger.clone() }
    }

    async fn with_fault<T>(&self, operation: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        self.ledger.book().check_thread("the store", false);
        let fault = self.ledger.book().store_faults.pop_front().unwrap_or(StoreFault::None);
        match fault {
            StoreFault::None => operation.await,
            StoreFault::SlowRequest(time) => {
                self.ledger.sleep(Duration::from_millis(time)).await;
                operation.await
            }
            StoreFault::SlowReply(time) => {
                let reply = operation.await;
                self.ledger.sleep(Duration::from_millis(time)).await;
                reply
            }
            StoreFault::LostRequest => Err("the request was lost".into()),
            StoreFault::LostReply => operation.await.and(Err("the reply was lost".into())),
        }
    }
}

impl TaskStore for Store {
    async fn create(&self, task: &StoredTask) -> Result<(), Failure> {
        self.with_fault(self.tasks.create(task)).await
    }

    async fn load(&self, id: &str) -> Result<Option<StoredTask>, Failure> {
        self.with_fault(self.tasks.load(id)).await
    }

    async fn replace(&self, task: &StoredTask) -> Result<bool, Failure> {
        self.with_fault(self.tasks.replace(task)).await
    }
}
