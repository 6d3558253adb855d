//! What passes through a bridge to one server.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use mcp_tests::scripted::{PATIENCE, Web};
use mcp_transport_blocking::model::{Notification, Subscription, TaskStatus, ToolOutcome, Version};
use mcp_transport_blocking::{Client, Json, Object, Request, json};
use serde_json::Value;

use super::backend::{self, BIG};
use super::support::*;

fn value(json: impl Into<Json>) -> Value {
    json.into().decode().unwrap()
}

#[test]
fn names_and_identity_stay_in_every_revision() {
    let backend = backend::server().bind("127.0.0.1:0").unwrap();
    let names = tool_names(&Client::connect(backend.url()).unwrap());
    let revisions = [Version::V2024_11_05, Version::V2025_03_26, Version::V2025_06_18, OLD, NEW];
    for behind in &revisions {
        let bridge = Bridge::start(&[&backend.url(), "--protocol", &behind.to_string()]);
        let on_sse = Client::connect(bridge.sse_url()).unwrap();
        for client in revisions.clone().map(|revision| bridge.connect(revision)).into_iter().chain([on_sse]) {
            let server = client.server().unwrap();
            assert_eq!(
                (server.implementation().name(), server.implementation().version()),
                ("backend", "1.2")
            );
            assert_eq!(tool_names(&client), names, "{behind}");
            assert_eq!(client.call_tool("add", json!({ "a": 2, "b": 3 })).unwrap().text(), r#"{"sum":5}"#);
        }
    }
}

#[test]
fn big_numbers_and_unknown_members_pass_both_ways() {
    for (kind, bridge) in Bridge::to_each_backend() {
        for revision in [OLD, NEW] {
            let (client, case) = (bridge.connect(revision.clone()), format!("{kind}, {revision}"));
            let tool = client.list_tools().unwrap().into_iter().find(|tool| tool.name() == "mirror").unwrap();
            assert_eq!(value(tool)["x-tool"], BIG, "{case}");

            let params = json!({ "name": "mirror", "arguments": { "n": BIG }, "x-request": BIG });
            let request = Request::custom("tools/call", params).with_meta("com.example/request", BIG);
            let result = value(client.send::<Object>(request).unwrap());
            let seen: Value = serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap();
            for place in ["/arguments/n", "/x-request", "/_meta/com.example~1request"] {
                assert_eq!(seen.pointer(place), Some(&json!(BIG)), "{case}: {place} in {seen}");
            }
            for place in
                ["/content/0/x-block", "/structuredContent/n", "/x-result", "/_meta/com.example~1result"]
            {
                assert_eq!(result.pointer(place), Some(&json!(BIG)), "{case}: {place} in {result}");
            }
        }
    }
}

#[test]
fn an_extension_passes() {
    for (kind, bridge) in Bridge::to_each_backend() {
        for revision in [OLD, NEW] {
            let client = bridge.connect(revision.clone());
            let result = client.send::<Object>(Request::custom("example/mirror", json!({ "n": BIG })));
            assert_eq!(value(result.unwrap())["seen"]["n"], BIG, "{kind}, {revision}");
        }
    }
    let server = Bridge::to_stdio(&[]).connect(NEW).server().unwrap();
    assert_eq!(value(server.capabilities().clone())["extensions"]["com.example/mirror"]["limit"], BIG);
}

/// Neither end shares code with the bridge.
#[test]
fn it_speaks_only_messages_on_stdout_and_ends_with_stdin() {
    let web = Web::start();
    let mut command = Command::new(MCPCTL);
    command.args(["bridge", &web.url("/mcp")]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut bridge = command.spawn().unwrap();
    let (mut input, mut output) =
        (bridge.stdin.take().unwrap(), BufReader::new(bridge.stdout.take().unwrap()).lines());
    let mut exchange = |id: u64, method: &str, params: Value| {
        writeln!(input, "{}", json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }))
            .unwrap();
        let reply: Value = serde_json::from_str(&output.next().unwrap().unwrap()).unwrap();
        assert_eq!(reply["id"], id, "{reply}");
        if method == "initialize" {
            writeln!(input, "{}", json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }))
                .unwrap();
        }
        reply
    };

    let me = json!({ "name": "raw", "version": "1" });
    let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": me });
    assert_eq!(exchange(1, "initialize", hello)["result"]["serverInfo"]["name"], "scripted");
    let result = json!({ "content": [], "structuredContent": { "n": BIG }, "x-result": [BIG] });
    let params = json!({ "name": "result", "arguments": result, "x-request": BIG });
    assert_eq!(exchange(BIG, "tools/call", params)["result"], result);
    assert_eq!(web.wait_for(1, "tools/call").message["params"]["x-request"], BIG);
    let refusal = exchange(2, "tools/call", json!({ "name": "other" }));
    assert_eq!(refusal["error"], json!({ "code": -32602, "message": "Unknown tool: other" }));

    drop(input);
    assert!(wait_for_exit(&mut bridge).success());
    assert!(output.next().is_none());
    web.wait_for(1, "DELETE");
}

#[test]
fn a_changed_list_is_announced() {
    for (kind, bridge) in Bridge::to_each_backend() {
        for revision in [OLD, NEW] {
            let client = bridge.connect(revision.clone());
            let mut news = client.notifications();
            client.send(Request::subscribe(Subscription::lists())).unwrap();
            // A session's stream opens in the background, and what comes before it is lost.
            wait_until(&format!("{kind} tells a caller of {revision}"), || {
                text(&client, "test_trigger_prompt_change");
                matches!(news.next_within(PATIENCE / 300), Ok(Some(Notification::PromptsChanged(_))))
            });
        }
    }
}

#[test]
fn tasks_pass() {
    for bridge in [Bridge::to_stdio(&[]), Bridge::to_http(&[])] {
        let connect = |revision| {
            let confirm = Object::new().with("confirm", true);
            let builder = caller(revision).on_elicitation(move |form, _| Ok(form.accept(confirm.clone())));
            builder.connect(bridge.url.as_str()).unwrap()
        };
        let begin = |tool, arguments| match connect(NEW).send(Request::call_tool(tool, arguments).detached())
        {
            Ok(ToolOutcome::Task(task)) => task,
            other => panic!("{other:?}"),
        };
        let client = connect(NEW);

        let asking = begin("confirm_delete", json!({ "filename": "f" }));
        assert_eq!(client.send(Request::await_task(asking.id())).unwrap().text(), "Deleted f: true");

        let slow = begin("slow_compute", json!({ "seconds": 60 }));
        let status = || client.send(Request::get_task(slow.id())).unwrap().status().clone();
        assert_eq!(status(), TaskStatus::Working);
        client.send(Request::cancel_task(slow.id())).unwrap();
        assert_eq!(status(), TaskStatus::Cancelled);

        // An old caller knows no tasks, and gets the result.
        let result = connect(OLD).call_tool("confirm_delete", json!({ "filename": "g" })).unwrap();
        assert_eq!(result.text(), "Deleted g: true");
    }
}
