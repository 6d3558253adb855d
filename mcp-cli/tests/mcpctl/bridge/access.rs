//! Who may call, and which tools.

use mcp_transport_blocking::{Client, Endpoint, json};

use super::support::*;

#[test]
fn patterns_decide_what_is_listed_and_what_runs() {
    let cases: [(&[&str], &[&str]); 3] = [
        (&["--allow", "p?d", "--allow", "test_*_text"], &["pid", "test_simple_text"]),
        (&["--allow", "a*", "--allow", "pid", "--deny", "a?k"], &["add", "pid"]),
        // A pattern covers the whole name, and only `*` and `?` are special.
        (&["--allow", "pid", "--allow", "ad", "--allow", "add?", "--allow", "a.k"], &["pid"]),
    ];
    for (options, names) in cases {
        let bridge = Bridge::to_http(options);
        for revision in [OLD, NEW] {
            let client = bridge.connect(revision);
            // A caller need not list the tools first.
            assert!(failure(client.call_tool("greet", json!({ "name": "Ann" }))).contains("greet"));
            assert_eq!(tool_names(&client), names);
            assert_eq!(text(&client, "pid"), std::process::id().to_string());
        }
    }
}

#[test]
fn deny_alone_leaves_the_other_tools_and_the_prompts() {
    let bridge = Bridge::to_stdio(&["--deny", "test_*", "--deny", "greet"]);
    let client = bridge.connect(NEW);
    assert!(failure(client.call_tool("test_simple_text", ())).contains("test_simple_text"));
    let names = tool_names(&client);
    assert!(names.contains(&"add".into()), "{names:?}");
    assert!(!names.iter().any(|name| name.starts_with("test_") || name == "greet"), "{names:?}");
    assert!(client.get_prompt("test_simple_prompt", ()).is_ok());
}

#[test]
fn a_token_is_enforced_on_both_transports() {
    let folder = Folder::new();
    let file = folder.write("token", "open-sesame\r\n");
    for options in [["--listen-token-env", "BRIDGE_TOKEN"], ["--listen-token-file", &file]] {
        let bridge = Bridge::to_http(&options);
        for url in [bridge.url.clone(), bridge.sse_url()] {
            let with = |value| Client::connect(Endpoint::new(&url).with_header("Authorization", value));
            assert_eq!(Client::connect(url.as_str()).unwrap_err().status(), Some(401));
            for wrong in ["Bearer open-sesam", "Bearer open-sesame2", "Bearer", "Basic open-sesame"] {
                assert_eq!(with(wrong).unwrap_err().status(), Some(401), "{wrong}");
            }
            assert_eq!(text(&with("Bearer open-sesame").unwrap(), "pid"), std::process::id().to_string());
        }
    }
}

/// The words with which a bridge refuses to start.
fn refusal(arguments: &[&str]) -> String {
    use std::process::{Command, Stdio};

    let mut command = Command::new(MCPCTL);
    command.arg("bridge").args(arguments).arg("--").args(super::backend::command());
    command.env("EMPTY", "").env_remove("UNSET").stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut bridge = command.spawn().unwrap();
    assert!(!wait_for_exit(&mut bridge).success());
    let output = bridge.wait_with_output().unwrap();
    assert_eq!(output.stdout, b"");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_token_that_is_missing_or_empty_stops_the_bridge() {
    let folder = Folder::new();
    let (blank, absent) = (folder.write("blank", "\n"), folder.write("other", "") + "-absent");
    for (option, source) in [
        ("--listen-token-env", "UNSET"),
        ("--listen-token-env", "EMPTY"),
        ("--listen-token-file", &blank),
        ("--listen-token-file", &absent),
    ] {
        let words = refusal(&["--listen", "127.0.0.1:0", option, source]);
        assert!(words.contains(source), "{words}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_address_beyond_loopback_needs_a_token() {
    // The port is taken, so not even a faulty bridge could open it to the network.
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let words = refusal(&["--listen", &format!("0.0.0.0:{}", taken.local_addr().unwrap().port())]);
    assert!(words.contains("--listen-token-env") && words.contains("--no-listen-token"), "{words}");
}
