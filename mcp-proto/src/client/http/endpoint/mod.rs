//! Where a server on HTTP is, and how to reach it.

#[cfg(feature = "std")]
mod network;
#[cfg(feature = "std")]
mod proxy;

#[cfg(feature = "auth")]
use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use core::fmt;
use core::str::FromStr;

#[cfg(feature = "std")]
pub use network::{Network, NetworkSetting, Pem};
#[cfg(feature = "std")]
pub use proxy::{Proxy, ProxyProtocol};

use super::application_headers::{is_reserved, may_be_secret};
use crate::base::secrets::{Secrets, is_secret_name};
#[cfg(feature = "auth")]
use crate::client::auth::OAuth;
use crate::codec::{Headers, Url, basic_authorization, header, percent_decode};
use crate::{Error, ErrorKind};

/// A server on HTTP, and how to reach it. A wrong setting is reported when a client is made from it.
///
/// ```
/// # use mcp_proto::client::Endpoint;
/// let endpoint = Endpoint::new("https://example.com/mcp").with_header("Authorization", "Bearer secret");
/// assert!(!format!("{endpoint:?}").contains("secret"));
/// ```
#[derive(Clone)]
pub struct Endpoint {
    /// Or the first wrong setting.
    url: Result<Url, Error>,
    headers: Headers,
    pub(super) transport: Option<Transport>,
    pub(super) message_url: Option<Url>,
    pub(crate) secrets: Secrets,
    #[cfg(feature = "auth")]
    pub(crate) oauth: Option<Box<OAuth>>,
    #[cfg(feature = "std")]
    network: Network,
}

/// One of the two ways to carry MCP over HTTP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transport {
    /// One URL that takes POSTs, since revision 2025-03-26.
    StreamableHttp,
    /// The HTTP+SSE transport of revision 2024-11-05.
    Sse,
}

impl Endpoint {
    /// The server at this URL. A user name and password in it become Basic authorization.
    pub fn new(url: &str) -> Self {
        let mut endpoint = Self {
            url: url.parse(),
            headers: Headers::new(),
            transport: None,
            message_url: None,
            secrets: Secrets::default(),
            #[cfg(feature = "auth")]
            oauth: None,
            #[cfg(feature = "std")]
            network: Network::default(),
        };
        let Ok(url) = endpoint.url.clone() else { return endpoint };
        let parameters = url.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
        for (_, value) in parameters.filter(|(name, _)| is_secret_name(name)) {
            endpoint.secrets.add(value);
            endpoint.secrets.add(&percent_decode(value));
        }
        let Some((user, password)) = url.credentials() else { return endpoint };
        endpoint.secrets.add(&password);
        endpoint.with_header(header::AUTHORIZATION, &basic_authorization(&user, &password))
    }

    /// Sets a header on every request, replacing an earlier one of that name. Those that the protocol sets, such
    /// as `Accept`, are ignored.
    #[must_use]
    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        if is_reserved(name) {
            return self;
        }
        if may_be_secret(name) {
            self.secrets.add(value);
        }
        self.headers.remove(name.trim());
        let added = self.headers.append(name, value);
        self.unless_failed(added, |_, ()| {})
    }

    /// Gets tokens when the server asks for them. The headers set here never go to the authorization server.
    #[cfg(feature = "auth")]
    #[must_use]
    pub fn with_oauth(self, oauth: OAuth) -> Self {
        Self { oauth: Some(oauth.into()), ..self }
    }

    /// Uses this transport only, instead of finding out which the server has.
    #[must_use]
    pub fn with_transport(self, transport: Transport) -> Self {
        Self { transport: Some(transport), ..self }
    }

    /// With HTTP+SSE, posts to this URL or path instead of the one that the server announces, and keeps
    /// the announced query. It is for servers behind a proxy that do not know their public address.
    #[must_use]
    pub fn with_message_url(self, reference: &str) -> Self {
        let url = self.url.clone().and_then(|url| url.join(reference));
        self.unless_failed(url, |endpoint, url| endpoint.message_url = Some(url))
    }

    /// The server's URL, or the first setting that was wrong.
    pub fn url(&self) -> Result<&Url, Error> {
        self.url.as_ref().map_err(Error::clone)
    }

    /// The headers that were set.
    pub fn headers(&self) -> &Headers {
        &self.headers
    }

    /// The transport, if one was chosen.
    pub fn transport(&self) -> Option<Transport> {
        self.transport
    }

    /// Whether it has OAuth.
    pub fn has_oauth(&self) -> bool {
        #[cfg(feature = "auth")]
        return self.oauth.is_some();
        #[cfg(not(feature = "auth"))]
        false
    }

    pub(in crate::client) fn is_on_unix_socket(&self) -> bool {
        #[cfg(feature = "std")]
        return self.network().is_ok_and(|network| network.has(NetworkSetting::UnixSocket));
        #[cfg(not(feature = "std"))]
        false
    }

    pub(crate) fn unless_failed<T>(
        mut self,
        setting: Result<T, Error>,
        apply: impl FnOnce(&mut Self, T),
    ) -> Self {
        match setting {
            Ok(value) => apply(&mut self, value),
            Err(error) => self.url = self.url.and(Err(error)),
        }
        self
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Endpoint");
        fields.field("url", &self.url).field("headers", &self.headers).field("transport", &self.transport);
        fields.finish_non_exhaustive()
    }
}

impl FromStr for Transport {
    type Err = Error;

    /// Reads `sse`, `streamable-http` or `http`, in any case and with any separator.
    fn from_str(text: &str) -> Result<Self, Error> {
        let letters: String = text.chars().filter(|c| c.is_alphanumeric()).collect();
        match &*letters.to_ascii_lowercase() {
            "sse" => Ok(Self::Sse),
            "streamablehttp" | "http" => Ok(Self::StreamableHttp),
            _ => Err(Error::new(
                ErrorKind::Invalid,
                format!("unknown transport {text:?}: use streamable-http or sse"),
            )),
        }
    }
}
