//! Runs a server as a child process, and sees to it that its whole group ends.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use mcp_proto::driver::{EXIT_PATIENCE, Link, ProcessDuty, errors, lock, std_command};
use tokio::process::Child;
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::stream;
use crate::{Command, Error};

pub(super) struct Process {
    command: Command,
    group: Group,
}

/// The id is forgotten once the group has been killed, as the system may then give it to another.
#[derive(Clone, Default)]
struct Group(Arc<Mutex<Option<u32>>>);

impl Process {
    pub(super) fn new(command: Command) -> Self {
        Self { command, group: Group::default() }
    }

    pub(super) fn perform(&mut self, runtime: &Handle, duty: ProcessDuty) -> Result<(), Error> {
        match duty {
            ProcessDuty::Start(link) => {
                let _context = runtime.enter();
                let command = std_command(&self.command, locate(&self.command), std::env::vars_os());
                let child = tokio::process::Command::from(command)
                    .spawn()
                    .map_err(|cause| errors::spawn(&self.command, cause))?;
                self.group = Group(Arc::new(child.id().into()));
                runtime.spawn(supervise(child, link, self.group.clone()));
            }
            ProcessDuty::Terminate => self.group.terminate(),
            ProcessDuty::Kill => self.group.kill(),
        }
        Ok(())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.group.kill();
    }
}

async fn supervise(mut child: Child, link: Link, group: Group) {
    // Dropping a set aborts its tasks.
    let (mut outputs, mut others) = (JoinSet::new(), JoinSet::new());
    if let (Some(stdin), Some(stdout), Some(stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    {
        let (own_link, own_group) = (link.clone(), group.clone());
        others.spawn(async move {
            if stream::write(&own_link, stdin).await.is_err() {
                own_group.expect_exit().await;
            }
        });
        let own_link = link.clone();
        let (reading, stdout_ended) = tokio::sync::oneshot::channel::<()>();
        outputs.spawn(async move {
            let _ended = stream::read(stdout, |bytes| own_link.input(Bytes::copy_from_slice(bytes))).await;
            drop(reading);
        });
        let own_group = group.clone();
        others.spawn(async move {
            let _dropped = stdout_ended.await;
            own_group.expect_exit().await;
        });
        let own_link = link.clone();
        outputs.spawn(async move { drop(stream::read(stderr, |bytes| own_link.stderr(bytes)).await) });
    }
    let status = child.wait().await;
    group.terminate();
    let _timed_out = timeout(EXIT_PATIENCE, async { while outputs.join_next().await.is_some() {} }).await;
    group.kill();
    link.ended(errors::exited(status));
}

impl Group {
    fn terminate(&self) {
        lock(&self.0).iter().for_each(|&id| signal(id, false));
    }

    fn kill(&self) {
        lock(&self.0).take().into_iter().for_each(|id| signal(id, true));
    }

    /// A process that has closed a pipe is of no more use, whether it exits or not.
    async fn expect_exit(&self) {
        sleep(EXIT_PATIENCE).await;
        self.kill();
    }
}

#[cfg(unix)]
fn signal(group: u32, is_kill: bool) {
    use rustix::process::{Pid, Signal, kill_process_group};
    if let Some(group) = group.try_into().ok().and_then(Pid::from_raw) {
        let _gone_already = kill_process_group(group, if is_kill { Signal::KILL } else { Signal::TERM });
    }
}

#[cfg(not(unix))]
fn signal(root: u32, is_kill: bool) {
    if is_kill {
        let _gone_already =
            std::process::Command::new("taskkill").args(["/F", "/T", "/PID", &root.to_string()]).output();
    }
}

/// Windows finds only `.exe` files by itself, and `npx` is `npx.cmd`.
fn locate(command: &Command) -> std::path::PathBuf {
    #[cfg(windows)]
    if let Ok(found) = which::which(command.get_program()) {
        return found;
    }
    command.get_program().into()
}
