mod authorization;
mod calls;
mod dpop;
mod headers;
mod logins;
mod network;
#[cfg(any(target_os = "linux", windows))]
mod process;
mod proxies;
mod tasks;
mod tls;
mod tool_session;

use std::time::Duration;

use mcp_tests::scripted::{PATIENCE, Web};

use super::driver::{self, *};
use super::{answer, finish, over_socket, wait, within};

fn command() -> Command {
    Command::new(env!("CARGO_BIN_EXE_scripted-server"))
}

fn connect(target: impl Into<Target>) -> Client {
    wait(Client::connect(target)).unwrap()
}

fn call(client: &Client, tool: &str, arguments: serde_json::Value) -> String {
    wait(client.call_tool(tool, arguments)).unwrap().text().into()
}
