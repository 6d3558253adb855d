//! A client for each session, so that whatever its server sends is for one caller.

use std::fmt;
use std::mem;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use mcp_proto::server::{Context, Failure, SessionHandle};

use super::backend::{AnyClient, Backend, Settings, gateway_failure};
use crate::shared::SharedClient;
use crate::sync::lock;
use crate::{Error, Instant};

/// How often the pool looks for sessions that have ended.
const SWEEP_INTERVAL: Duration = Duration::from_millis(250);

type Start = Box<dyn Fn(&Context) -> Result<AnyClient, Error> + Send + Sync>;

pub(super) struct Pool {
    limit: usize,
    idle_timeout: Duration,
    start: Start,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    members: Vec<Arc<Member>>,
    /// Those that have left the pool. Each counts against the limit until its process is gone.
    closing: Vec<Arc<Member>>,
    has_sweeper: bool,
    is_closed: bool,
}

struct Member {
    backend: Arc<Backend>,
    last_used: Mutex<Instant>,
}

/// The use of a member by one run of a handler.
pub(super) struct Lease(Arc<Member>);

impl Pool {
    pub(super) fn new(limit: usize, idle_timeout: Duration, start: Start) -> Self {
        Self { limit, idle_timeout, start, state: Mutex::default() }
    }

    /// A stateless call gets a new member. The server might yet log or ask about the last call of an earlier one.
    pub(super) fn lease(self: &Arc<Self>, cx: &Context, settings: &Settings) -> Result<Lease, Failure> {
        let session = cx.session();
        if let Some(lease) = lock(&self.state).find(session.as_ref(), cx.memo().map(|_| cx)) {
            return Ok(lease);
        }
        // The application's code makes the client, so no lock is held. It connects only with its first call.
        let settings = Settings { has_one_caller: true, ..settings.clone() };
        let settings =
            if session.is_some() { settings } else { Settings { notifier: Default::default(), ..settings } };
        let backend = Backend::new((self.start)(cx).map_err(gateway_failure)?, settings, session.clone());
        let member = Arc::new(Member { last_used: Mutex::new(backend.now()), backend });
        self.sweep(member.backend.now(), false);
        let (lease, needs_sweeper) = {
            let mut state = lock(&self.state);
            let lease = state.add(&member, self.limit)?;
            (lease, !mem::replace(&mut state.has_sweeper, true))
        };
        if needs_sweeper {
            self.start_sweeper(member.backend.client().shared().clone());
        }
        if session.is_some() {
            lease.backend().start_relaying(true);
        }
        Ok(lease)
    }

    pub(super) fn backend_of(&self, session: &SessionHandle) -> Option<Arc<Backend>> {
        let lease = lock(&self.state).find(Some(session), None)?;
        Some(Arc::clone(lease.backend()))
    }

    pub(super) async fn close(&self) {
        lock(&self.state).is_closed = true;
        self.sweep(Instant::ZERO, true);
        let closing = lock(&self.state).closing.clone();
        for member in closing {
            member.backend.client().close().await;
        }
    }

    /// Runs while the pool has members. `client` is any of them, and only provides the runtime.
    fn start_sweeper(self: &Arc<Self>, client: SharedClient) {
        let (pool, clock): (Weak<Self>, _) = (Arc::downgrade(self), client.clone());
        let sweeper = async move {
            loop {
                clock.runtime().sleep_until(clock.runtime().now() + SWEEP_INTERVAL).await;
                let Some(pool) = pool.upgrade() else { return };
                pool.sweep(clock.runtime().now(), false);
                let mut state = lock(&pool.state);
                state.has_sweeper = !state.members.is_empty() || !state.closing.is_empty();
                if !state.has_sweeper {
                    return;
                }
            }
        };
        if client.runtime().spawn(Box::pin(sweeper)).is_err() {
            lock(&self.state).has_sweeper = false;
        }
    }

    /// Closes the members that are done with, or `all`, and forgets those that have closed.
    fn sweep(&self, now: Instant, all: bool) {
        let (members, closing) = {
            let state = lock(&self.state);
            // Copies of the members themselves would make them look leased.
            let backends =
                |list: &[Arc<Member>]| list.iter().map(|it| Arc::clone(&it.backend)).collect::<Vec<_>>();
            (backends(&state.members), backends(&state.closing))
        };
        for backend in &members {
            backend.waiting.drop_expired(now);
        }
        let is_among =
            |list: &[&Arc<Backend>], member: &Member| list.iter().any(|it| Arc::ptr_eq(it, &member.backend));
        let left: Vec<_> =
            members.iter().filter(|it| it.owner.as_ref().is_some_and(SessionHandle::is_closed)).collect();
        let unused: Vec<_> = members.iter().filter(|it| it.is_unused()).collect();
        let closed: Vec<_> =
            closing.iter().filter(|it| it.client().shared().read(|state| state.is_closed())).collect();

        let mut state = lock(&self.state);
        let is_done = |member: &mut Arc<Member>| {
            let is_idle = || is_among(&unused, member) && now - *lock(&member.last_used) >= self.idle_timeout;
            let is_needless = || member.backend.owner.is_none() || is_idle();
            all || is_among(&left, member) || Member::is_free(member) && is_needless()
        };
        let done: Vec<_> = state.members.extract_if(.., is_done).collect();
        let _dropped_after_unlocking: Vec<_> =
            state.closing.extract_if(.., |it| is_among(&closed, it)).collect();
        state.closing.extend(done.iter().cloned());
        drop(state);
        for member in &done {
            member.backend.client().shared().close(None);
        }
    }
}

impl State {
    /// The session's member, or the one in which a stateless call waits.
    fn find(&self, session: Option<&SessionHandle>, resumed: Option<&Context>) -> Option<Lease> {
        let mut owned = self.members.iter().filter(|member| member.backend.owner.as_ref() == session);
        let found = owned.find(|it| session.is_some() || resumed.is_some_and(|cx| it.backend.may_resume(cx)));
        found.cloned().map(Lease)
    }

    fn add(&mut self, member: &Arc<Member>, limit: usize) -> Result<Lease, Failure> {
        // Another request of the session may have come first.
        if let Some(lease) = member.backend.owner.as_ref().and_then(|session| self.find(Some(session), None))
        {
            return Ok(lease);
        }
        if self.is_closed || self.members.len() + self.closing.len() >= limit {
            let why =
                format!("the gateway is at its limit of {limit} processes or connections; try again later");
            return Err(Failure::busy(why));
        }
        self.members.push(Arc::clone(member));
        Ok(Lease(Arc::clone(member)))
    }
}

impl Member {
    /// Leases are made under the pool's lock, so there this cannot change to false.
    fn is_free(member: &Arc<Self>) -> bool {
        Arc::strong_count(member) == 1 && member.backend.waiting.is_empty()
    }
}

impl Lease {
    pub(super) fn backend(&self) -> &Arc<Backend> {
        &self.0.backend
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let now = self.0.backend.now();
        *lock(&self.0.last_used) = now;
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool").field("limit", &self.limit).finish_non_exhaustive()
    }
}
