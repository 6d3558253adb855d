//! A `valkey-server` of a test's own, on loopback.

use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use mcp_redis::Redis;

use crate::drivers::PATIENCE;

pub struct Valkey {
    pub port: u16,
    pub folder: PathBuf,
    options: Vec<String>,
    process: Option<Child>,
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Tries until `attempt` gives something.
#[track_caller]
pub fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "it never happened");
        thread::sleep(Duration::from_millis(20));
    }
}

impl Valkey {
    pub fn new() -> Self {
        Self::with("", &[])
    }

    /// The options may name the files, which are put into its folder.
    pub fn with(options: &str, files: &[(&str, &str)]) -> Self {
        let port = free_port();
        let folder = env::temp_dir().join(format!("mcp-valkey-{}-{port}", std::process::id()));
        fs::create_dir_all(&folder).unwrap();
        files.iter().for_each(|(name, text)| fs::write(folder.join(name), text).unwrap());
        let options = options.split_whitespace().map(Into::into).collect();
        let mut valkey = Self { port, folder, options, process: None };
        valkey.start();
        valkey
    }

    pub fn start(&mut self) {
        let mut command = Command::new("valkey-server");
        command
            .args(["--bind", "127.0.0.1", "--port", &self.port.to_string(), "--save", ""])
            .args(&self.options);
        let spawned = command.current_dir(&self.folder).stdout(Stdio::null()).spawn();
        self.process =
            Some(spawned.expect("valkey-server must be on the PATH; tests/replicas/store puts it there"));
        eventually(|| TcpStream::connect(("127.0.0.1", self.port)).ok());
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().and_then(|()| process.wait()).unwrap();
        }
    }

    pub fn signal(&self, name: &str) {
        let id = self.process.as_ref().unwrap().id().to_string();
        assert!(
            Command::new("bash").args(["-c", r#"kill -s "$0" "$1""#, name, &id]).status().unwrap().success()
        );
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn store(&self) -> Redis {
        Redis::new(self.url()).unwrap()
    }

    /// What `valkey-cli` prints.
    pub fn run(&self, command: &str) -> String {
        let output =
            Command::new("valkey-cli").args(["-p", &self.port.to_string()]).args(command.split(' ')).output();
        String::from_utf8_lossy(&output.unwrap().stdout).trim().into()
    }
}

impl Drop for Valkey {
    fn drop(&mut self) {
        self.kill();
        let _may_be_gone = fs::remove_dir_all(&self.folder);
    }
}
