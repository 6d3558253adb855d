//! Says why TLS failed, and which setting would help.

use std::error::Error as StdError;
use std::io;

use rustls::client::ResolvesClientCert;
use rustls::{AlertDescription, CertificateError, InvalidMessage};

use super::TlsPeer;
use super::verifier::{is_an_authority, webpki_fault};
use crate::http::{ExchangeEnd, is_hang_up};
use crate::{Cause, Error, ErrorKind, Remedy, errors};

impl TlsPeer {
    /// Whether rustls gave this error or one of its causes.
    pub fn is_from_tls(error: &(dyn StdError + 'static)) -> bool {
        rustls_error(error).is_some()
    }

    /// The error for a handshake that failed.
    pub fn failure(&self, cause: impl Into<Cause>) -> Error {
        let cause = cause.into();
        let found = rustls_error(&*cause);
        // TLS 1.2 has no alert for a missing certificate, and some servers send no alert at all.
        let is_refused = matches!(found, Some(rustls::Error::AlertReceived(_)))
            || cause.downcast_ref().is_some_and(is_hang_up);
        let (why, remedy) = match found {
            Some(rustls::Error::InvalidCertificate(fault)) => self.certificate_fault(fault),
            Some(rustls::Error::InvalidMessage(InvalidMessage::InvalidContentType)) => {
                (Some("it does not speak TLS on this port"), None)
            }
            _ if is_refused && self.offer.was_asked() => {
                (Some(self.client_certificate_fault()), Some(Remedy::ClientCertificate))
            }
            _ => (None, None),
        };
        let Some(why) = why else { return errors::tls(self.url.host(), cause) };
        let error = Error::new(ErrorKind::Tls, format!("TLS with {} failed: {why}", self.url.host()))
            .with_source(cause);
        match remedy {
            Some(remedy) => error.with_remedy(remedy),
            None => error,
        }
    }

    /// How an exchange ends whose connection failed before its first response.
    ///
    /// In TLS 1.3 the client's handshake is over before the server has judged its certificate. A refusal
    /// therefore comes in place of the first response, and the server has read no request.
    pub fn unanswered(&self, cause: impl Into<Cause>) -> ExchangeEnd {
        let cause = cause.into();
        match rustls_error(&*cause) {
            _ if !self.offer.was_asked() => ExchangeEnd::Broken(errors::broken(cause)),
            Some(rustls::Error::AlertReceived(alert)) if refuses_certificate(*alert) => {
                ExchangeEnd::NotSent(self.failure(cause))
            }
            _ if self.has_identity => ExchangeEnd::Broken(errors::broken(cause)),
            _ => {
                let words = "the server asked for a client certificate, got none, and closed the connection";
                let error = Error::new(ErrorKind::Disconnected, words).with_source(cause);
                ExchangeEnd::Broken(error.with_remedy(Remedy::ClientCertificate))
            }
        }
    }

    fn certificate_fault(&self, fault: &CertificateError) -> (Option<&'static str>, Option<Remedy>) {
        use CertificateError::*;
        let why = match fault {
            // A signature is bad also if the root of that name has been made anew.
            _ if matches!(fault, UnknownIssuer | BadSignature) || is_an_authority(fault) => {
                let why = match self.has_added_roots {
                    true => "neither the given root certificates nor the system's cover its certificate",
                    false => {
                        "its certificate is self-signed, or from an authority that this system does not trust"
                    }
                };
                return (Some(why), Some(Remedy::RootCertificates));
            }
            NotValidForNameContext { presented, .. } if presented.is_empty() => {
                Some("its certificate lists no host in subjectAltName")
            }
            _ if matches!(webpki_fault(fault), Some(webpki::Error::UnsupportedCertVersion)) => {
                Some("its certificate is of X.509 version 1, which has no subjectAltName")
            }
            // rustls has clear words for wrong names and dates.
            _ => None,
        };
        (why, None)
    }

    fn client_certificate_fault(&self) -> &'static str {
        match (self.offer.has_certs(), self.has_identity) {
            (true, _) => "it refused the client certificate",
            (false, true) => {
                "it wants a client certificate, and the given one is only for the server's own origin"
            }
            (false, false) => "it wants a client certificate",
        }
    }
}

/// The alerts that only a handshake can end in (RFC 8446, section 6.2).
fn refuses_certificate(alert: AlertDescription) -> bool {
    use AlertDescription::*;
    matches!(
        alert,
        AccessDenied
            | BadCertificate
            | CertificateExpired
            | CertificateRequired
            | CertificateRevoked
            | CertificateUnknown
            | DecryptError
            | UnknownCA
            | UnsupportedCertificate
    )
}

fn rustls_error<'a>(error: &'a (dyn StdError + 'static)) -> Option<&'a rustls::Error> {
    // The `source` of an `io::Error` skips the error that it wraps.
    match error.downcast_ref().and_then(io::Error::get_ref) {
        Some(wrapped) => rustls_error(wrapped),
        None => error.downcast_ref().or_else(|| rustls_error(error.source()?)),
    }
}
