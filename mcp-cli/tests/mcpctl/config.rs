//! `--config`, `servers` and the flags of `tools`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use mcp_transport_blocking::model::Tool;
use mcp_transport_blocking::server::{Context, Listener, Router, Server};
use mcp_transport_blocking::{Json, json};

struct Workspace {
    folder: PathBuf,
    config: PathBuf,
    server: Listener,
}

impl Workspace {
    /// A server, and a config at `place` in a new folder with `URL` standing for the server.
    fn new(name: &str, place: &str, config: &str) -> Self {
        let schema = json!({"type": "object", "properties": {"n": {"type": "integer", "default": 1}}});
        let key = |_: Json, cx: Context| Ok(cx.headers().get("x-key").unwrap_or("none").to_owned());
        let router = Router::new()
            .tool_with(Tool::new("key").with_input_schema(schema), key)
            .tool_with(Tool::new("wipe"), |_: Json, _| Ok("wiped"));
        let server = Server::new("keys", "1.2", router).bind("127.0.0.1:0").unwrap();
        let folder =
            PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{}", std::process::id()));
        let path = folder.join(place);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, config.replace("URL", &server.url())).unwrap();
        Self { folder, config: path, server }
    }

    /// The exit status, stdout and stderr.
    fn mcpctl(&self, arguments: &[&str]) -> (i32, String, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mcpctl"));
        let output =
            command.args(arguments).arg("--config").arg(&self.config).env("KEY", "k").output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.folder).unwrap();
    }
}

const CONFIG: &str = r#"{"servers": {
  "good": {"url": "URL", "headers": {"X-Key": "${env:KEY} ${workspaceFolderBasename}"}, "excludeTools": ["wipe"]},
  "off": {"url": "URL", "disabled": true},
  "unset": {"command": "${NO_SUCH_VARIABLE}"},
  "gone": {"command": "/no/such/program"},
}}"#;

#[test]
fn servers_shows_each_entry_and_fails_if_one_does() {
    let workspace = Workspace::new("servers", "mcp.json", CONFIG);
    let (status, out, errors) = workspace.mcpctl(&["servers"]);
    let lines: Vec<&str> = out.lines().collect();
    assert_eq!(
        lines[..3],
        ["NAME   STATE     DETAIL", "good   ok        1 tool, 2026-07-28, keys 1.2", "off    disabled"]
    );
    assert!(
        lines[3].starts_with("unset  invalid")
            && lines[3].contains("line 4, column 3: in `command`, the variable")
    );
    assert!(lines[4].starts_with("gone   failed") && lines[4].contains("/no/such/program"));
    assert_eq!((status, &*errors), (1, "error: 2 of 4 servers cannot be used\n"));

    let workspace = Workspace::new("healthy", "mcp.json", r#"{"a": {"url": "URL"}}"#);
    let (status, out, _) = workspace.mcpctl(&["servers", "--json"]);
    let row = r#"[{"name":"a","state":"ok","tools":2,"protocol":"2026-07-28","server":"keys1.2"}]"#;
    assert_eq!((status, &*out.replace([' ', '\n'], "")), (0, row));
}

#[test]
fn server_may_be_the_name_of_an_entry() {
    let workspace = Workspace::new("entry", ".vscode/mcp.json", CONFIG);
    assert_eq!(workspace.mcpctl(&["call", "good", "key"]).1, format!("k entry-{}\n", std::process::id()));
    assert_eq!(workspace.mcpctl(&["call", "good", "key", "-H", "X-Key: mine"]).1, "mine\n");
    assert_eq!(workspace.mcpctl(&["call", &workspace.server.url(), "key"]).1, "none\n");
    let listed = workspace.mcpctl(&["tools", "good"]).1;
    assert!(listed.contains("key") && !listed.contains("wipe"));
    for (arguments, words) in [
        (&["call", "good", "wipe"][..], "excludes the tool wipe"),
        (&["tools", "off"], "is disabled; switch it on at line 3"),
        (&["tools", "unset"], "${NO_SUCH_VARIABLE} is not set"),
        (&["tools", "god"], r#"no server named "god"; it has ["good", "#),
        (&["servers", "-H", "A: secret"], "would go to every server"),
    ] {
        let (status, _, errors) = workspace.mcpctl(arguments);
        assert!(status == 2 && errors.contains(words), "{errors}");
    }
}

#[test]
fn the_dialect_comes_from_the_path_or_the_flag() {
    let config = r#"{"mcpServers": {"a": {"type": "http", "url": "URL", "headers": {"X-Key": "$KEY"}}}}"#;
    let workspace = Workspace::new("dialect", ".gemini/settings.json", config);
    assert_eq!(workspace.mcpctl(&["call", "a", "key"]).1, "k\n");
    assert_eq!(workspace.mcpctl(&["call", "a", "key", "--dialect", "ragflow"]).1, "$KEY\n");
}

#[test]
fn a_file_that_cannot_be_read_is_named_with_the_place() {
    let (status, _, errors) = Workspace::new("broken", "mcp.json", "{\n'a': 1}").mcpctl(&["servers"]);
    assert!(status == 2 && errors.contains("mcp.json: line 2, column 1: "), "{errors}");
}

#[test]
fn functions_go_to_stdout_and_the_report_to_stderr() {
    let workspace = Workspace::new("openai", "mcp.json", CONFIG);
    let (_, out, errors) = workspace.mcpctl(&["tools", "good", "--openai"]);
    assert!(out.contains(r#""function": {"#) && out.contains(r#""strict": false"#) && errors.is_empty());

    let (status, out, errors) = workspace.mcpctl(&["tools", "good", "--openai", "--strict", "--responses"]);
    let function = out.parse::<Json>().unwrap().to_array().unwrap()[0].to_object().unwrap();
    assert_eq!(
        (status, function.get("name"), function.get("strict")),
        (0, Some(&"key".into()), Some(&true.into()))
    );
    assert!(errors.starts_with("key: #/properties/n: `default` moved into the description\n"));
    assert!(errors.ends_with("1 of 1 tools are strict\n"));
    assert_eq!(workspace.mcpctl(&["tools", "good", "--strict"]).0, 2);
}

#[test]
fn tools_are_printed_for_claude_and_gemini() {
    let workspace = Workspace::new("vendors", "mcp.json", CONFIG);
    let tools = |flags: &str| {
        workspace.mcpctl(&Vec::from_iter(["tools", "good"].into_iter().chain(flags.split(' '))))
    };
    for (flags, expected) in [
        ("--anthropic", &["name", "input_schema"][..]),
        ("--anthropic --strict --llama-cpp", &["name", "input_schema", "strict"]),
        ("--gemini --llama-cpp", &["name", "parametersJsonSchema"]),
    ] {
        let (status, out, errors) = tools(flags);
        assert_eq!(status, 0, "{errors}");
        let function = out.parse::<Json>().unwrap().to_array().unwrap()[0].to_object().unwrap();
        assert_eq!(Vec::from_iter(function.iter().map(|(key, _)| key)), expected);
    }
    for flags in [
        "--gemini --strict",
        "--anthropic --responses",
        "--anthropic --openai",
        "--gemini --json",
        "--llama-cpp",
    ] {
        assert_eq!(tools(flags).0, 2, "{flags}");
    }
}
