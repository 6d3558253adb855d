//! Every request to a store goes through here, so that a slow or absent store costs a prompt error and no more.
//!
//! Once one has timed out, all fail at once until a probe is answered. Otherwise they would pile up, and take the
//! places of calls that need no store.

use alloc::boxed::Box;
use alloc::format;
use alloc::sync::Arc;
use core::future::poll_fn;
use core::sync::atomic::Ordering;
use core::task::Poll;
use core::time::Duration;

use super::{AnyStores, Replica, ReplicaState};
use crate::server::machine::{FailureKind, status};
use crate::server::service::tasks::{AnyStore, StoreFuture};
use crate::server::sync::catch_panic;
use crate::server::{Failure, StoredTask, TaskStore};
use crate::{ErrorCode, Json, Object};

const SLOW: &str = "it does not answer in time";
const FORMAT: u64 = 1;

pub(super) fn unavailable(why: &str) -> Failure {
    let message = format!("the store that the replicas share is unavailable: {why}; try again later");
    Failure::refusal(status::UNAVAILABLE, ErrorCode::INTERNAL_ERROR, message)
}

/// Whether the same request may succeed once the store is back.
pub(crate) fn is_outage(failure: &Failure) -> bool {
    matches!(*failure.0, FailureKind::Refusal(_, status::UNAVAILABLE))
}

impl Replica {
    pub(super) async fn request<'a, T>(
        &'a self,
        start: impl FnOnce(&'a dyn AnyStores) -> StoreFuture<'a, T>,
    ) -> Result<T, Failure> {
        if self.state.is_slow.load(Ordering::SeqCst) {
            return Err(unavailable(SLOW));
        }
        self.request_in_time(start).await.unwrap_or_else(|| {
            self.state.is_slow.store(true, Ordering::SeqCst);
            self.probe_if_slow();
            Err(unavailable(SLOW))
        })
    }

    async fn request_in_time<'a, T>(
        &'a self,
        start: impl FnOnce(&'a dyn AnyStores) -> StoreFuture<'a, T>,
    ) -> Option<Result<T, Failure>> {
        let mut request = catch_panic(|| start(&*self.state.stores));
        let reply = poll_fn(|task| {
            let polled = request.as_mut().and_then(|request| catch_panic(|| request.as_mut().poll(task)));
            polled.unwrap_or_else(|| Poll::Ready(Err(Failure::new("it panicked"))))
        });
        let reply = self.within(self.service.limits().store_timeout, reply).await?;
        Some(reply.map_err(|failure| match *failure.0 {
            FailureKind::Message(why) => unavailable(&why),
            other => Failure::of(other),
        }))
    }

    pub(super) fn probe_if_slow(&self) {
        if !self.state.is_slow.load(Ordering::SeqCst) || self.state.is_probing.swap(true, Ordering::SeqCst) {
            return;
        }
        self.spawn(|replica| async move {
            let reply =
                replica.request_in_time(|stores| stores.read_record("probe", Duration::from_secs(1))).await;
            // A prompt failure ends it too, as the next request can find that out by itself.
            replica.state.is_slow.store(reply.is_none(), Ordering::SeqCst);
            replica.state.is_probing.store(false, Ordering::SeqCst);
        });
    }

    /// A record's version and members.
    pub(super) async fn read(&self, key: &str, ttl: Duration) -> Result<Option<(u64, Object)>, Failure> {
        let Some((version, bytes)) = self.request(|stores| stores.read_record(key, ttl)).await? else {
            return Ok(None);
        };
        let record = Json::parse(bytes).ok().and_then(|json| json.to_object());
        let record = record.filter(|record| record.read("format") == Some(FORMAT)).ok_or_else(damaged)?;
        Ok(Some((version, record)))
    }

    pub(super) async fn write(
        &self,
        key: &str,
        version: u64,
        record: &Object,
        ttl: Duration,
    ) -> Result<bool, Failure> {
        let text = Json::from(record.clone().with("format", FORMAT));
        self.request(|stores| stores.write_record(key, version, text.as_bytes(), ttl)).await
    }
}

pub(super) fn damaged() -> Failure {
    let why = "a record in the store that the replicas share is damaged or of another format";
    Failure::refusal(500, ErrorCode::INTERNAL_ERROR, why)
}

/// The task store of a replica: the router's own, or else the shared one.
pub(super) struct TimeLimitedTaskStore {
    pub(super) state: Arc<ReplicaState>,
    pub(super) own: Option<Box<dyn AnyStore>>,
}

impl TimeLimitedTaskStore {
    async fn request<'a, T>(
        &'a self,
        start: impl FnOnce(&'a dyn AnyStore) -> StoreFuture<'a, T>,
    ) -> Result<T, Failure> {
        let store = self.own.as_deref().unwrap_or(&*self.state.stores);
        self.state.replica().ok_or_else(Failure::shutting_down)?.request(|_| start(store)).await
    }
}

impl TaskStore for TimeLimitedTaskStore {
    async fn create(&self, task: &StoredTask) -> Result<(), Failure> {
        self.request(|store| store.add(task)).await
    }

    async fn load(&self, id: &str) -> Result<Option<StoredTask>, Failure> {
        self.request(|store| store.get(id)).await
    }

    async fn replace(&self, task: &StoredTask) -> Result<bool, Failure> {
        self.request(|store| store.swap(task)).await
    }
}
