//! One set of handlers, and each client gets only what its revision knows.

use mcp_proto::model::*;
use mcp_proto::server::*;
use mcp_proto::{ErrorCode, RpcError, json};
use serde_json::Value;

use crate::harness::*;

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Point {
    x: i32,
}

/// The response to one request in each revision, oldest first.
fn in_each_revision(message: Value) -> [Value; 5] {
    let icons = [Icon::new("https://example.com/a.png")];
    let tool = Tool::new("blocks").with_title("T").with_icons(icons.clone());
    let router = Router::new()
        .tool_with(tool.with_annotations(ToolAnnotations::default().with_read_only(true)), |(), _| {
            Ok(vec![
                Content::audio("AA==", "audio/wav"),
                Content::ResourceLink(Resource::new("test://a", "a")),
            ])
        })
        .tool("object", "", |(), _| Ok(Structured(Point { x: 1 })))
        .tool("list", "", |(), _| Ok(Structured([1, 2])))
        .tool("bare", "", |(), _| Ok(CallToolResult::default().with_structured_content(json!({ "x": 1 }))))
        .tool("linked", "", |(), _| {
            let link = Content::ResourceLink(Resource::new("test://a", "a"));
            Ok(CallToolResult::new([link]).with_structured_content(json!({ "x": 1 })))
        })
        .resource(Resource::new("test://a", "a").with_title("T").with_icons(icons), |_| Ok("A"))
        .completion(|_, _| Ok(Vec::new()));
    let implementation = Implementation::new("n", "1").with_title("T").with_description("D");
    let options = ServerOptions::new().with_implementation(implementation).with_instructions("Use me");
    let mut server = Harness::build(options, |_| router);
    ["2024-11-05", "2025-03-26", "2025-06-18", SESSIONS, STATELESS].map(|version| {
        let http = match (version, message["method"] == "server/discover") {
            (STATELESS, _) => Http::stateless(message.clone()),
            (_, true) => Http::post(initialize(version)),
            (_, false) => Http::post(&message).on(&server.open_session(version)),
        };
        server.send(http).last()
    })
}

/// Which revisions get a member, as `-` and `+`, oldest first.
fn presence(responses: &[Value; 5], pointer: &str) -> String {
    responses.iter().map(|it| if it["result"].pointer(pointer).is_some() { '+' } else { '-' }).collect()
}

#[test]
fn lists_have_the_members_of_their_revision() {
    let tools = in_each_revision(request("tools/list", json!({})));
    let resources = in_each_revision(request("resources/list", json!({})));
    let greetings = in_each_revision(request("server/discover", json!({})));
    for (responses, pointer, expected) in [
        (&tools, "/tools/0/annotations", "-++++"),
        (&tools, "/tools/0/title", "--+++"),
        (&tools, "/tools/0/icons", "---++"),
        (&tools, "/tools/1/outputSchema", "--+++"),
        (&tools, "/tools/2/outputSchema", "----+"),
        (&tools, "/ttlMs", "----+"),
        (&tools, "/cacheScope", "----+"),
        (&tools, "/resultType", "----+"),
        (&resources, "/resources/0/title", "--+++"),
        (&resources, "/resources/0/icons", "---++"),
        (&greetings, "/instructions", "+++++"),
        (&greetings, "/capabilities/completions", "-++++"),
        (&greetings, "/capabilities/prompts", "-----"),
        (&greetings, "/serverInfo/title", "--++-"),
        (&greetings, "/serverInfo/description", "---+-"),
        (&greetings, "/_meta/io.modelcontextprotocol~1serverInfo/description", "----+"),
    ] {
        assert_eq!(presence(responses, pointer), expected, "{pointer}");
    }
}

#[test]
fn what_a_client_cannot_read_becomes_text() {
    let blocks = in_each_revision(call("blocks"));
    assert_eq!(presence(&blocks, "/content/0/text"), "+----");
    assert_eq!(presence(&blocks, "/content/1/text"), "++---");
    assert_eq!(blocks[1]["result"]["content"][1]["text"], "Resource a: test://a");

    assert_eq!(presence(&in_each_revision(call("object")), "/structuredContent"), "--+++");
    let lists = in_each_revision(call("list"));
    assert_eq!(presence(&lists, "/structuredContent"), "----+");
    assert!(lists.iter().all(|response| text_of(response) == "[1,2]"));
    assert_eq!(text_of(&in_each_revision(call("bare"))[0]), r#"{"x":1}"#);
    assert_eq!(in_each_revision(call("linked"))[0]["result"]["content"][1]["text"], r#"{"x":1}"#);
}

#[test]
fn a_missing_resource_has_the_code_of_its_revision() {
    let responses = in_each_revision(request("resources/read", json!({ "uri": "test://b" })));
    assert!(responses.iter().all(|response| response["error"]["data"]["uri"] == "test://b"));
    assert_eq!(
        responses.map(|it| it["error"]["code"].as_i64().unwrap()),
        [-32002, -32002, -32002, -32002, -32602]
    );
}

#[test]
fn a_handlers_error_has_a_code_that_its_revision_allows() {
    for (code, stateless) in
        [(-32002, (200, -32602)), (-32042, (200, -32603)), (-32022, (400, -32022)), (-32100, (200, -32100))]
    {
        let error = RpcError::new(ErrorCode::new(code), "own").with_data(7);
        let mut server =
            Harness::of(Router::new().tool("t", "", move |(), _| Err::<(), _>(error.clone().into())));
        let (reply, session) = (server.send(Http::stateless(call("t"))), server.open_session(SESSIONS));
        assert_eq!((reply.refusal("own"), &reply.last()["error"]["data"]), (stateless, &json!(7)));
        assert_eq!(server.send(Http::post(call("t")).on(&session)).refusal("own"), (200, code));
    }
}
