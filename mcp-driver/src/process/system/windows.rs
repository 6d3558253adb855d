//! On Windows a server is put in a job object, which holds all that it starts.
//!
//! Following parents' ids, as `taskkill /T` does, would lose a process whose parent has exited.

use std::error::Error;
use std::ffi::OsString;
use std::os::windows::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::{env, io};

use win32job::{ExtendedLimitInfo, Job};
use winsafe::guard::CloseHandleGuard;
use winsafe::{HPROCESS, co};

/// Without a console of ours, the program opens no window under a desktop application, and Ctrl-C does not reach it.
pub(super) fn command(command: &crate::Command) -> io::Result<Command> {
    let mut process = Command::new(locate(command).unwrap_or_else(|| command.get_program().into()));
    process.creation_flags(co::CREATE::NO_WINDOW.raw());
    Ok(process)
}

/// Windows finds only `.exe` files by itself, and `npx` is `npx.cmd`. As on Unix, the command's own `PATH` and folder count.
fn locate(command: &crate::Command) -> Option<PathBuf> {
    let own_path = command.get_envs().filter(|(name, _)| name.eq_ignore_ascii_case("PATH")).last();
    let path = own_path.map(|(_, path)| OsString::from(path)).or_else(|| env::var_os("PATH"));
    let folder = std::path::absolute(command.get_current_dir().unwrap_or(".")).ok()?;
    which::which_in(command.get_program(), path, folder).ok()
}

/// A process and all that it starts. Dropping it kills them, and so does the end of this program, however it dies.
pub(super) struct Tree {
    process: Option<CloseHandleGuard<HPROCESS>>,
    _job: Option<Job>,
}

impl Tree {
    pub(super) fn new(id: u32) -> Self {
        let process = HPROCESS::OpenProcess(co::PROCESS::SET_QUOTA | co::PROCESS::TERMINATE, false, id).ok();
        // This fails for a process that has exited already.
        let job = process.as_deref().and_then(|process| {
            job_for(process)
                .inspect_err(|cause| tracing::debug!(target: "mcp", "the server has no job: {cause}"))
                .ok()
        });
        Self { process, _job: job }
    }

    /// Windows cannot ask a program without a console or a window to end.
    pub(super) fn terminate(&self) {}
}

impl Drop for Tree {
    fn drop(&mut self) {
        if let Some(process) = &self.process {
            let _gone_already = process.TerminateProcess(1);
        }
    }
}

fn job_for(process: &HPROCESS) -> Result<Job, Box<dyn Error>> {
    let job = Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close())?;
    job.assign_process(process.ptr() as isize)?;
    Ok(job)
}
