//! Tokens for an identity that another party vouches for: a workload's platform, or a person's identity provider.
//!
//! Both end in the JWT grant of RFC 7523 section 2.1. A workload presents its own JWT (the extension "Workload Identity
//! Federation"). A person's ID token is first exchanged for one at the identity provider ("Enterprise-Managed
//! Authorization", section 4).

use alloc::format;
use alloc::string::String;

use super::issuer_request::IssuerRequest;
use super::provider::TOKEN_ENDPOINT;
use super::{Flow, Next, Step};
use crate::base::secrets::Secrets;
use crate::client::auth::settings::{ID_JAG, Mode};
use crate::client::auth::{IdentityProvider, IdentityRequest, OAuthResponse, failure};
use crate::{Error, Remedy};

impl Flow {
    pub(super) fn identity_provider(&self) -> Option<&IdentityProvider> {
        if let Mode::Enterprise(provider) = &self.oauth.mode { Some(provider) } else { None }
    }

    /// Who vouches for this client's identity, and the file that has its token.
    pub(super) fn identity_source(&self) -> Option<String> {
        let party = match &self.oauth.mode {
            Mode::Workload => "workload",
            Mode::Enterprise(provider) => &provider.issuer,
            _ => return None,
        };
        Some(self.oauth.identity_file.as_ref().map_or(party.into(), |file| format!("{party} {file}")))
    }

    /// The identity is asked for last, so that it is as fresh as it can be.
    pub(super) fn begin_identity_grant(&mut self) -> Result<Next, Error> {
        self.grant.identity = self.identity_source();
        match self.identity_provider().cloned() {
            Some(IdentityProvider { token_endpoint: None, issuer, .. }) => {
                return self.find_identity_provider(&issuer);
            }
            Some(IdentityProvider { token_endpoint: Some(url), .. }) => {
                self.idp.metadata.insert(TOKEN_ENDPOINT, url);
            }
            None => {}
        }
        self.ask_for_identity()
    }

    pub(super) fn ask_for_identity(&mut self) -> Result<Next, Error> {
        let request = IdentityRequest {
            issuer: self.grant.issuer_url().into(),
            token_endpoint: self.endpoint(TOKEN_ENDPOINT)?.as_str().into(),
            resource: self.grant.resource.clone(),
            file: self.oauth.identity_file.clone(),
        };
        Ok(self.wait(Step::Identity, Next::Identify(request)))
    }

    pub(super) fn on_identity(&mut self, token: &str, secrets: &mut Secrets) -> Result<Next, Error> {
        let token = token.trim_start_matches('\u{feff}').trim();
        secrets.learn(token);
        let is_enterprise = self.identity_provider().is_some();
        // If the path leads to some other secret, that must not be sent.
        let wrong = if token.is_empty() {
            "is empty"
        } else if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            "must be one word of ASCII"
        } else if !is_enterprise && token.split('.').count() != 3 {
            "is no signed JWT"
        } else {
            let request = if is_enterprise { IssuerRequest::Exchange } else { IssuerRequest::JwtGrant };
            return self.ask_issuer(request(token.into()), secrets);
        };
        let place = self.oauth.identity_file.as_ref().map(|file| format!(" in {file:?}"));
        Err(failure(format!("the identity token{} {wrong}", place.unwrap_or_default()))
            .with_remedy(Remedy::Identity))
    }

    pub(super) fn on_exchanged(
        &mut self,
        request: IssuerRequest,
        reply: &OAuthResponse,
        secrets: &mut Secrets,
    ) -> Result<Next, Error> {
        let Some((members, grant)) =
            reply.success().and_then(|it| Some((it, it.read::<String>("access_token")?)))
        else {
            if self.switch_to_secret_in_form(&request, reply) {
                return self.ask_issuer(request, secrets);
            }
            let error = reply.refusal("the identity provider gave no grant for this server", secrets);
            return Err(if reply.is_transient() { error } else { error.with_remedy(Remedy::Identity) });
        };
        secrets.learn(&grant);
        // Any other token is the identity provider's own, and must not be sent to another party.
        if members.read::<String>("issued_token_type").as_deref() != Some(ID_JAG) {
            return Err(failure("the identity provider gave a token that is no ID-JAG"));
        }
        self.ask_issuer(IssuerRequest::JwtGrant(grant), secrets)
    }
}
