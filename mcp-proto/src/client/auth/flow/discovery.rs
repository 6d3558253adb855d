//! Finding the authorization server (RFC 9728) and its endpoints (RFC 8414 and OpenID Connect).
//!
//! The URLs and their order are those of 2026-07-28 basic/authorization/authorization-server-discovery.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::provider::{Provider, TOKEN_ENDPOINT};
use super::{Flow, Next, Step};
use crate::base::excerpt;
use crate::base::secrets::Secrets;
use crate::client::auth::credentials::key;
use crate::client::auth::settings::ResourceParameter;
use crate::client::auth::{OAuthResponse, failure, issuer, wire};
use crate::codec::{Url, is_loopback};
use crate::{Error, Json, Object, Remedy};

/// The URLs at which a document may be. The last is the one being tried.
pub(super) struct Search {
    candidates: Vec<Url>,
    reason: SearchReason,
}

/// Why a document is expected there.
#[derive(Clone, Copy, PartialEq)]
enum SearchReason {
    /// The server named it.
    Server,
    /// Under revision 2025-03-26 there is no resource metadata, and the server's origin is the issuer.
    Legacy,
    /// It is the configured or the stored issuer, and no other name will do.
    KnownIssuer,
}

impl Flow {
    pub(super) fn discover(&mut self) -> Result<Next, Error> {
        if !self.server.is_https() && !is_loopback(self.server.host()) {
            return Err(failure(
                "tokens are sent over HTTPS or to loopback only, and the server is on plain HTTP",
            ));
        }
        let stored = self.stored.as_ref().filter(|_| !self.oauth.logs_in_again);
        self.grant.resource_parameter = match (&self.oauth.resource_parameter, stored) {
            (ResourceParameter::Discovered, Some(stored)) => stored.resource_parameter.clone(),
            (chosen, _) => chosen.clone(),
        };
        let (origin, path) = (self.server.origin(), self.server.path().trim_end_matches('/'));
        let root = format!("{origin}/.well-known/oauth-protected-resource");
        let remembered = || self.stored.as_ref()?.metadata_url.clone();
        self.grant.metadata_url = self.need.challenge.metadata_url.clone().or_else(remembered);
        let candidates = self.grant.metadata_url.clone().into_iter().chain([format!("{root}{path}"), root]);
        let search = self.search(candidates, "the resource metadata", SearchReason::Server)?;
        self.fetch_next(search, Step::ResourceMetadata)
    }

    pub(super) fn on_resource_metadata(
        &mut self,
        mut search: Search,
        reply: &OAuthResponse,
        secrets: &Secrets,
    ) -> Result<Next, Error> {
        let Some(metadata) = reply.success().filter(|metadata| metadata.has("resource")) else {
            if search.try_next(reply, "the server's resource metadata", secrets)? {
                return self.fetch_next(search, Step::ResourceMetadata);
            }
            if self.need.challenge.metadata_url.is_some() {
                return Err(failure("the resource metadata that the server points to is missing"));
            }
            (self.grant.resource, self.grant.issuer) = (key(&self.server), self.server.origin().into());
            return self.find_issuer_metadata(SearchReason::Legacy);
        };
        self.grant.resource = metadata.read("resource").unwrap_or_default();
        self.check_resource()?;
        self.provider.resource = metadata.clone();
        let issuers: Vec<String> = metadata.read("authorization_servers").unwrap_or_default();
        let known = self.known_issuer().unwrap_or_default();
        let find = |fits: fn(&str, &str) -> bool| issuers.iter().find(|listed| fits(known, listed));
        let listed = find(issuer::is_same).or_else(|| find(issuer::is_tenant_of)).or(issuers.first());
        let listed = listed.ok_or_else(|| failure("the server's metadata names no authorization server"))?;
        // On the same origin, its metadata may yet show that it is the known issuer.
        let may_be_known = issuer::shares_origin(known, listed);
        self.grant.issuer = listed.clone();
        if !may_be_known {
            self.check_pinned_issuer()?;
        }
        self.find_issuer_metadata(SearchReason::Server)
    }

    /// RFC 9728 section 3.3: a server must not get the tokens of another by naming it.
    fn check_resource(&self) -> Result<(), Error> {
        let resource = &self.grant.resource;
        let is_url = resource.parse::<Url>().is_ok();
        let is_accepted = match &self.grant.resource_parameter {
            ResourceParameter::Discovered => false,
            ResourceParameter::Given(given) => given == resource,
            ResourceParameter::Omitted => !is_url,
        };
        if is_accepted || covers(resource, &self.server) {
            return Ok(());
        }
        let words =
            format!("the server's metadata is about another resource, {:?}", excerpt(resource.as_bytes()));
        Err(failure(format!("{words}; if that is this server, say so with `OAuth::with_resource`"))
            .with_remedy(Remedy::Resource))
    }

    /// The issuer that was configured, or else that of the last login.
    fn known_issuer(&self) -> Option<&str> {
        self.oauth.issuer.as_deref().or(self.stored.as_ref().map(|stored| &*stored.issuer))
    }

    fn check_pinned_issuer(&self) -> Result<(), Error> {
        let Some(pinned) = self.oauth.issuer.as_ref().filter(|it| !issuer::is_same(it, &self.grant.issuer))
        else {
            return Ok(());
        };
        let named = excerpt(self.grant.issuer.as_bytes());
        Err(failure(format!("the server names the authorization server {named:?} instead of {pinned:?}")))
    }

    /// Looks up the grant's own issuer, whatever the server names now.
    pub(super) fn find_known_issuer(&mut self) -> Result<Next, Error> {
        self.find_issuer_metadata(SearchReason::KnownIssuer)
    }

    fn find_issuer_metadata(&mut self, reason: SearchReason) -> Result<Next, Error> {
        let search = self.search_at_issuer(self.grant.issuer_url(), "the authorization server", reason)?;
        self.fetch_next(search, Step::IssuerMetadata)
    }

    fn search_at_issuer(&self, issuer: &str, what: &str, reason: SearchReason) -> Result<Search, Error> {
        let issuer = self.check_url(issuer, what)?;
        let (origin, path) = (issuer.origin(), issuer.path().trim_end_matches('/'));
        let candidates = [
            format!("{origin}/.well-known/oauth-authorization-server{path}"),
            format!("{origin}/.well-known/openid-configuration{path}"),
            format!("{origin}{path}/.well-known/openid-configuration"),
        ];
        self.search(candidates, what, reason)
    }

    pub(super) fn on_issuer_metadata(
        &mut self,
        mut search: Search,
        reply: &OAuthResponse,
        secrets: &mut Secrets,
    ) -> Result<Next, Error> {
        let expected = excerpt(self.grant.issuer.as_bytes());
        match reply.success().and_then(|metadata| Some((metadata, metadata.read::<String>("issuer")?))) {
            Some((metadata, named)) => {
                let is_known = search.reason == SearchReason::Server && self.known_issuer() == Some(&named);
                if is_known && issuer::is_tenant_of(&named, &self.grant.issuer) {
                    self.grant.tenant_issuer = Some(self.grant.issuer.clone());
                } else if !issuer::is_same(&named, &self.grant.issuer) {
                    let is_alias = search.reason == SearchReason::Server
                        && issuer::shares_origin(&named, &self.grant.issuer);
                    if !(is_known && is_alias) {
                        return Err(another_issuer(&expected, &named, is_alias));
                    }
                    // Whoever can publish on that origin could claim the name, so only the issuer's own metadata is used.
                    self.grant.issuer = named;
                    return self.find_known_issuer();
                }
                (self.provider.metadata, self.grant.issuer) = (metadata.clone(), named);
            }
            None if search.try_next(reply, "the authorization server's metadata", secrets)? => {
                return self.fetch_next(search, Step::IssuerMetadata);
            }
            None if self.logout.is_some() => {}
            None if search.reason != SearchReason::Legacy => {
                return Err(failure(format!("{expected:?} publishes no metadata")));
            }
            None if !self.need.was_refused && (self.stored.is_none() || self.oauth.logs_in_again) => {
                return Err(failure("the server asks for no login, and names no authorization server"));
            }
            None => self.provider.metadata = default_endpoints(self.server.origin()),
        }
        if self.logout.is_some() {
            return self.revoke_next(secrets);
        }
        self.check_pinned_issuer()?;
        self.on_discovered(secrets)
    }

    pub(super) fn find_identity_provider(&mut self, issuer: &str) -> Result<Next, Error> {
        let search = self.search_at_issuer(issuer, "the identity provider", SearchReason::KnownIssuer)?;
        self.fetch_next(search, Step::IdentityProviderMetadata)
    }

    pub(super) fn on_identity_provider_metadata(
        &mut self,
        mut search: Search,
        reply: &OAuthResponse,
        secrets: &Secrets,
    ) -> Result<Next, Error> {
        let expected = self.identity_provider().map_or("", |provider| &provider.issuer);
        match reply.success().and_then(|metadata| Some((metadata, metadata.read::<String>("issuer")?))) {
            Some((_, named)) if !issuer::is_same(&named, expected) => {
                Err(another_issuer(expected, &named, false))
            }
            Some((metadata, _)) if !metadata.has(TOKEN_ENDPOINT) => {
                Err(failure("the identity provider has no token_endpoint"))
            }
            Some((metadata, _)) => {
                self.idp.metadata = metadata.clone();
                self.ask_for_identity()
            }
            None if search.try_next(reply, "the identity provider's metadata", secrets)? => {
                self.fetch_next(search, Step::IdentityProviderMetadata)
            }
            None => Err(failure(format!("the identity provider {expected:?} publishes no metadata"))),
        }
    }

    /// An endpoint of the authorization server.
    pub(super) fn endpoint(&self, member: &str) -> Result<Url, Error> {
        self.endpoint_of(&self.provider, member)
    }

    pub(super) fn endpoint_of(&self, provider: &Provider, member: &str) -> Result<Url, Error> {
        let url: Option<String> = provider.metadata.read(member);
        let url = url.ok_or_else(|| failure(format!("the authorization server has no {member}")))?;
        self.check_url(&url, member)
    }

    /// Checks a URL that a peer chose. A remote server must not steer us to this machine's own services.
    pub(super) fn check_url(&self, url: &str, what: &str) -> Result<Url, Error> {
        let url: Url = url.parse().map_err(|error| failure(format!("{what} has an {error}")))?;
        if url.is_https() || (is_loopback(url.host()) && is_loopback(self.server.host())) {
            return Ok(url);
        }
        Err(failure(format!("{what} must be on HTTPS, and is at {}", url.origin())))
    }

    fn search(
        &self,
        urls: impl IntoIterator<Item = String>,
        what: &str,
        reason: SearchReason,
    ) -> Result<Search, Error> {
        let mut candidates = Vec::new();
        for url in urls {
            let url = self.check_url(&url, what)?;
            if !candidates.contains(&url) {
                candidates.insert(0, url);
            }
        }
        Ok(Search { candidates, reason })
    }

    fn fetch_next(&mut self, search: Search, step: fn(Search) -> Step) -> Result<Next, Error> {
        let url = search.candidates.last().cloned().ok_or_else(|| failure("there is no place to look"))?;
        Ok(self.wait(step(search), Next::Fetch(wire::get(url))))
    }
}

impl Search {
    /// Moves to the next URL, and returns whether there is one. It fails on an outage, which does not show that
    /// the document is elsewhere.
    fn try_next(&mut self, reply: &OAuthResponse, what: &str, secrets: &Secrets) -> Result<bool, Error> {
        if reply.is_transient() {
            return Err(reply.refusal(&format!("cannot fetch {what}"), secrets));
        }
        self.candidates.pop();
        Ok(!self.candidates.is_empty())
    }
}

/// RFC 8414 section 3.3 has this refused. Only an issuer on the same origin can be accepted by naming it.
fn another_issuer(expected: &str, named: &str, is_alias: bool) -> Error {
    let words = format!("the metadata of {expected:?} is of another issuer, {:?}", excerpt(named.as_bytes()));
    if !is_alias {
        return failure(words);
    }
    failure(format!("{words}; to accept that issuer, name it with `OAuth::with_issuer`"))
        .with_remedy(Remedy::Issuer)
}

/// Whether a token for `resource` is one for the server: the same origin, and its path or one above.
fn covers(resource: &str, server: &Url) -> bool {
    let Ok(resource) = resource.parse::<Url>() else { return false };
    key(server).strip_prefix(&key(&resource)).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// What revision 2025-03-26 has a client assume where there is no metadata.
fn default_endpoints(origin: &str) -> Object {
    Object::new()
        .with("authorization_endpoint", format!("{origin}/authorize"))
        .with("token_endpoint", format!("{origin}/token"))
        .with("registration_endpoint", format!("{origin}/register"))
        .with("code_challenge_methods_supported", Json::literal(r#"["S256"]"#))
}
