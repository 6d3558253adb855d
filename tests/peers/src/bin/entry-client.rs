//! `entry-client DRIVER ENTRY`: calls a conformance server through a config entry, and prints how that went.

use mcp_proto::config::{ConfigFile, ServerConfig, Variables};
use mcp_proto::{Error, json};

const TOOL: &str = "test_simple_text";

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [driver, entry] = &arguments[..] else { panic!("usage: entry-client blocking|tokio ENTRY") };
    let file = ConfigFile::parse(format!(r#"{{"mcpServers": {{"it": {entry}}}}}"#)).unwrap();
    let server = file.entry("it").unwrap().resolve(&Variables::from_env()).unwrap();
    let outcome = match driver.as_str() {
        "blocking" => on_threads(&server),
        "tokio" => tokio::runtime::Runtime::new().unwrap().block_on(on_tokio(&server)),
        other => panic!("there is no driver {other}"),
    };
    match outcome {
        Ok(text) => println!("answered: {text}"),
        Err(error) => println!("{:?}, {:?}: {error}", error.delivery(), error.remedy()),
    }
}

/// The first call leaves a used connection for the second.
fn on_threads(server: &ServerConfig) -> Result<String, Error> {
    let client = mcp_transport_blocking::Client::builder().connect_server(server)?;
    client.list_tools()?;
    Ok(client.call_tool(TOOL, json!({}))?.text().into())
}

async fn on_tokio(server: &ServerConfig) -> Result<String, Error> {
    let client = mcp_transport_tokio::Client::builder().connect_server(server).await?;
    client.list_tools().await?;
    Ok(client.call_tool(TOOL, json!({})).await?.text().into())
}
