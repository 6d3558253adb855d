//! Runs HTTP exchanges, each on a worker: a thread with an agent of its own.
//!
//! Shutting an agent down is ureq's only way to interrupt a read, and it ends all of the agent's
//! connections. So a worker runs one exchange at a time, and is used again unless it was aborted.
//!
//! A caller who only waits borrows an idle worker's agent, and leaves to its thread just what could
//! outlast the call: connecting, and a body of unknown length.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use mcp_proto::Bytes;
use mcp_proto::client::{ExchangeEnd, ExchangeId, HttpRequest};
use mcp_proto::codec::Url;
use mcp_proto::driver::{Errand, Hub, IDLE_CONNECTIONS, IDLE_TIMEOUT, Network, errors, lock};
use ureq::http::Request;
use ureq::{Agent, Body};

use super::dial::{Dialer, MAY_DIAL, not_sent};
use super::duties::spawn;
use crate::Error;

const READ_SIZE: usize = 64 * 1024;

pub(super) struct Workers {
    dialer: Dialer,
    roster: Arc<Mutex<Roster>>,
}

#[derive(Default)]
struct Roster {
    /// Each with the moment when it fell idle.
    idle: Vec<(Instant, Worker)>,
    busy: BTreeMap<ExchangeId, Worker>,
}

/// Dropping it ends the thread.
struct Worker {
    origin: String,
    agent: Agent,
    jobs: Sender<(ExchangeId, Job)>,
}

enum Job {
    Send(HttpRequest),
    Read(Box<Body>),
}

/// What running an exchange takes, on whichever thread.
struct Desk {
    agent: Agent,
    hub: Hub,
    roster: Arc<Mutex<Roster>>,
}

impl Workers {
    pub(super) fn new(network: Network) -> Result<Self, Error> {
        Ok(Self { dialer: Dialer::new(network)?, roster: Arc::default() })
    }

    pub(super) fn start(&self, hub: &Hub, id: ExchangeId, request: HttpRequest) -> Result<(), Error> {
        let mut roster = lock(&self.roster);
        let worker = roster.take_idle(request.url()).map_or_else(|| self.hire(hub, request.url()), Ok)?;
        worker.jobs.send((id, Job::Send(request))).map_err(|_| errors::request("its thread is gone"))?;
        roster.busy.insert(id, worker);
        Ok(())
    }

    pub(super) fn lend(
        &self,
        hub: &Hub,
        id: ExchangeId,
        request: HttpRequest,
    ) -> Result<Errand, HttpRequest> {
        let mut roster = lock(&self.roster);
        let Some(worker) = roster.take_idle(request.url()) else { return Err(request) };
        let desk = self.desk(hub, &worker.agent);
        roster.busy.insert(id, worker);
        Ok(Box::new(move || desk.run_for_caller(id, request)))
    }

    pub(super) fn abort(&self, id: ExchangeId) {
        lock(&self.roster).busy.remove(&id);
    }

    fn hire(&self, hub: &Hub, url: &Url) -> Result<Worker, Error> {
        let (jobs, queue) = mpsc::channel();
        let worker = Worker { origin: url.origin().into(), agent: self.dialer.agent(url)?, jobs };
        let desk = self.desk(hub, &worker.agent);
        spawn("mcp-http", move || desk.work(&queue))?;
        Ok(worker)
    }

    fn desk(&self, hub: &Hub, agent: &Agent) -> Desk {
        Desk { agent: agent.clone(), hub: hub.clone(), roster: self.roster.clone() }
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        *lock(&self.roster) = Roster::default();
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.agent.clone().shutdown();
    }
}

impl Roster {
    fn take_idle(&mut self, url: &Url) -> Option<Worker> {
        let at = self.idle.iter().rposition(|(_, worker)| worker.origin == url.origin())?;
        Some(self.idle.remove(at).1)
    }
}

impl Desk {
    fn work(&self, jobs: &Receiver<(ExchangeId, Job)>) {
        MAY_DIAL.set(true);
        loop {
            match jobs.recv_timeout(IDLE_TIMEOUT) {
                Ok((id, Job::Send(request))) => {
                    self.finish(id, self.send(id, &request).and_then(|body| self.read(id, body)))
                }
                Ok((id, Job::Read(body))) => self.finish(id, self.read(id, *body)),
                Err(RecvTimeoutError::Timeout) => {
                    lock(&self.roster).idle.retain(|(since, _)| since.elapsed() < IDLE_TIMEOUT)
                }
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn run_for_caller(&self, id: ExchangeId, request: HttpRequest) {
        let rest = match self.send(id, &request) {
            Ok(body) if body.content_length().is_some() => return self.finish(id, self.read(id, body)),
            Ok(body) => Job::Read(body.into()),
            Err(ExchangeEnd::NotSent(_)) => Job::Send(request),
            Err(broken) => return self.finish(id, Err(broken)),
        };
        // An aborted exchange has no worker any more, and needs none.
        if let Some(worker) = lock(&self.roster).busy.get(&id) {
            let _its_thread_lives_as_long_as_it = worker.jobs.send((id, rest));
        }
    }

    /// Sends the request, and reports the response's head.
    fn send(&self, id: ExchangeId, request: &HttpRequest) -> Result<Body, ExchangeEnd> {
        let head = Request::builder().method(request.method()).uri(request.url().as_str());
        let head = request.headers().iter().fold(head, |head, (name, value)| head.header(name, value));
        let sent = match &request.body()[..] {
            [] => head.body(()).map(|request| self.agent.run(request)),
            body => head.body(body).map(|request| self.agent.run(request)),
        };
        let response = sent.map_err(|cause| ExchangeEnd::NotSent(errors::request(cause)))?;
        let (head, body) = response.map_err(failure)?.into_parts();
        let headers = head.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
        self.hub.feed(|client, now| client.handle_head(now, id, head.status.as_u16(), headers));
        Ok(body)
    }

    fn read(&self, id: ExchangeId, body: Body) -> Result<(), ExchangeEnd> {
        let length = body.content_length().and_then(|length| usize::try_from(length).ok());
        let (mut body, mut buffer) =
            (body.into_reader(), vec![0; length.unwrap_or(READ_SIZE).clamp(1, READ_SIZE)]);
        loop {
            match body.read(&mut buffer) {
                Ok(0) => return Ok(()),
                Ok(length) => {
                    let piece = Bytes::copy_from_slice(&buffer[..length]);
                    self.hub.feed(|client, now| client.handle_body(now, id, piece));
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(ExchangeEnd::Broken(errors::broken(error))),
            }
        }
    }

    fn finish(&self, id: ExchangeId, outcome: Result<(), ExchangeEnd>) {
        // The caller's next call should find this worker idle already.
        let mut roster = lock(&self.roster);
        let worker = roster.busy.remove(&id).filter(|_| roster.idle.len() < IDLE_CONNECTIONS);
        roster.idle.extend(worker.map(|worker| (Instant::now(), worker)));
        drop(roster);
        self.hub
            .feed(|client, now| client.handle_end(now, id, outcome.err().unwrap_or(ExchangeEnd::Complete)));
    }
}

fn failure(error: ureq::Error) -> ExchangeEnd {
    not_sent(error).map_or_else(|cause| ExchangeEnd::Broken(errors::broken(cause)), ExchangeEnd::NotSent)
}
