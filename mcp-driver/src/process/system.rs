//! The system's own processes: how one is set up, and how all that it starts is made to end.

use std::io;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use super::Process;
use crate::Command;
use crate::sync::lock;

/// How long an exit and the end of the pipes may lag behind each other before the group is to be killed.
pub const EXIT_GRACE: Duration = Duration::from_secs(1);

/// A command that is ready to spawn, with three pipes and only the variables that it may inherit.
///
/// On Unix it runs in a session of its own. So it leads a process group, and has no terminal whose job
/// control could stop it.
pub fn system_command(command: &Command) -> io::Result<std::process::Command> {
    let inherited = std::env::vars_os().filter(|(name, _)| command.inherits(&name.to_string_lossy()));
    let mut process = std::process::Command::new(locate(command.get_program()));
    process.args(command.get_args()).env_clear().envs(inherited).envs(command.get_envs());
    process.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    if let Some(directory) = command.get_current_dir() {
        process.current_dir(directory);
    }
    #[cfg(unix)]
    {
        use process_wrap::std::{CommandWrap, CommandWrapper, ProcessSession};
        // Only the wrapper's hook is wanted, as the launcher spawns the command in its own way.
        ProcessSession.pre_spawn(&mut process, &CommandWrap::with_new("", |_| {}))?;
    }
    Ok(process)
}

/// Windows finds only `.exe` files by itself, and `npx` is `npx.cmd`.
fn locate(program: &str) -> PathBuf {
    #[cfg(windows)]
    if let Ok(found) = which::which(program) {
        return found;
    }
    program.into()
}

/// A process that was spawned from [`system_command`], with all that it starts. Clones share it.
///
/// On Unix the group also ends if this program dies without killing it, for example by SIGKILL. That
/// takes `/bin/sh`.
#[derive(Clone, Debug)]
pub struct ProcessGroup(Arc<Group>);

#[derive(Debug)]
struct Group {
    /// Forgotten once the group has been killed, as the system may then give its id to another.
    running: Mutex<Option<Running>>,
    killed: Condvar,
}

#[derive(Debug)]
struct Running {
    id: u32,
    watchdog: Option<Child>,
}

impl ProcessGroup {
    /// The group of the process with this id.
    pub fn new(id: u32) -> Self {
        let running = Running { id, watchdog: start_watchdog(id) };
        Self(Arc::new(Group { running: Some(running).into(), killed: Condvar::new() }))
    }

    /// Blocks for [`EXIT_GRACE`] or until the group was killed, and then kills it.
    pub fn kill_after_grace(&self) {
        drop(self.0.killed.wait_timeout_while(lock(&self.0.running), EXIT_GRACE, |it| it.is_some()));
        self.kill();
    }
}

impl Process for ProcessGroup {
    fn terminate(&self) {
        #[cfg(unix)]
        if let Some(running) = &*lock(&self.0.running) {
            signal(running.id, rustix::process::Signal::TERM);
        }
    }

    fn kill(&self) {
        let running = lock(&self.0.running).take();
        drop(running);
        self.0.killed.notify_all();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        #[cfg(unix)]
        signal(self.id, rustix::process::Signal::KILL);
        #[cfg(not(unix))]
        let _gone_already =
            std::process::Command::new("taskkill").args(["/F", "/T", "/PID", &self.id.to_string()]).output();
        if let Some(watchdog) = &mut self.watchdog {
            let _gone_already = watchdog.kill().and_then(|()| watchdog.wait());
        }
    }
}

#[cfg(unix)]
fn signal(group: u32, signal: rustix::process::Signal) {
    if let Some(group) = group.try_into().ok().and_then(rustix::process::Pid::from_raw) {
        let _gone_already = rustix::process::kill_process_group(group, signal);
    }
}

/// Starts a shell that ends the group when its input closes, which happens however this program dies.
///
/// Linux's parent-death signal would not do: it reaches one process and not its children, and it fires
/// when the spawning thread ends.
#[cfg(unix)]
fn start_watchdog(group: u32) -> Option<Child> {
    use std::os::unix::process::CommandExt;

    const SCRIPT: &str = r#"read -r _; kill -s TERM -- "-$1" && sleep 1; kill -s KILL -- "-$1""#;
    let mut shell = std::process::Command::new("/bin/sh");
    shell.args(["-c", SCRIPT, "mcp-watchdog", &group.to_string()]).env_clear().current_dir("/");
    shell.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    // In a group of its own, a signal from the terminal does not end it along with this program.
    let started = shell.process_group(0).spawn();
    started.inspect_err(|cause| tracing::debug!(target: "mcp", "the server has no watchdog: {cause}")).ok()
}

#[cfg(not(unix))]
fn start_watchdog(_: u32) -> Option<Child> {
    None
}
