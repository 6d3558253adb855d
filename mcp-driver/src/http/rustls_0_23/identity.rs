//! The client's own certificate.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustls::SignatureScheme;
use rustls::client::ResolvesClientCert;
use rustls::crypto::CryptoProvider;
use rustls::sign::CertifiedKey;

use super::pem;
use crate::Error;
use crate::http::Pem;

pub(super) fn load(chain: &Pem, key: &Pem, provider: &CryptoProvider) -> Result<CertifiedKey, Error> {
    let wrong = |why| pem::unusable(key, "the client key", why);
    let mut chain = pem::certificates(chain, "the client certificate")?;
    let signer = provider.key_provider.load_private_key(pem::key(key)?).map_err(|_| {
        wrong(
            "it is damaged, or is none of RSA with 2048 to 4096 bits, ECDSA with P-256 or P-384, and Ed25519",
        )
    })?;
    // rustls's own check refuses the version 1 certificates that `openssl x509 -req` makes and servers take.
    if let Some(public) = signer.public_key() {
        let own = chain.iter().position(|der| der.windows(public.len()).any(|part| *part == *public));
        let own = own.ok_or_else(|| wrong("it does not match the client certificate"))?;
        // The sender's certificate must come first (RFC 8446, section 4.4.2).
        chain[..=own].rotate_right(1);
    }
    Ok(CertifiedKey::new(chain, signer))
}

/// What one origin gets if it asks for a certificate.
pub(super) struct ClientCertificateResolver {
    identity: Option<Arc<CertifiedKey>>,
    was_asked: AtomicBool,
}

impl ClientCertificateResolver {
    pub(super) fn new(identity: Option<Arc<CertifiedKey>>) -> Self {
        Self { identity, was_asked: AtomicBool::new(false) }
    }

    pub(super) fn was_asked(&self) -> bool {
        self.was_asked.load(Ordering::Relaxed)
    }
}

impl ResolvesClientCert for ClientCertificateResolver {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.was_asked.store(true, Ordering::Relaxed);
        self.identity.clone()
    }

    fn has_certs(&self) -> bool {
        self.identity.is_some()
    }
}

impl fmt::Debug for ClientCertificateResolver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientCertificateResolver").finish_non_exhaustive()
    }
}
