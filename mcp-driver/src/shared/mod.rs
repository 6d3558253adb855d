//! The core's client machine behind a lock, for many threads or tasks.
//!
//! Everything else holds a [`SharedClient`]: the application's `Client`, and the `ResponseSink` and `Channel` of
//! the plug-ins. Each changes the [`State`] in [`SharedClient::update`], which then collects what the machine asks for.
//!
//! There is one lock, and no other is taken while it is held. Nor does any code run under it that is not
//! ours: the clock is read before, and wakers, plug-ins, handlers and logs are [`Effects`] that run after.
//! Cloning or dropping a waker is such code too, so one is cloned outside and swapped with the stored one.
//!
//! [`Effects`]: effects::Effects

mod effects;
mod state;
pub(crate) mod transport;

use std::fmt;
use std::future::poll_fn;
use std::mem;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use mcp_proto::client::{Client as Machine, Tracer};

pub use self::state::handlers::InputContext;
pub(crate) use self::state::handlers::{Handler, Handlers};
#[cfg(feature = "server")]
pub(crate) use self::state::inbox;
pub(crate) use self::state::{PlugIns, State};
use crate::model::ServerInfo;
use crate::sync::checked::{Mutex, lock};
use crate::{Instant, Runtime};

/// A client that many threads or tasks share.
#[derive(Clone)]
pub(crate) struct SharedClient(Arc<Inner>);

#[derive(Clone, Debug)]
pub(crate) struct WeakClient(Weak<Inner>);

struct Inner {
    /// It is only ever called, so a panic leaves nothing of ours half done.
    runtime: AssertUnwindSafe<Arc<dyn Runtime>>,
    tracer: Tracer,
    state: Mutex<State>,
}

impl SharedClient {
    pub(crate) fn new(runtime: Arc<dyn Runtime>, mut state: State) -> Self {
        let tracer = state.machine.defer_tracing();
        Self(Arc::new(Inner { runtime: AssertUnwindSafe(runtime), tracer, state: Mutex::new(state) }))
    }

    pub(crate) fn runtime(&self) -> &dyn Runtime {
        &**self.0.runtime
    }

    pub(crate) fn tracer(&self) -> &Tracer {
        &self.0.tracer
    }

    /// Changes the state, and passes on all that the machine asks for in return.
    pub(crate) fn update<T>(&self, work: impl FnOnce(&mut State) -> T) -> T {
        let now = self.runtime().now();
        let logs_wire = tracing::event_enabled!(target: "mcp::wire", tracing::Level::TRACE);
        let mut state = lock(&self.0.state);
        state.now = state.now.max(now);
        state.machine.collect_wire_log(logs_wire);
        let result = work(&mut state);
        state.drain_machine();
        if state.effects.is_empty() {
            return result;
        }
        let effects = mem::take(&mut state.effects);
        drop(state);
        effects.run(self);
        result
    }

    /// Gives the machine an input.
    pub(crate) fn feed<T>(&self, work: impl FnOnce(&mut Machine, Instant) -> T) -> T {
        self.update(|state| work(&mut state.machine, state.now))
    }

    /// A cheaper [`update`](Self::update), for work that gives the machine no input and adds no effect.
    pub(crate) fn read<T>(&self, work: impl FnOnce(&mut State) -> T) -> T {
        work(&mut lock(&self.0.state))
    }

    pub(crate) fn server(&self) -> Option<ServerInfo> {
        self.read(|state| state.machine.server().cloned())
    }

    /// Begins to close.
    pub(crate) fn close(&self, timeout: Option<Duration>) {
        self.feed(|machine, now| machine.close(now, timeout));
    }

    /// Waits until the client has closed.
    pub(crate) async fn closed(&self) {
        poll_fn(|cx| self.poll_end(cx, State::is_closed)).await;
    }

    /// Waits for `has_ended`, which is asked again whenever a connection ends or the client closes.
    pub(crate) fn poll_end(&self, cx: &Context<'_>, has_ended: impl FnOnce(&State) -> bool) -> Poll<()> {
        let mut waker = Some(cx.waker().clone());
        self.read(|state| {
            if has_ended(state) {
                return Poll::Ready(());
            }
            if !state.end_wakers.iter().any(|known| known.will_wake(cx.waker())) {
                state.end_wakers.extend(waker.take());
            }
            Poll::Pending
        })
    }

    pub(crate) fn downgrade(&self) -> WeakClient {
        WeakClient(Arc::downgrade(&self.0))
    }
}

impl WeakClient {
    pub(crate) fn upgrade(&self) -> Option<SharedClient> {
        self.0.upgrade().map(SharedClient)
    }

    pub(crate) fn is_dropped(&self) -> bool {
        self.0.strong_count() == 0
    }
}

impl fmt::Debug for SharedClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.read(|state| format!("{:?}", state.machine)))
    }
}
