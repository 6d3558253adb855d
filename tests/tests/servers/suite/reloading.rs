//! A file that changes under a running set.

use std::time::Duration;

use super::*;

fn pid(servers: &Servers, name: &str) -> String {
    wait(servers.client(name).unwrap().call_tool("pid", ())).unwrap().text().into()
}

#[test]
fn a_broken_or_half_written_file_keeps_the_servers_and_says_why() {
    let folder = Folder::new();
    let path = folder.save_config(json!({ "a": { "command": SCRIPTED, "env": { "X": "1", "Y": "2" } } }));
    let (servers, whole) = (wait(Servers::open(&path)).unwrap(), std::fs::read(&path).unwrap());
    let first = pid(&servers, "a");
    assert!(wait(servers.remove("a")).unwrap_err().to_string().contains("is in the config file"));
    let good = refresh(&servers);

    for length in 0..whole.len() {
        folder.save("mcp.json", &whole[..length]);
        let error = wait(servers.reload()).unwrap_err().to_string();
        assert!(error.contains("mcp.json"), "{error}");
    }
    std::fs::remove_file(&path).unwrap();
    let changes = refresh(&servers).changes_since(&good);
    assert!(
        matches!(&changes[..], [CatalogueChange::FileError(error)] if error.kind() == ErrorKind::Io),
        "{changes:?}"
    );
    assert_eq!(wait(Servers::open(&path)).unwrap_err().kind(), ErrorKind::Io);

    // Another layout, order and encoding are no change.
    let text = format!(
        "\u{feff}{{\"servers\": {{\r\n// mine\r\n\"a\": {{\"env\": {{ \"Y\": \"2\", \"X\": \"1\" }}, \"command\": {SCRIPTED:?},}}}}}}"
    );
    folder.save("mcp.json", Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)));
    let mended = refresh(&servers);
    assert!(mended.file_error().is_none() && mended.changes_since(&good).is_empty());
    assert_eq!(pid(&servers, "a"), first);
}

#[test]
fn the_file_is_followed_unasked_and_calls_in_flight_finish() {
    let folder = Folder::new();
    let path = folder.save_config(json!({ "a": { "command": SCRIPTED } }));
    let config = patient().with_file(path, Variables::default());
    let servers = start(config.with_reload_interval(Duration::from_millis(10)));
    let (old, old_pid) = (servers.client("a").unwrap(), pid(&servers, "a"));
    let meet = || Request::call_tool("meet", json!({ "count": 2, "text": 7 }));
    let call = old.as_ref().start(meet()).unwrap();

    folder.save_config(
        json!({ "a": { "command": SCRIPTED, "args": ["new"] }, "b": { "command": "${UNSET}" } }),
    );
    let catalogue = until(&servers, |catalogue| catalogue.server("b").is_some());
    assert!(catalogue.server("b").unwrap().last_error().unwrap().to_string().contains("UNSET"));
    assert_ne!(pid(&servers, "a"), old_pid);

    // The first call is answered only once the old process has got the second.
    let second = old.as_ref().start(meet()).unwrap();
    drop(old);
    for call in [call, second] {
        assert_eq!(mcp_transport_blocking::plug_ins::block_on(call).unwrap().text(), "7");
    }
    #[cfg(target_os = "linux")]
    eventually(|| !is_running(&old_pid));
}

#[test]
fn a_dialect_and_adjustments_apply_to_each_version_of_the_file() {
    let folder = Folder::new();
    let path = folder.save_config(json!({}));
    let to_scripted = |server: ServerConfig| server.map_target(|_| Command::new(SCRIPTED).into());
    let config = patient().with_file(path, Variables::default()).with_dialect(config::Dialect::Ragflow);
    let servers = start(config.adjust_servers(to_scripted));
    let web = json!({ "type": "sse", "url": "http://127.0.0.1:1/sse" });
    folder.save_config(json!({ "program": { "command": SCRIPTED }, "web": web }));
    assert_eq!(states(&refresh(&servers)), [("program", State::Failed), ("web", State::Ready)]);
}

#[test]
fn a_call_that_was_shown_is_refused_once_the_file_has_withdrawn_its_tool() {
    let folder = Folder::new();
    let entry = json!({ "command": SCRIPTED });
    let path = folder.save_config(json!({ "gone": entry, "filtered": entry, "off": entry, "moved": entry }));
    let servers = start(patient().with_file(path, Variables::default()));
    let mut tools = Tools::new(&servers, Options::new());
    let turn = wait(tools.turn()).unwrap();
    folder.save_config(json!({
        "filtered": { "command": SCRIPTED, "excludeTools": ["echo"] },
        "off": { "command": SCRIPTED, "disabled": true },
        "moved": { "command": SCRIPTED, "args": ["new"] },
    }));
    wait(servers.reload()).unwrap();
    let calls =
        ["gone__echo", "filtered__echo", "off__echo", "moved__echo"].map(|name| (name, r#"{"text": "hi"}"#));
    let refused = "error: the tool is no longer available";
    assert_eq!(run(&mut tools, &turn, &calls), [refused, refused, refused, "hi"]);
}
