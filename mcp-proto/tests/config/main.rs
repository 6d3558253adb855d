//! Config files through the public API.

#![cfg(feature = "config")]
#![allow(clippy::unwrap_used)]

#[cfg(feature = "std")]
mod network;
#[cfg(feature = "auth")]
mod oauth;
mod oddities;
mod products;
mod saving;
mod variables;

use mcp_proto::client::Target;
use mcp_proto::config::{ConfigFile, ServerConfig, Variable, Variables};

/// Knows a few variables of each harmless kind.
fn variables() -> Variables {
    Variables::new(|variable| {
        let value = match variable {
            Variable::Env("TOKEN") | Variable::Input("api-key") => "s3cret-token",
            Variable::Env("EMPTY") => "",
            Variable::Env("TRICKY") => "a b&c/${TOKEN}",
            Variable::Env("LINES") => "a\r\nX-Evil: 1",
            Variable::Env("BASE") => "https://a.example/v1",
            Variable::Editor("workspaceFolder") => "/my work",
            Variable::Editor("userHome") => "/home/u",
            Variable::Editor("/") => "/",
            _ => return None,
        };
        Some(value.into())
    })
}

/// Where a server is, on one line.
fn place(server: &ServerConfig) -> String {
    let mut words = Vec::new();
    match server.target() {
        Target::Process(command) => {
            words.push(format!("{} {:?}", command.get_program(), command.get_args()));
            words.extend(command.get_envs().map(|(name, value)| format!("{name}={value}")));
            words.extend(command.get_current_dir().map(|directory| format!("in {directory}")));
        }
        Target::Http(endpoint) => {
            words.push(endpoint.url().unwrap().as_str().into());
            words.extend(endpoint.transport().map(|transport| format!("only {transport:?}")));
            let headers = endpoint.headers().iter();
            words.extend(headers.map(|(name, value)| format!("{name}: {}", String::from_utf8_lossy(value))));
        }
        _ => unreachable!(),
    }
    words.join(" | ")
}

/// A line for each entry of a file: where its server is, or why that is not known.
fn read(file: impl AsRef<[u8]>) -> Vec<String> {
    let file = ConfigFile::parse(file).unwrap();
    let lines = file.entries().iter().map(|entry| match entry.resolve(&variables()) {
        Ok(server) => {
            format!("{}{} = {}", entry.name(), if entry.is_enabled() { "" } else { " (off)" }, place(&server))
        }
        Err(error) => error.to_string(),
    });
    lines.collect()
}

fn file_with(entry: &str) -> ConfigFile {
    ConfigFile::parse(format!(r#"{{"mcpServers": {{"s": {entry}}}}}"#)).unwrap()
}

fn server(entry: &str) -> ServerConfig {
    file_with(entry).entries()[0].resolve(&variables()).unwrap()
}

fn problem(entry: &str) -> String {
    let message = file_with(entry).entries()[0].resolve(&variables()).unwrap_err().to_string();
    message.strip_prefix(r#"server "s" at line 1, column 17: "#).unwrap().into()
}
