//! A Unix socket as one of ureq's transports. The client sets no timeouts on it, as an abort shuts it down.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;

use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, LazyBuffers, NextTimeout, ShutdownHandle, Transport,
};

#[derive(Debug)]
struct UnixTransport {
    socket: Arc<Socket>,
    buffers: LazyBuffers,
}

#[derive(Debug)]
struct Socket(UnixStream);

pub(super) fn connect(
    path: &Path,
    details: &ConnectionDetails<'_>,
) -> Result<Box<dyn Transport>, ureq::Error> {
    let socket = Arc::new(Socket(UnixStream::connect(path)?));
    (details.register_shutdown)(Arc::<Socket>::downgrade(&socket))?;
    let buffers = LazyBuffers::new(details.config.input_buffer_size(), details.config.output_buffer_size());
    Ok(Box::new(UnixTransport { socket, buffers }))
}

impl ShutdownHandle for Socket {
    fn shutdown(&self) {
        let _closed_already = self.0.shutdown(Shutdown::Both);
    }
}

impl Transport for UnixTransport {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, _: NextTimeout) -> Result<(), ureq::Error> {
        Ok((&self.socket.0).write_all(&self.buffers.output()[..amount])?)
    }

    fn await_input(&mut self, _: NextTimeout) -> Result<bool, ureq::Error> {
        let amount = loop {
            match (&self.socket.0).read(self.buffers.input_append_buf()) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                outcome => break outcome?,
            }
        };
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    /// An idle connection is open only if it has nothing to read, not even its end.
    fn is_open(&mut self) -> bool {
        let mut socket = &self.socket.0;
        socket.set_nonblocking(true).is_ok()
            && socket.read(&mut [0]).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
            && socket.set_nonblocking(false).is_ok()
    }
}
