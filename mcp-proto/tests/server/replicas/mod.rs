//! Replicas that share a store in memory.

mod keys;
mod notifications;
mod outages;
mod sessions;
mod simulation;
mod store;
mod tasks;

use std::future::poll_fn;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use mcp_proto::model::{Progress, Tool, ToolAnnotations};
use mcp_proto::server::*;
use mcp_proto::{Instant, json};
use serde_json::Value;

use self::store::{Health, Store};
use crate::harness::*;

const TICK: Duration = Duration::from_millis(100);

/// What the tools leave behind, on whichever replica they run.
#[derive(Default)]
struct Traces {
    /// The id of a task for each run of its handler.
    runs: Vec<String>,
    sessions: Vec<SessionHandle>,
}

struct Cluster {
    store: Store,
    /// `None` once it was killed.
    replicas: Vec<Option<Harness>>,
    notifiers: Vec<Notifier>,
    traces: Arc<Mutex<Traces>>,
    now: Instant,
    options: fn() -> ServerOptions,
}

/// A response, and the replica that gives it.
struct Open(usize, Received);

impl std::ops::Deref for Open {
    type Target = Received;

    fn deref(&self) -> &Received {
        &self.1
    }
}

/// Runs as a task until the replica's gate opens.
async fn work((): (), cx: Context) -> Result<String, Failure> {
    cx.require_task()?;
    cx.state::<Arc<Mutex<Traces>>>()?.lock().unwrap().runs.push(cx.task_id().unwrap().into());
    cx.progress(Progress::new(1.0).with_message("halfway"));
    let gate = cx.state::<Arc<Gate>>()?;
    poll_fn(|_| if gate.is_open.load(SeqCst) { Poll::Ready(()) } else { Poll::Pending }).await;
    Ok(format!("done for {}", cx.principal().map_or("nobody", Principal::id)))
}

impl Cluster {
    fn new(replicas: usize) -> Self {
        Self::with(replicas, ServerOptions::new)
    }

    /// The replicas have run for long enough to trust the bus.
    fn with(replicas: usize, options: fn() -> ServerOptions) -> Self {
        let (store, notifiers, traces, now) = Default::default();
        let mut cluster = Self { store, replicas: Vec::new(), notifiers, traces, now, options };
        for _ in 0..replicas {
            cluster.start(Health::Up);
        }
        cluster.advance(seconds(3));
        cluster.requests();
        cluster
    }

    fn start(&mut self, health: Health) -> usize {
        let (notifier, options) =
            (Notifier::new(), (self.options)().with_shared_store(self.store.link(health)));
        let idempotent =
            Tool::new("again").with_annotations(ToolAnnotations::default().with_idempotent(true));
        let mut replica = Harness::build(options, |router| {
            router
                .with_notifier(notifier.clone())
                .with_state(Arc::clone(&self.traces))
                .with_tasks(Tasks::new().with_lease(seconds(6)))
                .tool("once", "", work)
                .tool_with(idempotent, work)
                .tool("confirm", "", |(), cx| cx.require_task().and_then(|()| ask(&cx, "sure")))
                .tool("can_write", "", |(), cx| Ok(cx.principal().unwrap().has_scope("write").to_string()))
                .tool("remember", "", |(), cx| {
                    cx.state::<Arc<Mutex<Traces>>>()?.lock().unwrap().sessions.extend(cx.session());
                    Ok(())
                })
        });
        replica.now = self.now;
        self.replicas.push(Some(replica));
        self.notifiers.push(notifier);
        self.replicas.len() - 1
    }

    fn on(&mut self, replica: usize) -> &mut Harness {
        self.replicas[replica].as_mut().unwrap()
    }

    /// It gets no chance to tell anyone.
    fn kill(&mut self, replica: usize) {
        self.store.data().links[replica].0 = Health::Down;
        let _calls_were_cancelled = self.replicas[replica].take().unwrap().service.abort();
    }

    fn set_health(&mut self, health: Health) {
        for link in (0..self.replicas.len()).filter(|&link| self.replicas[link].is_some()) {
            self.store.set_health(link, health);
        }
        self.settle();
    }

    /// Runs all that can run with no time passing.
    fn settle(&mut self) {
        for _ in 0..1000 {
            for replica in self.replicas.iter_mut().flatten() {
                let timer = replica.service.timer();
                replica.now = self.now;
                timer.handle_timeout(self.now);
                replica.jobs.extend(std::iter::from_fn(|| timer.take_job()));
                replica.run_jobs();
            }
            let is_due = |replica: &Harness| replica.service.timer().poll_early(&mut task()).is_ready();
            if !self.replicas.iter().flatten().any(is_due) {
                return;
            }
        }
        panic!("the replicas never come to rest");
    }

    fn advance(&mut self, time: Duration) {
        let (end, step) = (self.now + time, if time > seconds(60) { seconds(1) } else { TICK });
        self.settle();
        while self.now < end {
            self.now += step;
            UNIX_TIME.set(UNIX_TIME.get() + step);
            self.settle();
        }
    }

    fn send(&mut self, replica: usize, http: Http) -> Open {
        let mut open = Open(replica, self.on(replica).send(http));
        self.read(&mut open);
        open
    }

    fn read(&mut self, open: &mut Open) {
        for _ in 0..4 {
            self.settle();
            self.on(open.0).read(&mut open.1);
        }
    }

    /// Lets time pass until the response has its head, and says how much.
    fn wait(&mut self, replica: usize, http: Http) -> (Open, Duration) {
        let (mut open, start) = (self.send(replica, http), self.now);
        while open.status.is_none() {
            assert!(self.now - start < seconds(10), "the request hangs");
            self.advance(TICK);
            self.read(&mut open);
        }
        (open, self.now - start)
    }

    fn open_session(&mut self, replica: usize, caller: &str) -> String {
        let reply = self.send(replica, Http::post(initialize(SESSIONS)).by(caller));
        reply.headers.get("mcp-session-id").unwrap().into()
    }

    fn begin(&mut self, replica: usize, tool: &str) -> String {
        let created = self.send(replica, with_tasks(call(tool))).last();
        created["result"]["taskId"].as_str().unwrap_or_else(|| panic!("no task: {created}")).into()
    }

    fn task(&mut self, replica: usize, id: &str) -> Value {
        self.wait(replica, about_task("tasks/get", id)).0.last()["result"].take()
    }

    fn runs(&self, id: &str) -> usize {
        self.traces.lock().unwrap().runs.iter().filter(|run| *run == id).count()
    }

    /// The store's requests since the last time.
    fn requests(&self) -> Vec<&'static str> {
        std::mem::take(&mut self.store.data().requests)
    }
}

fn with_tasks(message: Value) -> Http {
    let capabilities = r#""extensions":{"io.modelcontextprotocol/tasks":{}},"elicitation""#;
    Http::stateless(message).map_body(|body| body.replace(r#""elicitation""#, capabilities)).by("ann")
}

fn about_task(method: &str, id: &str) -> Http {
    let params = json!({ "taskId": id, "inputResponses": { "sure": accept("yes") } });
    with_tasks(request(method, params)).with("mcp-name", id)
}

fn get(session: &str) -> Http {
    Http::new("GET", "/mcp").on(session)
}

fn listen() -> Http {
    let wanted = json!({ "toolsListChanged": true, "resourceSubscriptions": ["test://a"] });
    Http::stateless(request("subscriptions/listen", json!({ "notifications": wanted })))
}

/// The methods of a stream's messages, without `notifications/`.
fn methods(stream: &Received) -> Vec<String> {
    let method =
        |message: Value| Some(message["method"].as_str()?.trim_start_matches("notifications/").into());
    stream.messages().into_iter().filter_map(method).collect()
}
