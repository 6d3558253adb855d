//! rustls, with the system's roots and the application's.

// rustls marks ring as deprecated for its lack of post-quantum key exchange, which `aws-lc-rs` offers.
#![allow(deprecated)]

use std::sync::{Arc, LazyLock, OnceLock};

use mcp_proto::driver::{Network, errors};
#[cfg(feature = "aws-lc-rs")]
use rustls::crypto::aws_lc_rs::default_provider;
#[cfg(not(feature = "aws-lc-rs"))]
use rustls::crypto::ring::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio_rustls::TlsConnector;

use super::dial::Socket;
use crate::Error;

/// Read once, and only by a program that uses HTTPS.
static SYSTEM_ROOTS: LazyLock<Vec<CertificateDer<'static>>> =
    LazyLock::new(|| rustls_native_certs::load_native_certs().certs);

pub(super) struct Tls {
    extra_roots: Vec<CertificateDer<'static>>,
    connector: OnceLock<Result<TlsConnector, rustls::Error>>,
}

impl Tls {
    pub(super) fn new(network: &Network) -> Result<Self, Error> {
        let extra_roots = network.roots(|pem| {
            CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>().map_err(errors::roots)
        })?;
        Ok(Self { extra_roots, connector: OnceLock::new() })
    }

    pub(super) async fn connect(&self, host: &str, socket: Socket) -> Result<Socket, Error> {
        let connector = self
            .connector
            .get_or_init(|| self.connector())
            .clone()
            .map_err(|cause| errors::tls(host, cause))?;
        let name = ServerName::try_from(host.to_owned()).map_err(|cause| errors::tls(host, cause))?;
        Ok(Box::new(connector.connect(name, socket).await.map_err(|cause| errors::tls(host, cause))?))
    }

    fn connector(&self) -> Result<TlsConnector, rustls::Error> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(SYSTEM_ROOTS.iter().chain(&self.extra_roots).cloned());
        let config = ClientConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()?;
        Ok(Arc::new(config.with_root_certificates(roots).with_no_client_auth()).into())
    }
}
