//! Tokens that are bound to a key (RFC 9449, and the extension "DPoP Profile for MCP").
//!
//! A request's proof is checked before its token. Once the verifier has named the token's key, the two are compared and the
//! proof is remembered, so only callers with a good token take up memory.

mod proof;
mod replays;

use alloc::format;
use alloc::string::String;
use alloc::sync::{Arc, Weak};
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

use self::proof::{Proof, normal_url};
use self::replays::{Seen, SeenProofs};
use super::ProtectedResource;
use crate::codec::dpop::{self, INVALID_PROOF, NONCE_HEADER, PROOF_HEADER, USE_NONCE, es256};
use crate::codec::header;
use crate::codec::http1::{RequestHead, list};
use crate::server::service::paths::same_path;
use crate::server::service::{Core, Service};
use crate::server::sync::{Mutex, OnceLock};
use crate::server::{HttpResponse, Principal};
use crate::{Json, Object};

/// The extension's bound ("MCP Server Validation").
const WIDEST_WINDOW: Duration = Duration::from_secs(300);

/// How a server checks DPoP proofs, which must be signed with ES256. See [`ProtectedResource::with_dpop`].
#[must_use]
pub struct Dpop {
    is_required: bool,
    uses_nonces: bool,
    window: Duration,
    replay_limit: usize,
    public_urls: Vec<String>,
    seen: Mutex<SeenProofs>,
    /// It has the calendar and the key for nonces.
    service: OnceLock<Weak<Core>>,
}

/// The thumbprint among a principal's data.
struct BoundKey(String);

impl Principal {
    /// Says that the caller's token is bound to the key with this thumbprint, its `cnf.jkt`. If the verifier of
    /// `with_oauth` returns this principal, the request passes only with a DPoP proof of that key. Anywhere else, as in
    /// `with_authentication`, it has no effect.
    #[must_use]
    pub fn with_bound_key(self, thumbprint: impl Into<String>) -> Self {
        self.with_data(BoundKey(thumbprint.into()))
    }
}

impl Dpop {
    /// Takes only tokens that are bound to a key.
    pub fn required() -> Self {
        Self { is_required: true, ..Self::optional() }
    }

    /// Takes bearer tokens too, unless they are bound to a key.
    pub fn optional() -> Self {
        Self {
            is_required: false,
            uses_nonces: false,
            window: WIDEST_WINDOW,
            replay_limit: 100_000,
            public_urls: Vec::new(),
            seen: Mutex::default(),
            service: OnceLock::new(),
        }
    }

    /// Demands a recent nonce in each proof, so that none can be made far ahead. It costs a client one more request in every
    /// one or two windows. Replicas must share the [state key](crate::server::ServerOptions::with_state_key).
    pub fn with_nonces(self) -> Self {
        Self { uses_nonces: true, ..self }
    }

    /// How far a proof's date may lie from the server's, either way: from 1 second to the default of 5 minutes.
    pub fn with_window(self, window: Duration) -> Self {
        Self { window, ..self }
    }

    /// How many proofs are remembered so that none is taken twice. The default is 100,000. Past it, a proof that is no newer
    /// than one which was forgotten is refused.
    pub fn with_replay_limit(self, replay_limit: usize) -> Self {
        Self { replay_limit, ..self }
    }

    /// Takes proofs for this URL besides the resource's: that of the endpoint, or the part before the paths that the
    /// service sees. Each use adds one.
    pub fn with_public_url(mut self, url: impl Into<String>) -> Self {
        self.public_urls.push(url.into());
        self
    }

    pub(crate) fn attach(&self, core: &Arc<Core>) {
        self.service.get_or_init(|| Arc::downgrade(core));
    }

    pub(super) fn mistake(&self) -> Option<String> {
        if !(Duration::from_secs(1)..=WIDEST_WINDOW).contains(&self.window) {
            return Some("the window for DPoP proofs must be from 1 second to 5 minutes".into());
        }
        if self.replay_limit == 0 {
            return Some("the limit of remembered DPoP proofs must be above zero".into());
        }
        let wrong =
            self.public_urls.iter().find(|url| normal_url(url).is_none_or(|url| url.query().is_some()))?;
        Some(format!("the public URL {wrong:?} must be on HTTP or HTTPS, with no query"))
    }

    pub(super) fn describe(&self, metadata: &mut Object) {
        metadata.insert(dpop::ALGORITHMS, Json::of(&[es256::NAME][..]));
        if self.is_required {
            metadata.insert(dpop::IS_REQUIRED, true);
            // RFC 9728 section 2.
            metadata.insert("bearer_methods_supported", Json::literal("[]"));
        }
    }

    /// The challenges that go with a `Bearer` one, which they repeat ("WWW-Authenticate Challenge").
    pub(super) fn challenges(&self, bearer: String, error: &str) -> String {
        let own = format!(r#"DPoP{}, algs="{}""#, bearer.trim_start_matches("Bearer"), es256::NAME);
        if self.is_required || [INVALID_PROOF, USE_NONCE].contains(&error) {
            own
        } else {
            format!("{bearer}, {own}")
        }
    }

    fn service(&self) -> Result<Service, HttpResponse> {
        let core = self.service.get().and_then(|core| core.upgrade());
        core.map(Service).ok_or_else(|| HttpResponse::refusal(503, "the service has stopped"))
    }

    /// Whether a proof is for the URL of this request. That comes from the settings: behind a proxy the request does not
    /// show it, and whoever brings a proof that was made for another server also chooses `Host`.
    fn is_for_request_url(
        &self,
        service: &Service,
        resource: &str,
        head: &RequestHead,
        proof: &Proof,
    ) -> bool {
        let path = head.path();
        let is_endpoint =
            path == "/" || service.0.options.path.as_ref().is_some_and(|ours| same_path(ours, path));
        let mut bases = self.public_urls.iter().map(String::as_str).chain([resource]).filter_map(normal_url);
        bases.any(|base| {
            let is_named = |path: &str| same_path(path, proof.url.path());
            base.origin() == proof.url.origin()
                && (is_named(path)
                    || is_named(&format!("{}{path}", base.path().trim_end_matches('/')))
                    || (is_endpoint && is_named(base.path())))
        })
    }
}

impl ProtectedResource {
    /// Takes tokens that are bound to a key (DPoP, RFC 9449). The verifier must name each token's key with
    /// [`Principal::with_bound_key`].
    pub fn with_dpop(mut self, dpop: Dpop) -> Self {
        self.dpop = Some(dpop);
        self
    }

    /// A request's token, and its proof if the scheme is `DPoP` (section 4.3).
    pub(crate) fn token_and_proof<'a>(
        &self,
        head: &'a RequestHead,
    ) -> Result<(&'a str, Option<Proof>), HttpResponse> {
        let credentials = head.headers().get(header::AUTHORIZATION).and_then(|value| value.split_once(' '));
        let token = credentials
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("dpop"))
            .map(|(_, token)| token.trim());
        match (self.dpop.as_ref().filter(|_| !head.repeats_authorization()), token) {
            (Some(dpop), Some(token)) => Ok((token, Some(self.check_proof(dpop, head, token)?))),
            (Some(dpop), None) if dpop.is_required => {
                let error = if head.bearer_token().is_some() { "invalid_token" } else { "" };
                Err(self.challenge(401, error, "a token with a DPoP proof is needed", &[]))
            }
            _ => Ok((self.bearer_token(head)?, None)),
        }
    }

    fn check_proof(&self, dpop: &Dpop, head: &RequestHead, token: &str) -> Result<Proof, HttpResponse> {
        let invalid = |why: &str| self.challenge(401, INVALID_PROOF, why, &[]);
        let mut proofs = list(head.headers(), PROOF_HEADER);
        let (Some(Ok(jwt)), None) = (proofs.next().map(str::from_utf8), proofs.next()) else {
            return Err(invalid("the request must have one DPoP proof"));
        };
        let (proof, service) = (Proof::read(jwt).map_err(invalid)?, dpop.service()?);
        let (now, window) = (service.unix_time().as_secs(), dpop.window.as_secs());
        if proof.method != head.method() {
            return Err(invalid("the DPoP proof is for another method"));
        }
        if !dpop.is_for_request_url(&service, &self.resource, head, &proof) {
            return Err(invalid("the DPoP proof is for another URL; Dpop::with_public_url allows more"));
        }
        if proof.token_hash != dpop::hash(token) {
            return Err(invalid("the DPoP proof is for another token"));
        }
        if proof.issued_at.abs_diff(now) > window {
            return Err(invalid(&format!(
                "the DPoP proof's date is over {window} s from the server's; check the clocks"
            )));
        }
        // A replica whose clock is ahead may have given the next window's nonce.
        let period = now / window;
        let periods = [period, period.saturating_sub(1), period.saturating_add(1)];
        if dpop.uses_nonces && !periods.iter().any(|&it| proof.nonce == Some(service.nonce(it))) {
            return Err(self
                .challenge(401, USE_NONCE, "the DPoP proof needs the nonce of this response", &[])
                .with_header(NONCE_HEADER, service.nonce(period))
                .with_header("access-control-expose-headers", NONCE_HEADER)
                .with_header("cache-control", "no-store"));
        }
        Ok(proof)
    }

    /// Section 4.3, step 12, and section 7.2: a token that is bound never passes as a bearer token.
    pub(crate) fn check_binding(
        &self,
        principal: &Principal,
        proof: Option<Proof>,
    ) -> Result<(), HttpResponse> {
        let invalid = |why: &str| Err(self.challenge(401, "invalid_token", why, &[]));
        let (dpop, proof) = match (principal.data::<BoundKey>(), self.dpop.as_ref().zip(proof)) {
            (None, None) => return Ok(()),
            (Some(_), None) => return invalid("the token is bound to a key, and is no bearer token"),
            (None, Some(_)) => return invalid("the token is not bound to a key"),
            (Some(key), Some((_, proof))) if key.0 != proof.thumbprint => {
                return invalid("the token is bound to another key");
            }
            (Some(_), Some(both)) => both,
        };
        let oldest = dpop.service()?.unix_time().saturating_sub(dpop.window).as_secs();
        let proof = Seen::new(principal.id(), &proof.thumbprint, &proof.id, proof.issued_at);
        if dpop.seen.with(|seen| seen.admit(proof, oldest, dpop.replay_limit)) {
            return Ok(());
        }
        Err(self.challenge(401, INVALID_PROOF, "the DPoP proof was used before, or is too old to tell", &[]))
    }
}

impl fmt::Debug for Dpop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Dpop");
        fields
            .field("is_required", &self.is_required)
            .field("uses_nonces", &self.uses_nonces)
            .finish_non_exhaustive()
    }
}
