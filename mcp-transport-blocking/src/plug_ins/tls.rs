//! rustls as one of ureq's transports. ureq's own takes no verifier, and so no self-signed certificate.

// rustls marks ring as deprecated for its lack of post-quantum key exchange, which `aws-lc-rs` offers.
#![allow(deprecated)]

use std::fmt;
use std::io::{self, Read, Write};

use mcp_driver::http::rustls_0_23::TlsPeer;
use rustls::crypto::CryptoProvider;
use rustls::{ClientConnection, StreamOwned};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, LazyBuffers, NextTimeout, Transport, TransportAdapter,
};

use super::exchange_end::ended;
use super::socket::{buffers, time_left};
use crate::Error;

struct TlsTransport {
    stream: StreamOwned<ClientConnection, TransportAdapter>,
    buffers: LazyBuffers,
    /// Until it has sent something, which shows that it took the client's side of the handshake.
    silent_peer: Option<TlsPeer>,
}

pub(super) fn provider() -> CryptoProvider {
    #[cfg(feature = "aws-lc-rs")]
    return rustls::crypto::aws_lc_rs::default_provider();
    #[cfg(not(feature = "aws-lc-rs"))]
    rustls::crypto::ring::default_provider()
}

pub(super) fn connect(
    peer: TlsPeer,
    transport: Box<dyn Transport>,
    details: &ConnectionDetails<'_>,
) -> Result<Box<dyn Transport>, Error> {
    let mut connection =
        ClientConnection::new(peer.config(), peer.name()?).map_err(|cause| peer.failure(cause))?;
    let mut socket = TransportAdapter::new(transport, details.current_time.clone());
    socket.set_timeout(time_left(details));
    connection.complete_io(&mut socket).map_err(|cause| peer.failure(cause))?;
    let stream = StreamOwned::new(connection, socket);
    Ok(Box::new(TlsTransport { stream, buffers: buffers(details), silent_peer: Some(peer) }))
}

impl Transport for TlsTransport {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        self.stream.sock.set_timeout(timeout);
        Ok(self.stream.write_all(&self.buffers.output()[..amount])?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.stream.sock.set_timeout(timeout);
        let amount = match (self.stream.read(self.buffers.input_append_buf()), self.silent_peer.take()) {
            (Ok(0), Some(peer)) => {
                return Err(ended(peer.unanswered(io::Error::from(io::ErrorKind::UnexpectedEof))));
            }
            (Err(cause), Some(peer)) => return Err(ended(peer.unanswered(cause))),
            // ureq takes a missing close_notify for the end of a body that has no length, as it should.
            (outcome, _) => outcome?,
        };
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}

impl fmt::Debug for TlsTransport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TlsTransport").finish_non_exhaustive()
    }
}
