use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use super::ClientAuthentication;

const EXCHANGE_GRANT: &str = "urn:ietf:params:oauth:grant-type:token-exchange";
const ID_TOKEN: &str = "urn:ietf:params:oauth:token-type:id_token";
pub(in crate::client::auth) const ID_JAG: &str = "urn:ietf:params:oauth:token-type:id-jag";

/// The identity provider of an organization, at which a person has signed on to this client.
#[derive(Clone, PartialEq)]
#[must_use]
pub struct IdentityProvider {
    pub(in crate::client::auth) issuer: String,
    pub(in crate::client::auth) client_id: String,
    pub(in crate::client::auth) authentication: ClientAuthentication,
    pub(in crate::client::auth) token_endpoint: Option<String>,
    token_type: String,
}

impl IdentityProvider {
    /// The provider with this issuer, and the id that this client has there.
    pub fn new(issuer: &str, client_id: &str) -> Self {
        Self {
            issuer: issuer.into(),
            client_id: client_id.into(),
            authentication: ClientAuthentication::None,
            token_endpoint: None,
            token_type: ID_TOKEN.into(),
        }
    }

    /// The secret of that id. It replaces an earlier secret or [assertion](Self::with_signed_assertion).
    pub fn with_secret(self, secret: &str) -> Self {
        Self { authentication: ClientAuthentication::Secret(secret.into()), ..self }
    }

    /// Proves that id with a JWT that the application signs, whose audience is this provider's issuer.
    pub fn with_signed_assertion(self) -> Self {
        Self { authentication: ClientAuthentication::Assertion, ..self }
    }

    /// Uses this endpoint, and does not look for the provider's metadata.
    pub fn with_token_endpoint(self, url: &str) -> Self {
        Self { token_endpoint: Some(url.into()), ..self }
    }

    /// The type of the person's token, if it is no ID token: `urn:ietf:params:oauth:token-type:refresh_token`, or
    /// `…:saml2` for a SAML assertion in base64url.
    pub fn with_token_type(self, token_type: &str) -> Self {
        Self { token_type: token_type.into(), ..self }
    }

    /// The form that asks for a grant which the authorization server `audience` will take.
    pub(in crate::client::auth) fn exchange_form<'a>(
        &'a self,
        token: &'a str,
        audience: &'a str,
    ) -> Vec<(&'a str, &'a str)> {
        Vec::from([
            ("grant_type", EXCHANGE_GRANT),
            ("requested_token_type", ID_JAG),
            ("audience", audience),
            ("subject_token", token),
            ("subject_token_type", &self.token_type),
        ])
    }
}

impl fmt::Debug for IdentityProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("IdentityProvider");
        fields.field("issuer", &self.issuer).field("client_id", &self.client_id).finish_non_exhaustive()
    }
}
