//! A hand-written 2025-11-25 server that shares no code with ours, and misbehaves on request.

mod http;

use std::io::{self, BufRead, Write};
use std::process::{self, Command, Stdio};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

pub use http::{Seen, Web};
use serde_json::{Value, json};

/// Bounds every wait, so that a broken test fails instead of hanging.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// A list that threads add to and wait on.
#[derive(Debug)]
pub struct Log<T>(Mutex<Vec<T>>, Condvar);

impl<T> Default for Log<T> {
    fn default() -> Self {
        Self(Mutex::default(), Condvar::new())
    }
}

impl<T: Clone> Log<T> {
    pub fn push(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
        self.1.notify_all();
    }

    pub fn entries(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }

    /// Waits until `count` entries match, and gives the last of them.
    pub fn wait_for(&self, count: usize, matches: impl Fn(&T) -> bool) -> T {
        let nth = |entries: &[T]| entries.iter().filter(|entry| matches(entry)).nth(count - 1).cloned();
        let (entries, _) =
            self.1.wait_timeout_while(self.0.lock().unwrap(), PATIENCE, |all| nth(all).is_none()).unwrap();
        let found = nth(&entries);
        drop(entries);
        found.expect("it never came")
    }
}

/// Answers `request` through `send`. `heard` has every message from the client.
pub fn answer(request: &Value, heard: &Log<Value>, send: &dyn Fn(Value)) {
    let (id, params) = (&request["id"], &request["params"]);
    let result = match request["method"].as_str().unwrap_or_default() {
        _ if id.is_null() || request["method"].is_null() => return,
        "initialize" => json!({
            "protocolVersion": "2025-11-25",
            "capabilities": { "tools": {}, "logging": {} },
            "serverInfo": { "name": "scripted", "version": "1" },
        }),
        "ping" | "logging/setLevel" => json!({}),
        "tools/list" if params["cursor"].is_null() => {
            json!({ "tools": [{ "name": "echo" }], "nextCursor": "2" })
        }
        "tools/list" => json!({ "tools": [{ "name": "hang" }] }),
        "tools/call" => match call(params, heard, send) {
            Ok(Some(result)) => result,
            Ok(None) => return,
            Err(message) => {
                return send(
                    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32602, "message": message } }),
                );
            }
        },
        _ => {
            return send(
                json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32601, "message": "Method not found" } }),
            );
        }
    };
    send(json!({ "jsonrpc": "2.0", "id": id, "result": result }));
}

fn call(params: &Value, heard: &Log<Value>, send: &dyn Fn(Value)) -> Result<Option<Value>, String> {
    let arguments = &params["arguments"];
    let notify = |method, params| send(json!({ "jsonrpc": "2.0", "method": method, "params": params }));
    let text = match params["name"].as_str().unwrap_or_default() {
        "echo" => arguments["text"].as_str().unwrap_or_default().into(),
        "result" => return Ok(Some(arguments.clone())),
        "hang" => return Ok(None),
        "meet" => {
            let count = arguments["count"].as_u64().unwrap() as usize;
            heard.wait_for(count, |message| message["params"]["name"] == "meet");
            arguments["text"].to_string()
        }
        "report" => {
            for step in 1..=3 {
                notify(
                    "notifications/progress",
                    json!({ "progressToken": params["_meta"]["progressToken"], "progress": step }),
                );
            }
            notify("notifications/message", json!({ "level": "info", "data": "nearly there" }));
            "reported".into()
        }
        "ask" => {
            let id = &arguments["method"];
            send(json!({ "jsonrpc": "2.0", "id": id, "method": id, "params": arguments["params"] }));
            heard.wait_for(1, |message| message["id"] == *id).to_string()
        }
        "cancellations" => {
            heard.wait_for(1, |message| message["method"] == "notifications/cancelled").to_string()
        }
        "pid" => process::id().to_string(),
        "environment" => json!(std::env::vars().collect::<std::collections::BTreeMap<_, _>>()).to_string(),
        "arguments" => json!(std::env::args().skip(1).collect::<Vec<_>>()).to_string(),
        "grandchild" => {
            let mut idle = Command::new(std::env::current_exe().unwrap());
            idle.arg("idle").stdin(Stdio::null()).spawn().unwrap().id().to_string()
        }
        "crash" => {
            eprintln!("{}\nfatal: API_TOKEN is not set", "x".repeat(300_000));
            process::exit(3)
        }
        other => return Err(format!("Unknown tool: {other}")),
    };
    Ok(Some(json!({ "content": [{ "type": "text", "text": text }] })))
}

/// Serves one message a line, each request on a thread of its own.
pub fn serve_lines(reader: impl io::Read, writer: impl Write + Send + 'static) {
    let (heard, writer) = (Arc::new(Log::default()), Arc::new(Mutex::new(writer)));
    for line in io::BufReader::new(reader).lines().map_while(Result::ok) {
        let message: Value = serde_json::from_str(&line).unwrap();
        heard.push(message.clone());
        let (heard, writer) = (heard.clone(), writer.clone());
        thread::spawn(move || {
            answer(&message, &heard, &|reply| {
                drop(writer.lock().unwrap().write_all(format!("{reply}\n").as_bytes()))
            });
        });
    }
}
