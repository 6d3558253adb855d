//! Getting a client id: the configured one, a metadata document, or dynamic registration (RFC 7591).

use alloc::string::String;
use alloc::vec::Vec;

use super::issuer_request::DEVICE_GRANT;
use super::provider::{BASIC, METHODS, POST, PUBLIC, TAKES_DOCUMENTS};
use super::scopes::OFFLINE_ACCESS;
use super::{Flow, Next, Step};
use crate::base::secrets::Secrets;
use crate::client::auth::credentials::Registration;
use crate::client::auth::settings::ClientAuthentication;
use crate::client::auth::{OAuthResponse, failure, wire};
use crate::codec::{Url, is_loopback, media_type};
use crate::{Error, Json, Object, Remedy};

impl Flow {
    /// Picks a client id, in the order of 2026-07-28 basic/authorization/client-registration.
    pub(super) fn choose_client_id(&mut self, secrets: &mut Secrets) -> Result<Next, Error> {
        if !self.tries_device_flow() {
            self.check_browser_login()?;
        }
        let takes_documents = self.provider.supports(TAKES_DOCUMENTS);
        let document = self.oauth.document.as_ref().filter(|_| takes_documents);
        // An issuer may hold a client to the scopes and grant types that it registered (RFC 7591 section 2).
        let earlier = self.stored.as_ref().filter(|stored| {
            !self.need.registers_again
                && !self.tries_device_flow()
                && stored.client.redirect_uri.as_deref() == self.oauth.redirect_uri()
                && self.grant.scopes.iter().all(|scope| stored.scopes.contains(scope))
        });
        self.grant.client = match (self.oauth.client_id.as_ref().or(document), earlier) {
            (Some(id), _) => {
                // It is stored, so that a client without these settings can refresh.
                let secret = if let ClientAuthentication::Secret(secret) = &self.oauth.authentication {
                    Some(secret)
                } else {
                    None
                };
                Registration { id: id.clone(), secret: secret.cloned(), ..Registration::default() }
            }
            (None, Some(earlier)) => earlier.client.clone(),
            (None, None) => return self.register(self.scopes_to_register()),
        };
        self.log_in(secrets)
    }

    /// The values of `scope` to try, from the last. Some issuers allow a client only the scopes that it registered,
    /// some refuse to register one that they do not list, and some refuse any.
    fn scopes_to_register(&self) -> Vec<String> {
        let all = self.login_scopes();
        let supported: Vec<String> = self.provider.metadata.read("scopes_supported").unwrap_or_default();
        let listed: Vec<&str> =
            all.iter().copied().filter(|scope| supported.iter().any(|it| it == scope)).collect();
        let mut choices = Vec::from([String::new(), listed.join(" "), all.join(" ")]);
        choices.dedup();
        choices
    }

    fn register(&mut self, mut scopes: Vec<String>) -> Result<Next, Error> {
        if !self.provider.metadata.has("registration_endpoint") {
            let error = failure("the authorization server registers no clients itself: give a client id");
            return Err(error.with_remedy(Remedy::ClientId));
        }
        let redirect_uri = self.oauth.redirect_uri().unwrap_or_default();
        let is_web = redirect_uri.parse().is_ok_and(|url: Url| !is_loopback(url.host()));
        let method = [PUBLIC, BASIC, POST].into_iter().find(|method| self.provider.lists(METHODS, method));
        let (redirects, uses_device) = (!redirect_uri.is_empty(), self.tries_device_flow());
        let grants = [
            redirects.then_some("authorization_code"),
            (!self.registers_without_refresh).then_some("refresh_token"),
            uses_device.then_some(DEVICE_GRANT),
        ];
        let mut members = Object::new()
            .with("client_name", &*self.client_name)
            .with("redirect_uris", Json::of(redirects.then_some(redirect_uri).as_slice()))
            .with("application_type", if is_web { "web" } else { "native" })
            .with("grant_types", grants.into_iter().flatten().map(Json::from).collect::<Vec<_>>())
            .with("response_types", Json::of(redirects.then_some("code").as_slice()))
            .with("token_endpoint_auth_method", method.unwrap_or(PUBLIC));
        if let Some(scope) = scopes.pop().filter(|scope| !scope.is_empty()) {
            members.insert("scope", scope);
        }
        for (name, value) in self.oauth.metadata.iter() {
            members.insert(String::from(name), value.clone());
        }
        let body = Json::from(members).bytes().clone();
        let request = wire::post(self.endpoint("registration_endpoint")?, media_type::JSON, body);
        Ok(self.wait(Step::Registration(scopes), Next::Fetch(request)))
    }

    /// Many issuers that do not list the grant have it all the same, so it is left out only after a refusal.
    fn lists_no_refresh(&self) -> bool {
        const GRANTS: &str = "grant_types_supported";
        self.provider.metadata.has(GRANTS) && !self.provider.lists(GRANTS, "refresh_token")
    }

    pub(super) fn on_registered(
        &mut self,
        other_scopes: Vec<String>,
        reply: &OAuthResponse,
        secrets: &mut Secrets,
    ) -> Result<Next, Error> {
        let Some(client) = reply.success().and_then(Registration::read) else {
            let error = reply.refusal("the authorization server gave no client id", secrets);
            return match reply.error_code().as_deref() {
                _ if reply.is_transient() => Err(error),
                Some("invalid_redirect_uri") => Err(error.with_remedy(Remedy::RedirectUri)),
                _ if !self.registers_without_refresh && self.lists_no_refresh() => {
                    self.registers_without_refresh = true;
                    self.register(self.scopes_to_register())
                }
                _ if !other_scopes.is_empty() => self.register(other_scopes),
                _ if self.give_up_device_flow() => self.choose_client_id(secrets),
                _ if reply.error_description().is_some_and(|why| why.contains("redirect")) => {
                    Err(error.with_remedy(Remedy::RedirectUri))
                }
                _ => Err(error.with_remedy(Remedy::ClientId)),
            };
        };
        if let Some(secret) = &client.secret {
            secrets.learn(secret);
        }
        // The issuer may register less than it was asked for (RFC 7591 section 3.2.1), and a login can do without this scope.
        let named_scopes = !other_scopes.is_empty();
        if let Some(granted) =
            reply.success().and_then(|it| it.read::<String>("scope")).filter(|_| named_scopes)
        {
            self.oauth.asks_for_offline_access &= granted.split(' ').any(|scope| scope == OFFLINE_ACCESS);
        }
        let redirect_uri = Some(self.oauth.redirect_uri.clone().unwrap_or_default());
        self.grant.client = Registration { redirect_uri, ..client };
        self.log_in(secrets)
    }
}
