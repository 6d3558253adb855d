//! Servers that are child processes.

use std::collections::BTreeMap;

use super::*;

/// Orphans are reaped by init in its own time, so a zombie counts as gone.
#[cfg(unix)]
fn is_running(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[cfg(windows)]
fn is_running(pid: &str) -> bool {
    use winsafe::{HPROCESS, co};
    let process = HPROCESS::OpenProcess(co::PROCESS::SYNCHRONIZE, false, pid.parse().unwrap());
    process.is_ok_and(|process| process.WaitForSingleObject(Some(0)).unwrap() == co::WAIT::TIMEOUT)
}

/// The ids of the server and of a process that it starts. Both are running.
fn family(client: &Client) -> [String; 2] {
    ["pid", "grandchild"].map(|tool| {
        let pid = call(client, tool, json!({}));
        assert!(is_running(&pid), "process {pid} is not seen");
        pid
    })
}

fn await_end(pid: &str) {
    let start = std::time::Instant::now();
    while is_running(pid) {
        assert!(start.elapsed() < PATIENCE, "process {pid} lives on");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn a_crash_gives_the_last_words_and_the_next_call_a_new_process() {
    let client = connect(command());
    let [first, grandchild] = family(&client);
    // The grandchild keeps the pipes open.
    let error = wait(client.call_tool("crash", ())).unwrap_err();
    assert_eq!((error.kind(), error.delivery()), (ErrorKind::Disconnected, Delivery::MaybeRan));
    let (text, status) = (error.to_string(), if cfg!(windows) { "code: 3" } else { "status: 3" });
    assert!(text.contains(status) && text.ends_with("API_TOKEN is not set"), "{text}");
    assert_ne!(call(&client, "pid", json!({})), first);
    await_end(&grandchild);
}

#[test]
fn closing_reaps_the_process_and_ends_its_group() {
    let client = connect(command());
    let [server, grandchild] = family(&client);
    wait(client.close());
    assert!(!is_running(&server) && !std::fs::exists(format!("/proc/{server}")).unwrap());
    await_end(&grandchild);
}

#[test]
fn dropping_ends_a_process_that_ignores_its_input_and_sigterm() {
    let ignoring = if cfg!(windows) {
        command().arg("stubborn")
    } else {
        Command::new("sh").args(["-c", "trap '' TERM; exec \"$0\" stubborn", command().get_program()])
    };
    let config = Config::new().with_close_timeout(Duration::from_millis(200));
    let client = wait(Client::builder().config(config).connect(ignoring)).unwrap();
    let pids = family(&client);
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

#[cfg(unix)]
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

/// A folder with a space in its name and a script `npx` in it. On Windows it is laid out as Node's: the script is
/// `npx.cmd`, and beside it is one for Unix.
fn folder_with_script(test: &str) -> String {
    let driver = if module_path!().contains("tokio") { "tokio" } else { "blocking" };
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{test} on {driver}"));
    std::fs::create_dir_all(&folder).unwrap();
    let server = std::path::absolute(command().get_program()).unwrap().display().to_string();
    if cfg!(windows) {
        std::fs::write(folder.join("npx"), "#!/bin/sh\nexit 1\n").unwrap();
        std::fs::write(folder.join("npx.cmd"), format!("@ECHO OFF\r\n\"{server}\" %*\r\n")).unwrap();
    }
    // A file that this process wrote could still be open in another test's child, and so fail to run.
    #[cfg(unix)]
    let _from_an_earlier_run = std::os::unix::fs::symlink(server, folder.join("npx"));
    std::path::absolute(folder).unwrap().display().to_string()
}

fn arguments_seen(command: Command) -> Vec<String> {
    serde_json::from_str(&call(&connect(command), "arguments", json!({}))).unwrap()
}

#[test]
fn a_program_is_found_on_the_commands_own_path_or_from_its_own_folder() {
    let folder = folder_with_script("found");
    assert_eq!(arguments_seen(Command::new("npx").env("PATH", &folder).arg("-y")), ["-y"]);
    assert_eq!(arguments_seen(Command::new("./npx").current_dir(&folder).arg("-y")), ["-y"]);
}

#[test]
fn arguments_stay_text_for_a_program_and_through_a_script() {
    let script = Command::new("npx").env("PATH", folder_with_script("quoting"));
    let arguments = [
        "@scope/server@1.2",
        "two words",
        "",
        r"C:\Program Files\data\",
        "https://example.com/?a=1&b=2",
        "a|b>c<d^e(f)!g!",
        "naïve 世界",
        r#"{"key": "a & b"}"#,
        r#""&echo injected&""#,
    ];
    for command in [command(), script] {
        assert_eq!(arguments_seen(command.args(arguments)), arguments);
    }
}

#[test]
fn a_percent_sign_stays_text_through_a_script() {
    let arguments = ["%PATH%", "100%", "a%20b"];
    let script = Command::new("npx").env("PATH", folder_with_script("percent"));
    assert_eq!(arguments_seen(script.args(arguments)), arguments);
}

#[cfg(windows)]
#[test]
fn a_line_break_that_a_script_would_take_for_a_command_is_refused() {
    let script = Command::new("npx").env("PATH", folder_with_script("line break")).arg("a\necho injected");
    let error = wait(Client::connect(script)).unwrap_err();
    assert!(error.kind() == ErrorKind::Spawn && error.to_string().contains("batch file"), "{error}");
}

#[test]
fn a_stubborn_server_behind_a_script_ends_with_all_that_it_started() {
    let script = Command::new("npx").env("PATH", folder_with_script("tree")).arg("stubborn");
    let config = Config::new().with_close_timeout(Duration::from_millis(200));
    let client = wait(Client::builder().config(config).connect(script)).unwrap();
    let pids = family(&client);
    wait(client.close());
    pids.iter().for_each(|pid| await_end(pid));
}

#[test]
fn a_line_keeps_the_backslashes_of_a_path_only_on_windows() {
    let command = Command::parse(r#"C:\bin\a.exe \\host\b "c\d e" 'f\g' h\ i \"j"#).unwrap();
    let paths = if cfg!(windows) { [r"C:\bin\a.exe", r"\\host\b"] } else { ["C:bina.exe", r"\hostb"] };
    assert_eq!([command.get_program(), &command.get_args()[0]], paths);
    assert_eq!(command.get_args()[1..], [r"c\d e", r"f\g", "h i", "\"j"]);
}
