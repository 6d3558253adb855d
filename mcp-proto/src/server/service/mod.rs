//! Runs a router for many clients.
//!
//! Each client has a [`Link`]: its session behind its own lock, and the streams that its output waits in.
//! A stateless HTTP request gets a link that nothing else knows of, so it takes no shared lock. Handlers
//! run as [`Job`]s with no lock held.

mod context;
mod job;
mod link;
mod notifier;
mod pipe;
mod registry;
mod secret;
mod stream;
#[cfg(feature = "tasks")]
pub(super) mod tasks;

use alloc::format;
use alloc::string::String;
use alloc::sync::{Arc, Weak};
use core::fmt;
use core::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use core::time::Duration;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(super) use context::Caller;
pub use context::{Context, NotificationContext, Principal};
pub use job::Job;
pub(super) use link::{Kind as LinkKind, Link};
pub use notifier::Notifier;
pub use pipe::{Pipe, PipeDuty, PipeOutput};
pub(super) use stream::{Reader, Start};

use self::registry::Registry;
use self::secret::Secret;
use super::{Failure, Identity, Limits, Router, ServerOptions};
use crate::model::Implementation;
use crate::{Error, ErrorKind, Instant};

/// A router at work: the part of a server that every driver shares. Clones share it.
///
/// It does no IO, and reads no clock or randomness but what it is given. A driver
///
/// - opens an [`exchange`](Self::exchange) for each HTTP request and a [`pipe`](Self::pipe) for each byte
///   stream, and does the duties that they name;
/// - ticks a [`Housekeeper`];
/// - to stop, calls [`drain`](Self::drain), waits until the service [is idle](Self::is_idle) or its
///   patience ends, and calls [`abort`](Self::abort).
#[derive(Clone)]
pub struct Service(pub(super) Arc<Core>);

pub(super) struct Core {
    pub(super) identity: Identity,
    pub(super) options: ServerOptions,
    pub(super) router: Router,
    pub(super) registry: Registry,
    state_secret: Secret,
    unix_time: fn() -> Duration,
    calls: Arc<AtomicUsize>,
    is_draining: AtomicBool,
}

impl Service {
    /// Checks the router and the options, and starts with no clients.
    ///
    /// `seed` must be random and secret: session ids come from it. `unix_time` dates signed request state,
    /// which other replicas must be able to judge.
    pub fn new(
        implementation: Implementation,
        mut router: Router,
        mut options: ServerOptions,
        seed: [u8; 32],
        unix_time: fn() -> Duration,
    ) -> Result<Self, Error> {
        options.check()?;
        let mut identity = router.prepare(options.implementation.take().unwrap_or(implementation))?;
        if let Some(instructions) = options.instructions.take() {
            identity = identity.with_instructions(instructions);
        }
        let state_secret = Secret::new(options.state_key.take().as_deref().unwrap_or(&seed))?;
        let registry = Registry::new(Secret::new(&seed)?);
        let (calls, is_draining) = Default::default();
        let core = Arc::new(Core {
            identity,
            options,
            router,
            registry,
            state_secret,
            unix_time,
            calls,
            is_draining,
        });
        for notifier in &core.router.notifiers {
            notifier.attach(Arc::downgrade(&core));
        }
        Ok(Self(core))
    }

    /// The limits in force.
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

    /// What expires sessions and unanswered questions. It does not keep the service alive.
    pub fn housekeeper(&self) -> Housekeeper {
        Housekeeper(Arc::downgrade(&self.0))
    }

    /// Refuses new calls, sessions and streams, and ends each stream once it has no call left to answer.
    pub fn drain(&self) {
        self.0.is_draining.store(true, Ordering::SeqCst);
        for link in self.0.registry.close() {
            link.update(self, |state| state.wind_down(&self.0.identity));
        }
    }

    /// Whether no handler runs and no call waits for input.
    pub fn is_idle(&self) -> bool {
        self.0.calls.load(Ordering::SeqCst) == 0
    }

    /// Ends every session and pipe, and cancels their calls. A stateless call ends with its exchange.
    ///
    /// The error says how many calls were still in flight, if any were.
    pub fn abort(&self) -> Result<(), Error> {
        self.0.is_draining.store(true, Ordering::SeqCst);
        let calls = self.0.calls.load(Ordering::SeqCst);
        for link in self.0.registry.close() {
            link.close(self, "the server shut down before the call was done");
        }
        #[cfg(feature = "tasks")]
        self.stop_tasks(true);
        match calls {
            0 => Ok(()),
            _ => Err(Error::new(
                ErrorKind::Timeout,
                format!("the shutdown cancelled calls in flight: {calls}"),
            )),
        }
    }

    fn is_saturated(&self) -> bool {
        self.0.calls.load(Ordering::Relaxed) >= self.limits().calls
    }

    fn permit(&self) -> Result<Permit, Failure> {
        // Counting first means that whoever sees a draining service idle has missed no call.
        let others = self.0.calls.fetch_add(1, Ordering::SeqCst);
        let permit = Permit(Arc::clone(&self.0.calls));
        if self.0.is_draining.load(Ordering::SeqCst) {
            return Err(Failure::shutting_down());
        }
        if others >= self.limits().calls {
            return Err(Failure::busy("calls in flight", self.limits().calls));
        }
        Ok(permit)
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service").field("router", &self.0.router).field("options", &self.0.options).finish()
    }
}

/// One place among the calls in flight.
#[derive(Debug)]
struct Permit(Arc<AtomicUsize>);

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

/// Expires what a [`Service`] keeps between requests.
#[derive(Clone, Debug)]
pub struct Housekeeper(Weak<Core>);

impl Housekeeper {
    /// Does what is due, and says when to come again: never, once the service is gone.
    pub fn handle_timeout(&self, now: Instant) -> Option<Instant> {
        let service = Service(self.0.upgrade()?);
        for link in service.0.registry.all() {
            link.sweep(&service, now);
        }
        #[cfg(feature = "tasks")]
        service.stop_tasks(false);
        Some(now + Duration::from_secs(1))
    }
}

/// No handler runs under these locks, so a poisoned one still guards a sound value.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs the application's code. `None` means that it panicked, which the panic hook has reported.
pub(super) fn contain<T>(run: impl FnOnce() -> T) -> Option<T> {
    std::panic::catch_unwind(core::panic::AssertUnwindSafe(run)).ok()
}
