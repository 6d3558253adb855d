//! rustls, with the system's roots and the application's.

// rustls marks ring as deprecated for its lack of post-quantum key exchange, which `aws-lc-rs` offers.
#![allow(deprecated)]

use std::sync::{Arc, OnceLock};

use mcp_driver::errors;
use mcp_driver::http::{Network, Roots};
#[cfg(feature = "aws-lc-rs")]
use rustls::crypto::aws_lc_rs::default_provider;
#[cfg(not(feature = "aws-lc-rs"))]
use rustls::crypto::ring::default_provider;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio_rustls::TlsConnector;

use super::dial::Socket;
use crate::Error;

#[derive(Default)]
pub(super) struct Tls {
    roots: Roots,
    connector: OnceLock<Result<TlsConnector, rustls::Error>>,
}

impl Tls {
    pub(super) fn new(network: &Network) -> Result<Self, Error> {
        Ok(Self { roots: Roots::new(network)?, connector: OnceLock::new() })
    }

    pub(super) async fn connect(&self, host: &str, socket: Socket) -> Result<Socket, Error> {
        let connector = self
            .connector
            .get_or_init(|| Ok(Arc::new(client_config(self.roots.iter())?).into()))
            .clone()
            .map_err(|cause| errors::tls(host, cause))?;
        let name = ServerName::try_from(host.to_owned()).map_err(|cause| errors::tls(host, cause))?;
        Ok(Box::new(connector.connect(name, socket).await.map_err(|cause| errors::tls(host, cause))?))
    }
}

/// Settings that trust these roots, and name no application protocol.
pub(super) fn client_config<'a>(
    trusted: impl IntoIterator<Item = &'a CertificateDer<'static>>,
) -> Result<ClientConfig, rustls::Error> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.into_iter().cloned());
    let config = ClientConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()?;
    Ok(config.with_root_certificates(roots).with_no_client_auth())
}
