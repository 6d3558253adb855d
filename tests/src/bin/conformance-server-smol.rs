//! The fixture on examples/smol-server: over HTTP at the address in the first argument, or over stdio.

use std::future::pending;

use mcp_proto::model::Implementation;
use mcp_proto::server::service::Service;
use mcp_tests::fixture;
use smol::net::TcpListener;

fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let implementation = Implementation::new("conformance-server", "1.0");
    let environment = mcp_driver::server::system_environment()?;
    let service = Service::new(implementation, fixture::router(), fixture::options(), environment)?;
    smol::block_on(async {
        let Some(address) = std::env::args().nth(1) else { return smol_server::serve_stdio(service).await };
        let listener = TcpListener::bind(address).await?;
        println!("{}", service.url(listener.local_addr()?));
        smol_server::serve_http(service, listener, pending()).await
    })
}
