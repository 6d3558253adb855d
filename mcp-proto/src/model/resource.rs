use alloc::string::String;
use alloc::vec::Vec;

use super::{Annotations, CacheScope, Icon, record};

record! {
    /// Something that a server lets clients read.
    pub struct Resource {
        /// What to read it by.
        uri: [String] = "uri",
        /// The name for programs.
        name: [String] = "name",
        /// The name for people.
        title / with_title: [Option<String>] = "title",
        /// What it holds.
        description / with_description: [Option<String>] = "description",
        /// The media type.
        mime_type / with_mime_type: [Option<String>] = "mimeType",
        /// Its size in bytes.
        size / with_size: [Option<u64>] = "size",
        /// Hints for the client.
        annotations / with_annotations: [Option<Annotations>] = "annotations",
        /// Pictures for it.
        icons / with_icons: [Option<Vec<Icon>>] = "icons",
    }

    /// A family of resources.
    pub struct ResourceTemplate {
        /// Their URIs, as an RFC 6570 template.
        uri_template: [String] = "uriTemplate",
        /// The name for programs.
        name: [String] = "name",
        /// The name for people.
        title / with_title: [Option<String>] = "title",
        /// What they hold.
        description / with_description: [Option<String>] = "description",
        /// Their media type.
        mime_type / with_mime_type: [Option<String>] = "mimeType",
        /// Hints for the client.
        annotations / with_annotations: [Option<Annotations>] = "annotations",
        /// Pictures for it.
        icons / with_icons: [Option<Vec<Icon>>] = "icons",
    }

    /// The text or the bytes of a resource.
    pub struct ResourceContents {
        /// The resource.
        uri: [String] = "uri",
        /// The media type.
        mime_type / with_mime_type: [Option<String>] = "mimeType",
        /// The text, if it is text.
        text: [Option<String>] = "text",
        /// The bytes in Base64, if it is not.
        blob: [Option<String>] = "blob",
    }

    /// The result of `resources/list`.
    pub struct ListResourcesResult {
        /// The resources.
        resources / with_resources: [Vec<Resource>] = "resources",
        /// Where the next page starts.
        next_cursor / with_next_cursor: [Option<String>] = "nextCursor",
        /// For how many milliseconds this may be cached.
        ttl_ms / with_ttl_ms: [Option<u64>] = "ttlMs",
        /// Who may be given a cached copy.
        cache_scope / with_cache_scope: [Option<CacheScope>] = "cacheScope",
    }

    /// The result of `resources/templates/list`.
    pub struct ListResourceTemplatesResult {
        /// The templates.
        templates / with_templates: [Vec<ResourceTemplate>] = "resourceTemplates",
        /// Where the next page starts.
        next_cursor / with_next_cursor: [Option<String>] = "nextCursor",
        /// For how many milliseconds this may be cached.
        ttl_ms / with_ttl_ms: [Option<u64>] = "ttlMs",
        /// Who may be given a cached copy.
        cache_scope / with_cache_scope: [Option<CacheScope>] = "cacheScope",
    }

    /// The result of `resources/read`.
    pub struct ReadResourceResult {
        /// The resource, or several, as for a folder.
        contents / with_contents: [Vec<ResourceContents>] = "contents",
        /// For how many milliseconds this may be cached.
        ttl_ms / with_ttl_ms: [Option<u64>] = "ttlMs",
        /// Who may be given a cached copy.
        cache_scope / with_cache_scope: [Option<CacheScope>] = "cacheScope",
    }
}

impl Resource {
    /// A resource with this URI and name.
    pub fn new(uri: impl Into<String>, name: impl Into<String>) -> Self {
        Self { uri: uri.into(), name: name.into(), ..Self::default() }
    }
}

impl ResourceTemplate {
    /// A template with this pattern and name.
    pub fn new(uri_template: impl Into<String>, name: impl Into<String>) -> Self {
        Self { uri_template: uri_template.into(), name: name.into(), ..Self::default() }
    }
}

impl ResourceContents {
    /// Contents that are text.
    pub fn from_text(uri: impl Into<String>, text: impl Into<String>) -> Self {
        Self { uri: uri.into(), text: Some(text.into()), ..Self::default() }
    }

    /// Contents that are bytes, in Base64 already.
    pub fn from_blob(uri: impl Into<String>, base64: impl Into<String>) -> Self {
        Self { uri: uri.into(), blob: Some(base64.into()), ..Self::default() }
    }
}

impl ListResourcesResult {
    /// The resources alone.
    pub fn into_resources(self) -> Vec<Resource> {
        self.resources
    }
}

impl ListResourceTemplatesResult {
    /// The templates alone.
    pub fn into_templates(self) -> Vec<ResourceTemplate> {
        self.templates
    }
}

impl ReadResourceResult {
    /// A result with these contents.
    pub fn new(contents: impl IntoIterator<Item = ResourceContents>) -> Self {
        Self::default().with_contents(contents)
    }

    /// The contents that were asked for. A server may spell the URI of its only one otherwise.
    #[cfg(feature = "http")]
    pub(crate) fn contents_of(&self, uri: &str) -> Option<&ResourceContents> {
        match self.contents() {
            [only] => Some(only),
            several => several.iter().find(|contents| contents.uri() == uri),
        }
    }
}
