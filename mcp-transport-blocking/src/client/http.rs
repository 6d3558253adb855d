//! Runs HTTP exchanges, each on a worker: a thread with an agent of its own.
//!
//! Shutting an agent down is ureq's only way to interrupt a read, and it ends all of the agent's
//! connections. So a worker runs one exchange at a time, and is used again unless it was aborted.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};

use mcp_proto::Bytes;
use mcp_proto::client::{ExchangeEnd, ExchangeId, HttpRequest};
use mcp_proto::codec::Url;
use mcp_proto::driver::{Hub, IDLE_CONNECTIONS, IDLE_TIMEOUT, Network, errors, lock};
use ureq::Agent;
use ureq::http::{Request, Response};

use super::dial::{Dialer, not_sent};
use super::duties::spawn;
use crate::Error;

const READ_SIZE: usize = 64 * 1024;

pub(super) struct Workers {
    dialer: Dialer,
    roster: Arc<Mutex<Roster>>,
}

#[derive(Default)]
struct Roster {
    idle: Vec<Worker>,
    busy: BTreeMap<ExchangeId, Worker>,
}

/// Dropping it ends the thread.
struct Worker {
    /// The exchange that it was hired for, which serves as its name.
    name: ExchangeId,
    origin: String,
    agent: Agent,
    jobs: Sender<Job>,
}

type Job = (ExchangeId, HttpRequest);

impl Workers {
    pub(super) fn new(network: Network) -> Result<Self, Error> {
        Ok(Self { dialer: Dialer::new(network)?, roster: Arc::default() })
    }

    pub(super) fn start(&self, hub: &Hub, id: ExchangeId, request: HttpRequest) -> Result<(), Error> {
        let mut roster = lock(&self.roster);
        let worker = match roster.idle.iter().rposition(|worker| worker.origin == request.url().origin()) {
            Some(at) => roster.idle.remove(at),
            None => self.hire(hub, id, request.url())?,
        };
        worker.jobs.send((id, request)).map_err(|_| errors::request("its thread is gone"))?;
        roster.busy.insert(id, worker);
        Ok(())
    }

    pub(super) fn abort(&self, id: ExchangeId) {
        lock(&self.roster).busy.remove(&id);
    }

    fn hire(&self, hub: &Hub, name: ExchangeId, url: &Url) -> Result<Worker, Error> {
        let (jobs, queue) = mpsc::channel();
        let worker = Worker { name, origin: url.origin().into(), agent: self.dialer.agent(url)?, jobs };
        let (hub, agent, roster) = (hub.clone(), worker.agent.clone(), self.roster.clone());
        spawn("mcp-http", move || work(name, &queue, &agent, &hub, &roster))?;
        Ok(worker)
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

fn work(name: ExchangeId, jobs: &Receiver<Job>, agent: &Agent, hub: &Hub, roster: &Mutex<Roster>) {
    let mut buffer = vec![0; READ_SIZE];
    loop {
        match jobs.recv_timeout(IDLE_TIMEOUT) {
            Ok((id, request)) => {
                let end =
                    exchange(agent, hub, id, &request, &mut buffer).err().unwrap_or(ExchangeEnd::Complete);
                // The caller's next call should find this worker idle already.
                let mut roster = lock(roster);
                let worker = roster.busy.remove(&id).filter(|_| roster.idle.len() < IDLE_CONNECTIONS);
                roster.idle.extend(worker);
                drop(roster);
                hub.feed(|client, now| client.handle_end(now, id, end));
            }
            Err(RecvTimeoutError::Timeout) => lock(roster).idle.retain(|worker| worker.name != name),
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

fn exchange(
    agent: &Agent,
    hub: &Hub,
    id: ExchangeId,
    request: &HttpRequest,
    buffer: &mut [u8],
) -> Result<(), ExchangeEnd> {
    let (head, body) = send(agent, request)?.into_parts();
    let headers = head.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
    hub.feed(|client, now| client.handle_head(now, id, head.status.as_u16(), headers));
    let mut body = body.into_reader();
    loop {
        match body.read(buffer) {
            Ok(0) => return Ok(()),
            Ok(length) => {
                let piece = Bytes::copy_from_slice(&buffer[..length]);
                hub.feed(|client, now| client.handle_body(now, id, piece));
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(ExchangeEnd::Broken(errors::broken(error))),
        }
    }
}

fn send(agent: &Agent, request: &HttpRequest) -> Result<Response<ureq::Body>, ExchangeEnd> {
    let head = Request::builder().method(request.method()).uri(request.url().as_str());
    let head = request.headers().iter().fold(head, |head, (name, value)| head.header(name, value));
    let sent = match &request.body()[..] {
        [] => head.body(()).map(|request| agent.run(request)),
        body => head.body(body).map(|request| agent.run(request)),
    };
    sent.map_err(|cause| ExchangeEnd::NotSent(errors::request(cause)))?.map_err(|error| {
        not_sent(error).map_or_else(|cause| ExchangeEnd::Broken(errors::broken(cause)), ExchangeEnd::NotSent)
    })
}
