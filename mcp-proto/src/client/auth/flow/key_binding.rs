//! Whether a grant is bound to a DPoP key (RFC 9449), and to which.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::issuer_request::IssuerRequest;
use super::{Flow, Step};
use crate::base::Shared;
use crate::client::auth::credentials::{Grant, KeyBinding};
#[cfg(feature = "dpop")]
use crate::client::auth::dpop::public_half;
use crate::client::auth::dpop::{Policy, Prover, PublicKey};
use crate::client::auth::failure;
#[cfg(feature = "dpop")]
use crate::codec::dpop::es256;
use crate::codec::dpop::{self, ALGORITHMS};
use crate::{Error, Remedy};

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
        let challenge = &self.need.challenge;
        // A server that refuses even a refreshed token, and names only `Bearer`, would refuse a new bound one too.
        let starts_anew = self.oauth.logs_in_again
            || (self.need.skips_refresh && challenge.is_bearer_only && !challenge.lacks_scope);
        let stored = self.stored.as_ref().filter(|stored| !starts_anew && !self.lacks_key_of(stored));
        self.grant.binding = stored.and_then(|stored| stored.binding.clone());
        let is_required =
            challenge.is_dpop_only || self.provider.resource.read(dpop::IS_REQUIRED) == Some(true);
        let is_wanted = match self.oauth.dpop {
            _ if self.grant.binding.is_some() => return Ok(()),
            Policy::Never if is_required => {
                let words = "the server takes only tokens that are bound to a key; ask for one with `OAuth::with_dpop`";
                return Err(failure(words).with_remedy(Remedy::Dpop));
            }
            Policy::Never => false,
            #[cfg(feature = "dpop")]
            Policy::IfRequired => is_required,
            Policy::Always => true,
        };
        if !is_wanted {
            return Ok(());
        }
        let (key, secret) = self.new_key().ok_or_else(|| failure("no DPoP key could be made"))?;
        // Both are known before a person logs in for a token that could not be used.
        let algorithm = &key.algorithm;
        if !self.provider.lists(ALGORITHMS, algorithm) {
            return Err(failure(format!("the authorization server does not offer DPoP with {algorithm}")));
        }
        let of_server = self.provider.resource.read::<Vec<String>>(ALGORITHMS);
        if of_server.is_some_and(|listed| !listed.contains(algorithm)) {
            return Err(failure(format!("the server does not take DPoP proofs with {algorithm}")));
        }
        // The issuer may answer a proof with a bearer token (section 5), and the refresh token would then be spent in vain.
        self.need.skips_refresh = true;
        self.grant.binding = Some(KeyBinding { thumbprint: dpop::thumbprint(&key.jwk), secret });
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
