//! Settings for `rediss://`.

use mcp_proto::Error;
use redis::{Client, ClientTlsConfig, ConnectionAddr};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::{Redis, invalid};

impl Redis {
    /// Trusts these certificates, in PEM, in place of the system's.
    pub fn with_only_root_certificates(mut self, pem: impl AsRef<[u8]>) -> Result<Self, Error> {
        self.certificates.root_cert = Some(certificates(pem.as_ref(), "the store's root certificates")?);
        self.use_certificates()
    }

    /// Shows this certificate to a server that asks for one. The chain and its key are in PEM.
    pub fn with_client_certificate(
        mut self,
        chain: impl AsRef<[u8]>,
        key: impl AsRef<[u8]>,
    ) -> Result<Self, Error> {
        let client_cert = certificates(chain.as_ref(), "the client certificate for the store")?;
        let client_key = without_byte_order_mark(key.as_ref()).into();
        self.certificates.client_tls = Some(ClientTlsConfig { client_cert, client_key });
        self.use_certificates()
    }

    fn use_certificates(self) -> Result<Self, Error> {
        let client =
            Client::build_with_tls(self.client.get_connection_info().clone(), self.certificates.clone());
        let client =
            client.map_err(|cause| invalid(format!("cannot use certificates for the store: {cause}")))?;
        Ok(Self { client, ..self })
    }
}

/// The `redis` crate takes rustls's default provider, and panics if the program has two and has chosen neither.
pub(crate) fn prepare(address: &ConnectionAddr) -> Result<(), Error> {
    let ConnectionAddr::TcpTls { insecure, .. } = address else { return Ok(()) };
    if *insecure {
        return Err(invalid(
            "the store's certificate is always checked; Redis::with_only_root_certificates trusts your own",
        ));
    }
    if CryptoProvider::get_default().is_none() {
        #[cfg(feature = "aws-lc-rs")]
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        #[cfg(not(feature = "aws-lc-rs"))]
        #[allow(deprecated, reason = "rustls marks ring so, for its lack of post-quantum key exchange")]
        let provider = rustls::crypto::ring::default_provider();
        let _another_thread_may_have_been_first = provider.install_default();
    }
    Ok(())
}

/// The `redis` crate takes a text without any for an empty list.
fn certificates(pem: &[u8], what: &str) -> Result<Vec<u8>, Error> {
    let pem = without_byte_order_mark(pem);
    match CertificateDer::from_pem_slice(pem) {
        Ok(_) => Ok(pem.into()),
        Err(_) => {
            Err(invalid(format!("{what} must be PEM in UTF-8, with a line -----BEGIN CERTIFICATE-----")))
        }
    }
}

fn without_byte_order_mark(pem: &[u8]) -> &[u8] {
    pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem)
}
