//! The browser's part: the authorization request with PKCE, and the checks on what comes back.

use alloc::format;
use alloc::string::String;
use core::sync::atomic::Ordering;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

use super::flow::{Flow, Next, Step};
use super::token::TokenRequest;
use super::wire::{self, parameter, parameters};
use super::{LoginRequest, failure};
use crate::Error;
use crate::client::secrets::Secrets;

const OFFLINE_ACCESS: &str = "offline_access";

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
    pub(super) fn log_in(&mut self) -> Result<Next, Error> {
        let (page, _) = (self.endpoint("authorization_endpoint")?, self.endpoint("token_endpoint")?);
        let mut scopes = self.grant.scopes.clone();
        // 2026-07-28 basic/authorization, "Refresh Tokens". Asking for this scope alone would
        // forgo the issuer's default scopes.
        if self.provider.lists("scopes_supported", OFFLINE_ACCESS)
            && !scopes.is_empty()
            && !scopes.iter().any(|scope| scope == OFFLINE_ACCESS)
        {
            scopes.push(OFFLINE_ACCESS.into());
        }
        let (state, verifier) = (self.random("state"), self.random("verifier"));
        let query = wire::form(&[
            ("response_type", "code"),
            ("client_id", &self.grant.client.id),
            ("redirect_uri", self.oauth.redirect_uri().unwrap_or_default()),
            ("scope", &scopes.join(" ")),
            ("resource", &self.grant.resource),
            ("state", &state),
            ("code_challenge", &URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier))),
            ("code_challenge_method", "S256"),
        ]);
        let separator = if page.query().is_some() { '&' } else { '?' };
        let request = LoginRequest {
            url: format!("{}{separator}{query}", page.as_str()),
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
        if parameters(url, "iss").any(|issuer| issuer != self.grant.issuer) {
            return Err(failure("the browser came back from another issuer than the one it was sent to"));
        }
        if parameter(url, "iss").is_none()
            && self.provider.supports("authorization_response_iss_parameter_supported")
        {
            return Err(failure("the browser came back without the `iss` that the issuer promises"));
        }
        let error = parameter(url, "error");
        let Some(code) = parameter(url, "code").filter(|code| !code.is_empty() && error.is_none()) else {
            let reason = wire::reason(error, parameter(url, "error_description"), secrets);
            return Err(failure(format!("the login was refused{reason}")));
        };
        secrets.learn(&code);
        secrets.learn(&login.verifier);
        Ok(self
            .wait(Step::LockAgain(TokenRequest::Code { code, verifier: login.verifier.clone() }), Next::Lock))
    }
}
