//! Runs a server as a child process, and sees to it that its whole group ends.

use bytes::Bytes;
use mcp_driver::process::{EXIT_GRACE, Launcher, Process, ProcessGroup, system_command};
use mcp_driver::{Channel, errors};
use tokio::process::Child;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::{TokioRuntime, stream};
use crate::{Command, Error};

/// Starts servers as child processes, with tasks for their pipes.
#[derive(Clone, Debug)]
pub struct TokioLauncher(TokioRuntime);

impl TokioLauncher {
    /// A launcher whose tasks run on this runtime.
    pub fn new(runtime: TokioRuntime) -> Self {
        Self(runtime)
    }
}

impl Launcher for TokioLauncher {
    fn launch(&self, command: &Command, channel: Channel) -> Result<Box<dyn Process>, Error> {
        let runtime = self.0.handle()?;
        let _context = runtime.enter();
        let child = system_command(command)
            .and_then(|process| tokio::process::Command::from(process).spawn())
            .map_err(|cause| errors::spawn(command, cause))?;
        let group = ProcessGroup::new(child.id().ok_or_else(errors::ended)?)?;
        runtime.spawn(supervise(child, channel, group.clone()));
        Ok(Box::new(group))
    }
}

async fn supervise(mut child: Child, channel: Channel, group: ProcessGroup) {
    // Dropping a set aborts its tasks.
    let (mut outputs, mut others) = (JoinSet::new(), JoinSet::new());
    if let (Some(stdin), Some(stdout), Some(stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    {
        let (own_channel, own_group) = (channel.clone(), group.clone());
        others.spawn(async move {
            if stream::write(&own_channel, stdin).await.is_err() {
                kill_after_grace(own_group).await;
            }
        });
        let own_channel = channel.clone();
        let (reading, stdout_ended) = tokio::sync::oneshot::channel::<()>();
        outputs.spawn(async move {
            let report = |bytes: &[u8]| own_channel.handle_input(Bytes::copy_from_slice(bytes));
            let _ended = stream::read(stdout, report).await;
            drop(reading);
        });
        let own_group = group.clone();
        others.spawn(async move {
            let _dropped = stdout_ended.await;
            kill_after_grace(own_group).await;
        });
        let own_channel = channel.clone();
        outputs.spawn(async move {
            let _ended = stream::read(stderr, |bytes| own_channel.handle_stderr(bytes)).await;
        });
    }
    let status = child.wait().await;
    group.terminate();
    let _timed_out = timeout(EXIT_GRACE, async { while outputs.join_next().await.is_some() {} }).await;
    group.kill();
    channel.handle_disconnect(errors::exited(status));
}

/// A process that has closed a pipe is of no more use, whether it exits or not.
async fn kill_after_grace(group: ProcessGroup) {
    sleep(EXIT_GRACE).await;
    group.kill();
}
