//! What servers get loosely right in JSON.

use mcp_proto::client::{Config, Request};
use mcp_proto::model::{CallToolResult, Content, ListToolsResult, Role};
use mcp_proto::{ErrorKind, Json, Object, json};

use crate::scene::*;

/// The result of a tool call that is answered with this text as its `result`.
fn result_of(result: impl AsRef<[u8]>) -> CallToolResult {
    let mut scene = Scene::http(Config::new()).in_session();
    let (call, request) = scene.call_tool();
    let head = format!(r#"{{"jsonrpc":"2.0","id":{},"error":null,"result":"#, request.message["id"]);
    scene.respond(&request, 200, &[JSON], [head.as_bytes(), result.as_ref(), b"}"].concat());
    scene.result(call).into()
}

#[test]
fn null_is_absent_except_where_it_is_a_value() {
    assert_eq!(result_of("null"), CallToolResult::default());
    let result = result_of(r#"{"content":null,"isError":null,"structuredContent":null}"#);
    assert_eq!(Json::from(result).as_text(), r#"{"content":[],"structuredContent":null}"#);

    let mut scene = Scene::stream(Config::new()).in_session();
    scene.call(Request::call_tool("greet", json!({ "name": null })));
    assert_eq!(scene.expect("tools/call").params()["arguments"], json!({ "name": null }));
}

#[test]
fn unknown_members_values_and_blocks_are_kept() {
    let text = r#"{"content":[{"type":"hologram","frames":3},7,{"type":"text","text":"hi","annotations":{"audience":["system"],"priority":"high"},"x":1}],"_meta":{"a":1},"later":[]}"#;
    let result = result_of(text);
    let [Content::Other(_), Content::Other(_), Content::Text(block)] = result.content() else {
        panic!("{result:?}")
    };
    assert_eq!(block.annotations().unwrap().audience(), [Role::from("system")]);
    assert_eq!((&*result.text(), result.meta()), ("hi", Some(Object::new().with("a", 1))));
    assert_eq!(Json::from(result).as_text(), text);
}

#[test]
fn content_may_be_missing_or_no_list() {
    assert_eq!(result_of(r#"{"structuredContent":{"a":1}}"#).text(), r#"{"a":1}"#);
    assert_eq!(result_of(r#"{"content":"plain"}"#).text(), "plain");
    assert_eq!(result_of(r#"{"content":{"type":"text","text":"one"}}"#).text(), "one");
    assert_eq!(
        result_of(r#"{"content":[{"type":"text","text":null},{"text":"two","type":"text"}]}"#).text(),
        "two"
    );
}

#[test]
fn broken_text_becomes_replacement_characters() {
    let text = |inner: &[u8]| {
        result_of([br#"{"content":[{"type":"text","text":""#, inner, br#""}]}"#].concat()).text().into_owned()
    };
    assert_eq!(
        text(br"a\ud83d b\uDE00 \ud83d\ud83d\ude00 \\ud83d"),
        "a\u{fffd} b\u{fffd} \u{fffd}😀 \\ud83d"
    );
    assert_eq!(text(b"caf\xE9"), "caf\u{fffd}");
}

#[test]
fn numbers_and_the_order_of_members_survive() {
    let data = r#"{"z":123456789012345678901234567890,"a":1.10,"m":1e400}"#;
    assert_eq!(
        result_of(format!(r#"{{"structuredContent":{data}}}"#)).structured_content().unwrap().as_text(),
        data
    );

    let mut scene = Scene::stream(Config::new()).in_session();
    let pretty: Json = "{\r\n  \"z\": 18446744073709551616,\n  \"a\": \"x\\ny\"\n}".parse().unwrap();
    scene.call(Request::call_tool("greet", pretty));
    assert!(scene.expect("tools/call").text.contains(r#"{    "z": 18446744073709551616,   "a": "x\ny" }"#));
}

#[test]
fn ids_may_come_back_in_other_forms_and_members_with_escapes() {
    let mut scene = Scene::stream(Config::new()).in_session();
    for form in [
        r#"{"jsonrpc":"2.0","id":"ID","result":R}"#,
        r#"{"result":R,"id":ID.0}"#,
        "\u{feff}{\"jsonrpc\":\"2.0\",\"\\u0069d\":ID,\"result\":R}\r",
    ] {
        let (call, request) = scene.call_tool();
        scene.line(
            form.replace("ID", &request.message["id"].to_string()).replace('R', &text("hi").to_string()),
        );
        assert_eq!(scene.text(call), "hi", "{form}");
    }
}

#[test]
fn whatever_stands_in_error_reaches_the_caller() {
    let mut scene = Scene::stream(Config::new()).in_session();
    for (error, words) in [
        (json!("just words"), "just words"),
        (json!({ "code": "-32050", "message": "quoted" }), "quoted (JSON-RPC error -32050)"),
        (json!({ "detail": "no message" }), "no message"),
    ] {
        let (call, request) = scene.call_tool();
        scene.line(json!({ "jsonrpc": "2.0", "id": request.message["id"], "result": null, "error": error }));
        scene.failure(call, ErrorKind::Rpc, words);
    }
}

#[test]
fn one_bad_item_never_loses_a_list() {
    let mut scene = Scene::stream(Config::new()).in_session();
    let call = scene.call(Request::list_tools());
    let tools = json!([{ "name": "a", "description": 5, "inputSchema": null }, null, { "title": "nameless" }, { "name": "b" }]);
    scene.answer("tools/list", json!({ "tools": tools }));
    let tools = ListToolsResult::from(scene.result(call)).into_tools();
    assert_eq!(tools.iter().map(|tool| tool.name()).collect::<Vec<_>>(), ["a", "b"]);
    assert_eq!(tools[0].input_schema().as_text(), r#"{"type":"object","properties":{}}"#);
    assert_eq!(scene.warnings().len(), 2);
}

#[test]
fn one_bad_reply_fails_only_its_own_call() {
    let mut scene = Scene::stream(Config::new()).in_session();
    let (bystander, waiting) = scene.call_tool();
    for form in [
        r#"{"jsonrpc":"2.0","id":ID,"result":{"x":NaN}}"#,
        r#"{"result":[1],"jsonrpc":"2.0","id":ID}"#,
        r#"{"id":ID,"result":{"cut"#,
    ] {
        let (call, request) = scene.call_tool();
        scene.line(form.replace("ID", &request.message["id"].to_string()));
        scene.failure(call, ErrorKind::Protocol, "");
    }
    // This is how some servers answer a notification.
    scene.line(error(json!(null), -32601, "Method not found"));
    scene.line(waiting.result(text("unharmed")));
    assert_eq!(scene.text(bystander), "unharmed");
}

#[test]
fn a_batch_is_taken_apart() {
    let mut scene = Scene::stream(Config::new().with_protocol_version("2025-03-26".into()));
    let calls = [scene.call(Request::call_tool("a", ())), scene.call(Request::call_tool("b", ()))];
    scene.answer("initialize", initialized("2025-03-26"));
    scene.expect("notifications/initialized");
    let [a, b] = [scene.expect("tools/call"), scene.expect("tools/call")];
    scene.line(json!([b.result(text("b")), 7, { "jsonrpc": "2.0", "id": "p", "method": "ping" }, a.result(text("a"))]));
    assert_eq!(calls.map(|call| scene.text(call)), ["a", "b"]);
    assert_eq!(scene.expect("response").message, json!({ "jsonrpc": "2.0", "id": "p", "result": {} }));
}

#[test]
fn arguments_that_are_no_object_are_refused_before_anything_is_sent() {
    let mut scene = Scene::stream(Config::new());
    let error = scene.drive(|client, now| client.call(now, Request::call_tool("greet", [1, 2]))).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    scene.expect_silence();
}
