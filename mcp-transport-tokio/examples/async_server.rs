//! Serves one tool: over HTTP at the address in the first argument, or over stdio without one.

use mcp_transport_tokio::server::{Router, Server};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Echo {
    /// What to send back.
    text: String,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let router = Router::new().tool("echo", "Send the text back", async |Echo { text }, _cx| Ok(text));
    let server = Server::new("echo", "1.0", router);
    match std::env::args().nth(1) {
        Some(address) => server.serve_http(address).await?,
        None => server.serve_stdio().await?,
    }
    Ok(())
}
