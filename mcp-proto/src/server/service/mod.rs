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

// Each client has a `SharedSession`: its protocol state and its outbox, behind a lock of its own. A stateless
// HTTP request gets one that nothing else knows of, so it takes no lock that other requests take.
//
// Locks are never nested.

mod alarms;
pub(super) mod budget;
pub(super) mod calls;
mod changes;
pub(super) mod context;
mod environment;
pub(super) mod gateway;
pub(super) mod job;
pub(super) mod layered;
pub(super) mod notifier;
pub(super) mod outbox;
pub(super) mod peer;
mod registry;
#[cfg(feature = "replicas")]
pub(super) mod replica;
mod secret;
pub(super) mod session;
mod stream;
#[cfg(feature = "tasks")]
pub(super) mod tasks;
mod wakers;

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::sync::{Arc, Weak};
use core::fmt;
use core::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use core::task::{self, Poll};
use core::time::Duration;

pub use environment::Environment;
pub use job::Job;
pub use peer::Peer;
pub use stream::{StreamInput, StreamOutput, StreamStep};

use self::alarms::Alarms;
use self::budget::Budget;
use self::calls::{Calls, Permit};
use self::context::{Caller, Context, Principal};
use self::gateway::SessionHandle;
use self::registry::Registry;
use self::secret::Secret;
use self::session::{SessionKind, SharedSession};
pub use super::http::{EventStream, HttpExchange, HttpStep};
use super::router::Route;
use super::watch::Watch;
use super::{Failure, Identity, Limits, Request, Router, ServerOptions};
use crate::codec::Headers;
use crate::model::Implementation;
use crate::{Error, ErrorKind, Instant};

/// A router that serves any number of clients. Clones share it.
///
/// To stop, call [`drain`](Self::drain), wait for [`poll_idle`](Self::poll_idle) for as long as you like, and
/// call [`abort`](Self::abort).
#[derive(Clone)]
pub struct Service(pub(super) Arc<Core>);

pub(super) struct Core {
    pub(super) identity: Identity,
    pub(super) options: ServerOptions,
    pub(super) router: Router,
    pub(super) registry: Registry,
    pub(super) budget: Arc<Budget>,
    pub(super) calls: Arc<Calls>,
    /// How many tasks are read for listeners, in all. `Limits::calls` bounds these too.
    #[cfg(feature = "tasks")]
    followed_tasks: super::sync::Mutex<usize>,
    alarms: Alarms,
    state_secret: Secret,
    #[cfg(feature = "replicas")]
    replica: Option<Arc<replica::State>>,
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
        identity.watch = Watch::of_service(&options, &calls);
        #[cfg(feature = "tasks")]
        {
            identity.has_service = true;
        }
        let Environment { seed, unix_time } = environment;
        let core = Arc::new(Core {
            #[cfg(feature = "replicas")]
            replica: replica::State::new(&mut options, &mut router, Secret::new(&seed)?.id(0)),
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
        self.replica().inspect(|replica| replica.close());
        match calls {
            0 => Ok(()),
            _ => Err(Error::new(
                ErrorKind::Timeout,
                format!("the shutdown cancelled calls in flight: {calls}"),
            )),
        }
    }

    fn route(&self, request: &Request, mcp_headers: Option<&Headers>) -> Result<Route, Failure> {
        #[cfg(feature = "tasks")]
        if self.0.identity.follows_tasks_of(request) {
            return Ok(Route::Layers(tasks::listen::approve));
        }
        self.0.router.route(request, mcp_headers)
    }

    fn permit(&self) -> Result<Permit, Failure> {
        self.0.calls.permit()
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service").field("router", &self.0.router).field("options", &self.0.options).finish()
    }
}

/// Expires what a [`Service`] keeps between requests: sessions, events kept for resumption, unanswered
/// questions, tasks, and the calls of a stream whose input has ended. It also ends the waits of middleware, such as
/// a [`Timeout`](crate::server::Timeout).
///
/// It does not keep the service alive, so this loop ends by itself:
///
/// ```
/// # use core::{future::poll_fn, pin::pin, task::Poll};
/// # use mcp_proto::{Instant, server::service::{Job, Timer}};
/// # async fn run(timer: Timer, now: fn() -> Instant, sleep_until: impl AsyncFn(Instant), spawn: fn(Job)) {
/// while let Some(next) = timer.handle_timeout(now()) {
///     while let Some(job) = timer.take_job() {
///         spawn(job);
///     }
///     let mut sleep = pin!(sleep_until(next));
///     poll_fn(|task| if timer.poll_early(task).is_ready() { Poll::Ready(()) } else { sleep.as_mut().poll(task) }).await;
/// }
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Timer(Weak<Core>);

impl Timer {
    /// Does what is due, and says when to call again. `None` means that the service is gone.
    pub fn handle_timeout(&self, now: Instant) -> Option<Instant> {
        let service = Service(self.0.upgrade()?);
        let (next, is_sweep_due) = service.0.alarms.ring(now);
        if !is_sweep_due {
            return Some(next);
        }
        for session in service.0.registry.all() {
            session.handle_timeout(&service, now);
        }
        #[cfg(feature = "tasks")]
        service.stop_tasks(false);
        #[cfg(feature = "replicas")]
        service.replica().inspect(|replica| replica.sweep());
        // Those that still wait register again, so this drops the wakers of requests that are gone.
        service.0.budget.waiters.wake_all();
        service.0.calls.waiters.wake_all();
        Some(next)
    }

    /// A job that a message from another replica has started. After each [`handle_timeout`](Self::handle_timeout),
    /// take and start them all. A service without a shared store has none.
    pub fn take_job(&self) -> Option<Job> {
        #[cfg(feature = "replicas")]
        return Service(self.0.upgrade()?).replica()?.take_job();
        #[cfg(not(feature = "replicas"))]
        None
    }

    /// Ready when something is due before the time that [`handle_timeout`](Self::handle_timeout) named, so that
    /// it should be called again now. If a driver leaves this out, middleware is up to a second late.
    pub fn poll_early(&self, task: &mut task::Context<'_>) -> Poll<()> {
        self.0.upgrade().map_or(Poll::Ready(()), |core| core.alarms.poll_early(task.waker()))
    }
}
