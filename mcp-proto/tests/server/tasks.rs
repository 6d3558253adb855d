//! The tasks extension: who may use a task, and what a store keeps of it.

use mcp_proto::json;
use mcp_proto::server::*;
use serde_json::Value;

use crate::harness::*;

#[test]
fn a_stored_task_keeps_the_members_of_later_releases() {
    let stored = json!({
        "format": 1, "task": { "taskId": "a" }, "version": 3, "createdAtMs": 0,
        "call": {}, "answers": {}, "rounds": 0, "later": { "a": [1] },
    });
    let bytes = StoredTask::from_bytes(stored.to_string().as_bytes()).unwrap().to_bytes();
    let again: Value = serde_json::from_slice(&bytes).unwrap();
    assert_eq!((&again["later"], &again["version"]), (&stored["later"], &stored["version"]));
}

fn server(options: ServerOptions) -> Harness {
    Harness::build(options, |router| {
        router.with_tasks(Tasks::new()).tool("erase", "", |(), cx| {
            cx.prefer_task()?;
            ask(&cx, "sure")
        })
    })
}

pub fn with_extension(http: Http) -> Http {
    let capabilities = r#""extensions":{"io.modelcontextprotocol/tasks":{}},"elicitation""#;
    http.map_body(|body| body.replace(r#""elicitation""#, capabilities))
}

#[test]
fn a_task_needs_the_scopes_of_its_call() {
    let mut server =
        server(with_scopes(resource().with_scopes(["read"]).with_tool_scopes("erase", ["write"])));
    let created = server.send(with_extension(Http::stateless(call("erase"))).by("read,write")).last();
    let id = created["result"]["taskId"].as_str().unwrap();
    let mut about = |method, scopes| {
        let params = json!({ "taskId": id, "inputResponses": { "sure": accept("erased") } });
        server.send(with_extension(Http::stateless(request(method, params))).with("mcp-name", id).by(scopes))
    };
    for status in ["input_required", "completed"] {
        for method in ["tasks/get", "tasks/update", "tasks/cancel"] {
            let reply = about(method, "read");
            assert_eq!((reply.refusal("scope write").0, &reply.last()["id"]), (403, &json!(1)));
            let challenge = reply.headers.get("www-authenticate").unwrap();
            assert!(challenge.contains("insufficient_scope") && challenge.contains(r#"scope="read write""#));
        }
        assert_eq!(about("tasks/get", "read,write").last()["result"]["status"], status);
        about("tasks/update", "read,write");
    }
}

#[test]
fn a_session_has_no_task_methods() {
    let mut server = server(ServerOptions::new());
    let session = server.open_session(SESSIONS);
    for method in ["tasks/get", "tasks/update", "tasks/cancel"] {
        let reply = server.send(Http::post(request(method, json!({ "taskId": "a" }))).on(&session));
        assert_eq!(reply.refusal(method), (200, -32601));
    }
}

#[test]
fn a_task_is_dated_in_utc() {
    let mut server = server(ServerOptions::new());
    for (millis, date) in [
        (0, "1970-01-01T00:00:00.000Z"),
        (951_868_799_999, "2000-02-29T23:59:59.999Z"),
        (1_798_761_599_007, "2026-12-31T23:59:59.007Z"),
        (4_107_542_400_000, "2100-03-01T00:00:00.000Z"),
        (1_000_000_000_000_000, "9999-12-31T23:59:59.000Z"),
    ] {
        UNIX_TIME.set(std::time::Duration::from_millis(millis));
        let created = server.send(with_extension(Http::stateless(call("erase")))).last();
        assert_eq!(created["result"]["createdAt"], date);
    }
}
