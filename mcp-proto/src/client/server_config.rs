//! A server that is ready to connect to. `config` reads it from a file and exports it, and `catalogue` goes by it.

use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use crate::Object;
#[cfg(feature = "auth")]
use crate::client::auth::OAuth;
use crate::client::{Target, Transport};
use crate::model::Tool;

/// A checked entry with its variables filled in. `Debug` shows no secrets.
#[derive(Clone, Debug)]
pub struct ServerConfig {
    name: String,
    target: Target,
    /// The transport that the file names. The target does not pin it, as files often name the wrong one.
    pub(crate) transport: Option<Transport>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) filter: ToolFilter,
    /// The definitions that RAGFlow stores, by name.
    pub(crate) tools: Object,
    pub(crate) notes: Vec<String>,
    #[cfg(feature = "auth")]
    pub(crate) oauth: Result<Option<OAuth>, String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ToolFilter {
    pub(crate) only: Option<Vec<String>>,
    pub(crate) except: Vec<String>,
}

impl ServerConfig {
    /// A server that no file describes, as for an export.
    pub fn new(name: impl Into<String>, target: impl Into<Target>) -> Self {
        let (transport, timeout, filter, tools, notes) = Default::default();
        Self {
            name: name.into(),
            target: target.into(),
            transport,
            timeout,
            filter,
            tools,
            notes,
            #[cfg(feature = "auth")]
            oauth: Ok(None),
        }
    }

    /// The entry's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where it is.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Changes where it is or how it is reached, as to set a proxy or trust roots.
    #[must_use]
    pub fn map_target(self, change: impl FnOnce(Target) -> Target) -> Self {
        Self { target: change(self.target), ..self }
    }

    /// The settings of the entry's `oauth` member, or what is wrong with them. They start no login before
    /// [`OAuth::allow_login`], and the target does not carry them: a driver's `connect_server` applies them.
    #[cfg(feature = "auth")]
    pub fn oauth(&self) -> Result<Option<&OAuth>, crate::Error> {
        self.oauth
            .as_ref()
            .map(Option::as_ref)
            .map_err(|why| crate::Error::new(crate::ErrorKind::Invalid, why))
    }

    /// How long the entry allows a request to take.
    pub fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    /// Whether the entry's lists of included and excluded tools let this one through.
    pub fn allows_tool(&self, name: &str) -> bool {
        let lists = |names: &Vec<String>| names.iter().any(|listed| listed == name);
        self.filter.only.as_ref().is_none_or(lists) && !lists(&self.filter.except)
    }

    /// The tool definitions that RAGFlow's export stores with a server.
    pub fn stored_tools(&self) -> Vec<Tool> {
        self.tools
            .iter()
            .map(|(name, tool)| Tool::from(tool.to_object().unwrap_or_default()).with_name(name))
            .collect()
    }

    /// Replaces all the [`stored_tools`](Self::stored_tools), as a fresh list from the server should.
    #[must_use]
    pub fn with_stored_tools(self, tools: impl IntoIterator<Item = Tool>) -> Self {
        Self { tools: tools.into_iter().map(|tool| (String::from(tool.name()), tool)).collect(), ..self }
    }

    /// What was guessed or not applied, in words for the user.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}
