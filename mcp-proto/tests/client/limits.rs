//! Past each limit there is a quick error that names it, and other calls go on.

use mcp_proto::client::{Config, Limits, ProcessAction, Request};
use mcp_proto::model::Capabilities;
use mcp_proto::{ErrorKind, Object, json};

use crate::scene::*;

fn limited(limits: Limits) -> Config {
    Config::new().with_limits(limits)
}

fn small() -> Config {
    limited(Limits::new().with_message_size(1000))
}

#[test]
fn a_message_of_exactly_the_limit_is_taken() {
    for mut scene in [Scene::http(small()).stateless(), Scene::stream(small()).stateless()] {
        let (call, request) = scene.call_tool();
        scene.reply(&request, format!("{:1000}", request.result(text("fits")).to_string()));
        assert_eq!(scene.text(call), "fits");
        let (call, request) = scene.call_tool();
        scene.reply(&request, format!("{:1001}", request.result(text("too large")).to_string()));
        scene.failure(call, ErrorKind::Limit, "size limit of 1000 bytes");
    }
}

#[test]
fn a_large_response_is_refused_before_it_ends() {
    let zeros = crate::http::gzip(&vec![b' '; 1 << 22]);
    let cases: [(&[_], &[u8]); 4] = [
        (&[JSON, ("Content-Length", "1001")], b""),
        (&[JSON], &[b' '; 1001]),
        (&[SSE], &[b"data: ".as_slice(), &[b'a'; 1001]].concat()),
        (&[JSON, ("Content-Encoding", "gzip")], &zeros),
    ];
    let mut scene = Scene::http(small()).in_session();
    for (headers, body) in cases {
        let (call, request) = scene.call_tool();
        scene.head(&request, 200, headers);
        scene.body(&request, body);
        scene.failure(call, ErrorKind::Limit, "1000 bytes");
        assert_eq!(scene.aborted.last(), Some(&request.id()));
    }
}

#[test]
fn an_oversized_line_fails_its_own_call_even_when_its_id_comes_last() {
    let mut scene = Scene::process(small()).in_session();
    let ((bystander, waiting), (call, request)) = (scene.call_tool(), scene.call_tool());
    let decoy = json!({ "id": waiting.message["id"], "text": "\"},".repeat(500) });
    scene.line(format!(r#"{{"result":{decoy},"jsonrpc":"2.0","id":{}}}"#, request.message["id"]));
    scene.failure(call, ErrorKind::Limit, "1000 bytes");
    scene.wait(ms(5000));
    scene.line(waiting.result(text("unharmed")));
    assert_eq!(scene.text(bystander), "unharmed");
}

#[test]
fn a_line_that_never_ends_ends_its_process() {
    let mut scene = Scene::process(small()).in_session();
    let (call, _) = scene.call_tool();
    scene.drive(|client, now| client.handle_input(now, vec![b'a'; 5000]));
    scene.wait(ms(1000));
    scene.failure(call, ErrorKind::Limit, "1000 bytes");
    assert_eq!(scene.duties.last(), Some(&ProcessAction::Kill));
}

#[test]
fn nesting_is_limited_to_128_levels() {
    for mut scene in [Scene::http(Config::new()).stateless(), Scene::stream(Config::new()).stateless()] {
        for (levels, fits) in [(128, true), (129, false), (1_000_000, false)] {
            let (call, request) = scene.call_tool();
            let (open, close, id) = ("[".repeat(levels - 2), "]".repeat(levels - 2), &request.message["id"]);
            let brackets_in_text = "[\\\"".repeat(200);
            scene.reply(
                &request,
                format!(
                    r#"{{"result":{{"a":"{brackets_in_text}","b":{open}{close}}},"jsonrpc":"2.0","id":{id}}}"#
                ),
            );
            if fits {
                drop(scene.result(call))
            } else {
                drop(scene.failure(call, ErrorKind::Limit, "128 levels"))
            }
        }
    }
}

#[test]
fn members_and_array_items_are_limited_together() {
    let mut scene = Scene::stream(limited(Limits::new().with_items(50))).stateless();
    for (zeros, fits) in [(41, true), (42, false)] {
        let (call, request) = scene.call_tool();
        // Nine items besides the zeros. Strings and empty brackets hold none.
        let result = json!({ "content": [{ "type": "text", "text": "[\",{," }], "a": [[]] });
        let reply = request.result(result).to_string();
        scene.reply(&request, reply.replace("[[]]", &format!("[{}{{ }}]", "0,".repeat(zeros))));
        if fits {
            assert_eq!(scene.text(call), "[\",{,");
        } else {
            scene.failure(call, ErrorKind::Limit, "limit of 50 members and array items");
        }
    }
}

#[test]
fn a_batch_is_limited() {
    let mut scene = Scene::http(limited(Limits::new().with_batch(2))).in_session();
    let (call, request) = scene.call_tool();
    scene.reply(&request, json!([{}, {}, request.result(text("hi"))]));
    scene.failure(call, ErrorKind::Limit, "limit of 2 messages");
}

#[test]
fn calls_in_flight_are_limited() {
    let mut scene = Scene::stream(limited(Limits::new().with_calls(2))).stateless();
    let (_, request) = scene.call_tool();
    scene.call_tool();
    let error = scene.client.call(scene.now, Request::ping()).unwrap_err();
    assert_eq!(
        (error.kind(), &*error.to_string()),
        (ErrorKind::Limit, "the limit of 2 calls in flight is reached")
    );
    scene.line(request.result(text("room")));
    scene.call_tool();
}

#[test]
fn a_flood_that_nobody_reads_is_bounded_and_loses_no_result() {
    let limits = Limits::new().with_events(10).with_inputs(3).with_calls(5);
    let offers = Capabilities::default().with_roots(Object::new());
    let mut scene = Scene::stream(limited(limits).with_capabilities(offers)).in_session();
    let (call, request) = scene.call_tool();
    for id in 0..1000 {
        let log = notification("notifications/message", json!({ "level": "info", "data": id }));
        let ask = json!({ "jsonrpc": "2.0", "id": id, "method": "roots/list" });
        scene.client.handle_input(scene.now, format!("{log}\n{ask}\nnoise\n"));
    }
    scene.line(request.result(text("still there")));
    assert_eq!((&*scene.text(call), scene.events.len()), ("still there", 10));
    (0..8).for_each(|_| assert!(scene.expect("response").text.contains("limit of 3 open requests")));
    scene.expect_silence();
}

#[test]
fn a_result_may_be_only_so_deep() {
    let mut scene = Scene::http(limited(Limits::new().with_depth(6))).stateless();
    let (call, request) = scene.call_tool();
    scene.reply(&request, request.result(json!({ "content": [], "structuredContent": [[[[[[0]]]]]] })));
    scene.failure(call, ErrorKind::Limit, "6");
}
