//! The server behind the bridge: the conformance fixture, and tools that let a test see into it.

use std::path::PathBuf;
use std::process::{self, Command, Stdio};
use std::{env, fs, thread};

use mcp_tests::fixture;
use mcp_tests::scripted::PATIENCE;
use mcp_transport_blocking::model::{CallToolResult, ElicitRequest, LogLevel, LogMessage, Progress, Tool};
use mcp_transport_blocking::server::{Context, Failure, Router, Server};
use mcp_transport_blocking::{Json, Object, json};
use schemars::JsonSchema;
use serde::Deserialize;

use super::support::wait_until;

/// The least whole number that a double cannot hold.
pub const BIG: u64 = 9_007_199_254_740_993;

#[derive(Deserialize, JsonSchema)]
struct Ask {
    who: String,
}

#[derive(Deserialize, JsonSchema)]
struct Hold {
    who: String,
    folder: PathBuf,
}

pub fn server() -> Server {
    Server::new("backend", "1.2", router())
}

fn router() -> Router {
    let mirror_tool = json!({ "name": "mirror", "inputSchema": { "type": "object" }, "x-tool": BIG });
    fixture::router()
        .tool("pid", "Gives the id of its process", |(), _| Ok(process::id().to_string()))
        .tool("spawn", "Starts a process, and gives its id", |(), _| {
            Ok(Command::new("sleep").arg("60").stdin(Stdio::null()).spawn()?.id().to_string())
        })
        .tool("ask", "Asks a question that names the caller", ask)
        .tool("hold", "Runs until it is released", hold)
        .tool_with(Tool::from(Object::encode(&mirror_tool).unwrap()), mirror)
        .with_extension("com.example/mirror", Object::new().with("limit", BIG))
        .method("example/mirror", |params: Json, _| Ok(Object::new().with("seen", params)))
}

fn ask(Ask { who }: Ask, cx: Context) -> Result<String, Failure> {
    let schema = json!({ "type": "object", "properties": { "name": { "type": "string" } } });
    let answer = cx.elicit("name", ElicitRequest::form(format!("Are you {who}?"), schema))?;
    let name = answer.content().and_then(|content| content.get("name")).ok_or("no name was given")?;
    Ok(format!("{who} is {name}"))
}

/// Tells the test where it is through files, which work from any process. It reports once it is released.
fn hold(Hold { who, folder }: Hold, cx: Context) -> Result<String, Failure> {
    fs::write(folder.join(format!("{who} began")), "")?;
    wait_until("the call is released", || cx.is_cancelled() || folder.join("released").exists());
    if cx.is_cancelled() {
        fs::write(folder.join(format!("{who} was cancelled")), "")?;
    }
    cx.log(LogMessage::new(LogLevel::Info, who.as_str()));
    cx.progress(Progress::new(1.0).with_message(who.as_str()));
    Ok(who)
}

/// Gives the request's parameters as text, in a result with members that no revision has.
fn mirror(_: Json, cx: Context) -> Result<CallToolResult, Failure> {
    let seen = Json::from(cx.request().params().clone()).to_string();
    let result = json!({
        "content": [{ "type": "text", "text": seen, "x-block": BIG }],
        "structuredContent": { "n": BIG },
        "x-result": BIG,
        "_meta": { "com.example/result": BIG },
    });
    Ok(Object::encode(&result)?.into())
}

/// The command that serves stdio. Cargo builds no other package's programs for a test, so it is this one.
pub fn command() -> Vec<String> {
    let program = env::current_exe().unwrap().display().to_string();
    [&program, "--exact", "bridge::backend::serve_stdio", "--ignored", "--quiet"].map(String::from).into()
}

#[test]
#[ignore = "this is the server that the other tests start"]
fn serve_stdio() {
    // A person who runs all ignored tests is no client.
    if !env::args().eq(command()) {
        return;
    }
    server().serve_stdio().unwrap();
    if env::var_os("OUTLIVE_STDIN").is_some() {
        thread::sleep(PATIENCE * 2);
    }
    process::exit(0);
}
