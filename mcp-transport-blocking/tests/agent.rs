//! The agent example, over two real servers with clashing tool names and a scripted model on loopback.

#![allow(clippy::unwrap_used)]

#[expect(dead_code, reason = "its `main` is not called")]
#[path = "../examples/agent.rs"]
mod example;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Condvar, Mutex, mpsc};
use std::time::Duration;
use std::{fs, thread};

use clap::Parser;
use mcp_proto::Json;
use mcp_proto::model::{CallToolResult, Tool};
use mcp_transport_blocking::server::{Listener, Router, Server};
use serde_json::{Value, json};

/// Holds each call until the other has arrived, so that calls made one after another fail.
#[derive(Default)]
struct Meeting(Mutex<u8>, Condvar);

impl Meeting {
    fn attend(&self) -> bool {
        let mut present = self.0.lock().unwrap();
        *present += 1;
        self.1.notify_all();
        *self.1.wait_timeout_while(present, Duration::from_secs(30), |present| *present < 2).unwrap().0 == 2
    }
}

/// A server whose `search` answers with the arguments that it got.
fn server(name: &'static str, meeting: Arc<Meeting>) -> Listener {
    let properties = json!({"query": {"type": "string"}, "after": {"type": ["string", "null"]}});
    let search = Tool::new("search").with_input_schema(json!({"type": "object", "properties": properties}));
    let router = Router::new()
        .tool_with(search, move |arguments: Value, _| {
            Ok(if meeting.attend() {
                CallToolResult::new([format!("{name} {arguments}")])
            } else {
                CallToolResult::error("alone")
            })
        })
        .tool_with(Tool::new("delete"), |_: Value, _| Ok("deleted"));
    Server::new(name, "1", router).bind("127.0.0.1:0").unwrap()
}

/// Answers each request with the next status and body, and reports the head and the body of what it was sent.
fn model(script: Vec<(u16, String)>) -> (String, mpsc::Receiver<(String, Value)>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let (report, requests) = mpsc::channel();
    thread::spawn(move || {
        for (status, reply) in script {
            let mut stream = BufReader::new(listener.accept().unwrap().0);
            let head: Vec<_> =
                stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
            let body = serde_json::from_reader(stream.by_ref().take(length.parse().unwrap())).unwrap();
            report.send((head.join("\n"), body)).unwrap();
            write!(stream.get_mut(), "HTTP/1.1 {status} \r\nconnection: close\r\n\r\n{reply}").unwrap();
        }
    });
    (url, requests)
}

fn stream(events: impl IntoIterator<Item = Value>) -> (u16, String) {
    (200, events.into_iter().map(|event| format!("data: {event}\n\n")).collect())
}

/// What the example printed or its error, and the requests that the model got.
fn run(
    test: &str,
    flags: &[&str],
    script: Vec<(u16, String)>,
) -> (Result<String, String>, Vec<(String, Value)>) {
    let meeting = Arc::new(Meeting::default());
    let (docs, web) = (server("docs", meeting.clone()), server("web", meeting));
    let config = Json::from(json!({"mcpServers": {
        "docs": {"url": docs.url(), "excludeTools": ["delete"]},
        "web": {"url": web.url(), "includeTools": ["search"]},
        "dead": {"command": "/no/such/program"},
    }}));
    let path = format!("{}/agent-{test}-{}.json", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    fs::write(&path, config.as_bytes()).unwrap();

    let (url, requests) = model(script);
    let arguments = ["agent", "--config", &path, "--url", &url, "--model", "m", "Look it up"];
    let mut said = Vec::new();
    let task = example::Task::parse_from(arguments.iter().chain(flags));
    let outcome = example::run(&task, |name| Some(name.to_lowercase()), &mut said);
    fs::remove_file(path).unwrap();
    (
        outcome.map(|()| String::from_utf8(said).unwrap()).map_err(|error| error.to_string()),
        requests.try_iter().collect(),
    )
}

/// Each call of the model, and how its answer starts.
const CALLS: [(&str, &str, &str); 4] = [
    ("web__search", r#"{"after": null, "query": "a"}"#, r#"web {"query":"a"}"#),
    ("docs__search", r#"{"after": {"set_to_null": null}, "query": null}"#, r#"docs {"after":null}"#),
    ("docs__delete", "{}", "Error: there is no tool named `docs__delete`"),
    ("web__search", r#"{"query": 5"#, "Error: invalid arguments for `web__search`"),
];

fn assert_answers(answers: &[Value], id: &str, text: &str) {
    assert_eq!(answers.len(), CALLS.len());
    for (index, (answer, (_, _, expected))) in answers.iter().zip(CALLS).enumerate() {
        assert_eq!(answer[id], format!("c{index}"));
        assert!(answer[text].as_str().unwrap().starts_with(expected), "{answer}");
    }
}

#[test]
fn the_loop_runs_on_chat_completions() {
    let chunk =
        |delta: Value, end: Option<&str>| json!({"choices": [{"delta": delta, "finish_reason": end}]});
    let call = |fragment: Value| chunk(json!({"tool_calls": [fragment]}), None);
    let calls = CALLS.iter().enumerate();
    let starts = calls.clone().map(|(index, (name, arguments, _))| {
        call(json!({"index": index, "id": format!("c{index}"), "function": {"name": name, "arguments": arguments[..1]}}))
    });
    let ends = calls.map(|(index, (_, arguments, _))| {
        call(json!({"index": index, "function": {"arguments": arguments[1..]}}))
    });
    let first = stream(starts.chain(ends).chain([chunk(json!({}), Some("tool_calls"))]));
    let second =
        stream([chunk(json!({"content": "Found "}), None), chunk(json!({"content": "it"}), Some("stop"))]);

    let (said, requests) = run("chat", &[], vec![first, second]);
    assert_eq!(said.unwrap(), "Found it\n");
    let (head, body) = &requests[1];
    assert!(
        head.starts_with("POST /v1/chat/completions ")
            && head.contains("authorization: Bearer openai_api_key")
    );
    let functions = body["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]);
    let offered: Value = functions.map(|function| json!([function["name"], function["strict"]])).collect();
    assert_eq!(offered, json!([["docs__search", true], ["web__search", true]]));
    let messages = body["messages"].as_array().unwrap();
    assert_eq!(
        messages[1]["tool_calls"][1]["function"],
        json!({"name": CALLS[1].0, "arguments": CALLS[1].1})
    );
    assert_answers(&messages[2..], "tool_call_id", "content");
}

#[test]
fn the_loop_runs_on_responses() {
    let completed = json!({"type": "response.completed", "response": {"status": "completed"}});
    let calls = CALLS.iter().enumerate().flat_map(|(index, (name, arguments, _))| {
        let item = json!({"type": "function_call", "id": format!("i{index}"), "call_id": format!("c{index}"), "name": name});
        [
            json!({"type": "response.output_item.added", "output_index": index, "item": item}),
            json!({"type": "response.function_call_arguments.delta", "output_index": index, "delta": arguments}),
        ]
    });
    let first = stream(calls.chain([completed.clone()]));
    let second = stream([
        json!({"type": "response.output_text.delta", "output_index": 0, "delta": "Found it"}),
        completed,
    ]);

    let (said, requests) = run("responses", &["--responses"], vec![first, second]);
    assert_eq!(said.unwrap(), "Found it\n");
    let (head, body) = &requests[1];
    assert!(head.starts_with("POST /v1/responses "));
    assert_eq!(
        (&body["tools"][1]["name"], &body["input"][1]["arguments"]),
        (&json!("web__search"), &json!(CALLS[0].1))
    );
    assert_answers(&body["input"].as_array().unwrap()[1 + CALLS.len()..], "call_id", "output");
}

#[test]
fn the_loop_runs_on_anthropics_messages() {
    let message = |block: Value, delta: Value, end: &str| {
        stream([
            json!({"type": "message_start", "message": {"role": "assistant", "content": []}}),
            json!({"type": "content_block_start", "index": 0, "content_block": block}),
            json!({"type": "content_block_delta", "index": 0, "delta": delta}),
            json!({"type": "content_block_stop", "index": 0}),
            json!({"type": "message_delta", "delta": {"stop_reason": end}}),
            json!({"type": "message_stop"}),
        ])
    };
    let starts = ["web", "docs"].into_iter().zip(0..).flat_map(|(server, index)| {
        let block =
            json!({"type": "tool_use", "id": server, "name": format!("{server}__search"), "input": {}});
        let delta = json!({"type": "input_json_delta", "partial_json": r#"{"query": "a"}"#});
        [
            json!({"type": "content_block_start", "index": index, "content_block": block}),
            json!({"type": "content_block_delta", "index": index, "delta": delta}),
            json!({"type": "content_block_stop", "index": index}),
        ]
    });
    let end = [
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}),
        json!({"type": "message_stop"}),
    ];
    let second = message(
        json!({"type": "text", "text": ""}),
        json!({"type": "text_delta", "text": "Found it"}),
        "end_turn",
    );

    let (said, requests) =
        run("anthropic", &["--anthropic", "--llama-cpp"], vec![stream(starts.chain(end)), second]);
    assert_eq!(said.unwrap(), "Found it\n");
    let (head, body) = &requests[1];
    assert!(head.starts_with("POST /v1/messages ") && !head.contains("openai"), "{head}");
    assert!(head.contains("x-api-key: anthropic_api_key") && head.contains("anthropic-version: 2023-06-01"));
    assert_eq!((&body["tools"][1]["name"], &body["max_tokens"]), (&json!("web__search"), &json!(8192)));
    assert_eq!(body["tools"][1]["input_schema"]["type"], "object");
    for (index, server) in ["web", "docs"].into_iter().enumerate() {
        assert_eq!(body["messages"][1]["content"][index]["input"], json!({"query": "a"}));
        let result = &body["messages"][2]["content"][index];
        assert_eq!(result["tool_use_id"], server);
        assert!(
            result["content"].to_string().contains(&format!(r#"{server} {{\"query\":\"a\"}}"#)),
            "{result}"
        );
    }
}

#[test]
fn the_loop_runs_on_gemini() {
    let reply = |parts: Value| {
        stream([
            json!({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]}),
        ])
    };
    let call =
        |name| json!({"functionCall": {"name": name, "args": {"query": "a"}}, "thoughtSignature": "s"});
    let script =
        vec![reply(json!([call("web__search"), call("docs__search")])), reply(json!([{"text": "Found it"}]))];

    let (said, requests) = run("gemini", &["--gemini"], script);
    assert_eq!(said.unwrap(), "Found it\n");
    let (head, body) = &requests[1];
    assert!(head.starts_with("POST /v1/models/m:streamGenerateContent?alt=sse "), "{head}");
    assert!(head.contains("x-goog-api-key: gemini_api_key") && !head.contains("openai"));
    assert_eq!(body["tools"][0]["functionDeclarations"][1]["name"], "web__search");
    assert_eq!(body["contents"][0]["parts"][0]["text"], "Look it up");
    assert_eq!(body["contents"][1]["parts"][0], call("web__search"));
    for (index, server) in ["web", "docs"].into_iter().enumerate() {
        let result = &body["contents"][2]["parts"][index]["functionResponse"];
        assert_eq!(result["name"], format!("{server}__search"));
        assert!(
            result["response"].to_string().contains(&format!(r#"{server} {{\"query\":\"a\"}}"#)),
            "{result}"
        );
    }
}

#[test]
fn a_refusal_of_the_endpoint_or_a_broken_stream_ends_the_loop_with_its_cause() {
    let (said, _) = run("refused", &[], vec![(401, "wrong key".into())]);
    assert_eq!(said.unwrap_err(), "the endpoint answered 401 Unauthorized: wrong key");
    let (said, _) = run("broken", &[], vec![stream([json!({"choices": [{"delta": {"content": "Fou"}}]})])]);
    assert_eq!(said.unwrap_err(), "the stream ended before the model's reply did");
}
