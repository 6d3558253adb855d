use std::sync::LazyLock;

use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;

use super::Network;
use crate::{Cause, Error, ErrorKind};

/// Read once, and only by a program that uses HTTPS.
static SYSTEM: LazyLock<Vec<CertificateDer<'static>>> =
    LazyLock::new(|| rustls_native_certs::load_native_certs().certs);

/// The certificates to trust for an endpoint: the system's, and those that it adds.
#[derive(Clone, Debug, Default)]
pub struct Roots {
    added: Vec<CertificateDer<'static>>,
}

impl Roots {
    /// Reads the endpoint's own. It fails if one of its texts is not PEM, or holds no certificate.
    pub fn new(network: &Network) -> Result<Self, Error> {
        let mut added = Vec::new();
        for pem in network.root_certificates() {
            let found: Vec<_> =
                CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>().map_err(invalid)?;
            if found.is_empty() {
                return Err(invalid("no certificate was found"));
            }
            added.extend(found);
        }
        Ok(Self { added })
    }

    /// All of them. The first use in a process reads the system's from disk.
    pub fn iter(&self) -> impl Iterator<Item = &CertificateDer<'static>> {
        SYSTEM.iter().chain(&self.added)
    }
}

fn invalid(cause: impl Into<Cause>) -> Error {
    Error::new(ErrorKind::Invalid, "the root certificates are not valid PEM").with_source(cause)
}
