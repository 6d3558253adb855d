//! On Unix a server leads a process group, which signals reach as a whole.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use process_wrap::std::{CommandWrap, CommandWrapper, ProcessSession};
use rustix::process::{Pid, Signal, kill_process_group};

/// In a session of its own, the program leads a process group, and has no terminal whose job control could stop it.
pub(super) fn command(command: &crate::Command) -> io::Result<Command> {
    let mut process = Command::new(command.get_program());
    // Only the wrapper's hook is wanted, as the launcher spawns the command in its own way.
    ProcessSession.pre_spawn(&mut process, &CommandWrap::with_new("", |_| {}))?;
    Ok(process)
}

/// A process and all that it starts. Dropping it kills them.
pub(super) struct Tree {
    group: u32,
    watchdog: Option<Child>,
}

impl Tree {
    pub(super) fn new(id: u32) -> Self {
        Self { group: id, watchdog: start_watchdog(id) }
    }

    pub(super) fn terminate(&self) {
        self.signal(Signal::TERM);
    }

    fn signal(&self, signal: Signal) {
        if let Some(group) = self.group.try_into().ok().and_then(Pid::from_raw) {
            let _gone_already = kill_process_group(group, signal);
        }
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        if let Some(watchdog) = &mut self.watchdog {
            let _gone_already = watchdog.kill().and_then(|()| watchdog.wait());
        }
    }
}

/// Starts a shell that ends the group when its input closes, which happens however this program dies.
///
/// Linux's parent-death signal would not do: it reaches one process and not its children, and it fires
/// when the spawning thread ends.
fn start_watchdog(group: u32) -> Option<Child> {
    const SCRIPT: &str = r#"read -r _; kill -s TERM -- "-$1" && sleep 1; kill -s KILL -- "-$1""#;
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", SCRIPT, "mcp-watchdog", &group.to_string()]).env_clear().current_dir("/");
    shell.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    // In a group of its own, a signal from the terminal does not end it along with this program.
    let started = shell.process_group(0).spawn();
    started.inspect_err(|cause| tracing::debug!(target: "mcp", "the server has no watchdog: {cause}")).ok()
}
