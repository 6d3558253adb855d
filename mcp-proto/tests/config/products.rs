//! A file of each product.

use std::time::Duration;

use mcp_proto::config::{ConfigFile, Dialect, RagflowExport};
use mcp_proto::model::Tool;
use mcp_proto::{Json, json};

use crate::*;

#[test]
fn claude_desktop() {
    // `mcp-remote` fills in the header itself, from the entry's `env`.
    let file = r#"{"globalShortcut": "", "mcpServers": {"remote": {"command": "npx",
        "args": ["mcp-remote", "--header", "Authorization:${AUTH}"], "env": {"AUTH": "Bearer t"}}}}"#;
    assert_eq!(
        read(file),
        [r#"remote = npx ["mcp-remote", "--header", "Authorization:${AUTH}"] | AUTH=Bearer t"#]
    );
}

#[test]
fn claude_code() {
    let file = r#"{"projects": {"/a": {"mcpServers": {"other": {"command": "x"}}}}, "mcpServers": {
        "db": {"command": "db", "args": ["${PORT:-5432}", "$TOKEN"], "alwaysLoad": true},
        "api": {"type": "http", "url": "${BASE}/mcp", "headers": {"Authorization": "Bearer ${TOKEN}"}},
        "live": {"type": "ws", "url": "wss://a.example"}}}"#;
    assert_eq!(
        read(file),
        [
            r#"db = db ["5432", "$TOKEN"]"#,
            "api = https://a.example/v1/mcp | authorization: Bearer s3cret-token",
            r#"server "live" at line 4, column 9: the WebSocket transport ("ws") is not supported; use stdio, http or sse"#,
        ]
    );
    let file = ConfigFile::parse(file).unwrap();
    assert_eq!(file.entry("db").unwrap().members().unwrap().get("alwaysLoad"), Some(&Json::from(true)));
}

#[test]
fn cursor() {
    let file = r#"{"mcpServers": {
        "line": {"command": "npx -y server ${workspaceFolder} 'two words'", "env": {"KEY": "${env:TOKEN}"}},
        "web": {"url": "https://a.example/sse"}}}"#;
    let line = r#"line = npx ["-y", "server", "/my work", "two words"] | KEY=s3cret-token"#;
    assert_eq!(read(file), [line, "web = https://a.example/sse"]);
}

#[test]
fn vs_code() {
    let servers = r#""inputs": [{"type": "promptString", "id": "api-key", "password": true}], "servers": {
        "local": {"command": "${userHome}${/}bin", "env": {"KEY": "${input:api-key}"}, "dev": {"watch": "*"}},
        "socket": {"type": "http", "url": "unix:///tmp/s.sock#/mcp"}}"#;
    for file in [format!("{{{servers}}}"), format!(r#"{{"editor.tabSize": 2, "mcp": {{{servers}}}}}"#)] {
        let entries = read(file);
        assert_eq!((entries.len(), &*entries[0]), (2, "local = /home/u/bin [] | KEY=s3cret-token"));
        assert!(entries[1].contains("unix:// is not supported"));
    }
    assert_eq!(
        server(r#"{"command": "x", "sandboxEnabled": true}"#).notes(),
        ["`sandboxEnabled` is not applied"]
    );
}

#[test]
fn copilot() {
    assert!(server(r#"{"type": "local", "command": "x", "tools": ["*"]}"#).allows_tool("any"));
    let some = server(r#"{"type": "http", "url": "https://a.example", "tools": ["read"]}"#);
    assert!(some.allows_tool("read") && !some.allows_tool("write"));
}

#[test]
fn windsurf() {
    let entry = r#"{"serverUrl": "https://a.example/mcp", "headers": {"X-Key": "${env:TOKEN}"}}"#;
    assert_eq!(place(&server(entry)), "https://a.example/mcp | x-key: s3cret-token");
}

#[test]
fn gemini_cli() {
    let file = r#"{"theme": "dark", "mcp": {"allowed": ["a"]}, "mcpServers": {
        "a": {"command": "py", "cwd": "./s", "env": {"KEY": "$TOKEN"}, "timeout": 600,
            "includeTools": ["read", "write"], "excludeTools": ["write"]},
        "b": {"httpUrl": "https://a.example/mcp", "url": "https://a.example/sse"}}}"#;
    assert_eq!(read(file), ["a = py [] | KEY=$TOKEN | in ./s", "b = https://a.example/mcp"]);
    let a = ConfigFile::parse(file).unwrap().with_dialect(Dialect::Gemini).entries()[0]
        .resolve(&variables())
        .unwrap();
    assert_eq!(
        (&*place(&a), a.timeout()),
        ("py [] | KEY=s3cret-token | in ./s", Some(Duration::from_millis(600)))
    );
    assert_eq!(["read", "write", "other"].map(|tool| a.allows_tool(tool)), [true, false, false]);
}

#[test]
fn cline() {
    let file = r#"{"mcpServers": {
        "a": {"type": "streamableHttp", "url": "https://a.example/mcp", "timeout": 1800, "disabled": false},
        "b": {"transportType": "stdio", "command": "x", "autoApprove": [], "disabled": true}}}"#;
    assert_eq!(read(file), ["a = https://a.example/mcp", "b (off) = x []"]);
    let a = ConfigFile::parse(file).unwrap().with_dialect(Dialect::Cline).entries()[0]
        .resolve(&variables())
        .unwrap();
    assert_eq!((a.timeout(), a.notes()), (Some(Duration::from_secs(1800)), &[][..]));
}

#[test]
fn without_a_dialect_the_unit_of_a_timeout_is_guessed_aloud() {
    for (members, seconds, note) in [
        (r#""timeout": 60"#, 60, "60 seconds"),
        (r#""timeout": "30000""#, 30, "30000 milliseconds"),
        (r#""timeout": 1800, "autoApprove": []"#, 1800, "1800 seconds"),
    ] {
        let server = server(&format!(r#"{{"command": "x", {members}}}"#));
        assert_eq!(server.timeout(), Some(Duration::from_secs(seconds)));
        assert_eq!(server.notes(), [format!("`timeout` has no unit, and was taken as {note}")]);
    }
    for timeout in ["-1", "1e999", "\"NaN\"", "\"soon\""] {
        assert_eq!(
            problem(&format!(r#"{{"command": "x", "timeout": {timeout}}}"#)),
            "`timeout` must be a positive number"
        );
    }
}

#[test]
fn roo_code() {
    let file = r#"{"mcpServers": {"a": {
        "type": "streamable-http", // required
        "url": "https://a.example/mcp", "alwaysAllow": ["t"], "disabled": true}}}"#;
    assert_eq!(read(file), ["a (off) = https://a.example/mcp"]);
}

#[test]
fn cherry_studio() {
    let file = r#"{"mcpServers": {"x7Kq": {"name": "Docs", "type": "streamableHttp", "description": "",
        "isActive": false, "baseUrl": "https://a.example/mcp"}}}"#;
    assert_eq!(read(file), ["Docs (off) = https://a.example/mcp"]);
    assert_eq!(ConfigFile::parse(file).unwrap().entry("x7Kq").unwrap().name(), "Docs");
}

#[test]
fn opencode() {
    let file = r#"{"$schema": "s", "mcp": {
        "a": {"type": "local", "command": ["bun", "x", "my server"], "environment": {"KEY": "{env:TOKEN}"}},
        "b": {"type": "remote", "url": "https://a.example/mcp", "enabled": false}}}"#;
    assert_eq!(
        read(file),
        [r#"a = bun ["x", "my server"] | KEY=s3cret-token"#, "b (off) = https://a.example/mcp"]
    );
}

#[test]
fn zed() {
    let file = r#"{"vim_mode": true, "context_servers": {
        "old": {"command": {"path": "node", "args": ["s.js"], "env": {"A": "1"}}, "settings": {}},
        "new": {"source": "custom", "command": "node", "args": ["s.js"], "env": null},
        "extension": {"source": "extension", "settings": {}}}}"#;
    let extension = r#"server "extension" at line 4, column 9: it has neither a `command` nor a `url`"#;
    assert_eq!(read(file), [r#"old = node ["s.js"] | A=1"#, r#"new = node ["s.js"]"#, extension]);
}

#[test]
fn codex_is_refused_by_its_format() {
    let error = ConfigFile::parse("model = \"m\"\n[mcp_servers.docs]\ncommand = \"npx\"\n").unwrap_err();
    assert!(error.to_string().ends_with("this is TOML, and only JSON is read"), "{error}");
}

#[test]
fn ragflow_is_read_and_written_back_unchanged() {
    let text = concat!(
        r#"{"mcpServers":{"kb":{"type":"sse","url":"https://a.example/x","name":"kb","authorization_token":"t$$1","#,
        r#""tools":{"b":{"name":"b","inputSchema":{"type":"object"},"enabled":false},"a":{"name":"a","enabled":true}},"#,
        r#""headers":{"x-price":"$$5"}},"#,
        r#""open":{"type":"streamable-http","url":"https://a.example/","name":"open","authorization_token":"","tools":{}}}}"#
    );
    let kb = "kb = https://a.example/x | only Sse | authorization: Bearer t$$1 | x-price: $5";
    assert_eq!(read(text), [kb, "open = https://a.example/ | only StreamableHttp"]);
    let mut export = RagflowExport::new();
    for entry in ConfigFile::parse(text).unwrap().entries() {
        let server = entry.resolve(&variables()).unwrap();
        assert_eq!(server.allows_tool("b"), server.stored_tools().is_empty());
        export.add(&server).unwrap();
    }
    assert_eq!(export.to_json().as_text(), text);
}

#[test]
fn a_ragflow_upload_reaches_no_variable_and_starts_no_program() {
    let resolve =
        |entry: &str| file_with(entry).with_dialect(Dialect::Ragflow).entries()[0].resolve(&variables());
    let entry =
        r#"{"type": "sse", "url": "https://a.example/", "team": "x", "headers": {"A": "${TOKEN} $team"}}"#;
    assert_eq!(place(&resolve(entry).unwrap()), "https://a.example/ | only Sse | a: ${TOKEN} x");
    assert!(
        resolve(r#"{"type": "stdio", "command": "x"}"#)
            .unwrap_err()
            .to_string()
            .contains("cannot start a program")
    );
    // An export is known by its token, even with no dialect given.
    let exported = r#"{"type": "sse", "url": "https://a.example/", "authorization_token": "${TOKEN}"}"#;
    assert!(place(&server(exported)).ends_with("Bearer ${TOKEN}") && server(exported).notes().len() == 1);
}

#[test]
fn a_ragflow_url_is_no_template() {
    let entry = r#"{"type": "sse", "url": "https://a.example/$$/$type", "authorization_token": ""}"#;
    assert_eq!(place(&server(entry)), "https://a.example/$$/$type | only Sse");
}

#[test]
fn other_files_are_exported_for_ragflow() {
    let mut export = RagflowExport::new();
    let entry = r#"{"url": "https://a.example/sse", "excludeTools": ["t"], "headers": {"Authorization": "Bearer ${TOKEN}"}}"#;
    export.add(&server(entry).with_stored_tools([Tool::new("t")])).unwrap();
    let tool = json!({"name": "t", "inputSchema": {"type": "object", "properties": {}}, "enabled": false});
    let expected = json!({"mcpServers": {"s": {"type": "sse", "url": "https://a.example/sse", "name": "s",
        "authorization_token": "s3cret-token", "tools": {"t": tool}}}});
    assert_eq!(export.to_json().decode::<serde_json::Value>().unwrap(), expected);
    assert!(export.add(&server(entry)).unwrap_err().to_string().contains("has that name already"));
    assert!(RagflowExport::new().add(&server(r#"{"command": "x"}"#)).is_err());
}
