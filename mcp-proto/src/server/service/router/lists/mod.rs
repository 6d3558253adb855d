//! The four lists: what a caller sees of each, in pages, with cache hints.

mod cache;
mod listed;

pub(super) use listed::Listed;

use alloc::string::ToString;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::convert::identity;
use core::future::ready;
use core::time::Duration;

use self::cache::Cache;
use super::{Context, Router};
use crate::model::names::method;
use crate::model::{CacheScope, Prompt, Resource, ResourceTemplate, Tool};
use crate::server::{AnyReply, Failure, Outcome};

/// How far a list with cursors of its own is followed, as it may go round in a circle.
pub(super) const MAX_PAGES: usize = 10_000;

/// What a router with layers puts into the context before its own handler for a list runs.
pub(super) struct Listing<T> {
    pub(super) mounted: Vec<T>,
    /// Whether a mounted router has failed to give its items.
    pub(super) is_partial: bool,
    /// Whether a filter looks for a definition, and so needs the whole list before any filter.
    pub(super) is_lookup: bool,
}

impl Router {
    /// Computes the list of tools for each caller, starting from the added ones.
    ///
    /// A tool that is left out can still be called; [`with_tool_filter`](Self::with_tool_filter) prevents
    /// both. One that is put in is served by [`other_tools`](Self::other_tools).
    #[track_caller]
    pub fn list_tools<R, M>(self, handler: impl Fn(Vec<Tool>, Context) -> R + Send + Sync + 'static) -> Self
    where
        R: Outcome<M, Value = Vec<Tool>>,
    {
        self.list(handler)
    }

    /// Computes the list of prompts for each caller, starting from the added ones.
    #[track_caller]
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
    #[track_caller]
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
    #[track_caller]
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

    /// Lets clients cache lists for this long. By default they may not. A list that may depend on its caller, by a
    /// filter, a handler or middleware, is private whatever `scope` says. A resource's contents carry their own hint.
    pub fn with_cache_hint(mut self, ttl: Duration, scope: CacheScope) -> Self {
        self.cache_hint = Some((ttl, scope));
        self
    }

    /// Makes sure that the list is served, which also declares its capability.
    pub(super) fn offer<T: Listed>(mut self) -> Self {
        if self.methods.contains_key(T::METHOD) {
            return self;
        }
        let cache = Arc::new(Cache::default());
        let serve = move |(), cx: &Context| {
            // Only the page is copied, or reading a long list would cost the square of its length.
            cache.serve(cx, || cx.router().page(added::<T>(cx), T::clone, cx).map(AnyReply::new))
        };
        let id = self.add_any(|_| Ok(()), |(), _| ready(Ok(())), serve);
        self.serve_by_default(T::METHOD, id)
    }

    pub(super) fn offer_resources(self) -> Self {
        self.offer::<Resource>().offer::<ResourceTemplate>()
    }

    #[track_caller]
    fn list<T: Listed, R: Outcome<M, Value = Vec<T>>, M>(
        mut self,
        handler: impl Fn(Vec<T>, Context) -> R + Send + Sync + 'static,
    ) -> Self {
        let page = |items: Vec<T>, cx: &Context| match is_lookup::<T>(cx) {
            true => Ok(T::page(items, None, 0, CacheScope::Private)),
            false => cx.router().page(items.into_iter().filter(|item| item.passes_filters(cx)), identity, cx),
        };
        let id = self.add(|cx| Ok(added::<T>(cx).cloned().collect()), handler, page);
        self.serve(T::METHOD.into(), id)
    }

    /// A cursor is the position of its page's first item, so any replica can serve it.
    pub(super) fn page<I, T: Listed>(
        &self,
        mut all: impl Iterator<Item = I>,
        own: impl Fn(I) -> T,
        cx: &Context,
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
        let is_personal = self.any_router(&|router| {
            let is_filtered = T::METHOD == method::LIST_TOOLS && !router.tool_filters.is_empty();
            is_filtered || router.has_own_handler(T::METHOD) || !router.middleware.is_empty()
        });
        let (ttl, scope) = self.cache_hint.clone().unwrap_or_default();
        let is_partial = listing::<T>(cx).is_some_and(|listing| listing.is_partial);
        let ttl_ms = if is_partial { 0 } else { ttl.as_millis().min(1 << 52) as u64 };
        Ok(T::page(items, next_cursor, ttl_ms, if is_personal { CacheScope::Private } else { scope }))
    }
}

impl<T> Default for Listing<T> {
    fn default() -> Self {
        Self { mounted: Vec::new(), is_partial: false, is_lookup: false }
    }
}

/// The items of the context's router and of those inside it that the caller has.
fn added<T: Listed>(cx: &Context) -> impl Iterator<Item = &T> {
    let mounted = listing::<T>(cx).map_or(&[][..], |listing| &listing.mounted);
    T::added(cx.router()).chain(mounted).filter(|item| item.passes_filters(cx))
}

pub(super) fn is_lookup<T: Listed>(cx: &Context) -> bool {
    listing::<T>(cx).is_some_and(|listing| listing.is_lookup)
}

fn listing<T: Listed>(cx: &Context) -> Option<&Listing<T>> {
    cx.find_state()
}
