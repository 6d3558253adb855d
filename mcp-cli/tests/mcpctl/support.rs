//! Running the program, and servers for it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use mcp_transport_blocking::server::{Listener, Router, Server};
use serde_json::Value;

/// The newest revision with sessions, and the first without.
pub const REVISIONS: [&str; 2] = ["2025-11-25", "2026-07-28"];

pub fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mcpctl"));
    command.args(arguments);
    command
}

/// The exit status, stdout and stderr.
pub fn mcpctl(arguments: &[&str]) -> (i32, String, String) {
    let output = command(arguments).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

#[track_caller]
pub fn printed(arguments: &[&str]) -> String {
    let (status, stdout, stderr) = mcpctl(arguments);
    assert_eq!(status, 0, "{stdout}{stderr}");
    stdout
}

#[track_caller]
pub fn fails(arguments: &[&str], status: i32, words: &str) {
    let outcome = mcpctl(arguments);
    assert!(outcome.0 == status && outcome.2.contains(words), "{arguments:?}: {outcome:?}");
}

#[track_caller]
pub fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{error}: {text}"))
}

pub fn serve(router: Router) -> (String, Listener) {
    let server = Server::new("tests", "1", router).bind("127.0.0.1:0").unwrap();
    (server.url(), server)
}

/// A server for `sh -c`. It runs `before`, and gives each method its reply, in which `ID` is the request's.
#[cfg(unix)]
pub fn shell_server(before: &str, replies: &[(&str, &str)]) -> String {
    let arm = |pattern: &str, reply: &str| {
        format!("*{pattern}*) printf '%s\\n' '{}';;\n", reply.replace("ID", r#"'"$id"'"#))
    };
    let arms: String = replies.iter().map(|(method, reply)| arm(&format!("'\"{method}\"'"), reply)).collect();
    let unknown = arm("", r#"{"jsonrpc":"2.0","id":ID,"error":{"code":-32601,"message":"no"}}"#);
    format!(
        r#"{before}
        while read -r line; do
            case $line in *'"id":'*) id=${{line#*'"id":'}}; id=${{id%%[,\}}]*}};; *) continue;; esac
            case $line in {arms}{unknown} esac
        done"#
    )
}

/// A path that does not exist yet, and is removed at the end.
pub struct Folder(pub PathBuf);

impl Folder {
    pub fn new(name: &str) -> Self {
        Self(PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{}", std::process::id())))
    }

    pub fn path(&self) -> &str {
        self.0.to_str().unwrap()
    }

    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap();
        let mut names: Vec<_> = entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _may_be_absent = fs::remove_dir_all(&self.0);
    }
}
