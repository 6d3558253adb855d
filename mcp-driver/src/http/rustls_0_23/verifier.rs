//! Checks a server's certificate as rustls does, and also takes one that is itself trusted.

use std::fmt;
use std::sync::{LazyLock, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

/// Read once, and only by a program that uses HTTPS.
static SYSTEM: LazyLock<Vec<CertificateDer<'static>>> =
    LazyLock::new(|| rustls_native_certs::load_native_certs().certs);

/// The object identifier 2.5.4.3 in DER.
const COMMON_NAME: [u8; 5] = [6, 3, 0x55, 4, 3];

pub(super) struct Verifier {
    added: Vec<CertificateDer<'static>>,
    store: OnceLock<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub(super) fn new(added: Vec<CertificateDer<'static>>, provider: &CryptoProvider) -> Self {
        Self { added, store: OnceLock::new(), algorithms: provider.signature_verification_algorithms }
    }

    fn trusted(&self) -> impl Iterator<Item = &CertificateDer<'static>> {
        SYSTEM.iter().chain(&self.added)
    }

    fn store(&self) -> &RootCertStore {
        self.store.get_or_init(|| {
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(self.trusted().cloned());
            store
        })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(own)?;
        let is_itself_trusted = || self.trusted().any(|trusted| trusted == own);
        let algorithms = self.algorithms.all;
        match verify_server_cert_signed_by_trust_anchor(&parsed, self.store(), intermediates, now, algorithms)
        {
            // webpki finds either fault only after the dates have passed its check.
            Err(Error::InvalidCertificate(fault))
                if (fault == CertificateError::UnknownIssuer || is_an_authority(&fault))
                    && is_itself_trusted() => {}
            verdict => verdict?,
        }
        match verify_server_name(&parsed, name) {
            // `openssl req -x509` writes no alternative name unless it is told to.
            Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext {
                presented, ..
            })) if presented.is_empty() && is_itself_trusted() && has_common_name(own, &name.to_str()) => {}
            verdict => verdict?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// Whether the fault is that the server's own certificate is marked as an authority, as self-signed ones often are.
pub(super) fn is_an_authority(fault: &CertificateError) -> bool {
    matches!(webpki_fault(fault), Some(webpki::Error::CaUsedAsEndEntity))
}

/// One that rustls has no name for.
pub(super) fn webpki_fault(fault: &CertificateError) -> Option<&webpki::Error> {
    let CertificateError::Other(other) = fault else { return None };
    other.0.downcast_ref()
}

fn has_common_name(certificate: &CertificateDer<'_>, name: &str) -> bool {
    let Ok(certificate) = webpki::EndEntityCert::try_from(certificate) else { return false };
    // After the identifier come the string's tag, its length and its text.
    certificate.subject().windows(COMMON_NAME.len() + 2 + name.len()).any(|attribute| {
        matches!(attribute.strip_prefix(&COMMON_NAME), Some([_, length @ ..0x80, text @ ..])
            if usize::from(*length) == name.len() && text.eq_ignore_ascii_case(name.as_bytes()))
    })
}

impl fmt::Debug for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Verifier").finish_non_exhaustive()
    }
}
