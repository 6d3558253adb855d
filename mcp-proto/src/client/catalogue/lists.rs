//! A server's four lists.

use alloc::vec::Vec;

use super::difference::{self, Difference, Item};
use crate::Object;
use crate::base::Shared;
use crate::client::Request;
use crate::client::server_config::ServerConfig;
use crate::model::{
    Capabilities, ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult, ListToolsResult,
    Prompt, Resource, ResourceTemplate, Tool,
};

/// One of a server's lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum List {
    /// Its tools.
    Tools,
    /// Its prompts.
    Prompts,
    /// Its resources.
    Resources,
    /// Its resource templates.
    ResourceTemplates,
}

/// A server's lists as they were last fetched. One that nobody has asked for is empty. Clones are cheap.
#[derive(Clone, Debug, Default)]
pub struct Lists {
    tools: Shared<Vec<Tool>>,
    prompts: Shared<Vec<Prompt>>,
    resources: Shared<Vec<Resource>>,
    templates: Shared<Vec<ResourceTemplate>>,
}

impl List {
    pub(super) const ALL: [Self; 4] = [Self::Tools, Self::Prompts, Self::Resources, Self::ResourceTemplates];

    pub(super) fn request(self) -> Request<Object> {
        match self {
            Self::Tools => Request::list_tools().expecting(),
            Self::Prompts => Request::list_prompts().expecting(),
            Self::Resources => Request::list_resources().expecting(),
            Self::ResourceTemplates => Request::list_resource_templates().expecting(),
        }
    }

    /// Its place among tools, prompts and resources. Templates change with the resources.
    pub(super) fn topic(self) -> usize {
        (self as usize).min(Self::Resources as usize)
    }

    pub(super) fn capability(self, offered: &Capabilities) -> Option<&Object> {
        [offered.tools(), offered.prompts(), offered.resources()][self.topic()]
    }
}

impl Lists {
    /// The tools that the entry's lists of included and excluded tools let through.
    ///
    /// While they stay the same, so does the slice's address.
    pub fn tools(&self) -> &[Tool] {
        &self.tools
    }

    /// The prompts.
    pub fn prompts(&self) -> &[Prompt] {
        &self.prompts
    }

    /// The resources.
    pub fn resources(&self) -> &[Resource] {
        &self.resources
    }

    /// The resource templates.
    pub fn resource_templates(&self) -> &[ResourceTemplate] {
        &self.templates
    }

    /// How the tools differ from the `earlier` ones, if they do.
    pub fn tools_since(&self, earlier: &Self) -> Option<Difference<Tool>> {
        difference::between(&earlier.tools, &self.tools)
    }

    /// How the prompts differ from the `earlier` ones, if they do.
    pub fn prompts_since(&self, earlier: &Self) -> Option<Difference<Prompt>> {
        difference::between(&earlier.prompts, &self.prompts)
    }

    /// How the resources differ from the `earlier` ones, if they do.
    pub fn resources_since(&self, earlier: &Self) -> Option<Difference<Resource>> {
        difference::between(&earlier.resources, &self.resources)
    }

    /// How the resource templates differ from the `earlier` ones, if they do.
    pub fn resource_templates_since(&self, earlier: &Self) -> Option<Difference<ResourceTemplate>> {
        difference::between(&earlier.templates, &self.templates)
    }

    /// Takes a list's result, and says whether the list changed.
    pub(super) fn set(&mut self, list: List, result: Object, server: &ServerConfig) -> bool {
        match list {
            List::Tools => self.set_tools(ListToolsResult::from(result).into_tools(), server),
            List::Prompts => replace(&mut self.prompts, ListPromptsResult::from(result).into_prompts()),
            List::Resources => {
                replace(&mut self.resources, ListResourcesResult::from(result).into_resources())
            }
            List::ResourceTemplates => {
                replace(&mut self.templates, ListResourceTemplatesResult::from(result).into_templates())
            }
        }
    }

    pub(super) fn set_tools(&mut self, mut tools: Vec<Tool>, server: &ServerConfig) -> bool {
        tools.retain(|tool| server.allows_tool(tool.name()));
        replace(&mut self.tools, tools)
    }
}

/// A list that was only reordered stays as it was, so that a model's prompt cache stays valid.
fn replace<T: Item>(held: &mut Shared<Vec<T>>, fetched: Vec<T>) -> bool {
    let has_changed = difference::between(held, &fetched).is_some();
    if has_changed {
        *held = Shared::new(fetched);
    }
    has_changed
}
