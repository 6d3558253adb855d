//! The server's requests, and input rounds.

use std::time::Duration;

use mcp_proto::client::{CallId, Config, Event, InputId, Limits, Request};
use mcp_proto::model::{Capabilities, Content, InputRequest, SamplingResult};
use mcp_proto::{Delivery, ErrorCode, ErrorKind, Json, Object, RpcError, json};
use serde_json::Value;

use crate::scene::*;

fn offering() -> Config {
    let offers = Capabilities::default().with_elicitation(Object::new()).with_sampling(Object::new());
    Config::new().with_capabilities(offers.with_roots(Object::new()))
}

fn request(id: Value, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

fn asked(scene: &mut Scene) -> (InputId, InputRequest) {
    let Event::InputRequested(id, request) = scene.events.remove(0) else { panic!("nothing was asked") };
    (id, request)
}

fn answer(scene: &mut Scene, id: InputId, answer: impl Into<Json>) {
    scene.drive(|client, now| client.answer(now, id, Ok(answer.into())));
}

#[test]
fn the_servers_ids_are_a_space_of_their_own() {
    let mut scene = Scene::http(Config::new()).in_session();
    let (call, post) = scene.call_tool();
    scene.head(&post, 200, &[SSE]);
    scene.body(&post, event(&request(post.message["id"].clone(), "ping", json!({}))));
    assert_eq!(scene.accept("response").message, post.result(json!({})));
    assert!(scene.is_pending(call));
}

#[test]
fn a_ping_is_answered_while_idle_with_its_id_as_it_came() {
    let mut scene = Scene::http(Config::new());
    let get = scene.open_session().unwrap();
    scene.head(&get, 200, &[SSE]);
    scene.body(&get, "data: {\"jsonrpc\":\"2.0\",\"id\":90071992547409931234,\"method\":\"ping\"}\n\n");
    assert_eq!(scene.expect("response").text, r#"{"jsonrpc":"2.0","id":90071992547409931234,"result":{}}"#);
}

#[test]
fn a_form_is_answered_with_its_defaults() {
    let mut scene = Scene::stream(offering()).in_session();
    let schema =
        json!({ "type": "object", "properties": { "age": { "default": 30 }, "name": { "default": "Ada" } } });
    scene.line(request(
        json!("q"),
        "elicitation/create",
        json!({ "message": "Who?", "requestedSchema": schema }),
    ));
    let (id, InputRequest::Elicitation(form)) = asked(&mut scene) else { panic!() };
    answer(&mut scene, id, form.accept(Object::new().with("name", "Grace")));
    let content = json!({ "name": "Grace", "age": 30 });
    assert_eq!(scene.expect("response").message["result"], json!({ "action": "accept", "content": content }));
}

#[test]
fn what_the_client_does_not_offer_is_refused() {
    let mut scene = Scene::stream(Config::new()).in_session();
    scene.line(request(json!(1), "roots/list", json!({})));
    assert_eq!(scene.expect("response").message["error"]["code"], -32601);

    let mut scene = Scene::stream(offering()).stateless();
    let (call, post) = scene.call_tool();
    let visit =
        json!({ "method": "elicitation/create", "params": { "mode": "url", "url": "https://a.test" } });
    scene.line(post.result(json!({ "resultType": "input_required", "inputRequests": { "k": visit } })));
    scene.failure(call, ErrorKind::Unsupported, "elicitation/create");
}

#[test]
fn a_withdrawn_request_is_not_answered() {
    let mut scene = Scene::stream(offering()).in_session();
    scene.line(request(json!(1), "roots/list", json!({})));
    let (id, _) = asked(&mut scene);
    scene.line(notification("notifications/cancelled", json!({ "requestId": 1 })));
    assert!(matches!(scene.events[..], [Event::InputWithdrawn(withdrawn)] if withdrawn == id));
    answer(&mut scene, id, json!({ "roots": [] }));
    scene.expect_silence();
}

#[test]
fn an_old_server_is_not_sent_blocks_that_it_cannot_read() {
    let mut scene = Scene::stream(offering().with_protocol_version("2024-11-05".into()));
    scene.call(Request::connect());
    scene.answer("initialize", initialized("2024-11-05"));
    scene.expect("notifications/initialized");
    scene.line(request(json!(1), "sampling/createMessage", json!({ "messages": [], "maxTokens": 1 })));
    let (id, _) = asked(&mut scene);
    answer(&mut scene, id, SamplingResult::new("model", [Content::audio("AAAA", "audio/wav")]));
    assert_eq!(scene.expect("response").message["error"]["code"], -32603);
}

fn needs(keys: &[&str], state: Value) -> Value {
    let requests: serde_json::Map<_, _> =
        keys.iter().map(|key| (key.to_string(), json!({ "method": "roots/list" }))).collect();
    json!({ "resultType": "input_required", "inputRequests": requests, "requestState": state })
}

#[test]
fn a_round_carries_its_own_answers_and_the_state_unchanged() {
    let mut scene = Scene::http(offering()).stateless();
    let call = scene.call(Request::call_tool("greet", json!({ "a": 1 })));
    let first = scene.answer("tools/call", needs(&["x", "y"], json!("opaque é")));
    let [(x, _), (y, _)] = [asked(&mut scene), asked(&mut scene)];
    answer(&mut scene, y, json!({ "roots": [{ "uri": "file:///y" }] }));
    scene.expect_silence();
    answer(&mut scene, x, json!({ "roots": [] }));

    let second = scene.answer("tools/call", needs(&["z"], json!(null)));
    assert_ne!(second.message["id"], first.message["id"]);
    assert_eq!(
        (&second.params()["arguments"], &second.params()["requestState"]),
        (&json!({ "a": 1 }), &json!("opaque é"))
    );
    assert_eq!(
        second.params()["inputResponses"],
        json!({ "x": { "roots": [] }, "y": { "roots": [{ "uri": "file:///y" }] } })
    );

    let (z, _) = asked(&mut scene);
    answer(&mut scene, z, json!({ "roots": [] }));
    let third = scene.answer("tools/call", text("done"));
    assert_eq!(
        (third.params().get("requestState"), &third.params()["inputResponses"]),
        (None, &json!({ "z": { "roots": [] } }))
    );
    assert_eq!(scene.text(call), "done");
}

#[test]
fn rounds_that_ask_for_nothing_are_paced_and_limited() {
    let mut scene = Scene::stream(Config::new().with_limits(Limits::new().with_input_rounds(2))).stateless();
    let call = scene.call(Request::call_tool("greet", ()));
    for pause in [0, 250, 250] {
        assert_eq!(scene.await_request(), ms(pause));
        scene.answer("tools/call", needs(&[], json!("later")));
    }
    assert_eq!(scene.failure(call, ErrorKind::Limit, "2 input rounds").delivery(), Delivery::MaybeRan);
}

#[test]
fn a_refused_input_or_a_deadline_ends_the_call_and_withdraws_the_rest() {
    for is_refused in [true, false] {
        let mut scene = Scene::stream(offering()).stateless();
        let call = scene.call(Request::call_tool("greet", ()));
        scene.answer("tools/call", needs(&["x", "y"], json!(null)));
        let [(x, _), (y, _)] = [asked(&mut scene), asked(&mut scene)];
        if is_refused {
            scene.drive(|client, now| {
                client.answer(now, x, Err(RpcError::new(ErrorCode::new(-1), "not today")))
            });
            scene.failure(call, ErrorKind::Cancelled, "not today");
        } else {
            scene.wait(ms(60_000));
            assert_eq!(scene.failure(call, ErrorKind::Timeout, "").delivery(), Delivery::MaybeRan);
        }
        assert!(matches!(scene.events[..], [.., Event::InputWithdrawn(last)] if last == y));
        assert!(scene.client.is_idle());
    }
}

#[test]
fn an_undeclared_form_of_a_declared_capability_has_invalid_params() {
    for (config, code) in [(offering(), -32602), (Config::new(), -32601)] {
        let mut scene = Scene::stream(config).in_session();
        for (method, params) in [
            ("elicitation/create", json!({ "mode": "url", "url": "https://a.test" })),
            ("sampling/createMessage", json!({ "messages": [], "tools": [{ "name": "t" }] })),
        ] {
            scene.line(request(json!(1), method, params));
            assert_eq!(scene.expect("response").message["error"]["code"], code);
        }
    }
}

fn tag_of(scene: &mut Scene) -> Option<String> {
    let (id, _) = asked(scene);
    scene.client.input_call(id).map(|call| call.tag().unwrap().into())
}

fn tagged(scene: &mut Scene, tag: &str) -> (CallId, Sent) {
    let request = Request::call_tool("greet", ()).with_tag(tag).with_timeout(ms(1000));
    (scene.call(request.with_input_timeout(ms(60_000))), scene.expect("tools/call"))
}

#[test]
fn a_round_names_its_call() {
    let mut scene = Scene::stream(offering()).stateless();
    let (_, (second, post)) = (tagged(&mut scene, "first"), tagged(&mut scene, "second"));
    assert!(!post.text.contains("second"));
    scene.line(post.result(needs(&["x"], json!("s"))));
    let (id, _) = asked(&mut scene);
    let call = scene.client.input_call(id).unwrap();
    assert_eq!(
        (call.id(), call.tag(), call.description()),
        (second, Some("second"), r#"tools/call "greet""#)
    );
}

#[test]
fn a_sessions_request_has_a_call_only_on_that_calls_stream() {
    let roots = |id: u8| request(json!(id), "roots/list", json!({}));
    let mut scene = Scene::http(offering());
    let get = scene.open_session().unwrap();
    scene.head(&get, 200, &[SSE]);
    let (_, (_, post)) = (tagged(&mut scene, "first"), tagged(&mut scene, "second"));
    scene.head(&post, 200, &[SSE]);
    scene.body(&post, event(&roots(1)));
    assert_eq!(tag_of(&mut scene).as_deref(), Some("second"));
    scene.body(&get, event(&roots(2)));
    assert_eq!(tag_of(&mut scene), None);

    let mut scene = Scene::stream(offering()).in_session();
    tagged(&mut scene, "the only one");
    scene.line(roots(1));
    assert_eq!(tag_of(&mut scene), None);
}

#[test]
fn only_the_clock_of_the_call_that_waits_for_input_stands_still() {
    let mut scene = Scene::stream(offering()).stateless();
    let ((other, _), (call, post)) = (tagged(&mut scene, "other"), tagged(&mut scene, "asks"));
    scene.wait(ms(400));
    scene.line(post.result(needs(&["x", "y"], json!("s"))));
    for _ in 0..2 {
        let (id, _) = asked(&mut scene);
        scene.wait(ms(20_000));
        answer(&mut scene, id, json!({ "roots": [] }));
    }
    scene.failure(other, ErrorKind::Timeout, "after 1s");
    scene.wait(ms(599));
    assert!(scene.is_pending(call));
    scene.wait(ms(1));
    scene.failure(call, ErrorKind::Timeout, "after 1s");
    assert!(scene.client.is_idle());
}

#[test]
fn a_request_of_no_known_call_stops_the_clocks_that_allow_it_for_a_bounded_time() {
    let mut scene = Scene::stream(offering()).in_session();
    let hasty = scene.call(Request::call_tool("greet", ()).with_timeout(ms(1000)));
    scene.expect("tools/call");
    let (patient, _) = tagged(&mut scene, "patient");
    scene.line(request(json!(1), "roots/list", json!({})));
    let (id, _) = asked(&mut scene);
    scene.wait(ms(50_000));
    scene.failure(hasty, ErrorKind::Timeout, "");

    // A server that keeps asking gains no more time.
    scene.line(request(json!(2), "roots/list", json!({})));
    answer(&mut scene, id, json!({ "roots": [] }));
    scene.wait(ms(10_999));
    assert!(scene.is_pending(patient));
    scene.wait(ms(1));
    scene.failure(patient, ErrorKind::Timeout, "");
}

#[test]
fn progress_while_waiting_for_input_keeps_the_clock_stopped() {
    let mut scene = Scene::stream(offering()).in_session();
    let slow = Request::call_tool("greet", ()).with_timeout(ms(1000)).with_max_timeout(ms(2000));
    let (call, post) = (scene.call(slow.with_input_timeout(Duration::MAX)), scene.expect("tools/call"));
    scene.wait(ms(500));
    scene.line(request(json!(1), "roots/list", json!({})));
    scene.wait(ms(5000));
    let token = &post.params()["_meta"]["progressToken"];
    scene.line(notification("notifications/progress", json!({ "progressToken": token, "progress": 1 })));
    scene.wait(ms(5000));
    scene.line(notification("notifications/cancelled", json!({ "requestId": 1 })));
    scene.wait(ms(999));
    assert!(scene.is_pending(call));
    scene.wait(ms(1));
    scene.failure(call, ErrorKind::Timeout, "");
}
