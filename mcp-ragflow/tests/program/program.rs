//! Starts the program and talks to it.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::{Request, Response};
use hyper_util::rt::TokioExecutor;
use mcp_transport_tokio::{Client, Endpoint};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStderr, Command};

use crate::mock::{ANN, Mock, World};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_ragflow-mcp-server");
pub const RETRIEVAL: &str = "ragflow_retrieval";
pub const DATASETS: &str = "ragflow_list_datasets";
pub const CHATS: &str = "ragflow_list_chats";

pub struct Program {
    pub child: Child,
    /// Such as `http://127.0.0.1:1234`.
    pub origin: String,
    log: String,
    stderr: BufReader<ChildStderr>,
}

/// A client whose calls give the text of their one block.
pub struct Caller(pub Client);

pub fn command(program: impl AsRef<Path>, mock: &Mock, flags: &str) -> Command {
    let mut command = Command::new(program.as_ref());
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("RAGFLOW_")) {
        command.env_remove(name);
    }
    command.args(["--port=0", "--base-url", &mock.url]).args(flags.split_whitespace());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    command
}

/// A program in self-host mode with Ann's key, its backend and a client.
pub async fn self_host(world: World) -> (Mock, Program, Caller) {
    let mock = world.start();
    let program = Program::start(&mock, "--api-key=key-ann").await;
    let caller = program.connect("/mcp", ANN).await;
    (mock, program, caller)
}

/// An empty folder under `target`.
pub fn folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("ragflow").join(name);
    let _missing_at_first = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

/// Fails a test that would hang.
pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(120), future).await.expect("it never happened")
}

pub fn column(rows: &Value, name: &str) -> Vec<String> {
    rows.as_array().unwrap().iter().map(|row| row[name].as_str().unwrap().into()).collect()
}

pub async fn body(response: Response<Incoming>) -> String {
    String::from_utf8(soon(response.into_body().collect()).await.unwrap().to_bytes().into()).unwrap()
}

/// The next piece of an event stream that holds `word`.
pub async fn event(stream: &mut Response<Incoming>, word: &str) -> String {
    loop {
        let data = soon(stream.frame()).await.unwrap().unwrap().into_data().unwrap();
        let text = String::from_utf8(data.into()).unwrap();
        if text.contains(word) {
            return text;
        }
    }
}

pub fn initialize() -> Value {
    let client = json!({ "name": "test", "version": "1" });
    let params = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
    json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params })
}

impl Program {
    pub async fn start(mock: &Mock, flags: &str) -> Self {
        Self::spawn(&mut command(PROGRAM, mock, flags)).await
    }

    pub async fn spawn(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let stderr = BufReader::new(child.stderr.take().unwrap());
        let mut program = Self { child, origin: String::new(), log: String::new(), stderr };
        let line = program.logged("serving").await;
        if let Some((_, url)) = line.split_once(" on http://") {
            program.origin = format!("http://{}", url.split('/').next().unwrap());
        }
        program
    }

    /// Waits for a line of the log.
    pub async fn logged(&mut self, word: &str) -> String {
        loop {
            let start = self.log.len();
            assert_ne!(
                soon(self.stderr.read_line(&mut self.log)).await.unwrap(),
                0,
                "it ended: {}",
                self.log
            );
            if self.log[start..].contains(word) {
                return self.log[start..].into();
            }
        }
    }

    /// Ends the program, and gives all that it logged.
    pub async fn into_log(mut self) -> String {
        self.child.kill().await.unwrap();
        self.stderr.read_to_string(&mut self.log).await.unwrap();
        self.log
    }

    pub async fn connect(&self, path: &str, key: &str) -> Caller {
        let endpoint = Endpoint::new(&format!("{}{path}", self.origin));
        Caller(
            Client::connect(endpoint.with_header("authorization", &format!("Bearer {key}"))).await.unwrap(),
        )
    }

    /// `line` is a method and a path. A POST sends `initialize`.
    pub async fn send(&self, line: &str, headers: &[(&str, &str)]) -> Response<Incoming> {
        let (method, path) = line.split_once(' ').unwrap();
        let request = Request::builder().method(method).uri(format!("{}{path}", self.origin));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let body = if method == "POST" { initialize().to_string() } else { String::new() };
        let request = request.header("content-type", "application/json").body(Full::<Bytes>::from(body));
        let client = hyper_util::client::legacy::Client::builder(TokioExecutor::new()).build_http();
        soon(client.request(request.unwrap())).await.unwrap()
    }
}

impl Caller {
    pub async fn call(&self, tool: &str, arguments: Value) -> Result<String, String> {
        let result = self.0.call_tool(tool, arguments).await.unwrap();
        assert_eq!(result.content().len(), 1);
        if result.is_error() { Err(result.text().into()) } else { Ok(result.text().into()) }
    }

    pub async fn json(&self, tool: &str, arguments: Value) -> Value {
        serde_json::from_str(&self.call(tool, arguments).await.unwrap()).unwrap()
    }

    /// A retrieval with these arguments besides a question.
    pub async fn search(&self, mut arguments: Value) -> Value {
        arguments["question"] = "why".into();
        self.json(RETRIEVAL, arguments).await
    }

    pub async fn lines(&self, tool: &str, arguments: Value) -> Value {
        let text = self.call(tool, arguments).await.unwrap();
        text.split('\n').map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
    }

    pub async fn descriptions(&self) -> Vec<String> {
        self.0.list_tools().await.unwrap().iter().map(|tool| tool.description().unwrap().into()).collect()
    }
}
