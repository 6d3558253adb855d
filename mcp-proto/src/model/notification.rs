//! What a server tells a client unasked.

use alloc::string::String;
use alloc::vec::Vec;

use super::names::method;
use super::{open_enum, record};
use crate::{Json, Object};

/// News from a server.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Notification {
    /// The list of tools changed.
    ToolsChanged,
    /// The list of prompts changed.
    PromptsChanged,
    /// The list of resources changed.
    ResourcesChanged,
    /// The resource with this URI changed.
    ResourceUpdated(String),
    /// A log message.
    Log(LogMessage),
    /// A method of an extension, and its parameters.
    Custom(String, Object),
}

impl Notification {
    pub(crate) fn new(name: &str, params: Object) -> Self {
        match (name, params.read("uri")) {
            (method::TOOLS_CHANGED, _) => Self::ToolsChanged,
            (method::PROMPTS_CHANGED, _) => Self::PromptsChanged,
            (method::RESOURCES_CHANGED, _) => Self::ResourcesChanged,
            (method::RESOURCE_UPDATED, Some(uri)) => Self::ResourceUpdated(uri),
            (method::LOG, _) => Self::Log(params.into()),
            _ => Self::Custom(name.into(), params),
        }
    }
}

record! {
    /// How far a call has come.
    pub struct Progress {
        progress: [f64] = "progress" by hand,
        /// The amount at which it is done, if known.
        total / with_total: [Option<f64>] = "total",
        /// What is happening.
        message / with_message: [Option<String>] = "message",
    }

    /// A line of a server's log.
    pub struct LogMessage {
        /// How severe it is.
        level: [LogLevel] = "level",
        /// Which part of the server wrote it.
        logger / with_logger: [Option<String>] = "logger",
        /// A string, or any other JSON.
        data: [Json] = "data",
    }

    /// The changes that a client wants to hear of.
    pub struct Subscription {
        /// Whether changes to the list of tools are among them.
        tools / with_tools: [Option<bool>] = "toolsListChanged",
        /// Whether changes to the list of prompts are.
        prompts / with_prompts: [Option<bool>] = "promptsListChanged",
        /// Whether changes to the list of resources are.
        resources / with_resources: [Option<bool>] = "resourcesListChanged",
        /// The resources whose own changes are.
        uris / with_uris: [Option<Vec<String>>] = "resourceSubscriptions",
    }
}

open_enum! {
    /// The severities of RFC 5424, mildest first.
    pub enum LogLevel {
        /// Detail for developers.
        Debug = "debug",
        /// Normal operation.
        #[default]
        Info = "info",
        /// Normal, but worth a look.
        Notice = "notice",
        /// Something may be wrong.
        Warning = "warning",
        /// An operation failed.
        Error = "error",
        /// A component failed.
        Critical = "critical",
        /// Someone must act now.
        Alert = "alert",
        /// Nothing works.
        Emergency = "emergency",
    }
}

impl Progress {
    /// This much is done.
    pub fn new(progress: f64) -> Self {
        Self { progress, ..Self::default() }
    }

    /// The amount done so far.
    pub fn progress(&self) -> f64 {
        self.progress
    }
}

impl LogMessage {
    /// A message of this severity.
    pub fn new(level: LogLevel, data: impl Into<Json>) -> Self {
        Self { level, data: data.into(), ..Self::default() }
    }
}

impl Subscription {
    /// Changes to the lists of tools, prompts and resources.
    pub fn lists() -> Self {
        Self::default().with_tools(true).with_prompts(true).with_resources(true)
    }

    /// Changes to one resource.
    pub fn resource(uri: impl Into<String>) -> Self {
        Self::default().with_uris([uri])
    }
}
