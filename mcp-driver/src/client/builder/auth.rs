//! The builder's settings for OAuth.

use std::sync::Arc;

use super::ClientBuilder;
use crate::auth::{CredentialStore, DeviceCode, IdentityRequest, LoginRequest};
use crate::{Cause, Object};

/// OAuth.
impl ClientBuilder {
    /// Keeps tokens here. By default they last as long as the client.
    pub fn credential_store(mut self, store: impl CredentialStore) -> Self {
        self.auth.store = Some(Arc::new(store));
        self
    }

    /// Sends a person to a page, and gives the URL that their browser comes back to.
    /// Its future is dropped when the client stops waiting.
    pub fn on_login<F>(mut self, handler: impl Fn(LoginRequest) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, Cause>> + Send + 'static,
    {
        self.auth.browser = Some(Arc::new(move |request| Box::pin(handler(request))));
        self
    }

    /// Shows a person the code of the [device flow](crate::auth::OAuth::with_device_flow) and its page, and
    /// returns. The client then waits for them to enter it.
    pub fn on_device_code<F>(mut self, show: impl Fn(DeviceCode) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), Cause>> + Send + 'static,
    {
        self.auth.display = Some(Arc::new(move |code| Box::pin(show(code))));
        self
    }

    /// Where the browser returns to for an entry whose `oauth` names no redirect URI.
    #[cfg(feature = "config")]
    pub fn default_redirect_uri(mut self, uri: &str) -> Self {
        self.auth.redirect_uri = Some(uri.into());
        self
    }

    /// Signs the claims of a [`signed_assertion`](crate::auth::OAuth::with_signed_assertion) as a JWT. It may block.
    pub fn on_assertion(
        mut self,
        sign: impl Fn(&Object) -> Result<String, Cause> + Send + Sync + 'static,
    ) -> Self {
        self.auth.signer = Some(Arc::new(sign));
        self
    }

    /// Gives the JWT of a [`workload`](crate::auth::OAuth::workload), or the person's ID token for an
    /// [`enterprise`](crate::auth::OAuth::enterprise) login, whenever an access token is needed and no
    /// [file](crate::auth::OAuth::with_identity_file) is set. Its future is dropped after 30 s.
    pub fn on_identity<F>(mut self, handler: impl Fn(IdentityRequest) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, Cause>> + Send + 'static,
    {
        self.auth.identity = Some(Arc::new(move |request| Box::pin(handler(request))));
        self
    }

    /// Signs these bytes with the private half of the [`dpop_key`](crate::auth::OAuth::with_dpop_key), once for each
    /// request. The signature has the form of JWS, so for ECDSA it is `r` and `s`, and not DER.
    pub fn on_dpop_proof<F>(mut self, sign: impl Fn(Vec<u8>) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Vec<u8>, Cause>> + Send + 'static,
    {
        self.auth.proof_signer = Some(Arc::new(move |message| Box::pin(sign(message))));
        self
    }
}
