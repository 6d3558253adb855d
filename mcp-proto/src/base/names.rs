//! The protocol's method names and reserved `_meta` keys.

pub(crate) mod method {
    pub(crate) const CALL_TOOL: &str = "tools/call";
    pub(crate) const COMPLETE: &str = "completion/complete";
    pub(crate) const DISCOVER: &str = "server/discover";
    pub(crate) const GET_PROMPT: &str = "prompts/get";
    pub(crate) const INITIALIZE: &str = "initialize";
    pub(crate) const LIST_PROMPTS: &str = "prompts/list";
    pub(crate) const LIST_RESOURCES: &str = "resources/list";
    pub(crate) const LIST_TEMPLATES: &str = "resources/templates/list";
    pub(crate) const LIST_TOOLS: &str = "tools/list";
    pub(crate) const LISTEN: &str = "subscriptions/listen";
    pub(crate) const PING: &str = "ping";
    pub(crate) const READ_RESOURCE: &str = "resources/read";
    pub(crate) const SET_LOG_LEVEL: &str = "logging/setLevel";
    pub(crate) const SUBSCRIBE: &str = "resources/subscribe";
    pub(crate) const UNSUBSCRIBE: &str = "resources/unsubscribe";

    pub(crate) const CANCEL_TASK: &str = "tasks/cancel";
    pub(crate) const GET_TASK: &str = "tasks/get";
    pub(crate) const UPDATE_TASK: &str = "tasks/update";
    #[cfg(feature = "tasks")]
    pub(crate) const TASK_CHANGED: &str = "notifications/tasks";

    #[cfg(feature = "skills")]
    pub(crate) const GET_SKILL: &str = "skills/get";
    #[cfg(feature = "skills")]
    pub(crate) const LIST_SKILLS: &str = "skills/list";
    #[cfg(feature = "skills")]
    pub(crate) const READ_DIRECTORY: &str = "resources/directory/read";

    pub(crate) const ELICIT: &str = "elicitation/create";
    pub(crate) const LIST_ROOTS: &str = "roots/list";
    pub(crate) const SAMPLE: &str = "sampling/createMessage";

    pub(crate) const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
    pub(crate) const CANCELLED: &str = "notifications/cancelled";
    pub(crate) const INITIALIZED: &str = "notifications/initialized";
    pub(crate) const LOG: &str = "notifications/message";
    pub(crate) const PROGRESS: &str = "notifications/progress";
    pub(crate) const PROMPTS_CHANGED: &str = "notifications/prompts/list_changed";
    pub(crate) const RESOURCE_UPDATED: &str = "notifications/resources/updated";
    pub(crate) const RESOURCES_CHANGED: &str = "notifications/resources/list_changed";
    pub(crate) const ROOTS_CHANGED: &str = "notifications/roots/list_changed";
    pub(crate) const TOOLS_CHANGED: &str = "notifications/tools/list_changed";
}

pub(crate) mod meta {
    pub(crate) const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub(crate) const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    pub(crate) const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub(crate) const PROGRESS_TOKEN: &str = "progressToken";
    pub(crate) const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    pub(crate) const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
    pub(crate) const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
}
