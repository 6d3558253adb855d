//! The fixture on the blocking driver: over HTTP at the address in the first argument, or over stdio.

use mcp_tests::fixture;
use mcp_transport_blocking::Error;
use mcp_transport_blocking::server::Server;

fn main() -> Result<(), Error> {
    let server = Server::new("conformance-server", "1.0", fixture::router()).with_options(fixture::options());
    let Some(address) = std::env::args().nth(1) else { return server.serve_stdio() };
    let listener = server.bind(address)?;
    println!("{}", listener.url());
    listener.wait()
}
