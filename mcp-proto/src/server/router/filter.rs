//! Tool filters. They stand before every handler that lists tools or calls one.

use alloc::borrow::Cow;
use alloc::boxed::Box;
use alloc::vec::Vec;

use super::compose::Subject;
use super::{Router, lists, unknown};
use crate::model::names::method;
use crate::model::{CacheScope, ListToolsResult, Tool};
use crate::server::{AnyReply, Context, Failure};

pub(super) type Filter = dyn Fn(&Tool, &Context) -> bool + Send + Sync;

impl Router {
    /// Decides which tools a caller has. The others are neither listed for it nor run. The filter must not
    /// block. A tool must pass every filter that the router is given.
    ///
    /// Filters cover every tool, also those of mounted routers, [`list_tools`](Self::list_tools),
    /// [`other_tools`](Self::other_tools) and [`method`](Self::method). An added tool is judged as it was added.
    /// For a call of any other, the caller's list is computed to find its definition. If it is not listed, a tool
    /// of this router's is judged by its name alone, and one of a router inside it is refused.
    pub fn with_tool_filter(
        mut self,
        filter: impl Fn(&Tool, &Context) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.tool_filters.push(Box::new(filter));
        self.with_layers()
    }

    pub(super) fn allows(&self, tool: &Tool, cx: &Context) -> bool {
        if self.tool_filters.is_empty() {
            return true;
        }
        let added = self.added_tool(tool.name());
        self.tool_filters.iter().all(|filter| filter(added.as_deref().unwrap_or(tool), cx))
    }
}

/// Fails unless the caller has the tool that it calls.
pub(super) async fn check_call(cx: &Context) -> Result<(), Failure> {
    let (router, name) = (cx.router(), cx.request().name());
    if router.tool_filters.is_empty() {
        return Ok(());
    }
    let mut definitions = Vec::from_iter(router.added_tool(&name).map(Cow::into_owned));
    if definitions.is_empty() {
        let (is_called, mount) = (|tool: &Tool| tool.name() == name, router.mount_for(Subject::Tool(&name)));
        definitions.extend(lists::find_own(cx, is_called).await?);
        match mount {
            // Its list may lack the tool only because some part of it has failed, so the name is not enough.
            Some(mount) => definitions.extend(lists::find_mounted(cx, &mount, is_called).await?),
            None if definitions.is_empty() => definitions.push(Tool::new(&*name)),
            None => {}
        }
    }
    match !definitions.is_empty() && definitions.iter().all(|tool| router.allows(tool, cx)) {
        true => Ok(()),
        false => Err(unknown("tool", cx.as_sent().0)),
    }
}

/// Puts the filters behind a handler that has taken `tools/list` over. Every other list has them already.
pub(super) fn filter_own_list(cx: &Context, reply: AnyReply) -> AnyReply {
    let router = cx.router();
    if cx.request().method() != method::LIST_TOOLS
        || router.tool_filters.is_empty()
        || lists::is_lookup::<Tool>(cx)
    {
        return reply;
    }
    let mut page: ListToolsResult = reply.into_typed();
    page.tools.retain(|tool| router.allows(tool, cx));
    // What could not be read as tools has passed no filter.
    page.extra.remove("tools");
    page.with_cache_scope(CacheScope::Private).into()
}
