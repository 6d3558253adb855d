//! Serves a process's three pipes and waits for its exit on one thread, with Linux's descriptors for events.

use std::io::ErrorKind::{Interrupted, WouldBlock};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::pin::pin;
use std::process::{Child, ChildStdin};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Instant;

use mcp_driver::process::{EXIT_GRACE, Process, ProcessGroup};
use mcp_driver::{Channel, errors};
use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use super::stream::READ_SIZE;
use crate::Bytes;

/// The descriptors that become readable when the process has exited, and when the channel has more to write.
pub(super) struct Events {
    exit: OwnedFd,
    output: Arc<Wakeup>,
}

struct Wakeup(OwnedFd);

/// The process's stdin, and what it has yet to take.
struct Input {
    pipe: Option<ChildStdin>,
    unwritten: Bytes,
}

impl Events {
    /// It fails before Linux 5.3, and in some sandboxes.
    pub(super) fn of(child: &Child) -> io::Result<Self> {
        let exit = pidfd_open(Pid::from_child(child), PidfdFlags::empty())?;
        let output = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        if let Some(stdin) = &child.stdin {
            rustix::io::ioctl_fionbio(stdin, true)?;
        }
        Ok(Self { exit, output: Arc::new(Wakeup(output)) })
    }
}

pub(super) fn supervise(mut child: Child, events: &Events, channel: &Channel, group: &ProcessGroup) {
    let copied = copy(&mut child, events, channel, group);
    group.kill();
    let status = child.wait();
    channel.handle_disconnect(copied.map_or_else(errors::broken, |()| errors::exited(status)));
}

/// Ends when the process has exited and its outputs are read, or when one of those lags too far behind.
fn copy(child: &mut Child, events: &Events, channel: &Channel, group: &ProcessGroup) -> io::Result<()> {
    let mut input = Input { pipe: child.stdin.take(), unwritten: Bytes::new() };
    let (mut stdout, mut stderr, mut exit) = (child.stdout.take(), child.stderr.take(), Some(&events.exit));
    let (waker, mut buffer) = (Waker::from(events.output.clone()), vec![0; READ_SIZE]);
    let (mut may_write, mut deadline) = (true, None);
    while exit.is_some() || stdout.is_some() || stderr.is_some() {
        // A process that has closed its stdin or stdout is of no more use, whether it exits or not.
        if (may_write && input.write(channel, &waker).is_err()) || stdout.is_none() {
            deadline.get_or_insert_with(|| Instant::now() + EXIT_GRACE);
        }
        if deadline.is_some_and(|at| at <= Instant::now()) {
            break;
        }
        let full_stdin = input.pipe.as_ref().filter(|_| !input.unwritten.is_empty());
        let [is_woken, has_room, has_stdout, has_stderr, has_exited] = wait(
            [
                (Some(&events.output.0), PollFlags::IN),
                (full_stdin.map(|it| it as _), PollFlags::OUT),
                (stdout.as_ref().map(|it| it as _), PollFlags::IN),
                (stderr.as_ref().map(|it| it as _), PollFlags::IN),
                (exit.map(|it| it as _), PollFlags::IN),
            ],
            deadline,
        )?;
        may_write = is_woken || has_room;
        if is_woken {
            let _count = rustix::io::read(&events.output.0, &mut [0; 8]);
        }
        if has_stdout {
            read(&mut stdout, &mut buffer, |bytes| channel.handle_input(Bytes::copy_from_slice(bytes)));
        }
        if has_stderr {
            read(&mut stderr, &mut buffer, |bytes| channel.handle_stderr(bytes));
        }
        if has_exited {
            group.terminate();
            (exit, deadline) = (None, Some(Instant::now() + EXIT_GRACE));
        }
    }
    Ok(())
}

/// Says which of the descriptors are ready or have ended.
fn wait<const N: usize>(
    wanted: [(Option<&dyn AsFd>, PollFlags); N],
    deadline: Option<Instant>,
) -> io::Result<[bool; N]> {
    let present = wanted.iter().filter_map(|&(fd, flags)| Some(PollFd::from_borrowed_fd(fd?.as_fd(), flags)));
    let mut polled: Vec<PollFd<'_>> = present.collect();
    let timeout = deadline.and_then(|at| at.saturating_duration_since(Instant::now()).try_into().ok());
    match poll(&mut polled, timeout.as_ref()) {
        Ok(_) | Err(rustix::io::Errno::INTR) => {}
        Err(cause) => return Err(cause.into()),
    }
    let mut are_ready = polled.iter().map(|fd| !fd.revents().is_empty());
    Ok(wanted.map(|(fd, _)| fd.is_some() && are_ready.next() == Some(true)))
}

/// Reads once from a pipe that is ready, and closes it at its end.
fn read(pipe: &mut Option<impl Read>, buffer: &mut [u8], report: impl FnOnce(&[u8])) {
    match pipe.as_mut().map(|pipe| pipe.read(buffer)) {
        Some(Ok(length @ 1..)) => report(&buffer[..length]),
        Some(Err(cause)) if cause.kind() == Interrupted => {}
        _ => *pipe = None,
    }
}

impl Input {
    /// Writes until the channel has nothing more or the pipe is full.
    fn write(&mut self, channel: &Channel, waker: &Waker) -> io::Result<()> {
        while let Some(pipe) = &mut self.pipe {
            if self.unwritten.is_empty() {
                match pin!(channel.next_bytes()).poll(&mut Context::from_waker(waker)) {
                    Poll::Ready(Some(bytes)) => self.unwritten = bytes,
                    Poll::Ready(None) => self.pipe = None,
                    Poll::Pending => break,
                }
                continue;
            }
            match pipe.write(&self.unwritten) {
                Ok(length) => self.unwritten = self.unwritten.slice(length..),
                Err(cause) if cause.kind() == Interrupted => {}
                Err(cause) if cause.kind() == WouldBlock => break,
                Err(cause) => {
                    self.pipe = None;
                    return Err(cause);
                }
            }
        }
        Ok(())
    }
}

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        let _is_readable_already = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }
}
