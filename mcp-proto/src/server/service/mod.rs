//! Runs a [`Router`] on any runtime, HTTP stack or transport.
//!
//! A [`Service`] has every rule of the transports and does no IO. The code that gives it bytes, the time and
//! somewhere to run handlers is its *driver*. `mcp-transport-tokio` and `mcp-transport-blocking` are two, and
//! use nothing but this module.
//!
//! | You have | Call | Then |
//! |---|---|---|
//! | A function from a request to a response | [`Service::respond`] | Nothing |
//! | An HTTP server that can stream | [`Service::http`] | Poll the [`HttpExchange`] |
//! | A byte stream, or a channel of whole messages | [`Service::stream`] | Poll the [`StreamInput`] and the [`StreamOutput`] |
//!
//! The last two also need the service's [`Timer`] to run, and hand out [`Job`]s to spawn.
//!
//! ```
//! use mcp_proto::codec::http1::RequestHead;
//! use mcp_proto::model::{Implementation, Tool};
//! use mcp_proto::server::service::{Environment, Peer, Service};
//! use mcp_proto::server::{Router, ServerOptions};
//! use mcp_proto::{Bytes, Instant};
//! # let (random_bytes, unix_time) = ([7; 32], || core::time::Duration::ZERO);
//!
//! let router = Router::new().tool_with(Tool::new("greet"), |(), _cx| Ok("hello"));
//! let environment = Environment::new(random_bytes, unix_time);
//! let service = Service::new(Implementation::new("demo", "1.0"), router, ServerOptions::new(), environment)?;
//!
//! # let serve = async {
//! let headers = [("host", &b"localhost"[..]), ("content-type", b"application/json")];
//! let head = RequestHead::new("POST", "/mcp", headers);
//! let body = Bytes::from(r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"greet"}}"#);
//! let (head, body) = service.respond(Instant::ZERO, head, Peer::mounted(), body).await.into_parts();
//! assert_eq!(head.status(), 200);
//! # assert!(String::from_utf8_lossy(&body).contains("hello"));
//! # };
//! # let mut task = core::task::Context::from_waker(core::task::Waker::noop());
//! # assert!(core::pin::pin!(serve).poll(&mut task).is_ready());
//! # Ok::<(), mcp_proto::Error>(())
//! ```
//!
//! Every `now` must come from one clock that never goes back. The service holds no lock while it runs the
//! application's code, or wakes or drops a waker, so a waker may poll or drop its task on the spot.

// A `Service` owns its router, the router's handlers take a `Context`, and a context leads back to the service. So all
// of them are in this module, and each part may use the service's fields. No part imports from a row above its own:
//
//   transports   http, stream, timer
//   running      receive, job
//   routing      router, with the `Context`
//   one call     watch, handler_run
//   settings     options, oauth, environment
//   shared       replica, tasks, notifier, registry, request_state, secret
//   one client   session, caller, peer
//   helpers      alarms, budget, calls, mcp_headers, paths, wakers
//
// Three things are called from below all the same, through methods of `Service`: `watch_*`, which only observe;
// `replica`, where there is a shared store; and `receive`, for a message that another replica has passed on.
//
// Each client has a `SharedSession`: its protocol state and its outbox, behind a lock of its own. A stateless
// HTTP request gets one that nothing else knows of, so it takes no lock that other requests take.
//
// Locks are never nested.

mod alarms;
mod budget;
mod caller;
mod calls;
mod environment;
mod handler_run;
mod http;
mod job;
mod mcp_headers;
pub(super) mod notifier;
pub(super) mod oauth;
pub(super) mod options;
mod paths;
mod peer;
mod receive;
mod registry;
#[cfg(feature = "replicas")]
pub(super) mod replica;
mod request_state;
pub(super) mod router;
mod secret;
pub(super) mod session;
mod stream;
#[cfg(feature = "tasks")]
pub(super) mod tasks;
mod timer;
mod wakers;
#[cfg_attr(not(feature = "tracing"), path = "unwatched.rs")]
mod watch;

pub use environment::Environment;
pub use http::{EventStream, HttpExchange, HttpStep};
pub use job::Job;
pub use peer::Peer;
pub use stream::{StreamInput, StreamOutput, StreamStep};
pub use timer::Timer;

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use core::fmt;
use core::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use core::pin::Pin;
use core::task::{self, Poll};
use core::time::Duration;

use self::alarms::Alarms;
use self::budget::Budget;
use self::calls::{Calls, Permit};
use self::options::ServerOptions;
use self::registry::Registry;
#[cfg(feature = "replicas")]
use self::replica::ReplicaState;
use self::router::Router;
use self::secret::Secret;
use super::{Failure, Identity, Limits};
use crate::model::Implementation;
#[cfg(feature = "replicas")]
use crate::server::machine::SmallQueue;
#[cfg(feature = "tasks")]
use crate::server::sync::Mutex;
use crate::{Error, ErrorKind};

type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// A router that serves any number of clients. Clones share it.
///
/// To stop, call [`drain`](Self::drain), wait for [`poll_idle`](Self::poll_idle) for as long as you like, and
/// call [`abort`](Self::abort).
#[derive(Clone)]
pub struct Service(Arc<Core>);

pub(crate) struct Core {
    identity: Identity,
    options: ServerOptions,
    router: Router,
    registry: Registry,
    budget: Arc<Budget>,
    calls: Arc<Calls>,
    /// How many tasks are read for listeners, in all. `Limits::calls` bounds these too.
    #[cfg(feature = "tasks")]
    followed_tasks: Mutex<usize>,
    alarms: Alarms,
    state_secret: Secret,
    #[cfg(feature = "replicas")]
    replica: Option<Arc<ReplicaState>>,
    /// The calls that messages of other replicas have started, until the driver takes them.
    #[cfg(feature = "replicas")]
    relayed_jobs: Mutex<SmallQueue<Job>>,
    unix_time: Box<dyn Fn() -> Duration + Send + Sync>,
}

impl Service {
    /// A service with no clients yet. `implementation` is the name and version that they are told.
    ///
    /// It fails if the router or the options hold a mistake, and the error names it.
    pub fn new(
        implementation: Implementation,
        mut router: Router,
        mut options: ServerOptions,
        environment: Environment,
    ) -> Result<Self, Error> {
        options.check()?;
        let mut identity = router.prepare(options.implementation.take().unwrap_or(implementation))?;
        if let Some(instructions) = options.instructions.take() {
            identity = identity.with_instructions(instructions);
        }
        let calls = Arc::new(Calls::new(options.limits.calls));
        #[cfg(feature = "tracing")]
        {
            identity.watch = options.watch.for_service(Arc::<Calls>::downgrade(&calls));
        }
        #[cfg(feature = "tasks")]
        {
            identity.has_service = true;
        }
        let Environment { seed, unix_time } = environment;
        #[cfg(feature = "replicas")]
        let replica = {
            let (has_key, random) = (options.state_key.is_some(), Secret::new(&seed)?.id(0));
            options.stores.take().map(|stores| ReplicaState::new(stores, has_key, router.tasks_mut(), random))
        };
        let core = Arc::new(Core {
            #[cfg(feature = "replicas")]
            replica,
            #[cfg(feature = "replicas")]
            relayed_jobs: Mutex::default(),
            state_secret: Secret::new(options.state_key.take().as_deref().unwrap_or(&seed))?,
            registry: Registry::new(Secret::new(&seed)?),
            budget: Arc::new(Budget::new(&options.limits)),
            calls,
            #[cfg(feature = "tasks")]
            followed_tasks: Default::default(),
            alarms: Alarms::default(),
            identity,
            options,
            router,
            unix_time,
        });
        for notifier in &core.router.notifiers {
            notifier.attach(Arc::downgrade(&core));
        }
        #[cfg(feature = "dpop")]
        if let Some(dpop) = core.options.protection.as_ref().and_then(|resource| resource.dpop.as_ref()) {
            dpop.attach(&core);
        }
        // From here on, a live router checks its own changes against this service.
        core.router.check()?;
        #[cfg(feature = "replicas")]
        Self(Arc::clone(&core)).replica().map_or(Ok(()), |replica| replica.start())?;
        Ok(Self(core))
    }

    /// The limits in force. Those that have a getter are the driver's to enforce.
    pub fn limits(&self) -> &Limits {
        &self.0.options.limits
    }

    /// The URL that a client on this machine uses when the service listens at `address`.
    pub fn url(&self, mut address: SocketAddr) -> String {
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() {
                Ipv4Addr::LOCALHOST.into()
            } else {
                Ipv6Addr::LOCALHOST.into()
            });
        }
        format!("http://{address}{}", self.0.options.main_path().unwrap_or("/"))
    }

    /// The service's timer. Run one for the whole service, however many clients it has.
    pub fn timer(&self) -> Timer {
        Timer(Arc::downgrade(&self.0))
    }

    /// Refuses new calls, sessions and streams, and ends each stream once it has no call left to answer.
    pub fn drain(&self) {
        self.0.calls.close();
        for session in self.0.registry.close() {
            session.update(self, |state| state.drain(&self.0.identity));
        }
    }

    /// Whether no handler runs, no call waits for input, and nothing waits to be told to other replicas. Responses may still wait to be sent.
    pub fn is_idle(&self) -> bool {
        #[cfg(feature = "replicas")]
        if self.replica().is_some_and(|replica| replica.is_sending()) {
            return false;
        }
        self.0.calls.in_flight() == 0
    }

    /// Ready when the service [is idle](Self::is_idle).
    pub fn poll_idle(&self, task: &mut task::Context<'_>) -> Poll<()> {
        self.0.calls.waiters.poll(task.waker(), || self.is_idle())
    }

    /// Ends every session and stream, and cancels their calls and the tasks. A stateless HTTP call ends when
    /// its exchange is dropped.
    ///
    /// The error says how many calls were still in flight, if any were.
    pub fn abort(&self) -> Result<(), Error> {
        self.0.calls.close();
        let calls = self.0.calls.in_flight();
        for session in self.0.registry.close() {
            session.close(self, "the server shut down before the call was done");
        }
        #[cfg(feature = "tasks")]
        self.stop_tasks(true);
        #[cfg(feature = "replicas")]
        if let Some(replica) = self.replica() {
            replica.close();
            // A job holds the service, and the timer may not run again.
            while self.0.relayed_jobs.with(SmallQueue::pop).is_some() {}
        }
        match calls {
            0 => Ok(()),
            _ => Err(Error::new(
                ErrorKind::Timeout,
                format!("the shutdown cancelled calls in flight: {calls}"),
            )),
        }
    }

    fn permit(&self) -> Result<Permit, Failure> {
        self.0.calls.permit()
    }

    pub(crate) fn unix_time(&self) -> Duration {
        (self.0.unix_time)()
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service").field("router", &self.0.router).field("options", &self.0.options).finish()
    }
}
