//! The token endpoint's answer: a token to check and to store, or a refusal.

use alloc::format;
use alloc::string::String;
use core::time::Duration;

use super::issuer_request::IssuerRequest;
use super::{Flow, Next, Source, Step, Unsaved};
use crate::base::excerpt;
use crate::base::secrets::Secrets;
use crate::client::auth::{OAuthResponse, failure, wire};
use crate::codec::dpop;
use crate::{Error, Remedy};

const NONCE_RETRIES: u8 = 2;
/// How long before its expiry a token is replaced, unless that is more than a quarter of its life.
const RENEWAL_MARGIN: Duration = Duration::from_secs(30);
/// The types of token that need a proof of possession, or are no access tokens (RFC 8693). Any other `token_type`
/// is taken for a label, such as Slack's `user`: the server asked for a bearer token.
const NOT_BEARER: [&str; 4] = ["dpop", "pop", "mac", "n_a"];

impl Flow {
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
            if self.switch_to_secret_in_form(request, reply) {
                return self.ask_issuer(request.clone(), secrets);
            }
            // RFC 9449 section 8. The next proof has the nonce that came with this reply.
            if self.grant.binding.is_some() && (1..=NONCE_RETRIES).contains(&self.nonce_demands) {
                return self.ask_issuer(request.clone(), secrets);
            }
            // A new login would be refused for the same reason.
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
                return self.choose_client_id(secrets);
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
            return Err(self.add_remedy(error, reply.error_code(), reply.error_description()));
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
            let at = self.unix_time().saturating_add(life - RENEWAL_MARGIN.min(life / 4));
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
    pub(super) fn add_remedy(
        &self,
        error: Error,
        code: Option<String>,
        description: Option<String>,
    ) -> Error {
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
