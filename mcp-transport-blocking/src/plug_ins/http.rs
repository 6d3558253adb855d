//! Runs HTTP exchanges, each on a worker: a thread with an agent of its own.
//!
//! Shutting an agent down is ureq's only way to interrupt a read, and it ends all of the agent's
//! connections. So a worker runs one exchange at a time, and is used again unless it was aborted.
//!
//! `run_inline` uses an idle worker's agent on the caller's thread. It hands the worker only what could
//! outlast the call: connecting, and reading a body of unknown length.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Read};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SendError, Sender};
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use mcp_driver::errors;
use mcp_driver::http::{
    ExchangeEnd, HttpClient, HttpRequest, IDLE_CONNECTIONS, IDLE_TIMEOUT, Network, Proxy, ResponseSink,
};
use ureq::http::Request;
use ureq::{Agent, Body};

use super::dial::{Dialer, MAY_DIAL, needs_dial};
use super::exchange_end::end_of;
use super::runtime::spawn;
use crate::sync::lock;
use crate::{Bytes, Error, Url};

const READ_SIZE: usize = 64 * 1024;

/// HTTP/1.1 on ureq, with a thread for each exchange that is open. It honours all of an endpoint's settings.
#[derive(Clone, Default)]
pub struct UreqClient {
    dialer: Arc<Dialer>,
    pool: Arc<Mutex<WorkerPool>>,
}

#[derive(Default)]
struct WorkerPool {
    /// Each with the moment when it fell idle.
    idle: Vec<(Instant, Worker)>,
    busy: BTreeMap<u64, Worker>,
    last_key: u64,
}

/// Dropping it hangs up, and ends the thread.
struct Worker {
    origin: String,
    agent: Agent,
    /// The proxy that its connections end at, if that forwards requests.
    forwarder: Option<Proxy>,
    jobs: Sender<(Exchange, Job)>,
}

enum Job {
    Send(HttpRequest),
    Read(Box<Body>),
}

/// What running an exchange takes, on whichever thread.
struct Exchange {
    response: ResponseSink,
    agent: Agent,
    forwarder: Option<Proxy>,
    pool: Arc<Mutex<WorkerPool>>,
    /// That of its worker among the busy ones.
    key: u64,
}

impl UreqClient {
    /// A client with no connections yet.
    pub fn new() -> Self {
        Self::default()
    }

    fn take_idle(&self, url: &Url) -> Option<Worker> {
        let idle = &mut lock(&self.pool).idle;
        let at = idle.iter().rposition(|(_, worker)| worker.origin == url.origin())?;
        Some(idle.remove(at).1)
    }

    fn spawn_worker(&self, url: &Url) -> Result<Worker, Error> {
        let (jobs, queue) = mpsc::channel();
        let (agent, forwarder) = self.dialer.agent(url)?;
        let worker = Worker { origin: url.origin().into(), agent, forwarder, jobs };
        let pool = Arc::downgrade(&self.pool);
        spawn("mcp-http", move || work(&queue, &pool))?;
        Ok(worker)
    }

    /// Keeps a worker for one exchange, until that ends or is aborted.
    fn assign(&self, worker: Worker, response: ResponseSink) -> Exchange {
        let (agent, forwarder) = (worker.agent.clone(), worker.forwarder.clone());
        let key = {
            let pool = &mut *lock(&self.pool);
            pool.last_key += 1;
            pool.busy.insert(pool.last_key, worker);
            pool.last_key
        };
        let pool = self.pool.clone();
        response.on_abort(move || {
            let _hangs_up_after_unlocking = lock(&pool).busy.remove(&key);
        });
        Exchange { response, agent, forwarder, pool: self.pool.clone(), key }
    }
}

impl HttpClient for UreqClient {
    fn start(&self, request: HttpRequest, response: ResponseSink) {
        match self.take_idle(request.url()).map_or_else(|| self.spawn_worker(request.url()), Ok) {
            Ok(worker) => self.assign(worker, response).hand_to_worker(Job::Send(request)),
            Err(error) => response.end(ExchangeEnd::NotSent(error)),
        }
    }

    fn run_inline(&self, request: HttpRequest, response: ResponseSink) {
        let Some(worker) = self.take_idle(request.url()) else { return self.start(request, response) };
        let exchange = self.assign(worker, response);
        match exchange.send(&request) {
            Ok(body) if body.content_length().is_some() => exchange.read(body),
            Ok(body) => exchange.hand_to_worker(Job::Read(body.into())),
            Err(ExchangeEnd::NotSent(error)) if needs_dial(&error) => {
                exchange.hand_to_worker(Job::Send(request))
            }
            Err(end) => exchange.finish(end),
        }
    }

    fn configure(&mut self, network: &Network) -> Result<(), Error> {
        *self = Self { dialer: Arc::new(Dialer::new(network)?), pool: Arc::default() };
        Ok(())
    }
}

/// A worker's thread.
fn work(jobs: &Receiver<(Exchange, Job)>, pool: &Weak<Mutex<WorkerPool>>) {
    MAY_DIAL.set(true);
    loop {
        match jobs.recv_timeout(IDLE_TIMEOUT) {
            Ok((exchange, Job::Send(request))) => match exchange.send(&request) {
                Ok(body) => exchange.read(body),
                Err(end) => exchange.finish(end),
            },
            Ok((exchange, Job::Read(body))) => exchange.read(*body),
            Err(RecvTimeoutError::Timeout) => {
                if let Some(pool) = pool.upgrade() {
                    lock(&pool).idle.retain(|(since, _)| since.elapsed() < IDLE_TIMEOUT);
                }
            }
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

impl Exchange {
    fn hand_to_worker(self, job: Job) {
        // An aborted exchange has no worker any more, and needs none.
        let Some(jobs) = lock(&self.pool).busy.get(&self.key).map(|worker| worker.jobs.clone()) else {
            return;
        };
        if let Err(SendError((exchange, _))) = jobs.send((self, job)) {
            let _dead_worker = lock(&exchange.pool).busy.remove(&exchange.key);
            exchange.finish(ExchangeEnd::Broken(errors::broken("its thread is gone")));
        }
    }

    /// Sends the request, and reports the response's head.
    fn send(&self, request: &HttpRequest) -> Result<Body, ExchangeEnd> {
        let mut head = Request::builder().method(request.method()).uri(request.url().as_str());
        for (name, value) in request.headers().iter() {
            head = head.header(name, value);
        }
        if let Some(value) = self.forwarder.as_ref().and_then(Proxy::authorization) {
            head = head.header("proxy-authorization", value);
        }
        let sent = match &request.body()[..] {
            [] => head.body(()).map(|request| self.agent.run(request)),
            body => head.body(body).map(|request| self.agent.run(request)),
        };
        let response = sent.map_err(|cause| ExchangeEnd::NotSent(errors::request(cause)))?;
        let (head, body) = response.map_err(end_of)?.into_parts();
        let headers = || head.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
        if let Some(proxy) = &self.forwarder
            && let Some(refusal) = proxy.refusal(request.url(), head.status.as_u16(), headers())
        {
            return Err(ExchangeEnd::NotSent(refusal));
        }
        self.response.head(head.status.as_u16(), headers());
        Ok(body)
    }

    /// Reports the body and the end.
    fn read(self, body: Body) {
        let length = body.content_length().and_then(|length| usize::try_from(length).ok());
        let mut buffer = vec![0; length.unwrap_or(READ_SIZE).clamp(1, READ_SIZE)];
        let mut body = body.into_reader();
        let end = loop {
            match body.read(&mut buffer) {
                Ok(0) => break ExchangeEnd::Complete,
                Ok(length) => self.response.body(Bytes::copy_from_slice(&buffer[..length])),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => break ExchangeEnd::Broken(errors::broken(error)),
            }
        };
        drop(body);
        self.finish(end);
    }

    fn finish(self, end: ExchangeEnd) {
        // The caller's next call should find this worker idle already.
        let mut pool = lock(&self.pool);
        if let Some(worker) = pool.busy.remove(&self.key).filter(|_| pool.idle.len() < IDLE_CONNECTIONS) {
            pool.idle.push((Instant::now(), worker));
        }
        drop(pool);
        self.response.end(end);
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.agent.clone().shutdown();
    }
}

impl fmt::Debug for UreqClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("UreqClient").finish_non_exhaustive()
    }
}
