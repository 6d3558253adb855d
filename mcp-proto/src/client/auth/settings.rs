use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

use crate::client::Config;
use crate::codec::{Url, is_loopback};
use crate::{Error, ErrorKind, Json, Object};

const CLIENT_CREDENTIALS: &str = "io.modelcontextprotocol/oauth-client-credentials";

/// How a client gets its tokens. A wrong setting is reported when a client is made with it.
///
/// ```
/// # use mcp_proto::client::{Endpoint, auth::OAuth};
/// let for_a_person = OAuth::login("http://127.0.0.1:8400/callback");
/// let for_a_service = OAuth::client_credentials("reports").with_secret("s3cr3t").with_issuer("https://id.example.com");
/// let endpoint = Endpoint::new("https://example.com/mcp").with_oauth(for_a_person);
/// ```
#[derive(Clone)]
#[must_use]
pub struct OAuth {
    pub(super) mode: Mode,
    pub(super) client_id: Option<String>,
    pub(super) authentication: ClientAuthentication,
    pub(super) document: Option<String>,
    pub(super) issuer: Option<String>,
    pub(super) scopes: Vec<String>,
    pub(super) metadata: Object,
    pub(in crate::client) login_timeout: Duration,
    pub(in crate::client) logs_in_again: bool,
}

#[derive(Clone, PartialEq)]
pub(super) enum Mode {
    Login { redirect_uri: String },
    Stored,
    ClientCredentials,
}

/// How a client with an id of its own shows that it is that client.
#[derive(Clone, PartialEq)]
pub(super) enum ClientAuthentication {
    None,
    Secret(String),
    Assertion,
}

impl OAuth {
    /// Acts for a person, who logs in with a browser when no stored token will do. The browser returns
    /// to `redirect_uri`.
    pub fn login(redirect_uri: &str) -> Self {
        Self { mode: Mode::Login { redirect_uri: redirect_uri.into() }, ..Self::stored() }
    }

    /// Uses and refreshes the tokens of an earlier login, and never asks for another.
    pub fn stored() -> Self {
        Self {
            mode: Mode::Stored,
            client_id: None,
            authentication: ClientAuthentication::None,
            document: None,
            issuer: None,
            scopes: Vec::new(),
            metadata: Object::new(),
            login_timeout: Duration::from_secs(300),
            logs_in_again: false,
        }
    }

    /// Acts for itself, with a [`secret`](Self::with_secret) or a [`signed_assertion`](Self::with_signed_assertion).
    pub fn client_credentials(client_id: &str) -> Self {
        Self { mode: Mode::ClientCredentials, ..Self::stored() }.with_client_id(client_id)
    }

    /// Uses an id that was registered beforehand.
    pub fn with_client_id(self, client_id: &str) -> Self {
        Self { client_id: Some(client_id.into()), ..self }
    }

    /// The secret of that id. It replaces an earlier secret or [assertion](Self::with_signed_assertion).
    pub fn with_secret(self, secret: &str) -> Self {
        Self { authentication: ClientAuthentication::Secret(secret.into()), ..self }
    }

    /// Proves that id with a JWT that the application signs (`private_key_jwt`), instead of a secret.
    pub fn with_signed_assertion(self) -> Self {
        Self { authentication: ClientAuthentication::Assertion, ..self }
    }

    /// Goes by the HTTPS URL of its metadata document, where the authorization server allows that.
    pub fn with_metadata_document(self, url: &str) -> Self {
        Self { document: Some(url.into()), ..self }
    }

    /// Deals with this authorization server only, in place of any named before. Set it with a secret: otherwise the first
    /// authorization server that the MCP server names is given that secret.
    pub fn with_issuer(self, issuer: &str) -> Self {
        Self { issuer: Some(issuer.into()), ..self }
    }

    /// Asks for these scopes instead of all that the server lists. Each use adds to them, and so does a
    /// challenge.
    pub fn with_scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.scopes.extend(scopes.into_iter().map(Into::into));
        self
    }

    /// Sets a member of the request for dynamic registration, such as `logo_uri`.
    pub fn with_registration_member(mut self, name: &str, value: impl Into<Json>) -> Self {
        self.metadata.insert(String::from(name), value);
        self
    }

    /// How long a person may take in the browser. The default is 5 minutes.
    pub fn with_login_timeout(self, login_timeout: Duration) -> Self {
        Self { login_timeout, ..self }
    }

    /// Starts with a new login, even if a token is stored or the server connects without one. What is
    /// stored is replaced only if the login succeeds. Its scopes are asked for again, and a configured
    /// client id stays bound to its issuer.
    pub fn log_in_again(self) -> Self {
        Self { logs_in_again: true, ..self }
    }

    pub(super) fn redirect_uri(&self) -> Option<&str> {
        if let Mode::Login { redirect_uri } = &self.mode { Some(redirect_uri) } else { None }
    }

    /// Adds the extension that this way of authorizing belongs to.
    pub(in crate::client) fn declare(&self, mut config: Config) -> Config {
        if self.acts_for_itself() {
            config.capabilities = config.capabilities.with_extension(CLIENT_CREDENTIALS, Object::new());
        }
        config
    }

    pub(super) fn acts_for_itself(&self) -> bool {
        self.mode == Mode::ClientCredentials
    }

    pub(in crate::client) fn check(&self) -> Result<(), Error> {
        let is_exposed = |uri: &str| match uri.parse::<Url>() {
            Ok(url) => !url.is_https() && !is_loopback(url.host()),
            // An app's own scheme, such as `com.example.app:/callback`.
            Err(_) => !uri.contains(':') || uri.starts_with("http"),
        };
        let is_document = |url: &str| url.parse().is_ok_and(|url: Url| url.is_https() && url.path() != "/");
        let wrong = if self.redirect_uri().is_some_and(is_exposed) {
            "the redirect URI must be HTTPS, on loopback, or of the application's own scheme"
        } else if self.document.as_deref().is_some_and(|url| !is_document(url)) {
            "the client's metadata document needs an HTTPS URL with a path"
        } else if self.acts_for_itself() && self.authentication == ClientAuthentication::None {
            "client credentials need a secret or a signed assertion"
        } else if matches!(self.authentication, ClientAuthentication::Secret(_)) && self.client_id.is_none() {
            "a client secret needs its client id"
        } else if self.logs_in_again && self.mode == Mode::Stored {
            "a client that only uses stored tokens cannot log in again"
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Invalid, wrong))
    }
}

impl fmt::Debug for OAuth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("OAuth");
        fields.field("client_id", &self.client_id).field("issuer", &self.issuer).finish_non_exhaustive()
    }
}
