//! The requests in which the client shows who it is, and the tokens that they bring.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use super::device::DEVICE_GRANT;
use super::discovery::Provider;
use super::flow::{Flow, Next, Source, Step, Unsaved};
use super::identity::JWT_GRANT;
use super::scopes::names_its_api;
use super::settings::ClientAuthentication;
use super::{OAuthResponse, failure, wire};
use crate::base::excerpt;
use crate::base::secrets::Secrets;
use crate::codec::{basic_authorization, dpop, header, percent_encode};
use crate::{Error, Object, Remedy};

pub(super) const METHODS: &str = "token_endpoint_auth_methods_supported";
pub(super) const BASIC: &str = "client_secret_basic";
pub(super) const POST: &str = "client_secret_post";
pub(super) const PUBLIC: &str = "none";

pub(super) const TOKEN_ENDPOINT: &str = "token_endpoint";
const ASSERTION_TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
const ASSERTION_SECONDS: u64 = 300;
const NONCE_RETRIES: u8 = 2;
/// How long before its expiry a token is replaced, unless that is more than a quarter of its life.
const MARGIN: Duration = Duration::from_secs(30);
/// The types of token that need a proof of possession, or are no access tokens (RFC 8693). Any other `token_type`
/// is taken for a label, such as Slack's `user`: the server asked for a bearer token.
const NOT_BEARER: [&str; 4] = ["dpop", "pop", "mac", "n_a"];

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
                endpoint = super::device::ENDPOINT;
                pairs.push(("scope", scopes));
                pairs.extend(self.oauth.parameters());
            }
            IssuerRequest::DevicePoll(code) => {
                pairs.extend([("grant_type", DEVICE_GRANT), ("device_code", code)])
            }
            IssuerRequest::Revoke(token, hint) => {
                return (
                    super::logout::ENDPOINT,
                    Vec::from([("token", &**token), ("token_type_hint", hint)]),
                );
            }
        }
        // RFC 8707, required by 2026-07-28 basic/authorization, "Resource Parameter Implementation".
        pairs.push(("resource", self.grant.resource_to_send()));
        (endpoint, pairs)
    }

    /// RFC 6749 section 2.3.1 has every issuer take Basic, but some take only the form, for all clients or for this one.
    /// Says whether the request is worth sending again that way.
    pub(super) fn turn_to_secret_in_form(&mut self, request: &IssuerRequest, reply: &OAuthResponse) -> bool {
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

    pub(super) fn on_token(
        &mut self,
        request: &IssuerRequest,
        reply: &OAuthResponse,
        secrets: &mut Secrets,
    ) -> Result<Next, Error> {
        let spent = if let IssuerRequest::Refresh(token) = request { Some(token) } else { None };
        let Some((members, token)) =
            reply.success().and_then(|it| Some((it, it.read::<String>("access_token")?)))
        else {
            if self.turn_to_secret_in_form(request, reply) {
                return self.ask_issuer(request.clone(), secrets);
            }
            // RFC 9449 section 8. The next proof has the nonce that came with this reply.
            if self.grant.binding.is_some() && (1..=NONCE_RETRIES).contains(&self.nonce_demands) {
                return self.ask_issuer(request.clone(), secrets);
            }
            // A new login would fare no better.
            if reply.lacks_nonce() || reply.error_code().as_deref() == Some(dpop::INVALID_PROOF) {
                let error = reply.refusal("the authorization server wants another DPoP proof", secrets);
                return Err(if self.grant.binding.is_none() {
                    error.with_remedy(Remedy::Dpop)
                } else {
                    error
                });
            }
            if spent.is_some() && !reply.is_transient() && self.may_log_in() {
                self.need.registers_again |= reply.error_code().as_deref() != Some("invalid_grant");
                self.choose_scopes();
                return self.identify(secrets);
            }
            let what = if spent.is_some() { "the login could not be renewed" } else { "no token was given" };
            let mut error = reply.refusal(what, secrets);
            if spent.is_some() && !reply.is_transient() {
                error = error.with_remedy(Remedy::Login);
            } else if matches!(request, IssuerRequest::JwtGrant(_))
                && reply.error_code().as_deref() == Some("invalid_grant")
            {
                error = error.with_remedy(Remedy::Identity);
            }
            return Err(self.advise(error, reply.error_code(), reply.error_description()));
        };
        let kind = members.read::<String>("token_type").unwrap_or_default();
        if self.grant.binding.is_some() {
            // RFC 9449 section 5.
            if !kind.trim().eq_ignore_ascii_case("dpop") {
                return Err(failure(
                    "the authorization server gave a token that is not bound to the DPoP key",
                ));
            }
        } else if NOT_BEARER.iter().any(|other| other.eq_ignore_ascii_case(kind.trim())) {
            let kind = excerpt(kind.as_bytes());
            return Err(failure(format!(
                "the authorization server gave a {kind} token, which is no bearer token"
            )));
        }
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(failure("the authorization server gave a token that cannot go in a header"));
        }
        let rotated = members.read::<String>("refresh_token").filter(|token| !token.is_empty());
        if let Some(rotated) = &rotated {
            secrets.learn(rotated);
        }
        secrets.learn(&token);
        self.grant.renew_at = wire::seconds(members, "expires_in").map(|life| {
            let at = self.unix_time().saturating_add(life - MARGIN.min(life / 4));
            at.as_millis().try_into().unwrap_or(u64::MAX)
        });
        (self.grant.access_token, self.grant.refresh_token) = (token, rotated.or(spent.cloned()));

        if self.device.take().is_some() {
            return Ok(self.wait(Step::LockToSave, Next::Lock));
        }
        Ok(self.save(if spent.is_some() { Source::Refresh } else { Source::Grant }))
    }

    /// Writes the finished grant to the locked store.
    pub(super) fn save(&mut self, source: Source) -> Next {
        if self.grant.refresh_token.is_some() {
            let replaces = self.credentials.get(&self.grant.server);
            self.unsaved = Some(Unsaved { grant: self.grant.clone(), replaces });
        }
        self.credentials.put(&self.grant);
        let token = self.token(&self.grant, source);
        let save = Next::Save(core::mem::take(&mut self.credentials), Some(token.clone()));
        self.wait(Step::Save(token), save)
    }

    /// Adds the setting that could get past a refusal with this code and description.
    pub(super) fn advise(&self, error: Error, code: Option<String>, description: Option<String>) -> Error {
        let (code, description) =
            (code.unwrap_or_default(), description.unwrap_or_default().to_ascii_lowercase());
        // Not every issuer has the code of RFC 8707 for it.
        let is_about_resource = matches!(&*code, "invalid_target" | "invalid_resource")
            || (code == "invalid_request" && description.contains("resource"));
        match &*code {
            _ if is_about_resource && !self.grant.resource_to_send().is_empty() => error
                .reworded(|why| {
                    format!("{why}; `OAuth::without_resource` leaves the `resource` parameter out")
                })
                .with_remedy(Remedy::NoResource),
            _ if error.remedy().is_some() => error,
            "invalid_scope" => error.with_remedy(Remedy::Scopes),
            "invalid_client" if self.oauth.client_id.is_some() => error.with_remedy(Remedy::ClientSecret),
            _ if description.contains("client_secret") => error.with_remedy(Remedy::ClientSecret),
            "invalid_client" | "unauthorized_client" => error.with_remedy(Remedy::ClientId),
            "redirect_uri_mismatch" => error.with_remedy(Remedy::RedirectUri),
            _ => error,
        }
    }
}
