//! Hands each of the core's duties to a thread.

use std::thread;
use std::time::Instant;

use mcp_proto::client::{ExchangeId, HttpAction, HttpRequest};
use mcp_proto::driver::{Duty, Errand, Hub, Io, Network};

use super::http::Workers;
use crate::park::{block_on, waker};
use crate::{Command, Error, ErrorKind};

pub(super) struct Duties {
    start: Instant,
    workers: Workers,
    #[cfg(feature = "process")]
    process: Option<super::process::Process>,
}

impl Duties {
    #[cfg_attr(not(feature = "process"), expect(unused_variables))]
    pub(super) fn new(command: Option<Command>, network: Network) -> Result<Self, Error> {
        Ok(Self {
            start: Instant::now(),
            workers: Workers::new(network)?,
            #[cfg(feature = "process")]
            process: command.map(super::process::Process::new),
        })
    }
}

impl Io for Duties {
    fn now(&self) -> mcp_proto::Instant {
        mcp_proto::Instant::ZERO + self.start.elapsed()
    }

    fn lend(&mut self, hub: &Hub, id: ExchangeId, request: HttpRequest) -> Result<Errand, HttpRequest> {
        self.workers.lend(hub, id, request)
    }

    fn perform(&mut self, hub: &Hub, duty: Duty) -> Result<(), Error> {
        match duty {
            Duty::Http(HttpAction::Start(id, request)) => self.workers.start(hub, id, request),
            Duty::Http(HttpAction::Abort(id)) => {
                self.workers.abort(id);
                Ok(())
            }
            Duty::Block(work) => spawn("mcp-handler", work),
            Duty::Run(task) => spawn("mcp-handler", move || block_on(task)),
            #[cfg(feature = "process")]
            Duty::Process(duty) => self.process.as_mut().map_or(Ok(()), |process| process.perform(duty)),
            #[cfg(not(feature = "process"))]
            Duty::Process(_) => Err(mcp_proto::driver::errors::no_processes()),
        }
    }
}

pub(super) fn run_timer(hub: &Hub) {
    while let Some(pause) = hub.tick(&waker()) {
        thread::park_timeout(pause);
    }
}

pub(super) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    let spawned = thread::Builder::new().name(name.into()).spawn(work);
    spawned.map(drop).map_err(|cause| Error::new(ErrorKind::Io, "cannot start a thread").with_source(cause))
}
