//! What the drivers' `ToolCallSession` is made from, and how it words a result.
//!
//! It follows RAGFlow's `MCPToolCallSession`, so that stored server configurations keep working.

mod render;
pub(crate) mod template;

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt;

pub use render::render;

use crate::base::Shared;
use crate::base::secrets::is_secret_name;
use crate::client::{Config, Endpoint};
use crate::{Error, ErrorKind};

type Adjustment = dyn Fn(Endpoint) -> Endpoint + Send + Sync;

/// A server's URL, type and headers, with the variables that fill them in.
///
/// `$name` and `${name}` are replaced once, `$$` gives `$`, and unknown names stay as they are.
///
/// ```
/// # use mcp_proto::tool_session::SessionConfig;
/// let config = SessionConfig::new("https://example.com/${team}/mcp", "streamable-http")
///     .with_header("Authorization", "Bearer ${token}")
///     .with_variable("team", "r&d/search")
///     .with_variable("token", "secret");
/// let endpoint = config.endpoint()?;
/// assert_eq!(endpoint.url()?.as_str(), "https://example.com/r%26d%2Fsearch/mcp");
/// assert_eq!(endpoint.headers().get("authorization"), Some("Bearer secret"));
/// # Ok::<(), mcp_proto::Error>(())
/// ```
#[derive(Clone)]
pub struct SessionConfig {
    id: String,
    url: String,
    server_type: String,
    headers: Vec<(String, String)>,
    variables: BTreeMap<String, String>,
    custom_headers: Vec<(String, String)>,
    client: Option<Config>,
    adjustments: Vec<Shared<Adjustment>>,
}

impl SessionConfig {
    /// The type is `sse` or `streamable-http`, in any case and with any separator or none.
    pub fn new(url: impl Into<String>, server_type: impl Into<String>) -> Self {
        Self {
            id: String::new(),
            url: url.into(),
            server_type: server_type.into(),
            headers: Vec::new(),
            variables: BTreeMap::new(),
            custom_headers: Vec::new(),
            client: None,
            adjustments: Vec::new(),
        }
    }

    /// Names the server in messages.
    #[must_use]
    pub fn with_id(self, id: impl Into<String>) -> Self {
        Self { id: id.into(), ..self }
    }

    /// Adds a header of the server's. It is dropped if it comes out empty, or as `Bearer` with no token.
    #[must_use]
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets a variable for the URL and the server's headers, in place of any earlier value of that name.
    #[must_use]
    pub fn with_variable(mut self, name: impl Into<String>, value: impl fmt::Display) -> Self {
        self.variables.insert(name.into(), value.to_string());
        self
    }

    /// Adds a header that overrides the server's and is never dropped. Its variables are the other
    /// custom headers.
    #[must_use]
    pub fn with_custom_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.custom_headers.push((name.into(), value.into()));
        self
    }

    /// Replaces the client's configuration, which by default gives connecting 5 s.
    #[must_use]
    pub fn with_client_config(self, config: Config) -> Self {
        Self { client: Some(config), ..self }
    }

    /// Changes the endpoint once it is filled in, to set a proxy, trust roots or a resolver. Several changes
    /// all apply, in the order in which they were added.
    #[must_use]
    pub fn adjust_endpoint(mut self, adjust: impl Fn(Endpoint) -> Endpoint + Send + Sync + 'static) -> Self {
        let adjust: Box<Adjustment> = Box::new(adjust);
        self.adjustments.push(adjust.into());
        self
    }

    /// The server's name in messages.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The client's configuration, if one was set.
    pub fn client_config(&self) -> Option<&Config> {
        self.client.as_ref()
    }

    /// Fills in the variables.
    pub fn endpoint(&self) -> Result<Endpoint, Error> {
        let transport = self.server_type.parse().map_err(|_| {
            let message = format!("Unsupported MCP server type: {}, id: {}", self.server_type, self.id);
            Error::new(ErrorKind::Invalid, message)
        })?;
        let variable = |name: &str| self.variables.get(name).map(String::as_str);
        let mut endpoint = Endpoint::new(&template::fill_url(&self.url, variable)?).with_transport(transport);
        for (_, value) in self.variables.iter().filter(|(name, _)| is_secret_name(name)) {
            endpoint.secrets.add(value);
            endpoint.secrets.add(&crate::codec::percent_encode(value));
        }

        for (name, value) in &self.headers {
            let (name, value) = (template::fill(name, variable), template::fill(value, variable));
            let is_unset = value.trim().is_empty() || value.trim().eq_ignore_ascii_case("bearer");
            if !name.trim().is_empty() && !is_unset {
                endpoint = endpoint.with_header(&name, &value);
            }
        }
        let custom = |name: &str| {
            self.custom_headers.iter().rev().find(|(key, _)| key == name).map(|(_, value)| &**value)
        };
        for (name, value) in &self.custom_headers {
            endpoint = endpoint.with_header(&template::fill(name, custom), &template::fill(value, custom));
        }
        let endpoint = self.adjustments.iter().fold(endpoint, |endpoint, adjust| adjust(endpoint));
        endpoint.url()?;
        Ok(endpoint)
    }
}

/// The URL, headers and variables may be secret, and do not show.
impl fmt::Debug for SessionConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SessionConfig")
            .field("id", &self.id)
            .field("type", &self.server_type)
            .finish_non_exhaustive()
    }
}
