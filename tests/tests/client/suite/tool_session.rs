//! RAGFlow's tool-call session, and the defects of the original that it leaves behind.

use super::*;

const SHORT: Duration = Duration::from_millis(500);

/// Waits for the connection, however loaded the machine is.
fn open(config: SessionConfig) -> ToolCallSession {
    let session = within(|| ToolCallSession::new(&config.with_client_config(Config::new())));
    wait(session.get_tools(PATIENCE)).unwrap();
    session
}

fn at(web: &Web, path: &str) -> SessionConfig {
    SessionConfig::new(web.url(path), "streamable-http").with_id("docs")
}

fn failure(config: &SessionConfig) -> String {
    wait(within(|| ToolCallSession::new(config)).tool_call("echo", (), PATIENCE))
}

#[test]
fn variables_fill_the_headers_and_the_url() {
    let web = Web::start();
    let config =
        SessionConfig::new(" http://$host:${port}/${team}/mcp?q=$query&keep=$unknown ", "Streamable_HTTP")
            .with_variable("host", "127.0.0.1")
            .with_variable("port", web.port)
            .with_variable("team", "a/b c")
            .with_variable("query", "x&y=é#")
            .with_variable("token", "$team")
            .with_variable("token_2", 2)
            .with_header("Authorization", "Bearer ${token}")
            .with_header("X-$token_2", "$token_2 $token_ ${token_2}0 $$token ${token $ $1")
            .with_header("X-Overridden", "the server's")
            .with_custom_header("x-overridden", "$user $token")
            .with_custom_header("user", "ada")
            .with_custom_header("X-Empty", "");
    open(config);
    let seen = web.wait_for(1, "tools/list");
    assert_eq!(seen.target, "/a%2Fb%20c/mcp?q=x%26y%3D%C3%A9%23&keep=$unknown");
    let values = ["authorization", "x-2", "x-overridden", "x-empty"].map(|name| &*seen.headers[name]);
    assert_eq!(values, ["Bearer $team", "2 $token_ 20 $token ${token $ $1", "ada $token", ""]);
}

#[test]
fn no_value_can_add_a_header_line_or_leave_its_place_in_the_url() {
    let web = Web::start();
    let injected = "x\r\nX-Injected: 1";
    for (config, words) in [
        (at(&web, "/mcp").with_header("X-Key", "$key").with_variable("key", injected), "line break"),
        (at(&web, "/mcp").with_header("$key", "1").with_variable("key", injected), "header name"),
        (at(&web, "/mcp").with_custom_header("X-Key", injected), "line break"),
        (at(&web, "/a/$step/mcp").with_variable("step", ".."), "variable step"),
        (
            SessionConfig::new("http://$team.server.test/mcp", "sse").with_variable("team", "127.0.0.1:1/"),
            "variable team",
        ),
    ] {
        assert!(failure(&config).contains(words), "{}", failure(&config));
    }
    assert!(web.seen.entries().is_empty());
}

#[test]
fn the_type_is_read_in_any_case_and_with_any_separator() {
    for (name, transport) in [
        ("SSE", Transport::Sse),
        ("streamablehttp", Transport::StreamableHttp),
        (" Streamable HTTP", Transport::StreamableHttp),
    ] {
        assert_eq!(
            SessionConfig::new("http://server.test", name).endpoint().unwrap().transport(),
            Some(transport)
        );
    }
}

#[test]
fn failures_are_in_ragflows_words() {
    let web = Web::start();
    let session = open(at(&web, "/mcp"));
    let words = |tool, arguments| wait(session.tool_call(tool, arguments, None));
    assert_eq!(
        words("result", json!({ "isError": true, "content": [{ "type": "text", "text": "no" }] })),
        "MCP server error: no"
    );
    assert_eq!(words("result", json!({ "content": [] })), "MCP server returned empty content.");
    assert_eq!(
        words("result", json!({ "content": [{ "type": "odd" }] })),
        r#"Unsupported content type {"type":"odd"}"#
    );
    assert_eq!(words("nope", json!({})), "Error calling tool 'nope': Unknown tool: nope.");
    assert_eq!(wait(session.tool_call("hang", (), SHORT)), "Timeout calling tool 'hang' (timeout=0.5).");
    wait(session.close(None));
    assert_eq!(words("echo", json!({})), "Error: Session is closed");
    assert_eq!(wait(session.get_tools(None)).unwrap_err().kind(), ErrorKind::Closed);

    let hasty = Config::new().with_connect_timeout(Duration::from_millis(50));
    for (config, cause) in [
        (
            SessionConfig::new(web.url("/mcp"), "stdio").with_id("docs"),
            "Unsupported MCP server type: stdio, id: docs",
        ),
        (
            at(&web, "/silent").with_client_config(hasty),
            "Timeout initializing client_session for server docs",
        ),
        (
            at(&web, "/status/401"),
            "Connection failed (possibly due to auth error). Please check authentication settings first",
        ),
    ] {
        assert_eq!(failure(&config), format!("Error calling tool 'echo': {cause}."));
    }
}

#[test]
fn every_block_and_the_structured_content_are_rendered() {
    let session = open(at(&Web::start(), "/mcp"));
    let words = |result| wait(session.tool_call("result", result, None));
    let text = |text| json!({ "type": "text", "text": text });
    let content = json!([
        text("one"),
        { "type": "image", "data": "AAAAAA==", "mimeType": "image/png" },
        { "type": "resource", "resource": { "uri": "file:///a", "text": "two" } },
        { "type": "resource_link", "uri": "file:///b", "name": "b" },
    ]);
    let all =
        "one\n[image: image/png, 4 bytes]\n[resource: file:///a]\ntwo\n[resource b: file:///b]\n{\"n\":3}";
    assert_eq!(words(json!({ "content": content, "structuredContent": { "n": 3 } })), all);
    assert_eq!(words(json!({ "structuredContent": [1] })), "[1]");
    assert_eq!(
        words(json!({ "content": [text("{ \"n\": 3 }")], "structuredContent": { "n": 3 } })),
        "{ \"n\": 3 }"
    );
    assert_eq!(words(json!({ "content": [text("hi")], "structuredContent": { "result": "hi" } })), "hi");
}

#[test]
fn tools_come_from_all_pages() {
    let tools = wait(open(at(&Web::start(), "/mcp")).get_tools(None)).unwrap();
    assert_eq!(tools.iter().map(|tool| tool.name()).collect::<Vec<_>>(), ["echo", "hang"]);
}

#[test]
fn a_slow_call_holds_up_no_other_and_is_cancelled_when_it_times_out() {
    let web = Web::start();
    let session = open(at(&web, "/mcp"));
    std::thread::scope(|scope| {
        let meet = || wait(session.tool_call("meet", json!({ "count": 2, "text": 1 }), PATIENCE));
        let other = scope.spawn(meet);
        assert_eq!([meet(), other.join().unwrap()], ["1", "1"]);
    });
    assert!(wait(session.tool_call("hang", (), SHORT)).starts_with("Timeout"));
    web.wait_for(1, "notifications/cancelled");

    assert!(wait(session.tool_call("late", (), Duration::ZERO)).starts_with("Timeout"));
    assert_eq!(wait(session.tool_call("echo", json!({ "text": "next" }), None)), "next");
    assert!(web.seen.entries().iter().all(|seen| seen.message["params"]["name"] != "late"));
}

#[test]
fn a_server_error_is_named_and_breaks_nothing() {
    let session = open(at(&Web::start(), "/mcp"));
    let words = wait(session.tool_call("status", json!({ "status": 500 }), None));
    assert_eq!(words, "Error calling tool 'status': the server answered HTTP 500.");
    assert_eq!(wait(session.tool_call("echo", json!({ "text": "fine" }), None)), "fine");
}

#[test]
fn only_headers_without_a_value_are_dropped() {
    let web = Web::start();
    let config = at(&web, "/mcp").with_variable("token", "").with_header("Authorization", "Bearer ${token}");
    open(
        config
            .with_header("X-Blank", " $token ")
            .with_header("$token", "nameless")
            .with_header("X-Steak", "rare"),
    );
    let headers = web.wait_for(1, "tools/list").headers;
    assert_eq!(
        ["authorization", "x-blank", "x-steak"].map(|name| headers.contains_key(name)),
        [false, false, true]
    );
}

#[test]
fn closing_deletes_the_session() {
    let web = Web::start();
    wait(open(at(&web, "/mcp")).close(PATIENCE));
    let delete = web.seen.entries().into_iter().find(|seen| seen.verb == "DELETE").unwrap();
    assert_eq!(delete.headers["mcp-session-id"], web.wait_for(1, "tools/list").headers["mcp-session-id"]);
}

#[test]
fn many_sessions_close_side_by_side_within_one_deadline() {
    let web = Web::start();
    let sessions: Vec<_> = (0..8).map(|_| open(at(&web, "/deaf"))).collect();
    let closing = sessions.clone();
    let closer =
        std::thread::spawn(move || wait(ToolCallSession::close_many(&closing, Duration::from_secs(3))));
    // No DELETE is answered. Closing in turn, the last would start only after the first had given up.
    web.wait_for(8, "DELETE");
    assert!(!closer.is_finished());
    closer.join().unwrap();
    assert!(
        sessions
            .iter()
            .all(|session| wait(session.tool_call("echo", (), None)) == "Error: Session is closed")
    );
}

#[test]
fn a_second_adjustment_keeps_the_first() {
    let config = at(&Web::start(), "/mcp")
        .adjust_endpoint(|endpoint| endpoint.with_header("x-first", "1").with_header("x-both", "1"))
        .adjust_endpoint(|endpoint| endpoint.with_header("x-both", "2"));
    let endpoint = config.endpoint().unwrap();
    assert_eq!(["x-first", "x-both"].map(|name| endpoint.headers().get(name)), [Some("1"), Some("2")]);
}

#[test]
fn a_tool_for_the_servers_own_interface_is_not_for_the_model() {
    let meta = json!({ "ui": { "visibility": ["app"] } });
    let router = driver::server::Router::new()
        .tool("show", "", async |(), _| Ok("shown"))
        .tool_with(driver::model::Tool::new("confirm").with_extra("_meta", meta), async |(), _| {
            Ok("confirmed")
        });
    let server = wait(driver::server::Server::new("shop", "1", router).bind("127.0.0.1:0")).unwrap();
    let session = open(SessionConfig::new(server.url(), "streamable-http"));
    let tools = wait(session.get_tools(PATIENCE)).unwrap();
    assert_eq!(Vec::from_iter(tools.iter().map(|tool| tool.name())), ["show"]);
    let refusal = "Error calling tool 'confirm': the tool is not available to models.";
    assert_eq!(wait(session.tool_call("confirm", (), PATIENCE)), refusal);
    assert_eq!(call(session.client().unwrap(), "confirm", json!({})), "confirmed");
}
