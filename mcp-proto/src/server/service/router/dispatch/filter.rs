//! Applies a router's tool filters to a call, and to a list that a handler has made.

use alloc::borrow::Cow;
use alloc::vec::Vec;

use super::gather;
use crate::model::names::method;
use crate::model::{CacheScope, ListToolsResult, Tool};
use crate::server::service::router::compose::Subject;
use crate::server::service::router::{lists, unknown};
use crate::server::{AnyReply, Context, Failure};

/// Fails unless the caller has the tool that it calls.
pub(super) async fn check_call(cx: &Context) -> Result<(), Failure> {
    let (router, name) = (cx.router(), cx.request().name());
    if router.tool_filters.is_empty() {
        return Ok(());
    }
    let mut definitions = Vec::from_iter(router.added_tool(&name).map(Cow::into_owned));
    if definitions.is_empty() {
        let (is_called, mount) = (|tool: &Tool| tool.name() == name, router.mount_for(Subject::Tool(&name)));
        definitions.extend(gather::find_own(cx, is_called).await?);
        match mount {
            // Its list may lack the tool only because some part of it has failed, so the name is not enough.
            Some(mount) => definitions.extend(gather::find_mounted(cx, &mount, is_called).await?),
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
