//! A TCP or Unix socket as one of ureq's transports.
//!
//! ureq writes a whole request before it reads, but a server may refuse one from its head alone, and then hang up
//! or stop reading (RFC 9112, section 9.5). Neither makes a write fail or block here, so the refusal is read.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
#[cfg(unix)]
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use mcp_driver::http::{DIAL_TIMEOUT, is_hang_up};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, LazyBuffers, NextTimeout, ShutdownHandle, Transport, time,
};

/// How long a write may make no progress before we look for a response. A write that times out leaves a socket
/// of Windows unusable, so there it may last until the call's deadline.
const WRITE_STALL_TIMEOUT: Option<Duration> =
    if cfg!(windows) { None } else { Some(Duration::from_millis(250)) };

#[derive(Debug)]
pub(super) enum Socket {
    Tcp(TcpStream),
    #[cfg(unix)]
    Unix(UnixStream),
}

/// The two kinds have the same methods, but share no trait for them.
macro_rules! on_either {
    ($socket:expr, $($method:tt)+) => {
        match &*$socket {
            Socket::Tcp(socket) => { socket }.$($method)+,
            #[cfg(unix)]
            Socket::Unix(socket) => { socket }.$($method)+,
        }
    };
}

#[derive(Debug)]
struct SocketTransport {
    socket: Arc<Socket>,
    buffers: LazyBuffers,
    /// The rest of a request that the server stopped taking. It is written while the response is awaited.
    unwritten: VecDeque<u8>,
    /// Only connecting has one. Later an abort shuts the socket down.
    read_timeout: Option<Duration>,
}

/// Drops what is written after the peer has hung up. If it sent no response before, the read fails.
#[derive(Debug)]
pub(super) struct ReadAfterHangUp<T>(pub(super) T);

impl Socket {
    pub(super) fn into_transport(self, details: &ConnectionDetails<'_>) -> io::Result<Box<dyn Transport>> {
        #[cfg_attr(not(unix), expect(irrefutable_let_patterns))]
        if let Self::Tcp(socket) = &self {
            socket.set_nodelay(true)?;
            #[cfg(feature = "keepalive")]
            mcp_driver::http::keep_alive(socket);
        }
        let socket = Arc::new(self);
        on_either!(socket, set_write_timeout(WRITE_STALL_TIMEOUT))?;
        (details.register_shutdown)(Arc::<Self>::downgrade(&socket)).map_err(ureq::Error::into_io)?;
        let transport = SocketTransport {
            socket,
            buffers: buffers(details),
            unwritten: VecDeque::new(),
            read_timeout: None,
        };
        Ok(Box::new(ReadAfterHangUp(transport)))
    }

    /// Says how much it wrote, which is less than all only if the peer has stopped reading.
    fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        let mut written = 0;
        while written < bytes.len() {
            match on_either!(self, write(&bytes[written..])) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(amount) => written += amount,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
        }
        Ok(written)
    }

    fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match on_either!(self, read(buffer)) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                outcome => return outcome,
            }
        }
    }

    /// Gives `None` if there is nothing to read yet.
    fn try_read(&self, buffer: &mut [u8]) -> io::Result<Option<usize>> {
        on_either!(self, set_nonblocking(true))?;
        let outcome = self.read(buffer);
        on_either!(self, set_nonblocking(false))?;
        match outcome {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            outcome => outcome.map(Some),
        }
    }
}

pub(super) fn buffers(details: &ConnectionDetails<'_>) -> LazyBuffers {
    LazyBuffers::new(details.config.input_buffer_size(), details.config.output_buffer_size())
}

/// What remains of the time to connect.
pub(super) fn time_left(details: &ConnectionDetails<'_>) -> NextTimeout {
    let mut timeout = details.timeout;
    if let time::Instant::Exact(start) = details.now {
        timeout.after = DIAL_TIMEOUT.saturating_sub(start.elapsed()).into();
    }
    timeout
}

impl ShutdownHandle for Socket {
    fn shutdown(&self) {
        let _closed_already = on_either!(self, shutdown(Shutdown::Both));
    }
}

impl SocketTransport {
    fn read(&mut self) -> io::Result<usize> {
        while !self.unwritten.is_empty() {
            if let Some(amount) = self.socket.try_read(self.buffers.input_append_buf())? {
                return Ok(amount);
            }
            match self.socket.write(self.unwritten.as_slices().0) {
                Ok(amount) if amount == self.unwritten.len() => self.unwritten = VecDeque::new(),
                Ok(amount) => drop(self.unwritten.drain(..amount)),
                Err(error) if is_hang_up(&error) => break,
                Err(error) => return Err(error),
            }
        }
        self.socket.read(self.buffers.input_append_buf())
    }
}

impl Transport for SocketTransport {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, _: NextTimeout) -> Result<(), ureq::Error> {
        let output = &self.buffers.output()[..amount];
        let written = if self.unwritten.is_empty() { self.socket.write(output)? } else { 0 };
        self.unwritten.extend(&output[written..]);
        Ok(())
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        let limit = (!timeout.after.is_not_happening()).then(|| *timeout.after);
        if limit.is_some_and(|limit| limit.is_zero()) {
            return Err(ureq::Error::Timeout(timeout.reason));
        }
        if limit != self.read_timeout {
            let _fails_on_macos_after_a_hang_up = on_either!(self.socket, set_read_timeout(limit));
            self.read_timeout = limit;
        }
        let amount = self.read().map_err(|error| match error.kind() {
            io::ErrorKind::WouldBlock => ureq::Error::Timeout(timeout.reason),
            _ => error.into(),
        })?;
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    /// An idle connection is open only if it has nothing to read, not even its end.
    fn is_open(&mut self) -> bool {
        self.unwritten.is_empty() && matches!(self.socket.try_read(&mut [0]), Ok(None))
    }
}

impl<T: Transport> Transport for ReadAfterHangUp<T> {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.0.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        match self.0.transmit_output(amount, timeout) {
            Err(ureq::Error::Io(error)) if is_hang_up(&error) => Ok(()),
            outcome => outcome,
        }
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.0.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.0.is_open()
    }
}
