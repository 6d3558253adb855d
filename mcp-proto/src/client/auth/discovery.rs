//! Finding the authorization server (RFC 9728) and its endpoints (RFC 8414 and OpenID Connect).
//!
//! The URLs and their order are those of 2026-07-28 basic/authorization/authorization-server-discovery.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::credentials::key;
use super::flow::{Flow, Next, Step};
use super::{OAuthResponse, failure, wire};
use crate::base::excerpt;
use crate::client::secrets::Secrets;
use crate::codec::{Url, is_loopback};
use crate::{Error, Json, Object};

/// What discovery found.
#[derive(Default)]
pub(super) struct Provider {
    pub(super) resource_scopes: Vec<String>,
    pub(super) metadata: Object,
}

/// The URLs at which a document may be. The last is the one being tried.
pub(super) struct Search {
    candidates: Vec<Url>,
    /// Under revision 2025-03-26 there is no resource metadata, and the server's origin is the issuer.
    is_legacy: bool,
}

impl Provider {
    pub(super) fn lists(&self, member: &str, value: &str) -> bool {
        self.metadata.read::<Vec<String>>(member).is_some_and(|values| values.iter().any(|it| it == value))
    }

    pub(super) fn supports(&self, member: &str) -> bool {
        self.metadata.read(member) == Some(true)
    }
}

impl Flow {
    pub(super) fn discover(&mut self) -> Result<Next, Error> {
        if !self.server.is_https() && !is_loopback(self.server.host()) {
            return Err(failure(
                "tokens are sent over HTTPS or to loopback only, and the server is on plain HTTP",
            ));
        }
        let (origin, path) = (self.server.origin(), self.server.path().trim_end_matches('/'));
        let root = format!("{origin}/.well-known/oauth-protected-resource");
        let remembered = || self.stored.as_ref()?.metadata_url.clone();
        self.grant.metadata_url = self.need.challenge.metadata_url.clone().or_else(remembered);
        let candidates = self.grant.metadata_url.clone().into_iter().chain([format!("{root}{path}"), root]);
        let search = self.search(candidates, "the resource metadata", false)?;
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
            return self.find_issuer_metadata(true);
        };
        self.grant.resource = metadata.read("resource").unwrap_or_default();
        if !covers(&self.grant.resource, &self.server) {
            let named = excerpt(self.grant.resource.as_bytes());
            return Err(failure(format!("the server's metadata is about another resource, {named:?}")));
        }
        self.provider.resource_scopes = metadata.read("scopes_supported").unwrap_or_default();
        let issuers: Vec<String> = metadata.read("authorization_servers").unwrap_or_default();
        let known = self.oauth.issuer.as_ref().or(self.stored.as_ref().map(|stored| &stored.issuer));
        let issuer = known.filter(|known| issuers.contains(known)).or(issuers.first());
        self.grant.issuer =
            issuer.ok_or_else(|| failure("the server's metadata names no authorization server"))?.clone();
        self.check_pinned_issuer()?;
        self.find_issuer_metadata(false)
    }

    fn check_pinned_issuer(&self) -> Result<(), Error> {
        let Some(pinned) = self.oauth.issuer.as_ref().filter(|pinned| **pinned != self.grant.issuer) else {
            return Ok(());
        };
        let named = excerpt(self.grant.issuer.as_bytes());
        Err(failure(format!("the server names the authorization server {named:?} instead of {pinned:?}")))
    }

    fn find_issuer_metadata(&mut self, is_legacy: bool) -> Result<Next, Error> {
        let issuer = self.check_url(&self.grant.issuer, "the authorization server")?;
        let (origin, path) = (issuer.origin(), issuer.path().trim_end_matches('/'));
        let candidates = [
            format!("{origin}/.well-known/oauth-authorization-server{path}"),
            format!("{origin}/.well-known/openid-configuration{path}"),
            format!("{origin}{path}/.well-known/openid-configuration"),
        ];
        let search = self.search(candidates, "the authorization server", is_legacy)?;
        self.fetch_next(search, Step::IssuerMetadata)
    }

    pub(super) fn on_issuer_metadata(
        &mut self,
        mut search: Search,
        reply: &OAuthResponse,
        secrets: &mut Secrets,
    ) -> Result<Next, Error> {
        let expected = excerpt(self.grant.issuer.as_bytes());
        match reply.success().and_then(|metadata| Some((metadata, metadata.read::<String>("issuer")?))) {
            Some((metadata, issuer)) => {
                // RFC 8414 section 3.3 wants them identical. With a legacy server we only guessed the spelling.
                let spelled = if search.is_legacy { issuer.trim_end_matches('/') } else { &issuer };
                if spelled != self.grant.issuer {
                    let found = excerpt(issuer.as_bytes());
                    return Err(failure(format!(
                        "the metadata of {expected:?} is of another issuer, {found:?}"
                    )));
                }
                (self.provider.metadata, self.grant.issuer) = (metadata.clone(), issuer);
            }
            None if search.try_next(reply, "the authorization server's metadata", secrets)? => {
                return self.fetch_next(search, Step::IssuerMetadata);
            }
            None if !search.is_legacy => return Err(failure(format!("{expected:?} publishes no metadata"))),
            None if !self.need.was_refused && (self.stored.is_none() || self.oauth.logs_in_again) => {
                return Err(failure("the server asks for no login, and names no authorization server"));
            }
            None => self.provider.metadata = default_endpoints(self.server.origin()),
        }
        self.check_pinned_issuer()?;
        self.on_discovered(secrets)
    }

    /// An endpoint of the authorization server.
    pub(super) fn endpoint(&self, member: &str) -> Result<Url, Error> {
        let url: Option<String> = self.provider.metadata.read(member);
        let url = url.ok_or_else(|| failure(format!("the authorization server has no {member}")))?;
        self.check_url(&url, member)
    }

    /// Checks a URL that a peer chose. A remote server must not steer us to this machine's own services.
    fn check_url(&self, url: &str, what: &str) -> Result<Url, Error> {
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
        is_legacy: bool,
    ) -> Result<Search, Error> {
        let mut candidates = Vec::new();
        for url in urls {
            let url = self.check_url(&url, what)?;
            if !candidates.contains(&url) {
                candidates.insert(0, url);
            }
        }
        Ok(Search { candidates, is_legacy })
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
