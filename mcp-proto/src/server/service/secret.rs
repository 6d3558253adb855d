//! What the server must be able to trust when a client hands it back: session ids, request state and nonces.

use alloc::string::String;
use alloc::vec::Vec;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::{Caller, Service};
use crate::base::ToJson;
use crate::server::{Failure, Request};
use crate::{Error, ErrorKind, Json};

const TAG_LENGTH: usize = 32;

pub(super) struct Secret(Hmac<Sha256>);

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
    fn state_mac(&self, payload: &[u8], caller: &Caller, request: &Request) -> Hmac<Sha256> {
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

impl Service {
    /// The keys from a shared store, of which the first signs. It fails while they are awaited.
    #[cfg(feature = "replicas")]
    pub(super) fn shared_secrets(&self) -> Result<Vec<Secret>, Failure> {
        self.replica().map_or(Ok(Vec::new()), |replica| replica.shared_secrets())
    }

    /// The `requestState` that carries a call's answers to its next round: expiry, answers and a tag.
    ///
    /// It is signed and not encrypted, as it holds only what the client itself has said. The tag and the expiry
    /// prevent tampering and replay (2026-07-28, Multi Round-Trip Requests, "Server Requirements").
    pub(super) fn seal(&self, caller: &Caller, request: &Request) -> String {
        let expiry = (self.0.unix_time)().saturating_add(self.limits().input_timeout);
        let mut state = Vec::from(expiry.as_secs().to_be_bytes());
        request.answers.write(&mut state);
        let secret = &self.0.state_secret;
        #[cfg(feature = "replicas")]
        let shared = self.shared_secrets().unwrap_or_default();
        #[cfg(feature = "replicas")]
        let secret = shared.first().unwrap_or(secret);
        let tag = secret.state_mac(&state, caller, request).finalize().into_bytes();
        state.extend_from_slice(&tag);
        URL_SAFE_NO_PAD.encode(state)
    }

    /// Adds the answers of earlier rounds to a request. They go before the latest, which cannot undo them.
    pub(super) fn unseal(&self, caller: &Caller, request: &mut Request) -> Result<(), Failure> {
        let Some(state) = request.params().get("requestState").filter(|state| !state.is_null()) else {
            return Ok(());
        };
        let invalid = || {
            Failure::invalid_params(
                "requestState was not made for this caller and request, or by a replica with this state key",
            )
        };
        let state =
            state.to_str().and_then(|text| URL_SAFE_NO_PAD.decode(&*text).ok()).ok_or_else(invalid)?;
        let (payload, tag) = state.split_last_chunk::<TAG_LENGTH>().ok_or_else(invalid)?;
        let has_signed =
            |secret: &Secret| secret.state_mac(payload, caller, request).verify_slice(tag).is_ok();
        let is_signed = has_signed(&self.0.state_secret);
        #[cfg(feature = "router")]
        let is_signed = is_signed
            || self
                .0
                .options
                .accepted_state_keys
                .iter()
                .flat_map(|key| Secret::new(key))
                .any(|it| has_signed(&it));
        #[cfg(feature = "replicas")]
        let is_signed = is_signed || self.shared_secrets()?.iter().any(has_signed);
        if !is_signed {
            return Err(invalid());
        }
        let (expiry, answers) = payload.split_first_chunk().ok_or_else(invalid)?;
        if (self.0.unix_time)().as_secs() > u64::from_be_bytes(*expiry) {
            return Err(Failure::invalid_params("requestState has expired; start the call again"));
        }
        let earlier =
            Json::parse(answers.to_vec()).ok().and_then(|json| json.to_object()).ok_or_else(invalid)?;
        let mut seen = alloc::collections::BTreeSet::new();
        let all = earlier.iter().chain(request.answers.iter()).filter(|(key, _)| seen.insert(*key));
        request.answers = all.map(|(key, answer)| (String::from(key), answer.clone())).collect();
        Ok(())
    }
}

#[cfg(feature = "dpop")]
impl Service {
    pub(in crate::server) fn unix_time(&self) -> core::time::Duration {
        (self.0.unix_time)()
    }

    /// The DPoP nonce of a period of time. Nobody can tell it ahead, and replicas with one state key agree on it.
    pub(in crate::server) fn nonce(&self, period: u64) -> String {
        let tag = self.0.state_secret.mac([b"nonce".as_slice(), &period.to_be_bytes()]).finalize();
        URL_SAFE_NO_PAD.encode(tag.into_bytes())
    }
}
