//! The four lists: what a caller sees of each, in pages, with cache hints.

use alloc::string::{String, ToString};
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::convert::identity;
use core::future::ready;
use core::time::Duration;

use super::filter::ToolSource;
use super::{Outcome, Router};
use crate::model::names::method;
use crate::model::{
    CacheScope, ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, Prompt,
    Resource, ResourceTemplate, Tool,
};
use crate::server::{Context, Failure, Reply};

pub(super) trait Listed: Clone + Send + 'static {
    const METHOD: &str;
    type Page: Reply;

    fn added<'a>(router: &'a Router, cx: &Context) -> impl Iterator<Item = &'a Self>;
    fn page(items: Vec<Self>, next_cursor: Option<String>, ttl_ms: u64, scope: CacheScope) -> Self::Page;
}

macro_rules! listed {
    ($($item:ident: $method:ident, $page:ident.$field:ident, |$router:ident, $cx:pat_param| $added:expr;)*) => {$(
        impl Listed for $item {
            const METHOD: &str = method::$method;
            type Page = $page;

            fn added<'a>($router: &'a Router, $cx: &Context) -> impl Iterator<Item = &'a Self> {
                $added
            }

            fn page($field: Vec<Self>, next_cursor: Option<String>, ttl_ms: u64, scope: CacheScope) -> $page {
                $page { $field, next_cursor, ttl_ms: Some(ttl_ms), cache_scope: Some(scope), ..$page::default() }
            }
        }
    )*};
}

listed! {
    Tool: LIST_TOOLS, ListToolsResult.tools,
        |router, cx| router.tools.iter().map(|entry| &entry.tool).filter(|tool| router.allows(tool, cx));
    Prompt: LIST_PROMPTS, ListPromptsResult.prompts, |router, _| router.prompts.iter();
    Resource: LIST_RESOURCES, ListResourcesResult.resources, |router, _| router.resources.iter();
    ResourceTemplate: LIST_TEMPLATES, ListResourceTemplatesResult.templates,
        |router, _| router.templates.iter().map(|(template, ..)| template);
}

impl Router {
    /// Computes the list of tools for each caller, starting from the added ones.
    ///
    /// A tool that is left out can still be called; [`with_tool_filter`](Self::with_tool_filter) prevents
    /// both. One that is put in is served by [`other_tools`](Self::other_tools).
    pub fn list_tools<R, M>(
        mut self,
        handler: impl Fn(Vec<Tool>, Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        R: Outcome<M, Value = Vec<Tool>>,
    {
        let handler = Arc::new(handler);
        let page = |tools| ListToolsResult { tools, ..ListToolsResult::default() };
        self.tool_source = Some(ToolSource::new(true, added::<Tool>, Arc::clone(&handler), page));
        self.list(move |tools, cx| handler(tools, cx))
    }

    /// Computes the list of prompts for each caller, starting from the added ones.
    pub fn list_prompts<R, M>(
        self,
        handler: impl Fn(Vec<Prompt>, Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        R: Outcome<M, Value = Vec<Prompt>>,
    {
        self.list(handler)
    }

    /// Computes the list of resources for each caller, starting from the added ones. One that is put in is
    /// served by a template that matches it.
    pub fn list_resources<R, M>(
        self,
        handler: impl Fn(Vec<Resource>, Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        R: Outcome<M, Value = Vec<Resource>>,
    {
        self.list(handler).offer_resources()
    }

    /// Computes the list of resource templates for each caller, starting from the added ones.
    pub fn list_resource_templates<R, M>(
        self,
        handler: impl Fn(Vec<ResourceTemplate>, Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        R: Outcome<M, Value = Vec<ResourceTemplate>>,
    {
        self.list(handler).offer_resources()
    }

    /// Sends lists in pages of this many items. By default they are whole, as some clients read one page only.
    pub fn with_page_size(mut self, items: usize) -> Self {
        self.page_size = Some(items.max(1));
        self
    }

    /// Lets clients cache lists for this long. By default they may not. A list that depends on its caller is
    /// private whatever `scope` says. A resource's contents carry their own hint.
    pub fn with_cache_hint(mut self, ttl: Duration, scope: CacheScope) -> Self {
        self.cache_hint = Some((ttl, scope));
        self
    }

    /// Makes sure that the list is served, which also declares its capability.
    pub(super) fn offer<T: Listed>(mut self) -> Self {
        if self.methods.contains_key(T::METHOD) {
            return self;
        }
        // Only the page is copied, or reading a long list would cost the square of its length.
        let page = |(), cx: &Context| cx.router().page(T::added(cx.router(), cx), T::clone, cx, false);
        let id = self.add(|_| Ok(()), |(), _| ready(Ok(())), page);
        self.serve_by_default(T::METHOD, id)
    }

    pub(super) fn offer_resources(self) -> Self {
        self.offer::<Resource>().offer::<ResourceTemplate>()
    }

    fn list<T: Listed, R: Outcome<M, Value = Vec<T>>, M>(
        mut self,
        handler: impl Fn(Vec<T>, Context) -> R + Send + Sync + 'static,
    ) -> Self {
        let id = self
            .add(added::<T>, handler, |items, cx| cx.router().page(items.into_iter(), identity, cx, true));
        self.serve(T::METHOD.into(), id)
    }

    /// A cursor is the position of its page's first item, so any replica can serve it.
    pub(super) fn page<I, T: Listed>(
        &self,
        mut all: impl Iterator<Item = I>,
        own: impl Fn(I) -> T,
        cx: &Context,
        is_computed: bool,
    ) -> Result<T::Page, Failure> {
        let start = match cx.request().params().get("cursor").filter(|cursor| !cursor.is_null()) {
            None => Some(0),
            Some(cursor) => {
                cursor.to_str().and_then(|text| if text.is_empty() { Some(0) } else { text.parse().ok() })
            }
        };
        // A bad cursor is -32602 (2026-07-28, Pagination, "Error Handling").
        let start: usize = start
            .filter(|&start| start == 0 || all.nth(start - 1).is_some())
            .ok_or_else(|| Failure::invalid_params("the cursor is invalid; list again from the start"))?;
        let items: Vec<T> = all.by_ref().take(self.page_size.unwrap_or(usize::MAX)).map(own).collect();
        let next_cursor = all.next().map(|_| (start + items.len()).to_string());

        // A shared cache must not give one caller's list to another (2026-07-28, Caching, "Choosing a Cache
        // Scope").
        let is_personal = is_computed || T::METHOD == method::LIST_TOOLS && !self.tool_filters.is_empty();
        let (ttl, scope) = self.cache_hint.clone().unwrap_or_default();
        let ttl_ms = ttl.as_millis().min(1 << 52) as u64;
        Ok(T::page(items, next_cursor, ttl_ms, if is_personal { CacheScope::Private } else { scope }))
    }
}

fn added<T: Listed>(cx: &Context) -> Result<Vec<T>, Failure> {
    Ok(T::added(cx.router(), cx).cloned().collect())
}
