//! Files and servers that do not depend on the driver.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use mcp_proto::config::ServerConfig;
use mcp_tests::scripted::PATIENCE;
use mcp_transport_blocking::server::{Listener, Router, Server};
use serde_json::{Value, json};

/// A folder of one test, removed afterwards.
pub struct Folder(PathBuf);

impl Folder {
    pub fn new() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("servers-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
        fs::create_dir_all(&path).unwrap();
        Self(path)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// Replaces a file in one step.
    pub fn save(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path("new"), contents).unwrap();
        // Windows refuses while the set is reading the file.
        eventually(|| fs::rename(self.path("new"), self.path(name)).is_ok());
        self.path(name)
    }

    pub fn save_config(&self, entries: Value) -> PathBuf {
        self.save("mcp.json", json!({ "mcpServers": entries }).to_string())
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        drop(fs::remove_dir_all(&self.0));
    }
}

pub fn serve(name: &str, router: Router) -> (Listener, ServerConfig) {
    let listener = Server::new(name, "1", router).bind("127.0.0.1:0").unwrap();
    let config = ServerConfig::new(name, listener.url());
    (listener, config)
}

#[cfg(target_os = "linux")]
pub fn is_running(pid: &str) -> bool {
    fs::exists(format!("/proc/{pid}")).unwrap()
}

/// For a condition that nothing announces.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}
