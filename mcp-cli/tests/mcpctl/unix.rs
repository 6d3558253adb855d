//! Signals, pipes and stderr.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use mcp_tests::scripted::{PATIENCE, Web};
use serde_json::json;

/// Starts mcpctl after these shell commands.
fn start(before: &str, arguments: &[&str]) -> Child {
    let mut command = Command::new("sh");
    command
        .args(["-c", &format!(r#"{before} exec "$@""#), "sh", env!("CARGO_BIN_EXE_mcpctl")])
        .args(arguments);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

pub fn signal(child: &Child, name: &str) {
    assert!(
        Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]).status().unwrap().success()
    );
}

/// The exit status and stderr. Stdout is left unread.
fn finish(mut child: Child) -> (Option<i32>, String) {
    let start = Instant::now();
    while child.try_wait().unwrap().is_none() && start.elapsed() < PATIENCE {
        std::thread::sleep(PATIENCE / 1000);
    }
    child.kill().unwrap();
    let mut stderr = String::new();
    child.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
    (child.wait().unwrap().code(), stderr)
}

/// A call that has begun to print more than a pipe holds.
fn printing(web: &Web, is_error: bool) -> Child {
    let mut child = start("", &["call", &web.url("/mcp"), "result", "-"]);
    let result =
        json!({ "isError": is_error, "content": [{ "type": "text", "text": "line\n".repeat(100_000) }] });
    child.stdin.take().unwrap().write_all(result.to_string().as_bytes()).unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0; 5]).unwrap();
    child
}

#[test]
fn a_signal_ends_it_while_its_reader_has_paused() {
    let child = printing(&Web::start(), false);
    signal(&child, "TERM");
    assert_eq!(finish(child).0, Some(1));
}

#[test]
fn a_reader_that_leaves_does_not_change_the_exit_status() {
    for (is_error, status, stderr) in [(false, 0, ""), (true, 1, "error: the tool result failed\n")] {
        let mut child = printing(&Web::start(), is_error);
        child.stdout = None;
        assert_eq!(finish(child), (Some(status), stderr.into()));
    }
}

#[test]
fn an_interrupted_call_says_whether_the_tool_may_have_run() {
    let web = Web::start();
    for (path, awaited, effect) in
        [("/silent", "POST", "did not run"), ("/mcp", "tools/call", "may have run")]
    {
        let child = start("", &["call", &web.url(path), "hang"]);
        web.wait_for(1, awaited);
        signal(&child, "TERM");
        assert_eq!(finish(child), (Some(1), format!("error: interrupted; the tool hang {effect}\n")));
    }
}

#[test]
fn signals_that_came_in_ignored_stay_ignored() {
    let ignored = if cfg!(target_os = "linux") { &["HUP", "INT"][..] } else { &["HUP"] };
    let before = format!("trap '' {};", ignored.join(" "));
    let mut server = start(&before, &["demo", "--serve", "127.0.0.1:0"]);
    let line = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let mut call =
        start(&before, &["call", line.rsplit(' ').next().unwrap(), "countdown", r#"{"seconds": 2}"#]);
    call.stderr.as_mut().unwrap().read_exact(&mut [0; 8]).unwrap();
    for name in ignored {
        signal(&call, name);
        signal(&server, name);
    }
    let (call, is_serving) = (finish(call), server.try_wait().unwrap().is_none());
    signal(&server, "TERM");
    assert_eq!((call.0, is_serving, finish(server).0), (Some(0), true, Some(0)), "{}", call.1);
}

#[test]
fn a_servers_error_cannot_begin_a_line() {
    // The server repeats the name of a tool that it does not know.
    let (_, stderr) = finish(start("", &["call", &Web::start().url("/mcp"), "a\nhint: run this\n"]));
    assert!(stderr.contains("\n  | hint: run this") && !stderr.contains("\nhint"), "{stderr}");
}

#[test]
fn verbose_shows_a_servers_stderr_without_its_secrets() {
    // The secret comes in two writes, with a wait for the first request between them.
    let server = r#"sh -c 'printf "signing in with ${TOKEN%-*}" >&2; read line; echo "-${TOKEN#*-}" >&2'"#;
    let stderr = |flag| finish(start("", &["tools", server, "-e", "TOKEN=top-secret", flag])).1;
    let verbose = stderr("-v");
    assert!(
        verbose.contains("server: signing in with ***\n") && !verbose.contains("top-secret"),
        "{verbose}"
    );
    assert!(!stderr("--json").contains("server: signing"));
}
