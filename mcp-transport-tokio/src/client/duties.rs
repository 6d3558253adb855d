//! Hands each of the core's duties to a task.

use std::future::poll_fn;
use std::pin::pin;
use std::task::{Poll, ready};
use std::time::Duration;

use mcp_proto::client::HttpAction;
use mcp_proto::driver::{Duty, Hub, Io, Network};
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep};

use super::http::Exchanges;
use crate::{Command, Error, ErrorKind};

pub(super) struct Duties {
    runtime: Handle,
    start: Instant,
    exchanges: Exchanges,
    #[cfg(feature = "process")]
    process: Option<super::process::Process>,
}

impl Duties {
    #[cfg_attr(not(feature = "process"), expect(unused_variables))]
    pub(super) fn new(command: Option<Command>, network: Network) -> Result<Self, Error> {
        let no_runtime = |_| Error::new(ErrorKind::Invalid, "a client must be made inside a tokio runtime");
        Ok(Self {
            runtime: Handle::try_current().map_err(no_runtime)?,
            start: Instant::now(),
            exchanges: Exchanges::new(network)?,
            #[cfg(feature = "process")]
            process: command.map(super::process::Process::new),
        })
    }
}

impl Io for Duties {
    fn now(&self) -> mcp_proto::Instant {
        mcp_proto::Instant::ZERO + self.start.elapsed()
    }

    fn perform(&mut self, hub: &Hub, duty: Duty) -> Result<(), Error> {
        match duty {
            Duty::Http(HttpAction::Start(id, request)) => {
                self.exchanges.start(&self.runtime, hub, id, request)
            }
            Duty::Http(HttpAction::Abort(id)) => self.exchanges.abort(id),
            Duty::Block(work) => drop(self.runtime.spawn_blocking(work)),
            Duty::Run(task) => drop(self.runtime.spawn(task)),
            #[cfg(feature = "process")]
            Duty::Process(duty) => {
                return self.process.as_mut().map_or(Ok(()), |process| process.perform(&self.runtime, duty));
            }
            #[cfg(not(feature = "process"))]
            Duty::Process(_) => return Err(mcp_proto::driver::errors::no_processes()),
        }
        Ok(())
    }
}

/// Without its timer a client could hang, so it ends when the runtime drops that task.
struct Timed(Hub);

impl Drop for Timed {
    fn drop(&mut self) {
        self.0.abandon();
    }
}

pub(super) fn start_timer(hub: Hub) {
    let timed = Timed(hub);
    tokio::spawn(async move {
        let mut alarm = pin!(sleep(Duration::ZERO));
        poll_fn(|cx| {
            while let Some(pause) = timed.0.tick(cx.waker()) {
                alarm.as_mut().reset(Instant::now() + pause);
                ready!(alarm.as_mut().poll(cx));
            }
            Poll::Ready(())
        })
        .await;
        drop(timed);
    });
}

/// Runs `work` for as long as `limit` has not ended.
pub(super) async fn until<T>(limit: impl Future, work: impl Future<Output = T>) -> Option<T> {
    let (mut limit, mut work) = (pin!(limit), pin!(work));
    poll_fn(|cx| match work.as_mut().poll(cx) {
        Poll::Ready(output) => Poll::Ready(Some(output)),
        Poll::Pending => limit.as_mut().poll(cx).map(|_| None),
    })
    .await
}
