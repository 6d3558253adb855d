//! Serves one tool on smol, with no tokio: over HTTP at the address in the first argument, or over stdio
//! without one. The library beside this file does the IO, and takes any `Service`.
//!
//! ```sh
//! cargo run --package smol-server 127.0.0.1:8000
//! mcpctl call http://127.0.0.1:8000/mcp echo '{"text": "hi"}'
//! ```

use std::future::pending;

use mcp_proto::model::Implementation;
use mcp_proto::server::service::Service;
use mcp_proto::server::{Router, ServerOptions};
use smol::net::TcpListener;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Echo {
    /// What to send back.
    text: String,
}

fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let router = Router::new().tool("echo", "Send the text back", async |Echo { text }, _cx| Ok(text));
    let environment = mcp_driver::server::system_environment()?;
    let service =
        Service::new(Implementation::new("echo", "1.0"), router, ServerOptions::new(), environment)?;
    smol::block_on(async {
        let Some(address) = std::env::args().nth(1) else { return smol_server::serve_stdio(service).await };
        let listener = TcpListener::bind(address).await?;
        println!("{}", service.url(listener.local_addr()?));
        smol_server::serve_http(service, listener, pending()).await
    })
}
