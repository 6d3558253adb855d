//! The server's requests, and input rounds.

use mcp_proto::client::{Config, Event, InputId, Limits, Request};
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
