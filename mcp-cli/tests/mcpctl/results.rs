//! Log messages, saved files, and failures.

use std::fs;

use mcp_tests::fixture;
use mcp_tests::scripted::Web;
use mcp_transport_blocking::model::{LogLevel, LogMessage};
use mcp_transport_blocking::server::{Context, Router};
use serde_json::json;

use crate::support::{Folder, REVISIONS, fails, mcpctl, parse, printed, serve};

#[test]
fn log_messages_are_shown_from_their_level_up_and_without_secrets() {
    let work = |(), cx: Context| {
        cx.log(LogMessage::new(LogLevel::Info, "starting"));
        let words = format!("{} is refused\nerror: forged", cx.headers().get("x-key").unwrap());
        cx.log(LogMessage::new(LogLevel::Error, words).with_logger("db"));
        Ok("done")
    };
    let (url, _server) = serve(Router::new().tool("work", "Works", work));
    let error = "log error db: *** is refused\n  | error: forged\n";
    for revision in REVISIONS {
        for (level, log) in
            [("debug", &*format!("log info: starting\n{error}")), ("warning", error), ("off", "")]
        {
            let call = [
                "call",
                &url,
                "work",
                "--protocol",
                revision,
                "-H",
                "X-Key: top-secret",
                "--log-level",
                level,
            ];
            assert_eq!(mcpctl(&call), (0, "done\n".into(), log.into()), "{revision} {level}");
        }
    }
}

#[test]
fn blobs_are_saved_under_names_of_our_own_and_replace_nothing() {
    let (url, outer) = (Web::start().url("/mcp"), Folder::new("save"));
    let folder = Folder(outer.0.join("inner"));
    let resource =
        |uri, kind| json!({ "type": "resource", "resource": { "uri": uri, "mimeType": kind, "blob": "Yg" } });
    let result = json!({ "content": [
        { "type": "text", "text": "look" },
        { "type": "image", "mimeType": "image/png", "data": "YQ\n==" },
        resource("file:///../escaped.py", "text/../../x.py"),
        resource("../.bashrc", "application/x-sh"),
    ]});
    let call = ["call", &url, "result", &result.to_string(), "--save", folder.path()];
    assert_eq!(printed(&call), "look\n");
    assert_eq!(folder.names(), ["image-1.png", "resource-2.txt", "resource-3.bin"]);
    assert_eq!(fs::read(folder.0.join("resource-3.bin")).unwrap(), b"b");

    fs::write(folder.0.join("image-1.png"), "mine").unwrap();
    #[cfg(unix)]
    std::os::unix::fs::symlink("../outside", folder.0.join("image-2.png")).unwrap();
    let (_, _, stderr) = mcpctl(&call);
    assert_eq!(fs::read(stderr.lines().next().unwrap().strip_prefix("saved ").unwrap()).unwrap(), b"a");
    assert_eq!(fs::read(folder.0.join("image-1.png")).unwrap(), b"mine");
    assert_eq!(outer.names(), ["inner"]);

    let sound = |data| json!({ "type": "audio", "mimeType": "audio/wav", "data": data });
    let broken = json!({ "content": [sound("!"), sound("Yw")] }).to_string();
    fails(&["call", &url, "result", &broken, "--save", folder.path()], 1, "not Base64");
    assert_eq!(fs::read(folder.0.join("audio-1.wav")).unwrap(), b"c");
    fails(
        &["call", &url, "echo", "--save", folder.0.join("image-1.png").to_str().unwrap()],
        2,
        "cannot make",
    );
    assert!(mcpctl(&call[..4]).2.contains("--save FOLDER"));
}

#[test]
fn resources_and_prompts_are_saved_too() {
    let ((url, _server), folder) = (serve(fixture::router()), Folder::new("save-others"));
    printed(&["resources", &url, "test://static-binary", "--save", folder.path()]);
    printed(&["prompts", &url, "test_prompt_with_image", "--save", folder.path(), "--json"]);
    assert_eq!(folder.names(), ["image-1.png", "resource-1.png"]);
    assert!(fs::read(folder.0.join("resource-1.png")).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn a_tools_error_is_printed_once() {
    let result = r#"{"isError": true, "content": [{"type": "text", "text": "no disk"}]}"#;
    let outcome = mcpctl(&["call", &Web::start().url("/mcp"), "result", result]);
    assert_eq!(outcome, (1, "no disk\n".into(), "error: the tool result failed\n".into()));
}

#[test]
fn with_json_a_failure_is_one_object_on_stderr() {
    let web = Web::start();
    let (url, refusing, silent) = (web.url("/mcp"), web.url("/status/401"), web.url("/silent"));
    for (arguments, status, expected) in [
        (&["call", &url, "nope"][..], 1, json!({ "kind": "rpc", "delivery": "maybe_ran", "code": -32602 })),
        (&["request", &url, "nope"], 1, json!({ "kind": "rpc", "delivery": "refused" })),
        (
            &["call", &url, "result", r#"{"isError":true}"#],
            1,
            json!({ "kind": "tool", "delivery": "maybe_ran" }),
        ),
        (
            &["call", &silent, "t", "a=1", "--timeout", "0.2"],
            1,
            json!({ "kind": "timeout", "delivery": "not_sent" }),
        ),
        (&["tools", &refusing], 1, json!({ "kind": "unauthorized", "status": 401 })),
        (&["call", &url, "echo", "{"], 2, json!({ "kind": "usage", "delivery": "not_sent" })),
        (&["call", &url, "--nope"], 2, json!({ "kind": "usage", "delivery": "not_sent" })),
    ] {
        let (actual, stdout, stderr) = mcpctl(&[arguments, &["--json"]].concat());
        let failure = parse(&stderr);
        assert!(
            actual == status && stderr.lines().count() == 1 && failure["message"].is_string(),
            "{stderr}"
        );
        assert!(
            expected.as_object().unwrap().iter().all(|(name, value)| failure[name] == *value),
            "{stderr}"
        );
        assert_eq!(stdout.is_empty(), failure["kind"] != "tool");
    }
}
