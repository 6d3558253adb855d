//! What an application chooses about OAuth, and the check that the choices fit together.

mod identity_provider;

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

pub(super) use identity_provider::ID_JAG;
pub use identity_provider::IdentityProvider;

use super::dpop::{Policy, PublicKey};
use crate::client::Config;
use crate::codec::{Url, is_loopback};
use crate::{Error, ErrorKind, Json, Object};

const CLIENT_CREDENTIALS: &str = "io.modelcontextprotocol/oauth-client-credentials";
const ENTERPRISE: &str = "io.modelcontextprotocol/enterprise-managed-authorization";
/// The parameters that the protocol sets, and those that would override them (RFC 9101) or move the answer out of
/// the redirect's query.
const RESERVED_PARAMETERS: [&str; 18] = [
    "assertion",
    "client_assertion",
    "client_assertion_type",
    "client_id",
    "client_secret",
    "code_challenge",
    "code_challenge_method",
    "code_verifier",
    "dpop_jkt",
    "grant_type",
    "redirect_uri",
    "request",
    "request_uri",
    "resource",
    "response_mode",
    "response_type",
    "scope",
    "state",
];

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
    pub(super) redirect_uri: Option<String>,
    pub(super) uses_device_flow: bool,
    pub(super) assumes_pkce: bool,
    pub(super) asks_for_offline_access: bool,
    pub(super) resource_parameter: ResourceParameter,
    pub(super) parameters: Vec<(String, String)>,
    pub(super) identity_file: Option<String>,
    pub(super) dpop: Policy,
    /// The application's own key. The inner `None` is one that cannot be used.
    pub(super) dpop_key: Option<Option<PublicKey>>,
    /// Whether a stored login serves even if it was made under another client id. An entry's id may be meant for
    /// the editor that shares the file.
    pub(crate) accepts_any_client: bool,
    pub(in crate::client) login_timeout: Duration,
    pub(in crate::client) logs_in_again: bool,
}

#[derive(Clone, PartialEq)]
pub(super) enum Mode {
    Login,
    Stored,
    ClientCredentials,
    Workload,
    Enterprise(Box<IdentityProvider>),
}

/// What is sent as `resource` (RFC 8707).
#[derive(Clone, Default, PartialEq)]
pub(super) enum ResourceParameter {
    /// What the server's metadata names.
    #[default]
    Discovered,
    Given(String),
    Omitted,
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
        Self::stored().with_redirect_uri(redirect_uri).allow_login()
    }

    /// Acts for a person, who enters a code on another device when no stored token will do. It fails at a
    /// provider without the [device flow](Self::with_device_flow).
    pub fn device() -> Self {
        Self::stored().with_device_flow(true).allow_login()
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
            redirect_uri: None,
            uses_device_flow: false,
            assumes_pkce: false,
            asks_for_offline_access: true,
            resource_parameter: ResourceParameter::Discovered,
            parameters: Vec::new(),
            identity_file: None,
            dpop: Policy::Never,
            dpop_key: None,
            accepts_any_client: false,
            login_timeout: Duration::from_secs(300),
            logs_in_again: false,
        }
    }

    /// Acts for itself, with a [`secret`](Self::with_secret) or a [`signed_assertion`](Self::with_signed_assertion).
    pub fn client_credentials(client_id: &str) -> Self {
        Self { mode: Mode::ClientCredentials, ..Self::stored() }.with_client_id(client_id)
    }

    /// Acts for itself, with the JWT that its platform gives it, such as that of a Kubernetes service account. The JWT
    /// comes from the application or from a [file](Self::with_identity_file). It needs no client id.
    pub fn workload() -> Self {
        Self { mode: Mode::Workload, ..Self::stored() }
    }

    /// Acts for a person who has signed on at their organization's identity provider, which decides what they may use.
    /// Their ID token comes from the application or from a [file](Self::with_identity_file), and no browser opens.
    ///
    /// `client_id` is this client's at the server's authorization server, or the URL of its metadata document.
    pub fn enterprise(client_id: &str, provider: IdentityProvider) -> Self {
        Self { mode: Mode::Enterprise(provider.into()), ..Self::stored() }.with_client_id(client_id)
    }

    /// Reads the token of a [`workload`](Self::workload) or an [`enterprise`](Self::enterprise) login from this file, anew
    /// each time, so the file may be rotated. A workload then needs [`with_issuer`](Self::with_issuer).
    pub fn with_identity_file(self, path: &str) -> Self {
        Self { identity_file: Some(path.into()), ..self }
    }

    /// Lets [`stored`](Self::stored) settings, such as those of a config file's entry, ask a person to log in. They
    /// need a [redirect URI](Self::with_redirect_uri) or the [device flow](Self::with_device_flow).
    pub fn allow_login(self) -> Self {
        if self.mode == Mode::Stored { Self { mode: Mode::Login, ..self } } else { self }
    }

    /// Where the browser returns to, in place of the URI named before.
    pub fn with_redirect_uri(self, redirect_uri: &str) -> Self {
        Self { redirect_uri: Some(redirect_uri.into()), ..self }
    }

    /// Whether a login shows a code to enter on another device (RFC 8628). Where the provider has no such flow or
    /// refuses it to this client, the login uses the redirect URI.
    pub fn with_device_flow(self, uses_device_flow: bool) -> Self {
        Self { uses_device_flow, ..self }
    }

    /// Uses an id that was registered beforehand.
    pub fn with_client_id(self, client_id: &str) -> Self {
        Self { client_id: Some(client_id.into()), ..self }
    }

    /// The secret of that id. It replaces an earlier secret or [assertion](Self::with_signed_assertion).
    pub fn with_secret(self, secret: &str) -> Self {
        Self { authentication: ClientAuthentication::Secret(secret.into()), ..self }
    }

    /// Drops an earlier secret or assertion.
    pub fn without_secret(self) -> Self {
        Self { authentication: ClientAuthentication::None, ..self }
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
    ///
    /// It also accepts metadata that gives this name to an issuer that the server lists under another on the same
    /// origin, such as `https://login.microsoftonline.com/{tenantid}/v2.0`, where `{tenantid}` stands for any tenant.
    pub fn with_issuer(self, issuer: &str) -> Self {
        Self { issuer: Some(issuer.into()), ..self }
    }

    /// Asks for these scopes instead of all that the server lists. Each use adds to them, and so does a
    /// challenge.
    pub fn with_scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.scopes.extend(scopes.into_iter().map(Into::into));
        self
    }

    /// Does not ask for `offline_access`, unless [`with_scopes`](Self::with_scopes) names it.
    pub fn without_offline_access(self) -> Self {
        Self { asks_for_offline_access: false, ..self }
    }

    /// Logs in at a provider whose metadata lists no PKCE methods. The login still uses S256, but nothing shows
    /// that the provider checks it.
    pub fn assume_pkce(self) -> Self {
        Self { assumes_pkce: true, ..self }
    }

    /// Sends no `resource` parameter, for a provider that refuses it. The scopes then decide whom a token is for,
    /// so the server's metadata may name a resource that is no URL, such as `api://…`. Refreshes remember this.
    pub fn without_resource(self) -> Self {
        Self { resource_parameter: ResourceParameter::Omitted, ..self }
    }

    /// Asks for tokens for this resource, such as `api://…`, and lets the server's metadata name it in place of the
    /// server's URL. It replaces [`without_resource`](Self::without_resource). Refreshes remember this.
    pub fn with_resource(self, resource: &str) -> Self {
        Self { resource_parameter: ResourceParameter::Given(resource.into()), ..self }
    }

    /// Adds a parameter, such as `access_type=offline`, to the request that starts a login or presents client
    /// credentials. It replaces an earlier one of that name, and an empty value sends none. The protocol's own are refused.
    pub fn with_authorization_parameter(mut self, name: &str, value: &str) -> Self {
        self.parameters.retain(|(known, _)| known != name);
        self.parameters.push((name.into(), value.into()));
        self
    }

    /// Uses only tokens that are bound to a key (DPoP, RFC 9449), so that a copy of one is of no use. The client makes an
    /// ES256 key for each login, and stores it with the tokens. Later clients need no setting to use those.
    #[cfg(feature = "dpop")]
    pub fn with_dpop(self) -> Self {
        Self { dpop: Policy::Always, ..self }
    }

    /// The same at a server that takes no other tokens, and bearer tokens elsewhere. It does not undo
    /// [`with_dpop`](Self::with_dpop) or [`with_dpop_key`](Self::with_dpop_key).
    #[cfg(feature = "dpop")]
    pub fn with_dpop_if_required(self) -> Self {
        if self.dpop == Policy::Never { Self { dpop: Policy::IfRequired, ..self } } else { self }
    }

    /// Uses only tokens that are bound to this key (DPoP, RFC 9449), whose private half stays with the application, which
    /// signs each proof. `algorithm` is a JWS name such as `ES256`, and the JWK is of the type `EC`, `OKP` or `RSA`.
    pub fn with_dpop_key(self, algorithm: &str, public_jwk: impl Into<Json>) -> Self {
        Self { dpop: Policy::Always, dpop_key: Some(PublicKey::new(algorithm, &public_jwk.into())), ..self }
    }

    /// Sets a member of the request for dynamic registration, such as `logo_uri`.
    pub fn with_registration_member(mut self, name: &str, value: impl Into<Json>) -> Self {
        self.metadata.insert(String::from(name), value);
        self
    }

    /// How long a person may take to log in. The default is 5 minutes.
    pub fn with_login_timeout(self, login_timeout: Duration) -> Self {
        Self { login_timeout, ..self }
    }

    /// Starts with a new login, even if a token is stored or the server connects without one. What is
    /// stored is replaced only if the login succeeds. Its scopes are asked for again, and a configured
    /// client id stays bound to its issuer.
    pub fn log_in_again(self) -> Self {
        Self { logs_in_again: true, ..self }
    }

    /// The client id, if one was set.
    pub fn client_id(&self) -> Option<&str> {
        self.client_id.as_deref()
    }

    /// The redirect URI, if one was set.
    pub fn redirect_uri(&self) -> Option<&str> {
        self.redirect_uri.as_deref()
    }

    /// Whether a login prefers the device flow.
    pub fn uses_device_flow(&self) -> bool {
        self.uses_device_flow
    }

    /// Whether it gets tokens with no login of its own: it has [client credentials](Self::client_credentials), is a
    /// [workload](Self::workload), or acts for an [enterprise](Self::enterprise)'s user.
    pub fn needs_no_login(&self) -> bool {
        !matches!(self.mode, Mode::Login | Mode::Stored)
    }

    pub(super) fn parameters(&self) -> impl Iterator<Item = (&str, &str)> {
        self.parameters.iter().map(|(name, value)| (&**name, &**value))
    }

    /// Adds the extension that this way of authorizing belongs to.
    pub(in crate::client) fn declare(&self, mut config: Config) -> Config {
        let extension = match self.mode {
            Mode::ClientCredentials => CLIENT_CREDENTIALS,
            Mode::Enterprise(_) => ENTERPRISE,
            _ => return config,
        };
        config.capabilities = config.capabilities.with_extension(extension, Object::new());
        config
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        self.parameters().try_for_each(|(name, _)| check_parameter(name))?;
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
        } else if self.mode == Mode::ClientCredentials && self.authentication == ClientAuthentication::None {
            "client credentials need a secret or a signed assertion"
        } else if matches!(self.authentication, ClientAuthentication::Secret(_)) && self.client_id.is_none() {
            "a client secret needs its client id"
        } else if self.mode == Mode::Workload
            && self.authentication == ClientAuthentication::Assertion
            && self.client_id.is_none()
        {
            "a signed assertion needs its client id"
        } else if self.identity_file.is_some() && !matches!(self.mode, Mode::Workload | Mode::Enterprise(_)) {
            "only a workload or an enterprise login has an identity file"
        } else if self.identity_file.is_some() && self.mode == Mode::Workload && self.issuer.is_none() {
            "a workload's identity file needs the issuer that its JWT is for, or any server could ask for that JWT"
        } else if matches!(self.dpop_key, Some(None)) {
            "a DPoP key needs an asymmetric algorithm, and a whole JWK of the type EC, OKP or RSA without its private part"
        } else if self.logs_in_again && self.mode == Mode::Stored {
            "a client that only uses stored tokens cannot log in again"
        } else if self.mode == Mode::Login && self.redirect_uri.is_none() && !self.uses_device_flow {
            "a login needs a redirect URI or the device flow"
        } else if matches!(&self.resource_parameter, ResourceParameter::Given(it) if it.trim().is_empty()) {
            "the resource is empty"
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Invalid, wrong))
    }
}

fn check_parameter(name: &str) -> Result<(), Error> {
    // RFC 6749 section 8.2.
    let is_name =
        !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-._".contains(&it));
    let wrong = if !is_name {
        String::from("the name of an authorization parameter must be letters, digits, `-`, `.` and `_`")
    } else if RESERVED_PARAMETERS.iter().any(|reserved| reserved.eq_ignore_ascii_case(name)) {
        format!("the authorization parameter `{name}` belongs to the protocol, and cannot be set")
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::Invalid, wrong))
}

impl fmt::Debug for OAuth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mode = match self.mode {
            Mode::Login => "Login",
            Mode::Stored => "Stored",
            Mode::ClientCredentials => "ClientCredentials",
            Mode::Workload => "Workload",
            Mode::Enterprise(_) => "Enterprise",
        };
        let mut fields = f.debug_struct("OAuth");
        fields.field("mode", &mode);
        fields.field("client_id", &self.client_id).field("issuer", &self.issuer).finish_non_exhaustive()
    }
}
