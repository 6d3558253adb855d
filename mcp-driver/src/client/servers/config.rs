use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::{List, Timing};
use crate::config::{Dialect, ServerConfig, Variables};

pub(super) type Adjustment = Arc<dyn Fn(ServerConfig) -> ServerConfig + Send + Sync>;

/// Which servers a set has, and how it treats them.
#[derive(Clone)]
#[must_use]
pub struct ServersConfig {
    pub(super) file: Option<(PathBuf, Variables)>,
    pub(super) dialect: Option<Dialect>,
    pub(super) adjustments: Vec<Adjustment>,
    pub(super) reload_interval: Duration,
    pub(super) servers: Vec<ServerConfig>,
    pub(super) eager_lists: Vec<List>,
    pub(super) timing: Timing,
}

impl Default for ServersConfig {
    fn default() -> Self {
        Self {
            file: None,
            dialect: None,
            adjustments: Vec::new(),
            reload_interval: Duration::from_secs(2),
            servers: Vec::new(),
            eager_lists: vec![List::Tools],
            timing: Timing::new(),
        }
    }
}

impl ServersConfig {
    /// A set with no servers.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the entries of an `mcpServers` file, and follows its changes. A second use replaces the first.
    ///
    /// Whoever can write to the file can run programs as this process, unless it is read as [`Dialect::Ragflow`].
    pub fn with_file(self, path: impl Into<PathBuf>, variables: Variables) -> Self {
        Self { file: Some((path.into(), variables)), ..self }
    }

    /// Says which product wrote the file.
    pub fn with_dialect(self, dialect: Dialect) -> Self {
        Self { dialect: Some(dialect), ..self }
    }

    /// Changes each server that comes from the file, as to set a proxy. Several apply in order.
    pub fn adjust_servers(
        mut self,
        adjust: impl Fn(ServerConfig) -> ServerConfig + Send + Sync + 'static,
    ) -> Self {
        self.adjustments.push(Arc::new(adjust));
        self
    }

    /// How often the file is read unasked, besides at each refresh. The default is 2 s, the least is 10 ms, and
    /// [`Duration::MAX`] means never.
    pub fn with_reload_interval(self, interval: Duration) -> Self {
        Self { reload_interval: interval.max(Duration::from_millis(10)), ..self }
    }

    /// Adds a server, in place of any of that name.
    pub fn with_server(mut self, server: ServerConfig) -> Self {
        self.servers.push(server);
        self
    }

    /// Leaves each server alone until a refresh or a call needs it. By default all are connected to at once.
    pub fn lazy(self) -> Self {
        Self { eager_lists: Vec::new(), ..self }
    }

    /// Sets how long lists are kept and waited for.
    pub fn with_timing(self, timing: Timing) -> Self {
        Self { timing, ..self }
    }
}

impl fmt::Debug for ServersConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServersConfig")
            .field("file", &self.file.as_ref().map(|(path, _)| path))
            .field("servers", &self.servers)
            .field("timing", &self.timing)
            .finish_non_exhaustive()
    }
}
