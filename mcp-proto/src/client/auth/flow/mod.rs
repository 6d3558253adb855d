//! One attempt to get a token, from reading the store to writing it.
//!
//! The steps come in this order: `discovery`; `registration`; one of `login`, `device` and `identity`;
//! `issuer_request`; `token`. Each ends by saying what is needed [`Next`], and the HTTP binding provides it. The parent
//! module has a diagram.

mod device;
mod discovery;
mod identity;
mod issuer_request;
mod key_binding;
mod login;
mod logout;
mod provider;
mod registration;
mod scopes;
mod token;

use alloc::string::String;
use alloc::vec::Vec;
use core::mem;
use core::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use device::PendingDevice;
use discovery::Search;
use issuer_request::IssuerRequest;
use login::PendingLogin;
pub use logout::Logout;
use logout::PendingLogout;
use provider::Provider;
use sha2::{Digest, Sha256};

use super::credentials::{Grant, key};
use super::dpop::{Policy, Prover};
use super::settings::{ClientAuthentication, Mode};
use super::{
    Answer, Challenge, Credentials, DeviceCode, IdentityRequest, LoginRequest, OAuth, OAuthResponse, issuer,
};
use crate::base::Shared;
use crate::base::secrets::Secrets;
use crate::client::HttpRequest;
use crate::codec::Url;
use crate::{Error, ErrorKind, Instant, Object, Remedy};

/// Why a token is wanted, and how far to go for it.
#[derive(Default)]
pub(in crate::client) struct Need {
    pub(in crate::client) challenge: Challenge,
    /// The token that has expired or was refused.
    pub(in crate::client) spent: Option<String>,
    /// Whether a call waits that cannot go on without one, so that a person may be asked.
    pub(in crate::client) is_urgent: bool,
    pub(in crate::client) skips_refresh: bool,
    /// Whether the stored registration may be why the last attempt failed.
    pub(in crate::client) registers_again: bool,
    /// Whether a 401 or 403 started the flow.
    pub(in crate::client) was_refused: bool,
    /// Whether no token is wanted, only another try at storing the [`Unsaved`] grant.
    pub(in crate::client) only_saves: bool,
    /// Whether no token is wanted, and the stored ones are to be removed and revoked.
    pub(in crate::client) logs_out: bool,
}

/// What the flow needs before it can go on, or its result.
pub(in crate::client) enum Next {
    Lock,
    Fetch(HttpRequest),
    LogIn(LoginRequest),
    ShowCode(DeviceCode),
    Sleep(Instant),
    Sign(Object),
    Identify(IdentityRequest),
    /// With the token, if it is a new one.
    Save(Credentials, Option<Token>),
    Done(Token),
    /// There is no token, and no way to get one.
    Nothing,
}

#[derive(Clone)]
pub(in crate::client) struct Token {
    pub(in crate::client) value: String,
    pub(in crate::client) renew_at: Option<Instant>,
    pub(in crate::client) scopes: Vec<String>,
    pub(in crate::client) source: Source,
    /// Set if the token is bound to a key.
    pub(in crate::client) prover: Option<Shared<Prover>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::client) enum Source {
    Store,
    Refresh,
    /// A login, or the client's own credentials.
    Grant,
}

/// A grant that the store has not taken. It may hold the only refresh token that still works.
pub(in crate::client) struct Unsaved {
    grant: Grant,
    /// What the store held instead. Once that changes, someone has logged in or out, and this grant is dropped.
    replaces: Option<Grant>,
}

/// What the flow waits for.
enum Step {
    /// The store is read without a lock, which is enough if it has a good token.
    Read,
    /// The store is locked and read, so that no other client spends the same refresh token.
    Lock,
    /// The [`Unsaved`] grant of an earlier flow is being written.
    SaveEarlier,
    ResourceMetadata(Search),
    IssuerMetadata(Search),
    IdentityProviderMetadata(Search),
    /// The application is getting the identity token.
    Identity,
    /// The store is being written unchanged, to show that it can take the next refresh token.
    TestStore(IssuerRequest),
    /// With the values of `scope` that are left to try.
    Registration(Vec<String>),
    /// A person is logging in.
    Browser(PendingLogin),
    /// The store was unlocked during the browser login.
    LockAgain(IssuerRequest),
    /// The application is showing the device code.
    ShowCode,
    /// The device flow waits out its interval.
    BetweenPolls,
    /// The store was unlocked during the device flow, which has brought its token.
    LockToSave,
    /// The application is signing the client's assertion for this request.
    Signature(IssuerRequest),
    /// This request was posted.
    Reply(IssuerRequest),
    /// The new grant is being written.
    Save(Token),
    /// The store is being written without the grant.
    Forget,
}

pub(in crate::client) struct Flow {
    pub(in crate::client) need: Need,
    /// It is handed from one flow to the next.
    pub(in crate::client) unsaved: Option<Unsaved>,
    oauth: OAuth,
    server: Url,
    client_name: String,
    step: Step,
    now: Instant,
    /// A moment, and the time since 1970 then.
    clock: (Instant, Duration),
    entropy: [u8; 32],
    credentials: Credentials,
    stored: Option<Grant>,
    /// The grant that this flow is filling in.
    grant: Grant,
    provider: Provider,
    /// What was found out about an enterprise's identity provider, and how it wants the secret if not as it lists.
    idp: Provider,
    idp_method: Option<String>,
    device: Option<PendingDevice>,
    logout: Option<PendingLogout>,
    /// How many were signed, so that each has an id of its own.
    assertions: u64,
    registers_without_refresh: bool,
    /// How many replies in a row have asked for another nonce.
    nonce_demands: u8,
}

impl Flow {
    /// A flow that waits for the store: locked, or only read in the hope of a token that is still good.
    pub(in crate::client) fn new(
        oauth: OAuth,
        configured: &Url,
        server: Url,
        name: &str,
        need: Need,
        locks: bool,
    ) -> Self {
        Self {
            need,
            unsaved: None,
            oauth,
            server,
            client_name: name.into(),
            step: if locks { Step::Lock } else { Step::Read },
            now: Instant::ZERO,
            clock: Default::default(),
            entropy: [0; 32],
            credentials: Credentials::new(),
            stored: None,
            grant: Grant { server: key(configured), ..Grant::default() },
            provider: Provider::default(),
            idp: Provider::default(),
            idp_method: None,
            device: None,
            logout: None,
            assertions: 0,
            registers_without_refresh: false,
            nonce_demands: 0,
        }
    }

    pub(in crate::client) fn waits_for_person(&self) -> bool {
        matches!(self.step, Step::Browser(_)) || self.device.is_some()
    }

    /// Whether stopping now could lose a person's login. The client's own credentials can be used again.
    pub(in crate::client) fn is_committed(&self) -> bool {
        match &self.step {
            Step::Reply(request) => matches!(request, IssuerRequest::Code { .. } | IssuerRequest::Refresh(_)),
            Step::Lock => self.unsaved.is_some(),
            Step::SaveEarlier | Step::LockToSave | Step::Save(_) => true,
            _ => false,
        }
    }

    /// The subject of an error message.
    fn activity(&self) -> &'static str {
        match self.step {
            Step::Read | Step::Lock | Step::LockAgain(_) | Step::LockToSave => "reading the credential store",
            Step::ResourceMetadata(_) => "fetching the server's resource metadata",
            Step::IssuerMetadata(_) => "fetching the authorization server's metadata",
            Step::IdentityProviderMetadata(_) => "fetching the identity provider's metadata",
            Step::Identity => "getting the identity token",
            Step::Reply(IssuerRequest::Exchange(_)) => "asking the identity provider for a grant",
            Step::Registration(_) => "registering with the authorization server",
            Step::Browser(_) | Step::ShowCode | Step::BetweenPolls => "logging in",
            Step::Signature(_) => "signing the client's assertion",
            Step::Reply(IssuerRequest::DeviceCode) => "asking for a device code",
            Step::Reply(IssuerRequest::Revoke(..)) => "revoking a token",
            Step::Reply(_) => "asking for a token",
            Step::SaveEarlier | Step::TestStore(_) | Step::Save(_) | Step::Forget => {
                "writing the credential store"
            }
        }
    }

    pub(in crate::client) fn on_answer(
        &mut self,
        now: Instant,
        answer: Answer,
        secrets: &mut Secrets,
    ) -> Result<Next, Error> {
        self.now = now;
        match (mem::replace(&mut self.step, Step::Lock), answer) {
            (step, Answer::Stored { credentials, unix_time, entropy }) => {
                (self.credentials, self.clock, self.entropy) = (credentials, (now, unix_time), entropy);
                match step {
                    Step::LockAgain(request) => self.ask_issuer(request, secrets),
                    Step::LockToSave => Ok(self.save(Source::Grant)),
                    Step::Read | Step::Lock if self.need.logs_out => {
                        Ok(self.forget_grant(matches!(step, Step::Lock), secrets))
                    }
                    Step::Read | Step::Lock => self.on_stored(matches!(step, Step::Lock), secrets),
                    _ => Err(mismatch()),
                }
            }
            (Step::Browser(login), Answer::Redirected(url)) => self.on_redirected(login, &url, secrets),
            (Step::Signature(request), Answer::Signed(jwt)) => self.post_to_issuer(request, &jwt, secrets),
            (Step::Identity, Answer::Identified(token)) => self.on_identity(&token, secrets),
            (Step::TestStore(request), Answer::Saved) => self.ask_issuer(request, secrets),
            (Step::ShowCode, Answer::Shown) => self.pause_polling(|interval| interval),
            (Step::Forget, Answer::Saved) => self.on_forgotten(),
            (Step::SaveEarlier, Answer::Saved) => {
                self.unsaved = None;
                self.on_stored(true, secrets)
            }
            (Step::Save(token), Answer::Saved) => {
                self.unsaved = None;
                Ok(Next::Done(token))
            }
            _ => Err(mismatch()),
        }
    }

    pub(in crate::client) fn on_reply(
        &mut self,
        now: Instant,
        reply: &OAuthResponse,
        secrets: &mut Secrets,
    ) -> Result<Next, Error> {
        self.now = now;
        self.nonce_demands = if reply.lacks_nonce() { self.nonce_demands.saturating_add(1) } else { 0 };
        match mem::replace(&mut self.step, Step::Lock) {
            Step::ResourceMetadata(search) => self.on_resource_metadata(search, reply, secrets),
            Step::IssuerMetadata(search) => self.on_issuer_metadata(search, reply, secrets),
            Step::IdentityProviderMetadata(search) => {
                self.on_identity_provider_metadata(search, reply, secrets)
            }
            Step::Reply(exchange @ IssuerRequest::Exchange(_)) => self.on_exchanged(exchange, reply, secrets),
            Step::Registration(other_scopes) => self.on_registered(other_scopes, reply, secrets),
            Step::Reply(IssuerRequest::DeviceCode) => self.on_device_code(reply, secrets),
            Step::Reply(poll @ IssuerRequest::DevicePoll(_)) => self.on_polled(&poll, reply, secrets),
            Step::Reply(IssuerRequest::Revoke(token, hint)) => self.on_revoked(token, hint, reply, secrets),
            Step::Reply(request) => self.on_token(&request, reply, secrets),
            _ => Err(mismatch()),
        }
    }

    /// The request brought no response.
    pub(in crate::client) fn on_unanswered(&mut self, now: Instant, error: Error) -> Result<Next, Error> {
        self.now = now;
        match self.step {
            Step::Reply(IssuerRequest::DevicePoll(_)) => self.on_poll_unanswered(),
            _ => Err(self.failed(error)),
        }
    }

    /// The step has had all its time.
    pub(in crate::client) fn on_deadline(
        &mut self,
        now: Instant,
        secrets: &mut Secrets,
    ) -> Result<Next, Error> {
        self.now = now;
        match self.step {
            Step::BetweenPolls => self.poll_for_token(secrets),
            Step::Reply(IssuerRequest::DevicePoll(_)) => self.on_poll_unanswered(),
            _ => Err(Error::new(ErrorKind::Timeout, alloc::format!("{} timed out", self.activity()))),
        }
    }

    pub(in crate::client) fn failed(&self, error: Error) -> Error {
        error.reworded(|why| alloc::format!("{} failed: {why}", self.activity()))
    }

    fn on_stored(&mut self, is_locked: bool, secrets: &mut Secrets) -> Result<Next, Error> {
        let held = self.credentials.get(&self.grant.server);
        self.unsaved.take_if(|unsaved| unsaved.replaces != held);
        if let Some(unsaved) = &self.unsaved {
            self.credentials.put(&unsaved.grant);
            return Ok(self.wait(Step::SaveEarlier, Next::Save(self.credentials.clone(), None)));
        }
        if self.need.only_saves {
            return Ok(Next::Nothing);
        }
        // A client that needs no login must not take a person's token for its own, and no client another identity's.
        let id = self.oauth.client_id().or(self.oauth.needs_no_login().then_some(""));
        let id = id.filter(|_| !self.oauth.accepts_any_client);
        self.stored = held.filter(|grant| {
            id.is_none_or(|id| id == grant.client.id)
                && grant.identity == self.identity_source()
                && self.oauth.issuer.as_ref().is_none_or(|pinned| issuer::is_same(pinned, &grant.issuer))
        });
        let mut can_renew = self.oauth.needs_no_login() && (self.need.is_urgent || self.stored.is_some());
        if let Some(grant) = &self.stored {
            grant.mask_in(secrets);
            let lacks_key = self.lacks_key_of(grant);
            if lacks_key && self.oauth.mode == Mode::Stored {
                let words =
                    "the stored login is bound to a DPoP key that this client does not have or cannot use";
                return Err(super::failure(words).with_remedy(Remedy::Login));
            }
            let fits_dpop = !lacks_key && (self.oauth.dpop != Policy::Always || grant.binding.is_some());
            self.need.skips_refresh |= !fits_dpop;
            can_renew |= grant.refresh_token.is_some() && !self.need.skips_refresh;
            let (token, challenge) = (self.token(grant, Source::Store), &self.need.challenge);
            let is_due = token.renew_at.is_some_and(|at| at <= self.now);
            let has_scopes =
                !challenge.lacks_scope || challenge.scopes.iter().all(|it| grant.scopes.contains(it));
            let is_spent = self.oauth.logs_in_again || self.need.spent.as_ref() == Some(&token.value);
            // Another client may have done the work while we waited for the lock.
            if !is_spent && fits_dpop && has_scopes && !(is_due && can_renew) {
                return Ok(Next::Done(token));
            }
        }
        if !can_renew && !self.may_log_in() {
            return Ok(Next::Nothing);
        }
        if is_locked { self.discover() } else { Ok(self.wait(Step::Lock, Next::Lock)) }
    }

    /// Picks the grant type, now that the issuer is known. A client id is valid with one issuer only (2026-07-28
    /// basic/authorization/client-registration, "Authorization Server Binding"), unless it is a metadata document's URL.
    fn on_discovered(&mut self, secrets: &mut Secrets) -> Result<Next, Error> {
        let has_moved = |stored: &Grant| !issuer::is_same(&stored.issuer, &self.grant.issuer);
        if self.oauth.client_id.as_ref().is_some_and(|id| !self.is_document_url(id))
            && let Some(stored) = self.stored.as_ref().filter(|stored| has_moved(stored))
        {
            let (old, new) = (&stored.issuer, &self.grant.issuer);
            return Err(super::failure(alloc::format!(
                "the client id belongs to {old:?}, and the server now names {new:?}; log out if that is right"
            )));
        }
        self.stored.take_if(|it| has_moved(it) || it.resource != self.grant.resource);
        self.choose_scopes();
        self.choose_binding()?;
        if self.oauth.needs_no_login() {
            self.grant.client.id = self.oauth.client_id.clone().unwrap_or_default();
            return match self.oauth.mode {
                Mode::ClientCredentials => self.ask_issuer(IssuerRequest::ClientCredentials, secrets),
                _ => self.begin_identity_grant(),
            };
        }
        match self.stored.clone().filter(|_| !self.need.skips_refresh) {
            Some(Grant { refresh_token: Some(token), client, scopes, .. }) => {
                (self.grant.client, self.grant.scopes) = (client, scopes);
                // A refresh token may work only once (OAuth 2.1 section 4.3.1), so it is not spent unless
                // its successor can be kept.
                let save = Next::Save(self.credentials.clone(), None);
                Ok(self.wait(Step::TestStore(IssuerRequest::Refresh(token)), save))
            }
            _ if self.may_log_in() => self.choose_client_id(secrets),
            _ => Ok(Next::Nothing),
        }
    }

    fn is_document_url(&self, client_id: &str) -> bool {
        client_id.starts_with("https://")
            && self.oauth.authentication == ClientAuthentication::None
            && self.provider.supports(provider::TAKES_DOCUMENTS)
    }

    fn may_log_in(&self) -> bool {
        self.need.is_urgent && self.oauth.mode == Mode::Login
    }

    fn client_secret(&self) -> Option<&str> {
        let is_own = self.oauth.client_id.as_ref() == Some(&self.grant.client.id);
        match &self.oauth.authentication {
            ClientAuthentication::Secret(secret) if is_own => Some(secret),
            _ => self.grant.client.secret.as_deref(),
        }
    }

    fn token(&self, grant: &Grant, source: Source) -> Token {
        let left = grant.renew_at.map(|at| Duration::from_millis(at).saturating_sub(self.unix_time()));
        let (value, scopes) = (grant.access_token.clone(), grant.scopes.clone());
        Token {
            value,
            renew_at: left.map(|left| self.now + left),
            scopes,
            source,
            prover: self.prover(grant),
        }
    }

    /// Notes what the flow now waits for, and gives `next` back.
    fn wait(&mut self, step: Step, next: Next) -> Next {
        self.step = step;
        next
    }

    fn unix_time(&self) -> Duration {
        self.clock.1.saturating_add(self.now - self.clock.0)
    }

    /// A random string. Those for different purposes are independent of each other.
    fn random(&self, purpose: &str) -> String {
        URL_SAFE_NO_PAD.encode(Sha256::new().chain_update(purpose).chain_update(self.entropy).finalize())
    }
}

fn mismatch() -> Error {
    Error::new(ErrorKind::Invalid, "the answer does not fit the authorization step that was asked for")
}
