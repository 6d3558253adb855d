//! A service that is one of several behind a balancer.
//!
//! Replicas share a [`TaskStore`], a [`RecordStore`] and a [`MessageBus`], and know nothing else of each other.
//!
//! | What | Lives | See |
//! |---|---|---|
//! | A task | In the task store, under a lease of the replica that runs it | `tasks::lease` |
//! | What a session knows of its client | In a record. Each replica has a copy of the session | `sessions` |
//! | A call, its questions and its event stream | On the replica that the call came to | `relay` |
//! | A change notification | Nowhere: it is sent to all | `notifications` |
//! | The keys that sign request state | In records, unless the options give one | `keys` |
//!
//! What no request waits for runs on the service's timer; see `background`.

mod background;
mod guard;
mod keys;
mod messages;
mod notifications;
mod relay;
mod sessions;
mod store;

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::sync::{Arc, Weak};
use core::future::poll_fn;
use core::sync::atomic::{AtomicBool, Ordering};
use core::time::Duration;

pub(super) use self::guard::is_outage;
pub(super) use self::messages::{EVERYONE, kind, message};
pub(in crate::server) use self::relay::{Relayed, RemoteStream};
pub(super) use self::sessions::Sharing;
pub(in crate::server) use self::store::AnyStores;
pub use self::store::{Inbox, MessageBus, RecordStore};
use super::wakers::Waiters;
use super::{Core, Job, Service};
use crate::Error;
use crate::server::machine::SmallQueue;
use crate::server::sync::{Mutex, OnceLock};
use crate::server::{Router, ServerOptions, TaskStore};

/// The hexadecimal digits of a replica's name. Every tag begins with one, and so says where it was made.
const NAME_LENGTH: usize = 16;
/// How long the first requests wait for the keys and the subscription.
const START_TIMEOUT: Duration = Duration::from_secs(1);

/// A service that has stores.
#[derive(Clone)]
pub(in crate::server) struct Replica {
    pub(in crate::server) service: Service,
    state: Arc<State>,
}

pub(super) struct State {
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
    post: Mutex<messages::Post>,
    /// `None` if the options give a key.
    keys: Option<Mutex<keys::Keys>>,
    /// The calls that messages of other replicas have started, until the driver takes them.
    jobs: Mutex<SmallQueue<Job>>,
}

impl ServerOptions {
    /// Makes the server one of several replicas, which share tasks, sessions, change notifications and the key that
    /// signs request state. The crate `mcp-redis` has such a store.
    ///
    /// The driver must run the service's [`Timer`](super::Timer), and [take its jobs](super::Timer::take_job).
    pub fn with_shared_store(self, store: impl TaskStore + RecordStore + MessageBus) -> Self {
        Self { stores: Some(Arc::new(store)), ..self }
    }
}

impl State {
    /// Takes the stores out of the options, and has the router's tasks use them.
    pub(super) fn new(options: &mut ServerOptions, router: &mut Router, random: u128) -> Option<Arc<Self>> {
        let state = Arc::new(Self {
            core: OnceLock::new(),
            name: format!("{:016x}", random as u64),
            stores: options.stores.take()?,
            background: Default::default(),
            is_slow: false.into(),
            is_probing: false.into(),
            is_renewing_sessions: false.into(),
            has_started: false.into(),
            start_waiters: Waiters::default(),
            post: Mutex::default(),
            keys: options.state_key.is_none().then(Mutex::default),
            jobs: Mutex::default(),
        });
        if let Some(tasks) = router.tasks_mut() {
            tasks.wrap_store(|own| Box::new(guard::GuardedTasks { state: Arc::clone(&state), own }));
        }
        Some(state)
    }

    fn replica(self: &Arc<Self>) -> Option<Replica> {
        Some(Replica { service: Service(self.core.get()?.upgrade()?), state: Arc::clone(self) })
    }
}

impl Core {
    pub(in crate::server) fn has_store(&self) -> bool {
        self.replica.is_some()
    }
}

impl Service {
    pub(in crate::server) fn replica(&self) -> Option<Replica> {
        let state = self.0.replica.as_ref()?;
        Some(Replica { service: self.clone(), state: Arc::clone(state) })
    }

    /// The replica, if requests have to wait for its start.
    pub(in crate::server) fn starting_replica(&self) -> Option<Replica> {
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
    pub(in crate::server) async fn started(&self) {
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

    pub(super) fn take_job(&self) -> Option<Job> {
        self.state.jobs.with(SmallQueue::pop)
    }

    /// Drops all that holds the service, as the timer may not run again.
    pub(super) fn close(&self) {
        self.state.background.close();
        self.end_start();
        while self.take_job().is_some() {}
    }

    /// A word that nothing else has, and that leads to this replica.
    pub(super) fn tag(&self, random: u128) -> String {
        format!("{}{:016x}", self.state.name, random as u64)
    }

    /// Whether this replica has made the tag.
    pub(in crate::server) fn owns(&self, tag: &str) -> bool {
        replica_of(tag) == Some(&self.state.name)
    }

    pub(in crate::server) fn name(&self) -> &str {
        &self.state.name
    }
}

/// The name of the replica that a tag leads to. A client may have made the tag up.
fn replica_of(tag: &str) -> Option<&str> {
    tag.get(..NAME_LENGTH).filter(|name| name.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')))
}

/// Stands for a principal in keys and messages. Nobody is the empty text.
fn owner_hash(id: Option<&str>) -> String {
    id.map(super::tasks::hash_of_id).unwrap_or_default()
}
