//! What concerns the whole process, and so cannot run beside other tests.

#![cfg(target_os = "linux")]

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::{Duration, Instant};

use mcp_tests::scripted::PATIENCE;
use mcp_transport_blocking::{self as blocking, Command, Request, SessionConfig, Target};
use mcp_transport_tokio as on_tokio;
use tokio::runtime::Runtime;

const SERVER: &str = env!("CARGO_BIN_EXE_scripted-server");

#[test]
fn nothing_outlives_its_handles_and_all_sessions_shut_down() {
    let mut server = std::process::Command::new(SERVER)
        .arg("http")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let url = BufReader::new(server.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let runtime = Runtime::new().unwrap();
    dropping_frees_everything(&runtime, &url);
    shutting_down_reaches_both_drivers(&runtime, &url);
    server.wait().unwrap();
}

/// Threads, descriptors, children and tasks.
fn resources(runtime: &Runtime) -> [usize; 4] {
    let entries = |folder| std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let parent = format!("PPid:\t{}\n", std::process::id());
    let children = entries("/proc").filter(|process| {
        std::fs::read_to_string(process.join("status")).is_ok_and(|status| status.contains(&parent))
    });
    [
        entries("/proc/self/task").count(),
        entries("/proc/self/fd").count(),
        children.count(),
        runtime.metrics().num_alive_tasks(),
    ]
}

fn dropping_frees_everything(runtime: &Runtime, url: &str) {
    let before = resources(runtime);
    for target in [Target::from(url), Command::new(SERVER).into()].into_iter().cycle().take(10) {
        let client = blocking::Client::connect(target.clone()).unwrap();
        let _hanging = client.start(Request::call_tool("hang", ())).unwrap();
        client.list_tools().unwrap();
        let client = runtime.block_on(on_tokio::Client::connect(target)).unwrap();
        let _hanging = client.start(Request::call_tool("hang", ())).unwrap();
        runtime.block_on(client.list_tools()).unwrap();
        assert!(resources(runtime) > before);
    }
    // Well short of the time after which idle workers leave by themselves.
    let deadline = Instant::now() + PATIENCE / 2;
    while resources(runtime) != before {
        assert!(Instant::now() < deadline, "{:?} is left of {before:?}", resources(runtime));
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn shutting_down_reaches_both_drivers(runtime: &Runtime, url: &str) {
    let config = SessionConfig::new(url, "streamable-http").with_client_config(blocking::Config::new());
    let shutdowns: [&dyn Fn(); 2] = [&|| blocking::ToolCallSession::shutdown_all(None), &|| {
        runtime.block_on(on_tokio::ToolCallSession::shutdown_all(None))
    }];
    for shut_down in shutdowns {
        let (plain, other) = (
            blocking::ToolCallSession::new(&config),
            runtime.block_on(async { on_tokio::ToolCallSession::new(&config) }),
        );
        let words =
            || [plain.tool_call("pid", (), PATIENCE), runtime.block_on(other.tool_call("pid", (), PATIENCE))];
        assert!(words().iter().all(|pid| pid.parse::<u32>().is_ok()));
        shut_down();
        assert_eq!(words(), ["Error: Session is closed"; 2]);
    }
}
