//! The `requestState` in which a stateless client holds a call's answers between rounds.

use alloc::string::String;
use alloc::vec::Vec;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::Mac;

use super::Service;
use super::caller::Caller;
use super::secret::Secret;
use crate::Json;
use crate::base::ToJson;
use crate::server::{Failure, Request};

const TAG_LENGTH: usize = 32;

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
    pub(super) fn sign_request_state(&self, caller: &Caller, request: &Request) -> String {
        let expiry = self.unix_time().saturating_add(self.limits().input_timeout);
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
    pub(super) fn restore_answers(&self, caller: &Caller, request: &mut Request) -> Result<(), Failure> {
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
        if self.unix_time().as_secs() > u64::from_be_bytes(*expiry) {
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
