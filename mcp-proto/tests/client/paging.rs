//! Lists of many pages.

use mcp_proto::client::{Config, Limits, Request};
use mcp_proto::model::{ListResourcesResult, ListToolsResult};
use mcp_proto::{ErrorKind, json};
use serde_json::Value;

use crate::scene::*;

fn page(names: &[&str], cursor: Value) -> Value {
    json!({ "tools": names.iter().map(|name| json!({ "name": name })).collect::<Vec<_>>(), "nextCursor": cursor })
}

fn names(list: &ListToolsResult) -> Vec<&str> {
    list.tools().iter().map(|tool| tool.name()).collect()
}

#[test]
fn cursors_are_opaque_and_a_repeat_ends_the_list_without_duplicates() {
    let mut scene = Scene::stream(Config::new()).in_session();
    let call = scene.call(Request::list_tools());
    assert_eq!(scene.answer("tools/list", page(&["a", "b"], json!(""))).params().get("cursor"), None);
    assert_eq!(scene.answer("tools/list", page(&[], json!("é \"x\""))).params()["cursor"], "");
    assert_eq!(scene.answer("tools/list", page(&["b", "c"], json!(""))).params()["cursor"], "é \"x\"");
    let list = ListToolsResult::from(scene.result(call));
    assert_eq!((names(&list), list.next_cursor()), (vec!["a", "b", "c"], None));
}

#[test]
fn the_pages_and_their_total_size_are_capped() {
    for (limits, words) in [
        (Limits::new().with_pages(3), "limit of 3 pages"),
        (Limits::new().with_message_size(500), "500 bytes"),
    ] {
        let mut scene = Scene::stream(Config::new().with_limits(limits)).in_session();
        let call = scene.call(Request::list_tools());
        for number in 0..3 {
            scene.answer("tools/list", page(&[&number.to_string().repeat(200)], json!(number.to_string())));
        }
        scene.failure(call, ErrorKind::Limit, words);
    }
}

#[test]
fn one_page_can_be_asked_for() {
    let mut scene = Scene::stream(Config::new()).in_session();
    let call = scene.call(Request::list_tools().page(Some("2")));
    assert_eq!(scene.answer("tools/list", page(&["c"], json!("3"))).params()["cursor"], "2");
    assert_eq!(ListToolsResult::from(scene.result(call)).next_cursor(), Some("3"));
}

#[test]
fn a_list_is_as_fresh_as_its_stalest_page() {
    let mut scene = Scene::stream(Config::new()).stateless();
    let call = scene.call(Request::list_resources());
    scene.answer("resources/list", json!({ "resources": [{ "uri": "a" }], "nextCursor": "2", "ttlMs": 100 }));
    scene.answer("resources/list", json!({ "resources": null, "nextCursor": null, "ttlMs": 900 }));
    let list = ListResourcesResult::from(scene.result(call));
    assert_eq!((list.resources().len(), list.ttl_ms()), (1, Some(100)));
}

#[test]
fn a_repeated_cursor_is_followed_while_it_brings_new_items() {
    let mut scene = Scene::stream(Config::new().with_limits(Limits::new().with_pages(4))).in_session();
    let call = scene.call(Request::list_tools());
    for name in ["a", "b", "c", "c"] {
        scene.answer("tools/list", page(&[name], json!("handle")));
    }
    assert_eq!(names(&scene.result(call).into()), ["a", "b", "c"]);

    let call = scene.call(Request::list_tools());
    for name in ["a", "b", "c", "d"] {
        scene.answer("tools/list", page(&[name], json!("handle")));
    }
    scene.failure(call, ErrorKind::Limit, "limit of 4 pages");
}

#[test]
fn a_list_starts_over_in_a_new_session() {
    let mut scene = Scene::http(Config::new()).in_session();
    let call = scene.call(Request::list_tools());
    scene.answer("tools/list", page(&["old"], json!("2")));
    let second = scene.expect("tools/list");
    scene.respond(&second, 404, &[], "");
    scene.accept_initialize("s2");
    assert_eq!(scene.answer("tools/list", page(&["a"], json!("2"))).params().get("cursor"), None);
    assert_eq!(scene.answer("tools/list", page(&["b"], json!(null))).params()["cursor"], "2");
    assert_eq!(names(&scene.result(call).into()), ["a", "b"]);
}

#[test]
fn a_page_that_always_ends_the_process_restarts_the_list_once() {
    let mut scene = Scene::process(Config::new()).in_session();
    let call = scene.call(Request::list_tools());
    for is_first in [true, false] {
        assert_eq!(scene.answer("tools/list", page(&["a"], json!("2"))).params().get("cursor"), None);
        scene.expect("tools/list");
        scene.exit();
        if is_first {
            scene.accept_initialize("");
        }
    }
    scene.failure(call, ErrorKind::Disconnected, "it broke");
}
