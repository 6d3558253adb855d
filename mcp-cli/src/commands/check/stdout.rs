//! Starts a server so that its stdout can be read before the client skips or repairs anything.
//!
//! Each message belongs alone on a line, in UTF-8 (2026-07-28 basic/transports/stdio). These bytes are not masked,
//! so no finding quotes them. The client itself quotes the lines that are no message at all.

use std::io::{self, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread;

use mcp_driver::process::{EXIT_GRACE, Launcher, Process, ProcessGroup, system_command};
use mcp_driver::{Channel, errors};
use mcp_transport_blocking::plug_ins::block_on;
use mcp_transport_blocking::{Bytes, Command, Error, ErrorKind};

use super::Report;

/// Only this much of a line is examined.
const MAX_LINE: usize = 16 << 20;

pub struct Reader {
    report: Report,
    has_launched: AtomicBool,
}

impl Reader {
    pub fn new(report: Report) -> Self {
        Self { report, has_launched: AtomicBool::new(false) }
    }
}

impl Launcher for Reader {
    fn launch(&self, command: &Command, channel: Channel) -> Result<Box<dyn Process>, Error> {
        if self.has_launched.swap(true, Ordering::Relaxed) {
            let words = "it ended and had to be started again; newer clients begin with `server/discover`, which an \
                         older server should answer with the error -32601";
            self.report.warning("process", words);
        }
        let child = system_command(command).and_then(|mut it| it.spawn());
        let mut child = child.map_err(|cause| errors::spawn(command, cause))?;
        let group = ProcessGroup::new(child.id())?;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(mut stdin), Some(stdout), Some(stderr)) = pipes else { return Err(errors::ended()) };
        // Nothing is sent on it. It disconnects when both outputs have been read to their end.
        let (reading, all_read) = mpsc::channel::<()>();

        let own = channel.clone();
        spawn(
            &group,
            move || while block_on(own.next_bytes()).is_some_and(|it| stdin.write_all(&it).is_ok()) {},
        )?;
        let (own, report, own_reading) = (channel.clone(), self.report.clone(), reading.clone());
        spawn(&group, move || {
            let mut line = Vec::new();
            copy(stdout, own_reading, |bytes| {
                examine(bytes, &mut line, &report);
                own.handle_input(Bytes::copy_from_slice(bytes));
            });
        })?;
        let own = channel.clone();
        spawn(&group, move || copy(stderr, reading, |bytes| own.handle_stderr(bytes)))?;
        let own_group = group.clone();
        spawn(&group, move || {
            let status = child.wait();
            own_group.terminate();
            let _timed_out = all_read.recv_timeout(EXIT_GRACE);
            own_group.kill();
            channel.handle_disconnect(errors::exited(status));
        })?;
        Ok(Box::new(group))
    }
}

fn spawn(group: &ProcessGroup, work: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    let started = thread::Builder::new().spawn(work).inspect_err(|_| group.kill());
    started.map(drop).map_err(|cause| Error::new(ErrorKind::Io, "cannot start a thread").with_source(cause))
}

fn copy(mut pipe: impl Read, _reading: mpsc::Sender<()>, mut take: impl FnMut(&[u8])) {
    let mut buffer = vec![0; 64 << 10];
    loop {
        match pipe.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Ok(0) | Err(_) => return,
            Ok(length) => take(&buffer[..length]),
        }
    }
}

/// `line` holds the start of a line that has not ended yet.
fn examine(bytes: &[u8], line: &mut Vec<u8>, report: &Report) {
    for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
        line.extend(piece.iter().take(MAX_LINE - line.len()));
        if piece.ends_with(b"\n")
            && let Some(words) = fault(&std::mem::take(line))
        {
            report.error("output", words);
        }
    }
}

fn fault(line: &[u8]) -> Option<&'static str> {
    let text = line.trim_ascii();
    Some(match text {
        [] => "stdout has an empty line, which clients try to read as a message",
        [0xEF, 0xBB, 0xBF, ..] => "stdout has a byte-order mark",
        _ if text.get(..15).is_some_and(|start| start.eq_ignore_ascii_case(b"content-length:")) => {
            "stdout has Content-Length headers, and MCP has one message a line"
        }
        _ if str::from_utf8(text).is_err_and(|error| error.error_len().is_some()) => "stdout is not UTF-8",
        _ if text.iter().any(|&byte| byte < b' ' && byte != b'\t') => {
            "stdout has control characters, such as a terminal's colours or a progress bar"
        }
        _ => return None,
    })
}
