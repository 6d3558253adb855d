//! rustls, with the system's roots and the application's.

// rustls marks ring as deprecated for its lack of post-quantum key exchange, which `aws-lc-rs` offers.
#![allow(deprecated)]

use std::sync::{Arc, LazyLock};

use mcp_proto::driver::{Network, errors};
#[cfg(feature = "aws-lc-rs")]
use rustls::crypto::aws_lc_rs::default_provider;
#[cfg(not(feature = "aws-lc-rs"))]
use rustls::crypto::ring::default_provider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::Error;

/// Read once, and only by a program that uses HTTPS.
static SYSTEM_ROOTS: LazyLock<Vec<CertificateDer<'static>>> =
    LazyLock::new(|| rustls_native_certs::load_native_certs().certs);

pub(super) struct Tls {
    extra_roots: Vec<CertificateDer<'static>>,
}

impl Tls {
    pub(super) fn new(network: &Network) -> Result<Self, Error> {
        Ok(Self {
            extra_roots: network.roots(|pem| {
                CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>().map_err(errors::roots)
            })?,
        })
    }

    pub(super) fn config(&self) -> TlsConfig {
        let system = SYSTEM_ROOTS.iter().map(|root| Certificate::from_der(root));
        let extra = self.extra_roots.iter().map(|root| Certificate::from_der(root).to_owned());
        TlsConfig::builder()
            .root_certs(RootCerts::Specific(Arc::new(system.chain(extra).collect())))
            .unversioned_rustls_crypto_provider(Arc::new(default_provider()))
            .build()
    }
}
