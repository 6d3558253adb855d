use core::time::Duration;

use crate::model::{Capabilities, Implementation, LogLevel, Version};

/// How a client behaves, whatever its transport.
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) info: Implementation,
    pub(crate) capabilities: Capabilities,
    pub(crate) version: Option<Version>,
    pub(crate) log_level: Option<LogLevel>,
    pub(crate) timeout: Duration,
    pub(crate) connect_timeout: Duration,
    pub(crate) close_timeout: Option<Duration>,
    pub(crate) limits: Limits,
    pub(crate) seed: Option<u64>,
    pub(crate) follows_tasks: bool,
    #[cfg(feature = "tasks")]
    pub(crate) listens_to_tasks: bool,
    #[cfg(all(feature = "tracing", target_has_atomic = "ptr"))]
    pub(crate) tracing: crate::watch::Tracing,
}

/// What a server can make a client hold or do. Past a limit, a call fails with an error that names it.
#[derive(Clone, Debug)]
pub struct Limits {
    pub(crate) message_size: usize,
    pub(crate) depth: usize,
    pub(crate) items: usize,
    pub(crate) memory_allowance: usize,
    pub(crate) batch: usize,
    pub(crate) pages: usize,
    pub(crate) input_rounds: usize,
    pub(crate) inputs: usize,
    pub(crate) calls: usize,
    pub(crate) events: usize,
    pub(crate) restarts: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            info: Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION")),
            capabilities: Capabilities::default(),
            version: None,
            log_level: None,
            timeout: Duration::from_secs(60),
            connect_timeout: Duration::from_secs(60),
            close_timeout: None,
            limits: Limits::default(),
            seed: None,
            follows_tasks: true,
            #[cfg(feature = "tasks")]
            listens_to_tasks: false,
            #[cfg(all(feature = "tracing", target_has_atomic = "ptr"))]
            tracing: Default::default(),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            message_size: 64 << 20,
            depth: 128,
            items: usize::MAX,
            memory_allowance: 64 << 20,
            batch: 256,
            pages: 1000,
            input_rounds: 16,
            inputs: 64,
            calls: 1024,
            events: 4096,
            restarts: 5,
        }
    }
}

macro_rules! builders {
    ($($(#[$doc:meta])* $name:ident => $field:ident: $type:ty,)+) => {
        /// The defaults.
        pub fn new() -> Self {
            Self::default()
        }

        $(
            $(#[$doc])*
            #[must_use]
            pub fn $name(self, $field: $type) -> Self {
                Self { $field: $field.into(), ..self }
            }
        )+
    };
}

impl Config {
    builders! {
        /// The name and version that servers see.
        with_implementation => info: Implementation,
        /// What the client offers to servers. A driver adds the capability of each handler that it is
        /// given, so set this only for extensions, or for settings such as elicitation by URL. A second
        /// use replaces the first.
        with_capabilities => capabilities: Capabilities,
        /// Speaks this revision or fails, instead of finding the newest that the server has.
        with_protocol_version => version: Version,
        /// Asks for the server's log messages from this severity up.
        with_log_level => log_level: LogLevel,
        /// How long a call may take unless it says otherwise. The default is 60 s.
        with_timeout => timeout: Duration,
        /// How long starting the server and agreeing on a revision may take. The default is 60 s.
        with_connect_timeout => connect_timeout: Duration,
        /// How long closing may take. The default is 5 s, and up to 30 s while a renewed login has yet to
        /// arrive and be stored.
        with_close_timeout => close_timeout: Duration,
        /// Replaces all the limits.
        with_limits => limits: Limits,
        /// Seeds the jitter of reconnections, which nothing secret depends on. The drivers pick a seed.
        with_seed => seed: u64,
        /// Whether a server that has the tasks extension may turn calls into tasks. The default is yes.
        with_tasks => follows_tasks: bool,
    }

    /// Whether a call that follows a task asks the server to report its changes, and so need not poll. That holds a
    /// stream open for each task. The default is no.
    #[cfg(feature = "tasks")]
    #[must_use]
    pub fn with_task_notifications(self, listens_to_tasks: bool) -> Self {
        Self { listens_to_tasks, ..self }
    }

    /// What the spans of calls hold, and how they join a distributed trace.
    #[cfg(all(feature = "tracing", target_has_atomic = "ptr"))]
    #[must_use]
    pub fn with_tracing(self, tracing: crate::watch::Tracing) -> Self {
        Self { tracing, ..self }
    }

    pub(crate) fn close_timeout(&self) -> Duration {
        self.close_timeout.unwrap_or(Duration::from_secs(5))
    }

    /// What the client offers to servers.
    pub fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    /// The limits.
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// The seed, if one was set.
    pub fn seed(&self) -> Option<u64> {
        self.seed
    }
}

impl Limits {
    builders! {
        /// Bytes in one message after decompression, and in all pages of one list. The default is 64 MiB.
        with_message_size => message_size: usize,
        /// Levels of nesting in a message. The default is 128.
        with_depth => depth: usize,
        /// Object members and array items in a message, at all levels together. A small heap needs this
        /// limit. By default there is none.
        with_items => items: usize,
        /// Bytes that reading a message, or all pages of one list, may take beyond 20 times its text. Only
        /// very many tiny values come near it. The default is 64 MiB. It does not apply on targets without an
        /// operating system.
        with_memory_allowance => memory_allowance: usize,
        /// Messages in a batch. The default is 256.
        with_batch => batch: usize,
        /// Pages of one list. The default is 1,000.
        with_pages => pages: usize,
        /// Times that one call may be sent back for input. The default is 16.
        with_input_rounds => input_rounds: usize,
        /// Requests from the server that await an answer. The default is 64.
        with_inputs => inputs: usize,
        /// Calls in flight. The default is 1,024.
        with_calls => calls: usize,
        /// Notifications, progress reports and warnings that wait to be read. The default is 4,096.
        with_events => events: usize,
        /// Times a minute that a server's process is started again. The default is 5.
        with_restarts => restarts: usize,
    }

    /// The limit on requests from the server that await an answer.
    pub fn inputs(&self) -> usize {
        self.inputs
    }

    /// The limit on notifications, progress reports and warnings that wait to be read.
    pub fn events(&self) -> usize {
        self.events
    }
}
