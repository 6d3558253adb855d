//! Typed handlers, their schemas, and the lists.

use std::collections::BTreeMap;
use std::sync::mpsc;

use mcp_proto::model::*;
use mcp_proto::server::*;
use mcp_proto::{ErrorCode, Object, RpcError, json};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::harness::*;

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code)]
struct Search {
    /// What to look for.
    query: String,
    limit: Option<u8>,
    filters: Option<Vec<Filter>>,
    anything: Option<Value>,
    #[serde(default)]
    extra: BTreeMap<String, Value>,
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code)]
struct Filter {
    year: u32,
}

fn tool_call(name: &str, arguments: Value) -> Value {
    json!({ "name": name, "arguments": arguments })
}

#[test]
fn generated_schemas_are_plain_objects_in_the_order_of_the_fields() {
    let schema = schema_for::<Search>();
    let properties = schema.to_object().unwrap().get("properties").unwrap().to_object().unwrap();
    let names: Vec<_> = properties.iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["query", "limit", "filters", "anything", "extra"]);
    for unwanted in ["true", "$ref", "$schema", "title", "uint"] {
        assert!(!schema.as_text().contains(unwanted), "{unwanted} in {schema}");
    }
    let schema: Value = schema.decode().unwrap();
    assert_eq!((&schema["type"], &schema["required"]), (&json!("object"), &json!(["query"])));
    assert_eq!(schema["properties"]["query"]["description"], "What to look for.");
    for schema in [schema_for::<()>(), schema_for::<Value>()] {
        assert_eq!(schema.as_text(), r#"{"type":"object","properties":{}}"#);
    }
}

#[test]
fn bad_arguments_are_a_tool_error_that_names_the_member() {
    let mut server = Harness::of(Router::new().tool("search", "", |_: Search, _| Ok("ran")));
    for (arguments, why) in [
        (Value::Null, "missing field `query`"),
        (json!({ "query": 1 }), "query: invalid type: integer `1`, expected a string"),
        (json!({ "query": "", "limit": 300 }), "limit: invalid value: integer `300`, expected u8"),
        (json!({ "query": "", "filters": [{ "year": 1 }, {}] }), "filters[1]: missing field `year`"),
    ] {
        let response = server.ask("tools/call", tool_call("search", arguments));
        assert_eq!(response["result"]["isError"], true);
        assert_eq!(text_of(&response), format!("Input validation error: {why}"));
    }
    let huge =
        server.ask("tools/call", tool_call("search", json!({ "query": "", "limit": "9".repeat(1 << 20) })));
    assert!(text_of(&huge).len() < 1000);
    assert_eq!(
        text_of(&server.ask("tools/call", tool_call("search", json!({ "query": "", "other": 1 })))),
        "ran"
    );
    for params in [tool_call("search", json!(["positional"])), tool_call("other", json!({})), json!({})] {
        assert_eq!(server.ask("tools/call", params)["error"]["code"], -32602);
    }
}

#[cfg(feature = "jsonschema")]
#[test]
fn the_whole_schema_is_checked_on_request() {
    let schema =
        json!({ "type": "object", "properties": { "page": { "minimum": 1 }, "name": { "maxLength": 3 } } });
    let router = |schema: &Value| {
        Router::new().tool_with(Tool::new("t").with_input_schema(schema.clone()), |(), _| Ok("ran"))
    };
    let (mut lax, mut strict) =
        (Harness::of(router(&schema)), Harness::of(router(&schema).with_schema_validation()));
    for (arguments, why) in [
        (json!({ "page": 0 }), "page: 0 is less than the minimum of 1"),
        (json!({ "name": "x".repeat(1000) }), "name: value is longer than 3 characters"),
    ] {
        assert_eq!(text_of(&lax.ask("tools/call", tool_call("t", arguments.clone()))), "ran");
        assert_eq!(
            text_of(&strict.ask("tools/call", tool_call("t", arguments))),
            format!("Input validation error: {why}")
        );
    }
    assert_eq!(text_of(&strict.ask("tools/call", tool_call("t", json!({ "page": 1 })))), "ran");
    let remote = router(&json!({ "type": "object", "$ref": "other:schema" })).with_schema_validation();
    assert!(service(remote, ServerOptions::new()).unwrap_err().to_string().contains("never fetched"));
}

#[test]
fn a_failure_is_a_tool_error_unless_it_is_an_rpc_error() {
    let mut server = Harness::of(
        Router::new()
            .tool("parse", "", |Text { text }, _| Ok(text.parse::<u8>()?))
            .tool("rpc", "", |(), _| Err::<(), _>(RpcError::new(ErrorCode::new(7), "own").into()))
            .tool("stateless", "", |(), cx| Ok(*cx.state::<u8>()?))
            .prompt(Prompt::new("broken"), |(), _| Err::<String, _>("words".into())),
    );
    let response = server.ask("tools/call", tool_call("parse", json!({ "text": "x" })));
    assert_eq!(
        (&response["result"]["isError"], text_of(&response)),
        (&json!(true), "invalid digit found in string")
    );
    assert_eq!(
        server.ask("tools/call", json!({ "name": "rpc" }))["error"],
        json!({ "code": 7, "message": "own" })
    );
    assert_eq!(server.send(Http::stateless(call("stateless"))).refusal("no state of type u8").1, -32603);
    assert_eq!(
        server.ask("prompts/get", json!({ "name": "broken" }))["error"],
        json!({ "code": -32603, "message": "words" })
    );
}

#[test]
fn mistakes_are_reported_at_the_start() {
    let template =
        |pattern| Router::new().resource_template(ResourceTemplate::new(pattern, "t"), |(), _| Ok(""));
    let header =
        json!({ "type": "object", "properties": { "a": { "type": "number", "x-mcp-header": "A" } } });
    for (router, words) in [
        (Router::new().tool("a", "", |(), _| Ok(())).tool("a", "", |(), _| Ok(())), "\"a\" twice"),
        (Router::new().tool("a", "", |text: String, _| Ok(text)), "a struct or a map"),
        (Router::new().tool_with(Tool::new("a").with_input_schema(header), |(), _| Ok(())), "x-mcp-header"),
        (template("a://{x"), "may hold only"),
        (template("a://{x}{y}"), "may hold only"),
        (template("a://{/x*}"), "may hold only"),
    ] {
        let error = service(router, ServerOptions::new()).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn templates_capture_their_variables() {
    let router = ["db://{table}/rows/{id}.json{?lang,page}", "file:///{+path}"].into_iter().fold(
        Router::new()
            .resource(Resource::new("file:///fixed", "f").with_mime_type("a/b"), |_| Ok(vec![0, 255])),
        |router, pattern| {
            router.resource_template(ResourceTemplate::new(pattern, "t"), |values: Value, _| {
                Ok(values.to_string())
            })
        },
    );
    let mut server = Harness::of(router);
    let mut read =
        |uri: &str| server.ask("resources/read", json!({ "uri": uri }))["result"]["contents"][0].clone();
    assert_eq!(read("file:///fixed"), json!({ "uri": "file:///fixed", "mimeType": "a/b", "blob": "AP8=" }));
    for (uri, expected) in [
        ("db://a%20b/rows/1.2.json", Some(json!({ "table": "a b", "id": "1.2" }))),
        ("db://t/rows/1.json?page=2&other=3", Some(json!({ "table": "t", "id": "1", "page": "2" }))),
        ("file:///a/b.txt", Some(json!({ "path": "a/b.txt" }))),
        ("db://a/b/rows/1.json", None),
        ("db://t/rows/.json", None),
        ("db://t/rows/1.xml", None),
    ] {
        assert_eq!(read(uri)["text"].as_str().map(|text| text.parse::<Value>().unwrap()), expected, "{uri}");
    }
}

#[test]
fn prompts_need_their_required_arguments_and_completion_is_cut_at_100() {
    let prompt = Prompt::new("p").with_arguments([PromptArgument::new("text").with_required(true)]);
    let router = Router::new()
        .prompt(prompt, |(), _| Ok("filled"))
        .other_prompts(|name, _| Ok(name))
        .completion(|request, _| Ok(vec![request.argument().value().to_owned(); 150]));
    let mut server = Harness::of(router);
    assert_eq!(server.ask("prompts/get", json!({ "name": "p" }))["error"]["code"], -32602);
    for (name, text) in [("p", "filled"), ("other", "other")] {
        let response = server.ask("prompts/get", tool_call(name, json!({ "text": "" })));
        assert_eq!(
            response["result"]["messages"],
            json!([{ "role": "user", "content": { "type": "text", "text": text } }])
        );
    }
    let params =
        json!({ "ref": { "type": "ref/prompt", "name": "p" }, "argument": { "name": "text", "value": "a" } });
    let expected = json!({ "values": vec!["a"; 100], "total": 150, "hasMore": true });
    assert_eq!(server.ask("completion/complete", params.clone())["result"]["completion"], expected);
    for member in ["/ref", "/ref/type", "/ref/name", "/argument", "/argument/name", "/argument/value"] {
        let mut params = params.clone();
        *params.pointer_mut(member).unwrap() = 5.into();
        assert_eq!(server.ask("completion/complete", params)["error"]["code"], -32602, "{member}");
    }
    assert_eq!(server.ask("completion/complete", json!({}))["error"]["code"], -32602);
}

fn names(response: &Value) -> Vec<&str> {
    response["result"]["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["name"].as_str().unwrap())
        .collect()
}

#[test]
fn lists_come_in_pages_in_the_order_of_registration() {
    let router = ["c", "a", "d", "b"]
        .into_iter()
        .fold(Router::new(), |router, name| router.tool(name, "", |(), _| Ok(())));
    let mut server = Harness::of(router.with_page_size(2).with_cache_hint(seconds(60), CacheScope::Public));
    let first = server.ask("tools/list", json!({}));
    let second = server.ask("tools/list", json!({ "cursor": first["result"]["nextCursor"] }));
    assert_eq!([names(&first), names(&second)], [["c", "a"], ["d", "b"]]);
    let hints = ["nextCursor", "ttlMs", "cacheScope"].map(|name| second["result"][name].clone());
    assert_eq!(hints, [Value::Null, json!(60_000), json!("public")]);
    for cursor in [json!("5"), json!("x"), json!(2)] {
        assert_eq!(server.ask("tools/list", json!({ "cursor": cursor }))["error"]["code"], -32602);
    }
}

#[test]
fn a_list_that_is_asked_for_again_is_still_fitted_to_each_revision() {
    let router = || {
        let tool = |name| Tool::new(name).with_title("Title");
        let router = ["a", "b", "c"]
            .into_iter()
            .fold(Router::new(), |it, name| it.tool_with(tool(name), |(), _| Ok(())));
        router.with_page_size(2).with_cache_hint(seconds(60), CacheScope::Public)
    };
    let list = |server: &mut Harness, version: &str, params: Value| match version {
        "stateless" => server.ask("tools/list", params),
        older => {
            let session = server.open_session(older);
            server.send(Http::post(request("tools/list", params)).on(&session)).last()
        }
    };
    let mut server = Harness::of(router());
    for version in ["2024-11-05", "stateless", "2025-11-25"].repeat(2) {
        for params in [json!({}), json!({ "cursor": "2" })] {
            let first_answer = list(&mut Harness::of(router()), version, params.clone());
            assert_eq!(first_answer["result"]["tools"][0]["title"].is_null(), version == "2024-11-05");
            assert_eq!(list(&mut server, version, params), first_answer);
        }
    }
}

#[test]
fn each_caller_has_its_own_tools_and_they_are_never_public() {
    let caller = |cx: &Context| cx.principal().unwrap().id().to_owned();
    let router = Router::new()
        .tool("admin", "", |(), cx| Ok(cx.headers().get("x-reason").unwrap_or_default().to_owned()))
        .with_tool_filter(move |tool, cx| tool.name() != "admin" || caller(cx) == "ann")
        .list_tools(move |added, cx| async move { Ok([added, vec![Tool::new(caller(&cx))]].concat()) })
        .other_tools(|name, cx| Ok(format!("{name} {}", cx.request().arguments::<Text>()?.text)))
        .with_cache_hint(seconds(60), CacheScope::Public);
    let mut server = Harness::build(with_tokens(), |_| router);
    for (caller, tools) in [("ann", vec!["admin", "ann"]), ("bob", vec!["bob"])] {
        let response = server.send(Http::stateless(request("tools/list", json!({}))).by(caller)).last();
        assert_eq!((names(&response), &response["result"]["cacheScope"]), (tools, &json!("private")));
    }
    let admin = Http::stateless(call("admin")).with("X-Reason", "audit");
    assert_eq!(text_of(&server.send(admin.clone().by("ann")).last()), "audit");
    assert_eq!(server.send(admin.by("bob")).refusal("Unknown tool: admin").1, -32602);
    assert_eq!(text_of(&server.send(Http::stateless(call("bob")).by("bob")).last()), "bob hi");
}

#[test]
fn extensions_have_their_methods_results_and_notifications() {
    let (heard, notifications) = mpsc::channel();
    let router = Router::new()
        .with_extension("com.example/jobs", Object::new())
        .method("jobs/start", |Text { text }, cx| {
            cx.notify("jobs/queued", Object::new().with("place", 1));
            Ok(Object::new()
                .with("resultType", "job")
                .with("job", text)
                .with("_meta", Object::new().with("own", 1)))
        })
        .on_notification(move |notification, _| heard.send(notification.method().to_owned()).unwrap());
    let mut server = Harness::of(router);
    assert_eq!(
        server.ask("server/discover", json!({}))["result"]["capabilities"]["extensions"],
        json!({ "com.example/jobs": {} })
    );
    let reply = server.send(Http::stateless(request("jobs/start", json!({ "text": "a" }))));
    assert_eq!(
        reply.messages()[0],
        json!({ "jsonrpc": "2.0", "method": "jobs/queued", "params": { "place": 1 } })
    );
    let result = &reply.last()["result"];
    assert_eq!((&result["resultType"], result["_meta"].as_object().unwrap().len()), (&json!("job"), 2));
    assert_eq!(reply.text.matches("resultType").count(), 1);
    assert_eq!(server.ask("jobs/start", json!({}))["error"]["code"], -32602);

    server.send(
        Http::post(json!({ "jsonrpc": "2.0", "method": "jobs/seen" }))
            .with("mcp-protocol-version", STATELESS),
    );
    assert_eq!(notifications.try_iter().collect::<Vec<_>>(), ["jobs/seen"]);
}

#[test]
fn a_notification_comes_with_its_sender() {
    let (heard, senders) = mpsc::channel();
    let mut server = Harness::build(with_tokens(), |router| {
        router.on_notification(move |_, cx| heard.send(cx.principal().unwrap().id().to_owned()).unwrap())
    });
    let notification = Http::post(json!({ "jsonrpc": "2.0", "method": "jobs/seen" }));
    server.send(notification.with("mcp-protocol-version", STATELESS).by("ann"));
    assert_eq!(senders.try_iter().collect::<Vec<_>>(), ["ann"]);
}

#[test]
fn a_tool_is_never_listed_without_an_input_schema() {
    let mut server = Harness::of(Router::new().tool_with(Tool::default().with_name("t"), |(), _| Ok(())));
    let listed = server.ask("tools/list", json!({}));
    assert_eq!(listed["result"]["tools"][0]["inputSchema"], json!({ "type": "object", "properties": {} }));
}

#[derive(Debug, Deserialize)]
struct Typed {
    book: String,
    page: PageNumber,
    offset: Option<i8>,
    zoom: Option<f32>,
    draft: Option<bool>,
    side: Option<Side>,
    raw: Option<mcp_proto::Json>,
}

#[derive(Debug, Deserialize)]
#[expect(dead_code)]
struct PageNumber(u64);

#[derive(Debug, Deserialize)]
enum Side {
    Left,
}

#[test]
fn variables_and_prompt_arguments_are_read_as_their_fields_ask() {
    let template = ResourceTemplate::new("n://{book}/{page}{?offset,zoom,draft,side,raw}", "page");
    let show = |it: Typed, _| {
        let raw = it.raw.map(|raw| raw.to_string());
        Ok(format!("{} {:?} {:?}", it.book, it.page, (it.offset, it.zoom, it.draft, it.side, raw)))
    };
    let mut server =
        Harness::of(Router::new().resource_template(template, show).prompt(Prompt::new("p"), show));
    let mut read = |uri: &str| server.ask("resources/read", json!({ "uri": uri }));
    assert_eq!(
        read("n://007/007?offset=-3&zoom=1.5&draft=true&side=Left&raw=1")["result"]["contents"][0]["text"],
        r#"007 PageNumber(7) (Some(-3), Some(1.5), Some(true), Some(Left), Some("\"1\""))"#
    );
    for (uri, why) in [
        ("n://a/seven", r#"page: invalid value: string "seven", expected u64"#),
        ("n://a/1?offset=300", r#"offset: invalid value: string "300", expected i8"#),
        ("n://a/1?zoom=NaN", r#"zoom: invalid value: string "NaN", expected f32"#),
        ("n://a/1?draft=yes", r#"draft: invalid value: string "yes", expected a boolean"#),
    ] {
        assert_eq!(
            read(uri)["error"],
            json!({ "code": -32602, "message": format!("Input validation error: {why}") })
        );
    }
    // Some clients send a number as one.
    for page in [json!("7"), json!(7)] {
        let arguments = json!({ "book": "true", "page": page, "draft": "false", "zoom": null });
        let response = server.ask("prompts/get", json!({ "name": "p", "arguments": arguments }));
        let text = &response["result"]["messages"][0]["content"]["text"];
        assert_eq!(text, "true PageNumber(7) (None, None, Some(false), None, None)");
    }
}
