//! rustls, with the system's roots and the application's.

// rustls marks ring as deprecated for its lack of post-quantum key exchange, which `aws-lc-rs` offers.
#![allow(deprecated)]

use std::sync::Arc;

use mcp_driver::http::Roots;
#[cfg(feature = "aws-lc-rs")]
use rustls::crypto::aws_lc_rs::default_provider;
#[cfg(not(feature = "aws-lc-rs"))]
use rustls::crypto::ring::default_provider;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

pub(super) fn config(roots: &Roots) -> TlsConfig {
    let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
    TlsConfig::builder()
        .root_certs(RootCerts::Specific(Arc::new(roots.collect())))
        .unversioned_rustls_crypto_provider(Arc::new(default_provider()))
        .build()
}
