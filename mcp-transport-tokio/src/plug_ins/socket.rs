//! The connection under TLS and HTTP.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll};

use mcp_driver::http::{ATTEMPT_DELAY, is_hang_up, keep_alive};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::timeout;

pub(super) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}
pub(super) type Socket = Box<dyn Duplex>;

pub(super) async fn connect(addresses: Vec<SocketAddr>) -> io::Result<Socket> {
    let socket = race(addresses).await?;
    socket.set_nodelay(true)?;
    keep_alive(&socket);
    Ok(Box::new(ReadAfterHangUp(socket)))
}

#[cfg(unix)]
pub(super) async fn connect_unix(path: &std::path::Path) -> io::Result<Socket> {
    Ok(Box::new(ReadAfterHangUp(tokio::net::UnixStream::connect(path).await?)))
}

/// Tries the next address whenever one fails or is slow, and takes the first that connects (RFC 8305, section 5).
///
/// hyper-util's connector races only the two families, and waits for each address within one.
async fn race(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let (mut untried, mut attempts) = (addresses.into_iter(), Vec::new());
    let mut failure = io::Error::from(io::ErrorKind::NotFound);
    loop {
        attempts.extend(untried.next().map(|address| Box::pin(TcpStream::connect(address))));
        if attempts.is_empty() {
            return Err(failure);
        }
        let first_to_end = poll_fn(|cx| {
            for at in 0..attempts.len() {
                if let Poll::Ready(outcome) = attempts[at].as_mut().poll(cx) {
                    drop(attempts.remove(at));
                    return Poll::Ready(outcome);
                }
            }
            Poll::Pending
        });
        match timeout(ATTEMPT_DELAY, first_to_end).await {
            Ok(Ok(socket)) => return Ok(socket),
            Ok(Err(cause)) => failure = cause,
            Err(_slow) => {}
        }
    }
}

/// Drops what is written after the peer has hung up. hyper would stop at the failed write, and not read the
/// response that came before. If there is none, the read fails.
struct ReadAfterHangUp<S>(S);

fn or_dropped(written: io::Result<usize>, length: impl FnOnce() -> usize) -> io::Result<usize> {
    written.or_else(|error| if is_hang_up(&error) { Ok(length()) } else { Err(error) })
}

impl<S: Duplex> AsyncRead for ReadAfterHangUp<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, buffer)
    }
}

impl<S: Duplex> AsyncWrite for ReadAfterHangUp<S> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes).map(|written| or_dropped(written, || bytes.len()))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let length = || slices.iter().map(|slice| slice.len()).sum();
        Pin::new(&mut self.0).poll_write_vectored(cx, slices).map(|written| or_dropped(written, length))
    }

    fn is_write_vectored(&self) -> bool {
        self.0.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}
