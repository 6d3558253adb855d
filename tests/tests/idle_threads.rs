//! The threads of a set on the blocking driver. They are counted for the whole process, so this test is alone in it.

#![cfg(target_os = "linux")]

use mcp_tests::scripted::PATIENCE;
use mcp_transport_blocking::config::ServerConfig;
use mcp_transport_blocking::servers::{List, ServersConfig, State, Timing};
use mcp_transport_blocking::{Client, Command};

fn threads() -> usize {
    std::fs::read_dir("/proc/self/task").unwrap().count()
}

/// A thread that has finished its work may take a moment to end.
#[track_caller]
fn assert_settles_at(expected: usize) {
    let start = std::time::Instant::now();
    while threads() != expected && start.elapsed() < PATIENCE {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    assert_eq!(threads(), expected);
}

#[test]
fn a_lazy_entry_costs_no_thread_and_a_running_process_one() {
    let (before, command) = (threads(), Command::new(env!("CARGO_BIN_EXE_scripted-server")));
    let entries = (0..10).map(|index| ServerConfig::new(index.to_string(), command.clone()));
    let config = ServersConfig::new().lazy().with_timing(Timing::new().with_max_wait(PATIENCE));
    let servers = Client::builder().start_servers(entries.fold(config, ServersConfig::with_server)).unwrap();
    assert_settles_at(before + 1);

    let catalogue = servers.refresh(&[List::Tools]).unwrap();
    assert!(catalogue.servers().all(|server| server.state() == State::Ready));
    assert_settles_at(before + 1 + 10);

    drop(servers);
    assert_settles_at(before);
}
