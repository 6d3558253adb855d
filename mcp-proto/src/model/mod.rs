//! One set of types for every revision.
//!
//! Reading is forgiving: `null` counts as absent, and unknown members, values and block types are kept
//! and written out again. Every record converts from an [`Object`](crate::Object) and into
//! [`Json`](crate::Json), and implements serde's traits for serde_json.

mod annotations;
pub(crate) mod app;
mod completion;
mod content;
mod elicitation;
mod input;
mod notification;
mod peer;
mod prompt;
mod record;
mod resource;
mod sampling;
#[cfg(feature = "skills")]
pub(crate) mod skill;
pub(crate) mod task;
mod tool;
mod version;

pub use annotations::{Annotations, Role};
pub use app::{App, AppOrigins, AppPermission};
pub use completion::{CompleteRequest, CompleteResult, Completion, CompletionArgument, Reference};
pub use content::{Content, EmbeddedResource, MediaContent, TextContent, ToolResultContent, ToolUseContent};
pub use elicitation::{ElicitAction, ElicitRequest, ElicitResult};
pub use input::{InputRequest, InputRequired, ListRootsResult, Root};
pub use notification::{
    ListChange, LogLevel, LogMessage, Notification, Progress, ResourceUpdate, Subscription,
};
pub use peer::{CacheScope, Capabilities, Icon, Implementation, ServerInfo};
pub use prompt::{GetPromptResult, ListPromptsResult, Prompt, PromptArgument, PromptMessage};
pub(crate) use record::{Record, open_enum, record};
pub use resource::{
    ListResourceTemplatesResult, ListResourcesResult, ReadResourceResult, Resource, ResourceContents,
    ResourceTemplate,
};
pub use sampling::{ModelPreferences, SamplingMessage, SamplingRequest, SamplingResult};
#[cfg(feature = "skills")]
pub use skill::{GetSkillResult, ListSkillsResult, Skill, SkillFile};
pub use task::{Task, TaskStatus, ToolOutcome};
pub use tool::{CallToolResult, ListToolsResult, Tool, ToolAnnotations};
pub use version::{Feature, Version};

pub(crate) use crate::base::names;
