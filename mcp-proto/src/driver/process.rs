//! How a server's process is set up.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use super::Link;
use crate::client::Command;

/// How long an exit and the end of the pipes may lag behind each other before the group is killed.
pub const EXIT_PATIENCE: Duration = Duration::from_secs(1);

/// What a driver does to the server's process.
#[derive(Debug)]
#[expect(clippy::exhaustive_enums, reason = "a driver must not ignore a duty")]
pub enum ProcessDuty {
    /// Starts it, and joins its pipes to the link.
    Start(Link),
    /// Sends SIGTERM to its group.
    Terminate,
    /// Sends SIGKILL to its group.
    Kill,
}

/// Describes the process, given where its program is and the application's environment.
pub fn std_command(
    command: &Command,
    program: PathBuf,
    environment: impl Iterator<Item = (OsString, OsString)>,
) -> std::process::Command {
    let inherited = environment.filter(|(name, _)| command.inherits(&name.to_string_lossy()));
    let mut process = std::process::Command::new(program);
    process.args(command.get_args()).env_clear().envs(inherited).envs(command.get_envs());
    process.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    if let Some(directory) = command.get_current_dir() {
        process.current_dir(directory);
    }
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut process, 0);
    process
}
