//! `mcpctl demo`.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

fn mcpctl(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mcpctl"));
    // With no PATH, it can lean on nothing that is installed.
    command.args(arguments).env_remove("PATH");
    command
}

fn output(arguments: &[&str]) -> (Option<i32>, String) {
    let output = mcpctl(arguments).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn the_tour_lists_converts_calls_and_closes() {
    let (status, text) = output(&["demo"]);
    assert_eq!(status, Some(0), "{text}");
    let places =
        ["2026-07-28", "Add two numbers", r#""type": "function""#, "\n5\n", "Closed"].map(|it| text.find(it));
    assert!(places[0].is_some() && places.is_sorted(), "{text}");
}

#[test]
fn the_server_can_stay_up() {
    let mut server = mcpctl(&["demo", "--serve", "127.0.0.1:0"]).stdout(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let url = line.rsplit(' ').next().unwrap();
    let counted = output(&["call", url, "count", r#"{"text": "two wörds"}"#]);
    let taken = output(&["demo", "--serve", url.trim_start_matches("http://").trim_end_matches("/mcp")]);
    server.kill().and_then(|()| server.wait()).unwrap();
    assert_eq!(counted, (Some(0), "{\"words\":2,\"characters\":9}\n".into()));
    assert!(taken.0 == Some(1) && taken.1.contains("cannot listen"), "{taken:?}");
    assert_eq!(output(&["demo", "--serve", "8000"]).0, Some(2));
}
