//! Runs a [`Service`] on smol. The service has the rules of MCP, and this gives it sockets, time and tasks.

mod connection;
mod runtime;

use std::future::poll_fn;
use std::io;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use mcp_proto::Bytes;
use mcp_proto::server::service::{Peer, Service, StreamStep};
use smol::future::{pending, poll_once};
use smol::net::TcpListener;
use smol::prelude::*;
use smol::{Timer, Unblock};

use crate::connection::Connection;
use crate::runtime::{before, now, run_timer, spawn_job};

type Error = Box<dyn std::error::Error + Send + Sync>;

/// Serves HTTP/1.1 until `stop` resolves, to the time that the calls in flight then get to finish.
///
/// Dropping the future closes every connection.
pub async fn serve_http(
    service: Service,
    listener: TcpListener,
    stop: impl Future<Output = Duration>,
) -> Result<(), Error> {
    let peer = Peer::bound_to(listener.local_addr()?.ip());
    let _timer = smol::spawn(run_timer(service.timer()));
    let (serving, stopping) = smol::channel::bounded(1);
    let mut connections = FuturesUnordered::new();
    let accept = async {
        loop {
            while let Some(Some(())) = poll_once(connections.next()).await {}
            // At the limit, new connections wait in the system's queue.
            if connections.len() >= service.limits().connections() {
                connections.next().await;
            }
            match listener.accept().await {
                Ok((socket, _)) => {
                    let connection = Connection::new(service.clone(), peer.clone(), socket, stopping.clone());
                    connections.push(smol::spawn(connection.serve()));
                }
                // Most often the process is out of descriptors, which passes.
                Err(error) => {
                    eprintln!("cannot accept a connection: {error}");
                    Timer::after(Duration::from_secs(1)).await;
                }
            }
        }
    };
    let grace = stop.or(accept).await;

    drop((listener, serving));
    service.drain();
    let finished = async {
        while connections.next().await.is_some() {}
        poll_fn(|task| service.poll_idle(task)).await;
    };
    before(now() + grace, finished).await;
    Ok(service.abort()?)
}

/// Serves the process that started this one, until standard input ends and its calls are answered.
pub async fn serve_stdio(service: Service) -> Result<(), Error> {
    let _timer = smol::spawn(run_timer(service.timer()));
    let (mut input, mut output) = service.stream(now(), Peer::local())?;
    let (mut stdin, mut stdout) = (Unblock::new(io::stdin()), Unblock::new(io::stdout()));
    let read = async {
        let mut buffer = [0; 16 << 10];
        loop {
            match poll_fn(|task| input.poll(now(), task)).await {
                StreamStep::Read => match stdin.read(&mut buffer).await? {
                    0 => input.handle_input_end(),
                    length => input.handle_input(Bytes::copy_from_slice(&buffer[..length])),
                },
                StreamStep::Run(job) => spawn_job(job),
                StreamStep::Done => return pending().await,
            }
        }
    };
    let write = async {
        while let Some(lines) = poll_fn(|task| output.poll_transmit(task)).await {
            stdout.write_all(&lines).await?;
            stdout.flush().await?;
        }
        Ok(())
    };
    match write.or(read).await {
        // A broken pipe means that the client has gone, which is how a byte stream ends.
        Err::<(), io::Error>(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
