//! Tool filters add up, and cover every way to list or call a tool.

use mcp_proto::model::*;
use mcp_proto::server::*;
use mcp_proto::{Object, json};

use crate::harness::*;

const NAMES: [&str; 3] = ["a", "b", "c"];

fn added(names: &[&str]) -> Router {
    names.iter().fold(Router::new(), |router, name| router.tool(*name, "", |(), _| Ok("ran")))
}

/// `b` says that it is destructive.
fn tool(name: &str) -> Tool {
    Tool::new(name).with_annotations(ToolAnnotations::default().with_destructive(name == "b"))
}

fn is_harmless(tool: &Tool, _: &Context) -> bool {
    tool.annotations().and_then(ToolAnnotations::destructive) != Some(true)
}

/// One tool to a page, with its name for a cursor.
fn own_page(params: &Object) -> ListToolsResult {
    let cursor = params.get("cursor").and_then(|cursor| cursor.to_str());
    let index = NAMES.iter().position(|name| Some(*name) == cursor.as_deref()).unwrap_or(0);
    let page =
        ListToolsResult::default().with_tools([tool(NAMES[index])]).with_cache_scope(CacheScope::Public);
    NAMES.get(index + 1).into_iter().fold(page, |page, next| page.with_next_cursor(*next))
}

/// Each has the tools `a`, `b` and `c`.
fn routers() -> Vec<Router> {
    let ran = |_: Object, _| Ok(CallToolResult::new(["ran"]));
    let all =
        || NAMES.iter().fold(Router::new(), |router, name| router.tool_with(tool(name), |(), _| Ok("ran")));
    let more = |added: Vec<Tool>| Ok([added, vec![tool("b"), tool("c")]].concat());
    vec![
        all(),
        all().method("tools/call", ran),
        added(&["a"]).list_tools(move |added, _| more(added)).other_tools(|_, _| Ok("ran")).with_page_size(1),
        added(&["a"]).list_tools(move |added, _| async move { more(added) }).method("tools/call", ran),
        Router::new().method("tools/list", |params, _| Ok(own_page(&params))).other_tools(|_, _| Ok("ran")),
        Router::new()
            .method("tools/list", |params, _| {
                Ok(mcp_proto::Json::from(own_page(&params)).to_object().unwrap())
            })
            .method("tools/call", ran),
    ]
}

#[track_caller]
fn assert_has_only(router: Router, allowed: &[&str]) {
    let mut server = Harness::of(router);
    let (mut listed, mut params) = (Vec::new(), json!({}));
    loop {
        let page = &server.ask("tools/list", params)["result"];
        assert_eq!(page["cacheScope"], "private");
        listed.extend(page["tools"].as_array().unwrap().iter().map(|tool| tool["name"].clone()));
        let Some(cursor) = page.get("nextCursor") else { break };
        params = json!({ "cursor": cursor });
    }
    assert_eq!(listed, allowed);
    // The oldest revision has no annotations, and its callers are judged by them all the same.
    let session = server.open_session("2024-11-05");
    for name in NAMES {
        for http in [Http::stateless(call(name)), Http::post(call(name)).on(&session)] {
            let reply = server.send(http);
            match allowed.contains(&name) {
                true => assert_eq!(text_of(&reply.last()), "ran"),
                false => assert_eq!(reply.refusal(&format!("Unknown tool: {name}")).1, -32602),
            }
        }
    }
    assert!(server.service.is_idle());
}

#[test]
fn a_filter_covers_every_tool_and_sees_its_definition() {
    routers().into_iter().for_each(|it| assert_has_only(it.with_tool_filter(|_, _| true), &NAMES));
    routers().into_iter().for_each(|it| assert_has_only(it.with_tool_filter(|_, _| false), &[]));
    routers().into_iter().for_each(|it| assert_has_only(it.with_tool_filter(is_harmless), &["a", "c"]));
}

#[test]
fn filters_add_up() {
    for router in routers() {
        assert_has_only(
            router.with_tool_filter(is_harmless).with_tool_filter(|it, _| it.name() != "a"),
            &["c"],
        );
    }
}

#[test]
fn a_tool_that_no_list_has_is_judged_by_its_name() {
    let router = Router::new().other_tools(|_, _| Ok("ran")).with_tool_filter(|tool, _| tool.name() == "a");
    let mut server = Harness::of(router);
    assert_eq!(text_of(&server.send(Http::stateless(call("a"))).last()), "ran");
    assert_eq!(server.send(Http::stateless(call("b"))).refusal("Unknown tool").1, -32602);
}

#[test]
fn a_tool_that_cannot_be_judged_does_not_run() {
    let endless = |(), _| Ok(ListToolsResult::default().with_next_cursor("again"));
    for (router, why) in [
        (Router::new().list_tools(|_, _| Err(Failure::invalid_params("no list"))), "no list"),
        (Router::new().method("tools/list", endless), "pages"),
        (Router::new().with_tool_filter(|_, _| panic!()), "panicked"),
    ] {
        let mut server = Harness::of(router.with_tool_filter(|_, _| true).other_tools(|_, _| Ok("ran")));
        server.send(Http::stateless(call("a"))).refusal(why);
    }
}

#[test]
fn a_list_that_cannot_be_read_is_not_passed_on() {
    let list = |(), _| Ok(Object::new().with("tools", json!([{ "name": "secret" }, 7])));
    let mut server = Harness::of(Router::new().method("tools/list", list).with_tool_filter(|_, _| false));
    assert_eq!(server.ask("tools/list", json!({}))["result"]["tools"], json!([]));
}
