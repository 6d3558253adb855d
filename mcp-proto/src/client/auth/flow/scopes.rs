//! Which scopes are asked for.

use alloc::string::String;
use alloc::vec::Vec;

use super::Flow;

pub(super) const OFFLINE_ACCESS: &str = "offline_access";
const MAX_SCOPES: usize = 256;

/// Whether a scope names its API as well, as those of Microsoft Entra do: `api://ID/NAME`.
pub(super) fn names_its_api(scope: &str) -> bool {
    scope.starts_with("api://")
}

impl Flow {
    /// Joins the earlier scopes with those that the server asks for now (2026-07-28 basic/authorization, "Scope
    /// Selection Strategy" and "Step-Up Authorization Flow").
    pub(super) fn choose_scopes(&mut self) {
        let (challenged, chosen) = (&self.need.challenge.scopes, &self.oauth.scopes);
        let earlier = self.stored.as_ref().map_or(&[][..], |stored| &stored.scopes);
        let has_guidance = !challenged.is_empty() || !chosen.is_empty();
        let listed: Vec<String> =
            self.provider.resource.read("scopes_supported").filter(|_| !has_guidance).unwrap_or_default();
        // An Entra token carries `api://ID/NAME` as `NAME`, so a server may ask for that. To Entra, the short name
        // would mean a scope of another API.
        let is_short_name = |scope: &str| {
            let mut long = chosen.iter().chain(earlier).filter(|long| names_its_api(long));
            long.any(|long| long.strip_suffix(scope).is_some_and(|api| api.ends_with('/')))
        };
        let is_left_out = |scope: &String| {
            let is_declined = scope == OFFLINE_ACCESS && !self.oauth.asks_for_offline_access;
            (is_declined || is_short_name(scope)) && !chosen.contains(scope)
        };
        let mut scopes = Vec::new();
        for scope in challenged.iter().chain(chosen).chain(earlier).chain(&listed) {
            if scopes.len() < MAX_SCOPES && !scopes.contains(scope) && !is_left_out(scope) {
                scopes.push(scope.clone());
            }
        }
        self.grant.scopes = scopes;
    }

    /// The chosen scopes, and the one for a refresh token (2026-07-28 basic/authorization, "Refresh Tokens").
    pub(super) fn login_scopes(&self) -> Vec<&str> {
        let mut scopes: Vec<&str> = self.grant.scopes.iter().map(String::as_str).collect();
        // Asking for this scope alone would forgo the issuer's default scopes.
        if self.oauth.asks_for_offline_access
            && self.provider.lists("scopes_supported", OFFLINE_ACCESS)
            && !scopes.is_empty()
            && !scopes.contains(&OFFLINE_ACCESS)
        {
            scopes.push(OFFLINE_ACCESS);
        }
        scopes
    }
}
