//! A shared store in memory, on the tests' calendar, that fails when it is told to.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Poll, Waker};
use std::time::Duration;

use mcp_proto::Error;
use mcp_proto::server::*;

use crate::harness::UNIX_TIME;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Health {
    #[default]
    Up,
    Down,
    /// Requests wait until it is up again.
    Hung,
    /// Requests have their effect, and then fail.
    LosingReplies,
}

#[derive(Default)]
pub struct Data {
    pub tasks: MemoryTaskStore,
    pub records: BTreeMap<String, (u64, Vec<u8>, Duration)>,
    /// The name of each request, in order.
    pub requests: Vec<&'static str>,
    /// All that was written to a record or published.
    pub seen: String,
    pub links: Vec<(Health, Option<Inbox>)>,
    /// The link that hangs after its next request.
    pub hangs_after: Option<usize>,
    hung: Vec<Waker>,
}

#[derive(Clone, Default)]
pub struct Store(Arc<Mutex<Data>>);

/// One replica's way to the store.
pub struct Link(Store, usize);

impl Store {
    pub fn data(&self) -> MutexGuard<'_, Data> {
        self.0.lock().unwrap()
    }

    pub fn link(&self, health: Health) -> Link {
        let mut data = self.data();
        data.links.push((health, None));
        Link(self.clone(), data.links.len() - 1)
    }

    pub fn set_health(&self, link: usize, health: Health) {
        let (before, inbox, hung) = {
            let mut data = self.data();
            let before = std::mem::replace(&mut data.links[link].0, health);
            (before, data.links[link].1.clone(), std::mem::take(&mut data.hung))
        };
        if (before == Health::Down) != (health == Health::Down) {
            inbox.unwrap().set_listening(health != Health::Down);
        }
        hung.into_iter().for_each(Waker::wake);
    }
}

impl Link {
    async fn request<T>(
        &self,
        name: &'static str,
        work: impl AsyncFnOnce(&Store) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.0.data().requests.push(name);
        let health = poll_fn(|task| {
            let mut data = self.0.data();
            match data.links[self.1].0 {
                Health::Hung => data.hung.push(task.waker().clone()),
                health => {
                    if data.hangs_after.take_if(|link| *link == self.1).is_some() {
                        data.links[self.1].0 = Health::Hung;
                    }
                    return Poll::Ready(health);
                }
            }
            Poll::Pending
        });
        match health.await {
            Health::Down => Err("it is down".into()),
            Health::LosingReplies => work(&self.0).await.and(Err("the reply was lost".into())),
            _ => work(&self.0).await,
        }
    }

    fn tasks(&self) -> MemoryTaskStore {
        self.0.data().tasks.clone()
    }
}

impl TaskStore for Link {
    async fn create(&self, task: &StoredTask) -> Result<(), Failure> {
        self.request("create", async |_| self.tasks().create(task).await).await
    }

    async fn load(&self, id: &str) -> Result<Option<StoredTask>, Failure> {
        self.request("load", async |_| self.tasks().load(id).await).await
    }

    async fn replace(&self, task: &StoredTask) -> Result<bool, Failure> {
        self.request("replace", async |_| self.tasks().replace(task).await).await
    }
}

impl Data {
    fn record(&mut self, key: &str) -> Option<&mut (u64, Vec<u8>, Duration)> {
        self.records.get_mut(key).filter(|record| record.2 > UNIX_TIME.get())
    }
}

impl RecordStore for Link {
    async fn read(&self, key: &str, ttl: Duration) -> Result<Option<(u64, Vec<u8>)>, Failure> {
        self.request("read", async |store| {
            Ok(store.data().record(key).map(|record| {
                record.2 = UNIX_TIME.get() + ttl;
                (record.0, record.1.clone())
            }))
        })
        .await
    }

    async fn write(&self, key: &str, version: u64, bytes: &[u8], ttl: Duration) -> Result<bool, Failure> {
        self.request("write", async |store| {
            let mut data = store.data();
            data.seen += &format!("{key}{}", String::from_utf8_lossy(bytes));
            let is_next = data.record(key).map(|record| record.0) == version.checked_sub(1);
            if is_next {
                data.records.insert(key.into(), (version, bytes.into(), UNIX_TIME.get() + ttl));
            }
            Ok(is_next)
        })
        .await
    }

    async fn delete(&self, key: &str) -> Result<(), Failure> {
        self.request("delete", async |store| Ok(store.data().records.remove(key))).await.map(drop)
    }
}

impl MessageBus for Link {
    async fn publish(&self, channel: &str, message: &[u8]) -> Result<(), Failure> {
        self.request("publish", async |store| {
            store.data().seen += &String::from_utf8_lossy(message);
            let links = store.data().links.clone();
            let inboxes = links.iter().filter(|link| link.0 != Health::Down).flat_map(|link| &link.1);
            for inbox in inboxes.filter(|inbox| inbox.channels().any(|known| known == channel)) {
                inbox.deliver(message.into());
            }
            Ok(())
        })
        .await
    }

    fn subscribe(&self, inbox: Inbox) -> Result<(), Error> {
        let health = self.0.data().links[self.1].0;
        if health != Health::Hung {
            inbox.set_listening(health != Health::Down);
        }
        self.0.data().links[self.1].1 = Some(inbox);
        Ok(())
    }
}
