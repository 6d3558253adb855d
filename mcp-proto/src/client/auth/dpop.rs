//! DPoP (RFC 9449): the client's key, and the proofs that show that the client has it.

use alloc::format;
use alloc::string::String;
use core::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use crate::client::HttpRequest;
#[cfg(feature = "dpop")]
use crate::codec::dpop::es256;
use crate::codec::dpop::{self, PROOF_TYPE};
use crate::{Instant, Json, Object};

/// When a client asks for bound tokens.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Policy {
    Never,
    #[cfg(feature = "dpop")]
    IfRequired,
    Always,
}

/// The public half of a key, and the algorithm that it signs with.
#[derive(Clone)]
pub(super) struct PublicKey {
    pub(super) algorithm: String,
    pub(super) jwk: Object,
}

/// Makes the proofs of one key.
pub(in crate::client) struct Prover {
    pub(super) public: PublicKey,
    /// Without it, the application signs.
    #[cfg(feature = "dpop")]
    pub(super) private: Option<es256::PrivateKey>,
    pub(super) seed: String,
    /// A moment, and the time since 1970 then.
    pub(super) clock: (Instant, Duration),
}

impl PublicKey {
    /// `None` unless both are fit for a proof (section 4.2).
    pub(super) fn new(algorithm: &str, jwk: &Json) -> Option<Self> {
        let is_asymmetric = !algorithm.is_empty() && algorithm != "none" && !algorithm.starts_with("HS");
        Some(Self { algorithm: algorithm.into(), jwk: dpop::public_key(&jwk.to_object()?)? })
            .filter(|_| is_asymmetric)
    }
}

impl Prover {
    /// Gives a request its proof (section 4.2). `serial` differs from one to the next.
    pub(in crate::client) fn prove(
        &self,
        request: &mut HttpRequest,
        now: Instant,
        serial: u64,
        token: Option<&str>,
        nonce: Option<&str>,
    ) {
        let PublicKey { algorithm, jwk } = &self.public;
        let header = Object::new().with("typ", PROOF_TYPE).with("alg", &**algorithm).with("jwk", jwk.clone());
        let mut claims = Object::new()
            .with("jti", dpop::hash(format!("{} {serial}", self.seed)))
            .with("htm", request.method)
            .with("htu", format!("{}{}", request.url.origin(), request.url.path()))
            .with("iat", self.clock.1.saturating_add(now - self.clock.0).as_secs());
        if let Some(token) = token {
            claims.insert("ath", dpop::hash(token));
        }
        if let Some(nonce) = nonce {
            claims.insert("nonce", nonce);
        }
        let parts = [header, claims].map(|part| URL_SAFE_NO_PAD.encode(Json::from(part).as_bytes()));
        request.unsigned_proof = Some(parts.join("."));
        #[cfg(feature = "dpop")]
        if let Some(signature) =
            self.private.as_ref().zip(request.proof_to_sign()).map(|(key, text)| key.sign(text))
        {
            request.add_proof_signature(signature.as_ref());
        }
    }
}

#[cfg(feature = "dpop")]
pub(super) fn public_half(key: &es256::PrivateKey) -> PublicKey {
    PublicKey { algorithm: es256::NAME.into(), jwk: key.public_key() }
}
