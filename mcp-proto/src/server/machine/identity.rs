use alloc::string::String;

#[cfg(not(all(feature = "router-alloc", feature = "tasks")))]
use super::Request;
use super::Watch;
use super::downgrade::Downgrade;
use crate::model::{Capabilities, Feature, Implementation, Version};
use crate::{Json, Object};

/// What a server says of itself.
#[derive(Clone, Debug)]
pub struct Identity {
    implementation: Implementation,
    /// The name and version, written once, as every stateless result repeats them.
    pub(super) server_info: Json,
    pub(super) capabilities: Capabilities,
    instructions: Option<String>,
    pub(crate) has_middleware: bool,
    pub(crate) watch: Watch,
    /// The session's own methods that the application has a handler for.
    #[cfg(feature = "router-alloc")]
    pub(crate) handled: alloc::vec::Vec<&'static str>,
    /// Whether a service stands behind the session, to follow tasks for its listeners.
    #[cfg(all(feature = "router-alloc", feature = "tasks"))]
    pub(crate) has_service: bool,
}

impl Identity {
    /// A server with these capabilities, such as `Capabilities::default().with_tools(Object::new())`.
    pub fn new(implementation: Implementation, capabilities: Capabilities) -> Self {
        let server_info = Implementation::new(implementation.name(), implementation.version()).into();
        Self {
            implementation,
            server_info,
            capabilities,
            instructions: None,
            has_middleware: false,
            watch: Default::default(),
            #[cfg(feature = "router-alloc")]
            handled: alloc::vec::Vec::new(),
            #[cfg(all(feature = "router-alloc", feature = "tasks"))]
            has_service: false,
        }
    }

    /// Says how to use the server, in words for a model.
    #[must_use]
    pub fn with_instructions(self, instructions: impl Into<String>) -> Self {
        Self { instructions: Some(instructions.into()), ..self }
    }

    /// Whether a handler must approve this method before the session acts on it.
    pub(crate) fn has_handler(&self, _method: &str) -> bool {
        #[cfg(feature = "router-alloc")]
        return self.handled.contains(&_method);
        #[cfg(not(feature = "router-alloc"))]
        false
    }

    /// Only a service with tasks follows any for a listener.
    #[cfg(not(all(feature = "router-alloc", feature = "tasks")))]
    pub(crate) fn follows_tasks_of(&self, _: &Request) -> bool {
        false
    }

    /// The result of `server/discover` or of `initialize`, as `version` has the one or the other.
    pub(super) fn handshake_result(&self, version: &Version, can_notify: bool) -> Object {
        let (mut implementation, mut capabilities) = (self.implementation.clone(), self.capabilities.clone());
        implementation.downgrade(version);
        capabilities.downgrade(version);
        if !can_notify {
            let Capabilities { tools, prompts, resources, .. } = &mut capabilities;
            for settings in [tools, prompts, resources].into_iter().flatten() {
                settings.remove("listChanged");
                settings.remove("subscribe");
            }
        }
        let mut result = if version.has(Feature::Stateless) {
            let meta = Object::new().with(crate::model::names::meta::SERVER_INFO, implementation);
            Object::new().with("supportedVersions", Json::of(Version::KNOWN)).with("_meta", meta)
        } else {
            Object::new().with("protocolVersion", version.clone()).with("serverInfo", implementation)
        };
        result.insert("capabilities", capabilities);
        if let Some(instructions) = &self.instructions {
            result.insert("instructions", instructions.as_str());
        }
        result
    }
}
