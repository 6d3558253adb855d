//! Hearing of a task in place of polling it.

use mcp_proto::client::{CallId, Config, Event, ExchangeEnd, Request};
use mcp_proto::model::{CallToolResult, Capabilities};
use mcp_proto::{ErrorKind, Object, json};
use serde_json::Value;

use crate::scene::*;
use crate::tasks::{EXTENSION, task, with};

fn connected(open: fn(Config) -> Scene) -> Scene {
    let offers = Capabilities::default().with_roots(Object::new());
    let mut scene = open(Config::new().with_capabilities(offers).with_task_notifications(true));
    scene.call(Request::connect());
    scene.answer(
        "server/discover",
        with(discovered(), "capabilities", json!({ "extensions": { EXTENSION: {} } })),
    );
    scene
}

/// A call that has just become a task, and its listen.
fn begin(scene: &mut Scene) -> (CallId, Sent) {
    begin_with(scene, Request::call_tool("greet", ()))
}

fn begin_with(scene: &mut Scene, request: Request<CallToolResult>) -> (CallId, Sent) {
    let call = scene.call(request);
    scene.answer("tools/call", with(task("working"), "resultType", json!("task")));
    let listen = scene.expect("subscriptions/listen");
    assert_eq!(listen.params()["notifications"], json!({ "taskIds": ["t1"] }));
    (call, listen)
}

fn push(scene: &mut Scene, listen: &Sent, method: &str, params: Value) {
    let meta = json!({ "io.modelcontextprotocol/subscriptionId": listen.message["id"] });
    let message = notification(method, with(params, "_meta", meta));
    if listen.exchange.is_some() { scene.body(listen, event(&message)) } else { scene.line(message) }
}

fn acknowledge(scene: &mut Scene, listen: &Sent, filter: Value) {
    if listen.exchange.is_some() {
        scene.head(listen, 200, &[SSE]);
    }
    push(scene, listen, "notifications/subscriptions/acknowledged", json!({ "notifications": filter }));
}

fn hearing() -> (Scene, CallId, Sent) {
    let mut scene = connected(Scene::http);
    let request = Request::call_tool("greet", ()).with_progress().with_header("X-User", "ann");
    let (call, listen) = begin_with(&mut scene, request);
    acknowledge(&mut scene, &listen, json!({ "taskIds": ["t1"] }));
    push(&mut scene, &listen, "notifications/tasks", task("working"));
    (scene, call, listen)
}

#[test]
fn a_task_is_followed_through_progress_and_input_without_a_poll() {
    let (mut scene, call, listen) = hearing();
    assert_eq!(listen.headers.get("x-user"), Some("ann"));
    scene.wait(ms(14_000));
    let asking = with(task("input_required"), "inputRequests", json!({ "k": { "method": "roots/list" } }));
    push(&mut scene, &listen, "notifications/tasks", asking);
    let Some(Event::InputRequested(input, _)) = scene.events.pop() else { panic!("{:?}", scene.events) };
    scene.drive(|client, now| client.answer(now, input, Ok(json!({ "roots": [] }).into())));
    // The next state overtakes the response to the answer.
    push(&mut scene, &listen, "notifications/tasks", with(task("working"), "statusMessage", json!("half")));
    scene.answer("tasks/update", json!({}));
    assert!(matches!(&scene.events[..], [Event::Progress(_, report)] if report.message() == Some("half")));

    scene.wait(ms(14_000));
    push(&mut scene, &listen, "notifications/tasks", with(task("cancelled"), "taskId", json!("other")));
    push(&mut scene, &listen, "notifications/tasks", with(task("completed"), "result", text("done")));
    assert_eq!(scene.text(call), "done");
    scene.expect_silence();
    assert!(scene.client.is_idle() && scene.aborted.contains(&listen.id()));
}

#[test]
fn the_end_of_a_task_withdraws_its_question() {
    let (mut scene, call, listen) = hearing();
    let asking = with(task("input_required"), "inputRequests", json!({ "k": { "method": "roots/list" } }));
    push(&mut scene, &listen, "notifications/tasks", asking);
    push(&mut scene, &listen, "notifications/tasks", task("cancelled"));
    scene.failure(call, ErrorKind::Cancelled, "was cancelled");
    assert!(matches!(scene.events[..], [Event::InputRequested(..), Event::InputWithdrawn(_)]));
    scene.expect_silence();
}

#[test]
fn one_poll_covers_a_change_before_the_acknowledgement_and_rare_ones_a_dead_stream() {
    for is_poll_in_flight in [false, true] {
        let mut scene = connected(Scene::http);
        let (_, listen) = begin(&mut scene);
        scene.wait(ms(if is_poll_in_flight { 2000 } else { 0 }));
        acknowledge(&mut scene, &listen, json!({ "taskIds": ["t1"] }));
        if is_poll_in_flight {
            scene.answer("tasks/get", task("working"));
        }
        for pause in [2000, 15_000, 15_000] {
            assert_eq!(scene.await_request(), ms(pause));
            scene.answer("tasks/get", task("working"));
        }
    }
}

#[test]
fn a_server_that_does_not_agree_is_polled_and_not_asked_again() {
    let refusals: [fn(&mut Scene, &Sent); 3] = [
        |scene, listen| acknowledge(scene, listen, json!({})),
        |scene, listen| scene.reply(listen, listen.error(-32601, "Method not found")),
        |scene, listen| scene.respond(listen, 503, &[], ""),
    ];
    for refuse in refusals {
        let mut scene = connected(Scene::http);
        let (call, listen) = begin(&mut scene);
        refuse(&mut scene, &listen);
        for state in [task("working"), with(task("completed"), "result", text("done"))] {
            assert_eq!(scene.await_request(), ms(2000));
            scene.answer("tasks/get", state);
        }
        assert_eq!(scene.text(call), "done");
        assert!(scene.client.is_idle() && scene.events.is_empty());
    }
}

#[test]
fn a_lost_stream_is_opened_again_after_a_poll() {
    let (mut scene, _, listen) = hearing();
    scene.end(&listen, ExchangeEnd::Complete);
    assert_eq!(scene.await_request(), ms(2000));
    scene.answer("tasks/get", task("working"));
    scene.expect("subscriptions/listen");
}

#[test]
fn on_a_byte_stream_the_listen_is_cancelled_with_its_call() {
    let mut scene = connected(Scene::stream);
    let (call, listen) = begin(&mut scene);
    acknowledge(&mut scene, &listen, json!({ "taskIds": ["t1"] }));
    scene.drive(|client, now| client.cancel(now, call));
    assert_eq!(scene.expect("notifications/cancelled").params()["requestId"], listen.message["id"]);
    scene.answer("tasks/cancel", json!({}));
    push(&mut scene, &listen, "notifications/tasks", task("cancelled"));
    assert!(scene.client.is_idle() && scene.events.is_empty());
}

#[test]
fn tasks_past_the_limit_are_polled_until_there_is_room() {
    let mut scene = connected(Scene::http);
    let calls: Vec<_> = (0..32).map(|_| begin(&mut scene).0).collect();
    scene.call(Request::await_task("t1"));
    scene.answer("tasks/get", task("working"));
    scene.expect_silence();
    scene.drive(|client, now| client.cancel(now, calls[0]));
    scene.answer("tasks/cancel", json!({}));
    begin(&mut scene);
}

#[test]
fn the_ids_of_subscriptions_add_up() {
    let tasks = |id| mcp_proto::model::Subscription::default().with_extra("taskIds", json!([id]));
    let mut scene = connected(Scene::http);
    for (request, ids) in
        [(Request::subscribe(tasks("a")), json!(["a"])), (Request::subscribe(tasks("b")), json!(["a", "b"]))]
    {
        scene.call(request);
        let listen = scene.expect("subscriptions/listen");
        assert_eq!(listen.params()["notifications"], json!({ "taskIds": ids }));
        acknowledge(&mut scene, &listen, json!({ "taskIds": ids }));
    }
    scene.call(Request::unsubscribe(tasks("a")));
    assert_eq!(scene.expect("subscriptions/listen").params()["notifications"], json!({ "taskIds": ["b"] }));
}
