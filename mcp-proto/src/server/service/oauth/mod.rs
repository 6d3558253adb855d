//! The server as an OAuth protected resource: its metadata (RFC 9728) and its challenges (RFC 6750).

#[cfg(feature = "dpop")]
mod dpop;

#[cfg(feature = "dpop")]
pub use dpop::Dpop;

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use crate::base::excerpt;
use crate::codec::http1::RequestHead;
use crate::codec::jsonrpc::{Invocation, Message, Packet};
use crate::codec::{Url, is_loopback};
use crate::model::names::method;
use crate::server::sync::catch_panic;
use crate::server::{HttpResponse, Principal};
use crate::{ErrorCode, Json, Object, RpcError};

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";
const RULE_PANICKED: &str = "the scope rule panicked";

type Rule = Box<dyn Fn(&Invocation) -> Vec<String> + Send + Sync>;

/// What a server tells clients about the tokens that it takes. See
/// [`ServerOptions::with_oauth`](crate::server::ServerOptions::with_oauth).
#[must_use]
pub struct ProtectedResource {
    resource: String,
    issuers: Vec<String>,
    scopes: Vec<String>,
    scope_prefix: String,
    tool_scopes: Vec<(String, String)>,
    rules: Vec<Rule>,
    extra: Object,
    #[cfg(feature = "dpop")]
    pub(super) dpop: Option<Dpop>,
}

/// Why a verifier does not take a token. The client sees the words.
#[derive(Debug)]
pub struct Rejection {
    is_of_token: bool,
    why: String,
}

impl Rejection {
    /// The token is malformed, expired or meant for another audience. The client is told to get another.
    pub fn invalid(why: impl fmt::Display) -> Self {
        Self { is_of_token: true, why: format!("{why}") }
    }

    /// The token cannot be checked just now. The client keeps it.
    pub fn unavailable(why: impl fmt::Display) -> Self {
        Self { is_of_token: false, why: format!("{why}") }
    }
}

impl ProtectedResource {
    /// The server whose public URL is `resource`, with tokens from the authorization server `issuer`.
    ///
    /// Clients take a resource that is their URL or lies above it. To serve HTTP+SSE too, give the origin.
    pub fn new(resource: impl Into<String>, issuer: impl Into<String>) -> Self {
        let (resource, issuers) = (resource.into(), Vec::from([issuer.into()]));
        Self {
            resource,
            issuers,
            scopes: Vec::new(),
            scope_prefix: String::new(),
            tool_scopes: Vec::new(),
            rules: Vec::new(),
            extra: Object::new(),
            #[cfg(feature = "dpop")]
            dpop: None,
        }
    }

    /// Names one more authorization server.
    pub fn with_issuer(mut self, issuer: impl Into<String>) -> Self {
        self.issuers.push(issuer.into());
        self
    }

    /// The scopes that every request needs, and that clients ask for first. They add to those named before.
    pub fn with_scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.scopes.extend(scopes.into_iter().map(Into::into));
        self
    }

    /// The scopes that calling this tool needs besides. A client without them is told to step up.
    ///
    /// If the call becomes a task, reading, answering and cancelling that task need them too.
    pub fn with_tool_scopes(
        mut self,
        tool: &str,
        scopes: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.tool_scopes.extend(scopes.into_iter().map(|scope| (tool.into(), scope.into())));
        self
    }

    /// The same for any request, by its method and parameters. The rule must not block.
    pub fn with_scope_rule(
        mut self,
        rule: impl Fn(&Invocation) -> Vec<String> + Send + Sync + 'static,
    ) -> Self {
        self.rules.push(Box::new(rule));
        self
    }

    /// Tells clients to ask for each scope with this before its name, in place of an earlier prefix. Microsoft Entra is
    /// asked for `api://ID/NAME`, and puts only `NAME` in the token.
    pub fn with_scope_prefix(self, prefix: impl Into<String>) -> Self {
        Self { scope_prefix: prefix.into(), ..self }
    }

    /// Adds a member to the metadata, such as `resource_name`.
    pub fn with_extra(mut self, name: &str, value: impl Into<Json>) -> Self {
        self.extra.insert(String::from(name), value);
        self
    }

    /// The metadata document. A server that is mounted below the root must serve it itself, at
    /// [`metadata_path`](Self::metadata_path).
    pub fn metadata(&self) -> Json {
        let mut members = self.extra.clone();
        members.insert("resource", &*self.resource);
        members.insert("authorization_servers", Json::of(&self.issuers));
        members.insert("bearer_methods_supported", Json::literal(r#"["header"]"#));
        if !self.scopes.is_empty() {
            members.insert("scopes_supported", Json::of(&self.scopes_to_ask_for(&[]).collect::<Vec<_>>()));
        }
        #[cfg(feature = "dpop")]
        if let Some(dpop) = &self.dpop {
            dpop.describe(&mut members);
        }
        members.into()
    }

    /// The path at which clients look for the metadata.
    pub fn metadata_path(&self) -> String {
        let url = self.resource.parse::<Url>();
        format!("{WELL_KNOWN}{}", url.as_ref().map_or("", |url| url.path().trim_end_matches('/')))
    }

    fn scopes_to_ask_for<'a>(&'a self, more: &'a [String]) -> impl Iterator<Item = String> {
        self.scopes.iter().chain(more).map(|scope| format!("{}{scope}", self.scope_prefix))
    }

    /// The first setting that is wrong.
    pub(super) fn mistake(&self) -> Option<String> {
        #[cfg(feature = "dpop")]
        if let Some(why) = self.dpop.as_ref().and_then(Dpop::mistake) {
            return Some(why);
        }
        let is_valid = |text: &str| {
            let url = text.parse::<Url>().ok().filter(|_| !text.contains(['#', '?', '@']));
            url.is_some_and(|url| url.is_https() || is_loopback(url.host()))
        };
        if let Some(url) = self.issuers.iter().chain([&self.resource]).find(|url| !is_valid(url)) {
            return Some(format!(
                "{url:?} must be a URL on HTTPS or loopback, with no user, query or fragment"
            ));
        }
        let prefix = Some(&self.scope_prefix).filter(|prefix| !prefix.is_empty());
        let mut scopes =
            self.scopes.iter().chain(self.tool_scopes.iter().map(|(_, scope)| scope)).chain(prefix);
        let wrong =
            scopes.find(|scope| scope.is_empty() || scope.contains(|c| c == ' ' || !is_quotable(c)))?;
        Some(format!("the scope {wrong:?} must be one word of ASCII, without quotes or backslashes"))
    }

    /// Refuses a message before any of it runs, if its caller lacks a scope that it needs.
    pub(super) fn check_message(
        &self,
        principal: Option<&Principal>,
        packet: &Packet,
    ) -> Result<(), HttpResponse> {
        let needed =
            self.scopes_for_packet(packet).ok_or_else(|| HttpResponse::refusal(500, RULE_PANICKED))?;
        self.require(principal, &needed)
    }

    /// The same on a stream, which has no status or header to carry a challenge.
    pub(super) fn check_stream_message(
        &self,
        principal: &Principal,
        packet: &Packet,
    ) -> Result<(), RpcError> {
        let needed = self
            .scopes_for_packet(packet)
            .ok_or_else(|| RpcError::new(ErrorCode::INTERNAL_ERROR, RULE_PANICKED))?;
        match self.missing_scope(Some(principal), &needed) {
            Some(why) => Err(RpcError::new(ErrorCode::INVALID_REQUEST, why)),
            None => Ok(()),
        }
    }

    /// `None` if a rule panicked.
    fn scopes_for_packet(&self, packet: &Packet) -> Option<Vec<String>> {
        let mut needed = Vec::new();
        let mut add = |message: &Message| {
            if let Message::Request(_, invocation) | Message::Notification(invocation) = message {
                needed.extend(self.scopes_for(invocation));
            }
        };
        catch_panic(|| match packet {
            Packet::Single(message) => add(message),
            Packet::Batch(messages) => messages.iter().flatten().for_each(add),
        })?;
        Some(needed)
    }

    /// The scopes that this needs besides those of every request.
    pub(super) fn scopes_for<'a>(&'a self, invocation: &'a Invocation) -> impl Iterator<Item = String> {
        let tool =
            invocation.params().read::<String>("name").filter(|_| invocation.method() == method::CALL_TOOL);
        let own = self.tool_scopes.iter().filter(move |(name, _)| Some(name) == tool.as_ref());
        own.map(|(_, scope)| scope.clone()).chain(self.rules.iter().flat_map(|rule| rule(invocation)))
    }

    /// A missing scope gets 403 and a challenge (2026-07-28, Authorization, "Runtime Insufficient Scope Errors").
    pub(super) fn require(&self, principal: Option<&Principal>, more: &[String]) -> Result<(), HttpResponse> {
        match self.missing_scope(principal, more) {
            Some(why) => Err(self.challenge(403, "insufficient_scope", &why, more)),
            None => Ok(()),
        }
    }

    /// Names the first scope that the caller lacks.
    fn missing_scope(&self, principal: Option<&Principal>, more: &[String]) -> Option<String> {
        let has = |scope: &&String| principal.is_some_and(|principal| principal.has_scope(scope));
        let scope = self.scopes.iter().chain(more).find(|scope| !has(scope))?;
        Some(format!("the token lacks the scope {scope}"))
    }

    pub(super) fn bearer_token<'a>(&self, head: &'a RequestHead) -> Result<&'a str, HttpResponse> {
        head.bearer_token().ok_or_else(|| match head.repeats_authorization() {
            true => self.challenge(400, "invalid_request", "there are several Authorization headers", &[]),
            false => self.challenge(401, "", "a bearer token is needed", &[]),
        })
    }

    pub(super) fn refuse_token(&self, Rejection { is_of_token, why }: Rejection) -> HttpResponse {
        match is_of_token {
            true => self.challenge(401, "invalid_token", &why, &[]),
            false => HttpResponse::refusal(503, why),
        }
    }

    /// A request without a token gets no `error` (RFC 6750, 3.1).
    fn challenge(&self, status: u16, error: &str, why: &str, more: &[String]) -> HttpResponse {
        let mut scopes: Vec<String> = self.scopes_to_ask_for(more).collect();
        scopes.sort_unstable();
        scopes.dedup();
        let origin = self.resource.parse::<Url>().map(|url| String::from(url.origin())).unwrap_or_default();
        let why = excerpt(why.as_bytes());
        let parameters = [
            ("error", error),
            ("error_description", if error.is_empty() { "" } else { &why }),
            ("scope", &scopes.join(" ")),
            ("resource_metadata", &(origin + &self.metadata_path())),
        ];
        let parameters = parameters.iter().filter(|(_, value)| !value.is_empty());
        let parameters = parameters
            .map(|(name, value)| format!(r#"{name}="{}""#, value.replace(|c| !is_quotable(c), "?")));
        let header = format!("Bearer {}", parameters.collect::<Vec<_>>().join(", "));
        #[cfg(feature = "dpop")]
        let header = self.dpop.iter().fold(header, |bearer, dpop| dpop.challenges(bearer, error));
        HttpResponse::refusal(status, why).with_header("www-authenticate", header)
    }
}

fn is_quotable(character: char) -> bool {
    matches!(character, ' '..='~') && !matches!(character, '"' | '\\')
}

impl fmt::Debug for ProtectedResource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ProtectedResource").field(&self.metadata()).finish()
    }
}
