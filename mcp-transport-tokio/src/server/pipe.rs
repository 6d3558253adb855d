//! A byte stream, read and written by one task.

use std::future::{pending, poll_fn};
use std::io;
use std::pin::pin;

use bytes::BytesMut;
use mcp_driver::server::io_failure;
use mcp_proto::Error;
use mcp_proto::server::service::{Peer, Service, StreamInput, StreamOutput, StreamStep};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::runtime::{self, now};

pub(super) async fn serve(
    service: Service,
    input: impl AsyncRead,
    output: impl AsyncWrite,
) -> Result<(), Error> {
    let (pipe, lines) = service.stream(now(), Peer::local())?;
    let mut outcome = Ok(());
    let reading = async {
        read(pipe, input, &mut outcome).await;
        pending::<()>().await;
    };
    tokio::select! {
        biased;
        () = reading => {}
        written = write(lines, output) => match written {
            // A broken pipe means that the client has gone, which is how a byte stream ends.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(io_failure("cannot write to the client", error)),
            _ => {}
        },
        () = runtime::keep_house(service.timer()) => {}
    }
    outcome
}

async fn read(mut pipe: StreamInput, input: impl AsyncRead, outcome: &mut Result<(), Error>) {
    let (mut input, mut buffer) = (pin!(input), BytesMut::new());
    loop {
        match poll_fn(|task| pipe.poll(now(), task)).await {
            StreamStep::Read => {
                if buffer.capacity() < 8 << 10 {
                    buffer.reserve(64 << 10);
                }
                match input.read_buf(&mut buffer).await {
                    Ok(0) => pipe.handle_end(),
                    Ok(_) => pipe.handle_input(buffer.split().freeze()),
                    Err(error) => {
                        *outcome = Err(io_failure("cannot read from the client", error));
                        pipe.handle_end();
                    }
                }
            }
            StreamStep::Run(job) => runtime::start(job),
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
