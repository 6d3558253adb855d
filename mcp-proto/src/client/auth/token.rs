//! The token endpoint.

use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use super::flow::{Flow, Next, Source, Step, Unsaved};
use super::settings::ClientAuthentication;
use super::{OAuthResponse, failure, wire};
use crate::client::http::basic_authorization;
use crate::client::secrets::Secrets;
use crate::codec::{header, percent_encode};
use crate::{Error, Object};

pub(super) const METHODS: &str = "token_endpoint_auth_methods_supported";
pub(super) const BASIC: &str = "client_secret_basic";
pub(super) const POST: &str = "client_secret_post";
pub(super) const PUBLIC: &str = "none";

const ASSERTION_TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
const ASSERTION_SECONDS: u64 = 300;
/// How long before its expiry a token is replaced, unless that is more than a quarter of its life.
const MARGIN: Duration = Duration::from_secs(30);

/// What is traded for a token.
pub(super) enum TokenRequest {
    Code { code: String, verifier: String },
    Refresh(String),
    ClientCredentials,
}

impl Flow {
    pub(super) fn ask_for_token(
        &mut self,
        token_request: TokenRequest,
        secrets: &mut Secrets,
    ) -> Result<Next, Error> {
        if self.oauth.authentication != ClientAuthentication::Assertion
            || self.grant.client.redirect_uri.is_some()
        {
            return self.post_for_token(token_request, "", secrets);
        }
        let (id, now) = (&*self.grant.client.id, self.unix_time().as_secs());
        // The audience is the issuer: its metadata could claim another's token endpoint as its own.
        let claims = Object::new()
            .with("iss", id)
            .with("sub", id)
            .with("aud", &*self.grant.issuer)
            .with("iat", now)
            .with("exp", now.saturating_add(ASSERTION_SECONDS))
            .with("jti", self.random("assertion"));
        Ok(self.wait(Step::Signature(token_request), Next::Sign(claims)))
    }

    pub(super) fn post_for_token(
        &mut self,
        token_request: TokenRequest,
        assertion: &str,
        secrets: &mut Secrets,
    ) -> Result<Next, Error> {
        let (id, scopes) = (&*self.grant.client.id, self.grant.scopes.join(" "));
        let mut pairs = match &token_request {
            TokenRequest::Code { code, verifier } => Vec::from([
                ("grant_type", "authorization_code"),
                ("code", code),
                ("code_verifier", verifier),
                ("redirect_uri", self.oauth.redirect_uri().unwrap_or_default()),
            ]),
            TokenRequest::Refresh(token) => {
                Vec::from([("grant_type", "refresh_token"), ("refresh_token", token)])
            }
            TokenRequest::ClientCredentials => {
                Vec::from([("grant_type", "client_credentials"), ("scope", &scopes)])
            }
        };
        // RFC 8707, required by 2026-07-28 basic/authorization, "Resource Parameter Implementation".
        pairs.push(("resource", &self.grant.resource));

        let secret = self.client_secret().unwrap_or_default();
        let mut authorization = None;
        match self.secret_method() {
            _ if !assertion.is_empty() => pairs.extend([
                ("client_id", id),
                ("client_assertion_type", ASSERTION_TYPE),
                ("client_assertion", assertion),
            ]),
            BASIC => authorization = Some(basic_authorization(&percent_encode(id), &percent_encode(secret))),
            POST => pairs.extend([("client_id", id), ("client_secret", secret)]),
            _ => pairs.push(("client_id", id)),
        }
        let basic = authorization.as_deref().and_then(|value| value.strip_prefix("Basic "));
        for secret in [secret, assertion].into_iter().chain(basic) {
            secrets.learn(secret);
        }

        let url = self.endpoint("token_endpoint")?;
        let mut request = wire::post(url, "application/x-www-form-urlencoded", wire::form(&pairs));
        if let Some(value) = authorization {
            request.headers.push(header::AUTHORIZATION, value);
        }
        Ok(self.wait(Step::Token(token_request), Next::Fetch(request)))
    }

    /// How the client's secret is sent: as registered, or else as the issuer prefers.
    fn secret_method(&self) -> &'static str {
        if self.client_secret().is_none() {
            return PUBLIC;
        }
        let mut all = [BASIC, POST, PUBLIC].into_iter();
        let registered = all.clone().find(|method| self.grant.client.method.as_deref() == Some(method));
        registered.or_else(|| all.find(|method| self.provider.lists(METHODS, method))).unwrap_or(BASIC)
    }

    pub(super) fn on_token(
        &mut self,
        token_request: &TokenRequest,
        reply: &OAuthResponse,
        secrets: &mut Secrets,
    ) -> Result<Next, Error> {
        let spent = if let TokenRequest::Refresh(token) = token_request { Some(token) } else { None };
        let Some((members, token)) =
            reply.success().and_then(|it| Some((it, it.read::<String>("access_token")?)))
        else {
            if spent.is_some() && !reply.is_transient() && self.may_log_in() {
                self.need.registers_again |= reply.error_code().as_deref() != Some("invalid_grant");
                self.choose_scopes();
                return self.identify();
            }
            let what = if spent.is_some() { "the login could not be renewed" } else { "no token was given" };
            return Err(reply.refusal(what, secrets));
        };
        if members.read::<String>("token_type").is_some_and(|kind| !kind.eq_ignore_ascii_case("bearer")) {
            return Err(failure("the authorization server gave a token that is no bearer token"));
        }
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(failure("the authorization server gave a token that cannot go in a header"));
        }
        let rotated = members.read::<String>("refresh_token").filter(|token| !token.is_empty());
        if let Some(rotated) = &rotated {
            secrets.learn(rotated);
        }
        secrets.learn(&token);
        let seconds =
            members.read("expires_in").or_else(|| members.read::<String>("expires_in")?.parse().ok());
        self.grant.renew_at = seconds.map(Duration::from_secs).map(|life| {
            let at = self.unix_time().saturating_add(life - MARGIN.min(life / 4));
            at.as_millis().try_into().unwrap_or(u64::MAX)
        });
        (self.grant.access_token, self.grant.refresh_token) = (token, rotated.or(spent.cloned()));

        if self.grant.refresh_token.is_some() {
            let replaces = self.credentials.get(&self.grant.server);
            self.unsaved = Some(Unsaved { grant: self.grant.clone(), replaces });
        }
        self.credentials.put(&self.grant);
        let token = self.token(&self.grant, if spent.is_some() { Source::Refresh } else { Source::Grant });
        let save = Next::Save(core::mem::take(&mut self.credentials), Some(token.clone()));
        Ok(self.wait(Step::Save(token), save))
    }
}
