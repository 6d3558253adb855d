//! The system's own processes: how one is set up, and how all that it starts is made to end.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(not(any(unix, windows)), path = "other.rs")]
mod platform;

use std::process::Stdio;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;
use std::{fmt, io};

use super::Process;
use crate::sync::lock;
use crate::{Command, Error, ErrorKind};

/// How long an exit and the end of the pipes may lag behind each other before the group is to be killed.
pub const EXIT_GRACE: Duration = Duration::from_secs(1);

/// A command that is ready to spawn, with three pipes and only the variables that it may inherit.
///
/// It does not share this program's terminal or console. On Windows, `npx` finds `npx.cmd`.
pub fn system_command(command: &Command) -> io::Result<std::process::Command> {
    let inherited = std::env::vars_os().filter(|(name, _)| command.inherits(&name.to_string_lossy()));
    let mut process = platform::command(command)?;
    process.args(command.get_args()).env_clear().envs(inherited).envs(command.get_envs());
    process.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    if let Some(directory) = command.get_current_dir() {
        process.current_dir(directory);
    }
    Ok(process)
}

/// A process that was spawned from [`system_command`], with all that it starts. Clones share it, and dropping the
/// last one kills it.
///
/// The group also ends if this program dies without killing it, for example by SIGKILL. On Unix that takes `/bin/sh`.
#[derive(Clone)]
pub struct ProcessGroup(Arc<Group>);

struct Group {
    /// Forgotten once the group has been killed, as the system may then give its id to another.
    running: Mutex<Option<platform::Tree>>,
    killed: Condvar,
}

impl ProcessGroup {
    /// The group of the process with this id. Call it right after the spawn: on Windows, what the process
    /// has started before is not in the group.
    pub fn new(id: u32) -> Result<Self, Error> {
        let running = Some(platform::Tree::new(check_id(id)?)).into();
        Ok(Self(Arc::new(Group { running, killed: Condvar::new() })))
    }

    /// Blocks for [`EXIT_GRACE`] or until the group was killed, and then kills it.
    pub fn kill_after_grace(&self) {
        drop(self.0.killed.wait_timeout_while(lock(&self.0.running), EXIT_GRACE, |it| it.is_some()));
        self.kill();
    }
}

impl Process for ProcessGroup {
    fn terminate(&self) {
        if let Some(running) = &*lock(&self.0.running) {
            running.terminate();
        }
    }

    fn kill(&self) {
        let running = lock(&self.0.running).take();
        drop(running);
        self.0.killed.notify_all();
    }
}

impl fmt::Debug for ProcessGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProcessGroup").finish_non_exhaustive()
    }
}

/// A signal to the group 0 would reach this program, and one to the group 1 every process of its user.
fn check_id(id: u32) -> Result<u32, Error> {
    match id {
        0 | 1 => Err(Error::new(ErrorKind::Invalid, format!("{id} is not the id of a child process"))),
        _ => Ok(id),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn ids_that_name_more_than_one_group_are_refused() {
        assert_eq!([0, 1, 2].map(|id| super::check_id(id).ok()), [None, None, Some(2)]);
    }
}
