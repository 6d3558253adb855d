//! `mcpctl check`.

use mcp_tests::scripted::Web;
use mcp_transport_blocking::json;
use mcp_transport_blocking::model::Tool;
use mcp_transport_blocking::model::Version;
use mcp_transport_blocking::server::Router;

use crate::support::{mcpctl, parse, serve};

#[track_caller]
fn assert_finds(outcome: &(i32, String, String), status: i32, lines: &[&str]) {
    for start in lines {
        assert!(outcome.1.lines().any(|line| line.starts_with(start)), "{start}\nin\n{}", outcome.1);
    }
    assert_eq!(outcome.0, status, "{outcome:?}");
}

#[test]
fn the_conformance_server_breaks_no_rule_in_any_revision() {
    let (url, _server) = serve(mcp_tests::fixture::router());
    for version in Version::KNOWN {
        let (_, stdout, stderr) = mcpctl(&["check", &url, "--protocol", version.as_str()]);
        assert!(
            stderr.contains("found ") && stdout.lines().all(|line| line.contains("rewritten for")),
            "{stdout}{stderr}"
        );
    }
}

#[test]
fn a_tool_that_a_vendor_refuses_is_an_error_and_a_lost_keyword_a_warning() {
    let check = |name: &str, property: serde_json::Value, flags: &[&str]| {
        let schema = json!({ "type": "object", "properties": { "a": property } });
        let tool = Tool::new(name).with_description("Works").with_input_schema(schema);
        let (url, _server) = serve(Router::new().tool_with(tool, |(), _| Ok("done")));
        mcpctl(&[&["check", &url], flags].concat())
    };
    let text = json!({ "type": "string" });
    assert_eq!(check("t", text.clone(), &[]), (0, String::new(), "found 0 errors and 0 warnings\n".into()));
    assert_finds(
        &check("a.b", text.clone(), &[]),
        1,
        &[r#"error: tool "a.b": rewritten for OpenAI, Claude"#],
    );
    assert_finds(
        &check("t", json!({ "type": "array" }), &[]),
        1,
        &[r#"error: tool "t": rewritten for OpenAI"#],
    );
    let pattern = json!({ "type": "string", "pattern": "^a" });
    assert_finds(
        &check("t", pattern, &[]),
        0,
        &[r#"warning: tool "t": rewritten for Gemini: #/properties/a"#],
    );

    let (_, stdout, stderr) = check("a.b", text, &["--json"]);
    assert_eq!((&parse(&stdout)[0]["severity"], &parse(&stderr)["kind"]), (&json!("error"), &json!("check")));
}

#[test]
fn every_page_is_checked_and_no_tool_is_called() {
    let outcome = mcpctl(&["check", &Web::start().url("/mcp"), "-v"]);
    let missing = |tool| format!("error: tool \"{tool}\": `inputSchema` is missing");
    assert_finds(
        &outcome,
        1,
        &[&missing("echo"), &missing("hang"), r#"warning: tool "echo": it has no description"#],
    );
    assert!(outcome.2.contains("tools/list") && !outcome.2.contains("tools/call"));
}

#[cfg(unix)]
mod on_stdio {
    use super::*;
    use crate::support::shell_server;

    const HELLO: &str = r#"{"jsonrpc":"2.0","id":ID,"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}}"#;
    const SOUND: [(&str, &str); 3] = [
        ("initialize", HELLO),
        ("ping", r#"{"jsonrpc":"2.0","id":ID,"result":{}}"#),
        ("tools/list", r#"{"jsonrpc":"2.0","id":ID,"result":{"tools":[]}}"#),
    ];

    /// Checks a sound server with these replies in place of its own.
    fn check(before: &str, replies: &[(&str, &str)]) -> (i32, String, String) {
        let server = shell_server(before, &[replies, &SOUND].concat());
        mcpctl(&["check", "-e", "TOKEN=top-secret", "--", "sh", "-c", &server])
    }

    #[test]
    fn noise_on_stdout_is_an_error_and_on_stderr_is_not() {
        assert_eq!(check("echo starting >&2", &[]).1, "");
        for (before, finding) in [
            ("echo using $TOKEN", r#"skipped "using ***""#),
            (r"printf '\033]0;title\007'", "stdout has control characters"),
            (r"printf '\357\273\277'", "stdout has a byte-order mark"),
            (r"printf 'Content-Length: 9\r\n\r\n'", "stdout has Content-Length"),
            (r"printf 'caf\351 ok\n'", "stdout is not UTF-8"),
            ("echo", "stdout has an empty line"),
        ] {
            assert_finds(&check(before, &[]), 1, &[&format!("error: output: {finding}")]);
        }
    }

    #[test]
    fn what_was_found_is_printed_even_if_the_server_then_fails() {
        let outcome = check("echo usage; echo no key >&2; exit 3", &[]);
        assert_finds(&outcome, 1, &[r#"error: output: skipped "usage""#]);
        assert!(outcome.2.contains("no key"), "{outcome:?}");
    }

    #[test]
    fn messages_that_the_client_forgives_are_errors() {
        let list = |result: &str| format!(r#"{{"jsonrpc":"2.0","id":ID,"result":{result}}}"#);
        let tool =
            r#"{"name":"t","description":null,"inputSchema":{"type":"object","properties":{"a":true}}}"#;
        let tools = list(&format!(r#"{{"tools":[{tool},{tool}],"nextCursor":null}}"#));
        let findings = [
            "error: tools/list: `nextCursor` must be a string, not null",
            r#"error: tool "t": `description` must be a string, not null"#,
            r#"error: tool "t": `inputSchema.properties.a` must be an object"#,
            r#"error: tool "t": it is listed twice"#,
        ];
        assert_finds(&check("", &[("tools/list", &tools)]), 1, &findings);

        let discovered = list(r#"{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}"#);
        for (method, reply, finding) in [
            ("ping", r#"{"id":ID,"result":{}}"#, "responses: `jsonrpc` is missing"),
            (
                "ping",
                r#"{"jsonrpc":"2.0","id":"ID","result":{}}"#,
                "responses: the request's id was a number",
            ),
            ("ping", r#"{"jsonrpc":"2.0","id":ID,"result":{},"error":null}"#, "responses: one has both"),
            ("ping", r#"[{"jsonrpc":"2.0","id":ID,"result":{}}]"#, "output: the server sends a batch"),
            ("ping", r#"{"jsonrpc":"2.0","id":ID,"error":{"code":1,"message":"no"}}"#, "ping: it fails"),
            (
                "initialize",
                &HELLO.replace(r#","version":"1""#, ""),
                "initialize: `serverInfo.version` is missing",
            ),
            ("server/discover", &discovered, "tools/list: `ttlMs` is missing"),
        ] {
            assert_finds(&check("", &[(method, reply)]), 1, &[&format!("error: {finding}")]);
        }
        let undeclared = HELLO.replace(r#""tools":{}"#, "");
        assert_finds(
            &check("", &[("initialize", &undeclared), ("tools/list", &tools)]),
            1,
            &["error: capabilities:"],
        );
        assert_finds(&check("", &[("mcpctl/unknown", &list("{}"))]), 0, &["warning: an unknown method:"]);
    }
}
