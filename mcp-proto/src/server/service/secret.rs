//! Keyed hashes, for what the server must be able to trust when a client hands it back: session ids, request state
//! and nonces.

#[cfg(feature = "dpop")]
use alloc::string::String;
use alloc::vec::Vec;

#[cfg(feature = "dpop")]
use base64::Engine;
#[cfg(feature = "dpop")]
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

#[cfg(feature = "dpop")]
use super::Service;
use super::caller::Caller;
use crate::server::Request;
use crate::{Error, ErrorKind};

pub(crate) struct Secret(Hmac<Sha256>);

impl Secret {
    pub(super) fn new(key: &[u8]) -> Result<Self, Error> {
        Hmac::new_from_slice(key).map(Self).map_err(|_| Error::new(ErrorKind::Invalid, "the key is unusable"))
    }

    /// A number that nobody can guess from the others.
    pub(super) fn id(&self, serial: u64) -> u128 {
        let tag = self.mac([b"session".as_slice(), &serial.to_be_bytes()]).finalize().into_bytes();
        tag.iter().take(16).fold(0, |id, &byte| id << 8 | u128::from(byte))
    }

    /// Binds `payload` to the caller, and to the request with its arguments in any order.
    pub(super) fn state_mac(&self, payload: &[u8], caller: &Caller, request: &Request) -> Hmac<Sha256> {
        let arguments = request.raw_arguments().to_object().unwrap_or_default();
        let mut arguments: Vec<_> = arguments.iter().collect();
        arguments.sort_by_key(|(name, _)| *name);
        let (name, uri) = (request.name(), request.uri());
        let subject = ["state 1", caller.id().unwrap_or_default(), request.method(), &name, &uri];
        let arguments = arguments.iter().flat_map(|(name, value)| [name.as_bytes(), value.as_bytes()]);
        self.mac(subject.into_iter().map(str::as_bytes).chain([payload]).chain(arguments))
    }

    fn mac<'a>(&self, parts: impl IntoIterator<Item = &'a [u8]>) -> Hmac<Sha256> {
        let mut mac = self.0.clone();
        for part in parts {
            // With their lengths, no two lists of parts give the same bytes.
            mac.update(&(part.len() as u64).to_be_bytes());
            mac.update(part);
        }
        mac
    }
}

#[cfg(feature = "dpop")]
impl Service {
    /// The DPoP nonce of a period of time. Nobody can tell it ahead, and replicas with one state key agree on it.
    pub(super) fn nonce(&self, period: u64) -> String {
        let tag = self.0.state_secret.mac([b"nonce".as_slice(), &period.to_be_bytes()]).finalize();
        URL_SAFE_NO_PAD.encode(tag.into_bytes())
    }
}
