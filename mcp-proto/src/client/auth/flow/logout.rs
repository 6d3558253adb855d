//! Logging out: the grant leaves the store, and its tokens are revoked (RFC 7009).

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use super::issuer_request::IssuerRequest;
use super::provider::REVOCATION_ENDPOINT;
use super::{Flow, Next, Step};
use crate::base::secrets::Secrets;
use crate::client::auth::settings::ClientAuthentication;
use crate::client::auth::{OAuthResponse, failure, issuer};
use crate::{Error, Object};

/// What [`Request::log_out`](crate::client::Request::log_out) did.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Logout {
    was_logged_in: bool,
    why_not_revoked: Option<String>,
}

/// A logout whose grant has left the store.
pub(super) struct PendingLogout {
    /// The tokens that are yet to be revoked, from the last, each with its type.
    tokens: Vec<(String, &'static str)>,
    refusal: Option<Error>,
}

impl Logout {
    /// Whether the store held a login for the server.
    pub fn was_logged_in(&self) -> bool {
        self.was_logged_in
    }

    /// Why a copy of a token may still work, or `None` if all were revoked.
    pub fn why_not_revoked(&self) -> Option<&str> {
        self.why_not_revoked.as_deref()
    }
}

impl From<Object> for Logout {
    fn from(members: Object) -> Self {
        let was_logged_in = members.read("wasLoggedIn") == Some(true);
        Self { was_logged_in, why_not_revoked: members.read("whyNotRevoked") }
    }
}

impl Flow {
    /// The grant is removed first, so that no failure of the issuer keeps a person logged in.
    pub(super) fn forget_grant(&mut self, is_locked: bool, secrets: &mut Secrets) -> Next {
        let held = self.credentials.remove(&self.grant.server);
        let newest =
            self.unsaved.as_ref().filter(|unsaved| unsaved.replaces == held).map(|it| it.grant.clone());
        let Some(grant) = newest.or(held) else { return Next::Nothing };
        if !is_locked {
            return self.wait(Step::Lock, Next::Lock);
        }
        grant.mask_in(secrets);
        let is_own = self.oauth.client_id.as_ref() == Some(&grant.client.id)
            && self.oauth.issuer.as_ref().is_none_or(|pinned| issuer::is_same(pinned, &grant.issuer));
        if !is_own {
            self.oauth.authentication = ClientAuthentication::None;
        }
        self.grant = grant;
        self.wait(Step::Forget, Next::Save(self.credentials.clone(), None))
    }

    pub(super) fn on_forgotten(&mut self) -> Result<Next, Error> {
        let mut tokens = Vec::from([(self.grant.access_token.clone(), "access_token")]);
        tokens.extend(self.grant.refresh_token.clone().map(|token| (token, "refresh_token")));
        (self.unsaved, self.logout) = (None, Some(PendingLogout { tokens, refusal: None }));
        self.find_known_issuer()
    }

    pub(super) fn revoke_next(&mut self, secrets: &mut Secrets) -> Result<Next, Error> {
        if !self.provider.metadata.has(REVOCATION_ENDPOINT) {
            return Err(failure("the authorization server offers no revocation"));
        }
        let Some(logout) = &mut self.logout else { return Ok(Next::Nothing) };
        match logout.tokens.pop() {
            Some((token, hint)) => self.ask_issuer(IssuerRequest::Revoke(token, hint), secrets),
            None => logout.refusal.take().map_or(Ok(Next::Nothing), Err),
        }
    }

    pub(super) fn on_revoked(
        &mut self,
        token: String,
        hint: &'static str,
        reply: &OAuthResponse,
        secrets: &mut Secrets,
    ) -> Result<Next, Error> {
        let request = IssuerRequest::Revoke(token, hint);
        if self.switch_to_secret_in_form(&request, reply) {
            return self.ask_issuer(request, secrets);
        }
        // Revoking a refresh token may take its access token along, and some issuers then refuse that one.
        let follows_refresh_token = hint == "access_token" && self.grant.refresh_token.is_some();
        let is_revoked = match reply.error_code() {
            None => (200..300).contains(&reply.status),
            Some(code) => code == "invalid_token" && (follows_refresh_token || reply.status == 400),
        };
        if let Some(logout) = self.logout.as_mut().filter(|_| !is_revoked) {
            let what = format!("revoking the {} was refused", hint.replace('_', " "));
            logout.refusal.get_or_insert_with(|| reply.refusal(&what, secrets));
        }
        self.revoke_next(secrets)
    }

    /// Whether the grant has left the store.
    pub(in crate::client) fn is_revoking(&self) -> bool {
        self.logout.is_some()
    }

    /// The result of a logout that ended so, as [`Logout`] reads it.
    pub(in crate::client) fn logout_result(
        &self,
        failure: Option<Error>,
        secrets: &Secrets,
    ) -> Result<Object, Error> {
        let result = Object::new().with("wasLoggedIn", self.is_revoking());
        match failure {
            None => Ok(result),
            Some(error) if self.is_revoking() => {
                Ok(result.with("whyNotRevoked", secrets.mask(&error.to_string())))
            }
            Some(error) => Err(error),
        }
    }
}
