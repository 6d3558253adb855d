//! The application's store and handlers for OAuth.

use std::sync::Arc;

#[cfg(feature = "config")]
use super::OAuth;
use super::{CredentialStore, DeviceCode, IdentityRequest, LoginRequest};
use crate::{BoxFuture, Cause, Error, ErrorKind, Object};

type LoginHandler = Arc<dyn Fn(LoginRequest) -> BoxFuture<Result<String, Cause>> + Send + Sync>;
type DeviceCodeHandler = Arc<dyn Fn(DeviceCode) -> BoxFuture<Result<(), Cause>> + Send + Sync>;
type IdentityHandler = Arc<dyn Fn(IdentityRequest) -> BoxFuture<Result<String, Cause>> + Send + Sync>;
type AssertionSigner = Arc<dyn Fn(&Object) -> Result<String, Cause> + Send + Sync>;
pub(crate) type ProofSigner = Arc<dyn Fn(Vec<u8>) -> BoxFuture<Result<Vec<u8>, Cause>> + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct AuthPlugIns {
    pub(crate) store: Option<Arc<dyn CredentialStore>>,
    pub(crate) browser: Option<LoginHandler>,
    pub(crate) display: Option<DeviceCodeHandler>,
    pub(crate) signer: Option<AssertionSigner>,
    pub(crate) identity: Option<IdentityHandler>,
    pub(crate) proof_signer: Option<ProofSigner>,
    /// For the entries of a config file that name none.
    #[cfg(feature = "config")]
    pub(crate) redirect_uri: Option<String>,
}

#[cfg(feature = "config")]
impl AuthPlugIns {
    /// The `oauth` settings of a config file's entry, with the kinds of login that the application has a handler for.
    /// `None` means that they could bring no token, so the application stays free to set an `Authorization` header.
    pub(crate) fn complete_entry(&self, mut oauth: OAuth) -> Option<OAuth> {
        if oauth.needs_no_login() {
            return Some(oauth);
        }
        if let (None, Some(uri)) = (oauth.redirect_uri(), &self.redirect_uri) {
            oauth = oauth.with_redirect_uri(uri);
        }
        let can_browse = self.browser.is_some() && oauth.redirect_uri().is_some();
        let shows_code = self.display.is_some() && (oauth.uses_device_flow() || !can_browse);
        if can_browse || shows_code {
            return Some(oauth.with_device_flow(shows_code).allow_login());
        }
        self.store.is_some().then_some(oauth)
    }
}

pub(crate) fn missing_handler(setting: &str) -> Error {
    Error::new(ErrorKind::Invalid, format!("the client was built without `{setting}`"))
}
