//! rustls, with the provider that the features choose.

// rustls marks ring as deprecated for its lack of post-quantum key exchange, which `aws-lc-rs` offers.
#![allow(deprecated)]

use mcp_driver::http::rustls_0_23::Tls;
use rustls::crypto::CryptoProvider;
use tokio_rustls::TlsConnector;

use super::socket::Socket;
use crate::{Error, Url};

pub(super) fn provider() -> CryptoProvider {
    #[cfg(feature = "aws-lc-rs")]
    return rustls::crypto::aws_lc_rs::default_provider();
    #[cfg(not(feature = "aws-lc-rs"))]
    rustls::crypto::ring::default_provider()
}

pub(super) async fn connect(tls: &Tls, url: &Url, socket: Socket) -> Result<Socket, Error> {
    let peer = tls.peer(url)?;
    let connecting = TlsConnector::from(peer.config()).connect(peer.name()?, socket);
    Ok(Box::new(connecting.await.map_err(|cause| peer.failure(cause))?))
}
