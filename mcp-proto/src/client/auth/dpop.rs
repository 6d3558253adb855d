//! DPoP (RFC 9449): which key a grant is bound to, and the proofs that show that the client has it.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::credentials::{Binding, Grant};
use super::failure;
use super::flow::{Flow, Step};
use super::token::IssuerRequest;
use crate::base::Shared;
use crate::client::HttpRequest;
#[cfg(feature = "dpop")]
use crate::codec::dpop::es256;
use crate::codec::dpop::{self, ALGORITHMS, PROOF_TYPE};
use crate::{Error, Instant, Json, Object, Remedy};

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
    algorithm: String,
    jwk: Object,
}

/// Makes the proofs of one key.
pub(in crate::client) struct Prover {
    public: PublicKey,
    /// Without it, the application signs.
    #[cfg(feature = "dpop")]
    private: Option<es256::PrivateKey>,
    seed: String,
    /// A moment, and the time since 1970 then.
    clock: (Instant, Duration),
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

impl Flow {
    /// `None` if the grant is not bound, or if this client does not have its key.
    pub(super) fn prover(&self, grant: &Grant) -> Option<Shared<Prover>> {
        let binding = grant.binding.as_ref()?;
        let public = self.oauth.dpop_key.clone().flatten();
        #[cfg(feature = "dpop")]
        let private = binding.secret.as_deref().filter(|_| public.is_none()).and_then(es256::PrivateKey::new);
        #[cfg(feature = "dpop")]
        let public = public.or(private.as_ref().map(public_half));
        Some(Shared::new(Prover {
            public: public.filter(|key| dpop::thumbprint(&key.jwk) == binding.thumbprint)?,
            #[cfg(feature = "dpop")]
            private,
            seed: self.random("proofs"),
            clock: (self.now, self.unix_time()),
        }))
    }

    /// For the request that the flow has just asked for, if that needs a proof (section 5).
    pub(in crate::client) fn prover_of_request(&self) -> Option<Shared<Prover>> {
        match &self.step {
            Step::Reply(
                IssuerRequest::Exchange(_) | IssuerRequest::DeviceCode | IssuerRequest::Revoke(..),
            ) => None,
            Step::Reply(_) => self.prover(&self.grant),
            _ => None,
        }
    }

    pub(super) fn lacks_key_of(&self, grant: &Grant) -> bool {
        grant.binding.is_some() && self.prover(grant).is_none()
    }

    /// Decides whether the new grant is bound, and to which key. A stored one keeps its key, as its refresh token may be
    /// bound too (section 5).
    pub(super) fn choose_binding(&mut self) -> Result<(), Error> {
        let stored =
            self.stored.as_ref().filter(|stored| !self.oauth.logs_in_again && !self.lacks_key_of(stored));
        self.grant.binding = stored.and_then(|stored| stored.binding.clone());
        let is_wanted = match self.oauth.dpop {
            _ if self.grant.binding.is_some() => return Ok(()),
            Policy::Never if self.need.challenge.is_dpop_only => {
                let words = "the server takes only tokens that are bound to a key; ask for one with `OAuth::with_dpop`";
                return Err(failure(words).with_remedy(Remedy::Dpop));
            }
            Policy::Never => false,
            #[cfg(feature = "dpop")]
            Policy::IfRequired => {
                self.need.challenge.is_dpop_only
                    || self.provider.resource.read(dpop::IS_REQUIRED) == Some(true)
            }
            Policy::Always => true,
        };
        if !is_wanted {
            return Ok(());
        }
        let (key, secret) = self.new_key().ok_or_else(|| failure("no DPoP key could be made"))?;
        // Both are known before a person logs in, or a refresh token is spent, for a token that could not be used.
        let algorithm = &key.algorithm;
        if !self.provider.lists(ALGORITHMS, algorithm) {
            return Err(failure(format!("the authorization server does not offer DPoP with {algorithm}")));
        }
        let of_server = self.provider.resource.read::<Vec<String>>(ALGORITHMS);
        if of_server.is_some_and(|listed| !listed.contains(algorithm)) {
            return Err(failure(format!("the server does not take DPoP proofs with {algorithm}")));
        }
        self.grant.binding = Some(Binding { thumbprint: dpop::thumbprint(&key.jwk), secret });
        Ok(())
    }

    /// The application's key, or else a new one with its secret.
    fn new_key(&self) -> Option<(PublicKey, Option<String>)> {
        #[cfg(feature = "dpop")]
        if self.oauth.dpop_key.is_none() {
            let secret = self.random("key");
            return Some((public_half(&es256::PrivateKey::new(&secret)?), Some(secret)));
        }
        Some((self.oauth.dpop_key.clone()??, None))
    }
}

#[cfg(feature = "dpop")]
fn public_half(key: &es256::PrivateKey) -> PublicKey {
    PublicKey { algorithm: es256::NAME.into(), jwk: key.public_key() }
}
