//! The device flow (RFC 8628): a person enters a code elsewhere, while the client polls for the token.

use alloc::format;
use alloc::string::String;
use core::time::Duration;

use super::issuer_request::IssuerRequest;
use super::provider::DEVICE_ENDPOINT;
use super::{Flow, Next, Step};
use crate::base::secrets::Secrets;
use crate::client::auth::{DeviceCode, OAuthResponse, failure, wire};
use crate::{Error, ErrorKind, Instant};

/// The default of section 3.2, and what `slow_down` adds (section 3.5).
const DEFAULT_INTERVAL: Duration = Duration::from_secs(5);
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_USER_CODE: usize = 64;

/// A code that the person has yet to enter.
pub(super) struct PendingDevice {
    device_code: String,
    interval: Duration,
    deadline: Instant,
}

impl Flow {
    pub(super) fn tries_device_flow(&self) -> bool {
        self.oauth.uses_device_flow && self.provider.metadata.has(DEVICE_ENDPOINT)
    }

    /// Turns to the redirect URI for the rest of this flow, and says whether that is a new way to try.
    pub(super) fn give_up_device_flow(&mut self) -> bool {
        let has_other_way = self.tries_device_flow()
            && self.oauth.redirect_uri().is_some()
            && self.provider.metadata.has("authorization_endpoint");
        self.oauth.uses_device_flow &= !has_other_way;
        has_other_way
    }

    pub(super) fn on_device_code(
        &mut self,
        reply: &OAuthResponse,
        secrets: &mut Secrets,
    ) -> Result<Next, Error> {
        let codes = reply
            .success()
            .and_then(|it| Some((it, it.read::<String>("device_code")?, it.read::<String>("user_code")?)));
        let Some((members, device_code, user_code)) = codes else {
            if self.switch_to_secret_in_form(&IssuerRequest::DeviceCode, reply) {
                return self.ask_issuer(IssuerRequest::DeviceCode, secrets);
            }
            // Providers list the endpoint for all, and allow it to some clients and scopes only.
            if !reply.is_transient() && self.give_up_device_flow() {
                self.check_browser_login()?;
                return self.log_in(secrets);
            }
            let error = reply.refusal("the authorization server gave no device code", secrets);
            return Err(self.add_remedy(error, reply.error_code(), reply.error_description()));
        };
        secrets.learn(&device_code);
        if user_code.is_empty() || user_code.len() > LONGEST_USER_CODE || user_code.contains(char::is_control)
        {
            return Err(failure("the authorization server gave a user code that cannot be shown"));
        }
        let page = |member: &str| {
            let url = members.read::<String>(member).filter(|url| !url.is_empty())?;
            Some(self.check_page(&url, member))
        };
        // The second spelling is Google's.
        let url = page("verification_uri").or_else(|| page("verification_url"));
        let url = url.ok_or_else(|| failure("the authorization server named no page for its code"))??;
        let complete_url = page("verification_uri_complete").transpose()?;

        let life = wire::seconds(members, "expires_in").unwrap_or(Duration::MAX);
        let interval = wire::seconds(members, "interval").unwrap_or(DEFAULT_INTERVAL).max(SHORTEST_INTERVAL);
        let deadline = self.now + life.min(self.oauth.login_timeout);
        self.device = Some(PendingDevice { device_code, interval, deadline });
        Ok(self.wait(Step::ShowCode, Next::ShowCode(DeviceCode { user_code, url, complete_url })))
    }

    /// A page's address as it is shown to a person. It keeps its fragment, by which some providers find the form.
    fn check_page(&self, url: &str, member: &str) -> Result<String, Error> {
        let fragment = url.find('#').map_or("", |start| url[start..].trim_end());
        if !fragment.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(failure(format!("{member} has a fragment that cannot be shown")));
        }
        Ok(format!("{}{fragment}", self.check_url(url, member)?.as_str()))
    }

    /// Waits for the next poll, after `adjust` has set the interval for it and all later ones.
    pub(super) fn pause_polling(&mut self, adjust: fn(Duration) -> Duration) -> Result<Next, Error> {
        let device = self.device.as_mut().ok_or_else(expired)?;
        device.interval = adjust(device.interval);
        let until = (self.now + device.interval).min(device.deadline);
        Ok(self.wait(Step::BetweenPolls, Next::Sleep(until)))
    }

    /// Section 3.5 has a client that gets no answer poll less often.
    pub(super) fn on_poll_unanswered(&mut self) -> Result<Next, Error> {
        self.pause_polling(|interval| interval.saturating_mul(2))
    }

    pub(super) fn poll_for_token(&mut self, secrets: &mut Secrets) -> Result<Next, Error> {
        let device = self.device.as_ref().filter(|device| self.now < device.deadline).ok_or_else(expired)?;
        self.ask_issuer(IssuerRequest::DevicePoll(device.device_code.clone()), secrets)
    }

    /// The code decides and not the status, as providers send these with 200, 400, 403, 428 and 429.
    pub(super) fn on_polled(
        &mut self,
        request: &IssuerRequest,
        reply: &OAuthResponse,
        secrets: &mut Secrets,
    ) -> Result<Next, Error> {
        match reply.error_code().as_deref() {
            Some("authorization_pending") => self.pause_polling(|interval| interval),
            Some("slow_down") => self.pause_polling(|interval| interval.saturating_add(DEFAULT_INTERVAL)),
            Some("expired_token") => Err(expired()),
            Some("access_denied") => Err(reply.refusal("the login was refused", secrets)),
            _ if reply.is_transient() => self.on_poll_unanswered(),
            _ => self.on_token(request, reply, secrets),
        }
    }
}

fn expired() -> Error {
    Error::new(ErrorKind::Timeout, "logging in timed out: the code expired before it was entered")
}
