//! A service that is one of several behind a balancer.
//!
//! Replicas share a [`TaskStore`], a [`RecordStore`] and a [`MessageBus`], and know nothing else of each other.
//!
//! | What | Lives | See |
//! |---|---|---|
//! | A task | In the task store, under a lease of the replica that runs it | `router::tasks::lease` |
//! | What a session knows of its client | In a record. Each replica has a copy of the session | `sessions` |
//! | A call, its questions and its event stream | On the replica that the call came to | `relay` |
//! | A change notification | Nowhere: it is sent to all | `notifications` |
//! | The keys that sign request state | In records, unless the options give one | `keys` |
//!
//! What no request waits for runs on the service's timer; see `background`.

mod background;
mod keys;
mod messages;
mod notifications;
mod relay;
mod requests;
mod sessions;
mod store;
mod tasks;

pub(super) use self::messages::{kind, message};
pub(crate) use self::relay::{Relayed, RemoteStream};
pub(super) use self::requests::is_outage;
pub(crate) use self::store::AnyStores;
pub use self::store::{Inbox, MessageBus, RecordStore};

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::sync::{Arc, Weak};
use core::future::poll_fn;
use core::sync::atomic::{AtomicBool, Ordering};
use core::time::Duration;

use super::tasks::{Tasks, hash_of_id};
use super::wakers::Waiters;
use super::{Core, Service};
use crate::Error;
use crate::server::sync::{Mutex, OnceLock};

/// The channel that all replicas listen on. Each also has one by its own name.
pub(super) const EVERYONE: &str = "all";
/// The hexadecimal digits of a replica's name. Every tag begins with one, and so says where it was made.
const NAME_LENGTH: usize = 16;
/// How long the first requests wait for the keys and the subscription.
const START_TIMEOUT: Duration = Duration::from_secs(1);

/// A service that has stores.
#[derive(Clone)]
pub(crate) struct Replica {
    pub(super) service: Service,
    state: Arc<ReplicaState>,
}

/// What a service has because it is a replica.
pub(crate) struct ReplicaState {
    core: OnceLock<Weak<Core>>,
    name: String,
    stores: Arc<dyn AnyStores>,
    background: background::Futures,
    /// Whether a request to a store has timed out, and none has been answered since.
    is_slow: AtomicBool,
    is_probing: AtomicBool,
    is_renewing_sessions: AtomicBool,
    has_started: AtomicBool,
    start_waiters: Waiters,
    bus: Mutex<messages::BusState>,
    /// `None` if the options give a key.
    keys: Option<Mutex<keys::Keys>>,
}

impl ReplicaState {
    /// Has the router's `tasks` use the stores too. `has_key` says whether the options give a state key.
    pub(super) fn new(
        stores: Arc<dyn AnyStores>,
        has_key: bool,
        tasks: Option<&mut Tasks>,
        random: u128,
    ) -> Arc<Self> {
        let state = Arc::new(Self {
            core: OnceLock::new(),
            name: format!("{:016x}", random as u64),
            stores,
            background: Default::default(),
            is_slow: false.into(),
            is_probing: false.into(),
            is_renewing_sessions: false.into(),
            has_started: false.into(),
            start_waiters: Waiters::default(),
            bus: Mutex::default(),
            keys: (!has_key).then(Mutex::default),
        });
        if let Some(tasks) = tasks {
            tasks.wrap_store(|own| {
                Box::new(requests::TimeLimitedTaskStore { state: Arc::clone(&state), own })
            });
        }
        state
    }

    fn replica(self: &Arc<Self>) -> Option<Replica> {
        Some(Replica { service: Service(self.core.get()?.upgrade()?), state: Arc::clone(self) })
    }
}

impl Core {
    pub(super) fn has_store(&self) -> bool {
        self.replica.is_some()
    }
}

impl Service {
    pub(super) fn replica(&self) -> Option<Replica> {
        let state = self.0.replica.as_ref()?;
        Some(Replica { service: self.clone(), state: Arc::clone(state) })
    }

    /// The replica, if requests have to wait for its start.
    pub(super) fn starting_replica(&self) -> Option<Replica> {
        self.0.replica.as_ref().filter(|state| !state.has_started.load(Ordering::SeqCst))?;
        self.replica()
    }
}

impl Replica {
    pub(super) fn start(&self) -> Result<(), Error> {
        self.state.core.get_or_init(|| Arc::downgrade(&self.service.0));
        self.state.stores.listen(Inbox::new(&self.state))?;
        self.spawn(|replica| async move {
            replica.sleep_until(replica.now() + START_TIMEOUT).await;
            replica.end_start();
        });
        Ok(())
    }

    /// Completes once the replica has its keys and hears the others, or has found that it cannot.
    pub(super) async fn started(&self) {
        let has_started = || self.state.has_started.load(Ordering::SeqCst);
        poll_fn(|task| self.state.start_waiters.poll(task.waker(), has_started)).await;
    }

    fn end_start(&self) {
        self.state.has_started.store(true, Ordering::SeqCst);
        self.state.start_waiters.wake_all();
    }

    /// What is due once a second.
    pub(super) fn sweep(&self) {
        self.probe_if_slow();
        self.update_keys_if_due();
        self.report_lost_messages();
        self.renew_sessions();
    }

    /// Drops all that holds the service, as the timer may not run again.
    pub(super) fn close(&self) {
        self.state.background.close();
        self.end_start();
    }

    /// A unique id that begins with this replica's name, so that any replica can tell where it was made.
    pub(super) fn tag(&self, random: u128) -> String {
        format!("{}{:016x}", self.state.name, random as u64)
    }

    /// Whether this replica has made the tag.
    pub(super) fn owns(&self, tag: &str) -> bool {
        replica_of(tag) == Some(&self.state.name)
    }

    pub(super) fn name(&self) -> &str {
        &self.state.name
    }
}

/// The name of the replica that a tag leads to. A client may have made the tag up.
fn replica_of(tag: &str) -> Option<&str> {
    tag.get(..NAME_LENGTH).filter(|name| name.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')))
}

/// Stands for a principal in keys and messages. It is empty for a caller without one.
fn owner_hash(id: Option<&str>) -> String {
    id.map(hash_of_id).unwrap_or_default()
}
