//! Many servers as one.

use mcp_tests::scripted::PATIENCE;
use mcp_transport_blocking::model::{Notification, Subscription};
use mcp_transport_blocking::{Client, Object, Request, json};
use serde_json::Value;

use super::backend;
use super::support::*;

fn stdio_entry() -> Value {
    let command = backend::command();
    json!({ "command": command[0], "args": command[1..] })
}

fn save(folder: &Folder, entries: Value) -> String {
    folder.write("mcp.json", json!({ "mcpServers": entries }))
}

fn answers(client: &Client, tool: &str) -> bool {
    client.call_tool(tool, ()).is_ok_and(|result| !result.is_error())
}

#[test]
fn tools_and_prompts_are_named_by_their_entry() {
    let (folder, remote) = (Folder::new(), backend::server().bind("127.0.0.1:0").unwrap());
    let broken = json!({ "command": "false" });
    let path =
        save(&folder, json!({ "near": stdio_entry(), "far": { "url": remote.url() }, "broken": broken }));
    let bridge =
        Bridge::start(&["--config", &path, "--allow", "*__pid", "--allow", "*__ask", "--deny", "near__ask"]);
    for revision in [OLD, NEW] {
        let builder =
            caller(revision).on_elicitation(|form, _| Ok(form.accept(Object::new().with("name", "Ann"))));
        let client = builder.connect(bridge.url.as_str()).unwrap();
        assert_eq!(tool_names(&client), ["far__ask", "far__pid", "near__pid"]);
        assert_eq!(text(&client, "far__pid"), std::process::id().to_string());
        assert_ne!(text(&client, "near__pid"), std::process::id().to_string());
        assert_eq!(client.call_tool("far__ask", json!({ "who": "Ann" })).unwrap().text(), r#"Ann is "Ann""#);
        for tool in ["pid", "near__ask", "nowhere__pid"] {
            assert!(failure(client.call_tool(tool, json!({ "who": "Ann" }))).contains(tool));
        }
        assert!(failure(client.call_tool("broken__pid", ())).contains("broken"));

        let prompts = client.list_prompts().unwrap();
        for name in ["near__test_simple_prompt", "far__test_simple_prompt"] {
            assert!(prompts.iter().any(|prompt| prompt.name() == name), "{prompts:?}");
            assert_eq!(client.get_prompt(name, ()).unwrap().messages().len(), 1);
        }
        let resources = client.list_resources().unwrap();
        let resource = resources.iter().find(|it| it.uri().ends_with("static-text")).unwrap();
        assert!(
            format!("{:?}", client.read_resource(resource.uri()).unwrap()).contains("static text resource")
        );
    }
}

#[test]
fn a_changed_file_is_picked_up_while_serving() {
    let folder = Folder::new();
    let path = save(&folder, json!({ "kept": stdio_entry(), "removed": stdio_entry() }));
    let bridge = Bridge::start(&["--config", &path, "--allow", "*__pid", "--allow", "kept__hold"]);
    let client = bridge.connect(NEW);
    assert_eq!(tool_names(&client), ["kept__hold", "kept__pid", "removed__pid"]);
    let (process, call) = (text(&client, "kept__pid"), folder.hold(&client, "kept__hold", "Ann"));
    let mut news = client.notifications();
    client.send(Request::subscribe(Subscription::lists())).unwrap();

    save(&folder, json!({ "kept": stdio_entry(), "added": stdio_entry() }));
    while !matches!(news.next_within(PATIENCE).unwrap().unwrap(), Notification::ToolsChanged(_)) {}
    wait_until("the list follows", || tool_names(&client) == ["added__pid", "kept__hold", "kept__pid"]);
    assert!(answers(&client, "added__pid") && !answers(&client, "removed__pid"));

    folder.release();
    assert_eq!(call.wait().unwrap().text(), "Ann");
    assert_eq!(text(&client, "kept__pid"), process);
}

#[test]
fn a_killed_backend_fails_only_its_own_calls_and_comes_back() {
    let folder = Folder::new();
    let bridge =
        Bridge::start(&["--config", &save(&folder, json!({ "a": stdio_entry(), "b": stdio_entry() }))]);
    let client = bridge.connect(OLD);
    let [killed, spared] = ["a__pid", "b__pid"].map(|tool| text(&client, tool));
    let (lost, kept) = (folder.hold(&client, "a__hold", "Ann"), folder.hold(&client, "b__hold", "Bob"));

    signal(&killed, "KILL");
    failure(lost.wait());
    assert!(tool_names(&client).contains(&"b__pid".into()));
    folder.release();
    assert_eq!(kept.wait().unwrap().text(), "Bob");

    wait_until("the backend is back", || answers(&client, "a__pid"));
    assert_ne!(text(&client, "a__pid"), killed);
    assert_eq!(text(&client, "b__pid"), spared);
}
