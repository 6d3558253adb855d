//! Mounts an MCP server in an axum application: at `/tools/mcp`, and at `/tools/sse` for legacy clients.
//! It needs the feature `tower`.

use std::sync::atomic::{AtomicU64, Ordering};

use axum::routing::get;
use mcp_transport_tokio::server::{Router, Server};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let router = Router::new().with_state(AtomicU64::new(0)).tool("count", "Count one up", async |(), cx| {
        Ok(cx.state::<AtomicU64>()?.fetch_add(1, Ordering::Relaxed) + 1)
    });
    let mcp = Server::new("counter", "1.0", router).into_service()?;
    let app = axum::Router::new().route("/", get("MCP is at /tools/mcp")).nest_service("/tools", mcp.clone());

    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:8000".into());
    let stop = async move {
        _ = tokio::signal::ctrl_c().await;
        // axum waits for every response to end, and event streams end only when they are told to.
        _ = mcp.shutdown(std::time::Duration::from_secs(10)).await;
    };
    axum::serve(tokio::net::TcpListener::bind(address).await?, app).with_graceful_shutdown(stop).await?;
    Ok(())
}
