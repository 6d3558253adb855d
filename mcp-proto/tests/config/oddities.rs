//! What people really write into entries.

use crate::*;

#[test]
fn a_bare_map_of_names() {
    let file = r#"{"mcp": {"transport": "streamable_http", "url": "https://a.example/mcp"}, "url": {"command": "x"}}"#;
    assert_eq!(read(file), ["mcp = https://a.example/mcp", "url = x []"]);
    assert_eq!(read("{}"), [""; 0]);
}

#[test]
fn openhands_lists() {
    let file = r#"{"mcp": {"sse_servers": ["https://a.example/sse", {"url": "https://b.example/sse", "api_key": "k"}],
        "stdio_servers": [{"name": "fetch", "command": "uvx", "args": ["f"]}]}}"#;
    let second = "sse_servers_1 = https://b.example/sse | authorization: Bearer k";
    assert_eq!(read(file), ["sse_servers_0 = https://a.example/sse", second, r#"fetch = uvx ["f"]"#]);
}

#[test]
fn odd_entries_on_http() {
    for entry in [
        r#"{"transport": {"type": "http", "url": "https://a.example/mcp", "headers": {"A": "1"}}}"#,
        r#"{"command": "", "type": "http", "url": "https://a.example/mcp", "headers": {"A": 1}}"#,
        r#"{"command": "x", "type": "Streamable HTTP", "URL": "https://a.example/mcp", "headers": ["A: 1"]}"#,
        r#"{"url": ["https://a.example/mcp"], "env": {"B": "${UNSET}"}, "headers": {"A": "1"}}"#,
        r#"{"url": "https://a.example/mcp", "headers": {"Accept": "*/*", "Content-Type": "text/plain", "B": "", "A": "1"}}"#,
        r#"{"url": " https://a.example/mcp\n", "headers": {" A ": " 1\n", "B": "${EMPTY}"}}"#,
        // The client finds the transport, so a wrong `sse` does no harm.
        r#"{"type": "sse", "url": "https://a.example/mcp", "headers": {"A": "1"}}"#,
    ] {
        assert_eq!(place(&server(entry)), "https://a.example/mcp | a: 1", "{entry}");
    }
    assert_eq!(
        server(r#"{"url": "https://a.example", "env": {"A": "1"}}"#).notes(),
        ["`env` is not applied"]
    );
}

#[test]
fn odd_entries_with_a_command() {
    for (entry, expected) in [
        (r#"{"transport": "stdio", "command": "x", "environment": {"A": "1"}}"#, "x [] | A=1"),
        (r#"{"command": "x", "transportType": "sse"}"#, "x []"),
        (r#"{"command": "x", "env": [], "args": null}"#, "x []"),
        (r#"{"command": "x", "env": ["A=b=c"], "args": "-p 80"}"#, r#"x ["-p", "80"] | A=b=c"#),
        (
            r#"{"command": "x", "args": [80, ""], "env": {"A": 1.10, "B": true, "C": null, "D": ""}}"#,
            r#"x ["80", ""] | A=1.10 | B=true | D="#,
        ),
        (
            r#"{"command": "x", "env": {"ID": 123456789012345678901234567890}}"#,
            "x [] | ID=123456789012345678901234567890",
        ),
    ] {
        assert_eq!(place(&server(entry)), expected);
    }
}

#[test]
fn cmd_is_left_out_where_there_is_none() {
    let expected = if cfg!(windows) { r#"cmd ["/c", "npx", "-y"]"# } else { r#"npx ["-y"]"# };
    assert_eq!(place(&server(r#"{"command": "cmd", "args": ["/c", "npx", "-y"]}"#)), expected);
}

#[test]
fn a_path_with_spaces_is_not_taken_for_a_command_line() {
    for (command, expected) in [
        (r"C:\Program Files (x86)\nodejs\node.exe", r"C:\Program Files (x86)\nodejs\node.exe []"),
        ("/Applications/My App.app/bin/server", "/Applications/My App.app/bin/server []"),
        ("/home/o'neil/server", "/home/o'neil/server []"),
        (r#""C:\My Tools\s.exe" --root C:\data"#, r#"C:\My Tools\s.exe ["--root", "C:\\data"]"#),
        ("/usr/bin/node dist/index.js", r#"/usr/bin/node ["dist/index.js"]"#),
        ("./server --root a/b", r#"./server ["--root", "a/b"]"#),
        ("/opt/server stdio", r#"/opt/server ["stdio"]"#),
    ] {
        assert_eq!(place(&server(&mcp_proto::json!({"command": command}).to_string())), expected);
    }
}

#[test]
fn a_bad_entry_fails_alone_with_its_name_and_position() {
    let file = "{\"mcpServers\": {\n /* é */ \"bad\": 5,\n\"twice\": {\"command\": \"a\"},\n\"twice\": {\"command\": \"b\"}}}";
    assert_eq!(
        read(file),
        [
            r#"server "bad" at line 2, column 10: it must be an object with a `command` or a `url`"#,
            r#"server "twice" at line 3, column 1: the entry of the same name at line 4 replaces it"#,
            "twice = b []",
        ]
    );
    let error = ConfigFile::parse(file).unwrap().entry("other").unwrap_err();
    assert!(error.to_string().starts_with(r#"the config has no server named "other"; it has ["bad""#));
}

#[test]
fn each_fault_of_an_entry_is_named() {
    for (entry, words) in [
        (r#"{"type": "grpc", "url": "https://a.example"}"#, r#"the type "grpc" is unknown"#),
        (r#"{"url": "ws://a.example"}"#, "ws:// is not supported"),
        (r#"{"url": "a.example/mcp"}"#, "must start with http://"),
        (r#"{"url": ["a", "b"]}"#, "`url` must be a string"),
        (r#"{"command": []}"#, "`command` is empty"),
        (r#"{"command": "x \"y"}"#, "in `command`, a quote is not closed"),
        (r#"{"command": "x", "args": [{}]}"#, "`args` must be a list of strings"),
        (r#"{"command": "x", "env": {"A": []}}"#, r#"the value of "A" in `env` must be a string"#),
        (r#"{"command": "x", "env": {"A=B": "c"}}"#, "a name in `env`"),
        (r#"{"command": "x", "disabled": "maybe"}"#, "`disabled` must be true or false"),
        (r#"{"command": "C:\tools\node.exe"}"#, "single backslashes"),
    ] {
        assert!(problem(entry).contains(words), "{}", problem(entry));
    }
}

#[test]
fn debug_shows_no_secret() {
    let file = ConfigFile::parse(
        r#"{"a": {"url": "https://a.example/s3cret?k=${TOKEN}", "headers": {"A": "s3cret"}},
            "b": {"command": "x", "args": ["s3cret"], "env": {"A": "${TOKEN}"}}}"#,
    )
    .unwrap();
    let servers = Vec::from_iter(file.entries().iter().map(|entry| entry.resolve(&variables()).unwrap()));
    assert!(!format!("{file:?} {servers:?} {:?}", variables()).contains("s3cret"));
}
