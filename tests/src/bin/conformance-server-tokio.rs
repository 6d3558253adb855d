//! The fixture on the tokio driver: over HTTP at the address in the first argument, or over stdio.

use mcp_tests::fixture;
use mcp_transport_tokio::Error;
use mcp_transport_tokio::server::Server;

#[tokio::main]
async fn main() -> Result<(), Error> {
    let server = Server::new("conformance-server", "1.0", fixture::router()).with_options(fixture::options());
    let Some(address) = std::env::args().nth(1) else { return server.serve_stdio().await };
    let listener = server.bind(address).await?;
    println!("{}", listener.url());
    listener.wait().await
}
