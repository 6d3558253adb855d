//! Byte streams, each read and written by one task.

use std::future::{pending, poll_fn, ready};
use std::io;
use std::pin::pin;
use std::sync::{Arc, Once};
use std::time::Duration;

use bytes::BytesMut;
use mcp_driver::errors;
use mcp_proto::Error;
use mcp_proto::server::service::{Peer, Service, StreamInput, StreamOutput, StreamStep};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::jobs;
use super::runtime::{self, now};

/// One server for any number of byte streams, which share its router, state and limits. Clones share it.
#[derive(Clone, Debug)]
pub struct SharedServer {
    service: Service,
    timer_started: Arc<Once>,
}

impl SharedServer {
    pub(super) fn new(service: Service) -> Self {
        Self { service, timer_started: Arc::new(Once::new()) }
    }

    /// Serves one client, until its input ends and its calls are answered. Dropping the future cancels them.
    /// Give [`Peer::with_principal`] whom you have authenticated.
    pub async fn serve_stream(
        &self,
        reader: impl AsyncRead,
        writer: impl AsyncWrite,
        peer: Peer,
    ) -> Result<(), Error> {
        // Only now is there sure to be a runtime.
        self.timer_started.call_once(|| drop(tokio::spawn(runtime::run_timer(self.service.timer()))));
        let (input, output) = self.service.stream(now(), peer)?;
        let mut outcome = Ok(());
        let reading = async {
            read(input, reader, &mut outcome).await;
            pending::<()>().await;
        };
        tokio::select! {
            biased;
            () = reading => {}
            written = write(output, writer) => match written {
                // A broken pipe means that the client has gone, which is how a byte stream ends.
                Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(errors::io("cannot write to the client", error)),
                _ => {}
            },
        }
        outcome
    }

    /// Refuses new calls and streams, and ends each stream once its calls are answered.
    ///
    /// What is left after `grace` is cancelled, and the error says so.
    pub async fn shutdown(&self, grace: Duration) -> Result<(), Error> {
        runtime::drain_then_abort(&self.service, grace, ready(())).await
    }
}

async fn read(mut stream: StreamInput, input: impl AsyncRead, outcome: &mut Result<(), Error>) {
    let (mut input, mut buffer) = (pin!(input), BytesMut::new());
    loop {
        match poll_fn(|task| stream.poll(now(), task)).await {
            StreamStep::Read => {
                if buffer.capacity() < 8 << 10 {
                    buffer.reserve(64 << 10);
                }
                match input.read_buf(&mut buffer).await {
                    Ok(0) => stream.handle_input_end(),
                    Ok(_) => stream.handle_input(buffer.split().freeze()),
                    Err(error) => {
                        *outcome = Err(errors::io("cannot read from the client", error));
                        stream.handle_input_end();
                    }
                }
            }
            StreamStep::Run(job) => jobs::start(job),
            StreamStep::Done => return,
        }
    }
}

async fn write(mut lines: StreamOutput, output: impl AsyncWrite) -> io::Result<()> {
    let mut output = pin!(output);
    while let Some(bytes) = poll_fn(|task| lines.poll_transmit(task)).await {
        output.write_all(&bytes).await?;
        output.flush().await?;
    }
    let _all_is_flushed = output.shutdown().await;
    Ok(())
}
