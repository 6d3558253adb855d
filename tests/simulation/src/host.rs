//! The server's machine: its service, its running handlers, and its restarts.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{self, Poll, Wake, Waker};
use std::time::Duration;

use mcp_proto::Instant;
use mcp_proto::model::{Implementation, Progress, SamplingRequest, Tool};
use mcp_proto::server::{Context, Failure, Job, Limits, Notifier, Router, ServerOptions, Service};

use crate::ledger::Ledger;
use crate::plan::{Carrier, Setup};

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
    starts: u8,
}

impl Host {
    pub fn new(setup: &Setup, ledger: &Ledger) -> Self {
        let (services, notifier, jobs, sessions) = Default::default();
        let mut host = Self { services, notifier, jobs, is_older: false, sessions, starts: 0 };
        host.start(setup, ledger);
        host
    }

    pub fn start(&mut self, setup: &Setup, ledger: &Ledger) {
        let router =
            Router::new().tool_with(Tool::new("work"), work).tool_with(Tool::new("other"), |(), _| Ok(""));
        let router = router.with_page_size(1).with_state(ledger.clone()).with_notifier(self.notifier.clone());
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
        self.services
            .push(Service::new(name, router, options, [self.starts; 32], || Duration::ZERO).unwrap());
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
            service.housekeeper().handle_timeout(now);
        }
    }
}

/// The tool. It does what the ledger says of its call, and notes there that it ran.
async fn work(arguments: mcp_proto::Object, cx: Context) -> Result<String, Failure> {
    let ledger: &Ledger = cx.state()?;
    let mark: usize = arguments.get("mark").ok_or("no mark")?.decode()?;
    let (who, call) = {
        let entry = &ledger.book().entries[mark];
        (entry.who, entry.call.ok_or("no tool call")?)
    };
    if cx.principal().is_some_and(|principal| principal.id() != who.to_string()) {
        ledger.book().complaint = Some(format!("call {mark} ran as another caller"));
    }
    for (round, key) in ["first", "second"].into_iter().enumerate().take(call.rounds) {
        let answer = cx.sample(key, SamplingRequest::new([], mark as u64));
        let answer = answer.inspect_err(|_| ledger.book().entries[mark].runs[round] += 1)?;
        if answer.model() != mark.to_string() {
            ledger.book().complaint = Some(format!("call {mark} got the answer for call {}", answer.model()));
        }
    }
    ledger.book().entries[mark].runs[call.rounds] += 1;

    if call.work > 0 {
        for half in 0..2 {
            sleep(ledger, Duration::from_millis(call.work) / 2).await;
            cx.progress(Progress::new(half.into()).with_total(mark as f64));
            if call.releases && half == 0 {
                cx.release_connection();
            }
        }
    }
    Ok(mark.to_string())
}

async fn sleep(ledger: &Ledger, time: Duration) {
    let until = ledger.book().now + time;
    poll_fn(|task| {
        let mut book = ledger.book();
        if book.now >= until {
            return Poll::Ready(());
        }
        book.alarms.push((until, task.waker().clone()));
        Poll::Pending
    })
    .await;
}
