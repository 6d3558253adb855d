//! Starting bridges, and calling through them.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{self, Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use mcp_tests::scripted::PATIENCE;
use mcp_transport_blocking::model::{CallToolResult, Version};
use mcp_transport_blocking::server::Listener;
use mcp_transport_blocking::{Call, Client, ClientBuilder, Config, Error, Request, json};

use super::backend;

pub const MCPCTL: &str = env!("CARGO_BIN_EXE_mcpctl");
pub const OLD: Version = Version::V2025_11_25;
pub const NEW: Version = Version::V2026_07_28;
/// Makes the backend an old one.
pub const PIN_OLD: &str = "--protocol=2025-11-25";

/// A bridge that listens on loopback, until it is dropped.
pub struct Bridge {
    pub process: Child,
    pub url: String,
    backend: Option<Listener>,
}

impl Bridge {
    pub fn start(arguments: &[&str]) -> Self {
        let mut command = Command::new(MCPCTL);
        command
            .args(["bridge", "--listen", "127.0.0.1:0"])
            .args(arguments)
            .env("BRIDGE_TOKEN", "open-sesame");
        let mut process = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(process.stdout.as_mut().unwrap()).lines().next();
        Self {
            process,
            url: url.unwrap_or_else(|| panic!("the bridge did not start")).unwrap(),
            backend: None,
        }
    }

    pub fn to_stdio(options: &[&str]) -> Self {
        let command = backend::command();
        Self::start(&[options, &["--"], &command.iter().map(String::as_str).collect::<Vec<_>>()].concat())
    }

    pub fn to_http(options: &[&str]) -> Self {
        let backend = backend::server().bind("127.0.0.1:0").unwrap();
        let mut bridge = Self::start(&[options, &[&backend.url()]].concat());
        bridge.backend = Some(backend);
        bridge
    }

    /// One for each kind of backend that callers share, with its name.
    pub fn to_each_backend() -> [(&'static str, Self); 4] {
        [
            ("new stdio", Self::to_stdio(&[])),
            ("old stdio", Self::to_stdio(&[PIN_OLD])),
            ("new HTTP", Self::to_http(&[])),
            ("old HTTP", Self::to_http(&[PIN_OLD])),
        ]
    }

    pub fn connect(&self, revision: Version) -> Client {
        caller(revision).connect(self.url.as_str()).unwrap()
    }

    pub fn sse_url(&self) -> String {
        self.url.replace("/mcp", "/sse")
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

pub fn caller(revision: Version) -> ClientBuilder {
    Client::builder().config(Config::new().with_protocol_version(revision))
}

/// The text of a tool that takes no arguments, and succeeds.
#[track_caller]
pub fn text(client: &Client, tool: &str) -> String {
    let result = client.call_tool(tool, ()).unwrap();
    assert!(!result.is_error(), "{result:?}");
    result.text().into_owned()
}

/// The words of a call that fails, in a tool error or in any other.
#[track_caller]
pub fn failure(outcome: Result<CallToolResult, Error>) -> String {
    match outcome {
        Ok(result) if result.is_error() => result.text().into_owned(),
        Ok(result) => panic!("the call succeeded: {result:?}"),
        Err(error) => error.to_string(),
    }
}

pub fn tool_names(client: &Client) -> Vec<String> {
    let mut names: Vec<_> = client.list_tools().unwrap().iter().map(|tool| tool.name().to_owned()).collect();
    names.sort();
    names
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "waited in vain until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

pub fn wait_for_exit(process: &mut Child) -> ExitStatus {
    wait_until("the bridge exits", || process.try_wait().unwrap().is_some());
    process.wait().unwrap()
}

pub fn signal(process: impl ToString, name: &str) {
    let kill = format!("kill -{name} {}", process.to_string());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

/// A new folder, for a test's files and those of the tool `hold`.
pub struct Folder(PathBuf);

impl Folder {
    pub fn new() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("bridge-{}-{}", process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
        fs::create_dir_all(&path).unwrap();
        Self(path)
    }

    /// Replaces the file in one step, as editors do, and gives its path.
    pub fn write(&self, name: &str, contents: impl ToString) -> String {
        let (draft, path) = (self.0.join("draft"), self.0.join(name));
        fs::write(&draft, contents.to_string()).and_then(|()| fs::rename(&draft, &path)).unwrap();
        path.display().to_string()
    }

    #[track_caller]
    pub fn wait_for(&self, name: &str) {
        wait_until(name, || self.0.join(name).exists());
    }

    /// A call of `hold`, here named `tool`, that has reached the backend.
    #[track_caller]
    pub fn hold(&self, client: &Client, tool: &str, who: &str) -> Call<CallToolResult> {
        let request = Request::call_tool(tool, json!({ "who": who, "folder": self.0 })).with_progress();
        let call = client.start(request).unwrap();
        self.wait_for(&format!("{who} began"));
        call
    }

    pub fn release(&self) {
        self.write("released", "");
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // A cancelled call may still be writing here.
        drop(fs::remove_dir_all(&self.0));
    }
}
