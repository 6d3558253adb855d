//! Runs a server as a child process, and sees to it that its whole group ends.

use std::process::Child;
use std::sync::mpsc;

use mcp_driver::process::{EXIT_GRACE, Launcher, Process, ProcessGroup, system_command};
use mcp_driver::{Channel, errors};

use super::runtime::spawn;
use super::stream;
use crate::{Bytes, Command, Error};

/// Starts servers as child processes, with one thread for each on Linux, and four elsewhere.
#[derive(Clone, Debug, Default)]
pub struct ThreadLauncher(());

impl ThreadLauncher {
    /// A launcher.
    pub fn new() -> Self {
        Self(())
    }
}

impl Launcher for ThreadLauncher {
    fn launch(&self, command: &Command, channel: Channel) -> Result<Box<dyn Process>, Error> {
        let child = system_command(command)
            .and_then(|mut process| process.spawn())
            .map_err(|cause| errors::spawn(command, cause))?;
        let group = ProcessGroup::new(child.id())?;
        let own_group = group.clone();
        spawn("mcp-process", move || {
            #[cfg(target_os = "linux")]
            if let Ok(events) = super::pipes::Events::of(&child) {
                return super::pipes::supervise(child, &events, &channel, &own_group);
            }
            supervise(child, &channel, &own_group);
        })?;
        Ok(Box::new(group))
    }
}

/// Gives each pipe a thread, which works on every system.
fn supervise(mut child: Child, channel: &Channel, group: &ProcessGroup) {
    // Nothing is sent on it. It disconnects when both outputs have been read to their end.
    let (reading, all_read) = mpsc::channel::<()>();
    let joined = join_pipes(&mut child, channel, group, reading).inspect_err(|_| group.kill());
    let status = child.wait();
    group.terminate();
    let _timed_out = all_read.recv_timeout(EXIT_GRACE);
    group.kill();
    channel.handle_disconnect(joined.err().unwrap_or_else(|| errors::exited(status)));
}

/// A process that has closed its stdin or stdout is of no more use, whether it exits or not.
fn join_pipes(
    child: &mut Child,
    channel: &Channel,
    group: &ProcessGroup,
    reading: mpsc::Sender<()>,
) -> Result<(), Error> {
    let (Some(stdin), Some(stdout), Some(stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(errors::ended());
    };
    let (own_channel, own_group) = (channel.clone(), group.clone());
    spawn("mcp-write", move || {
        if stream::write(&own_channel, stdin).is_err() {
            own_group.kill_after_grace();
        }
    })?;
    let (own_channel, own_group, own_reading) = (channel.clone(), group.clone(), reading.clone());
    spawn("mcp-read", move || {
        let report = |bytes: &[u8]| own_channel.handle_input(Bytes::copy_from_slice(bytes));
        let _ended = stream::read(&own_channel, stdout, report);
        drop(own_reading);
        own_group.kill_after_grace();
    })?;
    let channel = channel.clone();
    spawn("mcp-stderr", move || {
        let _ended = stream::read(&channel, stderr, |bytes| channel.handle_stderr(bytes));
        drop(reading);
    })
}

/// Every other test on Linux takes the path with one thread.
#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;
    use crate::plug_ins::{ThreadRuntime, block_on};

    struct WithThreads;

    impl Launcher for WithThreads {
        fn launch(&self, command: &Command, channel: Channel) -> Result<Box<dyn Process>, Error> {
            let child = system_command(command).unwrap().spawn().unwrap();
            let group = ProcessGroup::new(child.id()).unwrap();
            let own_group = group.clone();
            spawn("mcp-process", move || supervise(child, &channel, &own_group))?;
            Ok(Box::new(group))
        }
    }

    #[test]
    fn a_thread_for_each_pipe_carries_a_reply_and_explains_an_exit() {
        let reply =
            r#"{"jsonrpc":"2.0","id":1,"result":{"supportedVersions":["2026-07-28"],"capabilities":{}}}"#;
        let script =
            format!("read -r _; echo '{reply}'; read -r _; sleep 60 & echo 'out of luck' >&2; exit 3");
        let builder = mcp_driver::Client::builder().launcher(WithThreads);
        let command = Command::new("sh").args(["-c", &script]);
        let client = block_on(builder.connect(ThreadRuntime::new(), command)).unwrap();
        let error = block_on(client.call_tool("any", ())).unwrap_err().to_string();
        assert!(error.contains("out of luck") && error.contains('3'), "{error}");
        block_on(client.close());
    }
}
