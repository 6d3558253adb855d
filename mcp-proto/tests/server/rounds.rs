//! Asking the client for input: by signed rounds when stateless, and by requests on a session.

use mcp_proto::model::*;
use mcp_proto::server::*;
use mcp_proto::{Object, json};
use serde_json::Value;

use crate::harness::*;

fn replica() -> Harness {
    Harness::new(with_tokens().with_state_key([7; 32]))
}

fn round(tool: &str, answers: Value, state: &Value) -> Http {
    let params = json!({ "name": tool, "arguments": { "a": 1, "b": 2 }, "inputResponses": answers, "requestState": state });
    Http::stateless(request("tools/call", params)).by("ann")
}

/// The request that answers the last question of the tool `twice`.
fn last_round() -> Http {
    let first = replica().send(round("twice", Value::Null, &Value::Null)).last();
    assert_eq!(first["result"]["inputRequests"]["first"]["method"], "elicitation/create");
    let second = replica()
        .send(round("twice", json!({ "first": accept("one") }), &first["result"]["requestState"]))
        .last();
    assert_eq!(second["result"]["inputRequests"].as_object().unwrap().keys().collect::<Vec<_>>(), ["second"]);
    round(
        "twice",
        json!({ "first": accept("forged"), "second": accept("two") }),
        &second["result"]["requestState"],
    )
}

#[test]
fn any_replica_takes_any_round_and_earlier_answers_stand() {
    assert_eq!(text_of(&replica().send(last_round()).last()), "one two");
    let reordered = last_round().map_body(|body| body.replace(r#""a":1,"b":2"#, r#""b": 2, "a": 1"#));
    assert_eq!(text_of(&replica().send(reordered).last()), "one two");
}

#[test]
fn state_is_bound_to_its_key_caller_request_and_time() {
    for http in [
        last_round().by("bob"),
        last_round().map_body(|body| body.replace(r#""a":1"#, r#""a":9"#)),
        last_round().map_body(|body| body.replace("twice", "both")).with("mcp-name", "both"),
        last_round().map_body(|body| body.replace(r#""requestState":"A"#, r#""requestState":"B"#)),
        round("twice", json!({}), &json!("")),
        round("twice", json!({}), &json!(7)),
    ] {
        assert_eq!(replica().send(http).refusal("requestState").1, -32602);
    }
    assert_eq!(Harness::new(with_tokens()).send(last_round()).refusal("state key").1, -32602);
    let http = last_round();
    UNIX_TIME.set(UNIX_TIME.get() + seconds(600));
    assert_eq!(text_of(&replica().send(http.clone()).last()), "one two");
    UNIX_TIME.set(UNIX_TIME.get() + seconds(1));
    assert_eq!(replica().send(http).refusal("expired").1, -32602);
}

#[test]
fn several_questions_share_a_round_and_a_missing_answer_is_asked_again() {
    let asked = |answers| {
        replica().send(round("both", answers, &Value::Null)).last()["result"]["inputRequests"].clone()
    };
    assert_eq!(asked(Value::Null).as_object().unwrap().len(), 2);
    let again = asked(json!({ "second": accept("two"), "other": 1 }));
    assert_eq!(again.as_object().unwrap().keys().collect::<Vec<_>>(), ["first"]);
    assert_eq!(replica().send(round("both", json!({ "first": 5 }), &Value::Null)).refusal("first").1, -32602);
}

#[test]
fn a_client_is_asked_only_what_it_declared() {
    let undeclared = round("twice", Value::Null, &Value::Null).with("accept", "application/json");
    let reply = replica().send(undeclared.map_body(|body| body.replace("elicitation", "roots")));
    assert_eq!(reply.refusal("elicitation"), (400, -32021));
    assert_eq!(
        reply.last()["error"]["data"],
        json!({ "requiredCapabilities": { "elicitation": { "form": {} } } })
    );

    // This client declares forms, but its revision has none.
    let mut server = Harness::new(ServerOptions::new());
    let session = server.open_session("2025-03-26");
    let response = server.send(Http::post(call("twice")).on(&session)).last();
    assert!(response["result"]["isError"] == true && text_of(&response).contains("elicitation"));
}

#[test]
fn a_list_cannot_ask() {
    let mut server = Harness::of(Router::new().list_tools(|tools, cx| ask(&cx, "key").map(|_| tools)));
    assert_eq!(server.ask("tools/list", json!({}))["error"]["code"], -32603);
}

#[test]
fn a_session_is_sent_requests_and_its_handler_runs_again() {
    let mut server = Harness::new(ServerOptions::new());
    let [session, stranger] = [(); 2].map(|()| server.open_session(SESSIONS));
    let mut stream = server.send(Http::post(call("twice")).on(&session));
    for value in ["one", "two"] {
        let question = stream.last();
        assert!(
            question["method"] == "elicitation/create" && server.jobs.is_empty() && !server.service.is_idle()
        );
        server.send(Http::post(answer(&question, accept("forged"))).on(&stranger));
        assert_eq!(server.send(Http::post(answer(&question, accept(value))).on(&session)).status, Some(202));
        server.read(&mut stream);
    }
    // One progress, though the handler reported it three times; two questions; the result.
    assert_eq!((stream.messages().len(), text_of(&stream.last())), (4, "one two"));
    assert!(server.service.is_idle());
}

#[test]
fn an_older_client_that_cannot_be_reached_gets_a_clear_error() {
    for options in
        [ServerOptions::new().with_replies(Replies::Json), ServerOptions::new().with_sessions(false)]
    {
        let mut server = Harness::new(options);
        let greeting = server.send(Http::post(initialize(SESSIONS)));
        let http = Http::post(call("twice")).with("mcp-protocol-version", SESSIONS);
        let response =
            server.send(greeting.headers.get("mcp-session-id").into_iter().fold(http, Http::on)).last();
        assert!(response["result"]["isError"] == true && text_of(&response).contains("only on a session"));
    }
}

#[test]
fn open_questions_are_withdrawn_when_their_call_ends() {
    let refusal = |question: &Value| json!({ "jsonrpc": "2.0", "id": question["id"], "error": { "code": -1, "message": "no" } });
    for (ending, withdrawn, words) in
        [("refusal", 1, Some("gave no \"first\"")), ("silence", 2, Some("time limit")), ("cancel", 2, None)]
    {
        let mut server = Harness::new(ServerOptions::new());
        let session = server.open_session(SESSIONS);
        let mut stream = server.send(Http::post(call("both")).on(&session));
        match ending {
            "refusal" => drop(server.send(Http::post(refusal(&stream.messages()[0])).on(&session))),
            "cancel" => drop(server.send(Http::post(cancel(1)).on(&session))),
            _ => server.advance(seconds(600)),
        }
        server.read(&mut stream);
        let messages = stream.messages();
        assert_eq!(messages.iter().filter(|it| it["method"] == "notifications/cancelled").count(), withdrawn);
        assert_eq!(messages.len(), 2 + withdrawn + usize::from(words.is_some()));
        assert!(words.is_none_or(|words| text_of(&stream.last()).contains(words)));
        assert!(!stream.is_open() && server.service.is_idle());
    }
}

#[test]
fn a_sessions_rounds_are_limited() {
    let mut server = Harness::new(limited(Limits::new().with_input_rounds(1)));
    let session = server.open_session(SESSIONS);
    let mut stream = server.send(Http::post(call("twice")).on(&session));
    server.send(Http::post(answer(&stream.last(), accept("one"))).on(&session));
    server.read(&mut stream);
    assert!(text_of(&stream.last()).contains("limit of 1 input rounds") && server.service.is_idle());
}

#[test]
fn questions_are_fitted_to_the_revision() {
    let mut server = Harness::of(
        Router::new()
            .tool("sample", "", |(), cx| {
                cx.sample("key", SamplingRequest::new([SamplingMessage::new(Role::User, ["a", "b"])], 9))
                    .map(drop)
            })
            .tool("visit", "", |(), cx| {
                cx.elicit("key", ElicitRequest::visit("Log in", "https://example.com")).map(drop)
            }),
    );
    for (version, messages) in [("2025-06-18", 2), (SESSIONS, 1)] {
        let session = server.open_session(version);
        let question = server.send(Http::post(call("sample")).on(&session)).last();
        assert_eq!(question["params"]["messages"].as_array().unwrap().len(), messages);
    }
    let mut greeting = initialize(SESSIONS);
    greeting["params"]["capabilities"]["elicitation"] = json!({ "url": {} });
    let [one, other] = [(); 2].map(|()| {
        let session = server.send(Http::post(&greeting)).headers.get("mcp-session-id").unwrap().to_owned();
        server.send(Http::post(call("visit")).on(&session)).last()["params"]["elicitationId"].clone()
    });
    assert!(one.is_string() && other.is_string() && one != other);
}

#[test]
fn the_first_revision_with_forms_gets_only_the_fields_that_it_knows() {
    let choice = json!({ "type": "string", "oneOf": [{ "const": "a", "title": "A" }] });
    let list = json!({ "type": "array", "items": { "type": "string", "enum": ["a"] } });
    let older_choice = json!({ "type": "string", "enum": ["a"], "enumNames": ["A"] });
    for (version, field, expected) in [
        (SESSIONS, &choice, Some(&choice)),
        (SESSIONS, &list, Some(&list)),
        ("2025-06-18", &choice, Some(&older_choice)),
        ("2025-06-18", &list, None),
    ] {
        let form = ElicitRequest::form("", json!({ "type": "object", "properties": { "field": field } }));
        let mut server =
            Harness::of(Router::new().tool("t", "", move |(), cx| cx.elicit("key", form.clone()).map(drop)));
        let session = server.open_session(version);
        let message = server.send(Http::post(call("t")).on(&session)).last();
        assert_eq!(message.pointer("/params/requestedSchema/properties/field"), expected);
        assert!(expected.is_some() || text_of(&message).contains("2025-06-18 lacks"));
    }
}

#[test]
fn a_missing_capability_has_its_status_after_a_report() {
    let undeclared = Http::stateless(call("twice")).map_body(|body| body.replace("elicitation", "roots"));
    let reply = Harness::new(ServerOptions::new()).send(undeclared);
    assert_eq!((reply.refusal("elicitation"), reply.is_stream()), ((400, -32021), false));
}

#[test]
fn any_trace_of_tools_in_sampling_needs_the_capability() {
    let saying = |block| SamplingRequest::new([SamplingMessage::new(Role::User, [block])], 9);
    for question in [
        saying(Content::text("a")).with_tools(Vec::<Tool>::new()),
        saying(Content::text("a")).with_tool_choice(Object::new().with("mode", "none")),
        saying(Content::ToolUse(ToolUseContent::new("1", "t", Object::new()))),
        saying(Content::ToolResult(ToolResultContent::new("1"))),
    ] {
        let mut server = Harness::of(
            Router::new().tool("t", "", move |(), cx| cx.sample("key", question.clone()).map(drop)),
        );
        let reply =
            server.send(Http::stateless(call("t")).map_body(|body| body.replace("elicitation", "sampling")));
        assert_eq!(
            reply.last()["error"]["data"]["requiredCapabilities"],
            json!({ "sampling": { "tools": {} } })
        );
        let session = server.open_session("2025-06-18");
        assert!(
            text_of(&server.send(Http::post(call("t")).on(&session)).last()).contains("2025-06-18 lacks")
        );
    }
}
