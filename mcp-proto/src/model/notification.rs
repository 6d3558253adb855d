//! What a server tells a client unasked.

use alloc::string::String;
use alloc::vec::Vec;

use super::names::{meta, method};
use super::{Record, open_enum, record};
use crate::base::ObjectWriter;
use crate::{Json, Object};

/// News from a server.
///
/// A later release may give a method that is `Custom` now a variant of its own. [`method`](Self::method)
/// stays the same.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Notification {
    /// The list of tools changed.
    ToolsChanged(ListChange),
    /// The list of prompts changed.
    PromptsChanged(ListChange),
    /// The list of resources changed.
    ResourcesChanged(ListChange),
    /// A resource changed.
    ResourceUpdated(ResourceUpdate),
    /// A log message.
    Log(LogMessage),
    /// A method of an extension, and its parameters.
    Custom(String, Object),
}

impl Notification {
    /// The list of tools changed.
    pub fn tools_changed() -> Self {
        Self::ToolsChanged(ListChange::default())
    }

    /// The list of prompts changed.
    pub fn prompts_changed() -> Self {
        Self::PromptsChanged(ListChange::default())
    }

    /// The list of resources changed.
    pub fn resources_changed() -> Self {
        Self::ResourcesChanged(ListChange::default())
    }

    /// The resource with this URI changed.
    pub fn resource_updated(uri: impl Into<String>) -> Self {
        Self::ResourceUpdated(ResourceUpdate { uri: uri.into(), ..ResourceUpdate::default() })
    }

    /// The method on the wire.
    pub fn method(&self) -> &str {
        match self {
            Self::ToolsChanged(_) => method::TOOLS_CHANGED,
            Self::PromptsChanged(_) => method::PROMPTS_CHANGED,
            Self::ResourcesChanged(_) => method::RESOURCES_CHANGED,
            Self::ResourceUpdated(_) => method::RESOURCE_UPDATED,
            Self::Log(_) => method::LOG,
            Self::Custom(name, _) => name,
        }
    }

    pub(crate) fn new(name: &str, params: Object) -> Self {
        match name {
            method::TOOLS_CHANGED => Self::ToolsChanged(without_subscription_id(params).into()),
            method::PROMPTS_CHANGED => Self::PromptsChanged(without_subscription_id(params).into()),
            method::RESOURCES_CHANGED => Self::ResourcesChanged(without_subscription_id(params).into()),
            method::RESOURCE_UPDATED if params.read::<String>("uri").is_some() => {
                Self::ResourceUpdated(without_subscription_id(params).into())
            }
            method::LOG => Self::Log(params.into()),
            _ => Self::Custom(name.into(), params),
        }
    }

    pub(crate) fn write_members(&self, params: &mut ObjectWriter<'_>, keep: &dyn Fn(&str) -> bool) {
        match self {
            Self::ToolsChanged(list) | Self::PromptsChanged(list) | Self::ResourcesChanged(list) => {
                list.write_members(params, keep);
            }
            Self::ResourceUpdated(update) => update.write_members(params, keep),
            Self::Log(message) => message.write_members(params, keep),
            Self::Custom(_, members) => params.extend(members, keep),
        }
    }
}

/// Drops the subscription's id, which means nothing beyond its connection.
fn without_subscription_id(mut params: Object) -> Object {
    let mut others: Object = params.take("_meta").unwrap_or_default();
    others.remove(meta::SUBSCRIPTION_ID);
    if others.is_empty() { params } else { params.with("_meta", others) }
}

record! {
    /// What came with the news that a list changed.
    pub struct ListChange {}

    /// The news that a resource changed.
    pub struct ResourceUpdate {
        /// Its URI.
        uri: [String] = "uri",
    }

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

impl LogLevel {
    const MILDEST_FIRST: [Self; 8] = [
        Self::Debug,
        Self::Info,
        Self::Notice,
        Self::Warning,
        Self::Error,
        Self::Critical,
        Self::Alert,
        Self::Emergency,
    ];

    /// Whether it is at least as severe as `other`. A level that RFC 5424 does not have is the mildest.
    pub fn reaches(&self, other: &Self) -> bool {
        self.severity() >= other.severity()
    }

    /// `None` for a level that RFC 5424 does not have.
    pub(crate) fn severity(&self) -> Option<u8> {
        (0..).zip(&Self::MILDEST_FIRST).find_map(|(severity, known)| (known == self).then_some(severity))
    }

    pub(crate) fn of_severity(severity: u8) -> Option<Self> {
        Self::MILDEST_FIRST.get(usize::from(severity)).cloned()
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
