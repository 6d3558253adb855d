//! Lists and calls the tools of somebody else's server, for `tests/interop/servers/run`.
//!
//! Arguments: the driver, a URL or command line, the revision to expect, and `pinned` to insist on it.

use mcp_transport_blocking::model::{CallToolResult, ServerInfo, Tool};
use mcp_transport_blocking::{self as blocking, Command, Config, Error, Target, json};
use mcp_transport_tokio as on_tokio;

const MESSAGE: &str = "héllo \"世界\" 🚀\n";

fn main() -> Result<(), Error> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (server, revision) = (&arguments[1], &*arguments[2]);
    let target: Target =
        if server.starts_with("http://") { server.into() } else { Command::parse(server)?.into() };
    let config =
        arguments.get(3).map_or_else(Config::new, |_| Config::new().with_protocol_version(revision.into()));
    let echo = json!({ "message": MESSAGE });

    if arguments[0] == "blocking" {
        let client = blocking::Client::builder().config(config).connect(target)?;
        judge(revision, client.server(), &client.list_tools()?, &client.call_tool("echo", &echo)?);
        return Ok(());
    }
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let client = on_tokio::Client::builder().config(config).connect(target).await?;
        judge(
            revision,
            client.server(),
            &client.list_tools().await?,
            &client.call_tool("echo", &echo).await?,
        );
        client.close().await;
        Ok(())
    })
}

fn judge(revision: &str, server: Option<ServerInfo>, tools: &[Tool], result: &CallToolResult) {
    assert_eq!(server.unwrap().protocol_version().as_str(), revision);
    assert!(
        tools.iter().any(|tool| tool.name() == "echo" && tool.input_schema().as_text().contains("message"))
    );
    assert_eq!((&*result.text(), result.is_error()), (&*format!("Echo: {MESSAGE}"), false));
}
