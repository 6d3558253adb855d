//! What the two sides say about themselves.

use alloc::string::String;
use alloc::vec::Vec;

use super::names::meta;
use super::{Version, open_enum, record};
use crate::Object;

record! {
    /// The name and version of a client or a server.
    pub struct Implementation {
        /// The name for programs.
        name: [String] = "name",
        /// The program's own version.
        version: [String] = "version",
        /// The name for people.
        title / with_title: [Option<String>] = "title",
        /// What it does.
        description / with_description: [Option<String>] = "description",
        /// Its home page.
        website_url / with_website_url: [Option<String>] = "websiteUrl",
        /// Pictures for it.
        icons / with_icons: [Option<Vec<Icon>>] = "icons",
    }

    /// A picture for a user interface.
    pub struct Icon {
        /// An HTTPS or `data:` URI.
        src: [String] = "src",
        /// The media type.
        mime_type / with_mime_type: [Option<String>] = "mimeType",
        /// Sizes such as `48x48` or `any`.
        sizes / with_sizes: [Option<Vec<String>>] = "sizes",
        /// `light` or `dark`: the background that it suits.
        theme / with_theme: [Option<String>] = "theme",
    }

    /// What a client or a server offers. A capability is there when its settings are, even if empty.
    pub struct Capabilities {
        /// A server's tools.
        tools / with_tools: [Option<Object>] = "tools",
        /// A server's resources.
        resources / with_resources: [Option<Object>] = "resources",
        /// A server's prompts.
        prompts / with_prompts: [Option<Object>] = "prompts",
        /// A server's completion of arguments.
        completions / with_completions: [Option<Object>] = "completions",
        /// A server's log messages.
        logging / with_logging: [Option<Object>] = "logging",
        /// A client's questions to its user.
        elicitation / with_elicitation: [Option<Object>] = "elicitation",
        /// A client's model.
        sampling / with_sampling: [Option<Object>] = "sampling",
        /// A client's folders.
        roots / with_roots: [Option<Object>] = "roots",
        /// Each extension's settings, by its identifier.
        extensions / with_extensions: [Option<Object>] = "extensions",
    }
}

open_enum! {
    /// Who may be given a cached result.
    pub enum CacheScope {
        /// Only callers with the same credentials.
        #[default]
        Private = "private",
        /// Anyone.
        Public = "public",
    }
}

impl Implementation {
    /// A name and a version.
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Self {
        Self { name: name.into(), version: version.into(), ..Self::default() }
    }
}

impl Capabilities {
    /// Whether the extension with this identifier is offered.
    pub fn has_extension(&self, id: &str) -> bool {
        self.extensions.as_ref().is_some_and(|extensions| extensions.has(id))
    }

    /// Offers one more extension, with its settings.
    #[must_use]
    pub fn with_extension(mut self, id: &str, settings: Object) -> Self {
        self.extensions.get_or_insert_default().insert(String::from(id), settings);
        self
    }
}

impl Icon {
    /// The picture at `src`.
    pub fn new(src: impl Into<String>) -> Self {
        Self { src: src.into(), ..Self::default() }
    }
}

/// What a server said of itself in `server/discover` or `initialize`.
#[derive(Clone, Debug, PartialEq)]
pub struct ServerInfo {
    version: Version,
    implementation: Implementation,
    capabilities: Capabilities,
    instructions: Option<String>,
    result: Object,
}

/// Reads the result of `initialize`, or that of `server/discover` with a `protocolVersion` added.
impl From<Object> for ServerInfo {
    fn from(result: Object) -> Self {
        let in_meta = || result.read::<Object>("_meta")?.read(meta::SERVER_INFO);
        Self {
            version: result.read("protocolVersion").unwrap_or_else(|| Version::from("")),
            implementation: result.read("serverInfo").or_else(in_meta).unwrap_or_default(),
            capabilities: result.read("capabilities").unwrap_or_default(),
            instructions: result.read("instructions"),
            result,
        }
    }
}

impl ServerInfo {
    /// The revision in use.
    pub fn protocol_version(&self) -> &Version {
        &self.version
    }

    /// The server's name and version. They are empty if it gave none.
    pub fn implementation(&self) -> &Implementation {
        &self.implementation
    }

    /// What the server offers.
    pub fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    /// How to use the server, written for a model.
    pub fn instructions(&self) -> Option<&str> {
        self.instructions.as_deref()
    }

    /// The whole result, with the revision in use as `protocolVersion`.
    pub fn as_object(&self) -> &Object {
        &self.result
    }
}
