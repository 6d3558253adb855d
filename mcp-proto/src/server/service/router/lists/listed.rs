//! What the kinds of list have in common.

use alloc::string::String;
use alloc::vec::Vec;

use crate::Object;
use crate::model::names::method;
use crate::model::{
    CacheScope, ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, Prompt,
    Resource, ResourceTemplate, Tool,
};
#[cfg(feature = "skills")]
use crate::model::{ListSkillsResult, Skill};
use crate::server::service::router::compose::Subject;
use crate::server::{Context, Reply, Router};

pub(crate) trait Listed: Clone + Send + Sync + 'static {
    const METHOD: &str;
    type Page: Reply + Default + From<Object>;

    fn page(items: Vec<Self>, next_cursor: Option<String>, ttl_ms: u64, scope: CacheScope) -> Self::Page;
    fn split(page: Self::Page) -> (Vec<Self>, Option<String>);

    /// Those that were added to the router itself.
    fn added(router: &Router) -> impl Iterator<Item = &Self>;
    fn subject(&self) -> Subject<'_>;

    /// The name, if a mount puts its prefix before it.
    fn prefixed_name(&mut self) -> Option<&mut String> {
        None
    }

    fn passes_filters(&self, _: &Context) -> bool {
        true
    }
}

macro_rules! pages {
    ($method:ident, $page:ident.$field:ident) => {
        const METHOD: &str = method::$method;
        type Page = $page;

        fn page($field: Vec<Self>, next_cursor: Option<String>, ttl_ms: u64, scope: CacheScope) -> $page {
            $page { $field, next_cursor, ttl_ms: Some(ttl_ms), cache_scope: Some(scope), ..$page::default() }
        }

        fn split(page: $page) -> (Vec<Self>, Option<String>) {
            (page.$field, page.next_cursor)
        }
    };
}

impl Listed for Tool {
    pages!(LIST_TOOLS, ListToolsResult.tools);

    fn added(router: &Router) -> impl Iterator<Item = &Self> {
        router.tools.iter().map(|entry| &entry.tool)
    }

    fn subject(&self) -> Subject<'_> {
        Subject::Tool(self.name())
    }

    fn prefixed_name(&mut self) -> Option<&mut String> {
        Some(&mut self.name)
    }

    fn passes_filters(&self, cx: &Context) -> bool {
        cx.router().allows(self, cx)
    }
}

impl Listed for Prompt {
    pages!(LIST_PROMPTS, ListPromptsResult.prompts);

    fn added(router: &Router) -> impl Iterator<Item = &Self> {
        router.prompts.iter()
    }

    fn subject(&self) -> Subject<'_> {
        Subject::Prompt(self.name())
    }

    fn prefixed_name(&mut self) -> Option<&mut String> {
        Some(&mut self.name)
    }
}

impl Listed for Resource {
    pages!(LIST_RESOURCES, ListResourcesResult.resources);

    fn added(router: &Router) -> impl Iterator<Item = &Self> {
        router.resources.iter()
    }

    fn subject(&self) -> Subject<'_> {
        Subject::Resource(self.uri())
    }
}

impl Listed for ResourceTemplate {
    pages!(LIST_TEMPLATES, ListResourceTemplatesResult.templates);

    fn added(router: &Router) -> impl Iterator<Item = &Self> {
        router.templates.iter().map(|(template, ..)| template)
    }

    fn subject(&self) -> Subject<'_> {
        Subject::Template(self.uri_template())
    }
}

#[cfg(feature = "skills")]
impl Listed for Skill {
    pages!(LIST_SKILLS, ListSkillsResult.skills);

    fn added(router: &Router) -> impl Iterator<Item = &Self> {
        router.own_skills()
    }

    fn subject(&self) -> Subject<'_> {
        Subject::Resource(self.uri())
    }
}
