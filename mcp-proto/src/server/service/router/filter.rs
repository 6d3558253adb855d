//! Tool filters, which decide what tools a caller has. `dispatch::filter` applies them.

use alloc::boxed::Box;

use super::{Context, Router};
use crate::model::Tool;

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
