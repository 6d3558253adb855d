//! Applies the `oauth` member of a config file's entry.

use super::{AuthPlugIns, OAuth};

impl AuthPlugIns {
    /// An entry's settings, with the kinds of login that the application has a handler for. `None` means that they
    /// could bring no token, so the application stays free to set an `Authorization` header.
    pub(crate) fn complete(&self, mut oauth: OAuth) -> Option<OAuth> {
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
