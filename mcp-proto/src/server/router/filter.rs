//! Tool filters. They stand before every handler that lists tools or calls one.

use alloc::boxed::Box;
use alloc::format;
use alloc::sync::Arc;
use core::convert::identity;

use super::{BoxFuture, Handler, Outcome, Router, unknown};
use crate::Object;
use crate::model::names::method;
use crate::model::{CacheScope, ListToolsResult, Tool};
use crate::server::{Context, Failure, Request};

/// How far a tool is looked for in a list with cursors of its own, which may go round in a circle.
const MAX_PAGES: usize = 10_000;

pub(super) type Filter = dyn Fn(&Tool, &Context) -> bool + Send + Sync;

/// The application's own list of tools, before any filter.
pub(super) struct ToolSource {
    is_plain: bool,
    /// Whether it gives all tools at once, and leaves paging to the router.
    is_whole: bool,
    list: Box<dyn Fn(Context) -> BoxFuture<Result<ListToolsResult, Failure>> + Send + Sync>,
}

impl ToolSource {
    pub(super) fn new<A, R: Outcome<M>, M>(
        is_whole: bool,
        read: impl Fn(&Context) -> Result<A, Failure> + Send + Sync + 'static,
        handler: Arc<impl Fn(A, Context) -> R + Send + Sync + 'static>,
        write: impl FnOnce(R::Value) -> ListToolsResult + Copy + Send + Sync + 'static,
    ) -> Self {
        let list = move |cx: Context| -> BoxFuture<_> {
            let running = read(&cx).map(|arguments| handler(arguments, cx).into_async());
            Box::pin(async move { running?.await.map(write) })
        };
        Self { is_plain: R::IS_PLAIN, is_whole, list: Box::new(list) }
    }

    /// The tool's definition, as `tools/list` would give it to the caller of `cx`.
    async fn find(&self, cx: &Context) -> Result<Option<Tool>, Failure> {
        let (name, mut params) = (cx.request().name(), Object::new());
        for _ in 0..MAX_PAGES {
            let request = cx.request().as_method(method::LIST_TOOLS, params, Object::new());
            let page = (self.list)(cx.with_request(request)).await?;
            match (page.tools.into_iter().find(|tool| tool.name() == name), page.next_cursor) {
                // An empty cursor is a cursor too (2026-07-28, Pagination, "Implementation Guidelines").
                (None, Some(cursor)) => params = Object::new().with("cursor", cursor),
                (found, _) => return Ok(found),
            }
        }
        Err(Failure::internal(format!("the list of tools has more than {MAX_PAGES} pages")))
    }
}

impl Router {
    /// Decides which tools a caller has. The others are neither listed for it nor run. The filter must not
    /// block. A tool must pass every filter that the router is given.
    ///
    /// Filters cover every tool, also those of [`list_tools`](Self::list_tools),
    /// [`other_tools`](Self::other_tools) and [`method`](Self::method). An added tool is judged as it was added.
    /// For a call of any other, the caller's list is computed to find its definition; if it is not listed, the
    /// filter sees a tool with only a name.
    pub fn with_tool_filter(
        mut self,
        filter: impl Fn(&Tool, &Context) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.tool_filters.push(Box::new(filter));
        self
    }

    pub(super) fn allows(&self, tool: &Tool, cx: &Context) -> bool {
        let tool = self.tools.get(tool.name()).map_or(tool, |(added, _)| &added.tool);
        self.tool_filters.iter().all(|filter| filter(tool, cx))
    }

    /// Whether the request must pass [`filter_call`](Self::filter_call) before its handler runs.
    pub(crate) fn filters(&self, request: &Request) -> bool {
        !self.tool_filters.is_empty() && request.method() == method::CALL_TOOL
    }

    pub(crate) fn filter_may_block(&self, request: &Request) -> bool {
        self.source_of(request).is_some_and(|source| source.is_plain)
    }

    /// Fails unless the caller has the tool that it calls.
    pub(crate) fn filter_call(cx: Context) -> BoxFuture<Result<(), Failure>> {
        Box::pin(async move {
            let (router, name) = (cx.router(), cx.request().name());
            let listed = match router.source_of(cx.request()) {
                Some(source) => source.find(&cx).await?,
                None => None,
            };
            let tool = listed.unwrap_or_else(|| Tool::new(&*name));
            if router.allows(&tool, &cx) { Ok(()) } else { Err(unknown("tool", &name)) }
        })
    }

    /// Puts the filters behind the application's own list. The list of added tools has them already.
    pub(super) fn filter_list(&mut self) {
        let Some(source) = self.tool_source.as_ref().filter(|_| !self.tool_filters.is_empty()) else {
            return;
        };
        let start =
            |cx: Context| -> BoxFuture<_> { Box::pin(async move { cx.conclude(filtered_page(&cx).await) }) };
        let id = self.push(Handler { is_plain: source.is_plain, is_default: false, start: Box::new(start) });
        self.methods.insert(method::LIST_TOOLS.into(), id);
    }

    /// Where to find the definition of a tool that was not added.
    fn source_of(&self, call: &Request) -> Option<&ToolSource> {
        self.tool_source.as_ref().filter(|_| self.tools.get(&call.name()).is_none())
    }
}

async fn filtered_page(cx: &Context) -> Result<ListToolsResult, Failure> {
    let router = cx.router();
    let source = router.tool_source.as_ref().ok_or_else(|| Failure::method_not_found(method::LIST_TOOLS))?;
    let mut page = (source.list)(cx.clone()).await?;
    page.tools.retain(|tool| router.allows(tool, cx));
    if source.is_whole {
        return router.page::<_, Tool>(page.tools.into_iter(), identity, cx, true);
    }
    // What could not be read as tools has passed no filter.
    page.extra.remove("tools");
    Ok(page.with_cache_scope(CacheScope::Private))
}
