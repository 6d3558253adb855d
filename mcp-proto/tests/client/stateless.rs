//! What revision 2026-07-28 puts on every request.

use mcp_proto::client::{Config, Request};
use mcp_proto::model::{Implementation, ListToolsResult, LogLevel};
use mcp_proto::{ErrorKind, json};
use serde_json::Value;

use crate::scene::*;

fn tool(name: &str, properties: Value) -> Value {
    json!({ "name": name, "inputSchema": { "type": "object", "properties": properties } })
}

fn mirrored(kind: &str, name: &str) -> Value {
    json!({ "type": kind, "x-mcp-header": name })
}

#[test]
fn every_request_carries_the_meta_and_the_headers() {
    let mut scene =
        Scene::http(Config::new().with_implementation(Implementation::new("app", "2"))).stateless();
    let set = scene.call(Request::set_log_level(LogLevel::Debug));
    scene.result(set);
    scene.call(
        Request::read_resource("file:///é").with_meta("traceparent", "00-1").with_meta("progressToken", 5),
    );
    let request = scene.expect("resources/read");
    let expected = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": { "name": "app", "version": "2" },
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/logLevel": "debug",
        "traceparent": "00-1",
    });
    assert_eq!(request.params()["_meta"], expected);
    let headers =
        ["mcp-protocol-version", "mcp-method", "mcp-name"].map(|name| request.headers.get(name).unwrap());
    assert_eq!(headers, ["2026-07-28", "resources/read", "=?base64?ZmlsZTovLy/DqQ==?="]);
}

#[test]
fn what_the_revision_removed_is_not_sent() {
    let mut scene = Scene::stream(Config::new()).stateless();
    let (ping, roots) = (scene.call(Request::ping()), scene.call(Request::roots_changed()));
    scene.answer("server/discover", discovered());
    scene.line(json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" }));
    scene.expect_silence();
    assert!(!scene.is_pending(ping) && !scene.is_pending(roots));
}

#[test]
fn annotated_parameters_are_repeated_in_headers() {
    let mut scene = Scene::http(Config::new()).stateless();
    scene.call(Request::list_tools());
    let properties = json!({
        "text": mirrored("string", "Text"), "count": mirrored("integer", "Count"), "gone": mirrored("string", "Gone"),
        "nested": { "properties": { "flag": mirrored("boolean", "Flag") } }, "x-mcp-header": { "type": "string" },
    });
    scene.answer("tools/list", json!({ "tools": [tool("t", properties)] }));
    for (text, header) in [
        ("us-west1", "us-west1"),
        (" padded ", "=?base64?IHBhZGRlZCA=?="),
        ("line1\nline2", "=?base64?bGluZTEKbGluZTI=?="),
        ("=?base64?=", "=?base64?PT9iYXNlNjQ/PQ==?="),
        ("=?base64?literal?=", "=?base64?PT9iYXNlNjQ/bGl0ZXJhbD89?="),
    ] {
        scene.call(Request::call_tool(
            "t",
            json!({ "text": text, "count": 42.0, "gone": null, "nested": { "flag": false } }),
        ));
        let request = scene.expect("tools/call");
        let values =
            ["text", "count", "gone", "flag"].map(|name| request.headers.get(&format!("mcp-param-{name}")));
        assert_eq!(values, [Some(header), Some("42"), None, Some("false")]);
    }
}

#[test]
fn a_tool_with_a_bad_annotation_is_left_out_on_http_only() {
    let bad = [
        json!({ "a": mirrored("string", "") }),
        json!({ "a": mirrored("string", "A\r\nB") }),
        json!({ "a": mirrored("number", "A") }),
        json!({ "a": mirrored("string", "A"), "b": mirrored("string", "a") }),
        json!({ "a": { "type": "array", "items": mirrored("string", "A") } }),
        json!({ "a": { "oneOf": [{ "properties": { "b": mirrored("string", "A") } }] } }),
    ];
    let tools = bad.into_iter().enumerate().map(|(number, properties)| tool(&number.to_string(), properties));
    let tools: Vec<_> =
        tools.chain([tool("good", json!({ "a": { "default": { "x-mcp-header": 1 } } }))]).collect();
    for (scene, listed) in [(Scene::http(Config::new()), 1), (Scene::stream(Config::new()), 7)] {
        let mut scene = scene.stateless();
        let call = scene.call(Request::list_tools());
        scene.answer("tools/list", json!({ "tools": tools }));
        assert_eq!(
            (ListToolsResult::from(scene.result(call)).tools().len(), scene.warnings().len()),
            (listed, 7 - listed)
        );
    }
}

#[test]
fn a_header_mismatch_lists_the_tools_and_tries_once_more() {
    let mut scene = Scene::http(Config::new()).stateless();
    let call = scene.call(Request::call_tool("t", json!({ "region": "eu" })));
    let first = scene.expect("tools/call");
    scene.respond(&first, 400, &[JSON], first.error(-32020, "Header mismatch").to_string());
    scene.answer(
        "tools/list",
        json!({ "tools": [tool("t", json!({ "region": mirrored("string", "Region") }))] }),
    );
    let second = scene.expect("tools/call");
    assert_eq!(second.headers.get("mcp-param-region"), Some("eu"));
    scene.respond(&second, 400, &[JSON], second.error(-32020, "Header mismatch").to_string());
    scene.failure(call, ErrorKind::Rpc, "Header mismatch");
}

#[test]
fn a_result_of_an_unknown_type_is_invalid() {
    let mut scene = Scene::stream(Config::new()).stateless();
    let (call, request) = scene.call_tool();
    scene.line(request.result(json!({ "resultType": "partial" })));
    scene.failure(call, ErrorKind::Protocol, "\"partial\"");
    let (call, request) = scene.call_tool();
    scene.line(request.result(json!({ "resultType": 5 })));
    scene.failure(call, ErrorKind::Protocol, "\"5\"");
}

#[test]
fn a_parameters_own_type_goes_before_its_alternatives() {
    let mut scene = Scene::http(Config::new()).stateless();
    let mut address = mirrored("string", "Ip");
    address["anyOf"] = json!([{ "format": "ipv4" }, { "format": "ipv6" }]);
    scene.call(Request::list_tools());
    scene.answer("tools/list", json!({ "tools": [tool("t", json!({ "ip": address }))] }));
    scene.call(Request::call_tool("t", json!({ "ip": "::1" })));
    assert_eq!(scene.expect("tools/call").headers.get("mcp-param-ip"), Some("::1"));
}
