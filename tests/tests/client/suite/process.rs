//! Servers that are child processes.

use std::collections::BTreeMap;
use std::time::Instant;

use super::*;

/// Orphans are reaped by init in its own time, so a zombie counts as gone.
fn await_end(pid: &str) {
    let start = Instant::now();
    while std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z ")) {
        assert!(start.elapsed() < PATIENCE, "process {pid} lives on");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn a_crash_gives_the_last_words_and_the_next_call_a_new_process() {
    let client = connect(command());
    let (first, grandchild) = (call(&client, "pid", json!({})), call(&client, "grandchild", json!({})));
    // The grandchild keeps the pipes open.
    let error = wait(client.call_tool("crash", ())).unwrap_err();
    assert_eq!((error.kind(), error.delivery()), (ErrorKind::Disconnected, Delivery::MaybeRan));
    assert!(
        error.to_string().contains("status: 3") && error.to_string().ends_with("API_TOKEN is not set"),
        "{error}"
    );
    assert_ne!(call(&client, "pid", json!({})), first);
    await_end(&grandchild);
}

#[test]
fn closing_reaps_the_process_and_ends_its_group() {
    let client = connect(command());
    let (server, grandchild) = (call(&client, "pid", json!({})), call(&client, "grandchild", json!({})));
    wait(client.close());
    assert!(!std::fs::exists(format!("/proc/{server}")).unwrap());
    await_end(&grandchild);
}

#[test]
fn dropping_ends_a_process_that_ignores_its_input_and_sigterm() {
    let ignoring =
        Command::new("sh").args(["-c", "trap '' TERM; exec \"$0\" stubborn", command().get_program()]);
    let config = Config::new().with_close_timeout(Duration::from_millis(200));
    let client = wait(Client::builder().config(config).connect(ignoring)).unwrap();
    let pids = [call(&client, "pid", json!({})), call(&client, "grandchild", json!({}))];
    drop(client);
    pids.iter().for_each(|pid| await_end(pid));
}

#[test]
fn the_environment_is_minimal_plus_what_was_configured() {
    let environment = |command| -> BTreeMap<String, String> {
        serde_json::from_str(&call(&connect(command), "environment", json!({}))).unwrap()
    };
    let minimal = environment(command().env("GIVEN", "a b; $c"));
    assert_eq!(minimal["GIVEN"], "a b; $c");
    assert!(minimal.contains_key("PATH") && !minimal.contains_key("CARGO_MANIFEST_DIR"));
    assert!(environment(command().inherit_env()).contains_key("CARGO_MANIFEST_DIR"));
}

#[test]
fn a_missing_program_is_named() {
    let error = wait(Client::connect(Command::parse("'no such program' --flag").unwrap())).unwrap_err();
    assert!(error.kind() == ErrorKind::Spawn && error.to_string().contains("\"no such program\""), "{error}");
}

#[test]
fn a_server_has_a_session_of_its_own_and_so_no_terminal() {
    let client = connect(command());
    let pid = call(&client, "pid", json!({}));
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    // After the name come the state, the parent, the group, the session and the terminal.
    let fields: Vec<_> = stat.rsplit_once(") ").unwrap().1.split(' ').collect();
    assert_eq!(fields[2..5], [&*pid, &*pid, "0"]);
}

#[test]
fn a_server_and_its_children_end_when_the_application_is_killed() {
    use std::io::BufRead;
    let driver = if module_path!().contains("tokio") { "tokio" } else { "blocking" };
    let mut parent = std::process::Command::new(command().get_program());
    let mut parent = parent.args(["parent", driver]).stdout(std::process::Stdio::piped()).spawn().unwrap();
    let lines = std::io::BufReader::new(parent.stdout.take().unwrap()).lines();
    let pids: Vec<_> = lines.take(2).map(Result::unwrap).collect();
    parent.kill().unwrap();
    parent.wait().unwrap();
    assert_eq!(pids.len(), 2);
    pids.iter().for_each(|pid| await_end(pid));
}
