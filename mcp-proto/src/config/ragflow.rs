//! RAGFlow's export, read and written.

use alloc::format;
use alloc::string::String;
use core::fmt;

use super::fields::{Fields, scalar};
use super::{ServerConfig, invalid};
use crate::client::{Target, Transport};
use crate::tool_session::SessionConfig;
use crate::{Error, Json, Object};

const TOKEN: &str = "authorization_token";

pub(super) fn is_exported(members: &Object) -> bool {
    members.get(TOKEN).is_some() && Fields(members).has(&["url"]) && Fields(members).has(&["type"])
}

/// As in RAGFlow, the entry's own members are the variables, and unknown names stay as they are.
pub(super) fn read(name: &str, fields: Fields<'_>) -> Result<ServerConfig, Error> {
    check_name(name)?;
    let (Some(url), Some(kind)) = (fields.text(&["url"])?, fields.text(&["type"])?) else {
        return Err(invalid("RAGFlow's entries need a `url` and a `type`, and cannot start a program"));
    };
    // RAGFlow fills in headers only, and takes the URL as it is.
    let mut config = SessionConfig::new(url.replace('$', "$$"), kind)
        .with_id(name)
        .with_header("Authorization", "Bearer ${authorization_token}");
    for (name, value) in fields.0.iter() {
        config = config.with_variable(name, scalar(value).unwrap_or_default());
    }
    let token = fields.text(&[TOKEN])?.unwrap_or_default();
    config = config.with_variable(TOKEN, &token);
    for (name, value) in fields.pairs(&["headers"], ':')? {
        config = config.with_header(name, value);
    }
    let mut server = ServerConfig::new(name, config.endpoint()?);
    server.tools = fields.get(&["tools"]).and_then(Json::to_object).unwrap_or_default();
    server.notes.extend(super::network::unapplied(fields));
    if token.starts_with("${") {
        server.notes.push(format!("`{TOKEN}` is sent as it is: RAGFlow's entries take no outside variables"));
    }
    Ok(server)
}

fn check_name(name: &str) -> Result<(), Error> {
    if (1..=255).contains(&name.len()) {
        Ok(())
    } else {
        Err(invalid("RAGFlow takes names of 1 to 255 bytes"))
    }
}

/// Writes the file that RAGFlow imports. **Tokens and headers are in it in clear.**
///
/// ```
/// use mcp_proto::client::Endpoint;
/// use mcp_proto::config::{RagflowExport, ServerConfig};
///
/// let mut export = RagflowExport::new();
/// export.add(&ServerConfig::new("docs", Endpoint::new("https://example.com/mcp").with_header("Authorization", "Bearer t")))?;
/// assert_eq!(
///     export.to_json().as_text(),
///     r#"{"mcpServers":{"docs":{"type":"streamable-http","url":"https://example.com/mcp","name":"docs","authorization_token":"t","tools":{}}}}"#,
/// );
/// # Ok::<(), mcp_proto::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct RagflowExport {
    servers: Object,
}

impl RagflowExport {
    /// An export with no servers.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a server on HTTP. Headers beside a bearer token go into `headers`, which RAGFlow's own export loses.
    ///
    /// RAGFlow needs a transport. Where none was named, a path that ends in `/sse` means SSE.
    pub fn add(&mut self, server: &ServerConfig) -> Result<(), Error> {
        let name = server.name();
        let entry = match self.servers.get(name) {
            Some(_) => Err(invalid("the export has that name already")),
            None => check_name(name).and_then(|()| entry(server)),
        };
        let entry = entry
            .map_err(|error| error.reworded(|why| format!("cannot export the server {name:?}: {why}")))?;
        self.servers.insert(String::from(name), entry);
        Ok(())
    }

    /// The file's text.
    pub fn to_json(&self) -> Json {
        Object::new().with("mcpServers", self.servers.clone()).into()
    }
}

fn entry(server: &ServerConfig) -> Result<Object, Error> {
    let Target::Http(endpoint) = server.target() else {
        return Err(invalid("RAGFlow cannot start a program"));
    };
    let url = endpoint.url()?;
    let is_sse = match endpoint.transport().or(server.transport) {
        Some(transport) => transport == Transport::Sse,
        None => url.path().trim_end_matches('/').ends_with("/sse"),
    };
    let (mut token, mut headers) = (String::new(), Object::new());
    for (name, value) in endpoint.headers().iter() {
        let value = String::from_utf8_lossy(value);
        match value.strip_prefix("Bearer ").filter(|_| name == "authorization") {
            Some(bearer) => token = bearer.into(),
            // RAGFlow reads headers as templates.
            None => headers.insert(name.replace('$', "$$"), value.replace('$', "$$")),
        }
    }
    let switched = |(name, tool): (&str, &Json)| {
        (String::from(name), tool.to_object().unwrap_or_default().with("enabled", server.allows_tool(name)))
    };
    let entry = Object::new()
        .with("type", if is_sse { "sse" } else { "streamable-http" })
        .with("url", url.as_str())
        .with("name", server.name())
        .with(TOKEN, token)
        .with("tools", server.tools.iter().map(switched).collect::<Object>());
    Ok(if headers.is_empty() { entry } else { entry.with("headers", headers) })
}

/// Only the names show.
impl fmt::Debug for RagflowExport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.servers.iter().map(|(name, _)| name)).finish()
    }
}
