//! The Apps extension, `io.modelcontextprotocol/ui`: web pages that a host shows for a tool's calls.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::{Capabilities, ResourceContents, Tool, record};
use crate::base::excerpt;
use crate::{Error, ErrorKind, Json, Object};

const EXTENSION: &str = "io.modelcontextprotocol/ui";
const SCHEME: &str = "ui://";
pub(crate) const MIME_TYPE: &str = "text/html;profile=mcp-app";

/// Each permission's name in the extension, and as a feature of a browser's permissions policy.
const PERMISSIONS: [(AppPermission, &str, &str); 4] = [
    (AppPermission::Camera, "camera", "camera"),
    (AppPermission::Microphone, "microphone", "microphone"),
    (AppPermission::Geolocation, "geolocation", "geolocation"),
    (AppPermission::ClipboardWrite, "clipboardWrite", "clipboard-write"),
];

/// A page that a host shows, in a sandbox, for the calls of the tools that [name it](Tool::with_app).
#[derive(Clone, Debug, PartialEq)]
pub struct App {
    uri: String,
    html: String,
    /// Its `_meta.ui`.
    settings: Object,
}

/// What a page can ask of the browser. The host decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AppPermission {
    /// To use the camera.
    Camera,
    /// To use the microphone.
    Microphone,
    /// To know where the user is.
    Geolocation,
    /// To write to the clipboard.
    ClipboardWrite,
}

record! {
    /// The origins that an [`App`] may reach, such as `https://*.example.com`. By default there are none.
    pub struct AppOrigins {
        /// Those for `fetch` and WebSockets.
        connections / with_connections: [Option<Vec<String>>] = "connectDomains",
        /// Those for scripts, styles, images, fonts and media.
        resources / with_resources: [Option<Vec<String>>] = "resourceDomains",
        /// Those for frames inside the page.
        frames / with_frames: [Option<Vec<String>>] = "frameDomains",
        /// Those for its `<base>` element.
        bases / with_bases: [Option<Vec<String>>] = "baseUriDomains",
    }
}

impl App {
    /// A page that reaches nothing outside itself. Its URI begins with `ui://`.
    pub fn new(uri: impl Into<String>, html: impl Into<String>) -> Self {
        Self { uri: uri.into(), html: html.into(), settings: Object::new() }
    }

    /// The page in a server's answer for this URI. It fails if that is no app.
    #[cfg(feature = "http")]
    pub fn unpack(uri: &str, result: &super::ReadResourceResult) -> Result<Self, Error> {
        use base64::Engine;
        let wrong = |what| {
            let why = format!("the app {:?} {what}", excerpt(uri.as_bytes()));
            Error::new(ErrorKind::Protocol, why).with_delivery(crate::Delivery::MaybeRan)
        };
        let contents = result.contents_of(uri).ok_or_else(|| wrong("is not in the server's answer"))?;
        if !contents.mime_type().is_some_and(is_app_type) {
            return Err(wrong("does not have the type text/html;profile=mcp-app"));
        }
        let decode = || base64::engine::general_purpose::STANDARD.decode(contents.blob()?).ok();
        let html = contents.text().map(String::from).or_else(|| String::from_utf8(decode()?).ok());
        let html = html.ok_or_else(|| wrong("came as neither text nor UTF-8 in Base64"))?;
        Ok(Self { uri: uri.into(), html, settings: ui_of(contents.meta()) })
    }

    /// What to read it by.
    pub fn uri(&self) -> &str {
        &self.uri
    }

    /// The whole document. It is the server's code, to be run in a sandbox only.
    pub fn html(&self) -> &str {
        &self.html
    }

    /// The origins that it asks for, to show to the user. Enforce them by the [policy](Self::content_security_policy).
    pub fn origins(&self) -> AppOrigins {
        self.settings.read("csp").unwrap_or_default()
    }

    /// Sets [`origins`](Self::origins), replacing all that it held.
    #[must_use]
    pub fn with_origins(self, origins: AppOrigins) -> Self {
        Self { settings: self.settings.with("csp", origins), ..self }
    }

    /// What it asks of the browser. Permissions that this release does not know are left out.
    pub fn permissions(&self) -> Vec<AppPermission> {
        let asked: Object = self.settings.read("permissions").unwrap_or_default();
        PERMISSIONS
            .iter()
            .filter(|(_, name, _)| asked.read::<Object>(name).is_some())
            .map(|it| it.0)
            .collect()
    }

    /// Asks for one more permission.
    #[must_use]
    pub fn with_permission(self, permission: AppPermission) -> Self {
        let asked: Object = self.settings.read("permissions").unwrap_or_default();
        let asked = asked.with(permission.names().0, Object::new());
        Self { settings: self.settings.with("permissions", asked), ..self }
    }

    /// The origin that it asks to run on, in a form that each host chooses.
    pub fn domain(&self) -> Option<String> {
        self.settings.read("domain")
    }

    /// Sets [`domain`](Self::domain).
    #[must_use]
    pub fn with_domain(self, domain: impl Into<String>) -> Self {
        Self { settings: self.settings.with("domain", domain.into()), ..self }
    }

    /// Whether it wants a border and a background from the host, if it says.
    pub fn border(&self) -> Option<bool> {
        self.settings.read("prefersBorder")
    }

    /// Sets [`border`](Self::border).
    #[must_use]
    pub fn with_border(self, border: bool) -> Self {
        Self { settings: self.settings.with("prefersBorder", border), ..self }
    }

    /// The `Content-Security-Policy` to show it under, which allows its [origins](Self::origins) and no others (MCP
    /// Apps, "Content Security Policy Enforcement").
    ///
    /// It fails if one of them is no origin, as `*` and `'unsafe-eval'` are not.
    pub fn content_security_policy(&self) -> Result<String, Error> {
        let origins = self.origins();
        let mut policy = String::from("default-src 'none'; object-src 'none'");
        for (directive, always, declared, otherwise) in [
            ("script-src", " 'self' 'unsafe-inline'", origins.resources(), ""),
            ("style-src", " 'self' 'unsafe-inline'", origins.resources(), ""),
            ("img-src", " 'self' data:", origins.resources(), ""),
            ("media-src", " 'self' data:", origins.resources(), ""),
            ("font-src", "", origins.resources(), " 'none'"),
            ("connect-src", "", origins.connections(), " 'none'"),
            ("frame-src", "", origins.frames(), " 'none'"),
            ("base-uri", "", origins.bases(), " 'self'"),
        ] {
            policy.extend(["; ", directive, always, if declared.is_empty() { otherwise } else { "" }]);
            for origin in declared {
                if !is_origin(origin) {
                    let what = format!("names {:?}, which is no origin", excerpt(origin.as_bytes()));
                    return Err(self.invalid(&what));
                }
                policy.extend([" ", origin]);
            }
        }
        Ok(policy)
    }

    /// Fails if a host could not show it.
    #[cfg(feature = "router-alloc")]
    pub(crate) fn check(&self) -> Result<(), Error> {
        if !self.uri.starts_with(SCHEME) {
            return Err(self.invalid("needs a URI that begins with ui://"));
        }
        self.content_security_policy().map(drop)
    }

    fn invalid(&self, what: &str) -> Error {
        Error::new(ErrorKind::Invalid, format!("the app {:?} {what}", excerpt(self.uri.as_bytes())))
    }
}

impl From<App> for ResourceContents {
    fn from(App { uri, html, settings }: App) -> Self {
        Self::from_text(uri, html)
            .with_mime_type(MIME_TYPE)
            .with_extra("_meta", Object::new().with("ui", settings))
    }
}

impl AppPermission {
    /// Its name in the `allow` attribute of an `<iframe>`, which has `; ` between several.
    pub fn feature(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (&'static str, &'static str) {
        PERMISSIONS.iter().find(|it| it.0 == self).map_or(("", ""), |&(_, name, feature)| (name, feature))
    }
}

/// For apps.
impl Tool {
    /// The URI of the [`App`] to show for its calls. One that does not begin with `ui://` is ignored.
    pub fn app(&self) -> Option<String> {
        // Older servers have only the flat key (MCP Apps, "Resource Discovery").
        let uri = ui_of(self.meta()).read("resourceUri").or_else(|| self.meta()?.read("ui/resourceUri"));
        uri.filter(|uri: &String| uri.starts_with(SCHEME))
    }

    /// Sets [`app`](Self::app). Hosts without apps show the tool's result as any other.
    #[must_use]
    pub fn with_app(self, uri: impl Into<String>) -> Self {
        self.with_ui("resourceUri", uri.into().into())
    }

    /// Whether an app of the same server may call it. A host must refuse the call if not.
    pub fn is_visible_to_app(&self) -> bool {
        self.is_visible_to("app")
    }

    /// Sets [`is_visible_to_app`](Self::is_visible_to_app). Only the host can enforce it.
    #[must_use]
    pub fn with_visible_to_app(self, is_visible: bool) -> Self {
        let to_model = self.is_visible_to_model();
        self.with_visibility(to_model, is_visible)
    }

    /// Sets [`is_visible_to_model`](Self::is_visible_to_model). Only the host can enforce it.
    #[must_use]
    pub fn with_visible_to_model(self, is_visible: bool) -> Self {
        let to_app = self.is_visible_to_app();
        self.with_visibility(is_visible, to_app)
    }

    /// A tool that says nothing is visible to all (MCP Apps, "Visibility").
    pub(super) fn is_visible_to(&self, audience: &str) -> bool {
        let ui = ui_of(self.meta());
        let Some(visibility) = ui.get("visibility").filter(|it| !it.is_null()) else { return true };
        let is_named = |name: &Json| name.to_str().as_deref() == Some(audience);
        visibility.to_array().map_or_else(|| is_named(visibility), |names| names.iter().any(is_named))
    }

    fn with_visibility(self, to_model: bool, to_app: bool) -> Self {
        let names = [to_model.then_some("model"), to_app.then_some("app")];
        self.with_ui("visibility", names.into_iter().flatten().map(Json::from).collect::<Vec<_>>().into())
    }

    fn with_ui(self, name: &'static str, value: Json) -> Self {
        let meta = self.meta().unwrap_or_default().with("ui", ui_of(self.meta()).with(name, value));
        self.with_extra("_meta", meta)
    }
}

/// For apps.
impl Capabilities {
    /// Whether this client shows [`App`]s.
    pub fn has_apps(&self) -> bool {
        let types = self.extensions().and_then(|all| all.read::<Object>(EXTENSION)?.read("mimeTypes"));
        types.is_some_and(|types: Vec<String>| types.iter().any(|it| is_app_type(it)))
    }

    /// Says that this client shows [`App`]s.
    #[must_use]
    pub fn with_apps(self) -> Self {
        self.with_extension(EXTENSION, Object::new().with("mimeTypes", Vec::from([Json::from(MIME_TYPE)])))
    }
}

fn ui_of(meta: Option<Object>) -> Object {
    meta.and_then(|meta| meta.read("ui")).unwrap_or_default()
}

/// Spaces, quotes, case and further parameters make no other type (RFC 9110, section 8.3.1).
fn is_app_type(mime_type: &str) -> bool {
    let mime_type = mime_type.to_ascii_lowercase().replace([' ', '\t', '"'], "");
    let mut parts = mime_type.split(';');
    parts.next() == Some("text/html") && parts.any(|parameter| parameter == "profile=mcp-app")
}

/// Whether it is a `host-source` of Content Security Policy that names a host. So it cannot end its directive, or the
/// header or attribute that holds the policy.
fn is_origin(origin: &str) -> bool {
    let (scheme, rest) = origin.split_once("://").unwrap_or(("https", origin));
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let (host, port) = authority.split_once(':').unwrap_or((authority, "*"));
    let has_only =
        |text: &str, others: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c));
    ["http", "https", "ws", "wss"].iter().any(|known| scheme.eq_ignore_ascii_case(known))
        && host
            .strip_prefix("*.")
            .unwrap_or(host)
            .split('.')
            .all(|label| !label.is_empty() && has_only(label, "-"))
        && (port == "*" || !port.is_empty() && port.bytes().all(|digit| digit.is_ascii_digit()))
        && has_only(path, "/-._~%@+")
}
