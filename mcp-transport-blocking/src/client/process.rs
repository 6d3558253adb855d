//! Runs a server as a child process, and sees to it that its whole group ends.

use std::process::{Child, Command as StdCommand};
use std::sync::{Arc, Condvar, Mutex, mpsc};

use mcp_proto::Bytes;
use mcp_proto::driver::{EXIT_PATIENCE, Link, ProcessDuty, errors, lock, std_command};

use super::duties::spawn;
use super::stream;
use crate::{Command, Error};

pub(super) struct Process {
    command: Command,
    group: Arc<Group>,
}

/// The id is forgotten once the group has been killed, as the system may then give it to another.
#[derive(Default)]
struct Group {
    id: Mutex<Option<u32>>,
    ended: Condvar,
}

impl Process {
    pub(super) fn new(command: Command) -> Self {
        Self { command, group: Arc::default() }
    }

    pub(super) fn perform(&mut self, duty: ProcessDuty) -> Result<(), Error> {
        match duty {
            ProcessDuty::Start(link) => return self.start(link),
            ProcessDuty::Terminate => self.group.terminate(),
            ProcessDuty::Kill => self.group.kill(),
        }
        Ok(())
    }

    fn start(&mut self, link: Link) -> Result<(), Error> {
        let spawned =
            StdCommand::spawn(&mut std_command(&self.command, locate(&self.command), std::env::vars_os()));
        let child = spawned.map_err(|cause| errors::spawn(&self.command, cause))?;
        self.group = Arc::new(Group { id: Some(child.id()).into(), ended: Condvar::new() });
        let group = self.group.clone();
        spawn("mcp-process", move || supervise(child, &link, &group)).inspect_err(|_| self.group.kill())
    }
}

fn supervise(mut child: Child, link: &Link, group: &Arc<Group>) {
    // Nothing is sent on it. It disconnects when both outputs have been read to their end.
    let (reading, all_read) = mpsc::channel::<()>();
    let joined = join_pipes(&mut child, link, group, reading).inspect_err(|_| group.kill());
    let status = child.wait();
    group.terminate();
    let _timed_out = all_read.recv_timeout(EXIT_PATIENCE);
    group.kill();
    link.ended(joined.err().unwrap_or_else(|| errors::exited(status)));
}

fn join_pipes(
    child: &mut Child,
    link: &Link,
    group: &Arc<Group>,
    reading: mpsc::Sender<()>,
) -> Result<(), Error> {
    let (Some(stdin), Some(stdout), Some(stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(errors::ended());
    };
    let (own_link, own_group) = (link.clone(), group.clone());
    spawn("mcp-write", move || stream::write(&own_link, stdin).unwrap_or_else(|_| own_group.expect_exit()))?;
    let (own_link, own_group, own_reading) = (link.clone(), group.clone(), reading.clone());
    spawn("mcp-read", move || {
        let _ended = stream::read(&own_link, stdout, |bytes| own_link.input(Bytes::copy_from_slice(bytes)));
        drop(own_reading);
        own_group.expect_exit();
    })?;
    let link = link.clone();
    spawn("mcp-stderr", move || {
        let _ended = stream::read(&link, stderr, |bytes| link.stderr(bytes));
        drop(reading);
    })
}

impl Group {
    fn terminate(&self) {
        lock(&self.id).iter().for_each(|&id| signal(id, false));
    }

    fn kill(&self) {
        lock(&self.id).take().into_iter().for_each(|id| signal(id, true));
        self.ended.notify_all();
    }

    /// A process that has closed a pipe is of no more use, whether it exits or not.
    fn expect_exit(&self) {
        drop(self.ended.wait_timeout_while(lock(&self.id), EXIT_PATIENCE, |id| id.is_some()));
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
            StdCommand::new("taskkill").args(["/F", "/T", "/PID", &root.to_string()]).output();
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
