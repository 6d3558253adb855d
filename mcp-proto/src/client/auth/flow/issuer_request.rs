//! The requests in which the client shows who it is: their forms, and the secret or assertion that goes with them.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::provider::{
    BASIC, DEVICE_ENDPOINT, METHODS, POST, PUBLIC, Provider, REVOCATION_ENDPOINT, TOKEN_ENDPOINT,
};
use super::scopes::names_its_api;
use super::{Flow, Next, Step};
use crate::base::secrets::Secrets;
use crate::client::auth::settings::ClientAuthentication;
use crate::client::auth::{OAuthResponse, wire};
use crate::codec::{basic_authorization, header, percent_encode};
use crate::{Error, Object};

pub(super) const DEVICE_GRANT: &str = "urn:ietf:params:oauth:grant-type:device_code";
const JWT_GRANT: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const ASSERTION_TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
const ASSERTION_SECONDS: u64 = 300;

/// A form that the client posts to the authorization server, or for an exchange to the identity provider.
#[derive(Clone)]
pub(super) enum IssuerRequest {
    Code {
        code: String,
        verifier: String,
    },
    Refresh(String),
    ClientCredentials,
    /// The token of a person's sign-on.
    Exchange(String),
    JwtGrant(String),
    DeviceCode,
    DevicePoll(String),
    /// A token, and its `token_type_hint`.
    Revoke(String, &'static str),
}

/// Who the client is to the receiver of a form, and how it shows that.
struct Account<'a> {
    provider: &'a Provider,
    issuer: &'a str,
    id: &'a str,
    secret: Option<&'a str>,
    method: Option<&'a str>,
    signs: bool,
}

impl Account<'_> {
    /// How the client's secret is sent: as registered, or else as the issuer prefers.
    fn secret_method(&self) -> &'static str {
        if self.secret.is_none() {
            return PUBLIC;
        }
        let mut all = [BASIC, POST, PUBLIC].into_iter();
        let registered = all.clone().find(|method| self.method == Some(method));
        registered.or_else(|| all.find(|method| self.provider.lists(METHODS, method))).unwrap_or(BASIC)
    }
}

impl Flow {
    fn account_for(&self, request: &IssuerRequest) -> Account<'_> {
        match (request, self.identity_provider()) {
            (IssuerRequest::Exchange(_), Some(idp)) => Account {
                provider: &self.idp,
                issuer: &idp.issuer,
                id: &idp.client_id,
                secret: if let ClientAuthentication::Secret(secret) = &idp.authentication {
                    Some(secret)
                } else {
                    None
                },
                method: self.idp_method.as_deref(),
                signs: idp.authentication == ClientAuthentication::Assertion,
            },
            _ => Account {
                provider: &self.provider,
                issuer: self.grant.issuer_url(),
                id: &self.grant.client.id,
                secret: self.client_secret(),
                method: self.grant.client.method.as_deref(),
                signs: self.oauth.authentication == ClientAuthentication::Assertion
                    && self.grant.client.redirect_uri.is_none(),
            },
        }
    }

    pub(super) fn ask_issuer(
        &mut self,
        request: IssuerRequest,
        secrets: &mut Secrets,
    ) -> Result<Next, Error> {
        if !self.account_for(&request).signs {
            return self.post_to_issuer(request, "", secrets);
        }
        self.assertions += 1;
        let (Account { id, issuer, .. }, now) = (self.account_for(&request), self.unix_time().as_secs());
        // The audience is the issuer: its metadata could claim another's token endpoint as its own.
        let claims = Object::new()
            .with("iss", id)
            .with("sub", id)
            .with("aud", issuer)
            .with("iat", now)
            .with("exp", now.saturating_add(ASSERTION_SECONDS))
            .with("jti", self.random(&format!("assertion {}", self.assertions)));
        Ok(self.wait(Step::Signature(request), Next::Sign(claims)))
    }

    pub(super) fn post_to_issuer(
        &mut self,
        request: IssuerRequest,
        assertion: &str,
        secrets: &mut Secrets,
    ) -> Result<Next, Error> {
        let account = self.account_for(&request);
        let scopes = match request {
            IssuerRequest::DeviceCode => self.login_scopes().join(" "),
            _ => self.grant.scopes.join(" "),
        };
        let (endpoint, mut pairs) = self.form_of(&request, &scopes);

        let (id, secret) = (account.id, account.secret.unwrap_or_default());
        let mut authorization = None;
        match account.secret_method() {
            _ if !assertion.is_empty() => pairs.extend([
                ("client_id", id),
                ("client_assertion_type", ASSERTION_TYPE),
                ("client_assertion", assertion),
            ]),
            BASIC => {
                authorization = Some(basic_authorization(&percent_encode(id), &percent_encode(secret)));
                // Some issuers look for the id in the form at their other endpoints.
                pairs.extend((endpoint != TOKEN_ENDPOINT).then_some(("client_id", id)));
            }
            POST => pairs.extend([("client_id", id), ("client_secret", secret)]),
            _ => pairs.push(("client_id", id)),
        }
        let basic = authorization.as_deref().and_then(|value| value.strip_prefix("Basic "));
        for secret in [secret, assertion].into_iter().chain(basic) {
            secrets.learn(secret);
        }

        let url = self.endpoint_of(account.provider, endpoint)?;
        let mut post = wire::post(url, "application/x-www-form-urlencoded", wire::form(pairs));
        if let Some(value) = authorization {
            post.headers.push(header::AUTHORIZATION, value);
        }
        Ok(self.wait(Step::Reply(request), Next::Fetch(post)))
    }

    /// The member of the metadata that names the request's endpoint, and its form without the client's credentials.
    fn form_of<'a>(
        &'a self,
        request: &'a IssuerRequest,
        scopes: &'a str,
    ) -> (&'static str, Vec<(&'a str, &'a str)>) {
        let (mut endpoint, mut pairs) = (TOKEN_ENDPOINT, Vec::<(&str, &str)>::new());
        match request {
            IssuerRequest::Code { code, verifier } => pairs.extend([
                ("grant_type", "authorization_code"),
                ("code", code),
                ("code_verifier", verifier),
                ("redirect_uri", self.oauth.redirect_uri().unwrap_or_default()),
            ]),
            IssuerRequest::Refresh(token) => {
                pairs.extend([("grant_type", "refresh_token"), ("refresh_token", token)]);
                // An Entra refresh token serves many APIs, and the scopes say which is meant.
                pairs.extend(scopes.split(' ').any(names_its_api).then_some(("scope", scopes)));
            }
            IssuerRequest::ClientCredentials => {
                pairs.extend([("grant_type", "client_credentials"), ("scope", scopes)]);
                pairs.extend(self.oauth.parameters());
            }
            IssuerRequest::Exchange(token) => {
                let audience = self.grant.issuer_url();
                pairs.extend(
                    self.identity_provider().into_iter().flat_map(|it| it.exchange_form(token, audience)),
                );
                pairs.push(("scope", scopes));
            }
            IssuerRequest::JwtGrant(jwt) => {
                pairs.extend([("grant_type", JWT_GRANT), ("assertion", jwt)]);
                // An identity provider's grant names the scopes that it allows, which may be fewer than we asked for.
                pairs.extend(self.identity_provider().is_none().then_some(("scope", scopes)));
                pairs.extend(self.oauth.parameters());
            }
            IssuerRequest::DeviceCode => {
                endpoint = DEVICE_ENDPOINT;
                pairs.push(("scope", scopes));
                pairs.extend(self.oauth.parameters());
            }
            IssuerRequest::DevicePoll(code) => {
                pairs.extend([("grant_type", DEVICE_GRANT), ("device_code", code)])
            }
            IssuerRequest::Revoke(token, hint) => {
                return (REVOCATION_ENDPOINT, Vec::from([("token", &**token), ("token_type_hint", hint)]));
            }
        }
        // RFC 8707, required by 2026-07-28 basic/authorization, "Resource Parameter Implementation".
        pairs.push(("resource", self.grant.resource_to_send()));
        (endpoint, pairs)
    }

    /// RFC 6749 section 2.3.1 has every issuer take Basic, but some take only the form, for all clients or for this one.
    /// Says whether the request is worth sending again that way.
    pub(super) fn switch_to_secret_in_form(
        &mut self,
        request: &IssuerRequest,
        reply: &OAuthResponse,
    ) -> bool {
        let account = self.account_for(request);
        let may_help = reply.error_code().as_deref() == Some("invalid_client")
            && account.secret_method() == BASIC
            && account.method.is_none()
            && (!account.provider.metadata.has(METHODS) || account.provider.lists(METHODS, POST));
        match request {
            _ if !may_help => {}
            IssuerRequest::Exchange(_) => self.idp_method = Some(POST.into()),
            _ => self.grant.client.method = Some(POST.into()),
        }
        may_help
    }
}
