//! The browser's part: the authorization request with PKCE, and the checks on what comes back.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::sync::atomic::Ordering;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

use super::issuer_request::IssuerRequest;
use super::provider::DEVICE_ENDPOINT;
use super::{Flow, Next, Step};
use crate::base::secrets::Secrets;
use crate::client::auth::wire::{self, parameter, parameters};
use crate::client::auth::{LoginRequest, failure, issuer};
use crate::{Error, Remedy};

const PKCE_METHODS: &str = "code_challenge_methods_supported";

/// What ties the browser's return, and the code that it brings, to this login.
pub(super) struct PendingLogin {
    request: LoginRequest,
    verifier: String,
}

/// The flow holds these for as long as it waits for the browser.
impl Drop for PendingLogin {
    fn drop(&mut self) {
        self.request.withdrawn.store(true, Ordering::Relaxed);
    }
}

impl Flow {
    pub(super) fn check_browser_login(&self) -> Result<(), Error> {
        if self.oauth.redirect_uri().is_none() {
            let error = failure("the authorization server has no device flow, and no redirect URI is set");
            return Err(error.with_remedy(Remedy::RedirectUri));
        }
        let has = |endpoint| self.provider.metadata.read::<String>(endpoint).is_some();
        if !has("authorization_endpoint") && has(DEVICE_ENDPOINT) {
            let error = failure(
                "the authorization server has only the device flow; allow it with `OAuth::with_device_flow`",
            );
            return Err(error.with_remedy(Remedy::DeviceFlow));
        }
        // Required by 2026-07-28 basic/authorization/security-considerations, "Authorization Code Protection".
        let methods: Vec<String> = self.provider.metadata.read(PKCE_METHODS).unwrap_or_default();
        match methods.is_empty() {
            true if self.oauth.assumes_pkce => Ok(()),
            true => Err(failure(
                "the authorization server does not list PKCE; if it supports S256 all the same, say so with `OAuth::assume_pkce`",
            )
            .with_remedy(Remedy::AssumePkce)),
            false if methods.iter().any(|method| method == "S256") => Ok(()),
            false => Err(failure("the authorization server does not offer PKCE with S256")),
        }
    }

    pub(super) fn log_in(&mut self, secrets: &mut Secrets) -> Result<Next, Error> {
        if self.tries_device_flow() {
            return self.ask_issuer(IssuerRequest::DeviceCode, secrets);
        }
        let (page, _) = (self.endpoint("authorization_endpoint")?, self.endpoint("token_endpoint")?);
        let (state, verifier) = (self.random("state"), self.random("verifier"));
        let (scopes, challenge) =
            (self.login_scopes().join(" "), URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier)));
        let redirect_uri = self.oauth.redirect_uri().unwrap_or_default();
        let own = [
            ("response_type", "code"),
            ("client_id", &self.grant.client.id),
            ("redirect_uri", redirect_uri),
            ("scope", &scopes),
            ("resource", self.grant.resource_to_send()),
            ("state", &state),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
            // RFC 9449 section 10.
            ("dpop_jkt", self.grant.binding.as_ref().map_or("", |binding| &binding.thumbprint)),
        ];
        let query = wire::form(own.into_iter().chain(self.oauth.parameters()));
        let separator = if page.query().is_some() { '&' } else { '?' };
        let request = LoginRequest {
            url: format!("{}{separator}{query}", page.as_str()),
            redirect_uri: redirect_uri.into(),
            state,
            withdrawn: Default::default(),
        };
        Ok(self
            .wait(Step::Browser(PendingLogin { request: request.clone(), verifier }), Next::LogIn(request)))
    }

    pub(super) fn on_redirected(
        &mut self,
        login: PendingLogin,
        url: &str,
        secrets: &mut Secrets,
    ) -> Result<Next, Error> {
        if !login.request.is_answered_by(url) {
            return Err(failure("the browser came back from another login: the state differs"));
        }
        // RFC 9207, and 2026-07-28 basic/authorization, "Authorization Response Validation". Until this has
        // passed, even an error in the URL may come from someone else.
        let expected = &self.grant.issuer;
        if parameters(url, "iss").any(|named| named != *expected && !issuer::is_tenant_of(expected, &named)) {
            return Err(failure("the browser came back from another issuer than the one it was sent to"));
        }
        if parameter(url, "iss").is_none()
            && self.provider.supports("authorization_response_iss_parameter_supported")
        {
            return Err(failure("the browser came back without the `iss` that the issuer promises"));
        }
        let error = parameter(url, "error");
        let Some(code) = parameter(url, "code").filter(|code| !code.is_empty() && error.is_none()) else {
            let description = parameter(url, "error_description");
            let reason = wire::reason(error.clone(), description.clone(), secrets);
            return Err(self.add_remedy(
                failure(format!("the login was refused{reason}")),
                error,
                description,
            ));
        };
        secrets.learn(&code);
        secrets.learn(&login.verifier);
        Ok(self.wait(
            Step::LockAgain(IssuerRequest::Code { code, verifier: login.verifier.clone() }),
            Next::Lock,
        ))
    }
}
