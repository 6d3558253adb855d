//! Variables, and what has to be opted in to.

use crate::*;

fn filled(template: &str) -> String {
    let entry = mcp_proto::json!({"command": "x", "env": {"A": template}});
    place(&server(&entry.to_string())).strip_prefix("x [] | A=").unwrap().into()
}

#[test]
fn references_are_filled_once_and_other_dollars_stay() {
    assert_eq!(filled("${TRICKY}"), "a b&c/${TOKEN}");
    assert_eq!(filled("${UNSET:-${EMPTY:-{}}}/${TOKEN:-no}"), "{}/s3cret-token");
    assert!(server(r#"{"command": "x", "env": {"A": "$TOKEN"}}"#).notes()[0].contains("sent as it is"));
    assert_eq!(filled("$${TOKEN}"), "${TOKEN}");
    for text in ["pa$$word$TOKEN$", "${1} ${a%b} ${} ${open", "%TOKEN%", r#"{"env":1}"#] {
        assert_eq!(filled(text), text);
    }
}

#[test]
fn an_unset_variable_is_an_error_that_names_it() {
    assert_eq!(
        problem(r#"{"command": "x", "args": ["${APPDATA}"]}"#),
        "in `args`, the variable ${APPDATA} is not set"
    );
    let header = r#"{"url": "https://a.example", "headers": {"A": "Bearer ${input:pat}"}}"#;
    assert_eq!(problem(header), "in `headers`, the variable ${input:pat} is not set");
    let nested = format!(r#"{{"command": "{}{}"}}"#, "${A:-".repeat(500), "}".repeat(500));
    assert!(problem(&nested).contains("nested more than 8"));
}

#[test]
fn a_value_stays_in_its_place() {
    assert_eq!(
        place(&server(r#"{"url": "https://a.example/?k=${TRICKY}"}"#)),
        "https://a.example/?k=a%20b%26c%2F%24%7BTOKEN%7D"
    );
    assert!(problem(r#"{"url": "https://${TRICKY}.example/"}"#).contains("no host"));
    assert!(problem(r#"{"url": "https://a.example", "headers": {"A": "${LINES}"}}"#).contains("line break"));
    assert_eq!(place(&server(r#"{"command": "x ${TRICKY}"}"#)), r#"x ["a b&c/${TOKEN}"]"#);
}

#[test]
fn files_and_helpers_are_used_only_if_the_resolver_answers() {
    let local = r#"{"command": "x", "envFile": "${userHome}/.env", "env": {"D": "4"}}"#;
    let remote = r#"{"url": "https://a.example/", "headersHelper": "get-headers"}"#;
    let secret = r#"{"url": "https://a.example/", "headers": {"A": "${file:/key}"}}"#;
    assert_eq!(server(local).notes(), ["`envFile` was not read"]);
    assert_eq!(server(remote).notes(), ["`headersHelper` was not run"]);
    assert!(problem(secret).contains("${file:/key} has no value"));

    let opted_in = variables().with(|variable| match variable {
        Variable::File("/home/u/.env") => {
            Some("# X=1\r\nA=1 # one\r\nexport B=\"2 # two\"\r\n\r\nC = a=b".into())
        }
        Variable::File("/key") => Some("k\n".into()),
        Variable::HeadersHelper("get-headers") => Some(r#"{"A": "h"}"#.into()),
        _ => None,
    });
    let places = [local, remote, secret]
        .map(|entry| place(&file_with(entry).entries()[0].resolve(&opted_in).unwrap()));
    assert_eq!(
        places,
        ["x [] | A=1 | B=2 # two | C=a=b | D=4", "https://a.example/ | a: h", "https://a.example/ | a: k"]
    );
}

#[test]
#[cfg(feature = "std")]
fn the_environment_answers_for_variables_and_inputs_but_reads_no_file() {
    let resolve = |command: &str| {
        file_with(&format!(r#"{{"command": "{command}"}}"#)).entries()[0].resolve(&Variables::from_env())
    };
    let server = resolve("${CARGO_PKG_NAME} ${input:cargo-pkg-name} ${workspaceFolderBasename}").unwrap();
    assert!(place(&server).starts_with(r#"mcp-proto ["mcp-proto", "mcp-proto"#));
    assert!(resolve("${file:Cargo.toml}").is_err());
}

#[test]
fn a_leading_tilde_is_the_home_directory() {
    let entry =
        r#"{"command": "~/bin/x", "args": ["~", "~/${TOKEN}", "HEAD~1", "~other/a", "a=~/b"], "cwd": "~/w"}"#;
    assert_eq!(
        place(&server(entry)),
        r#"/home/u/bin/x ["/home/u", "/home/u/s3cret-token", "HEAD~1", "~other/a", "a=~/b"] | in /home/u/w"#
    );
    assert_eq!(place(&server(r#"{"command": "node ~/x.js"}"#)), r#"node ["/home/u/x.js"]"#);
}

#[test]
fn a_message_url_is_checked() {
    assert!(problem(r#"{"url": "https://a.example/sse", "messageUrl": "ftp://b"}"#).contains("invalid URL"));
}
