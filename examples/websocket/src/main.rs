//! Serves one tool that says who called it, or calls that tool. `lib.rs` has the commands.

use mcp_driver::model::Implementation;
use mcp_driver::server::start_service;
use mcp_driver::{Cause, Client};
use mcp_proto::server::{Principal, Router, ServerOptions};
use tokio::net::TcpListener;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Cause> {
    let token = std::env::var("TOKEN").map_err(|_| "set TOKEN to a secret that both ends know")?;
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [verb, address] if verb == "serve" => serve(address, token).await,
        [verb, url] if verb == "call" => call(url, &token).await,
        _ => Err("usage: websocket serve ADDRESS | websocket call URL".into()),
    }
}

async fn serve(address: &str, token: String) -> Result<(), Cause> {
    let router = Router::new().tool("whoami", "Says who is calling", async |(), cx| {
        Ok(cx.principal().map_or("nobody", Principal::id).to_owned())
    });
    let service = start_service(Implementation::new("whoami", "1.0"), router, ServerOptions::new())?;
    let listener = TcpListener::bind(address).await?;
    println!("ws://{}", listener.local_addr()?);
    // A real server verifies a signed token here, or looks up its hash.
    let authenticate = move |given: &str| (given == token).then(|| Principal::new("owner"));
    websocket::server::serve(listener, service, authenticate).await;
    Ok(())
}

async fn call(url: &str, token: &str) -> Result<(), Cause> {
    let client = websocket::client::build(Client::builder(), url, token)?;
    let result = client.call_tool("whoami", ()).await;
    client.close().await;
    println!("{}", result?.text());
    Ok(())
}
