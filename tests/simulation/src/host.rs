//! The server's machine: its service, its running handlers, and its restarts.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{self, Poll, Wake, Waker};
use std::time::Duration;

use mcp_proto::Instant;
use mcp_proto::model::{Implementation, Tool};
use mcp_proto::server::service::{Environment, Job, Service};
use mcp_proto::server::{Limits, Notifier, Router, ServerOptions, Tasks};

use crate::ledger::Ledger;
use crate::plan::{Carrier, Setup};
use crate::store::Store;
use crate::tools;

/// Like a real driver, the world polls only what was woken, so a lost wake-up shows as a hang.
pub struct Bell {
    flag: Arc<Flag>,
    waker: Waker,
}

struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Bell {
    pub fn rung() -> Self {
        let flag = Arc::new(Flag(true.into()));
        Self { waker: flag.clone().into(), flag }
    }

    pub fn ring(&self) {
        self.waker.wake_by_ref();
    }

    pub fn take(&self) -> bool {
        self.flag.0.load(Ordering::Relaxed) && self.flag.0.swap(false, Ordering::Relaxed)
    }

    pub fn task(&self) -> task::Context<'_> {
        task::Context::from_waker(&self.waker)
    }
}

pub struct Host {
    /// Those that are draining, and last the one that takes new requests.
    pub services: Vec<Service>,
    pub notifier: Notifier,
    pub jobs: Vec<(Job, Bell)>,
    /// Whether it turns stateless requests away, as the SDKs of the session revisions do.
    pub is_older: bool,
    /// Each session that was handed out, and to whom.
    pub sessions: Vec<(usize, String)>,
    store: Store,
    ledger: Ledger,
    starts: u8,
}

impl Host {
    pub fn new(setup: &Setup, ledger: &Ledger) -> Self {
        let (services, notifier, jobs, sessions) = Default::default();
        let mut host = Self {
            services,
            notifier,
            jobs,
            is_older: false,
            sessions,
            store: Store::new(ledger),
            ledger: ledger.clone(),
            starts: 0,
        };
        host.start(setup);
        host
    }

    pub fn start(&mut self, setup: &Setup) {
        let router = Router::new()
            .tool_with(Tool::new("work"), tools::work)
            .tool_with(Tool::new("plain"), tools::plain);
        let router = if setup.has_layers { tools::behind_layers(router) } else { router }
            .with_tasks(Tasks::new().with_store(self.store.clone()));
        let router =
            router.with_page_size(1).with_state(self.ledger.clone()).with_notifier(self.notifier.clone());
        let mut options = ServerOptions::new()
            .with_limits(
                Limits::default().with_calls(setup.capacity).with_input_timeout(Duration::from_secs(60)),
            )
            .with_replies(setup.replies)
            .with_sessions(setup.carrier != Carrier::HttpWithoutSessions)
            .with_state_key([1; 32]);
        if setup.carrier.is_legacy() {
            options = options.without_streamable_http().with_legacy_paths("/mcp", "/messages");
        }
        self.starts += 1;
        let name = Implementation::new("simulated", "1");
        self.services.push(
            Service::new(name, router, options, Environment::new([self.starts; 32], || Duration::ZERO))
                .unwrap(),
        );
    }

    pub fn service(&self) -> &Service {
        self.services.last().unwrap()
    }

    pub fn spawn(&mut self, job: Job) {
        self.jobs.push((job, Bell::rung()));
    }

    /// Says whether anything ran.
    pub fn run_jobs(&mut self) -> bool {
        let mut has_run = false;
        self.jobs.retain_mut(|(job, bell)| {
            let is_due = bell.take();
            has_run |= is_due;
            self.ledger.book().may_block = job.may_block();
            if is_due && let Poll::Ready(next) = Pin::new(&mut *job).poll(&mut bell.task()) {
                let Some(next) = next else { return false };
                (*job, *bell) = (next, Bell::rung());
            }
            true
        });
        has_run
    }

    pub fn keep_house(&self, now: Instant) {
        for service in &self.services {
            service.timer().handle_timeout(now);
        }
    }
}
