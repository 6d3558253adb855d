//! Getting a client id: the configured one, a metadata document, or dynamic registration (RFC 7591).

use alloc::vec::Vec;

use super::credentials::Registration;
use super::flow::{Flow, Next, Step};
use super::settings::ClientAuthentication;
use super::token::{BASIC, METHODS, POST, PUBLIC};
use super::{OAuthResponse, failure, wire};
use crate::client::secrets::Secrets;
use crate::codec::{Url, is_loopback};
use crate::{Error, Json, Object};

impl Flow {
    /// Picks a client id, in the order of 2026-07-28 basic/authorization/client-registration.
    pub(super) fn identify(&mut self) -> Result<Next, Error> {
        // Required by basic/authorization/security-considerations, "Authorization Code Protection".
        if !self.provider.lists("code_challenge_methods_supported", "S256") {
            return Err(failure("the authorization server does not offer PKCE with S256"));
        }
        let takes_documents = self.provider.supports("client_id_metadata_document_supported");
        let document = self.oauth.document.as_ref().filter(|_| takes_documents);
        let earlier = self.stored.as_ref().map(|stored| &stored.client).filter(|client| {
            !self.need.registers_again && client.redirect_uri.as_deref() == self.oauth.redirect_uri()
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
            (None, Some(earlier)) => earlier.clone(),
            (None, None) => return self.register(),
        };
        self.log_in()
    }

    fn register(&mut self) -> Result<Next, Error> {
        if !self.provider.metadata.has("registration_endpoint") {
            return Err(failure("the authorization server registers no clients itself: give a client id"));
        }
        let redirect_uri = self.oauth.redirect_uri().unwrap_or_default();
        let is_web = redirect_uri.parse().is_ok_and(|url: Url| !is_loopback(url.host()));
        let method = [PUBLIC, BASIC, POST].into_iter().find(|method| self.provider.lists(METHODS, method));
        let mut members = Object::new()
            .with("client_name", &*self.client_name)
            .with("redirect_uris", Vec::from([Json::from(redirect_uri)]))
            .with("application_type", if is_web { "web" } else { "native" })
            .with("grant_types", Json::literal(r#"["authorization_code","refresh_token"]"#))
            .with("response_types", Json::literal(r#"["code"]"#))
            .with("token_endpoint_auth_method", method.unwrap_or(PUBLIC));
        for (name, value) in self.oauth.metadata.iter() {
            members.insert(alloc::string::String::from(name), value.clone());
        }
        let body = Json::from(members).bytes().clone();
        let request = wire::post(self.endpoint("registration_endpoint")?, "application/json", body);
        Ok(self.wait(Step::Registration, Next::Fetch(request)))
    }

    pub(super) fn on_registered(
        &mut self,
        reply: &OAuthResponse,
        secrets: &mut Secrets,
    ) -> Result<Next, Error> {
        let client = reply.success().and_then(Registration::read);
        let client =
            client.ok_or_else(|| reply.refusal("the authorization server gave no client id", secrets))?;
        if let Some(secret) = &client.secret {
            secrets.learn(secret);
        }
        self.grant.client =
            Registration { redirect_uri: self.oauth.redirect_uri().map(Into::into), ..client };
        self.log_in()
    }
}
