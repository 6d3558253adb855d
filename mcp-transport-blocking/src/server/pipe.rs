//! A byte stream: one thread reads, the caller's writes, and each call runs on a thread of the pool.

use std::future::poll_fn;
use std::io::{self, Read, Write};
use std::sync::mpsc;
use std::task::Poll;
use std::thread;

use mcp_driver::server::io_failure;
use mcp_proto::server::service::{Peer, Service, StreamInput, StreamStep};
use mcp_proto::{Bytes, Error, Instant};

use super::pool::Pool;
use super::{now, poll_here};
use crate::park;

pub(super) fn serve(
    service: Service,
    input: impl Read + Send + 'static,
    mut output: impl Write,
) -> Result<(), Error> {
    let (pipe, mut lines) = service.stream(now(), Peer::local())?;
    let (report, read_errors) = mpsc::channel();
    thread::Builder::new()
        .name("mcp-server-input".into())
        .spawn(move || read(pipe, input, &report))
        .map_err(|cause| io_failure("cannot start a thread", cause))?;

    let (timer, mut next_sweep) = (service.timer(), Instant::ZERO);
    loop {
        if now() >= next_sweep {
            next_sweep = timer.handle_timeout(now()).unwrap_or(next_sweep);
        }
        match poll_here(|task| lines.poll_transmit(task)) {
            Poll::Ready(Some(bytes)) => match output.write_all(&bytes).and_then(|()| output.flush()) {
                Ok(()) => {}
                // The client has gone, which is how a byte stream ends.
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
                Err(error) => return Err(io_failure("cannot write to the client", error)),
            },
            Poll::Ready(None) => return read_errors.try_recv().map_or(Ok(()), Err),
            Poll::Pending => thread::park_timeout(next_sweep - now()),
        }
    }
}

fn read(mut pipe: StreamInput, mut input: impl Read, errors: &mpsc::Sender<Error>) {
    let (pool, mut buffer) = (Pool::default(), vec![0; 64 << 10]);
    loop {
        match park::block_on(poll_fn(|task| pipe.poll(now(), task))) {
            StreamStep::Read => match input.read(&mut buffer) {
                Ok(0) => pipe.handle_end(),
                Ok(length) => pipe.handle_input(Bytes::copy_from_slice(&buffer[..length])),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => {
                    let _nobody_may_listen = errors.send(io_failure("cannot read from the client", error));
                    pipe.handle_end();
                }
            },
            StreamStep::Run(job) => pool.spawn(|| super::run_job(job)),
            StreamStep::Done => return,
        }
    }
}
