//! Following tasks.

use mcp_proto::client::{CallId, Config, Event, Request};
use mcp_proto::model::Capabilities;
use mcp_proto::{Delivery, ErrorKind, Object, json};
use serde_json::Value;

use crate::scene::{Scene, discovered, ms, text};

pub const EXTENSION: &str = "io.modelcontextprotocol/tasks";

pub fn task(status: &str) -> Value {
    json!({ "taskId": "t1", "status": status, "pollIntervalMs": 2000 })
}

pub fn with(mut object: Value, member: &str, value: Value) -> Value {
    object[member] = value;
    object
}

/// A call that the server has just turned into a task.
fn begun() -> (Scene, CallId) {
    let mut scene =
        Scene::http(Config::new().with_capabilities(Capabilities::default().with_roots(Object::new())));
    let call = scene.call(Request::call_tool("greet", ()));
    scene.answer(
        "server/discover",
        with(discovered(), "capabilities", json!({ "extensions": { EXTENSION: {} } })),
    );
    let request = scene.answer("tools/call", with(task("working"), "resultType", json!("task")));
    assert!(request.text.contains(EXTENSION));
    (scene, call)
}

#[test]
fn polls_keep_the_servers_pace_and_outlast_an_outage() {
    let (mut scene, call) = begun();
    assert_eq!(scene.await_request(), ms(2000));
    let poll = scene.answer("tasks/get", with(task("working"), "pollIntervalMs", json!(0)));
    assert_eq!(poll.headers.get("mcp-name"), Some("t1"));
    assert_eq!(scene.await_request(), ms(50));
    for _ in 0..3 {
        let poll = scene.expect("tasks/get");
        scene.respond(&poll, 503, &[], "");
        assert!(scene.await_request() >= ms(250));
    }
    scene.answer("tasks/get", with(task("completed"), "result", text("done")));
    assert_eq!(scene.text(call), "done");
    assert!(scene.client.is_idle());
}

#[test]
fn a_request_for_input_is_answered_once_however_often_it_shows() {
    let (mut scene, call) = begun();
    let asking = with(task("input_required"), "inputRequests", json!({ "k": { "method": "roots/list" } }));
    scene.await_request();
    scene.answer("tasks/get", asking.clone());
    let Some(Event::InputRequested(input, _)) = scene.events.pop() else { panic!("{:?}", scene.events) };
    scene.drive(|client, now| client.answer(now, input, Ok(json!({ "roots": [] }).into())));
    let update = scene.answer("tasks/update", json!({}));
    assert_eq!(update.params()["inputResponses"], json!({ "k": { "roots": [] } }));

    scene.await_request();
    assert!(scene.answer("tasks/get", asking).params()["inputResponses"].is_null());
    scene.await_request();
    scene
        .answer("tasks/get", with(task("failed"), "error", json!({ "code": -32601, "message": "it broke" })));
    assert!(scene.events.is_empty());
    assert_eq!(scene.failure(call, ErrorKind::Rpc, "it broke").delivery(), Delivery::MaybeRan);
    scene.expect_silence();
}

#[test]
fn a_call_that_ends_first_cancels_its_task_but_not_one_that_it_only_watches() {
    let (mut scene, call) = begun();
    scene.wait(ms(60_000));
    assert_eq!(scene.failure(call, ErrorKind::Timeout, "greet").delivery(), Delivery::MaybeRan);
    scene.expect("tasks/get");
    assert_eq!(scene.answer("tasks/cancel", json!({})).params()["taskId"], "t1");

    let watcher = scene.call(Request::await_task("t1"));
    scene.answer("tasks/get", task("working"));
    scene.drive(|client, now| client.cancel(now, watcher));
    scene.expect_silence();
    assert!(scene.client.is_idle());
}

#[test]
fn only_a_tool_call_can_become_a_task_and_only_a_server_with_tasks_hears_of_them() {
    let mut scene = Scene::http(Config::new()).stateless();
    let call = scene.call(Request::read_resource("a:b"));
    let request = scene.answer("resources/read", with(task("working"), "resultType", json!("task")));
    assert!(!request.text.contains(EXTENSION));
    scene.failure(call, ErrorKind::Protocol, "task");
}

#[test]
fn a_refused_poll_waits_as_long_as_the_server_asks() {
    let (mut scene, _) = begun();
    scene.await_request();
    let poll = scene.expect("tasks/get");
    scene.respond(&poll, 429, &[("Retry-After", "30")], "");
    assert_eq!(scene.await_request(), ms(30_000));
    scene.expect("tasks/get");
}

#[test]
fn a_task_is_invalid_unless_the_extension_was_declared() {
    let mut scene = Scene::http(Config::new().with_tasks(false));
    let call = scene.call(Request::call_tool("greet", ()));
    let capabilities = json!({ "extensions": { EXTENSION: {} } });
    scene.answer("server/discover", with(discovered(), "capabilities", capabilities));
    scene.answer("tools/call", with(task("working"), "resultType", json!("task")));
    scene.failure(call, ErrorKind::Protocol, "unknown type \"task\"");
}
