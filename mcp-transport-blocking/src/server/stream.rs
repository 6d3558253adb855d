//! Byte streams: one thread reads, the caller's writes, and each call runs on a thread of a pool.

use std::future::poll_fn;
use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use mcp_driver::errors;
use mcp_proto::server::service::{Peer, Service, StreamInput, StreamStep};
use mcp_proto::{Bytes, Error};

use super::pool::Pool;
use super::{drain_then_abort, now, run_job, spawn};
use crate::park::{block_for, block_on};
use crate::retry;
use crate::sync::lock;

/// One server for any number of byte streams, which share its router, state and limits. Clones share it.
#[derive(Clone, Debug)]
pub struct SharedServer(Service);

/// Why reading failed. The writing side owns it, so the reading thread can tell when that has ended.
type ReadError = Mutex<Option<io::Error>>;

impl SharedServer {
    pub(super) fn new(service: Service) -> Result<Self, Error> {
        let timer = service.timer();
        spawn("mcp-server-timer", move || {
            while let Some(next) = timer.handle_timeout(now()) {
                block_for(next - now(), poll_fn(|task| timer.poll_early(task)));
            }
        })?;
        Ok(Self(service))
    }

    /// Serves one client, until its input ends and its calls are answered. Give [`Peer::with_principal`] whom
    /// you have authenticated.
    ///
    /// If writing ends first, the thread that reads lives until its `read` returns.
    pub fn serve_stream(
        &self,
        reader: impl Read + Send + 'static,
        mut writer: impl Write,
        peer: Peer,
    ) -> Result<(), Error> {
        let (input, mut output) = self.0.stream(now(), peer)?;
        let read_error = Arc::new(ReadError::default());
        let report = Arc::downgrade(&read_error);
        spawn("mcp-server-input", move || read(input, reader, &report))?;

        let timeout = self.0.limits().io_timeout();
        while let Some(lines) = block_on(poll_fn(|task| output.poll_transmit(task))) {
            match retry::write_all(&mut writer, &lines, |waited| waited < timeout) {
                Ok(()) => {}
                // The client has gone, which is how a byte stream ends.
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
                Err(error) => return Err(errors::io("cannot write to the client", error)),
            }
        }
        lock(&read_error).take().map_or(Ok(()), |error| Err(errors::io("cannot read from the client", error)))
    }

    /// Refuses new calls and streams, and ends each stream once its calls are answered.
    ///
    /// What is left after `grace` is cancelled, and the error says so.
    pub fn shutdown(&self, grace: Duration) -> Result<(), Error> {
        drain_then_abort(&self.0, grace, || true)
    }
}

fn read(mut input: StreamInput, mut reader: impl Read, report: &Weak<ReadError>) {
    let (pool, mut buffer) = (Pool::default(), vec![0; 64 << 10]);
    loop {
        match block_on(poll_fn(|task| input.poll(now(), task))) {
            StreamStep::Read => {
                match retry::until_ready(|_| report.strong_count() > 0, || reader.read(&mut buffer)) {
                    Ok(0) => input.handle_input_end(),
                    Ok(length) => input.handle_input(Bytes::copy_from_slice(&buffer[..length])),
                    Err(error) => {
                        if let Some(report) = report.upgrade() {
                            *lock(&report) = Some(error);
                        }
                        input.handle_input_end();
                    }
                }
            }
            StreamStep::Run(job) => pool.spawn(|| run_job(job)),
            StreamStep::Done => return,
        }
    }
}
